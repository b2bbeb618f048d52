//! The saved form of a lasting quota, and how a counter is made from it again.
//!
//! The saved form is a few sums by time, and not an algorithm's state, so that nodes can add to it without reading it.

use smallvec::SmallVec;

use super::algorithm::Counter;
use super::calendar::Bounds;
use super::{Algorithm, Charge, CounterKey, Rule};
use crate::clock::{HOUR, Micros, SMALL_STEP};

/// Logs and buckets are saved to this fraction of their period.
const SLICES: u64 = 64;

/// What a counter was charged in one slice of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    /// The start of the calendar window, or for a log or a bucket, the end of the 64th of a period.
    pub at: Micros,
    pub amount: u64,
    /// When the amount stops mattering.
    pub expires: Micros,
}

impl Charge {
    /// The key that the quota is saved under. It leaves out the algorithm, so the count outlasts a change of algorithm.
    pub fn saved_key(&self) -> CounterKey {
        self.key.toggle_algorithm(self.rule.algorithm)
    }

    /// What to save for this charge, if it was counted on a lasting quota.
    pub fn slice(&self) -> Option<Slice> {
        if !self.rule.is_lasting() {
            return None;
        }
        if !self.is_counted() {
            // A carried window may have been lengthened, which is saved even if the call is refused.
            return self.rule.carried_window.map(|(at, expires)| Slice { at, amount: 0, expires });
        }
        // A call that queued is counted in the window of its turn.
        let at = if self.rule.algorithm.is_window() { self.outcome.stamp } else { self.outcome.at };
        Some(self.rule.slice(at, self.amount))
    }
}

impl Rule {
    pub fn slice(&self, at: Micros, amount: u64) -> Slice {
        let (at, expires) = match self.algorithm {
            Algorithm::FixedWindow => self.window(at),
            Algorithm::SlidingWindow => {
                let (start, end) = self.window(at);
                (start, end + self.rate.period.length())
            }
            _ => {
                // Rounding later can only make the limit stricter.
                let at = at.next_multiple_of(self.slice_length());
                (at, at + self.longest_memory())
            }
        };
        Slice { at, amount, expires }
    }

    /// How long a charge can affect a counter, with room to spare.
    pub(super) fn longest_memory(&self) -> Micros {
        let periods_to_refill = self.capacity.div_ceil(self.rate.count);
        2 * self.rate.period.length() * periods_to_refill.min(50)
    }

    fn slice_length(&self) -> Micros {
        self.rate.period.length() / SLICES
    }

    /// Whether an earlier release saved the slice under this rule's period.
    pub(super) fn saved(&self, slice: &Slice) -> bool {
        self.in_utc().slice(slice.at, slice.amount) == *slice
    }
}

/// Slices, oldest first, with none at the same time as another.
#[derive(Clone, Debug, Default)]
pub(super) struct History(SmallVec<[Slice; 1]>);

impl History {
    pub fn slices(&self) -> &[Slice] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, slice: Slice) {
        self.merge(slice, u64::saturating_add);
    }

    /// Keeps the larger amount, so doing this twice changes nothing.
    pub fn raise(&mut self, slice: Slice) {
        self.merge(slice, u64::max);
    }

    fn merge(&mut self, slice: Slice, combine: fn(u64, u64) -> u64) {
        match self.0.binary_search_by_key(&slice.at, |known| known.at) {
            Ok(index) => {
                let known = &mut self.0[index];
                known.amount = combine(known.amount, slice.amount);
                known.expires = known.expires.max(slice.expires);
            }
            Err(index) => self.0.insert(index, slice),
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Slice) -> bool) {
        self.0.retain(|slice| keep(slice));
    }

    /// Drops the slices that no longer count, and those that a clock which ran ahead put in the future.
    pub fn into_current(mut self, rule: &Rule, now: Micros) -> Self {
        let counted = match rule.algorithm {
            Algorithm::FixedWindow => {
                let (start, end) = rule.window(now);
                start..end
            }
            Algorithm::SlidingWindow => 0..rule.window(now).1,
            // A call can queue for an hour, so a log may have an entry that far ahead.
            _ => 0..now + rule.slice_length() + HOUR,
        };
        self.retain(|slice| slice.expires > now && counted.contains(&slice.at));
        self
    }

    /// The window in progress, if it was opened under another calendar than the rule's. Changing a calendar must not give
    /// a fresh quota, so that window keeps its end. If less than half of the next window would then be left, the window
    /// in progress takes that in too.
    pub fn carried_window(&self, rule: &Rule, now: Micros) -> Option<Bounds> {
        // A slice that lasts longer was saved by another algorithm.
        let longest = rule.rate.period.length() / 4 * 7;
        let is_in_progress =
            |slice: &&Slice| (slice.at..slice.expires).contains(&now) && slice.expires - slice.at <= longest;
        let slice = self.0.iter().find(is_in_progress)?;
        if rule.window(now) == (slice.at, slice.expires) {
            return None;
        }
        let (next_start, next_end) = rule.window(slice.expires);
        let is_stub = next_end - slice.expires < (next_end - next_start) / 2;
        Some((slice.at, if is_stub && next_end - slice.at <= longest { next_end } else { slice.expires }))
    }

    /// A counter that has been charged every slice. It has at most as much left as the counter that was saved.
    pub fn replay(&self, rule: &Rule, now: Micros) -> Counter {
        self.replay_earlier(rule, now, 0)
    }

    fn replay_earlier(&self, rule: &Rule, now: Micros, earlier_by: Micros) -> Counter {
        let mut counter = Counter::new(rule);
        for slice in &self.0 {
            let at = slice.at.saturating_sub(earlier_by).min(now);
            let mut amount = slice.amount;
            if rule.algorithm.is_bucket() {
                // A bucket refilled between the calls of one slice, so together they can only have emptied it.
                amount = amount.min(counter.remaining(rule, at));
            }
            counter.take(rule, at, 0, amount);
        }
        counter
    }

    /// How much of the limit is certainly in use, wherever in its slice each call fell. A store that has counted less
    /// has lost something.
    pub fn least_used(&self, rule: &Rule, now: Micros) -> u64 {
        // The store's clock may be a little ahead of ours.
        let soon = now + 2 * SMALL_STEP;
        let sum = |counts: &dyn Fn(&Slice) -> bool| {
            self.0.iter().filter(|slice| counts(slice)).fold(0, |sum: u64, slice| sum.saturating_add(slice.amount))
        };
        let used = match rule.algorithm {
            Algorithm::FixedWindow => sum(&|_| true),
            Algorithm::SlidingLog => sum(&|slice| slice.at + rule.rate.period.length() > soon + rule.slice_length()),
            Algorithm::SlidingWindow => rule.capacity - self.replay(rule, now).remaining(rule, soon),
            _ => rule.capacity - self.replay_earlier(rule, now, rule.slice_length()).remaining(rule, soon),
        };
        used.min(rule.capacity)
    }
}
