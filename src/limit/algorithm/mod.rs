//! The algorithms, as pure functions of state, time and amount. `redis/counters.lua` is their twin: change both.

mod bucket;
mod log;
mod window;

use self::bucket::Bucket;
use self::log::Log;
use self::window::Window;
use super::{Algorithm, Charge, Rule, Status};
use crate::clock::{Micros, SECOND};

#[derive(Clone, Debug)]
pub(super) enum Counter {
    Bucket(Bucket),
    Window(Window),
    Log(Log),
    Slots(u32),
}

/// An expiry in whole seconds, which is all that a small counter has room for.
#[derive(Clone, Copy, Debug, Default)]
struct Expiry(u32);

impl Expiry {
    fn at(moment: Micros) -> Self {
        Self(narrow(moment.div_ceil(SECOND)))
    }

    fn moment(self) -> Micros {
        u64::from(self.0) * SECOND
    }
}

fn narrow(amount: u64) -> u32 {
    amount.try_into().unwrap_or(u32::MAX)
}

impl Counter {
    pub fn new(rule: &Rule) -> Self {
        match rule.algorithm {
            Algorithm::TokenBucket | Algorithm::LeakyBucket => Self::Bucket(Bucket::default()),
            Algorithm::FixedWindow | Algorithm::SlidingWindow => Self::Window(Window::default()),
            Algorithm::SlidingLog => Self::Log(Log::default()),
            Algorithm::Concurrent => Self::Slots(0),
        }
    }

    /// Whether nothing would change if this counter were forgotten.
    pub fn is_idle(&self, now: Micros) -> bool {
        match self {
            Self::Bucket(bucket) => bucket.expires() <= now,
            Self::Window(window) => window.expires() <= now,
            Self::Log(log) => log.expires() <= now,
            Self::Slots(held) => *held == 0,
        }
    }

    /// Sets the charge's wait, and whether that is more than its rule lets it queue.
    pub fn check(&self, charge: &mut Charge, now: Micros) {
        let rule = &charge.rule;
        let amount = charge.amount;
        let (wait, patience) = match self {
            _ if amount > rule.capacity => (rule.rate.period.length(), 0),
            Self::Bucket(bucket) => (bucket.wait(rule, now, amount), rule.wait),
            Self::Window(window) => (window.wait(rule, now, amount), rule.wait),
            Self::Log(log) => (log.wait(rule, now, amount), rule.wait),
            Self::Slots(held) => (if u64::from(*held) < rule.capacity { 0 } else { SECOND }, 0),
        };
        charge.outcome.wait = wait;
        charge.outcome.status = if wait > patience { Status::Over } else { Status::Within };
    }

    /// Counts `amount` as sent `delay` from now, room or not. Returns the stamp that a refund needs.
    pub fn take(&mut self, rule: &Rule, now: Micros, delay: Micros, amount: u64) -> Micros {
        match self {
            Self::Bucket(bucket) => bucket.take(rule, now, delay, amount),
            Self::Window(window) => window.take(rule, now + delay, amount),
            Self::Log(log) => log.take(rule, now, delay, amount),
            Self::Slots(held) => {
                *held += 1;
                now
            }
        }
    }

    pub fn give_back(&mut self, rule: &Rule, now: Micros, stamp: Micros, amount: u64) {
        match self {
            Self::Bucket(bucket) => bucket.give_back(rule, now, stamp, amount),
            Self::Window(window) => window.give_back(rule, stamp, amount),
            Self::Log(log) => log.give_back(rule, now, stamp, amount),
            Self::Slots(held) => *held = held.saturating_sub(1),
        }
    }

    /// What is left of the limit, and how long until it is whole again.
    fn standing(&self, rule: &Rule, now: Micros) -> (u64, Micros) {
        match self {
            Self::Bucket(bucket) => bucket.standing(rule, now),
            Self::Window(window) => window.standing(rule, now),
            Self::Log(log) => log.standing(rule, now),
            Self::Slots(held) => (rule.capacity.saturating_sub((*held).into()), SECOND),
        }
    }

    pub fn remaining(&self, rule: &Rule, now: Micros) -> u64 {
        self.standing(rule, now).0
    }

    /// Sets the charge's `remaining` and `reset`.
    pub fn measure(&self, charge: &mut Charge, now: Micros) {
        (charge.outcome.remaining, charge.outcome.reset) = self.standing(&charge.rule, now);
    }

    /// Time has stepped back by `step`, to `now`. What was counted later than `now` keeps counting, as of now.
    pub fn rewind(&mut self, now: Micros, step: Micros) {
        match self {
            Self::Bucket(bucket) => bucket.rewind(step),
            Self::Window(window) => window.rewind(now),
            Self::Log(log) => log.rewind(now),
            Self::Slots(_) => {}
        }
    }
}

/// The wait for a turn at `turn`, when the last call was counted at `last`. A call goes behind those in the queue;
/// with no queue, a `last` in the future only means that two clocks differ.
fn wait_for(rule: &Rule, turn: Micros, last: Micros, now: Micros) -> Micros {
    turn - if rule.wait == 0 { now.max(last) } else { now }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_counter_and_its_key_take_forty_bytes() {
        assert_eq!(size_of::<([u8; 16], super::Counter)>(), 40);
    }
}
