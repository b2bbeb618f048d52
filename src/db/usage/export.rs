//! Reads usage a page at a time. No connection is held between pages, so a slow reader holds nothing up.

use super::{Counts, UsageFilter, label};
use crate::clock::Micros;
use crate::db::Db;
use crate::db::error::{DbError, Result};
use crate::db::page::{Page, rows_to_fetch};
use crate::db::sql::{Columns, sql};

#[derive(Clone, Debug, PartialEq)]
pub struct HourUsage {
    /// The start of the hour.
    pub hour: Micros,
    pub account: String,
    pub route: String,
    pub counts: Counts,
    /// The most calls in one minute of the clock, over all nodes.
    pub busiest_minute: u64,
}

impl HourUsage {
    const COLUMNS: &str = "hour, account, route, calls, refusals, errors, cost, billed, busiest_minute";

    fn read(row: &mut Columns) -> Result<Self> {
        Ok(Self {
            hour: row.number()?,
            account: row.get()?,
            route: row.get()?,
            counts: Counts {
                calls: row.number()?,
                refusals: row.number()?,
                errors: row.number()?,
                cost: row.number()?,
                billed: row.optional_number()?,
            },
            busiest_minute: row.number()?,
        })
    }
}

impl Db {
    /// Ordered by hour, account and route. `start` is an earlier page's `next`, which is safe in a URL.
    pub async fn usage(&self, filter: &UsageFilter, start: Option<&str>, size: usize) -> Result<Page<HourUsage>> {
        let first = (filter.start(), String::new(), String::new());
        let (hour, account, route) = match start.map(parse_cursor) {
            Some(Some(cursor)) => cursor.max(first),
            Some(None) => return Err(DbError::Invalid("this is not the start of a page".into())),
            None => self.fold_journal().await.map(|()| first)?,
        };
        let (account, position) = match &filter.account {
            Some(only) => (label(only), "account = $2 AND (hour, route) >= ($1, $3)"),
            None => (account, "(hour, account, route) >= ($1, $2, $3)"),
        };
        let select = sql(
            format!(
                "SELECT {} FROM usage_hours WHERE {position} AND hour < $4 ORDER BY hour, account, route LIMIT $5",
                HourUsage::COLUMNS
            ),
            &[&hour, &account, &route, &filter.end(), &rows_to_fetch(size)],
        );
        let rows = self.connect().await?.rows(select, HourUsage::read).await?;
        Ok(Page::new(rows, size, |row| hex::encode(format!("{}\n{}\n{}", row.hour, row.account, row.route))))
    }
}

fn parse_cursor(cursor: &str) -> Option<(Micros, String, String)> {
    let text = String::from_utf8(hex::decode(cursor).ok()?).ok()?;
    let mut parts = text.splitn(3, '\n');
    Some((parts.next()?.parse().ok()?, parts.next()?.to_owned(), parts.next()?.to_owned()))
}
