//! What is saved of a lasting quota, and how a counter is made from it again. The saved form is a few sums by time,
//! not an algorithm's state, so that nodes can add to it without reading it.

use super::algorithm::Counter;
use super::{Algorithm, Charge, CounterKey, Rule};
use crate::clock::Micros;

/// Logs and buckets are saved to this fraction of their period.
const SLICES: u64 = 64;

#[derive(Clone, Debug)]
pub struct History {
    pub key: CounterKey,
    /// Amounts by time, oldest first.
    pub amounts: Vec<(Micros, u64)>,
    pub expires: Micros,
}

impl Charge {
    /// For a counted charge on a lasting quota: the time to save it under, and when that stops mattering.
    pub fn lasting_slot(&self, counted_at: Micros) -> Option<(Micros, Micros)> {
        let Rule { algorithm, rate, capacity, .. } = self.rule;
        if !self.is_counted() || !self.rule.is_lasting() {
            return None;
        }
        let length = rate.period.length();
        Some(match algorithm {
            Algorithm::FixedWindow => rate.period.window(self.outcome.stamp),
            Algorithm::SlidingWindow => {
                let (start, end) = rate.period.window(self.outcome.stamp);
                (start, end + length)
            }
            // Rounding later can only make the limit stricter.
            _ => {
                let at = counted_at.next_multiple_of(length / SLICES);
                (at, at + (2 * length).saturating_mul(capacity.div_ceil(rate.count)).min(100 * length))
            }
        })
    }
}

impl History {
    /// Whichever has less left: this history, or the counter that was in use while it was being fetched.
    pub(super) fn replay(&self, charge: &Charge, now: Micros, in_use: Counter) -> Counter {
        let remaining = |counter: &Counter, at| {
            let mut probe = *charge;
            counter.measure(&mut probe, at);
            probe.outcome.remaining
        };
        let mut replayed = Counter::new(&charge.rule);
        for &(at, amount) in &self.amounts {
            // A bucket refilled between the calls of one slice, so together they can only have emptied it.
            let room = if charge.rule.algorithm.is_bucket() { remaining(&replayed, at.min(now)) } else { amount };
            replayed.take(&charge.rule, at.min(now), 0, amount.min(room));
        }
        if remaining(&replayed, now) < remaining(&in_use, now) { replayed } else { in_use }
    }
}
