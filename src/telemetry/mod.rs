//! What is recorded of calls: the access log, running counts, and usage on its way to the database.

mod access_log;
mod events;
mod stats;
mod tally;

pub use access_log::{AccessLog, Line};
pub use events::{apply_log_level, start_event_log};
pub use stats::{LATENCY_BOUNDS, LimitStats, RefusedCaller, RouteCounts, RouteStats, Stats};
pub use tally::{Invoiced, Tallies, Tally};
