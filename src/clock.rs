//! The one place that reads the time of day.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

/// Microseconds: a span, or a moment counted from the Unix epoch. Lua's doubles hold either exactly.
pub type Micros = u64;

pub const SECOND: Micros = 1_000_000;
pub const MINUTE: Micros = 60 * SECOND;
pub const HOUR: Micros = 60 * MINUTE;
pub const DAY: Micros = 24 * HOUR;

pub fn micros(duration: Duration) -> Micros {
    duration.as_micros().try_into().unwrap_or(Micros::MAX)
}

/// UTC time that never runs backwards. Clones share one time.
#[derive(Clone, Debug)]
pub struct Clock {
    offset: Arc<AtomicU64>,
    /// `None` for a clock that moves only when told to.
    started: Option<Instant>,
}

impl Clock {
    pub fn system() -> Self {
        let clock = Self { offset: Arc::default(), started: Some(Instant::now()) };
        clock.catch_up();
        clock
    }

    pub fn manual(now: Micros) -> Self {
        Self { offset: Arc::new(AtomicU64::new(now)), started: None }
    }

    pub fn is_manual(&self) -> bool {
        self.started.is_none()
    }

    pub fn now(&self) -> Micros {
        self.offset.load(Relaxed) + self.started.map_or(0, |started| micros(started.elapsed()))
    }

    pub fn advance(&self, by: Micros) {
        self.offset.fetch_add(by, Relaxed);
    }

    /// Follows the system's clock after it has jumped forward, as it does when a suspended machine wakes.
    #[expect(clippy::disallowed_methods)]
    pub fn catch_up(&self) {
        let Some(started) = self.started else { return };
        let wall = micros(SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default());
        self.offset.fetch_max(wall.saturating_sub(micros(started.elapsed())), Relaxed);
    }
}

pub fn timestamp(moment: Micros) -> jiff::Timestamp {
    jiff::Timestamp::from_microsecond(moment as i64).unwrap_or(jiff::Timestamp::MAX)
}
