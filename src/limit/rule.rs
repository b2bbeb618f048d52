//! What one counter allows.

use schemars::JsonSchema;
use serde::Deserialize;

use super::calendar::Bounds;
use super::{Calendar, MAX_COUNT, Period, Rate};
use crate::clock::{Micros, SECOND};

/// How a limit counts.
// The numbers are part of the Redis script's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Algorithm {
    TokenBucket = 1,
    LeakyBucket = 2,
    FixedWindow = 3,
    SlidingWindow = 4,
    SlidingLog = 5,
    #[serde(skip)]
    Concurrent = 6,
}

impl Algorithm {
    pub fn is_bucket(self) -> bool {
        matches!(self, Self::TokenBucket | Self::LeakyBucket)
    }

    pub fn is_window(self) -> bool {
        matches!(self, Self::FixedWindow | Self::SlidingWindow)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::TokenBucket => "token bucket",
            Self::LeakyBucket => "leaky bucket",
            Self::FixedWindow => "fixed window",
            Self::SlidingWindow => "sliding window",
            Self::SlidingLog => "sliding log",
            Self::Concurrent => "concurrent",
        }
    }
}

/// The most ticks that a bucket holds, which leaves room to add to it without overflow.
pub(super) const MAX_TICKS: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub algorithm: Algorithm,
    pub rate: Rate,
    /// The most that one moment can admit: a token bucket's burst, or else the rate's count and any overage.
    pub capacity: u64,
    /// How long a call may queue for its turn.
    pub wait: Micros,
    /// Count and report, but never refuse or delay.
    pub shadow: bool,
    /// Where a fixed window starts.
    pub calendar: Calendar,
    /// A window that began under another calendar and is still in progress. It takes the place of this calendar's.
    pub(super) carried_window: Option<Bounds>,
    /// Buckets count in ticks, chosen so that a microsecond and a token are both whole: `3/s` is then exact.
    pub(super) ticks_per_micro: u64,
    pub(super) ticks_per_token: u64,
}

impl Rule {
    pub fn new(algorithm: Algorithm, rate: Rate) -> Self {
        Self::with_capacity(algorithm, rate, rate.count)
    }

    pub fn token_bucket(rate: Rate, burst: u64) -> Self {
        Self::with_capacity(Algorithm::TokenBucket, rate, burst)
    }

    /// Nobody knows when a slot will come free, so a refusal names the shortest wait that `Retry-After` can.
    pub fn concurrent(slots: u64) -> Self {
        Self::new(Algorithm::Concurrent, Rate { count: slots, period: Period::Span(SECOND) })
    }

    pub fn waiting(self, wait: Micros) -> Self {
        Self { wait, ..self }
    }

    pub fn shadowed(self, shadow: bool) -> Self {
        Self { shadow, ..self }
    }

    /// Admits this many more than the rate's count.
    pub fn with_overage(self, extra: u64) -> Self {
        Self { capacity: self.rate.count.saturating_add(extra).min(MAX_COUNT), ..self }
    }

    /// Whether it counts in windows that a time zone or an account's first day can move.
    pub fn follows_calendar(&self) -> bool {
        self.algorithm == Algorithm::FixedWindow && self.rate.period.is_whole_days()
    }

    /// The window that holds `at`.
    pub fn window(&self, at: Micros) -> Bounds {
        let (start, end) = self.calendar.window(self.rate.period, at);
        match self.carried_window {
            None => (start, end),
            Some((carried_start, _)) if at < carried_start => (start, end.min(carried_start)),
            Some((_, carried_end)) if at >= carried_end => (start.max(carried_end), end),
            Some(carried) => carried,
        }
    }

    /// The same rule on the UTC calendar.
    pub(super) fn in_utc(self) -> Self {
        Self { calendar: Calendar::default(), carried_window: None, ..self }
    }

    pub(super) fn is_in_utc(&self) -> bool {
        self.calendar == Calendar::default() && self.carried_window.is_none()
    }

    pub fn is_lasting(&self) -> bool {
        self.rate.is_lasting()
    }

    fn with_capacity(algorithm: Algorithm, rate: Rate, capacity: u64) -> Self {
        let count = u128::from(rate.count);
        let length = u128::from(rate.period.length());
        let exact = count / gcd(count, length);
        let fitting = u128::from(MAX_TICKS) * count / (u128::from(capacity) * length);
        let ticks_per_micro = exact.min(fitting).max(1);
        let ticks_per_token = (length * ticks_per_micro).div_ceil(count) as u64;
        Self {
            algorithm,
            rate,
            capacity: capacity.min(2 * MAX_TICKS / ticks_per_token),
            wait: 0,
            shadow: false,
            calendar: Calendar::default(),
            carried_window: None,
            ticks_per_micro: ticks_per_micro as u64,
            ticks_per_token,
        }
    }
}

fn gcd(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { gcd(b, a % b) }
}
