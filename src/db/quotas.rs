//! Counters that must outlast a restart.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Db;
use super::batch::{Batch, Sums};
use super::connection::Connection;
use super::error::Result;
use super::sql::{Columns, Tuple, Value, add_up, keep_larger, multi_row, sql};
use crate::clock::Micros;

/// In a batch, a change to a counter. From [`Db::load_quotas`], the sum of those changes.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct QuotaRow {
    pub counter: u128,
    /// The start of the slot that the calls fall in.
    pub at: Micros,
    pub amount: u64,
    /// The latest that was given for the slot counts.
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

/// The revision at which each counter was last reset.
pub(super) struct Resets(HashMap<u128, u64>);

impl Resets {
    /// A node may write calls from before a reset after it: it hears of the reset late, or repeats a failed write.
    pub fn void(&self, batch: &mut Batch) {
        batch.quotas.retain(|quota| self.0.get(&quota.counter).is_none_or(|&reset| reset <= batch.revision));
    }
}

impl Db {
    /// The sums that have not expired, ordered by counter and then by slot. It writes nothing, so a node can start on a
    /// full disk.
    pub async fn load_quotas(&self, now: Micros) -> Result<Vec<QuotaRow>> {
        let mut snapshot = self.connect().await?.begin(self.engine.begin_snapshot()).await?.with_long_deadline();
        let (revision, resets, mut sums) = (snapshot.revision().await?, snapshot.resets().await?, Sums::default());
        let select = sql(format!("SELECT {} FROM quotas WHERE expires_at > $1", QuotaRow::COLUMNS), &[&now]);
        sums.add(Batch { revision, usage: Vec::new(), quotas: snapshot.rows(select, QuotaRow::read).await? }, &resets);
        for batch in snapshot.quotas_in_journal().await? {
            sums.add(batch, &resets);
        }
        snapshot.commit().await?;
        let mut quotas = sums.into_batch(revision).quotas;
        quotas.retain(|quota| quota.expires > now);
        Ok(quotas)
    }
}

impl Connection {
    pub(super) async fn resets(&mut self) -> Result<Resets> {
        let select = sql("SELECT counter, MAX(revision) FROM counter_resets GROUP BY counter", &[]);
        Ok(Resets(self.rows(select, |row| Ok((row.counter()?, row.number()?))).await?.into_iter().collect()))
    }

    /// No slot of a counter may come twice.
    pub(super) async fn add_quotas(&mut self, changes: &[QuotaRow]) -> Result<()> {
        let head = format!("INSERT INTO quotas ({}) VALUES", QuotaRow::COLUMNS);
        let (amount, expiry) = (add_up("quotas", "amount"), keep_larger("quotas", "expires_at"));
        let tail = format!("ON CONFLICT (counter, slot) DO UPDATE SET {amount}, {expiry}");
        self.execute_all(multi_row(self.engine, &head, changes, &tail)).await
    }
}
