//! Reads usage by account, period and quota: the lines of an invoice.

use bytes::Bytes;
use futures_util::Stream;
use jiff::Timestamp;
use serde::Serialize;

use super::AccountService;
use super::error::Result;
use super::export::{ExportFormat, csv_writer, document, escape_formula};
use super::usage::{ROWS_PER_READ, all_pages};
use crate::clock::timestamp;
use crate::db::{Page, PeriodUsage, UsageFilter};

#[derive(Serialize)]
pub struct PeriodRow {
    pub account: String,
    pub quota: String,
    /// Empty unless the quota is a route's own.
    pub route: String,
    pub start: Timestamp,
    pub end: Timestamp,
    pub plan: String,
    pub included: u64,
    pub used: u64,
    pub overage: u64,
}

impl From<PeriodUsage> for PeriodRow {
    fn from(PeriodUsage { key, ends, used, plan, included, .. }: PeriodUsage) -> Self {
        Self {
            account: key.account,
            quota: key.quota,
            route: key.route,
            start: timestamp(key.starts),
            end: timestamp(ends),
            plan,
            included,
            used,
            overage: used.saturating_sub(included),
        }
    }
}

impl PeriodRow {
    pub const COLUMNS: [&str; 9] = ["account", "quota", "route", "start", "end", "plan", "included", "used", "overage"];

    pub fn cells(self) -> Vec<String> {
        let mut cells =
            vec![self.account, self.quota, self.route, self.start.to_string(), self.end.to_string(), self.plan];
        cells.extend([self.included, self.used, self.overage].map(|number| number.to_string()));
        cells
    }
}

impl AccountService {
    pub async fn usage_by_period(
        &self,
        filter: &UsageFilter,
        cursor: Option<&str>,
        size: usize,
    ) -> Result<Page<PeriodRow>> {
        self.check_filter(filter).await?;
        Ok(self.db.usage_by_period(filter, cursor, size).await?.map(PeriodRow::from))
    }

    /// Reads every row, a page at a time. The first page is read here, so a bad filter fails before any output.
    pub async fn period_pages(
        &self,
        filter: UsageFilter,
    ) -> Result<impl Stream<Item = Result<Vec<PeriodRow>>> + use<>> {
        let first = self.usage_by_period(&filter, None, ROWS_PER_READ).await?;
        let db = self.db.clone();
        Ok(all_pages(first, move |cursor| {
            let db = db.clone();
            let filter = filter.clone();
            async move { Ok(db.usage_by_period(&filter, Some(&cursor), ROWS_PER_READ).await?.map(PeriodRow::from)) }
        }))
    }

    pub async fn export_by_period(
        &self,
        filter: UsageFilter,
        format: ExportFormat,
    ) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        Ok(document(self.period_pages(filter).await?, format, &PeriodRow::COLUMNS, to_csv))
    }
}

fn to_csv(rows: Vec<PeriodRow>) -> csv::Result<Bytes> {
    let mut writer = csv_writer();
    for row in rows {
        writer.write_record(row.cells().iter().map(|cell| escape_formula(cell).into_owned()))?;
    }
    Ok(writer.into_inner().map_err(|error| error.into_error())?.into())
}
