//! What is recorded of calls: the access log, running counts, and usage on its way to the database.

mod access_log;
mod events;
mod recent;
mod refusals;
mod stats;
mod tally;

pub use access_log::{AccessLog, Line};
pub use events::{apply_log_level, start_event_log};
pub use refusals::{CountsBy, Refusal, Refusals, RefusedCall};
pub use stats::{LATENCY_BOUNDS, LimitStats, RouteCounts, RouteStats, Stats};
pub use tally::{Invoiced, Tallies, Tally};
