//! One limit's part in one call, and what the stores can do with it.

use super::{Algorithm, CounterKey, FormerNames, Holder, LoginExemption, Rule};
use crate::clock::{DAY, Micros};

/// How long a successful login exempts its address.
pub(super) const EXEMPTION_LASTS: Micros = 30 * DAY;

#[derive(Clone, Copy, Debug)]
pub struct Charge {
    pub rule: Rule,
    pub key: CounterKey,
    /// Counted in place of `key` when memory is full. It must come from a bounded set, as it always gets room.
    pub overflow: CounterKey,
    /// Where an earlier release may have left this counter's count.
    pub former_names: FormerNames,
    /// Set if the caller chooses the value that is counted. A new counter then comes out of this caller's share.
    pub holder: Option<Holder>,
    pub amount: u64,
    /// While this exemption exists, the charge is waived. It must be in the same group as `key`.
    pub exemption: Option<LoginExemption>,
    /// Enforced on this node during an outage that lets other limits lapse.
    pub essential: bool,
    pub outcome: Outcome,
}

impl Charge {
    pub fn new(rule: Rule, key: CounterKey, amount: u64) -> Self {
        Self {
            rule,
            key,
            overflow: key,
            former_names: FormerNames::default(),
            holder: None,
            amount,
            exemption: None,
            essential: false,
            outcome: Outcome::default(),
        }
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
    /// When the store decided, by the store's own clock. On the way to Redis, about when it will.
    pub(super) at: Micros,
    /// Where the algorithm put the charge, so that a refund finds it.
    pub(super) stamp: Micros,
    /// Whether the charge was sent to Redis.
    pub(super) sent: bool,
    /// Whether Redis answered.
    pub(super) in_redis: bool,
    pub(super) check: Check,
}

impl Outcome {
    pub fn is_seen(&self) -> bool {
        self.status != Status::Unseen
    }
}

/// The numbers are part of the Redis script's output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// The charge was waived, or its store did not answer. The outcome has no figures.
    #[default]
    Unseen = 0,
    /// The limit had room, but nothing is held.
    Within = 1,
    Counted = 2,
    Over = 3,
}

/// The check that Redis has not lost a lasting quota's count. The node says what it knows, and the script compares.
/// If the script finds a loss, it counts none of the call's charges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Check {
    #[default]
    None,
    /// The node knows that at least `used` is spent, and perhaps that Redis has had this counter.
    Expects { used: u32, exists: bool },
    /// Redis has counted less than the node expects.
    FoundBehind,
    /// Redis has no such counter, though the node has seen it there.
    FoundMissing,
}

impl Check {
    pub fn found_loss(self) -> bool {
        matches!(self, Self::FoundBehind | Self::FoundMissing)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Count every charge or none. A `concurrent` slot is held under `lease`, for at most `hold`.
    Admit { lease: u64, hold: Micros },
    /// Give back the charge's amount.
    Refund,
    /// Count the charge's amount, whether or not there is room.
    Surcharge,
    /// Free the slot that is held under `lease`.
    Release { lease: u64 },
    /// Make the slot that is held under `lease` last for at least `hold` from now.
    Renew { lease: u64, hold: Micros },
    /// Store the charge's login exemption.
    Exempt,
    /// Only look for the charge's login exemption. The status is `Unseen` if it is there.
    FindExemption,
    /// Measure the counter without using it.
    Peek,
    /// Empty the counter. The outcome's `stamp` holds the database's revision of this reset.
    Reset,
    /// Write the key and delete it, to learn whether Redis can count.
    Probe,
}
