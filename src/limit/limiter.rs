//! Decides where counters live, and what happens when Redis does not answer or has lost a count.

use std::rc::Rc;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::task::JoinHandle;

use super::charge::{Action, Check};
use super::{Charge, MemoryStore, Outcome, RedisStore};
use crate::clock::Micros;

/// What to do while Redis does not answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    /// Enforce every limit on each node by itself.
    #[default]
    Local,
    /// Answer 503.
    Deny,
    /// Admit every call, but for logins, which are limited on each node.
    Allow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The call is counted, and may go ahead after `delay`.
    Admitted {
        delay: Micros,
    },
    Refused,
    /// Redis did not answer, and the policy is to deny.
    Unavailable,
}

/// One worker's way to the counters.
pub struct Limiter {
    pub(super) memory: Arc<MemoryStore>,
    redis: Option<(RedisStore, OnFailure)>,
}

/// How long a call queues: until the last of its limits has room.
pub(super) fn delay(charges: &[Charge]) -> Micros {
    charges.iter().filter(|charge| !charge.rule.shadow).map(|charge| charge.outcome.wait).max().unwrap_or(0)
}

impl Limiter {
    pub fn new(memory: Arc<MemoryStore>, redis: Option<(RedisStore, OnFailure)>) -> Rc<Self> {
        match &redis {
            Some((redis, _)) => {
                memory.ledger.keep_totals();
                redis.report_to(memory.clone());
            }
            None => memory.clock.stop_following_redis(),
        }
        Rc::new(Self { memory, redis })
    }

    pub fn redis(&self) -> Option<&RedisStore> {
        self.redis.as_ref().map(|(redis, _)| redis)
    }

    /// Reads the counters without using them. Those that Redis did not answer for stay `Unseen`.
    pub async fn peek(&self, charges: &mut [Charge]) {
        match self.redis() {
            Some(redis) => self.apply_checked(redis, Action::Peek, charges).await,
            None => self.memory.apply(Action::Peek, charges),
        }
    }

    /// Empties the counters, in Redis and on this node. Those that Redis did not answer for stay `Unseen`.
    pub async fn reset(&self, charges: &mut [Charge]) {
        let mut resets = charges.to_vec();
        for charge in &mut resets {
            charge.outcome.stamp = self.forget(charge);
            charge.outcome.at = self.memory.now();
        }
        if let Some(redis) = self.redis() {
            redis.apply(Action::Reset, &mut resets).await;
            if !resets.iter().all(|charge| charge.outcome.in_redis) {
                return;
            }
        }
        self.peek(charges).await;
    }

    /// Forgets all that this node knows of the counter. Returns the database's revision at its last known reset.
    fn forget(&self, charge: &Charge) -> u64 {
        self.memory.forget(charge.key);
        self.memory.forget(charge.saved_key())
    }

    /// Counts every charge or none, unless they span stores or cluster slots: the caller then refunds what was counted.
    pub(super) async fn admit(&self, action: Action, charges: &mut [Charge]) -> Verdict {
        match &self.redis {
            None => self.memory.apply(action, charges),
            Some((redis, on_failure)) => {
                self.apply_checked(redis, action, charges).await;
                let unanswered = |charge: &Charge| !charge.outcome.in_redis;
                if charges.iter().any(unanswered) && !charges.iter().any(Charge::refuses) {
                    match on_failure {
                        OnFailure::Local => self.apply_locally(action, charges, unanswered),
                        OnFailure::Allow => self.apply_locally(action, charges, |one| unanswered(one) && one.essential),
                        OnFailure::Deny if charges.iter().any(|one| unanswered(one) && !one.rule.shadow) => {
                            return Verdict::Unavailable;
                        }
                        OnFailure::Deny => {}
                    }
                }
            }
        }
        if charges.iter().any(Charge::refuses) { Verdict::Refused } else { Verdict::Admitted { delay: delay(charges) } }
    }

    /// Applies the action in Redis, and first repairs any lasting quota that Redis turns out to have lost.
    async fn apply_checked(&self, redis: &RedisStore, action: Action, charges: &mut [Charge]) {
        let ledger = &self.memory.ledger;
        for charge in charges.iter_mut().filter(|charge| charge.rule.is_lasting()) {
            let now = self.memory.now();
            ledger.carry_window(charge, now);
            charge.outcome.at = now;
            charge.outcome.check = ledger.expectation(charge, now);
        }
        redis.apply(action, charges).await;
        if charges.iter().any(|charge| charge.outcome.check.found_loss()) {
            // Boxed, so that the future of an ordinary call stays small.
            Box::pin(self.restore_and_repeat(redis, action, charges)).await;
        }
        for charge in charges {
            ledger.note_answer(charge);
            charge.outcome.check = Check::None;
        }
    }

    async fn restore_and_repeat(&self, redis: &RedisStore, action: Action, charges: &mut [Charge]) {
        for charge in charges.iter_mut().filter(|charge| charge.outcome.check.found_loss()) {
            let (history, last_reset) = self.memory.ledger.lost_history(charge, self.memory.now());
            tracing::debug!(key = charge.key.0, found = ?charge.outcome.check, "restoring a count to Redis");
            match redis.restore(charge.key, &history, last_reset, self.memory.now()).await {
                Ok(true) => {}
                // The counter was reset, and the database has not told this node yet.
                Ok(false) => _ = self.forget(charge),
                Err(_) => charge.outcome = Outcome::default(),
            }
        }
        let was_put_off = |charge: &Charge| charge.outcome.in_redis && !charge.is_counted();
        let mut part = Part::of(charges, was_put_off);
        for charge in &mut part.charges {
            charge.outcome = Outcome { at: charge.outcome.at, ..Outcome::default() };
        }
        redis.apply(action, &mut part.charges).await;
        part.write_back(charges);
    }

    /// Applies a correction where the charge was counted. One in Redis takes effect even if its handle is dropped.
    pub(super) fn correct(&self, action: Action, charge: &mut Charge) -> Option<JoinHandle<Charge>> {
        let Outcome { in_redis, sent, .. } = charge.outcome;
        if !in_redis && (charge.is_counted() || action == Action::Exempt) {
            self.memory.apply(action, std::slice::from_mut(charge));
        }
        // Redis may have granted a slot whose answer never arrived, so it hears of that release too.
        let is_shared = in_redis || sent && matches!(action, Action::Release { .. });
        self.redis().filter(|_| is_shared).map(|redis| redis.spawn(action, *charge))
    }

    fn apply_locally(&self, action: Action, charges: &mut [Charge], chosen: impl Fn(&Charge) -> bool) {
        let mut part = Part::of(charges, chosen);
        self.memory.apply(action, &mut part.charges);
        part.write_back(charges);
    }
}

/// Copies of some of a call's charges, and where they came from.
pub(super) struct Part {
    indexes: Vec<usize>,
    pub charges: Vec<Charge>,
}

impl Part {
    pub fn of(all: &[Charge], chosen: impl Fn(&Charge) -> bool) -> Self {
        let (indexes, charges) = all.iter().copied().enumerate().filter(|(_, charge)| chosen(charge)).unzip();
        Self { indexes, charges }
    }

    pub fn write_back(self, all: &mut [Charge]) {
        for (index, charge) in self.indexes.into_iter().zip(self.charges) {
            all[index] = charge;
        }
    }
}
