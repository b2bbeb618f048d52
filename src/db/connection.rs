//! Runs statements, each within a deadline.

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyPool, Executor};

use super::Db;
use super::engine::Engine;
use super::error::{DbError, Result};
use super::sql::{Columns, Statement};

pub const DEADLINE: Duration = Duration::from_secs(5);
/// For work that grows with the size of a table.
pub const LONG_DEADLINE: Duration = Duration::from_secs(120);

pub async fn within<T, E: Into<DbError>>(deadline: Duration, work: impl Future<Output = Result<T, E>>) -> Result<T> {
    match tokio::time::timeout(deadline, work).await {
        Ok(outcome) => outcome.map_err(Into::into),
        Err(_) => Err(DbError::unavailable(format_args!("no answer in {} s", deadline.as_secs()))),
    }
}

/// A connection that is dropped in the middle of a statement or a transaction is closed, which rolls back. Returning it
/// to the pool would mean waiting, with no deadline, for a server that may never answer.
pub struct Connection {
    pooled: PoolConnection<Any>,
    pub engine: Engine,
    deadline: Duration,
    in_statement: bool,
    in_transaction: bool,
}

impl Db {
    pub(super) async fn connect(&self) -> Result<Connection> {
        self.connect_from(&self.pool).await
    }

    /// For a statement that a caller's call waits for.
    pub(super) async fn connect_for_call(&self) -> Result<Connection> {
        self.connect_from(&self.call_pool).await
    }

    async fn connect_from(&self, pool: &AnyPool) -> Result<Connection> {
        let pooled = pool.acquire().await?;
        Ok(Connection { pooled, engine: self.engine, deadline: DEADLINE, in_statement: false, in_transaction: false })
    }

    pub(super) async fn begin_write(&self) -> Result<Connection> {
        self.connect().await?.begin(self.engine.begin_write()).await
    }
}

impl Connection {
    pub fn with_long_deadline(mut self) -> Self {
        self.deadline = LONG_DEADLINE;
        self
    }

    pub async fn begin(mut self, begin: &'static str) -> Result<Self> {
        self.in_transaction = true;
        within(self.deadline, self.pooled.execute(begin)).await?;
        Ok(self)
    }

    pub async fn commit(mut self) -> Result<()> {
        within(self.deadline, self.pooled.execute("COMMIT")).await?;
        self.in_transaction = false;
        Ok(())
    }

    /// Returns the number of rows changed.
    pub async fn execute(&mut self, statement: Statement) -> Result<u64> {
        self.in_statement = true;
        let outcome = within(self.deadline, self.pooled.execute(statement)).await?;
        self.in_statement = false;
        Ok(outcome.rows_affected())
    }

    pub async fn execute_all(&mut self, statements: Vec<Statement>) -> Result<()> {
        for statement in statements {
            self.execute(statement).await?;
        }
        Ok(())
    }

    pub async fn rows<T>(&mut self, statement: Statement, read: fn(&mut Columns) -> Result<T>) -> Result<Vec<T>> {
        self.in_statement = true;
        let rows = self.pooled.fetch(statement).map_err(DbError::from);
        let rows = rows.and_then(|row| std::future::ready(read(&mut Columns::new(row))));
        let rows = within(self.deadline, rows.try_collect()).await?;
        self.in_statement = false;
        Ok(rows)
    }

    pub async fn row<T>(&mut self, statement: Statement, read: fn(&mut Columns) -> Result<T>) -> Result<T> {
        self.rows(statement, read).await?.pop().ok_or(DbError::NotFound)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.in_statement || self.in_transaction {
            self.pooled.close_on_drop();
        }
    }
}
