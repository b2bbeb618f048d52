//! The calls that this node has seen since it started, and those that it refused lately.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::clock::timestamp;
use crate::db::Page;
use crate::node::Node;
use crate::telemetry::{LATENCY_BOUNDS, Refusal, RouteCounts, RouteStats};

const MOST_REFUSED: usize = 10;

/// Calls that match no route share one label, because a caller's path must never become a label.
pub(super) fn route_label(route: &RouteStats) -> &str {
    if route.name.is_empty() { "(no route)" } else { &route.name }
}

pub(super) fn totals(counts: &RouteCounts) -> Value {
    let calls = |statuses: RangeInclusive<u16>| -> u64 {
        counts.by_status.iter().filter(|(status, _)| statuses.contains(status)).map(|(_, calls)| calls).sum()
    };
    json!({
        "calls": calls(0..=u16::MAX),
        "refusals": calls(429..=429),
        "failures": calls(500..=599),
        "by_latency": counts.by_latency,
    })
}

/// Totals since the start. The dashboard plots their differences. A `brief` reply stays small with any number of routes.
pub(super) fn stats(node: &Node, is_brief: bool) -> Value {
    let mut total = RouteCounts::default();
    let mut routes = Vec::new();
    for route in node.gateway.stats.routes() {
        let counts = route.counts.lock().clone();
        total.add(&counts);
        if !is_brief && !counts.by_status.is_empty() {
            let mut row = totals(&counts);
            row["route"] = route_label(&route).into();
            routes.push(row);
        }
    }
    let mut stats = json!({
        "at": timestamp(node.gateway.clock.now()),
        "latency_bounds_ms": LATENCY_BOUNDS.map(|bound| bound as f64 / 1000.0),
        "total": totals(&total),
    });
    if !is_brief {
        stats["routes"] = routes.into();
        stats["most_refused"] = most_refused(node).into();
    }
    stats
}

/// Each caller comes with the limit that refused it last.
fn most_refused(node: &Node) -> Vec<Value> {
    let recent = node.gateway.stats.refusals.recent();
    let mut by_caller = BTreeMap::new();
    for refusal in &recent {
        let caller = refusal.names.account.clone().unwrap_or_else(|| refusal.address.to_string());
        let (count, _) = by_caller.entry(caller).or_insert((0, &refusal.names.limit));
        *count += refusal.count;
    }
    let mut callers = Vec::from_iter(by_caller);
    callers.sort_by_key(|(_, (count, _))| std::cmp::Reverse(*count));
    callers.truncate(MOST_REFUSED);
    let row = |(caller, (count, limit))| json!({ "caller": caller, "refusals": count, "limit": limit });
    callers.into_iter().map(row).collect()
}

/// Each field that is set narrows the list of refusals.
pub(super) struct RefusalFilter<'a> {
    /// A part of the account, the login name, the address, the route or the limit.
    pub search: Option<&'a str>,
    pub account: Option<&'a str>,
    pub route: Option<&'a str>,
}

impl RefusalFilter<'_> {
    fn accepts(&self, refusal: &Refusal) -> bool {
        let names = &refusal.names;
        let is_found = |search: &str| {
            let search = search.to_uppercase();
            let address = refusal.address.to_string();
            let fields = [&names.account, &names.login, &names.route].into_iter().flatten();
            fields.chain([&names.limit, &address]).any(|field| field.to_uppercase().contains(&search))
        };
        self.account.is_none_or(|account| names.account.as_deref() == Some(account))
            && self.route.is_none_or(|route| names.route.as_deref() == Some(route))
            && self.search.is_none_or(is_found)
    }
}

/// Lists the latest refusals first, from position `start`.
pub(super) fn refusals(node: &Node, filter: &RefusalFilter, start: usize, size: usize) -> Page<Value> {
    let recent = node.gateway.stats.refusals.recent();
    let mut wanted = recent.iter().filter(|refusal| filter.accepts(refusal)).skip(start);
    let items = wanted.by_ref().take(size).map(refusal).collect();
    Page { items, next: wanted.next().map(|_| (start + size).to_string()) }
}

fn refusal(refusal: &Refusal) -> Value {
    json!({
        "account": refusal.names.account,
        "login": refusal.names.login,
        "address": refusal.address,
        "route": refusal.names.route,
        "limit": refusal.names.limit,
        "counts_by": refusal.names.counts_by,
        "count": refusal.count,
        "first_at": timestamp(refusal.first_at),
        "last_at": timestamp(refusal.last_at),
    })
}
