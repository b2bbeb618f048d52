//! Looks into a database without setting it up.

use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};

use super::Db;
use super::engine::Engine;
use super::error::Result;

/// The server is often out of reach of whoever is only looking.
const PATIENCE: Duration = Duration::from_secs(2);

impl Db {
    /// As [`Db::count_by_plan`], but it neither creates nor migrates the database.
    pub async fn inspect_plans(url: &str) -> Result<Vec<(String, u64)>> {
        sqlx::any::install_default_drivers();
        // Not `mode=ro`: such a connection cannot remove the log files that it makes, and they would be this user's.
        let (engine, url) = match url.strip_prefix("sqlite://") {
            Some(location) => (Engine::Sqlite, format!("sqlite:{}", location.replace('#', "%23"))),
            None => (Engine::Postgres, url.to_owned()),
        };
        let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
        let db = Self { pool: AnyPoolOptions::new().acquire_timeout(PATIENCE).connect_lazy_with(options), engine };
        let counts = db.count_by_plan().await;
        db.close().await;
        counts
    }
}
