//! Deletes what is no longer needed.

use std::time::Duration;

use super::Db;
use super::connection::Connection;
use super::error::Result;
use super::sql::{Columns, sql};
use crate::clock::{DAY, HOUR, Micros};

/// Calls that are written later than this still count, but their minute may seem less busy than it was.
const KEEP_MINUTES: Micros = 3 * DAY;
/// Far longer than a node could go on repeating one batch.
const KEEP_LAST_BATCHES: Micros = 90 * DAY;

/// The retention clock gains at most this much on real time, which is how it makes up for time when no node ran.
const FASTEST_FORWARD: u64 = 2;
/// Going back deletes nothing, so it can be quicker.
const FASTEST_BACK: u64 = 100;
/// Rows stay this much longer than they must, so a clock that is wrong for less than a day deletes nothing early.
const GRACE: Micros = DAY;

/// Rows go a few at a time, with pauses in which the nodes' batches can take SQLite's one write lock.
const ROWS_AT_ONCE: u64 = 5000;
const PAUSE: Duration = Duration::from_millis(50);

impl Db {
    /// A time that is safe to prune by. The database keeps a clock of its own, which moves towards `now` in proportion to
    /// `elapsed`: the real time for which this node has run since it last asked. A node whose clock is years ahead
    /// therefore deletes nothing that it would not soon have deleted anyway.
    pub async fn retention_time(&self, now: Micros, elapsed: Micros) -> Result<Micros> {
        let mut transaction = self.begin_write().await?;
        let lock = sql("UPDATE retention_clock SET moment = moment RETURNING moment", &[]);
        let mut moment = transaction.row(lock, Columns::number).await?;
        if moment == 0 {
            // The clock starts at a time that the stored data has certainly reached.
            moment = now;
            for reached in ["SELECT MIN(written_at) FROM last_batches", "SELECT MAX(hour) FROM usage_hours"] {
                let reached = transaction.row(sql(reached, &[]), Columns::optional_number).await?;
                moment = moment.min(reached.unwrap_or(now));
            }
        }
        let earliest = moment.saturating_sub(elapsed.saturating_mul(FASTEST_BACK));
        let latest = moment.saturating_add(elapsed.saturating_mul(FASTEST_FORWARD));
        moment = now.clamp(earliest, latest);
        transaction.execute(sql("UPDATE retention_clock SET moment = $1", &[&moment])).await?;
        transaction.commit().await?;
        Ok(moment.min(now).saturating_sub(GRACE))
    }

    /// Deletes usage older than `keep`, expired quotas and old bookkeeping. Any number of nodes may do so at once.
    /// `now` should come from [`Db::retention_time`].
    pub async fn prune(&self, now: Micros, keep: Micros) -> Result<()> {
        // If this fails for want of room, deleting may make some.
        let folded = self.fold_journal().await;
        let keep = keep.saturating_add(HOUR);
        for (table, key, is_old, age) in [
            ("usage_hours", "hour, account, route", "hour <= $1 AND stored_at <= $1", keep),
            ("usage_periods", "starts_at, account, quota, route, period", "ends_at <= $1 AND stored_at <= $1", keep),
            ("usage_minutes", "minute, account, route", "minute <= $1", KEEP_MINUTES.min(keep)),
            ("quotas", "counter, slot", "expires_at <= $1", 0),
            ("last_batches", "node", "written_at <= $1", KEEP_LAST_BATCHES),
        ] {
            if let Some(cutoff) = now.checked_sub(age) {
                self.delete_old(table, key, is_old, cutoff).await?;
            }
        }
        folded
    }

    async fn delete_old(&self, table: &str, key: &str, is_old: &str, cutoff: Micros) -> Result<()> {
        // The outer test spares a row that was renewed after the inner one chose it.
        let delete = format!(
            "DELETE FROM {table} WHERE {is_old}
             AND ({key}) IN (SELECT {key} FROM {table} WHERE {is_old} LIMIT {ROWS_AT_ONCE})"
        );
        while self.delete_some(&delete, cutoff).await? == ROWS_AT_ONCE {
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }

    async fn delete_some(&self, delete: &str, cutoff: Micros) -> Result<u64> {
        let mut transaction = self.begin_write().await?;
        let deleted = transaction.execute(sql(delete.to_owned(), &[&cutoff])).await?;
        transaction.commit().await?;
        Ok(deleted)
    }
}

impl Connection {
    pub(super) async fn retention_clock(&mut self) -> Result<Micros> {
        self.row(sql("SELECT moment FROM retention_clock", &[]), Columns::number).await
    }
}
