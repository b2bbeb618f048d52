//! The paths at which callers see and manage their own account.

use indexmap::IndexSet;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::errors::Format;
use super::paths::Paths;
use super::schema_parts::nullable;
use super::{Builder, examples, failures};
use crate::accounts::AccountError;
use crate::config::ConfigPath;
use crate::problem::{Code, Problem};
use crate::snapshot::{SelfService, Snapshot};

const TAG: &str = "Your account";
const ONLY_UNSCOPED: &str = "This needs an API key without scopes.";

/// `None` if self-service is off, or its path is private.
pub(super) fn published(snapshot: &Snapshot) -> Option<&SelfService> {
    let is_private = snapshot.files.is_private(&ConfigPath::root().key("self_service").key("path"));
    snapshot.self_service.as_ref().filter(|_| !is_private)
}

impl<'a> Builder<'a> {
    pub(super) fn add_self_service(&mut self, paths: &mut Paths, tags: &mut IndexSet<&'a str>) {
        let Some(service) = published(self.snapshot) else { return };
        let mut operations = vec![("", "get", "GetOwnAccount", account()), ("/usage", "get", "GetOwnUsage", usage())];
        if service.max_keys.is_some() {
            operations.push(("/keys", "get", "ListOwnKeys", list_keys()));
            operations.push(("/keys", "post", "CreateOwnKey", create_key()));
            operations.push(("/keys/{id}", "delete", "RevokeOwnKey", revoke_key()));
        }
        tags.insert(TAG);
        for (suffix, method, id, mut operation) in operations {
            operation["operationId"] = self.operation_ids.take(id).into();
            operation["tags"] = json!([TAG]);
            let takes_tokens = self.snapshot.callers.tokens.is_some() && !suffix.starts_with("/keys");
            operation["security"] =
                if takes_tokens { json!([{ "apiKey": [] }, { "bearer": [] }]) } else { json!([{ "apiKey": [] }]) };
            for (status, response) in self.errors(problems(suffix, method, &service.limit.name), Format::Problem) {
                operation["responses"][status] = response;
            }
            operation["responses"]["default"] = self.other_errors(Format::Problem);
            examples::add_to_inputs(&mut operation, &self.components);
            let item = paths.entry(format!("{}{suffix}", service.path)).or_default();
            item.insert(method.to_owned(), to_raw_value(&operation).expect("keys are strings"));
        }
    }
}

fn problems(suffix: &str, method: &str, limit: &str) -> Vec<Problem> {
    let mut problems = Vec::from(failures::of_credentials());
    problems.push(failures::rate_limited(limit));
    if !suffix.is_empty() {
        problems.push(Problem::new(Code::DatabaseUnavailable, "your account cannot be read or changed at the moment"));
    }
    if suffix == "/usage" {
        let detail =
            "this is too much usage for one reply; narrow it with `from` and `to`, or ask for pages with `limit`";
        problems.push(Problem::new(Code::BadRequest, detail));
    }
    if suffix.starts_with("/keys") {
        problems.push(Problem::new(Code::InsufficientScope, "only an API key without scopes can manage keys"));
    }
    if method != "get" {
        problems.push(AccountError::KeysAreInYaml.into());
    }
    if method == "post" {
        problems.push(Problem::new(Code::TooManyKeys, "an account can have at most 10 keys; revoke one first"));
    }
    if method == "delete" {
        problems.push(AccountError::NoKey { account: "acme".into() }.into());
    }
    problems
}

fn account() -> Value {
    let limit = object(json!({
        "name": text("The limit's name."),
        "route": nullable(text("The route, if the limit is that route's own.")),
        "unit": { "enum": ["requests", "cost"] },
        "limit": count("The whole allowance."),
        "remaining": count("What is left of it."),
        "reset": count("Seconds until the whole allowance is available again."),
    }));
    let account = object(json!({
        "name": text("The account's name."),
        "plan": nullable(text("The account's plan.")),
        "limits": { "type": "array", "items": limit },
    }));
    json!({
        "summary": "See your plan, and what is left of each limit",
        "description": "This uses no quota, and works when yours is spent.",
        "responses": { "200": success(account) },
    })
}

fn usage() -> Value {
    let row = object(json!({
        "hour": time("The start of the hour."),
        "account": text("The account's name."),
        "route": text("The method and path."),
        "calls": count("All calls."),
        "refusals": count("Calls that a limit refused."),
        "errors": count("Other calls with a status of 400 or more."),
        "cost": count("Cost points charged."),
        "busiest_minute": count("The most calls in one minute."),
        "billed": nullable(count("Calls that count against a quota.")),
    }));
    let period = object(json!({
        "account": text("The account's name."),
        "quota": text("The quota's name."),
        "route": text("The route, if the quota is that route's own; otherwise empty."),
        "start": time("The start of the period."),
        "end": time("The start of the next period."),
        "plan": text("The account's plan at its last call in the period."),
        "included": count("The calls that the plan includes."),
        "used": count("The calls that the quota counted."),
        "overage": count("The calls beyond those included."),
    }));
    let mut reply = success(page_of(json!({ "oneOf": [row, period] })));
    reply["content"]["text/csv"] = json!({ "schema": { "type": "string" } });
    let query = |name: &str, schema: Value| json!({ "name": name, "in": "query", "schema": schema });
    json!({
        "summary": "List your usage by hour and route, or by period and quota",
        "parameters": [
            query("from", text("The first hour to include, as in 2030-01, 2030-01-15 or 2030-01-15T09:00:00Z.")),
            query("to", text("The first hour to leave out.")),
            query("by", json!({ "enum": ["hour", "period"], "default": "hour" })),
            query("format", json!({ "enum": ["json", "csv"] })),
            query("limit", json!({ "type": "integer", "minimum": 1, "maximum": crate::db::MAX_PAGE_SIZE })),
            query("cursor", text("The `next` of an earlier page.")),
        ],
        "responses": { "200": reply },
    })
}

fn key_properties() -> Value {
    json!({
        "id": text("Identifies the key."),
        "name": nullable(text("What the key is for.")),
        "prefix": nullable(text("The first characters of the key.")),
        "scopes": nullable(scopes()),
        "created_at": nullable(time("When the key was made.")),
        "expires_at": nullable(time("When the key stops working.")),
        "expired": { "type": "boolean" },
        "last_used_at": nullable(time("When the key was last used, to within a minute.")),
    })
}

fn scopes() -> Value {
    let description = "`read`, `write`, or scopes that routes list. A key without scopes may do all that its plan may.";
    json!({ "type": "array", "items": { "type": "string" }, "minItems": 1, "description": description })
}

fn list_keys() -> Value {
    json!({
        "summary": "List your API keys",
        "description": ONLY_UNSCOPED,
        "responses": { "200": success(page_of(object(key_properties()))) },
    })
}

fn create_key() -> Value {
    let settings = json!({
        "type": "object",
        "properties": {
            "name": text("What the key is for."),
            "scopes": scopes(),
            "expires_at": text("A time, or a span such as `90days`. By default, and at the latest, when your own key expires."),
        },
        "additionalProperties": false,
    });
    let mut issued = key_properties();
    issued["key"] = text("The key itself. It is never shown again.");
    json!({
        "summary": "Create an API key",
        "description": ONLY_UNSCOPED,
        "requestBody": { "content": { "application/json": { "schema": settings } } },
        "responses": { "201": success(object(issued)) },
    })
}

fn revoke_key() -> Value {
    json!({
        "summary": "Revoke an API key",
        "description": ONLY_UNSCOPED,
        "parameters": [{ "name": "id", "in": "path", "required": true, "schema": text("The key's id.") }],
        "responses": { "204": { "description": "The key is revoked." } },
    })
}

fn success(schema: Value) -> Value {
    json!({ "description": "Success.", "content": { "application/json": { "schema": schema } } })
}

fn page_of(item: Value) -> Value {
    let next = nullable(text("Pass this as `cursor` to get the next page. It is null on the last page."));
    object(json!({ "items": { "type": "array", "items": item }, "next": next }))
}

/// An object that always has all of these properties.
fn object(properties: Value) -> Value {
    let names = Vec::from_iter(properties.as_object().into_iter().flat_map(|properties| properties.keys()));
    json!({ "type": "object", "properties": properties, "required": names })
}

fn text(description: &str) -> Value {
    json!({ "type": "string", "description": description })
}

fn time(description: &str) -> Value {
    json!({ "type": "string", "format": "date-time", "description": description })
}

fn count(description: &str) -> Value {
    json!({ "type": "integer", "description": description })
}
