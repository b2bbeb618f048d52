//! The paths that list, search and sum. None of them changes anything.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::routes::{AdminCall, Outcome, ok, one_page};
use super::status;
use super::traffic::{self, RefusalFilter};
use crate::accounts::{AccountError, AccountView, CounterSelection, Fields, Grouping, invalid, parse_time};
use crate::db::{Page, SumFilter, UsageFilter};
use crate::problem::Problem;
use crate::snapshot::Endpoint;

impl AdminCall<'_> {
    pub(super) async fn list_accounts(&self) -> Outcome {
        let query = self.query(&["search", "counters", "cursor", "limit"])?;
        let search = query.text("search").unwrap_or("");
        let wants_counters = flag(&query, "counters")?;
        let size = query.page_size()?;
        let page = self.service()?.accounts(search, query.cursor(), size).await?;
        if !wants_counters {
            return ok(page);
        }
        let items = join_all(page.items.iter().map(|account| self.with_counters(account))).await;
        ok(Page { items, next: page.next })
    }

    /// The counters are null if they cannot be read, so that the list still works while Redis is down.
    async fn with_counters(&self, account: &AccountView) -> Value {
        let mut item = json!(account);
        item["counters"] =
            match CounterSelection::account(&self.node.gateway.directory, &self.snapshot, &account.name, None) {
                Ok(selection) => json!(selection.without_routes().read(&self.limiter).await.ok()),
                Err(_) => Value::Null,
            };
        item
    }

    pub(super) fn list_routes(&self) -> Outcome {
        let query = self.query(&["search", "route", "cursor", "limit"])?;
        let search = query.text("search").unwrap_or("").to_uppercase();
        let is_wanted = |endpoint: &Endpoint| {
            let name = &endpoint.stats.name;
            let mut texts = std::iter::once(name).chain(endpoint.route().map(|route| &route.operation.name));
            query.text("route").is_none_or(|only| only == name)
                && texts.any(|text| text.to_uppercase().contains(&search))
        };
        ok(status::routes(&self.snapshot, is_wanted, position(&query)?, query.page_size()?))
    }

    pub(super) fn list_refusals(&self) -> Outcome {
        let query = self.query(&["search", "account", "route", "cursor", "limit"])?;
        let filter =
            RefusalFilter { search: query.text("search"), account: query.text("account"), route: query.text("route") };
        ok(traffic::refusals(self.node, &filter, position(&query)?, query.page_size()?))
    }

    pub(super) fn stats(&self) -> Outcome {
        ok(traffic::stats(self.node, flag(&self.query(&["brief"])?, "brief")?))
    }

    pub(super) async fn usage_totals(&self) -> Outcome {
        let query = self.query(&["by", "from", "to", "account", "route", "limit"])?;
        let by = match query.text("by") {
            Some("hour") => Grouping::Hour,
            Some("day") | None => Grouping::Day,
            Some("account") => Grouping::Account,
            Some("route") => Grouping::Route,
            Some(_) => return Err(invalid("by", "expected `hour`, `day`, `account` or `route`")),
        };
        let filter = SumFilter { usage: &usage_filter(&query)?, route: query.text("route") };
        let most = query.page_size()?;
        let service = self.service()?;
        self.node.storage.flush(&self.node.gateway).await;
        ok(one_page(service.usage_totals(filter, by, most).await?))
    }

    pub(super) async fn suggestions(&self) -> Outcome {
        let filter = usage_filter(&self.query(&["from", "to", "account"])?)?;
        let service = self.service()?;
        self.node.storage.flush(&self.node.gateway).await;
        let suggestions = service.suggest(&filter).await?;
        let mut reply = json!(suggestions);
        reply["yaml"] = suggestions.to_string().into();
        ok(reply)
    }
}

fn usage_filter(query: &Fields) -> Result<UsageFilter, Problem> {
    Ok(UsageFilter {
        account: query.text("account").map(str::to_owned),
        from: query.parsed("from", parse_time)?,
        to: query.parsed("to", parse_time)?,
    })
}

fn flag(query: &Fields, name: &str) -> Result<bool, Problem> {
    Ok(query.parsed(name, str::parse)?.unwrap_or(false))
}

/// The cursor of a list that is held in memory is a position in it.
fn position(query: &Fields) -> Result<usize, AccountError> {
    query.cursor().map_or(Ok(0), str::parse).map_err(|_| AccountError::bad_cursor())
}
