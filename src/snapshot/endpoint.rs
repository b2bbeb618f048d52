//! What stored routes and dynamic mode have in common.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use indexmap::IndexMap;
use tokio::sync::OnceCell;

use super::limit::route_key;
use super::{Backend, Build, Dynamic, Limit, LimitSet, Plan, Route};
use crate::config::{self, ConfigPath, Priority, RouteName, Source, Span};
use crate::telemetry::RouteStats;

pub struct Endpoint {
    pub name: RouteName,
    /// The name without its parameters' names. Counters belong to this.
    pub key: String,
    pub at: ConfigPath,
    pub backend: Arc<Backend>,
    /// The backend's place in the snapshot, and so that of each worker's client for it.
    pub backend_index: usize,
    pub public: bool,
    pub allow_plans: Option<Vec<String>>,
    pub priority: Priority,
    pub timeout: Duration,
    pub top_level_limits: Vec<Arc<Limit>>,
    pub own_limits: Vec<Arc<Limit>>,
    pub stats: Arc<RouteStats>,
    pub kind: EndpointKind,
    /// Its part of the OpenAPI document, for the reference page. Made when first asked for.
    pub openapi: OnceCell<Bytes>,
}

pub enum EndpointKind {
    Stored(Box<Route>),
    Dynamic(Box<Dynamic>),
}

impl Endpoint {
    pub fn route(&self) -> Option<&Route> {
        match &self.kind {
            EndpointKind::Stored(route) => Some(route),
            EndpointKind::Dynamic(_) => None,
        }
    }

    /// Whether dynamic mode only logs the calls that it would refuse for their size or cost.
    pub fn is_in_shadow_mode(&self) -> bool {
        matches!(&self.kind, EndpointKind::Dynamic(dynamic) if dynamic.shadow)
    }

    /// Whether the upstream gets a call's `If-Match`, as a header or as a variable.
    pub fn passes_on_if_match(&self) -> bool {
        let upstream = &self.backend.upstream;
        self.route().is_some_and(|route| route.binds_if_match)
            || upstream.forward_headers.iter().any(|name| name.parsed == "if-match")
            || upstream.bound_headers.iter().any(|header| is_if_match(&header.source))
    }

    pub fn allows(&self, plan: Option<&str>) -> bool {
        self.allow_plans.as_ref().is_none_or(|allowed| allowed.iter().any(|allowed| Some(allowed.as_str()) == plan))
    }

    /// The plans that its callers can be on. `None` stands for callers who have no plan.
    pub fn plans<'a>(&'a self, set: &'a LimitSet) -> impl Iterator<Item = Option<&'a Plan>> {
        let named = set.plans.values().filter(|plan| self.public || plan.name != "anonymous");
        let has_planless =
            set.plans.keys().all(|plan| plan == "anonymous") || self.public && !set.plans.contains_key("anonymous");
        named
            .map(Some)
            .chain(has_planless.then_some(None))
            .filter(|plan| self.allows(plan.map(|plan| plan.name.as_str())))
    }

    /// Every limit on a call by someone on this plan: top-level, then the plan's, then the endpoint's own.
    pub fn limits<'a>(&'a self, plan: Option<&'a Plan>) -> impl Iterator<Item = &'a Limit> {
        let of_plan = plan.into_iter().flat_map(|plan| &plan.limits).filter(|limit| limit.applies_to(&self.key));
        self.top_level_limits.iter().chain(of_plan).chain(&self.own_limits).map(|limit| &**limit)
    }
}

pub(super) fn is_if_match(source: &Source) -> bool {
    matches!(source, Source::Header(name) if name.parsed == "if-match")
}

/// The keys that a route and `dynamic` both have.
pub(super) struct Common<'a> {
    pub name: RouteName,
    pub public: bool,
    pub allow_plans: &'a Option<Vec<String>>,
    pub priority: Priority,
    pub timeout: Option<Span>,
    pub limits: &'a IndexMap<String, config::Limit>,
    pub login_limits: Vec<Arc<Limit>>,
}

impl Build<'_> {
    pub(super) fn endpoint(
        &mut self,
        at: ConfigPath,
        common: Common,
        (backend_index, backend): (usize, Arc<Backend>),
        set: &LimitSet,
        kind: EndpointKind,
    ) -> Endpoint {
        let key = route_key(&common.name);
        let own_limits = [self.own_limits(&at, &key, common.limits), common.login_limits].concat();
        self.check_names_apart(&at, &key, &own_limits, set);
        self.check_positive(&at.key("timeout"), common.timeout);
        common.allow_plans.iter().flatten().for_each(|plan| self.check_plan(&at.key("allow_plans"), plan));
        let endpoint = Endpoint {
            stats: self.context.stats.route(&common.name.to_string()),
            top_level_limits: set.top_level.iter().filter(|limit| limit.applies_to(&key)).cloned().collect(),
            timeout: common.timeout.map_or(backend.upstream.timeout, |timeout| timeout.0),
            name: common.name,
            public: common.public,
            allow_plans: common.allow_plans.clone(),
            priority: common.priority,
            key,
            at,
            backend,
            backend_index,
            own_limits,
            kind,
            openapi: OnceCell::new(),
        };
        for (name, limit) in common.limits {
            self.check_counted_params(&endpoint.at.key("limits").key(name), &limit.per, std::iter::once(&endpoint));
        }
        self.check_pricing(&endpoint, set);
        self.check_passable(&endpoint, set);
        endpoint
    }
}
