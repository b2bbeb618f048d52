//! What this node has loaded, how it is doing, and what it has seen.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::clock::timestamp;
use crate::db::Page;
use crate::limit::RedisStore;
use crate::node::Node;
use crate::snapshot::{Endpoint, Limit, Snapshot};
use crate::telemetry::{LATENCY_BOUNDS, RouteStats};

const MOST_REFUSED: usize = 10;

/// Calls that match no route share one label, because a caller's path must never become a label.
pub(super) fn route_label(route: &RouteStats) -> &str {
    if route.name.is_empty() { "(no route)" } else { &route.name }
}

/// The plans that accounts are on but that the YAML lacks, with their numbers of accounts.
pub(super) fn missing_plans(node: &Node) -> BTreeMap<String, usize> {
    let snapshot = node.gateway.snapshot();
    let mut plans = node.gateway.directory.accounts_by_plan();
    plans.retain(|plan, _| !snapshot.limits.plans.contains_key(plan));
    plans
}

pub(super) fn status(node: &Node, redis: Option<&RedisStore>, is_read_only: bool) -> Value {
    let snapshot = node.gateway.snapshot();
    let reloads = node.reloads.lock().clone();
    let upstreams = snapshot.backends.iter().map(|backend| &backend.upstream).map(|upstream| {
        json!({
            "name": upstream.name,
            "replicas": upstream.replicas.len(),
            "replicas_up": upstream.load.replicas_up(),
            "in_flight": upstream.load.in_flight(),
        })
    });
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "read_only": is_read_only,
        "routes": snapshot.endpoints.len(),
        "plans": Vec::from_iter(snapshot.limits.plans.keys()),
        "missing_plans": missing_plans(node),
        "reload": {
            "ok": reloads.last_problems.0.is_empty(),
            "at": timestamp(reloads.last_at),
            "problems": reloads.last_problems,
            "succeeded": reloads.succeeded,
            "failed": reloads.failed,
        },
        "drift": snapshot.drift,
        "database_up": node.storage.is_up(),
        "redis_up": redis.map(RedisStore::is_up),
        "redis_problem": redis.and_then(RedisStore::outage),
        "upstreams": Vec::from_iter(upstreams),
        "queued": node.gateway.queued_calls(),
    })
}

/// Lists the routes in the order of the YAML, from position `start`.
pub(super) fn routes(snapshot: &Snapshot, start: usize, size: usize) -> Page<Value> {
    let items = snapshot.endpoints.iter().skip(start).take(size).map(|endpoint| route(snapshot, endpoint)).collect();
    let end = start.saturating_add(size);
    Page { items, next: (end < snapshot.endpoints.len()).then(|| end.to_string()) }
}

fn route(snapshot: &Snapshot, endpoint: &Endpoint) -> Value {
    let limits = endpoint.plans(&snapshot.limits).map(|plan| {
        let name = plan.map(|plan| plan.name.as_str());
        let rule =
            |limit: &Limit| (limit.name.clone(), limit.describe(limit.quota(name, [].iter())).to_string().into());
        json!({ "plan": name, "limits": Value::Object(endpoint.limits(plan).map(rule).collect()) })
    });
    json!({
        "route": endpoint.stats.name,
        "operation": endpoint.route().map(|route| &route.operation.name),
        "upstream": endpoint.backend.upstream.name,
        "public": endpoint.public,
        "scopes": endpoint.route().map_or(&[][..], |route| &route.scopes),
        "cost": endpoint.default_cost(),
        "plans": Vec::from_iter(limits),
    })
}

/// Totals since the start, of the routes that have had a call. The dashboard plots their differences.
pub(super) fn stats(node: &Node) -> Value {
    let stats = &node.gateway.stats;
    let routes = stats.routes().into_iter().filter_map(|route| {
        let counts = route.counts.lock().clone();
        if counts.by_status.is_empty() {
            return None;
        }
        let calls = |statuses: std::ops::RangeInclusive<u16>| -> u64 {
            counts.by_status.iter().filter(|(status, _)| statuses.contains(status)).map(|(_, calls)| calls).sum()
        };
        Some(json!({
            "route": route_label(&route),
            "calls": calls(0..=u16::MAX),
            "refusals": calls(429..=429),
            "failures": calls(500..=599),
            "by_latency": counts.by_latency,
        }))
    });
    let callers = stats.refused_callers().into_iter().take(MOST_REFUSED);
    let callers = callers.map(|one| json!({ "caller": one.name, "refusals": one.refusals, "limit": one.limit.name }));
    json!({
        "at": timestamp(node.gateway.clock.now()),
        "latency_bounds_ms": LATENCY_BOUNDS.map(|bound| bound as f64 / 1000.0),
        "routes": Vec::from_iter(routes),
        "most_refused": Vec::from_iter(callers),
    })
}
