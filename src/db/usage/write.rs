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

/// The sum of many minutes, with the peaks that they had on one node.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct MergedUsage {
    pub account: String,
    pub route: String,
    /// The start of the hour that it is recorded under.
    pub hour: Micros,
    pub counts: Counts,
    pub busiest_minute: u64,
    /// The account's busiest minute over all routes.
    pub account_busiest_minute: u64,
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
    stored_at: Micros,
}

impl Tuple for (RowKey, u64) {
    fn values(&self) -> Vec<&dyn Value> {
        let (key, calls) = self;
        vec![&key.start, &key.account, &key.route, calls]
    }
}

impl Tuple for (RowKey, Hour) {
    fn values(&self) -> Vec<&dyn Value> {
        let (key, hour) = self;
        let Counts { calls, refusals, errors, cost, billed } = &hour.counts;
        let mut values: Vec<&dyn Value> = vec![&key.start, &key.account, &key.route, &hour.month];
        values.extend([calls, refusals, errors, cost].map(|sum| sum as &dyn Value));
        values.push(billed);
        values.extend(
            [&hour.busiest_minute, &hour.account_busiest_minute, &hour.stored_at].map(|peak| peak as &dyn Value),
        );
        values
    }
}

impl Connection {
    /// No minute of an account and route may come twice.
    pub(in crate::db) async fn add_usage(&mut self, usage: Vec<MinuteUsage>, merged: Vec<MergedUsage>) -> Result<()> {
        let keyed = |row: MinuteUsage| (RowKey::of_minute(row.minute, row.account, row.route), row.counts);
        let minutes = usage.into_iter().map(keyed).collect();
        let totals = self.add_minutes(&minutes).await?;
        let total = |key: &RowKey| totals.get(key).copied().unwrap_or_default();
        let with_peaks = minutes.into_iter().map(|(key, counts)| MergedUsage {
            busiest_minute: total(&key),
            account_busiest_minute: total(&key.for_all_routes()),
            hour: key.start - key.start % HOUR,
            account: key.account,
            route: key.route,
            counts,
        });

        let stored_at = self.retention_clock().await?;
        let mut hours = BTreeMap::<RowKey, Hour>::new();
        for row in with_peaks.chain(merged) {
            let hour = hours.entry(RowKey::of_minute(row.hour, row.account, row.route)).or_default();
            hour.month = month_of(row.hour);
            hour.stored_at = stored_at;
            hour.counts += row.counts;
            hour.busiest_minute = hour.busiest_minute.max(row.busiest_minute);
            hour.account_busiest_minute = hour.account_busiest_minute.max(row.account_busiest_minute);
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
        let sums = ["calls", "refusals", "errors", "cost", "billed"];
        let peaks = ["busiest_minute", "account_busiest_minute", "stored_at"];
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
