//! The limits at the top level and in plans, and the rules that hold between limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::limit::{Namesakes, algorithm_of, rate_of};
use super::{Build, Endpoint, Limit, Place, Plan, Snapshot};
use crate::config::{self, ConfigPath, Per, Starts};
use crate::spelling::hint;
use crate::upstream::HeaderValue;

pub struct LimitSet {
    pub top_level: Vec<Arc<Limit>>,
    pub plans: IndexMap<String, Plan, foldhash::fast::RandomState>,
}

impl LimitSet {
    /// Each limit at least once.
    pub fn all<'a>(&'a self, endpoints: &'a [Endpoint]) -> impl Iterator<Item = &'a Arc<Limit>> {
        let in_plans = self.plans.values().flat_map(|plan| &plan.limits);
        self.top_level.iter().chain(in_plans).chain(endpoints.iter().flat_map(|endpoint| &endpoint.own_limits))
    }

    /// One limit of each name and algorithm.
    pub(super) fn by_name<'a>(&'a self, endpoints: &'a [Endpoint]) -> BTreeMap<&'a str, Vec<&'a Limit>> {
        let mut by_name = BTreeMap::<_, Vec<&Limit>>::new();
        for limit in self.all(endpoints) {
            let namesakes = by_name.entry(limit.name.as_str()).or_default();
            if namesakes.iter().all(|other| other.algorithm != limit.algorithm) {
                namesakes.push(limit);
            }
        }
        by_name
    }
}

impl Snapshot {
    /// Whether any limit follows a calendar other than UTC's.
    pub fn has_own_calendars(&self) -> bool {
        self.limits.all(&self.endpoints).any(|limit| limit.zone.is_some() || limit.starts == Starts::Account)
    }

    /// Whether a limit has another algorithm here than it had in `earlier`.
    pub fn changes_an_algorithm_of(&self, earlier: &Self) -> bool {
        let before = earlier.limits.by_name(&earlier.endpoints);
        self.limits.all(&self.endpoints).any(|limit| {
            let namesakes = before.get(limit.name.as_str());
            namesakes.is_some_and(|namesakes| namesakes.iter().all(|old| old.algorithm != limit.algorithm))
        })
    }
}

impl Build<'_> {
    pub(super) fn limit_set(&mut self) -> LimitSet {
        let config = self.config;
        let mut set = LimitSet { top_level: Vec::new(), plans: IndexMap::default() };
        for (name, limit) in &config.limits {
            let at = ConfigPath::root().key("limits").key(name);
            set.top_level.push(self.limit(&at, (name, limit), (Place::TopLevel, ""), Namesakes::default()));
        }
        for (plan, contents) in &config.plans {
            let at = ConfigPath::root().key("plans").key(plan);
            let mut limits = Vec::new();
            for (name, limit) in &contents.limits {
                limits.push(self.plan_limit(&at.key("limits").key(name), name, limit, &set));
            }
            let header = HeaderValue::from_bytes(plan.as_bytes()).map_err(|_| "the name holds a control character");
            if let Some(header) = self.errors.check(&at, header) {
                set.plans.insert(plan.clone(), Plan { name: plan.clone(), header, limits });
            }
        }
        set
    }

    fn plan_limit(&mut self, at: &ConfigPath, name: &str, config: &config::Limit, earlier: &LimitSet) -> Arc<Limit> {
        let in_plans = self.config.plans.values().filter_map(|plan| plan.limits.get(name));
        let namesakes = Namesakes {
            algorithm: in_plans.clone().find_map(algorithm_of),
            rates: in_plans.filter_map(|other| other.rate.and_then(rate_of)).collect(),
        };
        let limit = self.limit(at, (name, config), (Place::Plan, ""), namesakes);
        if earlier.top_level.iter().any(|other| other.name == name) {
            self.errors.error(at, "a top-level limit has this name; to vary that one by plan, use its `plans`");
        }
        for plan in earlier.plans.values() {
            let Some(other) = plan.limits.iter().find(|other| other.name == name) else { continue };
            let differs = if other.unit != limit.unit {
                "`unit`".to_owned()
            } else if other.per != limit.per {
                "`per`".to_owned()
            } else if let Some((theirs, ours)) =
                other.algorithm.zip(limit.algorithm).filter(|(theirs, ours)| theirs != ours)
            {
                format!("`algorithm` ({} there, {} here)", theirs.name(), ours.name())
            } else {
                continue;
            };
            self.errors.missing(
                at,
                format!("this shares its count with plan `{}`, so they must agree on {differs}", plan.name),
            );
            break;
        }
        limit
    }

    /// The limits of one endpoint. `key` is also the scope of their counters.
    pub(super) fn own_limits(
        &mut self,
        at: &ConfigPath,
        key: &str,
        limits: &IndexMap<String, config::Limit>,
    ) -> Vec<Arc<Limit>> {
        let at = at.key("limits");
        limits
            .iter()
            .map(|(name, one)| self.limit(&at.key(name), (name, one), (Place::Endpoint, key), Namesakes::default()))
            .collect()
    }

    pub(super) fn check_names_apart(&mut self, at: &ConfigPath, key: &str, own: &[Arc<Limit>], set: &LimitSet) {
        for (index, limit) in own.iter().enumerate() {
            let shared = set.all(&[]).filter(|other| other.applies_to(key));
            if shared.chain(&own[..index]).any(|other| other.name == limit.name) {
                let message = "another limit on the same calls has this name; limits stack, so each needs its own";
                self.errors.error(&at.key("limits").key(&limit.name), message);
            }
        }
    }

    /// Checks what top-level and plan limits say of the parameters of their routes.
    pub(super) fn check_narrowed_limits(&mut self, set: &LimitSet, endpoints: &[Endpoint]) {
        let config = self.config;
        let in_plans =
            config.plans.iter().map(|(name, plan)| (ConfigPath::root().key("plans").key(name), &plan.limits));
        for (at, limits) in std::iter::once((ConfigPath::root(), &config.limits)).chain(in_plans) {
            for (name, limit) in limits {
                let at = at.key("limits").key(name);
                let built = set.all(&[]).find(|built| built.name == *name);
                let reached =
                    endpoints.iter().filter(|endpoint| built.is_some_and(|built| built.applies_to(&endpoint.key)));
                self.check_counted_params(&at, &limit.per, reached);
            }
        }
    }

    /// `per: param.NAME` must name a variable of at least one of the endpoints.
    pub(super) fn check_counted_params<'e>(
        &mut self,
        at: &ConfigPath,
        per: &[Per],
        endpoints: impl Iterator<Item = &'e Endpoint> + Clone,
    ) {
        for per in per {
            let Per::Param(path) = per else { continue };
            let Some(routes) = endpoints.clone().map(Endpoint::route).collect::<Option<Vec<_>>>() else { continue };
            let names: Vec<_> =
                routes.iter().flat_map(|route| &route.operation.variables).map(|variable| &variable.name).collect();
            if !routes.is_empty() && !names.contains(&&path.0[0]) {
                self.errors
                    .error(&at.key("per"), format!("there is no variable `{}`{}", path.0[0], hint(&path.0[0], names)));
            }
        }
    }
}
