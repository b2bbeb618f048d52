//! Every path of the admin API.

use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Serialize;

use super::reply::AdminReply;
use super::{metrics, status};
use crate::accounts::{
    AccountError, AccountService, AccountUpdate, CounterSelection, Fields, UsageQuery, parse_address,
};
use crate::clock::parse_day;
use crate::db::Page;
use crate::limit::{Limiter, RedisStore};
use crate::message::Request;
use crate::node::Node;
use crate::problem::{Code, Problem};
use crate::snapshot::Snapshot;

const NO_SUCH_PATH: &str = "the admin API has no such path; it has /accounts, /keys/find, /addresses/{address}/counters, \
    /logins/{name}/counters, /usage, /usage/totals, /suggestions, /refusals, /audit, /routes, /status, /stats and /metrics";

pub(super) type Outcome = Result<AdminReply, Problem>;

/// A request that came with the right token.
pub(super) struct AdminCall<'a> {
    pub node: &'a Arc<Node>,
    pub snapshot: Arc<Snapshot>,
    pub limiter: Rc<Limiter>,
    pub request: Request<'a>,
    pub is_read_only: bool,
    pub body: Bytes,
}

impl AdminCall<'_> {
    pub async fn route(&self) -> Outcome {
        let segments = path_segments(self.request.path)?;
        let segments: Vec<_> = segments.iter().map(String::as_str).collect();
        let method = if self.request.method == Method::HEAD { "GET" } else { self.request.method.as_str() };
        match (&segments[..], method) {
            (["accounts"], "GET") => self.list_accounts().await,
            (["accounts"], "POST") => self.create_account().await,
            (["accounts"], _) => not_allowed("GET, POST"),

            (["accounts", name], "GET") => ok(self.service_for_keys().await?.account(name).await?),
            (["accounts", name], "PATCH") => self.update_account(name).await,
            (["accounts", name], "DELETE") => self.delete_account(name).await,
            (["accounts", _], _) => not_allowed("GET, PATCH, DELETE"),

            (["accounts", name, "keys"], "GET") => ok(one_page(self.service_for_keys().await?.keys(name).await?)),
            (["accounts", name, "keys"], "POST") => self.create_key(name).await,
            (["accounts", _, "keys"], _) => not_allowed("GET, POST"),
            (["accounts", name, "keys", id], "DELETE") => self.revoke_key(name, id).await,
            (["accounts", _, "keys", _], _) => not_allowed("DELETE"),
            (["keys", "find"], "POST") => self.find_key().await,
            (["keys", "find"], _) => not_allowed("POST"),

            (["accounts", name, "counters"], "GET" | "DELETE") => self.account_counters(name).await,
            (["addresses", address, "counters"], "GET" | "DELETE") => self.address_counters(address).await,
            (["logins", name, "counters"], "GET" | "DELETE") => self.login_counters(name).await,
            (["accounts" | "addresses" | "logins", _, "counters"], _) => not_allowed("GET, DELETE"),

            (["accounts", name, "usage"], "GET") => self.usage(Some(name)).await,
            (["usage"], "GET") => self.usage(None).await,
            (["usage", "totals"], "GET") => self.usage_totals().await,
            (["suggestions"], "GET") => self.suggestions().await,
            (["refusals"], "GET") => self.list_refusals(),
            (["usage", "totals"] | ["suggestions" | "refusals"], _) => not_allowed("GET"),
            (["audit"], "GET") => self.audit_log().await,
            (["routes"], "GET") => self.list_routes(),
            (["status"], "GET") => ok(status::status(self.node, self.limiter.redis(), self.is_read_only).await),
            (["stats"], "GET") => self.stats(),
            (["metrics"], "GET") => Ok(metrics::scrape(self.node.clone(), self.is_redis_up()).await),
            (["accounts", _, "usage"] | ["usage" | "audit" | "routes" | "status" | "stats" | "metrics"], _) => {
                not_allowed("GET")
            }
            _ => Err(Problem::new(Code::RouteNotFound, NO_SUCH_PATH)),
        }
    }

    async fn create_account(&self) -> Outcome {
        let body = Fields::of_body(&self.body, &["name", "plan", "overrides", "starts", "attributes"])?;
        let name: String = body.required("name")?;
        let plan: String = body.required("plan")?;
        let settings = account_update(&body)?;
        let account = self.service_without_query()?.create_account(&name, &plan, settings).await?;
        self.apply_changes().await;
        let location = format!("/accounts/{}", utf8_percent_encode(&name, NON_ALPHANUMERIC));
        Ok(AdminReply::json(201, account).with_header("location", location))
    }

    async fn update_account(&self, name: &str) -> Outcome {
        let body = Fields::of_body(&self.body, &["plan", "overrides", "suspended", "starts", "attributes"])?;
        let update = account_update(&body)?;
        let account = self.service_without_query()?.update_account(name, update).await?;
        self.apply_changes().await;
        ok(account)
    }

    async fn delete_account(&self, name: &str) -> Outcome {
        self.service_without_query()?.delete_account(name).await?;
        self.apply_changes().await;
        Ok(AdminReply::no_content())
    }

    async fn create_key(&self, account: &str) -> Outcome {
        let service = self.service_without_query()?;
        let issued = service.create_key(account, Fields::key_settings(&self.body, service.now)?).await?;
        self.apply_changes().await;
        Ok(AdminReply::json(201, issued))
    }

    /// The key comes in the body, because a URL ends up in logs.
    async fn find_key(&self) -> Outcome {
        let key: String = Fields::of_body(&self.body, &["key"])?.required("key")?;
        ok(self.service_for_keys().await?.find_key(&key).await?)
    }

    async fn revoke_key(&self, account: &str, id: &str) -> Outcome {
        self.service_without_query()?.revoke_key(account, id).await?;
        self.apply_changes().await;
        Ok(AdminReply::no_content())
    }

    async fn account_counters(&self, name: &str) -> Outcome {
        let query = self.query(&["name", "address", "plan"])?;
        let find = || CounterSelection::account(&self.node.gateway.directory, &self.snapshot, name, query.text("plan"));
        // The account may have been created through another node a moment ago.
        if find().is_err() {
            self.apply_changes().await;
        }
        self.counters(find()?.at(query.address()?), &query).await
    }

    async fn address_counters(&self, address: &str) -> Outcome {
        let selection = CounterSelection::address(&self.snapshot, parse_address(address)?);
        self.counters(selection, &self.query(&["name"])?).await
    }

    async fn login_counters(&self, name: &str) -> Outcome {
        let query = self.query(&["name", "address"])?;
        let selection = CounterSelection::login(&self.snapshot, &self.node.gateway.stats.refusals, name);
        self.counters(selection.at(query.address()?), &query).await
    }

    /// Reads the counters. A `DELETE` resets them first.
    async fn counters(&self, selection: CounterSelection<'_>, query: &Fields) -> Outcome {
        let selection = selection.only(query.text("name"))?;
        if self.request.method == Method::DELETE {
            let service = self.service()?;
            let publish = async |keys: &[u128], audit: (&str, &str)| {
                self.node.storage.reset(&self.node.gateway, keys, audit, service.stamp()).await
            };
            selection.reset(&self.limiter, publish).await?;
        }
        ok(one_page(selection.read(&self.limiter).await?))
    }

    async fn usage(&self, account: Option<&str>) -> Outcome {
        let query = UsageQuery::read(self.request, account)?;
        let service = self.service()?;
        self.node.storage.flush(&self.node.gateway).await;
        let (response, stream) = service.answer_usage(query).await?;
        Ok(AdminReply { response, stream })
    }

    async fn audit_log(&self) -> Outcome {
        let query = self.query(&["subject", "cursor", "limit"])?;
        let size = query.page_size()?;
        ok(self.service()?.audit_log(query.text("subject").unwrap_or(""), query.cursor(), size).await?)
    }

    pub fn query(&self, known: &[&str]) -> Result<Fields, Problem> {
        Fields::of_query(self.request.query, known)
    }

    pub fn service(&self) -> Result<AccountService, AccountError> {
        Ok(AccountService {
            db: self.node.storage.reached()?.clone(),
            snapshot: self.snapshot.clone(),
            actor: format!("api {}", self.request.peer.to_canonical()),
            now: self.node.gateway.clock.now(),
        })
    }

    /// For a path that takes nothing in its query string. `DELETE ...?dry_run=1` must not delete.
    fn service_without_query(&self) -> Result<AccountService, Problem> {
        self.query(&[])?;
        Ok(self.service()?)
    }

    /// For a reply that says when keys were last used, which this node may know better than the database.
    async fn service_for_keys(&self) -> Result<AccountService, Problem> {
        let service = self.service_without_query()?;
        self.node.save_key_uses().await;
        Ok(service)
    }

    /// Brings the database's changes into this node, so that a change is in force here before its reply is sent.
    async fn apply_changes(&self) {
        self.node.storage.sync(&self.node.gateway).await;
    }

    /// `None` if no Redis is configured.
    fn is_redis_up(&self) -> Option<bool> {
        self.limiter.redis().map(RedisStore::is_up)
    }
}

/// Splits the path before decoding it, so an escaped slash stays inside its segment.
fn path_segments(path: &str) -> Result<Vec<String>, Problem> {
    let decode = |segment| match percent_decode_str(segment).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err(Problem::new(Code::InvalidParameter, "the path is not UTF-8")),
    };
    path.trim_matches('/').split('/').map(decode).collect()
}

fn account_update(body: &Fields) -> Result<AccountUpdate, Problem> {
    Ok(AccountUpdate {
        plan: body.optional("plan")?,
        overrides: body.optional("overrides")?,
        suspended: body.optional("suspended")?,
        starts: body.parsed("starts", parse_day)?,
        attributes: body.optional("attributes")?.unwrap_or_default(),
    })
}

pub(super) fn ok(body: impl Serialize) -> Outcome {
    Ok(AdminReply::json(200, body))
}

/// Gives a short list the shape that all lists have.
pub(super) fn one_page<T>(items: Vec<T>) -> Page<T> {
    Page { items, next: None }
}

fn not_allowed(methods: &'static str) -> Outcome {
    Err(Problem::new(Code::MethodNotAllowed, format!("this path takes {methods}")).with_header("allow", methods))
}
