//! Checks a route's `idempotency` setting.

use std::collections::BTreeSet;

use super::{Backend, Build};
use crate::clock::micros;
use crate::config::{self, ConfigPath, Source, Span};
use crate::graphql::{Kind, Operation};
use crate::limit::Period;

pub struct Idempotency {
    pub is_required: bool,
    pub keep: Span,
    /// The request headers that the upstream sees, forwarded or bound, apart from [`VARYING_HEADERS`]. Any of them
    /// may say which user is acting. Names are in lower case.
    pub headers: BTreeSet<String>,
    /// The paths of the token's claims that the upstream sees, in a parameter, a header or a signed token.
    pub claims: BTreeSet<String>,
}

/// Forwarded headers that clients and proxies change between attempts, and that say nothing about who is acting.
const VARYING_HEADERS: [&str; 9] = [
    "accept-language",
    "baggage",
    "idempotency-key",
    "referer",
    "sentry-trace",
    "user-agent",
    "x-amzn-trace-id",
    "x-cloud-trace-context",
    "x-correlation-id",
];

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
        let forwarded = backend.upstream.forward_headers.iter().map(|name| name.parsed.as_str());
        let mut headers: BTreeSet<_> =
            forwarded.filter(|name| !VARYING_HEADERS.contains(name)).map(str::to_owned).collect();
        let mut claims = BTreeSet::new();
        for source in of_params.chain(of_upstream) {
            match source {
                Source::Header(name) => headers.extend([name.parsed.as_str().to_owned()]),
                Source::Claim(claim) => claims.extend([claim.path.clone()]),
                // These follow from the account, or may change between one user's attempts. The body is hashed whole.
                Source::Account | Source::Attribute(_) | Source::Plan | Source::Ip | Source::Body => {}
            }
        }
        Some(Idempotency { is_required: settings.required, keep: settings.keep, headers, claims })
    }
}
