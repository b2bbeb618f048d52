//! What a node has counted since it last wrote.

use super::Db;
use super::error::Result;
use super::quotas::QuotaRow;
use super::sql::sql;
use super::usage::MinuteUsage;
use crate::clock::Micros;

/// Rows may come in any order, and may repeat a key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub usage: Vec<MinuteUsage>,
    pub quotas: Vec<QuotaRow>,
}

impl Db {
    /// Applies a batch exactly once, however often it is sent.
    ///
    /// `node` must be new for each run of the process, and `sequence` must rise. After an error, send the same
    /// batch with the same number until it succeeds: the failed attempt may have been committed.
    pub async fn write_batch(&self, node: &str, sequence: u64, batch: &Batch, now: Micros) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        // If an earlier attempt is still running on the server, this waits for its outcome.
        let claim = sql(
            "INSERT INTO last_batches (node, sequence, written_at) VALUES ($1, $2, $3)
             ON CONFLICT (node) DO UPDATE SET sequence = excluded.sequence, written_at = excluded.written_at
             WHERE last_batches.sequence < excluded.sequence",
            &[&node, &sequence, &now],
        );
        if transaction.execute(claim).await? > 0 {
            // Each of these merges and sorts its rows. Nodes then lock rows in one order, and cannot deadlock.
            transaction.add_usage(&batch.usage).await?;
            transaction.add_quotas(&batch.quotas).await?;
        }
        transaction.commit().await
    }
}
