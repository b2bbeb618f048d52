//! Counters that must outlast a restart.

use serde::{Deserialize, Serialize};

use super::Db;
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

impl Db {
    /// The sums that have not expired, ordered by counter and then by slot.
    pub async fn load_quotas(&self, now: Micros) -> Result<Vec<QuotaRow>> {
        self.fold_journal().await?;
        let select = sql(format!("SELECT {} FROM quotas WHERE expires_at > $1", QuotaRow::COLUMNS), &[&now]);
        let mut quotas = self.connect().await?.with_long_deadline().rows(select, QuotaRow::read).await?;
        // Sorted here because the order of hex text depends on the server's collation.
        quotas.sort_unstable_by_key(|quota| (quota.counter, quota.at));
        Ok(quotas)
    }
}

impl Connection {
    /// No slot of a counter may come twice.
    pub(super) async fn add_quotas(&mut self, changes: &[QuotaRow]) -> Result<()> {
        let head = format!("INSERT INTO quotas ({}) VALUES", QuotaRow::COLUMNS);
        let (amount, expiry) = (add_up("quotas", "amount"), keep_larger("quotas", "expires_at"));
        let tail = format!("ON CONFLICT (counter, slot) DO UPDATE SET {amount}, {expiry}");
        self.execute_all(multi_row(self.engine, &head, changes, &tail)).await
    }
}
