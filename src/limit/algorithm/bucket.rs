//! Token and leaky buckets. A leaky bucket is a token bucket of one, in front of a queue.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::middleware::NoOpMiddleware;
use governor::nanos::Nanos;
use governor::state::{NotKeyed, StateStore};
use governor::{Quota, RateLimiter};

use super::narrow;
use crate::clock::Micros;
use crate::limit::rule::MAX_TICKS;
use crate::limit::{Algorithm, Rule};

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub(in crate::limit) struct Bucket {
    full_at: Micros,
    /// Microseconds a token when this was written. It turns time owed back into tokens after a change of rate.
    interval: f64,
    /// The ticks by which `full_at` was rounded up.
    spare: u32,
}

fn interval(rule: &Rule) -> f64 {
    rule.ticks_per_token as f64 / rule.ticks_per_micro as f64
}

impl Bucket {
    pub fn expires(&self) -> Micros {
        self.full_at
    }

    /// The ticks that the bucket is short of being full.
    fn debt(&self, rule: &Rule, now: Micros) -> u64 {
        let time_owed = self.full_at.saturating_sub(now);
        let debt = if time_owed == 0 {
            0
        } else if self.interval == interval(rule) {
            time_owed.saturating_mul(rule.ticks_per_micro).saturating_sub(self.spare.into())
        } else {
            // Rounding `full_at` up must not turn five tokens into a little more than five.
            ((time_owed - 1) as f64 / self.interval * rule.ticks_per_token as f64) as u64
        };
        debt.min(2 * MAX_TICKS)
    }

    fn owe(&mut self, rule: &Rule, now: Micros, debt: u64) {
        let debt = debt.min(2 * MAX_TICKS);
        let time_owed = debt.div_ceil(rule.ticks_per_micro);
        let spare = narrow(time_owed * rule.ticks_per_micro - debt);
        *self = Self { full_at: now + time_owed, interval: interval(rule), spare };
    }

    pub fn wait(&self, rule: &Rule, now: Micros, amount: u64) -> Micros {
        let (burst, amount) = if rule.algorithm == Algorithm::LeakyBucket { (1, 1) } else { (rule.capacity, amount) };
        ticks_until_admitted(self.debt(rule, now), rule.ticks_per_token, burst, amount).div_ceil(rule.ticks_per_micro)
    }

    pub fn take(&mut self, rule: &Rule, now: Micros, delay: Micros, amount: u64) -> Micros {
        // A call that another limit holds back takes its tokens when it leaves. `delay` was rounded up.
        let debt = self.debt(rule, now).max(delay.saturating_sub(1).saturating_mul(rule.ticks_per_micro));
        self.owe(rule, now, debt.saturating_add(amount.saturating_mul(rule.ticks_per_token)));
        self.full_at
    }

    pub fn give_back(&mut self, rule: &Rule, now: Micros, stamp: Micros, amount: u64) {
        // Tokens that time has already put back may have been spent again, so they are not refunded twice.
        let outstanding = stamp.saturating_sub(now).saturating_mul(rule.ticks_per_micro);
        let refund = amount.saturating_mul(rule.ticks_per_token).min(outstanding);
        self.owe(rule, now, self.debt(rule, now).saturating_sub(refund));
    }

    pub fn rewind(&mut self, step: Micros) {
        self.full_at = self.full_at.saturating_sub(step);
    }

    pub fn standing(&self, rule: &Rule, now: Micros) -> (u64, Micros) {
        let debt = self.debt(rule, now);
        let room = match rule.algorithm {
            Algorithm::LeakyBucket => rule.wait * rule.ticks_per_micro + rule.ticks_per_token,
            _ => rule.capacity * rule.ticks_per_token,
        };
        ((room.saturating_sub(debt) / rule.ticks_per_token).min(rule.capacity), debt.div_ceil(rule.ticks_per_micro))
    }
}

/// governor's GCRA (generic cell rate algorithm) decides whether a call fits a bucket, and if not, when it will.
/// governor's own stores cannot peek, refund or change their quota, so the state is ours and governor runs as a pure
/// function: its nanoseconds are our ticks, its clock reads zero, and its store gives it the debt and keeps nothing.
fn ticks_until_admitted(debt: u64, ticks_per_token: u64, burst: u64, amount: u64) -> u64 {
    let positive = |number| NonZeroU32::new(narrow(number)).unwrap_or(NonZeroU32::MIN);
    let quota = Quota::with_period(Duration::from_nanos(ticks_per_token)).expect("a token is at least one tick");
    let limiter =
        RateLimiter::<_, _, _, NoOpMiddleware<Nanos>>::new(quota.allow_burst(positive(burst)), Debt(debt), Zero);
    match limiter.check_n(positive(amount)) {
        Ok(Ok(())) => 0,
        Ok(Err(refusal)) => refusal.earliest_possible().as_u64(),
        Err(_) => MAX_TICKS,
    }
}

struct Debt(u64);

impl StateStore for Debt {
    type Key = NotKeyed;

    fn measure_and_replace<T, F, E>(&self, _: &NotKeyed, decide: F) -> Result<T, E>
    where
        F: Fn(Option<Nanos>) -> Result<(T, Nanos), E>,
    {
        decide(Some(Nanos::new(self.0))).map(|(decision, _)| decision)
    }
}

struct Zero;

impl governor::clock::Clock for Zero {
    type Instant = Nanos;

    fn now(&self) -> Nanos {
        Nanos::new(0)
    }
}
