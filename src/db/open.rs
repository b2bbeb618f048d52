//! Connecting and migrating.

use std::time::Duration;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{AnyConnection, ConnectOptions, Connection, Executor};

use super::Db;
use super::connection::{DEADLINE, LONG_DEADLINE, within};
use super::engine::Engine;
use super::error::{DbError, Result};

static MIGRATOR: Migrator = sqlx::migrate!();

const MAX_CONNECTIONS: u32 = 8;
const ACQUIRE_DEADLINE: Duration = Duration::from_secs(2);
/// The wait for a lock ends before [`DEADLINE`] does, so that the error says what was wrong.
const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 4000; PRAGMA foreign_keys = ON";
const SQLITE_BUSY: &str = "5";

impl Db {
    /// Opens `sqlite://FILE`, creating it if need be, or `postgres://...`, and brings its tables up to date.
    pub async fn open(url: &str) -> Result<Self> {
        let (engine, options) = parse_url(url, "rwc")?;

        // This connection is made directly, because the pool would report a refused connection as a timeout.
        let mut connection = within(DEADLINE, options.connect()).await?;
        within(LONG_DEADLINE, migrate(engine, &mut connection)).await?;
        within(DEADLINE, connection.close()).await?;

        Ok(Self::with_pools(engine, options))
    }

    /// No connection is made until one is needed.
    fn with_pools(engine: Engine, options: AnyConnectOptions) -> Self {
        let settings = AnyPoolOptions::new().acquire_timeout(ACQUIRE_DEADLINE).after_connect(move |connection, _| {
            Box::pin(async move {
                if engine == Engine::Sqlite {
                    connection.execute(SQLITE_SETTINGS).await?;
                }
                Ok(())
            })
        });
        // SQLite has one write lock, and connections that compete for it sleep between tries. A queue is faster.
        let connections_for_calls = if engine == Engine::Sqlite { 1 } else { MAX_CONNECTIONS };
        Self {
            pool: settings.clone().max_connections(MAX_CONNECTIONS).connect_lazy_with(options.clone()),
            call_pool: settings.max_connections(connections_for_calls).connect_lazy_with(options),
            engine,
            folding: Default::default(),
        }
    }

    /// As [`Db::count_by_plan`], but it neither creates nor migrates the database.
    pub async fn inspect_plans(url: &str) -> Result<Vec<(String, u64)>> {
        // A read-only connection could not remove the log files that it creates, and they would belong to this user.
        let (engine, options) = parse_url(url, "rw")?;
        let db = Self::with_pools(engine, options);
        let counts = db.count_by_plan().await;
        db.close().await;
        counts
    }

    /// Closes the connections of every clone, which lets SQLite fold its log back into the file.
    pub async fn close(&self) {
        // Whatever was committed is safe, so a server that does not answer is no reason to fail.
        for pool in [&self.call_pool, &self.pool] {
            let _ = tokio::time::timeout(ACQUIRE_DEADLINE, pool.close()).await;
        }
    }
}

fn parse_url(url: &str, sqlite_mode: &str) -> Result<(Engine, AnyConnectOptions)> {
    sqlx::any::install_default_drivers();
    let (engine, url) = match url.split_once(':') {
        Some(("sqlite", file)) => (Engine::Sqlite, sqlite_url(file, sqlite_mode)?),
        Some(("postgres" | "postgresql", _)) => (Engine::Postgres, url.to_owned()),
        _ => return Err(DbError::Invalid("the database URL must start with sqlite:// or postgres://".into())),
    };
    Ok((engine, url.parse::<AnyConnectOptions>()?.disable_statement_logging()))
}

fn sqlite_url(location: &str, mode: &str) -> Result<String> {
    // After `//`, a relative path would have to be a valid host name.
    let location = location.strip_prefix("//").unwrap_or(location);
    let (file, parameters) = location.split_once('?').unwrap_or((location, ""));
    // Each connection would get a database of its own.
    if file.is_empty() || file == ":memory:" || parameters.contains("mode=memory") {
        return Err(DbError::Invalid("an SQLite database must be a file, as in sqlite://querygate.db".into()));
    }
    Ok(format!("sqlite:{}?mode={mode}&{parameters}", file.replace('#', "%23")))
}

/// On PostgreSQL the migrator takes a lock. On SQLite it takes none, so it runs inside a write transaction.
async fn migrate(engine: Engine, connection: &mut AnyConnection) -> Result<()> {
    if engine == Engine::Postgres {
        return run_migrations(connection).await;
    }
    switch_to_wal(connection).await?;
    let mut transaction = connection.begin_with(engine.begin_write()).await?;
    run_migrations(&mut transaction).await?;
    Ok(transaction.commit().await?)
}

async fn run_migrations(connection: &mut AnyConnection) -> Result<()> {
    // The future of `Migrator::run` is not `Send`.
    MIGRATOR.run_direct(None, connection, false).await.map_err(|error| match error {
        MigrateError::VersionMissing(_) => DbError::Invalid(
            "the database was set up by a newer querygate; run that release, or restore a backup".into(),
        ),
        changed @ MigrateError::VersionMismatch(_) => DbError::Invalid(format!("the database's {changed}")),
        other => DbError::unavailable(other),
    })
}

/// When two connections switch at once, SQLite fails one without waiting.
async fn switch_to_wal(connection: &mut AnyConnection) -> Result<()> {
    loop {
        match connection.execute("PRAGMA journal_mode = WAL").await {
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(SQLITE_BUSY) => {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            outcome => return Ok(outcome.map(drop)?),
        }
    }
}
