//! One limit's part in one call, and what the stores can do with it.

use super::{Algorithm, CounterKey, LoginExemption, Rule};
use crate::clock::{DAY, Micros};

/// How long a successful login exempts its address.
pub(super) const EXEMPTION_LASTS: Micros = 30 * DAY;

#[derive(Clone, Copy, Debug)]
pub struct Charge {
    pub rule: Rule,
    pub key: CounterKey,
    /// Counted in place of `key` when memory is full. It must come from a bounded set, as it always gets room.
    pub overflow: CounterKey,
    pub amount: u64,
    /// While this mark exists, the charge is waived. It must be in the same group as `key`.
    pub exemption: Option<LoginExemption>,
    /// Enforced on this node during an outage that lets other limits lapse.
    pub essential: bool,
    pub outcome: Outcome,
}

impl Charge {
    pub fn new(rule: Rule, key: CounterKey, amount: u64) -> Self {
        Self { rule, key, overflow: key, amount, exemption: None, essential: false, outcome: Outcome::default() }
    }

    pub fn refuses(&self) -> bool {
        self.outcome.status == Status::Over && !self.rule.shadow
    }

    pub(super) fn is_counted(&self) -> bool {
        self.outcome.status == Status::Counted
    }

    pub(super) fn is_slot(&self) -> bool {
        self.rule.algorithm == Algorithm::Concurrent
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub status: Status,
    /// How long until the limit has room for the charge.
    pub wait: Micros,
    pub remaining: u64,
    /// How long until the limit is whole again.
    pub reset: Micros,
    /// Where the algorithm put the charge, so that a refund finds it.
    pub(super) stamp: Micros,
    /// Whether it was sent to Redis, and whether Redis answered.
    pub(super) sent: bool,
    pub(super) in_redis: bool,
}

impl Outcome {
    pub fn is_seen(&self) -> bool {
        self.status != Status::Unseen
    }
}

/// The numbers are part of the Redis script's output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// Waived, or its store did not answer. The outcome has no figures.
    #[default]
    Unseen = 0,
    /// It had room, but nothing is held.
    Within = 1,
    Counted = 2,
    Over = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Count every charge or none. A `concurrent` slot is held under `lease`, for at most `hold`.
    Admit {
        lease: u64,
        hold: Micros,
    },
    Refund,
    Surcharge,
    Release {
        lease: u64,
    },
    /// Make the slot that is held under `lease` last for at least `hold` from now.
    Renew {
        lease: u64,
        hold: Micros,
    },
    Exempt,
    Peek,
    Reset,
}
