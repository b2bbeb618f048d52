//! What each account used of each quota in each of its periods.

use serde::{Deserialize, Serialize};

use super::{UsageFilter, label};
use crate::clock::{DAY, Micros};
use crate::db::Db;
use crate::db::connection::Connection;
use crate::db::error::{DbError, Result};
use crate::db::page::{Page, rows_to_fetch};
use crate::db::sql::{Columns, Tuple, Value, add_up, keep_larger, multi_row, sql};

const KEY: &str = "starts_at, account, quota, route, period";
const FIGURES: &str = "first_day, ends_at, used, plan, included, called_at";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct PeriodKey {
    pub starts: Micros,
    pub account: String,
    pub quota: String,
    /// Empty unless the quota is a route's own.
    pub route: String,
    /// Such as `month`.
    pub period: String,
}

/// In a batch, the calls to add. From [`Db::usage_by_period`], their sum.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct PeriodUsage {
    pub key: PeriodKey,
    /// The period's first local day, as that day's midnight in UTC.
    pub first_day: Micros,
    pub ends: Micros,
    pub used: u64,
    /// The account's plan at its last call.
    pub plan: String,
    /// The quota's count at the last call, without overage.
    pub included: u64,
    /// The time of the last call.
    pub called_at: Micros,
}

impl PeriodUsage {
    fn read(row: &mut Columns) -> Result<Self> {
        let key = PeriodKey {
            starts: row.number()?,
            account: row.get()?,
            quota: row.get()?,
            route: row.get()?,
            period: row.get()?,
        };
        Ok(Self {
            key,
            first_day: row.number()?,
            ends: row.number()?,
            used: row.number()?,
            plan: row.get()?,
            included: row.number()?,
            called_at: row.number()?,
        })
    }
}

/// Leaves one row for each key, in the order of the table.
pub(in crate::db) fn sum_periods(mut rows: Vec<PeriodUsage>) -> Vec<PeriodUsage> {
    for PeriodUsage { key, .. } in &mut rows {
        // The three together must fit in an entry of an index.
        key.account = label(std::mem::take(&mut key.account));
        key.route = label(std::mem::take(&mut key.route));
        key.quota.truncate(key.quota.floor_char_boundary(500));
    }
    rows.sort_by(|one, other| (&one.key, one.called_at).cmp(&(&other.key, other.called_at)));
    rows.dedup_by(|later, sum| {
        let is_same = later.key == sum.key;
        if is_same {
            sum.used = sum.used.saturating_add(later.used);
            sum.ends = sum.ends.max(later.ends);
            sum.plan = std::mem::take(&mut later.plan);
            sum.included = later.included;
            sum.called_at = later.called_at;
        }
        is_same
    });
    rows
}

/// A row, and the retention clock as it is stored.
impl Tuple for (PeriodUsage, Micros) {
    fn values(&self) -> Vec<&dyn Value> {
        let (PeriodUsage { key, first_day, ends, used, plan, included, called_at }, stored_at) = self;
        let PeriodKey { starts, account, quota, route, period } = key;
        vec![starts, account, quota, route, period, first_day, ends, used, plan, included, called_at, stored_at]
    }
}

impl Connection {
    /// No key may come twice.
    pub(in crate::db) async fn add_periods(&mut self, rows: Vec<PeriodUsage>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let stored_at = self.retention_clock().await?;
        let rows: Vec<_> = rows.into_iter().map(|row| (row, stored_at)).collect();
        let of_last_call = |column: &str| {
            let is_later = "excluded.called_at >= usage_periods.called_at";
            format!("{column} = CASE WHEN {is_later} THEN excluded.{column} ELSE usage_periods.{column} END")
        };
        let mut updates = vec![add_up("usage_periods", "used")];
        updates.extend(["ends_at", "stored_at"].map(|column| keep_larger("usage_periods", column)));
        updates.extend(["plan", "included", "called_at"].map(of_last_call));
        let head = format!("INSERT INTO usage_periods ({KEY}, {FIGURES}, stored_at) VALUES");
        let tail = format!("ON CONFLICT ({KEY}) DO UPDATE SET {}", updates.join(", "));
        self.execute_all(multi_row(self.engine, &head, &rows, &tail)).await
    }
}

impl Db {
    /// The periods whose first day is in the filter's range, ordered by their keys. `start` is an earlier page's `next`.
    pub async fn usage_by_period(
        &self,
        filter: &UsageFilter,
        start: Option<&str>,
        size: usize,
    ) -> Result<Page<PeriodUsage>> {
        let first = match start {
            Some(cursor) => {
                parse_cursor(cursor).ok_or_else(|| DbError::Invalid("this is not the start of a page".into()))?
            }
            None => {
                self.fold_journal().await?;
                // No time zone is a whole day from UTC.
                PeriodKey { starts: filter.start().saturating_sub(DAY), ..PeriodKey::default() }
            }
        };
        let (only_account, account_test) = match &filter.account {
            Some(only) => (label(only), "account = $8"),
            None => (String::new(), "$8 = ''"),
        };
        let text = format!(
            "SELECT {KEY}, {FIGURES} FROM usage_periods
             WHERE ({KEY}) >= ($1, $2, $3, $4, $5) AND first_day >= $6 AND first_day < $7 AND {account_test}
             ORDER BY {KEY} LIMIT $9"
        );
        let PeriodKey { starts, account, quota, route, period } = &first;
        let limit = rows_to_fetch(size);
        let select =
            sql(text, &[starts, account, quota, route, period, &filter.start(), &filter.end(), &only_account, &limit]);
        let rows = self.connect().await?.rows(select, PeriodUsage::read).await?;
        let cursor_at =
            |row: PeriodUsage| hex::encode(postcard::to_allocvec(&row.key).expect("a key is text and a number"));
        Ok(Page::new(rows, size, cursor_at))
    }
}

fn parse_cursor(cursor: &str) -> Option<PeriodKey> {
    postcard::from_bytes(&hex::decode(cursor).ok()?).ok()
}
