//! Running counts since the start, for metrics and the dashboard. A snapshot holds handles to them, so a call looks
//! up no label.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::clock::Micros;
use crate::limit::Subject;

/// The upper bounds of the latency histogram's buckets. One more bucket takes the rest.
pub const LATENCY_BOUNDS: [Micros; 14] = [
    500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000, 5_000_000,
    10_000_000,
];
const MOST_REFUSED_CALLERS: usize = 1024;

#[derive(Default)]
pub struct Stats {
    routes: Mutex<BTreeMap<String, Arc<RouteStats>>>,
    limits: Mutex<BTreeMap<String, Arc<LimitStats>>>,
    refused_callers: Mutex<HashMap<Subject, RefusedCaller>>,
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

#[derive(Clone)]
pub struct RefusedCaller {
    /// An account's name, or an address.
    pub name: String,
    pub refusals: u64,
    /// The limit that refused last.
    pub limit: Arc<LimitStats>,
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

    /// When the table is full, every count drops by one and the newcomer is left out, so the callers who are refused
    /// most stay in it (the Misra-Gries summary).
    pub fn note_refused_caller(&self, subject: Subject, name: impl FnOnce() -> String, limit: &Arc<LimitStats>) {
        let mut callers = self.refused_callers.lock();
        if let Some(caller) = callers.get_mut(&subject) {
            caller.refusals += 1;
            if !Arc::ptr_eq(&caller.limit, limit) {
                caller.limit = limit.clone();
            }
        } else if callers.len() < MOST_REFUSED_CALLERS {
            callers.insert(subject, RefusedCaller { name: name(), refusals: 1, limit: limit.clone() });
        } else {
            callers.retain(|_, caller| {
                caller.refusals -= 1;
                caller.refusals > 0
            });
        }
    }

    /// Most refused first.
    pub fn refused_callers(&self) -> Vec<RefusedCaller> {
        let mut callers: Vec<_> = self.refused_callers.lock().values().cloned().collect();
        callers.sort_by_key(|caller| std::cmp::Reverse(caller.refusals));
        callers
    }
}

impl RouteStats {
    pub fn note_call(&self, status: u16, latency: Micros, cost: u64, from_cache: bool) {
        let mut counts = self.counts.lock();
        match counts.by_status.iter_mut().find(|(known, _)| *known == status) {
            Some((_, calls)) => *calls += 1,
            None => counts.by_status.push((status, 1)),
        }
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
