//! Sums usage over a range, by time, by account or by route.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::AccountService;
use super::error::Result;
use crate::clock::{DAY, HOUR, Micros, timestamp};
use crate::db::{SumFilter, Sums};

#[derive(Clone, Copy)]
pub enum Grouping {
    Hour,
    Day,
    Account,
    Route,
}

#[derive(Serialize)]
pub struct UsageTotal {
    #[serde(flatten)]
    group: Group,
    #[serde(flatten)]
    sums: Sums,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Group {
    Start(Timestamp),
    Account(String),
    Route(String),
}

impl AccountService {
    /// Gives every hour or day in order, or else the `most` busiest accounts or routes.
    pub async fn usage_totals(&self, filter: SumFilter<'_>, by: Grouping, most: usize) -> Result<Vec<UsageTotal>> {
        self.check_filter(filter.usage).await?;
        Ok(match by {
            Grouping::Hour => in_steps(self.db.sums_by_hour(filter).await?, HOUR),
            Grouping::Day => in_steps(self.db.sums_by_hour(filter).await?, DAY),
            Grouping::Account => named(self.db.busiest_accounts(filter, most).await?, Group::Account),
            Grouping::Route => named(self.db.busiest_routes(filter, most).await?, Group::Route),
        })
    }
}

fn in_steps(hours: Vec<(Micros, Sums)>, step: Micros) -> Vec<UsageTotal> {
    let mut steps = BTreeMap::<Micros, Sums>::new();
    for (hour, sums) in hours {
        steps.entry(hour - hour % step).or_default().add(sums);
    }
    steps.into_iter().map(|(start, sums)| UsageTotal { group: Group::Start(timestamp(start)), sums }).collect()
}

fn named(rows: Vec<(String, Sums)>, group: fn(String) -> Group) -> Vec<UsageTotal> {
    rows.into_iter().map(|(name, sums)| UsageTotal { group: group(name), sums }).collect()
}
