//! Lays out what was imported as the gateway's configuration.

use indexmap::{IndexMap, IndexSet};

use super::limits::Limit;
use super::{Import, Served};
use crate::scaffold::Project;
use crate::scaffold::yaml::{Map, Yaml};

const HEADERS_NOTE: &str = "Upstreams get their own Host, and only the caller's headers that are in `forward_headers` \
    (by default Authorization, Cookie and Accept-Language). The consumer's name is in X-Querygate-Account.";
const ROUTES_COMMENT: &str = "As in APISIX, replies keep their `data` envelope, and unknown keys are ignored.";

/// A limit, with the routes that share its counter.
struct LimitUse<'a> {
    limit: &'a Limit,
    routes: IndexSet<&'a str>,
}

/// By the limit's name.
type LimitUses<'a> = IndexMap<&'a str, LimitUse<'a>>;

/// Each distinct upstream, by its settings as text.
type Upstreams<'a> = IndexMap<String, &'a Map>;

impl Import<'_> {
    pub(super) fn into_project(self) -> Project {
        // Closed routes come first, because they need action.
        let mut notes = Vec::new();
        for (name, served) in &self.served {
            if !served.reasons_to_close.is_empty() {
                notes.push(format!("{name} is CLOSED: {}.", served.reasons_to_close.join("; ")));
            }
        }
        notes.extend(self.notes.iter().cloned());
        let first_counters = self.counters().next();
        if first_counters.is_some() && self.all_limits().any(|limit| limit.counters.as_ref() != first_counters) {
            notes.push("The limits counted in different places, and now all count as `counters` says.".into());
        }
        notes.push(HEADERS_NOTE.into());
        let project = Project::new("Imported from APISIX.", &self.config(), self.served.len(), notes);
        project.with_file("queries/apisix.graphql", self.operations.into_text())
    }

    fn config(&self) -> Map {
        let uses = self.limit_uses();
        let upstreams: Upstreams =
            self.served.values().map(|route| (route.upstream.inline(), &route.upstream)).collect();
        let named_upstreams = upstreams.values().enumerate().map(|(index, map)| (upstream_name(index), (*map).clone()));
        let routes = self.served.iter().map(|(name, served)| (name, self.route(served, &upstreams, &uses)));
        Map::of("listen", "127.0.0.1:9080")
            .with("upstreams", Map::from_iter(named_upstreams))
            .with("queries", "../queries")
            .with("auth", Map::of("key_header", self.key_header.as_str()))
            .explained("rate_limit_headers", vec!["x", "classic", "ietf"], ["`x` is X-RateLimit-*, as APISIX sends."])
            .with_some("cors", self.cors.clone())
            .with_some("counters", self.counters().next().cloned())
            .with("limits", self.shared_limits(&uses))
            .with("plans", self.plans(&uses))
            .with("accounts", self.accounts())
            .explained("routes", Map::from_iter(routes), [ROUTES_COMMENT])
    }

    fn limit_uses(&self) -> LimitUses<'_> {
        let mut uses = LimitUses::new();
        for (route, served) in &self.served {
            for limit in &served.limits {
                let usage = uses.entry(&limit.name).or_insert(LimitUse { limit, routes: IndexSet::new() });
                usage.routes.insert(route);
            }
        }
        uses
    }

    /// A limit that several routes share goes at the top level.
    fn shared_limits(&self, uses: &LimitUses) -> Map {
        let mut limits = Map::default();
        for (name, usage) in uses.iter().filter(|(_, usage)| usage.routes.len() > 1) {
            let mut settings = self.limit(usage);
            if !usage.limit.is_global {
                settings.insert("routes", list(&usage.routes));
            }
            limits.insert(name, settings);
        }
        limits
    }

    fn route(&self, served: &Served, upstreams: &Upstreams, uses: &LimitUses) -> Map {
        let mut route =
            Map::of("operation", served.operation.name.as_str()).with_some("summary", served.summary.clone());
        if upstreams.len() > 1 {
            route = route.with_some("upstream", upstreams.get_index_of(&served.upstream.inline()).map(upstream_name));
        }
        if served.reasons_to_close.is_empty() {
            route = route.with_some("public", (!served.needs_key).then_some(true));
            route = route.with_some("allow_plans", served.allow_plans.clone());
        } else {
            let comment = served.reasons_to_close.iter().map(|reason| format!("Closed to all: {reason}."));
            route = route.explained("allow_plans", Vec::<Yaml>::new(), comment);
        }
        let mut own_limits = Map::default();
        for limit in &served.limits {
            let usage = &uses[limit.name.as_str()];
            if usage.routes.len() == 1 {
                own_limits.insert(&limit.name, self.limit(usage));
            }
        }
        route.with("response", "graphql").with("unknown_params", "ignore").with("limits", own_limits)
    }

    /// Limits stack here, while in APISIX a consumer's replaces the route's. So the route's exempts those plans.
    fn limit(&self, LimitUse { limit, routes }: &LimitUse) -> Map {
        let mut exempt_plans = Map::default();
        if !limit.is_global && routes.iter().all(|name| self.served[*name].needs_key) {
            for consumer in &self.consumers {
                if consumer.limits.iter().any(|own| own.plugin == limit.plugin) {
                    exempt_plans.insert(&consumer.plan, "unlimited");
                }
            }
        }
        limit.settings.clone().with("plans", exempt_plans)
    }

    /// A consumer's limits apply only on routes that ask who is calling.
    fn plans(&self, uses: &LimitUses) -> Map {
        let keyed_routes = self.served.iter().filter(|(_, served)| served.needs_key);
        let keyed_routes: IndexSet<_> = keyed_routes.map(|(name, _)| name.as_str()).collect();
        let mut plans = Map::default();
        for consumer in &self.consumers {
            let mut limits = Map::default();
            for limit in consumer.limits.iter().filter(|_| !keyed_routes.is_empty()) {
                // A route may have a limit of the same `group`, and two limits cannot have one name.
                let suffix = if uses.contains_key(limit.name.as_str()) { "/consumers" } else { "" };
                let settings = limit.settings.clone().with("routes", list(&keyed_routes));
                limits.insert(&format!("{}{suffix}", limit.name), settings);
            }
            plans.insert(&consumer.plan, Map::of("limits", limits));
        }
        plans
    }

    fn accounts(&self) -> Map {
        let mut accounts = Map::default();
        for consumer in &self.consumers {
            accounts
                .insert(&consumer.name, Map::of("plan", consumer.plan.as_str()).with("keys", consumer.keys.clone()));
        }
        accounts
    }

    fn all_limits(&self) -> impl Iterator<Item = &Limit> {
        let of_routes = self.served.values().flat_map(|served| &served.limits);
        of_routes.chain(self.consumers.iter().flat_map(|consumer| &consumer.limits))
    }

    fn counters(&self) -> impl Iterator<Item = &Map> {
        self.all_limits().filter_map(|limit| limit.counters.as_ref())
    }
}

fn list(routes: &IndexSet<&str>) -> Yaml {
    Vec::from_iter(routes.iter().copied()).into()
}

fn upstream_name(index: usize) -> String {
    format!("graphql-{}", index + 1)
}
