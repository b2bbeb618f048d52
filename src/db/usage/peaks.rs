//! How busy each caller has been at its busiest, from which limits can be proposed.

use super::{UsageFilter, label};
use crate::clock::DAY;
use crate::db::Db;
use crate::db::error::Result;
use crate::db::sql::{Columns, sql};

/// The most calls in one minute, hour, day and month of the UTC calendar.
#[derive(Clone, Debug, PartialEq)]
pub struct Peaks {
    pub account: String,
    /// `None` for all routes together.
    pub route: Option<String>,
    pub minute: u64,
    pub hour: u64,
    pub day: u64,
    pub month: u64,
}

impl Peaks {
    fn read(row: &mut Columns) -> Result<Self> {
        Ok(Self {
            account: row.get()?,
            route: row.get()?,
            minute: row.number()?,
            hour: row.number()?,
            day: row.number()?,
            month: row.number()?,
        })
    }
}

impl Db {
    pub async fn peaks_by_account(&self, filter: &UsageFilter) -> Result<Vec<Peaks>> {
        self.peaks(filter, "account", "CAST(NULL AS TEXT)", "account_busiest_minute").await
    }

    pub async fn peaks_by_route(&self, filter: &UsageFilter) -> Result<Vec<Peaks>> {
        self.peaks(filter, "account, route", "route", "busiest_minute").await
    }

    async fn peaks(&self, filter: &UsageFilter, group: &str, route: &str, busiest_minute: &str) -> Result<Vec<Peaks>> {
        let (account, account_test) = match &filter.account {
            Some(only) => (label(only), "account = $3"),
            None => (String::new(), "$3 = ''"),
        };
        let text = format!(
            "WITH hours AS (
                 SELECT {group}, month, hour, MAX({busiest_minute}) AS top_minute, SUM(calls) AS calls
                 FROM usage_hours WHERE hour >= $1 AND hour < $2 AND {account_test} GROUP BY {group}, month, hour
             ), days AS (
                 SELECT {group}, month, MAX(top_minute) AS top_minute, MAX(calls) AS top_hour, SUM(calls) AS calls
                 FROM hours GROUP BY {group}, month, hour / {DAY}
             ), months AS (
                 SELECT {group}, MAX(top_minute) AS top_minute, MAX(top_hour) AS top_hour, MAX(calls) AS top_day,
                     SUM(calls) AS calls
                 FROM days GROUP BY {group}, month
             )
             SELECT account, {route}, MAX(top_minute), CAST(MAX(top_hour) AS BIGINT), CAST(MAX(top_day) AS BIGINT),
                 CAST(MAX(calls) AS BIGINT)
             FROM months GROUP BY {group} ORDER BY {group}"
        );
        self.fold_journal().await?;
        let select = sql(text, &[&filter.start(), &filter.end(), &account]);
        self.connect().await?.with_long_deadline().rows(select, Peaks::read).await
    }
}
