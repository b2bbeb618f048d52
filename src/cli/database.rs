//! How a command reaches the database. It needs neither a running gateway nor an upstream.

use std::sync::Arc;

use super::table::Style;
use super::{ConfigFile, Result};
use crate::accounts::AccountService;
use crate::clock::Clock;
use crate::db::Db;
use crate::snapshot::{BuildContext, Snapshot};

/// The arguments of a command that has subcommands and takes `--json`.
#[derive(clap::Args)]
pub struct WithAction<Action: clap::Subcommand> {
    #[command(flatten)]
    pub style: Style,
    #[command(subcommand)]
    pub action: Action,
}

/// Opens the database that the files name, does `work`, and closes the database again.
pub async fn with_accounts(config: &ConfigFile, work: impl AsyncFnOnce(&AccountService) -> Result) -> Result {
    let snapshot = Arc::new(Snapshot::build(Arc::new(config.files()?), &BuildContext::default())?);
    let file = snapshot.database.file.as_ref().map(|file| format!("{}: ", file.display())).unwrap_or_default();
    let db = Db::open(&snapshot.database.url).await.map_err(|error| format!("{file}{error}"))?;
    let actor = std::env::var("USER").map_or("cli".into(), |user| format!("cli {user}"));
    let service = AccountService { db, snapshot, actor, now: Clock::system().now() };
    let outcome = work(&service).await;
    service.db.close().await;
    outcome
}
