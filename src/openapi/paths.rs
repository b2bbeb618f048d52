//! An operation for each endpoint and method.

use std::collections::HashMap;

use http::Method;
use indexmap::{IndexMap, IndexSet};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::limits::Limits;
use super::markdown::paragraphs;
use super::schema_parts::annotated;
use super::{Builder, access, dynamic};
use crate::config::{ConfigPath, Files, RouteName, Segment};
use crate::snapshot::{Deprecation, Endpoint, EndpointKind, Route};

/// Operations by path and method. They are kept as text, which takes a tenth of the memory.
pub(super) type Paths = IndexMap<String, IndexMap<String, Box<RawValue>>>;

const NOT_IN_PATHS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'?').add(b'<').add(b'>').add(b'\\');

impl<'a> Builder<'a> {
    /// Returns the paths, and the tags that they use.
    pub(super) fn paths(&mut self) -> (Paths, IndexSet<&'a str>) {
        let mut paths = Paths::new();
        let mut tags = IndexSet::new();
        let mut spellings = HashMap::new();
        for endpoint in &self.snapshot.endpoints {
            let mut methods = vec![&endpoint.name.method];
            if let EndpointKind::Dynamic(_) = endpoint.kind {
                if self.snapshot.files.is_private(&endpoint.at.key("path")) {
                    continue;
                }
                methods.push(&Method::GET);
            }
            // OpenAPI forbids two paths that differ only in their parameters' names, so the first one's stand.
            let spelling = *spellings.entry(endpoint.name.pattern()).or_insert(&endpoint.name);
            let item = paths.entry(utf8_percent_encode(&spelling.path(), NOT_IN_PATHS).to_string()).or_default();
            tags.insert(tag(&endpoint.name));
            for method in methods {
                let operation = to_raw_value(&self.operation(endpoint, method, spelling)).expect("keys are strings");
                item.insert(method.as_str().to_lowercase(), operation);
            }
        }
        (paths, tags)
    }

    fn operation(&mut self, endpoint: &Endpoint, method: &Method, spelling: &RouteName) -> Value {
        let limits = Limits::of(self.snapshot, endpoint);
        let mut operation =
            json!({ "operationId": self.operation_id(endpoint, method), "tags": [tag(&endpoint.name)] });
        let about = match &endpoint.kind {
            EndpointKind::Stored(route) => {
                self.add_inputs(&mut operation, endpoint, route, &Vec::from_iter(spelling.parameters()));
                introduce(&mut operation, route, &endpoint.at, &self.snapshot.files)
            }
            EndpointKind::Dynamic(settings) => {
                let (table, bounds) = dynamic::bounds(settings, &limits, &self.snapshot.files);
                operation["summary"] = "Run a GraphQL operation of your own".into();
                operation["x-query-bounds"] = bounds;
                dynamic::add_inputs(&mut operation, method);
                table
            }
        };
        self.add_bound_headers(&mut operation, endpoint);
        operation["description"] =
            paragraphs([Some(about), access::scopes_in_words(endpoint), Some(limits.to_markdown())])
                .trim_start()
                .into();
        operation["security"] = access::security(self.snapshot, endpoint);
        operation["x-rate-limits"] = limits.to_json();
        self.add_responses(&mut operation, endpoint, method, &limits);
        self.add_idempotency(&mut operation, endpoint);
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

/// Adds the summary and any deprecation, and returns the description. That is the route's own, or else the
/// operation's, or else that of the operation's only root field.
fn introduce(operation: &mut Value, route: &Route, at: &ConfigPath, files: &Files) -> String {
    let is_public = |key: &str| !files.is_private(&at.key(key));
    let summary = route.summary.as_ref().filter(|_| is_public("summary"));
    operation["summary"] = summary.unwrap_or(&route.operation.name).as_str().into();

    let description = route.description.as_deref().filter(|_| is_public("description"));
    let description = description.or(route.operation.description.as_deref());
    let roots: Vec<_> = route.typed.iter().flat_map(|typed| typed.operation().root_fields(typed.document())).collect();
    let about = match roots[..] {
        [only] => {
            annotated(json!({}), description.or(only.definition.description.as_deref()), &only.definition.directives)
        }
        _ => json!({ "description": description }),
    };
    if about["deprecated"] == true || route.deprecation.is_some() {
        operation["deprecated"] = true.into();
    }
    let notice = route.deprecation.as_ref().map(|one| add_deprecation(operation, one, &at.key("deprecated"), files));
    let max_cost = route.max_cost.filter(|_| is_public("max_cost"));
    let max_cost = max_cost.map(|max| format!("A call may cost up to {max} points."));
    paragraphs([notice, about["description"].as_str().map(str::to_owned), max_cost])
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

/// The path's first word, after any such as `/api/v1` that all routes may have.
fn tag(name: &RouteName) -> &str {
    let is_version = |word: &str| word.strip_prefix('v').is_some_and(|number| number.parse::<f32>().is_ok());
    let first = name.segments.iter().find_map(|segment| match segment {
        Segment::Literal(word) if !matches!(word.as_str(), "api" | "rest") && !is_version(word) => Some(word.as_str()),
        _ => None,
    });
    first.unwrap_or("default")
}
