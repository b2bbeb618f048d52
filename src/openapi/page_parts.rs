//! The document in parts, for the page. With thousands of routes, the whole takes too long to make and to load.

use bytes::Bytes;
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Value, json};

use super::paths::Paths;
use super::{Builder, access, introduction, listing, self_service, to_json};
use crate::snapshot::{Endpoint, Snapshot};

/// The document without its routes' operations, and a list of those routes.
#[derive(Serialize)]
struct Outline<'a> {
    info: Value,
    paths: Paths,
    components: Value,
    #[serde(rename = "x-routes")]
    routes: Vec<Entry<'a>>,
    #[serde(rename = "x-account-path", skip_serializing_if = "Option::is_none")]
    account_path: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    method: &'a str,
    path: String,
    summary: &'a str,
    tags: Vec<&'a str>,
    is_public: bool,
    part: &'a str,
}

/// The endpoint's key in the configuration, which means the same after a reload.
fn part_name(endpoint: &Endpoint) -> &str {
    endpoint.at.last_key().unwrap_or_default()
}

pub fn outline(snapshot: &Snapshot) -> Bytes {
    let mut routes = Vec::new();
    for endpoint in listing::endpoints(snapshot) {
        routes.extend(listing::methods(endpoint).map(|method| Entry {
            method: method.as_str(),
            path: endpoint.name.path(),
            summary: listing::summary(snapshot, endpoint),
            tags: listing::tags(snapshot, endpoint),
            is_public: access::serves_anonymous(snapshot, endpoint),
            part: part_name(endpoint),
        }));
    }
    let mut builder = Builder::new(snapshot);
    let mut paths = Paths::new();
    builder.add_self_service(&mut paths, &mut IndexSet::new());
    to_json(&Outline {
        info: introduction::info(snapshot),
        paths,
        components: builder.into_components(),
        routes,
        account_path: self_service::published(snapshot).map(|service| service.path.as_str()),
    })
}

/// The index of the endpoint that the outline lists with this `part`. A hidden one is not found.
pub fn find_route(snapshot: &Snapshot, part: &str) -> Option<usize> {
    let index = snapshot.endpoints.iter().position(|endpoint| part_name(endpoint) == part)?;
    listing::is_listed(snapshot, &snapshot.endpoints[index]).then_some(index)
}

/// One endpoint's path, and the components that it refers to.
pub fn route_part(snapshot: &Snapshot, endpoint: &Endpoint) -> Bytes {
    let mut builder = Builder::new(snapshot);
    let (paths, _) = builder.paths(std::iter::once(endpoint));
    to_json(&json!({ "paths": paths, "components": builder.into_components() }))
}
