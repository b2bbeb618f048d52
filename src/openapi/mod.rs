//! The OpenAPI 3.1 document of a snapshot, and a page to read it in: <https://spec.openapis.org/oas/v3.1.1>
//!
//! Anyone may read both, so they are made of endpoints, plans and schemas only. A value that is written
//! with `${NAME}` may be a secret: ask `Files::is_private` before you publish any value from the configuration.

mod access;
mod components;
mod dynamic;
mod errors;
mod headers;
mod idempotency;
mod limits;
mod lists;
mod markdown;
mod names;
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
use self::paths::Paths;
use self::reply::Shapes;
use crate::snapshot::Snapshot;

const INTRODUCTION: &str = "Each route lists its limits for each plan. A call must pass all of its plan's limits. \
    A limit on calls of a day or longer is a quota: a 304, a 5xx or a replayed reply does not use it up. \
    After a 429 or a 503, wait for as many seconds as `Retry-After` says.";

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

/// As JSON. With many routes this takes long enough to keep off a thread that serves calls.
pub fn document(snapshot: &Snapshot) -> Bytes {
    let components = Components::new(&errors::SCHEMA_NAMES);
    let mut builder = Builder { snapshot, components, shapes: Shapes::default(), operation_ids: Names::default() };
    let (mut paths, mut tags) = builder.paths();
    builder.add_self_service(&mut paths, &mut tags);
    let mut components = builder.components.into_json();
    components["securitySchemes"] = access::schemes(snapshot);
    let document = Document {
        openapi: "3.1.0",
        info: json!({ "title": "REST API", "version": "1", "description": INTRODUCTION }),
        // Relative to the document, so it holds behind a proxy that adds a path prefix.
        servers: json!([{ "url": "." }]),
        tags: tags.into_iter().map(|name| json!({ "name": name })).collect(),
        paths,
        components,
    };
    serde_json::to_vec(&document).expect("keys are strings").into_boxed_slice().into()
}
