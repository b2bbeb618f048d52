//! Decides where counters live, and what happens when Redis does not answer.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::task::JoinHandle;

use super::charge::Action;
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
        Rc::new(Self { memory, redis })
    }

    pub fn redis(&self) -> Option<&RedisStore> {
        self.redis.as_ref().map(|(redis, _)| redis)
    }

    /// Reads the counters without using them. Those that Redis did not answer for stay `Unseen`.
    pub async fn peek(&self, charges: &mut [Charge]) {
        self.apply_where_shared(Action::Peek, charges).await;
    }

    /// Empties the counters, and this node's stand-ins for them. Those that Redis did not answer for stay `Unseen`.
    pub async fn reset(&self, charges: &mut [Charge]) {
        self.memory.apply(Action::Reset, &mut charges.to_vec());
        self.apply_where_shared(Action::Reset, charges).await;
        self.peek(charges).await;
    }

    async fn apply_where_shared(&self, action: Action, charges: &mut [Charge]) {
        match self.redis() {
            Some(redis) => redis.apply(action, charges).await,
            None => self.memory.apply(action, charges),
        }
    }

    /// Counts every charge or none, unless they span stores or cluster slots: the caller then refunds what was counted.
    pub(super) async fn admit(&self, action: Action, charges: &mut [Charge]) -> Verdict {
        match &self.redis {
            None => self.memory.apply(action, charges),
            Some((redis, on_failure)) => {
                redis.apply(action, charges).await;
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
        let mut part: Vec<_> = charges.iter().copied().filter(&chosen).collect();
        if part.is_empty() {
            return;
        }
        self.memory.apply(action, &mut part);
        if part.iter().any(|charge| charge.is_counted() && charge.rule.is_lasting()) {
            self.memory.used_local_fallback.store(true, Relaxed);
        }
        for (charge, applied) in charges.iter_mut().filter(|charge| chosen(charge)).zip(part) {
            *charge = applied;
        }
    }
}
