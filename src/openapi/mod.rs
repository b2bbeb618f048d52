//! The OpenAPI 3.1 document of a snapshot, and a page to read it in: <https://spec.openapis.org/oas/v3.1.1>
//!
//! Anyone may read both, so they are made of endpoints, plans and schemas only. A value that is written
//! with `${NAME}` may be a secret: ask `Files::is_private` before you publish any value from the configuration.

mod access;
mod components;
mod cost;
mod dynamic;
mod errors;
mod examples;
mod failures;
mod headers;
mod idempotency;
mod introduction;
mod limits;
mod listing;
mod lists;
mod markdown;
mod names;
mod page_parts;
mod parameters;
mod paths;
mod reply;
mod responses;
mod rules;
mod schema_parts;
mod selections;
mod self_service;
mod types;
pub mod viewer;

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

use self::components::Components;
use self::names::Names;
pub use self::page_parts::{find_route, outline, route_part};
use self::paths::Paths;
use self::reply::Shapes;
use crate::snapshot::Snapshot;

#[derive(Serialize)]
struct Document {
    openapi: &'static str,
    info: Value,
    servers: Value,
    tags: Vec<Value>,
    paths: Paths,
    components: Value,
}

/// Holds what the operations of one document share.
struct Builder<'a> {
    snapshot: &'a Snapshot,
    components: Components,
    shapes: Shapes,
    operation_ids: Names,
}

impl<'a> Builder<'a> {
    fn new(snapshot: &'a Snapshot) -> Self {
        let components = Components::new(&errors::SCHEMA_NAMES);
        Self { snapshot, components, shapes: Shapes::default(), operation_ids: Names::default() }
    }

    fn into_components(self) -> Value {
        let mut components = self.components.into_json();
        components["securitySchemes"] = access::schemes(self.snapshot);
        components
    }
}

/// As JSON. With many routes this takes long enough to keep off a thread that serves calls.
pub fn document(snapshot: &Snapshot) -> Bytes {
    let mut builder = Builder::new(snapshot);
    let (mut paths, mut tags) = builder.paths(listing::endpoints(snapshot));
    builder.add_self_service(&mut paths, &mut tags);
    to_json(&Document {
        openapi: "3.1.0",
        info: introduction::info(snapshot),
        // Relative to the document, so it holds behind a proxy that adds a path prefix.
        servers: json!([{ "url": "." }]),
        tags: tags.into_iter().map(|name| json!({ "name": name })).collect(),
        paths,
        components: builder.into_components(),
    })
}

fn to_json(document: &impl Serialize) -> Bytes {
    serde_json::to_vec(document).expect("keys are strings").into_boxed_slice().into()
}
