//! Usage, a page at a time or as one export.

use std::borrow::Cow;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;

use super::Desk;
use super::error::{Error, Result};
use crate::clock::timestamp;
use crate::db::{Counts, DbError, HourUsage, Page, TOKEN_PREFIX, UsageFilter};

const EXPORT_PAGE: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Csv,
}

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
}

impl From<HourUsage> for UsageRow {
    fn from(HourUsage { hour, account, route, counts, busiest_minute }: HourUsage) -> Self {
        let Counts { calls, refusals, errors, cost } = counts;
        Self { hour: timestamp(hour), account, route, calls, refusals, errors, cost, busiest_minute }
    }
}

impl UsageRow {
    pub const COLUMNS: [&str; 8] =
        ["hour", "account", "route", "calls", "refusals", "errors", "cost", "busiest_minute"];

    pub fn cells(self) -> Vec<String> {
        let numbers = self.numbers().map(|number| number.to_string());
        [self.hour.to_string(), self.account, self.route].into_iter().chain(numbers).collect()
    }

    fn numbers(&self) -> [u64; 5] {
        [self.calls, self.refusals, self.errors, self.cost, self.busiest_minute]
    }
}

impl Desk {
    pub async fn usage(&self, filter: &UsageFilter, cursor: Option<&str>, size: usize) -> Result<Page<UsageRow>> {
        self.check_filter(filter).await?;
        Ok(self.db.usage(filter, cursor, size).await?.map(UsageRow::from))
    }

    /// Every row, a page in memory at a time. A fault that shows at the start is returned before any output.
    pub async fn usage_pages(&self, filter: UsageFilter) -> Result<impl Stream<Item = Result<Vec<UsageRow>>> + use<>> {
        let first = self.usage(&filter, None, EXPORT_PAGE).await?;
        let rest = stream::try_unfold((self.db.clone(), filter, first.next), |(db, filter, cursor)| async move {
            let Some(cursor) = cursor else { return Ok(None) };
            let page = db.usage(&filter, Some(&cursor), EXPORT_PAGE).await?.map(UsageRow::from);
            Ok(Some((page.items, (db, filter, page.next))))
        });
        Ok(stream::iter([Ok(first.items)]).chain(rest))
    }

    /// As JSON, it has the shape of a page that holds every row.
    pub async fn export(
        &self,
        filter: UsageFilter,
        format: Format,
    ) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        let (head, tail) = match format {
            Format::Json => (r#"{"items":["#.to_owned(), "\n],\"next\":null}\n"),
            Format::Csv => (UsageRow::COLUMNS.join(",") + "\r\n", ""),
        };
        let mut separator = "\n";
        let rows = self.usage_pages(filter).await?.map_ok(move |rows| match format {
            Format::Json => to_json(&rows, &mut separator),
            Format::Csv => to_csv(&rows).expect("memory takes any write"),
        });
        Ok(stream::iter([Ok(head.into())]).chain(rows).chain(stream::iter([Ok(tail.into())])))
    }

    /// A misspelt name must not pass for an account that made no calls. Usage outlives its account, though.
    pub(super) async fn check_filter(&self, filter: &UsageFilter) -> Result<()> {
        if filter.from.zip(filter.to).is_some_and(|(from, to)| from >= to) {
            return Err(Error::invalid("to", "must be later than `from`; the hour that starts at `to` is left out"));
        }
        let Some(name) = filter.account.as_deref() else { return Ok(()) };
        if name.is_empty() || name.starts_with(TOKEN_PREFIX) || self.snapshot.callers.accounts.contains_key(name) {
            return Ok(());
        }
        let ever = UsageFilter { from: None, to: None, ..filter.clone() };
        match self.db.account(name).await {
            Err(DbError::NotFound) if !self.db.usage(&ever, None, 1).await?.items.is_empty() => Ok(()),
            found => self.of_account(name, found).map(drop),
        }
    }
}

/// `separator` goes before the next row, on this page or a later one.
fn to_json(rows: &[UsageRow], separator: &mut &str) -> Bytes {
    let mut json = Vec::new();
    for row in rows {
        json.extend_from_slice(std::mem::replace(separator, ",\n").as_bytes());
        serde_json::to_writer(&mut json, row).expect("memory takes any write");
    }
    json.into()
}

fn to_csv(rows: &[UsageRow]) -> csv::Result<Bytes> {
    let mut writer =
        csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).has_headers(false).from_writer(Vec::new());
    for of_hour in rows.chunk_by(|one, other| one.hour == other.hour) {
        let hour = of_hour[0].hour.to_string();
        for row in of_hour {
            writer.serialize((&hour, as_text(&row.account), as_text(&row.route), row.numbers()))?;
        }
    }
    Ok(writer.into_inner().map_err(|error| error.into_error())?.into())
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. Some split cells at
/// semicolons, so what follows one is treated as a start too. A real apostrophe there gets one as well, so that no two
/// names become equal.
fn as_text(cell: &str) -> Cow<'_, str> {
    let is_risky = |part: &str| part.trim_start().starts_with(['=', '+', '-', '@', '\'', '"', '＝', '＋', '－', '＠']);
    if !cell.split(';').any(is_risky) {
        return cell.into();
    }
    cell.split_inclusive(';').flat_map(|part| [if is_risky(part) { "'" } else { "" }, part]).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_starts_like_a_formula() {
        let cells = ["=1+1", "@a", " -2", "'=1", "jwt:a;=1", "a-b;c"].map(super::as_text);
        assert_eq!(cells, ["'=1+1", "'@a", "' -2", "''=1", "jwt:a;'=1", "a-b;c"]);
    }
}
