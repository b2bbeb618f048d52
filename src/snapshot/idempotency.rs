//! Checks a route's `idempotency` setting.

use http::HeaderName;

use super::{Backend, Build};
use crate::clock::micros;
use crate::config::{self, ConfigPath, Source, Span};
use crate::graphql::{Kind, Operation};
use crate::limit::Period;

pub struct Idempotency {
    pub is_required: bool,
    pub keep: Span,
    /// The request headers that parameters and upstream headers are bound to. They are part of a call's payload.
    pub bound_headers: Vec<HeaderName>,
}

impl Idempotency {
    /// As in "1 day" or "90 minutes".
    pub fn keep_in_words(&self) -> String {
        let words = Period::Span(micros(self.keep.0)).in_words();
        if words.starts_with(char::is_numeric) { words } else { format!("1 {words}") }
    }
}

impl Build<'_> {
    /// Whether any route needs the database for its records. Warns if several nodes would each have their own.
    pub(super) fn needs_idempotency_records(&mut self, is_sqlite: bool) -> bool {
        let is_enabled = |route: &config::Route| route.idempotency.is_some_and(|settings| settings.enabled);
        let is_needed = self.config.routes.values().any(is_enabled);
        let counters = &self.config.counters;
        let has_redis = counters.redis.is_some() || counters.cluster.is_some() || counters.sentinel.is_some();
        if is_needed && is_sqlite && has_redis {
            self.warnings.push(
                "`idempotency` keeps its records in an SQLite file, so a repeat that reaches another machine would run \
                 again; if you run several nodes, set `database` to PostgreSQL"
                    .into(),
            );
        }
        is_needed
    }

    pub(super) fn idempotency(
        &mut self,
        route_at: &ConfigPath,
        route: &config::Route,
        operation: &Operation,
        backend: &Backend,
    ) -> Option<Idempotency> {
        let settings = route.idempotency.filter(|settings| settings.enabled)?;
        let at = route_at.key("idempotency");
        if route.login.is_some() {
            self.errors.error(&at, "a login's reply holds a session, which must not be stored; remove this");
        } else if operation.kind == Kind::Query {
            self.errors.error(&at, "this is for mutations, and a query is already safe to repeat; remove it");
        }
        self.check_positive(&at.key("keep"), Some(settings.keep));

        let upstream = &self.config.upstreams[&backend.upstream.name];
        let of_params = route.params.values().filter_map(|param| param.from.as_ref());
        let of_upstream = upstream.headers.values().flat_map(|header| header.sources());
        let mut bound_headers = Vec::new();
        for source in of_params.chain(of_upstream) {
            if let Source::Header(name) = source {
                bound_headers.push(name.parsed.clone());
            }
        }
        // The order of keys in the file must not change a payload's fingerprint.
        bound_headers.sort_by(|one, other| one.as_str().cmp(other.as_str()));
        bound_headers.dedup();
        Some(Idempotency { is_required: settings.required, keep: settings.keep, bound_headers })
    }
}
