//! The limiter by itself, with injected time. One suite runs against each store.

mod behaviour;
mod memory;
mod properties;

use std::rc::Rc;
use std::sync::Arc;

use querygate::clock::{Clock, Micros, SECOND};
use querygate::limit::*;

use crate::support::redis::Redis;
use crate::support::{PATIENCE, START};

pub struct Store {
    pub limiter: Rc<Limiter>,
    pub memory: Arc<MemoryStore>,
    pub clock: Clock,
}

pub fn rule(algorithm: Algorithm, rate: &str) -> Rule {
    Rule::new(algorithm, rate.parse().unwrap())
}

pub fn charge(rule: Rule, who: &str, amount: u64) -> Charge {
    Charge::new(rule, CounterId::new(&[rule.algorithm.name()]).key(Subject::new("test", who.as_bytes())), amount)
}

impl Store {
    pub fn memory(max_keys: usize) -> Self {
        let clock = Clock::manual(START);
        let memory = Arc::new(MemoryStore::new(clock.clone(), max_keys));
        Self { limiter: Limiter::new(memory.clone(), None), memory, clock }
    }

    /// Each store has a prefix of its own.
    pub async fn shared(topology: Topology) -> Self {
        let Self { memory, clock, .. } = Self::memory(usize::MAX);
        let settings = RedisSettings { topology, prefix: fastrand::u64(..).to_string(), timeout: PATIENCE, ca: None };
        let redis = RedisStore::start(settings, clock.clone());
        redis.first_attempt().await;
        Self { limiter: Limiter::new(memory.clone(), Some((redis, OnFailure::Deny))), memory, clock }
    }

    pub async fn on(redis: &Redis) -> Self {
        Self::shared(Topology::Single(redis.url())).await
    }

    pub fn go_to(&self, since_start: Micros) {
        self.clock.advance(START + since_start - self.clock.now());
    }

    pub async fn admit(&self, charges: &[Charge]) -> (Verdict, Ticket) {
        let mut ticket = Ticket::new(self.limiter.clone(), charges.to_vec());
        let verdict = ticket.admit(60 * SECOND, true).await;
        assert_ne!(verdict, Verdict::Unavailable);
        (verdict, ticket)
    }

    /// The delay of each of `count` calls that passed.
    pub async fn delays(&self, count: usize, charges: &[Charge]) -> Vec<Micros> {
        let mut delays = Vec::new();
        for _ in 0..count {
            if let (Verdict::Admitted { delay }, _) = self.admit(charges).await {
                delays.push(delay);
            }
        }
        delays
    }

    pub async fn passes(&self, count: usize, charges: &[Charge]) -> usize {
        self.delays(count, charges).await.len()
    }

    pub async fn peek(&self, charge: Charge) -> Outcome {
        let mut charges = [charge];
        self.limiter.peek(&mut charges).await;
        charges[0].outcome
    }

    /// Tells the node that the database has saved these amounts, by time.
    pub fn restore(&self, charge: Charge, amounts: &[(Micros, u64)]) {
        let slices = amounts.iter().map(|&(at, amount)| (charge.saved_key(), charge.rule.slice(at, amount)));
        self.memory.ledger.load(slices);
    }
}
