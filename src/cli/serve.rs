//! `querygate serve`

use std::io;

use super::{ConfigFile, Result};
use crate::clock::Clock;
use crate::config::{Environment, peek_log_format};
use crate::node::Options;
use crate::server::{Server, Signals};
use crate::telemetry::start_event_log;

pub async fn run(config: &ConfigFile) -> Result {
    let signals = Signals::listen()?;
    let environment = Environment::of_process();
    start_event_log(peek_log_format(&config.path, &environment), None);
    let options = Options {
        config: config.path.clone(),
        environment,
        clock: Clock::system(),
        access_log: Box::new(io::stdout()),
    };
    let server = Server::start(options).await?;
    for warning in &server.node.gateway.snapshot().warnings {
        tracing::warn!("{warning}");
    }
    tracing::info!("listening on http://{}", server.address);
    signals.run(server).await;
    Ok(())
}
