//! Dynamic mode's settings, and the fields that it must not open.

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::endpoint::Common;
use super::{Backend, Build, Digest, Documents, Endpoint, EndpointKind, LimitSet};
use crate::config::{self, ConfigPath, RouteName};
use crate::graphql::{Bounds, Coordinate, Pricing, Query, Refusal, Schema, Watched};

const CACHE_BYTES: u64 = 32 << 20;

pub struct Dynamic {
    /// Absent until the upstream's schema is known.
    pub rules: Option<Arc<Rules>>,
    pub documents: Documents,
    pub only_documents: bool,
    pub require_slicing: bool,
    pub shadow: bool,
    bounds: QueryBounds,
    bounds_by_plan: Vec<(String, QueryBounds)>,
}

#[derive(Clone, Copy)]
pub struct QueryBounds {
    pub max_cost: u64,
    pub max_depth: u32,
    pub max_aliases: u64,
    pub mutations: bool,
    pub introspection: bool,
}

/// What it takes to compile a query, and the queries compiled so far.
pub struct Rules {
    pub pricing: Arc<Pricing>,
    /// Indexed by `Query::touched`.
    pub guards: Vec<Guard>,
    pub compiled: Cache<QueryKey, Arc<Compiled>, ByWeight>,
    watched: Watched,
    bounds: Bounds,
}

/// The digest of a document, and the operation chosen from it.
pub type QueryKey = (Digest, Option<Box<str>>);

pub struct Compiled {
    pub query: Query,
    pub request_prefix: String,
}

pub struct Guard {
    pub field: Coordinate,
    pub reason: String,
    /// The plans that may select the field all the same.
    pub except_plans: Vec<String>,
}

#[derive(Clone)]
pub struct ByWeight;

impl Weighter<QueryKey, Arc<Compiled>> for ByWeight {
    fn weight(&self, _: &QueryKey, compiled: &Arc<Compiled>) -> u64 {
        (compiled.query.weight() + compiled.request_prefix.len()) as u64
    }
}

impl Dynamic {
    pub fn bounds(&self, plan: Option<&str>) -> &QueryBounds {
        self.bounds_by_plan
            .iter()
            .find(|(name, _)| Some(name.as_str()) == plan)
            .map_or(&self.bounds, |(_, bounds)| bounds)
    }
}

impl Rules {
    pub fn compile(&self, text: &str, key: QueryKey, keep: bool) -> Result<Arc<Compiled>, Refusal> {
        let query = Query::compile(text, key.1.as_deref(), &self.pricing, &self.bounds, &self.watched)?;
        let compiled =
            Arc::new(Compiled { request_prefix: super::request_prefix(&query.text, query.name.as_deref()), query });
        if keep {
            self.compiled.insert(key, compiled.clone());
        }
        Ok(compiled)
    }
}

fn bounds(config: &config::Dynamic, plan: config::DynamicPlan) -> QueryBounds {
    QueryBounds {
        max_cost: plan.max_cost.unwrap_or(config.max_cost),
        max_depth: plan.max_depth.unwrap_or(config.max_depth),
        max_aliases: plan.max_aliases.unwrap_or(config.max_aliases),
        mutations: plan.mutations.unwrap_or(config.mutations),
        introspection: plan.introspection.unwrap_or(config.introspection),
    }
}

/// The fields that a route guards, each with whether `allow` can open it.
fn guards_of(endpoint: &Endpoint, schema: &Schema) -> Vec<(Guard, bool)> {
    let Some(route) = endpoint.route() else { return Vec::new() };
    let is_set_by_route = |param: &&super::Param| param.is_set_by_route();
    if route.login.is_none()
        && endpoint.allow_plans.is_none()
        && !route.params.iter().any(|param| is_set_by_route(&param))
    {
        return Vec::new();
    }
    // A route that the schema has broken still guards what is left of it.
    let Some(typed) = route.typed.clone().or_else(|| schema.remains_of(&route.operation).map(Arc::new)) else {
        return Vec::new();
    };
    let mut guards = Vec::new();
    let mut add = |fields: Vec<Coordinate>, reason: String, except_plans: &[String], can_open| {
        let guard = |field| (Guard { field, reason: reason.clone(), except_plans: except_plans.to_vec() }, can_open);
        guards.extend(fields.into_iter().map(guard));
    };
    if let Some(login) = &route.login {
        add(typed.fields_given(&login.account.0[0]), format!("it is the login of `{}`", endpoint.name), &[], false);
    }
    for param in route.params.iter().filter(is_set_by_route) {
        add(typed.fields_given(&param.name), format!("`{}` sets its `{}`", endpoint.name, param.name), &[], true);
    }
    if let Some(plans) = &endpoint.allow_plans {
        add(typed.root_fields(), format!("`{}` is for some plans only", endpoint.name), plans, true);
    }
    guards
}

impl Build<'_> {
    pub(super) fn dynamic(
        &mut self,
        backends: &[Arc<Backend>],
        set: &LimitSet,
        routes: &[Endpoint],
    ) -> Option<Endpoint> {
        let (config, at) = (self.config.dynamic.as_ref()?, ConfigPath::root().key("dynamic"));
        let name = format!("POST {}", config.path).parse::<RouteName>().and_then(|name| {
            if name.parameters().next().is_none() {
                Ok(name)
            } else {
                Err(config::InvalidValue::new("this path cannot have parameters"))
            }
        });
        let name = self.errors.check(&at.key("path"), name)?;
        let (index, backend) = self.backend_of(&at, config.upstream.as_deref(), backends)?;
        config.plans.keys().for_each(|plan| self.check_plan(&at.key("plans").key(plan), plan));
        if config.only_documents && config.documents.is_none() {
            self.errors.missing(&at.key("only_documents"), "this needs `documents`");
        }
        let documents = config.documents.as_ref().and_then(|file| self.files.named(file)).map(Documents::parse);
        let dynamic = Dynamic {
            rules: self.rules(
                &at,
                config,
                &backend,
                routes.iter().filter(|route| route.backend.upstream.overlaps(&backend.upstream)),
            ),
            documents: documents.and_then(|parsed| self.errors.check(&at.key("documents"), parsed)).unwrap_or_default(),
            only_documents: config.only_documents,
            require_slicing: config.require_slicing,
            shadow: config.shadow,
            bounds: bounds(config, config::DynamicPlan::default()),
            bounds_by_plan: config.plans.iter().map(|(name, plan)| (name.clone(), bounds(config, *plan))).collect(),
        };
        let config::Dynamic { public, ref allow_plans, priority, timeout, ref limits, .. } = *config;
        let common = Common { name, public, allow_plans, priority, timeout, limits, login_limits: Vec::new() };
        Some(self.endpoint(at, common, (index, backend), set, EndpointKind::Dynamic(Box::new(dynamic))))
    }

    fn rules<'e>(
        &mut self,
        at: &ConfigPath,
        config: &config::Dynamic,
        backend: &Backend,
        routes: impl Iterator<Item = &'e Endpoint>,
    ) -> Option<Arc<Rules>> {
        let (denied, allowed) = (
            self.coordinates(&at.key("deny"), &config.deny, backend),
            self.coordinates(&at.key("allow"), &config.allow, backend),
        );
        let pricing = backend.pricing.clone()?;
        let mut guards: Vec<_> = denied
            .into_iter()
            .map(|field| Guard { field, reason: "it is denied".into(), except_plans: Vec::new() })
            .collect();
        let mut seen = std::collections::HashSet::new();
        for (guard, can_open) in routes.flat_map(|route| guards_of(route, pricing.schema())) {
            if !(can_open && allowed.contains(&guard.field))
                && seen.insert((guard.field.clone(), guard.except_plans.clone()))
            {
                guards.push(guard);
            }
        }
        let watched =
            Watched::new(pricing.schema(), &guards.iter().map(|guard| guard.field.clone()).collect::<Vec<_>>());
        let (bounds, compiled) =
            (Bounds { max_tokens: config.max_tokens }, Cache::with_weighter(4096, CACHE_BYTES, ByWeight));
        Some(Arc::new(Rules { pricing, guards, compiled, watched, bounds }))
    }

    fn coordinates(&mut self, at: &ConfigPath, written: &[String], backend: &Backend) -> Vec<Coordinate> {
        let fields: Vec<Coordinate> =
            written.iter().filter_map(|text| self.errors.check(at, text.trim().parse())).collect();
        if let Some(schema) = backend.schema() {
            fields.iter().for_each(|field| _ = self.schema_problems(backend).check(at, schema.check_coordinate(field)));
        }
        fields
    }
}
