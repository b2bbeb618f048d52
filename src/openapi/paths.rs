//! An operation for each endpoint and method.

use std::collections::HashMap;
use std::sync::LazyLock;

use http::Method;
use indexmap::{IndexMap, IndexSet};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use regex::Regex;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::limits::Limits;
use super::markdown::paragraphs;
use super::schema_parts::annotated;
use super::{Builder, access, cost, dynamic, examples, listing};
use crate::config::{ConfigPath, Files, RouteName};
use crate::snapshot::{Deprecation, Endpoint, EndpointKind, Route};

/// Operations by path and method. They are kept as text, which takes a tenth of the memory.
pub(super) type Paths = IndexMap<String, IndexMap<String, Box<RawValue>>>;

const NOT_IN_PATHS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'?').add(b'<').add(b'>').add(b'\\');

impl<'a> Builder<'a> {
    /// Returns the paths, and the tags that they use.
    pub(super) fn paths(&mut self, endpoints: impl Iterator<Item = &'a Endpoint>) -> (Paths, IndexSet<&'a str>) {
        let mut paths = Paths::new();
        let mut tags = IndexSet::new();
        let mut spellings = HashMap::new();
        for endpoint in endpoints {
            // OpenAPI forbids two paths that differ only in their parameters' names, so the first one's stand.
            let spelling = *spellings.entry(endpoint.name.pattern()).or_insert(&endpoint.name);
            let item = paths.entry(utf8_percent_encode(&spelling.path(), NOT_IN_PATHS).to_string()).or_default();
            tags.extend(listing::tags(self.snapshot, endpoint));
            for method in listing::methods(endpoint) {
                let operation = to_raw_value(&self.operation(endpoint, method, spelling)).expect("keys are strings");
                item.insert(method.as_str().to_lowercase(), operation);
            }
        }
        (paths, tags)
    }

    fn operation(&mut self, endpoint: &Endpoint, method: &Method, spelling: &RouteName) -> Value {
        let limits = Limits::of(self.snapshot, endpoint);
        let mut operation = json!({
            "operationId": self.operation_id(endpoint, method),
            "tags": listing::tags(self.snapshot, endpoint),
            "summary": listing::summary(self.snapshot, endpoint),
        });
        let about = match &endpoint.kind {
            EndpointKind::Stored(route) => {
                self.add_inputs(&mut operation, endpoint, route, &Vec::from_iter(spelling.parameters()));
                introduce(&mut operation, route, &endpoint.at, &self.snapshot.files)
            }
            EndpointKind::Dynamic(settings) => {
                let (table, bounds) = dynamic::bounds(settings, &limits, &self.snapshot.files);
                operation["x-query-bounds"] = bounds;
                dynamic::add_inputs(&mut operation, method);
                table
            }
        };
        self.add_bound_headers(&mut operation, endpoint);
        let scopes = access::scopes_in_words(self.snapshot, endpoint);
        let cost = cost::of_route(self.snapshot, endpoint, &limits);
        let description = paragraphs([Some(about), scopes, cost, Some(limits.to_markdown())]);
        operation["description"] = description.trim_start().into();
        operation["security"] = access::security(self.snapshot, endpoint);
        operation["x-rate-limits"] = limits.to_json();
        self.add_responses(&mut operation, endpoint, method, &limits);
        self.add_idempotency(&mut operation, endpoint);
        examples::add_to_inputs(&mut operation, &self.components);
        operation
    }

    /// The operation's name. Later routes with that operation add their method and path.
    fn operation_id(&mut self, endpoint: &Endpoint, method: &Method) -> String {
        let name = endpoint.route().map_or("Graphql", |route| &route.operation.name);
        let route = format!("{method}{}", endpoint.name.path()).to_lowercase().replace(['{', '}'], "");
        let preferred = if self.operation_ids.is_taken(name) { &format!("{name}_{route}") } else { name };
        self.operation_ids.take(preferred)
    }
}

/// Adds any deprecation, and returns the description. That is the route's own, or else the operation's, or else that
/// of the operation's only root field.
fn introduce(operation: &mut Value, route: &Route, at: &ConfigPath, files: &Files) -> String {
    let roots: Vec<_> = route.typed.iter().flat_map(|typed| typed.operation().root_fields(typed.document())).collect();
    let only_root = if let [only] = roots[..] { Some(&only.definition) } else { None };
    let of_graphql = route.operation.description.as_deref().or(only_root.and_then(|root| root.description.as_deref()));
    let own = route.description.clone().filter(|_| !files.is_private(&at.key("description")));
    let description = own.or_else(|| Some(with_status_for_null(of_graphql?, route, at, files)));
    let about = match only_root {
        Some(root) => annotated(json!({}), description.as_deref(), &root.directives),
        None => json!({ "description": description }),
    };
    if about["deprecated"] == true || route.deprecation.is_some() {
        operation["deprecated"] = true.into();
    }
    let notice = route.deprecation.as_ref().map(|one| add_deprecation(operation, one, &at.key("deprecated"), files));
    paragraphs([notice, about["description"].as_str().map(str::to_owned)])
}

/// A GraphQL description says "or null" where the route answers with a status.
fn with_status_for_null(description: &str, route: &Route, at: &ConfigPath, files: &Files) -> String {
    static NULL_RESULT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)(?<lead>\b(?:or|returns?|otherwise) )(?:`null`|null\b)|(?<start>^|[.;] )`?null`?(?<condition> (?:if|when)\b)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    if route.select.is_none() || route.passes_through || route.null_status == route.status {
        return description.to_owned();
    }
    let is_private = files.is_private(&at.key("null_status"));
    let status = if is_private { "another status".to_owned() } else { route.null_status.to_string() };
    NULL_RESULT.replace_all(description, format!("${{lead}}${{start}}{status}${{condition}}")).into_owned()
}

/// Adds `x-sunset`, which OpenAPI diff tools read, and returns a notice for people.
fn add_deprecation(operation: &mut Value, deprecation: &Deprecation, at: &ConfigPath, files: &Files) -> String {
    let settings = &deprecation.settings;
    let is_public = |key: &str| !files.is_private(&at.key(key));
    let mut notice = String::from("**Deprecated**");
    if is_public("since") {
        notice += &format!(" as of {}", settings.since.0.strftime("%F"));
    }
    notice.push('.');
    if let Some(sunset) = settings.sunset.filter(|_| is_public("sunset")) {
        let day = sunset.0.strftime("%F").to_string();
        notice += &format!(" It is expected to stop working on {day}.");
        operation["x-sunset"] = day.into();
    }
    if let Some(link) = Deprecation::link(settings).filter(|_| is_public("link")) {
        notice += &format!(" See [what to use instead](<{link}>).");
    }
    notice
}
