//! Stored routes.

use std::collections::HashMap;
use std::sync::Arc;

use twox_hash::XxHash3_128;

use super::endpoint::{Common, is_if_match};
use super::{
    Backend, Build, Deprecation, Endpoint, EndpointKind, ErrorPolicy, Idempotency, LimitSet, Login, Param, ReplyHeader,
    Reshaping, error_places, request_prefix,
};
use crate::config::{self, Cache, ConfigPath, DottedPath, EmptyParams, Partial, Response, RouteName, UnknownParams};
use crate::graphql::{ArgumentVariables, Diagnostic, ErrorPlace, Formula, MutationFields, Operation, Rewrite, Typed};
use crate::spelling::hint;

pub struct Route {
    pub operation: Arc<Operation>,
    /// Present when the upstream's schema is known and accepts the operation.
    pub typed: Option<Arc<Typed>>,
    pub formula: Option<Arc<Formula>>,
    pub request_prefix: Arc<str>,
    pub params: Vec<Param>,
    pub ignores_unknown_params: bool,
    pub omits_empty_params: bool,
    pub deprecation: Option<Deprecation>,
    pub summary: Option<String>,
    pub description: Option<String>,
    pub max_cost: Option<u64>,
    pub status: u16,
    pub null_status: u16,
    pub select: Option<DottedPath>,
    pub error_places: Vec<ErrorPlace>,
    pub argument_variables: ArgumentVariables,
    pub error_policy: ErrorPolicy,
    /// Empty for a query.
    pub mutation_fields: MutationFields,
    pub reply_headers: Vec<ReplyHeader>,
    /// Absent if a good reply is the selected part as it is, and callers cannot prune it.
    pub reshaping: Option<Box<Reshaping>>,
    /// Whether a parameter takes its value from `If-Match`, so that the upstream can check it.
    pub binds_if_match: bool,
    pub allows_partial: bool,
    /// `response: graphql`.
    pub passes_through: bool,
    pub login: Option<Login>,
    pub scopes: Vec<String>,
    pub idempotency: Option<Idempotency>,
    pub cache: Option<Cache>,
    /// A hash of the settings and the operation that a cached reply depends on. It is part of each cache key, so a
    /// reload keeps the entries of routes that did not change.
    pub cache_id: u128,
}

impl Route {
    /// The path from `data` to something in the selected part.
    pub fn under_select(&self, path: &[String]) -> Vec<String> {
        self.select.iter().flat_map(|select| &select.0).chain(path).cloned().collect()
    }
}

/// What routes with the same operation and backend share.
#[derive(Clone)]
struct Prepared {
    request_prefix: Arc<str>,
    typed: Option<Result<Priced, Vec<Diagnostic>>>,
}

type Priced = (Arc<Typed>, Arc<Formula>);

fn prepare(operation: &Operation, backend: &Backend) -> Prepared {
    let typed = backend.pricing.as_ref().map(|pricing| {
        let typed = pricing.schema().validate(operation)?;
        let formula = Arc::new(pricing.compile(&typed));
        Ok((Arc::new(typed), formula))
    });
    Prepared { request_prefix: request_prefix(&operation.text, operation.declared_name.as_deref()).into(), typed }
}

/// The operation with the fields that the gateway reads, added where they are missing and safe from `?fields=`.
fn rewrite_operation(config: &config::Route, route: &mut Route, backend: &Backend) -> Rewrite {
    let mut rewrite = Rewrite::new(&route.operation);
    route.error_places = error_places::find(config, route, backend, &mut rewrite);
    for path in route.reply_headers.iter().flat_map(ReplyHeader::paths) {
        rewrite.keep(&route.under_select(path));
    }
    if let Some(DottedPath(path)) = route.login.as_ref().and_then(|login| login.success.as_ref()) {
        rewrite.keep(path);
    }
    rewrite
}

impl Build<'_> {
    pub(super) fn routes(&mut self, backends: &[Arc<Backend>], set: &LimitSet) -> Vec<Endpoint> {
        let mut endpoints = Vec::new();
        let mut prepared = HashMap::new();
        for (written, config) in &self.config.routes {
            let at = ConfigPath::root().key("routes").key(written);
            let name = self.errors.check(&at, written.trim().parse::<RouteName>());
            let operation = self.operation(&at.key("operation"), config.operation.trim());
            let backend = self.backend_of(&at, config.upstream.as_deref(), backends);
            let (Some(name), Some(operation), Some((index, backend))) = (name, operation, backend) else {
                // Its limits' own faults are still worth reporting in this run.
                self.own_limits(&at, "", &config.limits);
                continue;
            };
            let prepared =
                prepared.entry((index, operation.name.clone())).or_insert_with(|| prepare(&operation, &backend));
            let mut route = self.route(&at, (&name, config), operation, &backend, prepared.clone());
            let login = config.login.as_ref().map(|login| self.login(&at, login, &route.operation, &backend));
            let (login, login_limits) = login.unzip();
            route.login = login;
            let is_open_to_all = config.public && config.allow_plans.is_none();
            route.reply_headers =
                self.reply_headers(&at.key("reply_headers"), &config.reply_headers, &route, is_open_to_all);
            let rewrite = rewrite_operation(config, &mut route, &backend);
            self.reshape(&at, (&name, config), &mut route, rewrite, &backend);
            if let Some(settings) = self.files.cached_route_settings(written) {
                route.cache_id = XxHash3_128::oneshot([written, settings, &route.request_prefix].join("\n").as_bytes());
            }
            self.check_paths(&at, config, &route, &backend);
            self.check_combinations(&at, &name.method, config, &route);
            self.check_cache(&at.key("cache"), &route, &backend);
            let common = Common {
                name,
                public: config.public || config.login.is_some(),
                allow_plans: &config.allow_plans,
                priority: config.priority,
                timeout: config.timeout,
                limits: &config.limits,
                login_limits: login_limits.unwrap_or_default(),
            };
            endpoints.push(self.endpoint(at, common, (index, backend), set, EndpointKind::Stored(Box::new(route))));
        }
        endpoints
    }

    fn operation(&mut self, at: &ConfigPath, name: &str) -> Option<Arc<Operation>> {
        let library = &self.files.library;
        let operation = library.get(name).cloned();
        if operation.is_none() && !self.errors.is_left_out(&ConfigPath::root().key("queries")) {
            self.errors.error(at, format!("unknown operation `{name}`{}", hint(name, library.names())));
        }
        operation
    }

    fn route(
        &mut self,
        at: &ConfigPath,
        (name, config): (&RouteName, &config::Route),
        operation: Arc<Operation>,
        backend: &Backend,
        prepared: Prepared,
    ) -> Route {
        let (typed, formula) = match prepared.typed {
            Some(Ok((typed, formula))) => (Some(typed), Some(formula)),
            Some(Err(diagnostics)) => {
                for diagnostic in diagnostics {
                    self.schema_problems(backend).diagnostic(at, diagnostic);
                }
                (None, None)
            }
            None => (None, None),
        };
        let mutation_fields = MutationFields::new(&operation, backend.schema());
        Route {
            params: self.params(at, name, config, &operation, backend),
            error_policy: self.error_policy(
                at,
                config,
                &self.config.upstreams[&backend.upstream.name],
                &backend.error_rules,
            ),
            scopes: self.route_scopes(at, config),
            idempotency: self.idempotency(at, config, &operation, backend),
            argument_variables: ArgumentVariables::new(&operation, &mutation_fields),
            mutation_fields,
            operation,
            typed,
            formula,
            request_prefix: prepared.request_prefix,
            ignores_unknown_params: config.unknown_params == UnknownParams::Ignore,
            omits_empty_params: config.empty_params == EmptyParams::Omit,
            deprecation: config.deprecated.as_ref().map(|settings| self.deprecation(&at.key("deprecated"), settings)),
            summary: config.summary.clone(),
            description: config.description.clone(),
            max_cost: config.max_cost,
            status: config.status.map_or(200, |status| status.0),
            null_status: config.null_status.map_or(404, |status| status.0),
            select: config.select.clone(),
            error_places: Vec::new(),
            reply_headers: Vec::new(),
            reshaping: None,
            binds_if_match: config.params.values().any(|param| param.from.as_ref().is_some_and(is_if_match)),
            allows_partial: config.partial == Partial::Allow,
            passes_through: config.response == Response::Graphql,
            login: None,
            cache: config.cache,
            cache_id: 0,
        }
    }
}
