//! Deletes what is no longer needed.

use std::time::Duration;

use super::Db;
use super::error::Result;
use super::sql::sql;
use crate::clock::{DAY, HOUR, Micros};

/// Calls that are written later than this still count, but their minute may seem less busy than it was.
const KEEP_MINUTES: Micros = 3 * DAY;
const KEEP_RESETS: Micros = HOUR;
/// Far longer than a node could go on repeating one batch.
const KEEP_LAST_BATCHES: Micros = 90 * DAY;

/// Rows go a few at a time, with pauses in which the nodes' batches can take SQLite's one write lock.
const ROWS_AT_ONCE: u64 = 5000;
const PAUSE: Duration = Duration::from_millis(50);

impl Db {
    /// Deletes usage older than `keep`, expired quotas and old bookkeeping. Any number of nodes may do so at once.
    pub async fn prune(&self, now: Micros, keep: Micros) -> Result<()> {
        // If this fails for want of room, deleting may make some.
        let folded = self.fold_journal().await;
        for (table, key, time, age) in [
            ("usage_hours", "hour, account, route", "hour", keep.saturating_add(HOUR)),
            ("usage_minutes", "minute, account, route", "minute", KEEP_MINUTES.min(keep.saturating_add(HOUR))),
            ("quotas", "counter, slot", "expires_at", 0),
            ("last_batches", "node", "written_at", KEEP_LAST_BATCHES),
        ] {
            self.delete_old(table, key, time, now.checked_sub(age)).await?;
        }
        // Resets may void rows that are still in the journal.
        folded?;
        self.delete_old("counter_resets", "revision, counter", "created_at", now.checked_sub(KEEP_RESETS)).await
    }

    async fn delete_old(&self, table: &str, key: &str, time: &str, cutoff: Option<Micros>) -> Result<()> {
        let Some(cutoff) = cutoff else { return Ok(()) };
        // The outer test spares a row that was renewed after the inner one chose it.
        let delete = format!(
            "DELETE FROM {table} WHERE {time} <= $1
             AND ({key}) IN (SELECT {key} FROM {table} WHERE {time} <= $1 LIMIT {ROWS_AT_ONCE})"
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
