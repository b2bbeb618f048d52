//! Reads usage by hour, account and route.

use futures_util::{Stream, StreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;

use super::AccountService;
use super::error::{AccountError, Result};
use crate::clock::timestamp;
use crate::db::{Counts, DbError, HourUsage, Page, TOKEN_PREFIX, UsageFilter};

/// How many rows are in memory at once while all of them are read.
pub(super) const ROWS_PER_READ: usize = 2000;

#[derive(Serialize)]
pub struct UsageRow {
    pub hour: Timestamp,
    /// Empty for callers with no account.
    pub account: String,
    pub route: String,
    pub calls: u64,
    pub refusals: u64,
    pub errors: u64,
    pub cost: u64,
    pub busiest_minute: u64,
    /// `None` for an hour with calls from before this was recorded.
    pub billed: Option<u64>,
}

impl From<HourUsage> for UsageRow {
    fn from(HourUsage { hour, account, route, counts, busiest_minute }: HourUsage) -> Self {
        let Counts { calls, refusals, errors, cost, billed } = counts;
        Self { hour: timestamp(hour), account, route, calls, refusals, errors, cost, busiest_minute, billed }
    }
}

impl UsageRow {
    pub const COLUMNS: [&str; 9] =
        ["hour", "account", "route", "calls", "refusals", "errors", "cost", "busiest_minute", "billed"];

    pub fn cells(self) -> Vec<String> {
        let numbers = self.numbers().map(|number| number.to_string());
        let billed = self.billed.map(|billed| billed.to_string()).unwrap_or_default();
        [self.hour.to_string(), self.account, self.route].into_iter().chain(numbers).chain([billed]).collect()
    }

    pub(super) fn numbers(&self) -> [u64; 5] {
        [self.calls, self.refusals, self.errors, self.cost, self.busiest_minute]
    }
}

impl AccountService {
    pub async fn usage(&self, filter: &UsageFilter, cursor: Option<&str>, size: usize) -> Result<Page<UsageRow>> {
        self.check_filter(filter).await?;
        Ok(self.db.usage(filter, cursor, size).await?.map(UsageRow::from))
    }

    /// Reads every row, a page at a time. The first page is read here, so a bad filter fails before any output.
    pub async fn usage_pages(&self, filter: UsageFilter) -> Result<impl Stream<Item = Result<Vec<UsageRow>>> + use<>> {
        let first = self.usage(&filter, None, ROWS_PER_READ).await?;
        let db = self.db.clone();
        Ok(all_pages(first, move |cursor| {
            let db = db.clone();
            let filter = filter.clone();
            async move { Ok(db.usage(&filter, Some(&cursor), ROWS_PER_READ).await?.map(UsageRow::from)) }
        }))
    }

    /// Refuses an unknown account, so that a misspelt name does not look like an account that made no calls.
    pub(super) async fn check_filter(&self, filter: &UsageFilter) -> Result<()> {
        if filter.from.zip(filter.to).is_some_and(|(from, to)| from >= to) {
            let reason = "must be later than `from`; the hour that starts at `to` is left out";
            return Err(AccountError::invalid("to", reason));
        }
        let Some(name) = filter.account.as_deref() else { return Ok(()) };
        if name.is_empty() || name.starts_with(TOKEN_PREFIX) || self.is_in_yaml(name) {
            return Ok(());
        }
        // A deleted account's usage can still be read.
        let all_time = UsageFilter { from: None, to: None, ..filter.clone() };
        match self.db.account(name).await {
            Err(DbError::NotFound) if !self.db.usage(&all_time, None, 1).await?.items.is_empty() => Ok(()),
            found => self.explain_missing(name, found).map(drop),
        }
    }
}

/// The items of `first`, and then of each later page, which `read` fetches by its cursor.
pub(super) fn all_pages<T, F>(first: Page<T>, read: impl Fn(String) -> F) -> impl Stream<Item = Result<Vec<T>>>
where
    F: Future<Output = Result<Page<T>>>,
{
    let rest = stream::try_unfold(first.next, move |cursor| {
        let reading = cursor.map(&read);
        async move {
            let Some(reading) = reading else { return Ok(None) };
            let page = reading.await?;
            Ok(Some((page.items, page.next)))
        }
    });
    stream::iter([Ok(first.items)]).chain(rest)
}
