//! Prometheus metrics, read from the running counts at each scrape. Every label comes from the YAML or from us.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::reply::AdminReply;
use super::status::{count_up, missing_plans, upstream_health};
use super::traffic::route_label;
use crate::clock::{Micros, SECOND};
use crate::node::Node;
use crate::telemetry::{LATENCY_BOUNDS, RouteCounts};
use crate::upstream::Upstream;

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) async fn scrape(node: Arc<Node>, is_redis_up: Option<bool>) -> AdminReply {
    let snapshot = node.gateway.snapshot();
    let health = upstream_health(&snapshot).await;
    let replicas_up = health.iter().map(|(upstream, replicas)| (upstream.name.clone(), count_up(replicas))).collect();
    let mut registry = Registry::with_prefix("querygate");
    registry.register_collector(Box::new(Scrape { node, is_redis_up, replicas_up }));
    let mut page = String::new();
    text::encode(&mut page, &registry).expect("writing to a string cannot fail");
    AdminReply::new(200, CONTENT_TYPE, page)
}

struct Scrape {
    node: Arc<Node>,
    is_redis_up: Option<bool>,
    /// Each upstream's name, and how many of its replicas have no problem.
    replicas_up: Vec<(String, usize)>,
}

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scrape")
    }
}

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut page = Page(encoder);
        self.calls(&mut page)?;
        self.refusals(&mut page)?;
        self.upstreams(&mut page)?;
        self.health(&mut page)
    }
}

impl Scrape {
    fn calls(&self, page: &mut Page) -> fmt::Result {
        let routes = self.node.gateway.stats.routes();
        let routes = routes.iter().map(|route| (("route", route_label(route).to_owned()), route.counts.lock().clone()));
        let routes: Vec<_> = routes.filter(|(_, counts)| !counts.by_status.is_empty()).collect();
        let by_status = routes.iter().flat_map(|(route, counts)| {
            counts.by_status.iter().map(|(status, calls)| ([route.clone(), ("status", status.to_string())], *calls))
        });
        page.counters("calls", "Calls answered.", by_status)?;
        let each = |read: fn(&RouteCounts) -> u64| routes.iter().map(move |(route, one)| ([route.clone()], read(one)));
        page.counters("cost", "Cost points charged.", each(|counts| counts.cost))?;
        page.counters("cache_hits", "Calls answered from the cache.", each(|counts| counts.cache_hits))?;

        let help = "The time from a call's arrival to its reply.";
        let mut family = page.0.encode_descriptor("call_duration_seconds", help, None, MetricType::Histogram)?;
        let seconds = |time: Micros| time as f64 / SECOND as f64;
        for (route, counts) in routes {
            let buckets: Vec<_> =
                LATENCY_BOUNDS.map(seconds).into_iter().chain([f64::INFINITY]).zip(counts.by_latency).collect();
            let sum = seconds(counts.total_latency);
            let count = counts.by_latency.iter().sum();
            family.encode_family(&[route])?.encode_histogram::<NoLabelSet>(sum, count, &buckets, None)?;
        }
        Ok(())
    }

    fn refusals(&self, page: &mut Page) -> fmt::Result {
        let refusals = self.node.gateway.stats.limits().into_iter().flat_map(|limit| {
            let refusals = limit.refusals.lock().clone();
            refusals.into_iter().map(move |(plan, shadow, count)| {
                ([("limit", limit.name.clone()), ("plan", plan), ("shadow", shadow.to_string())], count)
            })
        });
        page.counters("refusals", "Calls that a limit refused, or in shadow would have.", refusals)
    }

    fn upstreams(&self, page: &mut Page) -> fmt::Result {
        let snapshot = self.node.gateway.snapshot();
        let upstreams = snapshot.backends.iter().map(|backend| &backend.upstream);
        let each = |read: fn(&Upstream) -> u64| {
            upstreams.clone().map(move |one| ([("upstream", one.name.clone())], read(one)))
        };
        page.gauges("upstream_replicas", "Replicas in the YAML.", each(|one| one.replicas.len() as u64))?;
        let up = self.replicas_up.iter().map(|(name, count)| ([("upstream", name.clone())], *count as u64));
        page.gauges("upstream_replicas_up", "Replicas that take connections and did not fail their last call.", up)?;
        page.gauges("upstream_in_flight", "Calls in flight.", each(|one| one.load.in_flight() as u64))?;
        page.counters(
            "upstream_failures",
            "Calls with no complete reply.",
            each(|one| one.load.failures.load(Relaxed)),
        )?;
        page.counters("upstream_shed", "Calls shed under overload.", each(|one| one.load.shed.load(Relaxed)))
    }

    fn health(&self, page: &mut Page) -> fmt::Result {
        let node = &self.node;
        let gateway = &node.gateway;
        let reloads = node.reloads.lock().clone();
        let results = [("ok", reloads.succeeded), ("failed", reloads.failed)];
        page.counters("reloads", "Reloads of the files.", results.map(|(result, n)| ([("result", result.into())], n)))?;
        page.gauge("last_reload_ok", "0 while the files are refused.", reloads.last_problems.0.is_empty().into())?;
        page.gauge("drift_problems", "Mismatches with a live schema.", gateway.snapshot().drift.0.len() as u64)?;
        let without_plan: usize = missing_plans(node).values().sum();
        page.gauge("accounts_without_plan", "Accounts whose plan is not in the YAML.", without_plan as u64)?;
        page.gauge("database_up", "Whether the database answers.", node.storage.is_up().into())?;
        if let Some(is_up) = self.is_redis_up {
            page.gauge("redis_up", "Whether every worker can count in Redis.", is_up.into())?;
        }
        page.gauge("queued_calls", "Calls waiting for their turn.", gateway.queued_calls() as u64)?;
        page.gauge("buffered_bytes", "Bytes of bodies in memory.", gateway.buffered_bytes() as u64)?;
        page.gauge("live_counters", "Counters in this node's memory.", gateway.memory.keys() as u64)
    }
}

/// The page of metrics that is being written.
struct Page<'a>(DescriptorEncoder<'a>);

type Sample<const LABELS: usize> = ([(&'static str, String); LABELS], u64);

impl Page<'_> {
    fn counters<const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        all: impl IntoIterator<Item = Sample<N>>,
    ) -> fmt::Result {
        self.family(name, help, ConstCounter::new, all)
    }

    fn gauges<const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        all: impl IntoIterator<Item = Sample<N>>,
    ) -> fmt::Result {
        self.family(name, help, ConstGauge::new, all)
    }

    fn gauge(&mut self, name: &str, help: &str, value: u64) -> fmt::Result {
        ConstGauge::new(value).encode(self.0.encode_descriptor(name, help, None, MetricType::Gauge)?)
    }

    fn family<M: EncodeMetric, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        metric: fn(u64) -> M,
        all: impl IntoIterator<Item = Sample<N>>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, metric(0).metric_type())?;
        for (labels, value) in all {
            metric(value).encode(family.encode_family(&labels)?)?;
        }
        Ok(())
    }
}
