//! How busy each caller has been at its busiest, from which limits can be proposed.

use super::{UsageFilter, label};
use crate::clock::DAY;
use crate::db::Db;
use crate::db::error::Result;
use crate::db::sql::{Columns, sql};

/// An account's most calls in one minute, hour, day and month of the UTC calendar, on all routes together.
#[derive(Clone, Debug, PartialEq)]
pub struct Peaks {
    pub account: String,
    pub minute: u64,
    pub hour: u64,
    pub day: u64,
    pub month: u64,
}

/// The most calls that any account made to a route in one minute.
#[derive(Clone, Debug, PartialEq)]
pub struct RoutePeak {
    pub route: String,
    pub account: String,
    pub minute: u64,
}

impl Peaks {
    fn read(row: &mut Columns) -> Result<Self> {
        Ok(Self {
            account: row.get()?,
            minute: row.number()?,
            hour: row.number()?,
            day: row.number()?,
            month: row.number()?,
        })
    }
}

impl RoutePeak {
    fn read(row: &mut Columns) -> Result<Self> {
        Ok(Self { route: row.get()?, account: row.get()?, minute: row.number()? })
    }
}

/// Leaves out anonymous callers. They are all recorded under one empty name, so its peak is no one caller's.
fn rows_of_accounts(filter: &UsageFilter) -> &'static str {
    match filter.account {
        Some(_) => "hour >= $1 AND hour < $2 AND account = $3 AND account <> ''",
        None => "hour >= $1 AND hour < $2 AND account <> $3",
    }
}

impl Db {
    pub async fn peaks_by_account(&self, filter: &UsageFilter) -> Result<Vec<Peaks>> {
        let wanted = rows_of_accounts(filter);
        let text = format!(
            "WITH hours AS (
                 SELECT account, MAX(month) AS month, hour, MAX(account_busiest_minute) AS top_minute, SUM(calls) AS calls
                 FROM usage_hours WHERE {wanted} GROUP BY hour, account
             ), days AS (
                 SELECT account, month, MAX(top_minute) AS top_minute, MAX(calls) AS top_hour, SUM(calls) AS calls
                 FROM hours GROUP BY account, month, hour / {DAY}
             ), months AS (
                 SELECT account, MAX(top_minute) AS top_minute, MAX(top_hour) AS top_hour, MAX(calls) AS top_day,
                     SUM(calls) AS calls
                 FROM days GROUP BY account, month
             )
             SELECT account, MAX(top_minute), CAST(MAX(top_hour) AS BIGINT), CAST(MAX(top_day) AS BIGINT),
                 CAST(MAX(calls) AS BIGINT)
             FROM months GROUP BY account ORDER BY account"
        );
        self.read_peaks(text, filter, Peaks::read).await
    }

    pub async fn peaks_by_route(&self, filter: &UsageFilter) -> Result<Vec<RoutePeak>> {
        let wanted = rows_of_accounts(filter);
        let text = format!(
            "WITH tops AS (SELECT route, MAX(busiest_minute) AS top_minute FROM usage_hours WHERE {wanted} GROUP BY route)
             SELECT tops.route, MAX(account), top_minute
             FROM usage_hours JOIN tops ON tops.route = usage_hours.route AND top_minute = busiest_minute
             WHERE {wanted} GROUP BY tops.route, top_minute ORDER BY tops.route"
        );
        self.read_peaks(text, filter, RoutePeak::read).await
    }

    async fn read_peaks<T>(
        &self,
        text: String,
        filter: &UsageFilter,
        read: fn(&mut Columns) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.fold_journal().await?;
        let account = label(filter.account.as_deref().unwrap_or(""));
        let select = sql(text, &[&filter.start(), &filter.end(), &account]);
        self.connect().await?.with_long_deadline().rows(select, read).await
    }
}
