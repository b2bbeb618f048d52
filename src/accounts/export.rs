//! Writes all matching usage as one JSON or CSV document, without holding it all in memory.

use std::borrow::Cow;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::error::Result;
use super::{AccountService, UsageRow};
use crate::db::UsageFilter;

#[derive(Clone, Copy, PartialEq)]
pub enum ExportFormat {
    /// Has the shape of one page that holds every row.
    Json,
    Csv,
}

impl AccountService {
    pub async fn export(
        &self,
        filter: UsageFilter,
        format: ExportFormat,
    ) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        Ok(document(self.usage_pages(filter).await?, format, &UsageRow::COLUMNS, to_csv))
    }
}

/// Writes pages of rows as one document.
pub(super) fn document<R: Serialize, P: Stream<Item = Result<Vec<R>>>>(
    pages: P,
    format: ExportFormat,
    columns: &[&str],
    to_csv: fn(Vec<R>) -> csv::Result<Bytes>,
) -> impl Stream<Item = Result<Bytes>> + use<R, P> {
    let (head, tail) = match format {
        ExportFormat::Json => (r#"{"items":["#.to_owned(), "\n],\"next\":null}\n"),
        ExportFormat::Csv => (columns.join(",") + "\r\n", ""),
    };
    let mut json = JsonRows::default();
    let rows = pages.map_ok(move |rows| match format {
        ExportFormat::Json => json.write(&rows),
        ExportFormat::Csv => to_csv(rows).expect("writing to memory cannot fail"),
    });
    stream::iter([Ok(head.into())]).chain(rows).chain(stream::iter([Ok(tail.into())]))
}

/// Writes the items of one JSON array, over several pages.
#[derive(Default)]
struct JsonRows {
    needs_comma: bool,
}

impl JsonRows {
    fn write(&mut self, rows: &[impl Serialize]) -> Bytes {
        let mut json = Vec::new();
        for row in rows {
            if self.needs_comma {
                json.push(b',');
            }
            json.push(b'\n');
            serde_json::to_writer(&mut json, row).expect("writing to memory cannot fail");
            self.needs_comma = true;
        }
        json.into()
    }
}

pub(super) fn csv_writer() -> csv::Writer<Vec<u8>> {
    csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).has_headers(false).from_writer(Vec::new())
}

fn to_csv(rows: Vec<UsageRow>) -> csv::Result<Bytes> {
    let mut writer = csv_writer();
    for same_hour in rows.chunk_by(|one, other| one.hour == other.hour) {
        let hour = same_hour[0].hour.to_string();
        for row in same_hour {
            writer.serialize((
                &hour,
                escape_formula(&row.account),
                escape_formula(&row.route),
                row.numbers(),
                row.billed,
            ))?;
        }
    }
    Ok(writer.into_inner().map_err(|error| error.into_error())?.into())
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. Some split cells at
/// semicolons, so what follows one is treated as a start too. A real apostrophe there gets one as well, so that no two
/// names become equal.
pub(super) fn escape_formula(cell: &str) -> Cow<'_, str> {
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
        let cells = ["=1+1", "@a", " -2", "'=1", "jwt:a;=1", "a-b;c"].map(super::escape_formula);
        assert_eq!(cells, ["'=1+1", "'@a", "' -2", "''=1", "jwt:a;'=1", "a-b;c"]);
    }
}
