//! `querygate usage`

use std::io::Write;
use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};

use super::database::with_accounts;
use super::table::Style;
use super::{ConfigFile, Result, output};
use crate::accounts::{AccountError, ExportFormat, PeriodRow, UsageRow, parse_time};
use crate::clock::Micros;
use crate::db::UsageFilter;

const EXAMPLES: &str = "Times are in UTC: a month (2030-01), a day (2030-01-15) or a time (2030-01-15T09:00).

Examples:
  querygate usage acme
  querygate usage --from 2030-01 --to 2030-02 --csv > january.csv
  querygate usage --by period --from 2030-01 --to 2030-02
  querygate usage --suggest";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Only this account [default: all]
    account: Option<String>,
    /// The first hour to include; by period, the first day on which a period may start
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<Micros>,
    /// The first hour to leave out
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<Micros>,
    /// What one row is for
    #[arg(long, value_enum, default_value_t = Grouping::Hour, conflicts_with = "suggest")]
    by: Grouping,
    /// Print CSV
    #[arg(long, conflicts_with_all = ["json", "suggest"])]
    csv: bool,
    /// Propose limits, as YAML, from the busiest callers
    #[arg(long)]
    suggest: bool,
    #[command(flatten)]
    style: Style,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Grouping {
    /// Each hour, account and route
    Hour,
    /// Each account, quota and period of that quota: the lines of an invoice
    Period,
}

pub async fn run(config: &ConfigFile, Arguments { account, from, to, by, csv, suggest, style }: Arguments) -> Result {
    let filter = UsageFilter { account, from, to };
    with_accounts(config, async |service| {
        if suggest {
            let suggestions = service.suggest(&filter).await?;
            return style.report(&suggestions, suggestions.to_string().trim_end());
        }
        let format = if csv { Some(ExportFormat::Csv) } else { style.json.then_some(ExportFormat::Json) };
        match (by, format) {
            (Grouping::Hour, Some(format)) => print_all(service.export(filter, format).await?).await,
            (Grouping::Period, Some(format)) => print_all(service.export_by_period(filter, format).await?).await,
            (Grouping::Hour, None) => {
                style.list(service.usage_pages(filter).await?.try_concat().await?, &UsageRow::COLUMNS, UsageRow::cells)
            }
            (Grouping::Period, None) => style.list(
                service.period_pages(filter).await?.try_concat().await?,
                &PeriodRow::COLUMNS,
                PeriodRow::cells,
            ),
        }
    })
    .await
}

async fn print_all(chunks: impl Stream<Item = std::result::Result<Bytes, AccountError>>) -> Result {
    let mut chunks = pin!(chunks);
    let mut out = output();
    while let Some(chunk) = chunks.try_next().await? {
        out.write_all(&chunk)?;
    }
    Ok(out.flush()?)
}
