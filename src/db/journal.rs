//! Saves each batch as one row, and later folds many of them into the tables at once.
//!
//! A row in the tables costs about as much as a third of a call. With many accounts or routes, nearly every call in a
//! batch is another row; over many batches, they repeat. Whatever reads usage folds the journal first.

use std::time::Duration;

use super::Db;
use super::batch::{Batch, Sums};
use super::connection::Connection;
use super::error::Result;
use super::sql::{Columns, Statement, sql};
use crate::clock::Micros;

/// The `node` of rows that hold sums, and are ready for the tables.
const SUMMED: &str = "";
/// These keep each transaction short, however long the journal is.
const MOST_BATCHES_READ: usize = 1000;
const MOST_ROWS_READ: usize = 2_000_000;
const MOST_SUMS: usize = 500_000;
const ROWS_IN_A_PART: usize = 4000;
/// Lets new batches take SQLite's one write lock.
const PAUSE: Duration = Duration::from_millis(30);

/// A node and a sequence number.
type Id = (String, u64);

impl Db {
    /// Saves a batch exactly once, however often it is sent.
    ///
    /// `node` must be new for each run of the process, and `sequence` must rise. After an error, send the same
    /// batch with the same number until it succeeds: the failed attempt may have been committed.
    pub async fn write_batch(&self, node: &str, sequence: u64, batch: &Batch, now: Micros) -> Result<()> {
        let append = append(node, sequence, batch);
        let mut transaction = self.begin_write().await?;
        // If an earlier attempt is still running on the server, this waits for its outcome.
        let claim = sql(
            "INSERT INTO last_batches (node, sequence, written_at) VALUES ($1, $2, $3)
             ON CONFLICT (node) DO UPDATE SET sequence = excluded.sequence, written_at = excluded.written_at
             WHERE last_batches.sequence < excluded.sequence",
            &[&node, &sequence, &now],
        );
        if transaction.execute(claim).await? > 0 {
            transaction.execute(append).await?;
            transaction.publish_quotas(node, sequence, batch).await?;
        }
        transaction.commit().await
    }

    /// Returns when every batch that was saved before the call is in the tables. Any number of nodes may do this at once.
    pub async fn fold_journal(&self) -> Result<()> {
        let _turn = self.folding.lock().await;
        let all = sql("SELECT node, sequence FROM journal", &[]);
        let mut waiting = self.connect().await?.rows(all, |row| Ok((row.get()?, row.number()?))).await?;
        if waiting.is_empty() {
            return Ok(());
        }
        waiting.retain(|(node, _)| node != SUMMED);
        // They are taken from the end, so each node's batches are read in the order that it wrote them.
        waiting.sort_unstable_by(|one, other| other.cmp(one));
        while self.fold_step(&mut waiting).await? {
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }

    /// Adds one part to the tables, after making new parts if none is left. Returns whether there is more to do.
    async fn fold_step(&self, waiting: &mut Vec<Id>) -> Result<bool> {
        let mut transaction = self.begin_write().await?;
        transaction.lock_journal().await?;
        let count = sql("SELECT COUNT(*) FROM journal WHERE node = $1", &[&SUMMED]);
        let mut parts = transaction.row(count, Columns::number).await?;
        if parts == 0 {
            parts = transaction.sum_into_parts(waiting).await?;
        }
        if let Some(mut part) = transaction.take(SUMMED, parts).await? {
            transaction.drop_reset_quotas(&mut part).await?;
            transaction.add_usage(part.usage, part.merged).await?;
            transaction.add_periods(part.periods).await?;
            transaction.add_quotas(&part.quotas).await?;
        }
        transaction.commit().await?;
        Ok(parts > 1 || !waiting.is_empty())
    }
}

impl Connection {
    /// Until the transaction ends, nobody else folds the journal or resets a counter.
    pub(super) async fn lock_journal(&mut self) -> Result<()> {
        self.execute(sql("UPDATE journal_folds SET steps = steps + 1", &[])).await.map(drop)
    }

    pub(super) async fn quotas_in_journal(&mut self) -> Result<Vec<Batch>> {
        let read_quotas = |row: &mut Columns| {
            let Batch { revision, quotas, .. } = Batch::read(row)?;
            Ok(Batch { revision, quotas, ..Batch::default() })
        };
        self.rows(sql("SELECT batch FROM journal", &[]), read_quotas).await
    }

    /// Parts are numbered down to 1, so the number of the next is how many are left. Returns that.
    async fn sum_into_parts(&mut self, waiting: &mut Vec<Id>) -> Result<u64> {
        let mut sums = Sums::default();
        let mut rows_read = 0;
        for (node, sequence) in std::iter::from_fn(|| waiting.pop()).take(MOST_BATCHES_READ) {
            let mut batch = self.take(&node, sequence).await?.unwrap_or_default();
            rows_read += batch.rows();
            self.drop_reset_quotas(&mut batch).await?;
            sums.add(batch);
            if rows_read >= MOST_ROWS_READ || sums.rows() >= MOST_SUMS {
                break;
            }
        }
        let parts = Vec::from_iter(sums.into_batch(self.revision().await?).split(ROWS_IN_A_PART));
        for (number, part) in (1..).zip(parts.iter().rev()) {
            self.execute(append(SUMMED, number, part)).await?;
        }
        Ok(parts.len() as u64)
    }

    /// `None` if another node has taken it.
    async fn take(&mut self, node: &str, sequence: u64) -> Result<Option<Batch>> {
        let delete = sql("DELETE FROM journal WHERE node = $1 AND sequence = $2 RETURNING batch", &[&node, &sequence]);
        Ok(self.rows(delete, Batch::read).await?.pop())
    }
}

fn append(node: &str, sequence: u64, batch: &Batch) -> Statement {
    sql("INSERT INTO journal (node, sequence, batch) VALUES ($1, $2, $3)", &[&node, &sequence]).bind(batch.to_bytes())
}
