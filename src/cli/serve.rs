//! `querygate serve`

use std::io;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use super::{ConfigFile, Result};
use crate::clock::Clock;
use crate::config::{Environment, LogFormat, peek_log_format};
use crate::node::Options;
use crate::server::{Server, Signals};

pub async fn run(config: &ConfigFile) -> Result {
    let (signals, environment) = (Signals::listen()?, Environment::of_process());
    start_logging(peek_log_format(&config.path, &environment), LevelFilter::INFO);
    let options = Options {
        config: config.path.clone(),
        environment,
        clock: Clock::system(),
        access_log: Box::new(io::stdout()),
    };
    let server = Server::start(options).await?;
    server.node.gateway.snapshot().warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    tracing::info!("listening on http://{}", server.address);
    signals.run(server).await;
    Ok(())
}

/// Events go to standard error, apart from the access log. Libraries stay quiet: callers can make them log at will.
pub fn start_logging(format: LogFormat, level: LevelFilter) {
    let events = fmt::layer().with_writer(io::stderr).with_ansi(false).with_target(false).log_internal_errors(false);
    let events = if format == LogFormat::Json { events.json().flatten_event(true).boxed() } else { events.boxed() };
    let targets = Targets::new().with_target("querygate", level).with_target("actix_server", LevelFilter::WARN);
    tracing_subscriber::registry().with(events).with(targets).init();
}
