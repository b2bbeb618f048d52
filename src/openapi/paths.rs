//! An operation for each endpoint and method.

use std::collections::HashMap;

use http::Method;
use indexmap::{IndexMap, IndexSet};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::limits::Limits;
use super::markdown::paragraphs;
use super::types::annotated;
use super::{Builder, access, dynamic};
use crate::config::{RouteName, Segment};
use crate::snapshot::{Endpoint, EndpointKind, Route};

/// Operations by path and method. They are kept as text, which takes a tenth of the memory.
pub(super) type Paths = IndexMap<String, IndexMap<String, Box<RawValue>>>;

const NOT_IN_PATHS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'?').add(b'<').add(b'>').add(b'\\');

impl<'a> Builder<'a> {
    /// With the tags that they use.
    pub(super) fn paths(&mut self) -> (Paths, IndexSet<&'a str>) {
        let (mut paths, mut tags, mut spellings) = (Paths::new(), IndexSet::new(), HashMap::new());
        for endpoint in &self.snapshot.endpoints {
            // OpenAPI forbids two paths that differ only in their parameters' names, so the first one's stand.
            let spelling = *spellings.entry(endpoint.name.pattern()).or_insert(&endpoint.name);
            let item = paths.entry(utf8_percent_encode(&spelling.path(), NOT_IN_PATHS).to_string()).or_default();
            tags.insert(tag(&endpoint.name));
            for method in
                std::iter::once(&endpoint.name.method).chain(endpoint.route().is_none().then_some(&Method::GET))
            {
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
                introduce(&mut operation, route)
            }
            EndpointKind::Dynamic(settings) => {
                let (table, bounds) = dynamic::bounds(settings, &limits);
                operation["summary"] = "Run a GraphQL operation of your own".into();
                operation["x-query-bounds"] = bounds;
                dynamic::add_inputs(&mut operation, method);
                table
            }
        };
        operation["description"] = paragraphs([Some(about), Some(limits.to_markdown())]).trim_start().into();
        operation["security"] = access::security(self.snapshot, endpoint);
        operation["x-rate-limits"] = limits.to_json();
        self.add_responses(&mut operation, endpoint, &limits);
        self.add_idempotency(&mut operation, endpoint);
        operation
    }

    /// The operation's name. Later routes with that operation add their method and path.
    fn operation_id(&mut self, endpoint: &Endpoint, method: &Method) -> String {
        let name = endpoint.route().map_or("Graphql", |route| &route.operation.name);
        let route = format!("{method}{}", endpoint.name.path()).to_lowercase().replace(['{', '}'], "");
        let wish = if self.operation_ids.is_taken(name) { &format!("{name}_{route}") } else { name };
        self.operation_ids.take(wish)
    }
}

/// Adds the summary and any deprecation, and returns the description. Where the route's author wrote none, an
/// operation with one root field has that field's.
fn introduce(operation: &mut Value, route: &Route) -> String {
    let roots: Vec<_> = route.typed.iter().flat_map(|typed| typed.operation().root_fields(typed.document())).collect();
    let own = route.operation.description.as_deref();
    let about = match roots[..] {
        [only] => annotated(json!({}), own.or(only.definition.description.as_deref()), &only.definition.directives),
        _ => json!({ "description": own }),
    };
    operation["summary"] = route.summary.as_ref().unwrap_or(&route.operation.name).as_str().into();
    if about["deprecated"] == true {
        operation["deprecated"] = true.into();
    }
    let max_cost = route.max_cost.map(|max| format!("A call may cost up to {max} points."));
    paragraphs([about["description"].as_str().map(str::to_owned), max_cost])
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
