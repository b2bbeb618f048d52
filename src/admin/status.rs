//! What this node has loaded, and how it and the servers behind it are doing.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::traffic::totals;
use crate::clock::timestamp;
use crate::db::Page;
use crate::graphql::Operation;
use crate::limit::{RedisSettings, RedisStore, Topology};
use crate::node::Node;
use crate::snapshot::{Endpoint, Limit, Snapshot};
use crate::upstream::{ReplicaHealth, Upstream, Url};

/// The plans that accounts are on but that the YAML lacks, with their numbers of accounts.
pub(super) fn missing_plans(node: &Node) -> BTreeMap<String, usize> {
    let snapshot = node.gateway.snapshot();
    let mut plans = node.gateway.directory.accounts_by_plan();
    plans.retain(|plan, _| !snapshot.limits.plans.contains_key(plan));
    plans
}

pub(super) async fn upstream_health(snapshot: &Snapshot) -> Vec<(&Upstream, Vec<ReplicaHealth>)> {
    let upstreams = snapshot.backends.iter().map(|backend| &backend.upstream);
    join_all(upstreams.map(async |upstream| (upstream, upstream.health().await))).await
}

pub(super) fn count_up(replicas: &[ReplicaHealth]) -> usize {
    replicas.iter().filter(|replica| replica.problem.is_none()).count()
}

/// The host and port of a URL, without its credentials. A local socket has none.
fn address_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let host = url.host_str()?;
    Some(url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}")))
}

fn database_address(snapshot: &Snapshot) -> Option<String> {
    match &snapshot.database.file {
        Some(file) => Some(file.display().to_string()),
        None => address_of(&snapshot.database.url),
    }
}

fn redis_address(settings: &RedisSettings) -> String {
    let urls = match &settings.topology {
        Topology::Single(url) => std::slice::from_ref(url),
        Topology::Cluster(urls) | Topology::Sentinel { urls, .. } => urls,
    };
    Vec::from_iter(urls.iter().filter_map(|url| address_of(url))).join(", ")
}

pub(super) async fn status(node: &Node, redis: Option<&RedisStore>, is_read_only: bool) -> Value {
    let snapshot = node.gateway.snapshot();
    let upstreams = upstream_health(&snapshot).await.into_iter().map(|(upstream, replicas)| {
        json!({
            "name": upstream.name,
            "replicas": replicas.len(),
            "replicas_up": count_up(&replicas),
            "in_flight": upstream.load.in_flight(),
            "health": replicas,
        })
    });
    let reloads = node.reloads.lock().clone();
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "read_only": is_read_only,
        "now": timestamp(node.gateway.clock.now()),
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
        "database_address": database_address(&snapshot),
        "database_problem": node.storage.problem().map(|error| error.to_string()),
        "redis_address": snapshot.redis.as_ref().map(redis_address),
        "redis_up": redis.map(RedisStore::is_up),
        "redis_problem": redis.and_then(RedisStore::outage),
        "upstreams": Vec::from_iter(upstreams),
        "queued": node.gateway.queued_calls(),
    })
}

/// Lists the routes that `is_wanted` accepts in the order of the YAML, from position `start` among them.
pub(super) fn routes(
    snapshot: &Snapshot,
    is_wanted: impl Fn(&Endpoint) -> bool,
    start: usize,
    size: usize,
) -> Page<Value> {
    let mut wanted = snapshot.endpoints.iter().filter(|endpoint| is_wanted(endpoint)).skip(start);
    let items = wanted.by_ref().take(size).map(|endpoint| route(snapshot, endpoint)).collect();
    Page { items, next: wanted.next().map(|_| (start + size).to_string()) }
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
        "query": endpoint.route().map(|route| readable(&route.operation)),
        "upstream": endpoint.backend.upstream.name,
        "public": endpoint.public,
        "scopes": endpoint.route().map_or(&[][..], |route| &route.scopes),
        "cost": endpoint.default_cost(),
        "plans": Vec::from_iter(limits),
        "traffic": totals(&endpoint.stats.counts.lock().clone()),
    })
}

/// The operation and its fragments, laid out on lines.
fn readable(operation: &Operation) -> String {
    Vec::from_iter(operation.definitions().map(ToString::to_string)).join("\n\n")
}
