//! The event log on standard error, which is separate from the access log.

use std::io;
use std::sync::OnceLock;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, Registry, fmt, reload};

use crate::config::{LogFormat, LogLevel};

/// Set only if the level follows the configuration.
static LEVEL: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();

/// Starts the log. Without a `fixed_level`, it follows `log.level`, also across reloads.
pub fn start_event_log(format: LogFormat, fixed_level: Option<LogLevel>) {
    let (filter, handle) = reload::Layer::new(targets(fixed_level.unwrap_or(LogLevel::Info)));
    let lines = fmt::layer().with_writer(io::stderr).with_ansi(false).with_target(false).log_internal_errors(false);
    let lines = if format == LogFormat::Json { lines.json().flatten_event(true).boxed() } else { lines.boxed() };
    tracing_subscriber::registry().with(filter).with(lines).init();
    if fixed_level.is_none() {
        LEVEL.get_or_init(|| handle);
    }
}

pub fn apply_log_level(level: LogLevel) {
    if let Some(handle) = LEVEL.get() {
        let _ = handle.reload(targets(level));
    }
}

/// Libraries stay quiet, because callers can make them log at will.
fn targets(level: LogLevel) -> Targets {
    let level = match level {
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
    };
    Targets::new().with_target("querygate", level).with_target("actix_server", level.min(LevelFilter::WARN))
}
