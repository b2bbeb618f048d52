//! One running gateway, and the work that keeps it current: reloads, schemas and the database. No call waits for any of it.

mod key_uses;
mod quotas;
mod record_ageing;
mod reload;
mod schemas;
mod storage;
mod upkeep;

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::reload::Reloads;
pub use self::schemas::Schemas;
pub use self::storage::Storage;
pub use self::upkeep::start_upkeep;
use crate::clock::Clock;
use crate::config::{Environment, Files, Fingerprint, Report};
use crate::db::DbError;
use crate::gateway::Gateway;
use crate::snapshot::{BuildContext, Snapshot};
use crate::telemetry::apply_log_level;

pub struct Options {
    pub config: PathBuf,
    pub environment: Environment,
    pub clock: Clock,
    pub access_log: Box<dyn Write + Send>,
}

pub struct Node {
    pub gateway: Arc<Gateway>,
    pub storage: Storage,
    pub schemas: Schemas,
    pub reloads: Mutex<Reloads>,
    config: PathBuf,
    environment: Environment,
    /// The reload lock. It guards the fingerprint of the files that the last load read.
    reload_lock: tokio::sync::Mutex<Fingerprint>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0}")]
    Files(#[from] Report),
    #[error(
        "the database {0} cannot be opened: {1}\nIt is needed for `admin`, and for limits of a day or longer; set `database` to a place that can be written."
    )]
    Database(String, DbError),
    #[error("{0}")]
    WrongDatabase(String),
    #[error("cannot listen on {0}: {1}")]
    Listen(String, std::io::Error),
}

impl Node {
    /// Neither an upstream nor a database server needs to be up.
    pub async fn start(Options { config, environment, clock, access_log }: Options) -> Result<Arc<Self>, StartError> {
        let mut fingerprint = Fingerprint::default();
        let files = Arc::new(Files::load(&config, &environment, &mut fingerprint)?);
        apply_log_level(files.config.log.level);
        let schemas = Schemas::default();
        schemas.fetch_new(&files).await;
        let context = BuildContext { schemas: schemas.known(), ..BuildContext::default() };
        let snapshot = Snapshot::build(files, &context)?;
        for note in &snapshot.notes {
            tracing::info!("{note}");
        }
        log_problems(&snapshot.drift);
        let reloads = Mutex::new(Reloads { last_at: clock.now(), ..Reloads::default() });
        let gateway = Gateway::new(snapshot, context.stats, clock, access_log);
        let storage = Storage::start(&gateway).await?;
        Ok(Arc::new(Self { gateway, storage, schemas, reloads, config, environment, reload_lock: fingerprint.into() }))
    }
}

fn log_problems(report: &Report) {
    for problem in &report.0 {
        tracing::error!("{problem}");
    }
}

/// Keeps slow work off the thread that runs the node's timers.
async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
