//! Adds a node's counts to the totals.
//!
//! A minute's calls arrive in many batches and from many nodes. Adding them to the minute's own row gives back the
//! total so far, and the hour keeps the largest total that it has been shown.

use std::collections::BTreeMap;

use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::{Counts, label};
use crate::clock::{HOUR, MINUTE, Micros, timestamp};
use crate::db::connection::Connection;
use crate::db::error::Result;
use crate::db::sql::{Columns, Tuple, Value, add_up, keep_larger, multi_row};

/// The route under which an account's calls to all routes are summed. No [`label`] holds a tab.
const ALL_ROUTES: &str = "\tall";

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct MinuteUsage {
    pub account: String,
    pub route: String,
    /// Any moment in the minute.
    pub minute: Micros,
    pub counts: Counts,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::db) struct RowKey {
    pub start: Micros,
    pub account: String,
    pub route: String,
}

impl RowKey {
    pub fn of_minute(moment: Micros, account: String, route: String) -> Self {
        Self { start: moment - moment % MINUTE, account: label(account), route: label(route) }
    }

    fn for_all_routes(&self) -> Self {
        Self { start: self.start, account: self.account.clone(), route: ALL_ROUTES.to_owned() }
    }
}

#[derive(Default)]
struct Hour {
    month: u64,
    counts: Counts,
    busiest_minute: u64,
    account_busiest_minute: u64,
}

impl Tuple for (RowKey, u64) {
    fn values(&self) -> Vec<&dyn Value> {
        let (key, calls) = self;
        vec![&key.start, &key.account, &key.route, calls]
    }
}

impl Tuple for (RowKey, Hour) {
    fn values(&self) -> Vec<&dyn Value> {
        let (RowKey { start, account, route }, Hour { month, counts, busiest_minute, account_busiest_minute }) = self;
        let Counts { calls, refusals, errors, cost } = counts;
        vec![start, account, route, month, calls, refusals, errors, cost, busiest_minute, account_busiest_minute]
    }
}

impl Connection {
    /// No minute of an account and route may come twice.
    pub(in crate::db) async fn add_usage(&mut self, usage: Vec<MinuteUsage>) -> Result<()> {
        let keyed = |row: MinuteUsage| (RowKey::of_minute(row.minute, row.account, row.route), row.counts);
        let minutes = usage.into_iter().map(keyed).collect();
        let totals = self.add_minutes(&minutes).await?;
        let total = |key: &RowKey| totals.get(key).copied().unwrap_or_default();

        let mut hours = BTreeMap::<RowKey, Hour>::new();
        for (key, counts) in minutes {
            let (on_route, on_all_routes) = (total(&key), total(&key.for_all_routes()));
            let start = key.start - key.start % HOUR;
            let hour = hours.entry(RowKey { start, ..key }).or_default();
            hour.month = month_of(start);
            hour.counts += counts;
            hour.busiest_minute = hour.busiest_minute.max(on_route);
            hour.account_busiest_minute = hour.account_busiest_minute.max(on_all_routes);
        }
        self.add_hours(hours).await
    }

    /// Returns the calls now recorded for each of these minutes, by route and for [`ALL_ROUTES`].
    async fn add_minutes(&mut self, minutes: &BTreeMap<RowKey, Counts>) -> Result<BTreeMap<RowKey, u64>> {
        let mut calls = BTreeMap::<RowKey, u64>::new();
        for (key, counts) in minutes {
            calls.insert(key.clone(), counts.calls);
            let on_all_routes = calls.entry(key.for_all_routes()).or_default();
            *on_all_routes = on_all_routes.saturating_add(counts.calls);
        }
        let head = "INSERT INTO usage_minutes (minute, account, route, calls) VALUES";
        let tail = format!(
            "ON CONFLICT (minute, account, route) DO UPDATE SET {} RETURNING minute, account, route, calls",
            add_up("usage_minutes", "calls")
        );
        let read = |row: &mut Columns| {
            Ok((RowKey { start: row.number()?, account: row.get()?, route: row.get()? }, row.number()?))
        };
        let mut totals = BTreeMap::new();
        for statement in multi_row(self.engine, head, &Vec::from_iter(calls), &tail) {
            totals.extend(self.rows(statement, read).await?);
        }
        Ok(totals)
    }

    async fn add_hours(&mut self, hours: BTreeMap<RowKey, Hour>) -> Result<()> {
        let (sums, peaks) = (["calls", "refusals", "errors", "cost"], ["busiest_minute", "account_busiest_minute"]);
        let head = format!(
            "INSERT INTO usage_hours (hour, account, route, month, {}, {}) VALUES",
            sums.join(", "),
            peaks.join(", ")
        );
        let tail = format!(
            "ON CONFLICT (hour, account, route) DO UPDATE SET {}, {}",
            sums.map(|column| add_up("usage_hours", column)).join(", "),
            peaks.map(|column| keep_larger("usage_hours", column)).join(", "),
        );
        self.execute_all(multi_row(self.engine, &head, &Vec::from_iter(hours), &tail)).await
    }
}

fn month_of(moment: Micros) -> u64 {
    let date = Offset::UTC.to_datetime(timestamp(moment));
    date.year() as u64 * 100 + date.month() as u64
}
