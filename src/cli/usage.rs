//! `querygate usage`

use std::io::Write;
use std::pin::pin;

use futures_util::TryStreamExt;

use super::database::with_accounts;
use super::table::Style;
use super::{ConfigFile, Result, output};
use crate::accounts::{AccountService, ExportFormat, UsageRow, parse_time};
use crate::clock::Micros;
use crate::db::UsageFilter;

const EXAMPLES: &str = "Times are in UTC: a month (2030-01), a day (2030-01-15) or a time (2030-01-15T09:00).

Examples:
  querygate usage acme
  querygate usage --from 2030-01 --to 2030-02 --csv > january.csv
  querygate usage --suggest";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Only this account [default: all]
    account: Option<String>,
    /// The first hour to include
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<Micros>,
    /// The first hour to leave out
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<Micros>,
    /// Print CSV
    #[arg(long, conflicts_with_all = ["json", "suggest"])]
    csv: bool,
    /// Propose limits, as YAML, from the busiest callers
    #[arg(long)]
    suggest: bool,
    #[command(flatten)]
    style: Style,
}

pub async fn run(config: &ConfigFile, Arguments { account, from, to, csv, suggest, style }: Arguments) -> Result {
    let filter = UsageFilter { account, from, to };
    with_accounts(config, async |service| {
        if suggest {
            let suggestions = service.suggest(&filter).await?;
            style.report(&suggestions, suggestions.to_string().trim_end())
        } else if csv || style.json {
            export(service, filter, if csv { ExportFormat::Csv } else { ExportFormat::Json }).await
        } else {
            style.list(service.usage_pages(filter).await?.try_concat().await?, &UsageRow::COLUMNS, UsageRow::cells)
        }
    })
    .await
}

async fn export(service: &AccountService, filter: UsageFilter, format: ExportFormat) -> Result {
    let mut chunks = pin!(service.export(filter, format).await?);
    let mut out = output();
    while let Some(chunk) = chunks.try_next().await? {
        out.write_all(&chunk)?;
    }
    Ok(out.flush()?)
}
