//! How a command reaches the database. It needs neither a running gateway nor an upstream.

use std::sync::Arc;

use super::table::Style;
use super::{ConfigFile, Result};
use crate::admin::Desk;
use crate::clock::Clock;
use crate::db::Db;
use crate::snapshot::{BuildContext, Snapshot};

#[derive(clap::Args)]
pub struct Jobs<Job: clap::Subcommand> {
    #[command(flatten)]
    pub style: Style,
    #[command(subcommand)]
    pub job: Job,
}

pub async fn at_desk(config: &ConfigFile, job: impl AsyncFnOnce(&Desk) -> Result) -> Result {
    let snapshot = Arc::new(Snapshot::build(Arc::new(config.files()?), &BuildContext::default())?);
    let file = snapshot.database.file.as_ref().map(|file| format!("{}: ", file.display())).unwrap_or_default();
    let db = Db::open(&snapshot.database.url).await.map_err(|error| format!("{file}{error}"))?;
    let actor = std::env::var("USER").map_or("cli".into(), |user| format!("cli {user}"));
    let desk = Desk { db, snapshot, actor, now: Clock::system().now() };
    let outcome = job(&desk).await;
    desk.db.close().await;
    outcome
}
