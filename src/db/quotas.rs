//! Lasting quotas: how they are saved, how nodes learn each other's use of them, and how they are reset.

use std::collections::BTreeSet;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::Db;
use super::audit::Stamp;
use super::batch::{Batch, Sums};
use super::connection::Connection;
use super::error::Result;
use super::sql::{Columns, Tuple, Value, add_up, keep_larger, multi_row, sql};
use crate::clock::Micros;

/// A node keeps this many of its own batches in the feed. A busy one writes that many in ten seconds.
const BATCHES_KEPT_OF_A_NODE: u64 = 25;
/// This bound removes the batches of nodes that have stopped.
const BATCHES_KEPT: u64 = 1000;

/// In a batch, a change to a counter. From [`Db::load_quotas`], the sum of those changes.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct QuotaRow {
    pub counter: u128,
    /// The time of the slice that the calls fall in.
    pub at: Micros,
    pub amount: u64,
    /// The latest that was given for the slice counts.
    pub expires: Micros,
}

impl QuotaRow {
    const COLUMNS: &str = "counter, slot, amount, expires_at";

    fn read(row: &mut Columns) -> Result<Self> {
        Ok(Self { counter: row.counter()?, at: row.number()?, amount: row.number()?, expires: row.number()? })
    }
}

impl Tuple for QuotaRow {
    fn values(&self) -> Vec<&dyn Value> {
        vec![&self.counter, &self.at, &self.amount, &self.expires]
    }
}

/// The last reset of each counter is kept for good, so a node hears of it however long it was out of touch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reset {
    pub revision: u64,
    pub counter: u128,
    pub at: Micros,
}

impl Tuple for Reset {
    fn values(&self) -> Vec<&dyn Value> {
        vec![&self.revision, &self.counter, &self.at]
    }
}

/// How far a node has followed the saved quotas.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuotaCursor {
    /// The node knows of every reset up to this revision.
    pub revision: u64,
    /// The node knows of every batch up to this position in the feed.
    position: u64,
}

#[derive(Debug, PartialEq)]
pub struct QuotaChanges {
    /// What to ask with next time.
    pub cursor: QuotaCursor,
    /// These come before `rows`, which hold no call from before a reset.
    pub resets: Vec<Reset>,
    pub rows: Vec<QuotaRow>,
}

impl Db {
    /// Every reset, and the sums that have not expired, ordered by counter and then by time. It writes nothing, so a node
    /// can start on a full disk.
    pub async fn all_quotas(&self, now: Micros) -> Result<QuotaChanges> {
        let mut snapshot = self.connect().await?.begin(self.engine.begin_snapshot()).await?.with_long_deadline();
        let cursor = snapshot.quota_cursor().await?;
        let resets = snapshot.resets_since(0).await?;
        let select = sql(format!("SELECT {} FROM quotas WHERE expires_at > $1", QuotaRow::COLUMNS), &[&now]);
        let mut sums = Sums::default();
        sums.add_quotas(snapshot.rows(select, QuotaRow::read).await?);
        for mut batch in snapshot.quotas_in_journal().await? {
            snapshot.drop_reset_quotas(&mut batch).await?;
            sums.add_quotas(batch.quotas);
        }
        snapshot.commit().await?;
        let mut rows = sums.into_batch(cursor.revision).quotas;
        rows.retain(|quota| quota.expires > now);
        Ok(QuotaChanges { cursor, resets, rows })
    }

    /// The sums of [`Db::all_quotas`].
    pub async fn load_quotas(&self, now: Micros) -> Result<Vec<QuotaRow>> {
        Ok(self.all_quotas(now).await?.rows)
    }

    /// The resets since `seen`, and what nodes other than `node` have charged since then. When nothing has changed, this
    /// reads one row. `None` if the feed no longer reaches back to `seen`: use [`Db::all_quotas`] then.
    pub async fn quotas_since(&self, seen: QuotaCursor, node: &str) -> Result<Option<QuotaChanges>> {
        let mut connection = self.connect().await?;
        if connection.quota_cursor().await? == seen {
            return Ok(Some(QuotaChanges { cursor: seen, resets: Vec::new(), rows: Vec::new() }));
        }
        let mut snapshot = connection.begin(self.engine.begin_snapshot()).await?;
        let changes = snapshot.quotas_since(seen, node).await?;
        snapshot.commit().await?;
        Ok(changes)
    }

    /// Forgets what is saved of these counters, and tells every node to clear them. `subject` and `detail` are for the
    /// audit log.
    pub async fn publish_reset(&self, counters: &[u128], subject: &str, detail: &str, stamp: Stamp<'_>) -> Result<()> {
        let (mut transaction, revision) = self.begin_change().await?;
        transaction.lock_journal().await?;
        for table in ["quotas", "counter_resets"] {
            let head = format!("DELETE FROM {table} WHERE counter IN (");
            transaction.execute_all(multi_row(self.engine, &head, counters, ")")).await?;
        }
        let counters = BTreeSet::from_iter(counters);
        let resets: Vec<_> = counters.into_iter().map(|&counter| Reset { revision, counter, at: stamp.at }).collect();
        let head = "INSERT INTO counter_resets (revision, counter, created_at) VALUES";
        transaction.execute_all(multi_row(self.engine, head, &resets, "")).await?;
        transaction.commit_audited(revision, stamp, "counters.reset", subject, detail).await
    }
}

impl Connection {
    async fn quota_cursor(&mut self) -> Result<QuotaCursor> {
        let select = sql("SELECT revision, position FROM feed, quota_feed", &[]);
        self.row(select, |row| Ok(QuotaCursor { revision: row.number()?, position: row.number()? })).await
    }

    async fn quotas_since(&mut self, seen: QuotaCursor, node: &str) -> Result<Option<QuotaChanges>> {
        let cursor = self.quota_cursor().await?;
        let count = sql("SELECT COUNT(*) FROM recent_quotas WHERE position > $1", &[&seen.position]);
        let batches_kept = self.row(count, Columns::number).await?;
        // A database that is behind the node has been restored from a backup.
        if cursor.revision < seen.revision || seen.position + batches_kept != cursor.position {
            return Ok(None);
        }
        let select =
            sql("SELECT batch FROM recent_quotas WHERE position > $1 AND node <> $2", &[&seen.position, &node]);
        let mut rows = Vec::new();
        for mut batch in self.rows(select, Batch::read).await? {
            if batch.revision < cursor.revision {
                self.drop_reset_quotas(&mut batch).await?;
            }
            rows.append(&mut batch.quotas);
        }
        Ok(Some(QuotaChanges { cursor, resets: self.resets_since(seen.revision).await?, rows }))
    }

    /// Shows a batch's quotas to the other nodes. Their batches wait from here until the transaction ends.
    pub(super) async fn publish_quotas(&mut self, node: &str, sequence: u64, batch: &Batch) -> Result<()> {
        if batch.quotas.is_empty() {
            return Ok(());
        }
        let bytes = Batch { revision: batch.revision, quotas: batch.quotas.clone(), ..Batch::default() }.to_bytes();
        let next = sql("UPDATE quota_feed SET position = position + 1 RETURNING position", &[]);
        let position = self.row(next, Columns::number).await?;
        let trim = sql(
            "DELETE FROM recent_quotas WHERE position < $1 OR (node = $2 AND sequence < $3)",
            &[&position.saturating_sub(BATCHES_KEPT), &node, &sequence.saturating_sub(BATCHES_KEPT_OF_A_NODE)],
        );
        self.execute(trim).await?;
        let insert = sql(
            "INSERT INTO recent_quotas (position, node, sequence, batch) VALUES ($1, $2, $3, $4)",
            &[&position, &node, &sequence],
        );
        self.execute(insert.bind(bytes)).await?;
        Ok(())
    }

    async fn resets_since(&mut self, revision: u64) -> Result<Vec<Reset>> {
        let select = sql(
            "SELECT revision, counter, created_at FROM counter_resets WHERE revision > $1 ORDER BY revision",
            &[&revision],
        );
        self.rows(select, |row| Ok(Reset { revision: row.number()?, counter: row.counter()?, at: row.number()? })).await
    }

    /// A node may write calls from before a reset after it: it hears of the reset late, or repeats a failed write.
    pub(super) async fn drop_reset_quotas(&mut self, batch: &mut Batch) -> Result<()> {
        if !batch.quotas.is_empty() {
            let resets = self.resets_since(batch.revision).await?;
            let counters: HashSet<u128> = resets.iter().map(|reset| reset.counter).collect();
            batch.quotas.retain(|quota| !counters.contains(&quota.counter));
        }
        Ok(())
    }

    /// No slice of a counter may come twice.
    pub(super) async fn add_quotas(&mut self, changes: &[QuotaRow]) -> Result<()> {
        let head = format!("INSERT INTO quotas ({}) VALUES", QuotaRow::COLUMNS);
        let amount = add_up("quotas", "amount");
        let expiry = keep_larger("quotas", "expires_at");
        let tail = format!("ON CONFLICT (counter, slot) DO UPDATE SET {amount}, {expiry}");
        self.execute_all(multi_row(self.engine, &head, changes, &tail)).await
    }
}
