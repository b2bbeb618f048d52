//! `querygate demo`

use std::io::Write;

use tracing::level_filters::LevelFilter;

use super::serve::start_logging;
use super::{Result, output};
use crate::config::LogFormat;
use crate::demo::{Demo, tour};
use crate::server::Signals;

#[derive(clap::Args)]
pub struct Arguments {
    /// The gateway's port [default: 8080, or a free one if that is taken]
    #[arg(long)]
    port: Option<u16>,
}

pub async fn run(arguments: Arguments) -> Result {
    let signals = Signals::listen()?;
    start_logging(LogFormat::Text, LevelFilter::WARN);
    let demo = Demo::start(arguments.port).await?;
    write!(output(), "{}", tour(&demo))?;
    signals.run(demo.server).await;
    Ok(())
}
