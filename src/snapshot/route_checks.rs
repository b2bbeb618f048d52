//! Checks that a stored route's settings fit its operation, and each other.

use http::Method;

use super::{Backend, Build, Param, Route, error_places};
use crate::config::{self, ConfigPath, DottedPath};
use crate::graphql::{Kind, Selected};

impl Build<'_> {
    /// Each path under `data` must lead to something that the operation selects.
    pub(super) fn check_paths(&mut self, at: &ConfigPath, config: &config::Route, route: &Route, backend: &Backend) {
        if let Some(path) = &route.select {
            self.check_path(&at.key("select"), path, route, backend);
        }
        if let Some(path) = error_places::declared_place(config) {
            self.check_path(&at.key("errors_at"), path, route, backend);
        }
        if let Some(path) = route.login.as_ref().and_then(|login| login.success.as_ref()) {
            let at = at.key("login").key("success");
            if let Some(Selected::Object) = self.check_path(&at, path, route, backend) {
                self.errors.error(&at, "this is an object; name a scalar in it, such as a token");
            }
        }
    }

    fn check_path(&mut self, at: &ConfigPath, path: &DottedPath, route: &Route, backend: &Backend) -> Option<Selected> {
        let selected = self.errors.check(at, route.operation.check_path(&path.0))?;
        if let Some((typed, schema)) = route.typed.as_ref().zip(backend.schema()) {
            self.schema_problems(backend).check(at, typed.check_path(schema, &path.0));
        }
        Some(selected)
    }

    pub(super) fn check_combinations(
        &mut self,
        at: &ConfigPath,
        method: &Method,
        config: &config::Route,
        route: &Route,
    ) {
        let mut refuse = |key: &str, message: &str| self.errors.error(&at.key(key), message);
        if let Some(login) = &route.login {
            let is_other_path_value = |param: &Param| param.path_position.is_some() && param.name != login.account.0[0];
            if route.params.iter().any(is_other_path_value) {
                refuse("login", "paths are logged, so a login's can hold no parameter but the account");
            }
        }
        match route.operation.kind {
            Kind::Subscription => refuse("operation", "a subscription cannot be a route"),
            Kind::Mutation if method == Method::GET => {
                refuse("operation", "a mutation cannot be on GET, which browsers and crawlers repeat");
            }
            _ => {}
        }
        if route.status >= 300 {
            refuse("status", "must be 2xx");
        }
        if config.null_status.is_some() && config.select.is_none() {
            refuse("null_status", "does nothing without `select`");
        }
        let shapes_reply = config.select.is_some()
            || config.status.is_some()
            || error_places::declared_place(config).is_some()
            || !config.errors.is_empty()
            || !config.error_rules.is_empty()
            || route.allows_partial;
        if route.passes_through && shapes_reply {
            refuse(
                "response",
                "`graphql` passes the reply through, so `select`, `status`, `errors`, `error_rules`, `errors_at` and \
                 `partial` would do nothing",
            );
        }
    }

    pub(super) fn check_cache(&mut self, at: &ConfigPath, route: &Route, backend: &Backend) {
        let Some(cache) = route.cache else { return };
        if route.operation.kind == Kind::Mutation || route.login.is_some() {
            self.errors.error(at, "mutations and logins are never cached");
        }
        if cache.shared && route.params.iter().any(Param::is_bound) {
            self.errors.error(at, "a `shared` entry is fetched for nobody, so the route cannot bind a parameter");
        }
        if cache.shared && backend.binds_headers() {
            self.errors.error(at, "a `shared` entry is fetched for nobody, so the upstream cannot bind a header");
        }
        self.check_positive(&at.key("ttl"), Some(cache.ttl));
    }
}
