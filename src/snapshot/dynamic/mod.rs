//! Dynamic mode's settings.

mod guards;
mod rules;

use std::sync::Arc;

pub use self::guards::Guard;
pub use self::rules::{Compiled, QueryKey, Rules};
use super::endpoint::Common;
use super::limit::route_key;
use super::{Backend, Build, Documents, Endpoint, EndpointKind, LimitSet};
use crate::config::{self, ConfigPath, RouteName};
use crate::graphql::Bounds;

pub struct Dynamic {
    /// Absent until the upstream's schema is known, and while it lacks a type that `expose` names.
    pub rules: Option<Arc<Rules>>,
    pub documents: Documents,
    pub only_documents: bool,
    pub require_slicing: bool,
    pub shadow: bool,
    /// Whether `expose` is a list.
    pub is_restricted: bool,
    bounds: BoundsByPlan,
}

#[derive(Clone, Copy)]
pub struct QueryBounds {
    pub max_cost: u64,
    pub max_depth: u32,
    pub max_aliases: u64,
    pub mutations: bool,
    pub introspection: bool,
}

#[derive(Clone)]
struct BoundsByPlan {
    default: QueryBounds,
    plans: Vec<(String, QueryBounds)>,
}

impl BoundsByPlan {
    fn new(config: &config::Dynamic) -> Self {
        let bounds = |plan: config::DynamicPlan| QueryBounds {
            max_cost: plan.max_cost.unwrap_or(config.max_cost),
            max_depth: plan.max_depth.unwrap_or(config.max_depth),
            max_aliases: plan.max_aliases.unwrap_or(config.max_aliases),
            mutations: plan.mutations.unwrap_or(config.mutations),
            introspection: plan.introspection.unwrap_or(config.introspection),
        };
        Self {
            default: bounds(config::DynamicPlan::default()),
            plans: config.plans.iter().map(|(name, plan)| (name.clone(), bounds(*plan))).collect(),
        }
    }

    fn of(&self, plan: Option<&str>) -> &QueryBounds {
        let own = self.plans.iter().find(|(name, _)| Some(name.as_str()) == plan);
        own.map_or(&self.default, |(_, bounds)| bounds)
    }
}

impl Dynamic {
    pub fn bounds(&self, plan: Option<&str>) -> &QueryBounds {
        self.bounds.of(plan)
    }
}

impl Build<'_> {
    pub(super) fn dynamic(
        &mut self,
        backends: &[Arc<Backend>],
        set: &LimitSet,
        routes: &[Endpoint],
    ) -> Option<Endpoint> {
        let config = self.config.dynamic.as_ref()?;
        let at = ConfigPath::root().key("dynamic");
        let name = self.errors.check(&at.key("path"), format!("POST {}", config.path).parse::<RouteName>())?;
        if name.parameters().next().is_some() {
            self.errors.error(&at.key("path"), "this path cannot have parameters");
            return None;
        }
        let (index, backend) = self.backend_of(&at, config.upstream.as_deref(), backends)?;
        for plan in config.plans.keys() {
            self.check_plan(&at.key("plans").key(plan), plan);
        }

        let shares_upstream = |route: &&Endpoint| route.backend.upstream.overlaps(&backend.upstream);
        let routes: Vec<&Endpoint> = routes.iter().filter(shares_upstream).collect();
        let exposed = self.exposed(&at, config, &backend, &routes);
        let guards = self.guards(&at, config, &backend, &routes, (set, &route_key(&name)));
        let bounds = BoundsByPlan::new(config);
        let rules = backend.pricing.clone().filter(|pricing| {
            // A type that has been renamed would have all its fields open.
            exposed.iter().flatten().all(|entry| pricing.schema().check_type(entry.type_name()).is_ok())
        });
        let rules = rules.map(|pricing| {
            let syntax_bounds = Bounds { max_tokens: config.max_tokens };
            let mut rules = Rules::new(pricing, guards, exposed.as_deref(), syntax_bounds, bounds.clone());
            if let Some(previous) = self.previous_rules() {
                rules.reuse_compiled_queries(previous);
            }
            Arc::new(rules)
        });
        let dynamic = Dynamic {
            rules,
            documents: self.documents(&at, config),
            only_documents: config.only_documents,
            require_slicing: config.require_slicing,
            shadow: config.shadow,
            is_restricted: exposed.is_some(),
            bounds,
        };
        let config::Dynamic { public, ref allow_plans, priority, timeout, ref limits, .. } = *config;
        let common = Common { name, public, allow_plans, priority, timeout, limits, login_limits: Vec::new() };
        Some(self.endpoint(at, common, (index, backend), set, EndpointKind::Dynamic(Box::new(dynamic))))
    }

    fn documents(&mut self, at: &ConfigPath, config: &config::Dynamic) -> Documents {
        if config.only_documents && config.documents.is_none() {
            self.errors.missing(&at.key("only_documents"), "this needs `documents`");
        }
        let Some(json) = config.documents.as_ref().and_then(|file| self.files.named(file)) else {
            return Documents::default();
        };
        self.errors.check(&at.key("documents"), Documents::parse(json)).unwrap_or_default()
    }

    fn previous_rules(&self) -> Option<&Rules> {
        self.context.previous.as_ref()?.endpoints.iter().find_map(|endpoint| match &endpoint.kind {
            EndpointKind::Dynamic(dynamic) => dynamic.rules.as_deref(),
            EndpointKind::Stored(_) => None,
        })
    }
}
