//! The time by which this node counts: Redis's where Redis is in use, and otherwise the node's own.
//!
//! A node that counts in Redis's place during an outage must agree with Redis on which period it is.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::clock::{Clock, Micros, SMALL_STEP, Step};

const NO_REDIS: i64 = i64::MIN;

pub(super) struct CounterClock {
    clock: Clock,
    /// How far Redis's clock is ahead of [`Clock::steady`], or `NO_REDIS`.
    redis_lead: AtomicI64,
    /// How far this clock was ahead of [`Clock::steady`] when it was last checked for a step.
    checked_lead: Mutex<i64>,
}

impl CounterClock {
    pub fn new(clock: Clock) -> Self {
        let lead = clock.now() as i64 - clock.steady() as i64;
        Self { clock, redis_lead: AtomicI64::new(NO_REDIS), checked_lead: Mutex::new(lead) }
    }

    pub fn now(&self) -> Micros {
        match self.redis_lead.load(Relaxed) {
            NO_REDIS => self.clock.now(),
            lead => self.clock.steady().saturating_add_signed(lead),
        }
    }

    /// Takes a fresh reading of Redis's clock. Readings differ by the network's delay, so a small change is ignored.
    pub fn follow_redis(&self, redis_now: Micros) {
        let lead = redis_now as i64 - self.clock.steady() as i64;
        if lead.abs_diff(self.redis_lead.load(Relaxed)) > SMALL_STEP {
            self.redis_lead.store(lead, Relaxed);
        }
    }

    pub fn stop_following_redis(&self) {
        self.redis_lead.store(NO_REDIS, Relaxed);
    }

    /// The step that this clock has taken since it was last asked, unless that is small.
    pub fn take_step(&self) -> Option<Step> {
        let mut checked_lead = self.checked_lead.lock();
        let steady = self.clock.steady();
        let lead = self.now() as i64 - steady as i64;
        let change = lead - std::mem::replace(&mut *checked_lead, lead);
        match change.unsigned_abs() {
            ..=SMALL_STEP => None,
            size if change > 0 => Some(Step::Forward(size)),
            size => Some(Step::Back(size)),
        }
    }
}
