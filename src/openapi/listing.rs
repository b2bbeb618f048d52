//! Which endpoints the reference lists, and under which tags.

use http::Method;
use indexmap::IndexSet;

use crate::config::{self, RouteName, Segment};
use crate::snapshot::{Endpoint, Snapshot};

/// A stored route's settings as they were written.
pub(super) fn settings<'a>(snapshot: &'a Snapshot, endpoint: &Endpoint) -> Option<&'a config::Route> {
    endpoint.route()?;
    snapshot.config().routes.get(endpoint.at.last_key()?)
}

pub(super) fn is_listed(snapshot: &Snapshot, endpoint: &Endpoint) -> bool {
    match settings(snapshot, endpoint) {
        Some(route) => !route.hidden,
        None => !snapshot.files.is_private(&endpoint.at.key("path")),
    }
}

pub(super) fn endpoints(snapshot: &Snapshot) -> impl Iterator<Item = &Endpoint> {
    snapshot.endpoints.iter().filter(|endpoint| is_listed(snapshot, endpoint))
}

/// Dynamic mode takes GET as well as POST.
pub(super) fn methods(endpoint: &Endpoint) -> impl Iterator<Item = &Method> {
    std::iter::once(&endpoint.name.method).chain(endpoint.route().is_none().then_some(&Method::GET))
}

pub(super) fn summary<'a>(snapshot: &Snapshot, endpoint: &'a Endpoint) -> &'a str {
    let Some(route) = endpoint.route() else { return "Run a GraphQL operation of your own" };
    let summary = route.summary.as_ref().filter(|_| !snapshot.files.is_private(&endpoint.at.key("summary")));
    summary.unwrap_or(&route.operation.name)
}

pub(super) fn tags<'a>(snapshot: &'a Snapshot, endpoint: &'a Endpoint) -> Vec<&'a str> {
    let written = settings(snapshot, endpoint).map_or(&[][..], |route| &route.tags);
    if written.is_empty() || snapshot.files.is_private(&endpoint.at.key("tags")) {
        return vec![first_word(&endpoint.name)];
    }
    let distinct: IndexSet<_> = written.iter().map(|tag| tag.trim()).collect();
    distinct.into_iter().collect()
}

/// The path's first word, after any such as `/api/v1` that all routes may have.
fn first_word(name: &RouteName) -> &str {
    let is_version = |word: &str| word.strip_prefix('v').is_some_and(|number| number.parse::<f32>().is_ok());
    let first = name.segments.iter().find_map(|segment| match segment {
        Segment::Literal(word) if !matches!(word.as_str(), "api" | "rest") && !is_version(word) => Some(word.as_str()),
        _ => None,
    });
    first.unwrap_or("default")
}
