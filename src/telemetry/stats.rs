//! Running counts since the start, for metrics and the dashboard. A snapshot holds handles to them, so a call looks
//! up no label.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::Refusals;
use crate::clock::Micros;

/// The upper bounds of the latency histogram's buckets. One more bucket takes the rest.
pub const LATENCY_BOUNDS: [Micros; 14] = [
    500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000, 5_000_000,
    10_000_000,
];

#[derive(Default)]
pub struct Stats {
    routes: Mutex<BTreeMap<String, Arc<RouteStats>>>,
    limits: Mutex<BTreeMap<String, Arc<LimitStats>>>,
    pub refusals: Refusals,
}

pub struct RouteStats {
    pub name: String,
    pub counts: Mutex<RouteCounts>,
}

#[derive(Clone, Default)]
pub struct RouteCounts {
    pub by_status: SmallVec<[(u16, u64); 4]>,
    pub by_latency: [u64; LATENCY_BOUNDS.len() + 1],
    pub total_latency: Micros,
    pub cost: u64,
    pub cache_hits: u64,
}

pub struct LimitStats {
    pub name: String,
    /// Refusals by plan, and by whether they were only in shadow.
    pub refusals: Mutex<Vec<(String, bool, u64)>>,
}

impl Stats {
    pub fn route(&self, name: &str) -> Arc<RouteStats> {
        let new = || Arc::new(RouteStats { name: name.to_owned(), counts: Mutex::default() });
        self.routes.lock().entry(name.to_owned()).or_insert_with(new).clone()
    }

    pub fn limit(&self, name: &str) -> Arc<LimitStats> {
        let new = || Arc::new(LimitStats { name: name.to_owned(), refusals: Mutex::default() });
        self.limits.lock().entry(name.to_owned()).or_insert_with(new).clone()
    }

    pub fn routes(&self) -> Vec<Arc<RouteStats>> {
        self.routes.lock().values().cloned().collect()
    }

    pub fn limits(&self) -> Vec<Arc<LimitStats>> {
        self.limits.lock().values().cloned().collect()
    }

    /// Forgets routes and limits that no snapshot has any more. Refusals stay: dynamic mode's belong to no limit.
    pub fn forget_unused(&self) {
        self.routes.lock().retain(|_, route| Arc::strong_count(route) > 1);
        self.limits.lock().retain(|_, limit| Arc::strong_count(limit) > 1 || !limit.refusals.lock().is_empty());
    }
}

impl RouteCounts {
    pub fn add(&mut self, other: &Self) {
        for (status, calls) in &other.by_status {
            self.add_calls(*status, *calls);
        }
        for (sum, calls) in self.by_latency.iter_mut().zip(other.by_latency) {
            *sum += calls;
        }
        self.total_latency += other.total_latency;
        self.cost = self.cost.saturating_add(other.cost);
        self.cache_hits += other.cache_hits;
    }

    fn add_calls(&mut self, status: u16, calls: u64) {
        match self.by_status.iter_mut().find(|(known, _)| *known == status) {
            Some((_, sum)) => *sum += calls,
            None => self.by_status.push((status, calls)),
        }
    }
}

impl RouteStats {
    pub fn note_call(&self, status: u16, latency: Micros, cost: u64, from_cache: bool) {
        let mut counts = self.counts.lock();
        counts.add_calls(status, 1);
        counts.by_latency[LATENCY_BOUNDS.partition_point(|bound| *bound < latency)] += 1;
        counts.total_latency += latency;
        counts.cost = counts.cost.saturating_add(cost);
        counts.cache_hits += u64::from(from_cache);
    }
}

impl LimitStats {
    pub fn note_refusal(&self, plan: &str, shadow: bool) {
        let mut refusals = self.refusals.lock();
        match refusals.iter_mut().find(|(known, in_shadow, _)| known == plan && *in_shadow == shadow) {
            Some((.., count)) => *count += 1,
            None => refusals.push((plan.to_owned(), shadow, 1)),
        }
    }
}
