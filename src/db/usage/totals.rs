//! Usage summed over a range of time.

use super::{UsageFilter, label};
use crate::clock::Micros;
use crate::db::Db;
use crate::db::error::Result;
use crate::db::sql::{Columns, Statement, sql};

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Sums {
    pub calls: u64,
    pub refusals: u64,
    pub errors: u64,
    pub cost: u64,
}

impl Sums {
    const COLUMNS: &str = "CAST(SUM(calls) AS BIGINT), CAST(SUM(refusals) AS BIGINT), CAST(SUM(errors) AS BIGINT), \
        CAST(SUM(cost) AS BIGINT)";

    fn read(row: &mut Columns) -> Result<Self> {
        Ok(Self { calls: row.number()?, refusals: row.number()?, errors: row.number()?, cost: row.number()? })
    }

    pub fn add(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.refusals = self.refusals.saturating_add(other.refusals);
        self.errors = self.errors.saturating_add(other.errors);
        self.cost = self.cost.saturating_add(other.cost);
    }
}

/// The usage that is summed: the filter's, on one route or on all.
#[derive(Clone, Copy)]
pub struct SumFilter<'a> {
    pub usage: &'a UsageFilter,
    pub route: Option<&'a str>,
}

impl SumFilter<'_> {
    fn select(self, group: &str, order: &str, most: u64) -> Statement {
        let account_test = if self.usage.account.is_some() { "account = $3" } else { "$3 = ''" };
        let route_test = if self.route.is_some() { "route = $4" } else { "$4 = ''" };
        let text = format!(
            "SELECT {group}, {} FROM usage_hours WHERE hour >= $1 AND hour < $2 AND {account_test} AND {route_test}
             GROUP BY {group} ORDER BY {order} LIMIT $5",
            Sums::COLUMNS
        );
        let account = label(self.usage.account.as_deref().unwrap_or(""));
        let route = label(self.route.unwrap_or(""));
        sql(text, &[&self.usage.start(), &self.usage.end(), &account, &route, &most])
    }
}

impl Db {
    /// Every hour that had a call, in order.
    pub async fn sums_by_hour(&self, filter: SumFilter<'_>) -> Result<Vec<(Micros, Sums)>> {
        self.fold_journal().await?;
        let select = filter.select("hour", "hour", u64::MAX);
        self.connect().await?.with_long_deadline().rows(select, |row| Ok((row.number()?, Sums::read(row)?))).await
    }

    pub async fn busiest_accounts(&self, filter: SumFilter<'_>, most: usize) -> Result<Vec<(String, Sums)>> {
        // The expression stops SQLite from reading the whole index by account, when the range is a small part of it.
        self.busiest(filter, "account || ''", most).await
    }

    pub async fn busiest_routes(&self, filter: SumFilter<'_>, most: usize) -> Result<Vec<(String, Sums)>> {
        self.busiest(filter, "route", most).await
    }

    async fn busiest(&self, filter: SumFilter<'_>, group: &str, most: usize) -> Result<Vec<(String, Sums)>> {
        self.fold_journal().await?;
        let select = filter.select(group, "2 DESC, 1", most as u64);
        self.connect().await?.with_long_deadline().rows(select, |row| Ok((row.get()?, Sums::read(row)?))).await
    }
}
