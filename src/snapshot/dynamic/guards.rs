//! The fields that dynamic mode must not open, so that it is no way round a route.

use std::collections::HashSet;
use std::sync::Arc;

use crate::config::{self, ConfigPath};
use crate::graphql::{Coordinate, ExposeEntry, Kind, MutationFields, Schema};
use crate::snapshot::{Backend, Build, Endpoint, LimitSet};

/// A field that queries may not select.
pub struct Guard {
    pub field: Coordinate,
    pub reason: String,
    /// The plans that may select the field all the same.
    pub except_plans: Vec<String>,
}

impl Guard {
    fn new(field: Coordinate, reason: &str) -> Self {
        Self { field, reason: reason.to_owned(), except_plans: Vec::new() }
    }

    pub(super) fn stops(&self, plan: Option<&str>) -> bool {
        self.except_plans.iter().all(|exempt| Some(exempt.as_str()) != plan)
    }
}

impl Build<'_> {
    /// The entries of `expose`, or `None` if everything is exposed. `routes` are those on the same upstream.
    pub(super) fn exposed(
        &mut self,
        at: &ConfigPath,
        config: &config::Dynamic,
        backend: &Backend,
        routes: &[&Endpoint],
    ) -> Option<Vec<ExposeEntry>> {
        let at = at.key("expose");
        let Some(written) = &config.expose else {
            if let Some(restriction) = routes.iter().find_map(|route| restriction_of(route)) {
                let message = format!(
                    "{restriction}, and a query could reach the same data by another path. Add `expose` with the \
                     fields that queries may select, such as `expose: [Query.photos, User.id]`, or `expose: all` if \
                     the upstream itself checks who may see and change what"
                );
                self.errors.missing(&at, message);
            }
            return None;
        };
        if matches!(written.as_slice(), [only] if only.trim().eq_ignore_ascii_case("all")) {
            return None;
        }
        let entries: Vec<ExposeEntry> =
            written.iter().filter_map(|text| self.errors.check(&at, text.trim().parse())).collect();
        if let Some(schema) = backend.schema() {
            for entry in &entries {
                self.schema_problems(backend).check(&at, entry.check(schema));
            }
        }
        Some(entries)
    }

    /// The fields in `deny`, and those that `routes` guard. `dynamic_key` is dynamic mode's own endpoint key.
    pub(super) fn guards(
        &mut self,
        at: &ConfigPath,
        config: &config::Dynamic,
        backend: &Backend,
        routes: &[&Endpoint],
        (limits, dynamic_key): (&LimitSet, &str),
    ) -> Vec<Guard> {
        let denied = self.coordinates(&at.key("deny"), &config.deny, backend);
        let allowed = self.coordinates(&at.key("allow"), &config.allow, backend);
        let Some(schema) = backend.schema() else { return Vec::new() };
        let mut guards: Vec<_> = denied.into_iter().map(|field| Guard::new(field, "it is denied")).collect();
        for route in routes {
            guards.extend(guards_of(route, schema, &allowed));
            let limited = limited_mutations(route, schema, limits, dynamic_key);
            guards.extend(limited.into_iter().filter(|guard| !allowed.contains(&guard.field)));
        }
        let mut seen = HashSet::new();
        guards.retain(|guard| seen.insert((guard.field.clone(), guard.except_plans.clone())));
        guards
    }

    fn coordinates(&mut self, at: &ConfigPath, written: &[String], backend: &Backend) -> Vec<Coordinate> {
        let fields: Vec<Coordinate> =
            written.iter().filter_map(|text| self.errors.check(at, text.trim().parse())).collect();
        if let Some(schema) = backend.schema() {
            for field in &fields {
                self.schema_problems(backend).check(at, schema.check_coordinate(field));
            }
        }
        fields
    }
}

/// In words, how a route restricts what its callers reach.
fn restriction_of(endpoint: &Endpoint) -> Option<String> {
    if let Some(param) = endpoint.route()?.params.iter().find(|param| param.is_set_by_route()) {
        return Some(format!("`{}` sets its `{}`", endpoint.name, param.name));
    }
    endpoint.allow_plans.as_ref().map(|_| format!("`{}` is for some plans only", endpoint.name))
}

/// The fields that a route guards by its login, its parameters or its plans. `allowed` opens all but a login's.
fn guards_of(endpoint: &Endpoint, schema: &Schema, allowed: &[Coordinate]) -> Vec<Guard> {
    let Some(route) = endpoint.route() else { return Vec::new() };
    if route.login.is_none() && restriction_of(endpoint).is_none() {
        return Vec::new();
    }
    // A route that a schema change has broken still guards the fields that remain.
    let Some(typed) = route.typed.clone().or_else(|| schema.remains_of(&route.operation).map(Arc::new)) else {
        return Vec::new();
    };
    let unless_allowed = |fields: Vec<Coordinate>| fields.into_iter().filter(|field| !allowed.contains(field));
    let mut guards = Vec::new();
    if let Some(login) = &route.login {
        let reason = format!("it is the login of `{}`", endpoint.name);
        guards.extend(typed.fields_given(&login.account.0[0]).into_iter().map(|field| Guard::new(field, &reason)));
    }
    for param in route.params.iter().filter(|param| param.is_set_by_route()) {
        let reason = format!("`{}` sets its `{}`", endpoint.name, param.name);
        guards.extend(unless_allowed(typed.fields_given(&param.name)).map(|field| Guard::new(field, &reason)));
    }
    if let Some(plans) = &endpoint.allow_plans {
        let reason = format!("`{}` is for some plans only", endpoint.name);
        for field in unless_allowed(typed.root_fields()) {
            guards.push(Guard { except_plans: plans.clone(), ..Guard::new(field, &reason) });
        }
    }
    guards
}

/// A route's mutations, if it has a limit that dynamic mode lacks. Through aliases, one query could run them many times.
fn limited_mutations(endpoint: &Endpoint, schema: &Schema, limits: &LimitSet, dynamic_key: &str) -> Vec<Guard> {
    let Some(route) = endpoint.route().filter(|route| route.operation.kind == Kind::Mutation) else {
        return Vec::new();
    };
    let all_limits = endpoint.plans(limits).flat_map(|plan| endpoint.limits(plan));
    let narrowed = all_limits.filter(|limit| !limit.applies_to(dynamic_key));
    let own = endpoint.own_limits.iter().map(|limit| &**limit);
    let Some(limit) = own.chain(narrowed).find(|limit| !limit.shadow) else { return Vec::new() };
    let reason = format!("`{}` limits it with `{}`", endpoint.name, limit.name);
    let mutations = MutationFields::new(&route.operation, Some(schema));
    mutations.coordinates().map(|field| Guard::new(field.clone(), &reason)).collect()
}
