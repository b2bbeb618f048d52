//! A request for usage, as the admin API and self-service both take it.

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;

use super::AccountService;
use super::error::Result;
use super::export::ExportFormat;
use super::input::{Fields, invalid};
use super::time::parse_time;
use crate::db::UsageFilter;
use crate::message::{Request, Response};
use crate::problem::Problem;

/// The body of a reply, a part at a time.
pub type Rows = LocalBoxStream<'static, Result<Bytes>>;

pub struct UsageQuery {
    filter: UsageFilter,
    is_by_period: bool,
    format: ExportFormat,
    /// Every row is sent unless a page is asked for, so that no bill is made from the first hundred rows alone.
    page: Option<PageRequest>,
}

struct PageRequest {
    cursor: Option<String>,
    size: usize,
}

impl UsageQuery {
    /// With no `account`, the query is for all callers.
    pub fn read(request: Request, account: Option<&str>) -> Result<Self, Problem> {
        let query = Fields::of_query(request.query, &["from", "to", "by", "format", "cursor", "limit"])?;
        let filter = UsageFilter {
            account: account.map(str::to_owned),
            from: query.parsed("from", parse_time)?,
            to: query.parsed("to", parse_time)?,
        };
        let is_by_period = match query.text("by") {
            Some("period") => true,
            Some("hour") | None => false,
            Some(_) => return Err(invalid("by", "expected `hour` or `period`")),
        };
        let accepts_csv = request.header("accept").is_some_and(|types| types.starts_with(b"text/csv"));
        let format = match query.text("format") {
            Some("csv") => ExportFormat::Csv,
            None if accepts_csv => ExportFormat::Csv,
            Some("json") | None => ExportFormat::Json,
            Some(_) => return Err(invalid("format", "expected `json` or `csv`")),
        };
        let mut page = None;
        if query.cursor().is_some() || query.text("limit").is_some() {
            if format == ExportFormat::Csv {
                return Err(invalid("format", "CSV has no pages; narrow it with `from` and `to`"));
            }
            page = Some(PageRequest { cursor: query.cursor().map(str::to_owned), size: query.page_size()? });
        }
        Ok(Self { filter, is_by_period, format, page })
    }
}

impl AccountService {
    /// A page comes in the response's body. Otherwise the body is empty, and the rows follow as a stream.
    pub async fn answer_usage(&self, query: UsageQuery) -> Result<(Response, Option<Rows>)> {
        let UsageQuery { filter, is_by_period, format, page } = query;
        if let Some(PageRequest { cursor, size }) = page {
            let json = if is_by_period {
                serde_json::to_vec(&self.usage_by_period(&filter, cursor.as_deref(), size).await?)
            } else {
                serde_json::to_vec(&self.usage(&filter, cursor.as_deref(), size).await?)
            };
            return Ok((Response::json(200, json.expect("keys are strings")), None));
        }
        let mut head = Response::json(200, "");
        if format == ExportFormat::Csv {
            head.content_type = "text/csv; charset=utf-8";
            head.headers.add("content-disposition", r#"attachment; filename="usage.csv""#);
        }
        let rows = if is_by_period {
            self.export_by_period(filter, format).await?.boxed_local()
        } else {
            self.export(filter, format).await?.boxed_local()
        };
        Ok((head, Some(rows)))
    }
}
