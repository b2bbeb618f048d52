//! Who may call an endpoint.

use serde_json::{Value, json};

use crate::config::Source;
use crate::graphql::Kind;
use crate::snapshot::{Endpoint, Plan, Snapshot, scopes_allowing};

pub(super) fn schemes(snapshot: &Snapshot) -> Value {
    let header = &snapshot.config().auth.key_header.written;
    let mut schemes = json!({ "apiKey": { "type": "apiKey", "in": "header", "name": header } });
    if snapshot.callers.tokens.is_some() {
        schemes["bearer"] = json!({ "type": "http", "scheme": "bearer", "bearerFormat": "JWT" });
    }
    schemes
}

/// The ways to be let in. An empty one stands for no credential.
pub(super) fn security(snapshot: &Snapshot, endpoint: &Endpoint) -> Value {
    let has_tokens = snapshot.callers.tokens.is_some();
    let needs_token = has_tokens && needed_sources(endpoint, false).any(|source| matches!(source, Source::Claim(_)));
    let ways = [
        (!needs_token).then(|| json!({ "apiKey": [] })),
        has_tokens.then(|| json!({ "bearer": [] })),
        serves_anonymous(snapshot, endpoint).then(|| json!({})),
    ];
    ways.into_iter().flatten().collect()
}

/// The plans whose callers are served, apart from hidden ones. `None` stands for callers who have no plan.
pub(super) fn plans<'a>(snapshot: &'a Snapshot, endpoint: &'a Endpoint) -> Vec<Option<&'a Plan>> {
    let is_served = |plan: &Plan| plan.name != "anonymous" || serves_anonymous(snapshot, endpoint);
    let is_shown = |plan: &Plan| is_served(plan) && !is_hidden(snapshot, plan);
    endpoint.plans(&snapshot.limits).filter(|plan| plan.is_none_or(is_shown)).collect()
}

pub(super) fn is_hidden(snapshot: &Snapshot, plan: &Plan) -> bool {
    snapshot.config().plans.get(&plan.name).is_some_and(|settings| settings.hidden)
}

pub(super) fn serves_anonymous(snapshot: &Snapshot, endpoint: &Endpoint) -> bool {
    let plan = snapshot.limits.plans.get("anonymous").map(|plan| plan.name.as_str());
    let is_lacking = |source: &Source| match source {
        Source::Account | Source::Attribute(_) | Source::Claim(_) => true,
        Source::Plan => plan.is_none(),
        Source::Ip | Source::Header(_) | Source::Body => false,
    };
    endpoint.public && endpoint.allows(plan) && !needed_sources(endpoint, true).any(is_lacking)
}

/// The sources that a call is refused without, even on a public route.
fn needed_sources(endpoint: &Endpoint, is_anonymous: bool) -> impl Iterator<Item = &Source> {
    let params = endpoint.route().map_or(&[][..], |route| &route.params);
    let bindings = params.iter().flat_map(|param| &param.bindings).filter(|binding| binding.default.is_none());
    let of_headers = endpoint.backend.header_sources(is_anonymous).filter(|(_, has_default)| !has_default);
    bindings.map(|binding| &binding.source).chain(of_headers.map(|(source, _)| source))
}

/// Only for a route that lists scopes. The built-in ones are the same everywhere.
pub(super) fn scopes_in_words(snapshot: &Snapshot, endpoint: &Endpoint) -> Option<String> {
    let route = endpoint.route().filter(|route| !route.scopes.is_empty())?;
    let scopes = public_scopes(snapshot, endpoint, route.operation.kind);
    Some(format!("An API key that has scopes needs one of these: `{}`.", scopes.join("`, `")))
}

/// The scopes that allow a call of this kind, without the route's own if those are private.
pub(super) fn public_scopes<'a>(snapshot: &Snapshot, endpoint: &'a Endpoint, kind: Kind) -> Vec<&'a str> {
    let route = endpoint.route().filter(|_| !snapshot.files.is_private(&endpoint.at.key("scopes")));
    scopes_allowing(kind, route.map_or(&[], |route| &route.scopes)).to_vec()
}
