//! `querygate demo`

use std::io::Write;

use super::{Result, output};
use crate::config::{LogFormat, LogLevel};
use crate::demo::{Demo, tour};
use crate::server::Signals;
use crate::telemetry::start_event_log;

#[derive(clap::Args)]
pub struct Arguments {
    /// The gateway's port [default: 8080, or a free one if that is taken]
    #[arg(long)]
    port: Option<u16>,
}

pub async fn run(arguments: Arguments) -> Result {
    let signals = Signals::listen()?;
    start_event_log(LogFormat::Text, Some(LogLevel::Warn));
    let demo = Demo::start(arguments.port).await?;
    write!(output(), "{}", tour(&demo))?;
    signals.run(demo.server).await;
    Ok(())
}
