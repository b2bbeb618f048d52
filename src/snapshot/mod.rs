//! The files, checked and made ready to serve. A snapshot never changes: a reload swaps it whole. Everything that can
//! be worked out before a call is worked out here.

mod callers;
mod cors;
mod counter_names;
mod counting;
mod deprecation;
mod docs;
mod documents;
mod dynamic;
mod endpoint;
mod error_places;
mod error_policy;
mod idempotency;
mod limit;
mod limit_set;
mod limiter_handle;
mod login;
mod params;
mod pricing;
mod reply_headers;
mod reshaping;
mod route;
mod route_checks;
mod route_filter;
mod router;
mod scopes;
mod self_service;
mod signed_header;
mod stores;
mod upstreams;
mod warnings;

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::OnceCell;

pub use self::callers::{Callers, Plan};
pub use self::cors::Cors;
pub use self::counting::CounterOwner;
pub use self::deprecation::Deprecation;
pub use self::documents::{Digest, Documents, digest, parse_digest};
pub use self::dynamic::{Compiled, Dynamic, Guard, QueryBounds, QueryKey, Rules};
pub use self::endpoint::{Endpoint, EndpointKind};
pub use self::error_policy::{ErrorPolicy, ErrorRule, fold_code};
pub use self::idempotency::Idempotency;
pub use self::limit::{Limit, Place, Quota};
pub use self::limit_set::LimitSet;
pub use self::limiter_handle::LimiterHandle;
pub use self::login::{Login, LoginPart};
pub use self::params::{Binding, Param, request_prefix};
pub use self::reply_headers::{ReplyHeader, TemplatePart, is_caching_header};
pub use self::reshaping::{FIELDS_PARAMETER, PrunedOperation, Pruner, Reshaping};
pub use self::route::Route;
pub use self::router::{Found, Router};
pub use self::scopes::{check_key_scopes, scopes_allowing};
pub use self::self_service::{OwnResource, SelfService};
pub use self::signed_header::SignedHeader;
pub use self::stores::Database;
pub use self::upstreams::{Backend, SchemaKey, upstreams};
use crate::config::{Config, ConfigPath, Files, InvalidValue, Problem, Problems, Report};
use crate::graphql::Schema;
use crate::limit::RedisSettings;
use crate::telemetry::{RouteStats, Stats};

pub struct Snapshot {
    pub files: Arc<Files>,
    pub backends: Vec<Arc<Backend>>,
    pub endpoints: Vec<Endpoint>,
    pub router: Router,
    pub limits: LimitSet,
    pub callers: Callers,
    pub self_service: Option<SelfService>,
    pub cors: Option<Cors>,
    pub redis: Option<RedisSettings>,
    pub database: Database,
    /// For calls that match no endpoint.
    pub unrouted: Arc<RouteStats>,
    /// Where the files disagree with an upstream's live schema. That can change without the files doing so, and then
    /// everything that is not affected keeps serving.
    pub drift: Report,
    /// What is worth knowing, but no fault.
    pub notes: Vec<String>,
    /// What loads, but is unsafe or probably not what was meant.
    pub warnings: Vec<String>,
    /// Made when first asked for.
    pub openapi: OnceCell<Bytes>,
    /// The list of routes for the reference page. Made when first asked for.
    pub openapi_outline: OnceCell<Bytes>,
}

/// What a snapshot depends on besides the files.
#[derive(Clone, Default)]
pub struct BuildContext {
    pub schemas: HashMap<SchemaKey, Arc<Schema>>,
    pub stats: Arc<Stats>,
    /// Its connection counts and fetched keys carry over.
    pub previous: Option<Arc<Snapshot>>,
}

/// The state of one build.
struct Build<'a> {
    files: &'a Files,
    config: &'a Config,
    context: &'a BuildContext,
    errors: Problems,
    drift: Problems,
    notes: Vec<String>,
    warnings: Vec<String>,
}

impl Snapshot {
    pub fn build(files: Arc<Files>, context: &BuildContext) -> Result<Self, Report> {
        let mut build = Build::new(&files, context);
        build.check_settings();
        build.check_public_url();
        build.check_docs();
        build.warn_of_doubtful_settings();
        let backends = build.backends();
        let limits = build.limit_set();
        let mut endpoints = build.routes(&backends, &limits);
        let dynamic = build.dynamic(&backends, &limits, &endpoints);
        endpoints.extend(dynamic);
        let router = build.router(&endpoints);
        build.check_narrowed_limits(&limits, &endpoints);
        let callers = build.callers(&limits, &endpoints);
        let self_service = build.self_service(&endpoints);
        let cors = build.cors();
        let redis = build.redis();
        let database = build.database(limits.all(&endpoints).any(|limit| limit.is_lasting()));

        let Build { errors, drift, notes, warnings, .. } = build;
        let drift = files.report(&drift);
        if !errors.is_empty() {
            return Err(Report([files.report(&errors).0, drift.0].concat()));
        }
        let unrouted = context.stats.route("");
        Ok(Self {
            files,
            backends,
            endpoints,
            router,
            limits,
            callers,
            self_service,
            cors,
            redis,
            database,
            unrouted,
            drift,
            notes,
            warnings,
            openapi: OnceCell::new(),
            openapi_outline: OnceCell::new(),
        })
    }

    pub fn config(&self) -> &Config {
        &self.files.config
    }

    pub fn trusts_proxy(&self, address: std::net::IpAddr) -> bool {
        self.config().trusted_proxies.iter().any(|network| network.0.contains(&address))
    }

    /// The drift that `earlier` did not have.
    pub fn drift_since(&self, earlier: &Self) -> Report {
        let is_new =
            |new: &&Problem| !earlier.drift.0.iter().any(|old| old.key == new.key && old.message == new.message);
        Report(self.drift.0.iter().filter(is_new).cloned().collect())
    }

    /// Why these overrides would do nothing, or the wrong thing.
    pub fn check_overrides(&self, overrides: &crate::config::Overrides) -> Result<(), InvalidValue> {
        let mut problems = Problems::default();
        callers::check_overrides(overrides, &self.limits.by_name(&self.endpoints), &ConfigPath::root(), &mut problems);
        if problems.is_empty() { Ok(()) } else { Err(InvalidValue::new(problems)) }
    }
}

impl<'a> Build<'a> {
    fn new(files: &'a Files, context: &'a BuildContext) -> Self {
        let errors = files.problems.clone();
        let drift = Problems::default();
        Self { files, config: &files.config, context, errors, drift, notes: Vec::new(), warnings: Vec::new() }
    }

    fn check_settings(&mut self) {
        let config = self.config;
        let root = ConfigPath::root();
        if config.workers.is_some_and(|workers| !(1..=512).contains(&workers)) {
            self.errors.error(&root.key("workers"), "must be from 1 to 512");
        }
        if !(1..=128).contains(&config.ipv6_prefix) {
            self.errors.error(&root.key("ipv6_prefix"), "must be from 1 to 128");
        }
        self.warn_if_over_budget("`max_body`", config.max_body.0);
        self.check_positive(&root.key("read_timeout"), Some(config.read_timeout));
        self.check_positive(&root.key("usage").key("keep"), Some(config.usage.keep));
        if config.admin.as_ref().is_some_and(|admin| admin.token.trim().is_empty()) {
            self.errors.missing(&root.key("admin").key("token"), "the admin listener does not start without a token");
        }
        // A file that was emptied by mistake must not replace a working one.
        if config.upstreams.is_empty() {
            self.errors.missing(&root.key("upstreams"), "name at least one upstream, with its `url`");
        }
        if config.client_ip_header.parsed == "forwarded" {
            self.errors
                .error(&root.key("client_ip_header"), "this must be a plain list of addresses, as X-Forwarded-For is");
        }
        if config.routes.is_empty() && config.dynamic.is_none() {
            self.notes.push("there are no routes, so every call gets 404".into());
        }
    }

    fn warn_if_over_budget(&mut self, what: &str, largest_body: usize) {
        if largest_body > self.config.max_buffered.0 / 4 * 3 {
            self.warnings.push(format!(
                "{what} is more than one caller may hold, which is three quarters of `max_buffered`, so the largest \
                 bodies get 503; raise `max_buffered`"
            ));
        }
    }

    fn check_positive(&mut self, at: &ConfigPath, span: Option<crate::config::Span>) {
        if span.is_some_and(|span| span.0.is_zero()) {
            self.errors.error(at, "must be longer than zero");
        }
    }

    fn check_plan(&mut self, at: &ConfigPath, plan: &str) {
        if !self.config.plans.contains_key(plan) && !self.errors.is_left_out(&ConfigPath::root().key("plans").key(plan))
        {
            self.errors
                .error(at, format!("unknown plan `{plan}`{}", crate::spelling::hint(plan, self.config.plans.keys())));
        }
    }

    /// Where a disagreement with this backend's schema belongs.
    fn schema_problems(&mut self, backend: &Backend) -> &mut Problems {
        if backend.schema_key.is_some() { &mut self.drift } else { &mut self.errors }
    }
}
