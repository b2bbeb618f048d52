//! Every path of the admin API.

use std::net::IpAddr;

use actix_web::http::Method;
use actix_web::http::header::{ACCEPT, ALLOW, CONTENT_DISPOSITION, HeaderValue, LOCATION};
use actix_web::web::Payload;
use actix_web::{HttpRequest, HttpResponse};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::input::{Fields, segments};
use super::{Api, problem};
use crate::admin::counters::CounterSelection;
use crate::admin::error::{Code, Error, Result};
use crate::admin::{Change, Desk, Format, metrics, parse_expiry, parse_moment, status};
use crate::db::{Page, UsageFilter};
use crate::limit::RedisStore;

struct Call<'a> {
    api: &'a Api,
    request: &'a HttpRequest,
}

pub(super) async fn answer(api: &Api, request: &HttpRequest, body: Payload) -> Result<HttpResponse> {
    let (call, node, snapshot) = (Call { api, request }, &api.node, api.node.gateway.snapshot());
    let path = segments(request.path())?;
    let path: Vec<_> = path.iter().map(String::as_str).collect();
    let method = if request.method() == Method::HEAD { "GET" } else { request.method().as_str() };
    let is_redis_up = api.limiter().redis().map(RedisStore::is_up);
    match (&path[..], method) {
        (["accounts"], "GET") => {
            let query = call.query(&["search", "cursor", "limit"])?;
            let (cursor, size) = query.page()?;
            ok(call.desk()?.accounts(query.text("search").unwrap_or(""), cursor, size).await?)
        }
        (["accounts"], "POST") => call.create_account(body).await,
        (["accounts"], _) => Ok(not_allowed("GET, POST")),

        (["accounts", name], "GET") => ok(call.plain_desk()?.account(name).await?),
        (["accounts", name], "PATCH") => call.update_account(name, body).await,
        (["accounts", name], "DELETE") => call.gone(call.plain_desk()?.delete_account(name)).await,
        (["accounts", _], _) => Ok(not_allowed("GET, PATCH, DELETE")),

        (["accounts", name, "keys"], "GET") => ok(whole(call.plain_desk()?.keys(name).await?)),
        (["accounts", name, "keys"], "POST") => call.create_key(name, body).await,
        (["accounts", _, "keys"], _) => Ok(not_allowed("GET, POST")),
        (["accounts", name, "keys", id], "DELETE") => call.gone(call.plain_desk()?.revoke_key(name, id)).await,
        (["accounts", _, "keys", _], _) => Ok(not_allowed("DELETE")),

        (["accounts", name, "counters"], "GET" | "DELETE") => {
            let query = call.query(&["name", "address", "plan"])?;
            let find = || CounterSelection::account(node, &snapshot, name, query.text("plan"));
            // It may have been created elsewhere a moment ago.
            if find().is_err() {
                node.storage.sync(&node.gateway).await;
            }
            let whose = find()?;
            call.counters(whose.at(query.parsed("address", parse_address)?), &query).await
        }
        (["addresses", address, "counters"], "GET" | "DELETE") => {
            let address = parse_address(address).map_err(|problem| Error::invalid("address", problem))?;
            call.counters(CounterSelection::address(&snapshot, address), &call.query(&["name"])?).await
        }
        (["logins", name, "counters"], "GET" | "DELETE") => {
            let query = call.query(&["name", "address"])?;
            call.counters(CounterSelection::login(&snapshot, name).at(query.parsed("address", parse_address)?), &query)
                .await
        }
        (["accounts" | "addresses" | "logins", _, "counters"], _) => Ok(not_allowed("GET, DELETE")),

        (["accounts", name, "usage"], "GET") => call.usage(Some(name)).await,
        (["usage"], "GET") => call.usage(None).await,
        (["audit"], "GET") => {
            let query = call.query(&["cursor", "limit"])?;
            let (cursor, size) = query.page()?;
            ok(call.desk()?.audit_log(cursor, size).await?)
        }
        (["routes"], "GET") => ok(call
            .query(&["cursor", "limit"])?
            .page()
            .and_then(|(cursor, size)| status::routes(&snapshot, cursor, size))?),
        (["status"], "GET") => ok(status::status(node, is_redis_up)),
        (["stats"], "GET") => ok(status::stats(node)),
        (["metrics"], "GET") => {
            Ok(HttpResponse::Ok().content_type(metrics::CONTENT_TYPE).body(metrics::scrape(node.clone(), is_redis_up)))
        }
        (["accounts", _, "usage"] | ["usage" | "audit" | "routes" | "status" | "stats" | "metrics"], _) => {
            Ok(not_allowed("GET"))
        }
        _ => Err(Code::RouteNotFound.because(
            "the admin API has no such path; it has /accounts, /addresses/{address}/counters, /logins/{name}/counters, \
             /usage, /audit, /routes, /status, /stats and /metrics",
        )),
    }
}

impl Call<'_> {
    fn query(&self, known: &[&str]) -> Result<Fields> {
        Fields::of_query(self.request.query_string(), known)
    }

    fn desk(&self) -> Result<Desk> {
        let actor = self.request.peer_addr().map_or("api".into(), |peer| format!("api {}", peer.ip().to_canonical()));
        Desk::of_node(&self.api.node, actor)
    }

    /// For a call that takes nothing in its query string.
    fn plain_desk(&self) -> Result<Desk> {
        self.query(&[])?;
        self.desk()
    }

    /// Makes a change, and has it in force on this node before the reply.
    async fn change<T>(&self, change: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = change.await?;
        self.api.node.storage.sync(&self.api.node.gateway).await;
        Ok(outcome)
    }

    async fn gone(&self, removal: impl Future<Output = Result<()>>) -> Result<HttpResponse> {
        self.change(removal).await.map(|()| HttpResponse::NoContent().finish())
    }

    async fn create_account(&self, body: Payload) -> Result<HttpResponse> {
        let body = Fields::of_body(body, &["name", "plan", "overrides"]).await?;
        let (name, plan): (String, String) = (body.required("name")?, body.required("plan")?);
        let account = self.change(self.plain_desk()?.create_account(&name, &plan, body.optional("overrides")?)).await?;
        let location = format!("/accounts/{}", utf8_percent_encode(&name, NON_ALPHANUMERIC));
        Ok(HttpResponse::Created().insert_header((LOCATION, location)).json(account))
    }

    async fn update_account(&self, name: &str, body: Payload) -> Result<HttpResponse> {
        let body = Fields::of_body(body, &["plan", "overrides", "suspended"]).await?;
        let (plan, overrides) = (body.optional("plan")?, body.optional("overrides")?);
        let change = Change { plan, overrides, suspended: body.optional("suspended")? };
        ok(self.change(self.plain_desk()?.update_account(name, change)).await?)
    }

    async fn create_key(&self, account: &str, body: Payload) -> Result<HttpResponse> {
        let (body, desk) = (Fields::of_body(body, &["expires_at"]).await?, self.plain_desk()?);
        let expires_at = body.parsed("expires_at", |text| parse_expiry(text, desk.now))?;
        Ok(HttpResponse::Created().json(self.change(desk.create_key(account, expires_at)).await?))
    }

    /// A reset replies with the counters as it left them.
    async fn counters(&self, whose: CounterSelection<'_>, query: &Fields) -> Result<HttpResponse> {
        let (limiter, whose) = (self.api.limiter(), whose.only(query.text("name"))?);
        if self.request.method() == Method::DELETE {
            whose.reset(&self.api.node, &limiter, self.desk()?.stamp()).await?;
        }
        ok(whole(whose.read(&limiter).await?))
    }

    /// Everything, unless a page is asked for: a bill must not be made from the first hundred rows.
    async fn usage(&self, account: Option<&str>) -> Result<HttpResponse> {
        let query = self.query(&["from", "to", "format", "cursor", "limit"])?;
        let (from, to) = (query.parsed("from", parse_moment)?, query.parsed("to", parse_moment)?);
        let (filter, desk) = (UsageFilter { account: account.map(str::to_owned), from, to }, self.desk()?);
        let accepts_csv =
            self.request.headers().get(ACCEPT).is_some_and(|types| types.as_bytes().starts_with(b"text/csv"));
        let is_paged = query.text("cursor").or(query.text("limit")).is_some();
        self.api.node.storage.flush(&self.api.node.gateway).await;
        match (query.text("format").unwrap_or(if accepts_csv { "csv" } else { "json" }), is_paged) {
            ("json", true) => {
                let (cursor, size) = query.page()?;
                ok(desk.usage(&filter, cursor, size).await?)
            }
            ("json", false) => Ok(HttpResponse::Ok()
                .content_type("application/json")
                .streaming(desk.export(filter, Format::Json).await?)),
            ("csv", false) => Ok(HttpResponse::Ok()
                .content_type("text/csv; charset=utf-8")
                .insert_header((CONTENT_DISPOSITION, r#"attachment; filename="usage.csv""#))
                .streaming(desk.export(filter, Format::Csv).await?)),
            ("csv", true) => Err(Error::invalid("format", "CSV has no pages; narrow it with `from` and `to`")),
            _ => Err(Error::invalid("format", "expected `json` or `csv`")),
        }
    }
}

fn ok(body: impl Serialize) -> Result<HttpResponse> {
    Ok(HttpResponse::Ok().json(body))
}

/// A short list, in the shape that all lists have.
fn whole<T>(items: Vec<T>) -> Page<T> {
    Page { items, next: None }
}

fn not_allowed(methods: &'static str) -> HttpResponse {
    let mut response = problem(Code::MethodNotAllowed.because(format!("this path takes {methods}")));
    response.headers_mut().insert(ALLOW, HeaderValue::from_static(methods));
    response
}

fn parse_address(text: &str) -> std::result::Result<IpAddr, String> {
    text.trim_matches(['[', ']']).parse().map_err(|_| "expected an IPv4 or IPv6 address".into())
}
