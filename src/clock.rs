//! The one place that reads the time of day.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

/// Microseconds: a span, or a moment counted from the Unix epoch. Lua's doubles hold either exactly.
pub type Micros = u64;

pub const SECOND: Micros = 1_000_000;
pub const MINUTE: Micros = 60 * SECOND;
pub const HOUR: Micros = 60 * MINUTE;
pub const DAY: Micros = 24 * HOUR;

/// A smaller step back, such as a leap second, is not followed, and a smaller step forward is not logged.
pub const SMALL_STEP: Micros = SECOND;

pub fn micros(duration: Duration) -> Micros {
    duration.as_micros().try_into().unwrap_or(Micros::MAX)
}

/// UTC time. It runs at the pace of the monotonic clock, and steps only in [`Clock::follow`]. Clones share one time.
#[derive(Clone, Debug)]
pub struct Clock {
    offsets: Arc<Offsets>,
    /// `None` for a clock that moves only when told to.
    started: Option<Instant>,
}

#[derive(Debug, Default)]
struct Offsets {
    /// The time at the start, plus what [`Clock::advance`] has added.
    origin: AtomicU64,
    /// The sum of the steps that have been followed.
    followed: AtomicI64,
    /// What [`Clock::set_system_error`] adds to each reading of the system's clock.
    system_error: AtomicI64,
}

/// A jump of the system's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Forward(Micros),
    Back(Micros),
}

impl Clock {
    pub fn system() -> Self {
        Self { started: Some(Instant::now()), ..Self::manual(read_system_clock()) }
    }

    pub fn manual(now: Micros) -> Self {
        let offsets = Offsets { origin: AtomicU64::new(now), ..Offsets::default() };
        Self { offsets: Arc::new(offsets), started: None }
    }

    pub fn is_manual(&self) -> bool {
        self.started.is_none()
    }

    /// The time of day. It runs backwards when the system's clock is corrected.
    pub fn now(&self) -> Micros {
        self.steady().saturating_add_signed(self.offsets.followed.load(Relaxed))
    }

    /// A time that never steps, for lifetimes and intervals.
    pub fn steady(&self) -> Micros {
        self.offsets.origin.load(Relaxed) + self.started.map_or(0, |started| micros(started.elapsed()))
    }

    /// Lets time pass at once.
    pub fn advance(&self, by: Micros) {
        self.offsets.origin.fetch_add(by, Relaxed);
    }

    /// Makes the system's clock read wrong by this much, so that a test can step it.
    pub fn set_system_error(&self, error: i64) {
        self.offsets.system_error.store(error, Relaxed);
    }

    /// The step that the system's clock has taken and this one has not, as when a suspended machine wakes.
    pub fn pending_step(&self) -> Option<Step> {
        // The reading lies between two of our own, so a thread that is held up does not see a step.
        let before = self.now();
        let system = if self.is_manual() { self.steady() } else { read_system_clock() };
        let system = system.saturating_add_signed(self.offsets.system_error.load(Relaxed));
        let after = self.now();
        if system > after {
            Some(Step::Forward(system - after))
        } else if system + SMALL_STEP < before {
            Some(Step::Back(before - system))
        } else {
            None
        }
    }

    pub fn follow(&self, step: Step) {
        let before = timestamp(self.now());
        let (direction, size, change) = match step {
            Step::Forward(size) => ("forward", size, size as i64),
            Step::Back(size) => ("back", size, -(size as i64)),
        };
        self.offsets.followed.fetch_add(change, Relaxed);
        if size >= SMALL_STEP {
            let after = timestamp(self.now());
            tracing::warn!("the system's clock stepped {direction}, from {before:.0} to {after:.0}");
        }
    }

    /// Follows the system's clock if it has stepped.
    pub fn catch_up(&self) {
        if let Some(step) = self.pending_step() {
            self.follow(step);
        }
    }
}

#[expect(clippy::disallowed_methods)]
fn read_system_clock() -> Micros {
    micros(SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

pub fn timestamp(moment: Micros) -> jiff::Timestamp {
    jiff::Timestamp::from_microsecond(moment as i64).unwrap_or(jiff::Timestamp::MAX)
}

#[derive(Debug, thiserror::Error)]
#[error("expected a date such as 2030-01-31")]
pub struct InvalidDay;

/// Reads a date alone. A time of day is refused, because it would be ignored.
pub fn parse_day(text: &str) -> Result<jiff::civil::Date, InvalidDay> {
    let day = jiff::civil::Date::strptime("%Y-%m-%d", text.trim()).map_err(|_| InvalidDay)?;
    if day.year() >= 1970 { Ok(day) } else { Err(InvalidDay) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_of_day_follows_steps_and_steady_time_does_not() {
        let clock = Clock::manual(100 * DAY);
        for (error, step, now) in [
            (DAY as i64, Some(Step::Forward(DAY)), 101 * DAY),
            (DAY as i64 - SECOND as i64, None, 101 * DAY),
            (-(DAY as i64), Some(Step::Back(2 * DAY)), 99 * DAY),
        ] {
            clock.set_system_error(error);
            assert_eq!(clock.pending_step(), step);
            clock.catch_up();
            assert_eq!((clock.now(), clock.steady()), (now, 100 * DAY));
        }
    }
}
