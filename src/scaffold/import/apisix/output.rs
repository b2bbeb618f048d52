//! Lays out what was imported as the gateway's configuration.

use indexmap::{IndexMap, IndexSet};

use super::limits::Limit;
use super::{Import, Served};
use crate::scaffold::Project;
use crate::scaffold::yaml::{Map, Yaml};

const HEADERS_NOTE: &str = "Upstreams get their own Host, and only the caller's headers that are in `forward_headers` \
    (by default Authorization, Cookie and Accept-Language). The consumer's name is in X-Querygate-Account.";

/// Each limit by name, with the routes that share its counter.
type Reach<'a> = IndexMap<&'a str, (&'a Limit, IndexSet<&'a str>)>;

impl Import<'_> {
    pub(super) fn into_project(mut self, cors: Option<Map>) -> Project {
        let (config, mut notes) = (self.config(cors), self.closures());
        if self.stores().len() > 1 {
            self.notes.insert("The limits used several Redis servers, and now all use the first.".into());
        }
        notes.extend(self.notes.into_iter().chain([HEADERS_NOTE.into()]));
        let project = Project::new("Imported from APISIX.", &config, self.served.len(), notes);
        project.with_file("queries/apisix.graphql", self.operations.into_text())
    }

    fn closures(&self) -> Vec<String> {
        let closed = self.served.iter().filter(|(_, served)| !served.objections.is_empty());
        closed.map(|(name, served)| format!("{name} is CLOSED: {}.", served.objections.join("; "))).collect()
    }

    fn config(&self, cors: Option<Map>) -> Map {
        let mut reach = Reach::new();
        for (name, served) in &self.served {
            for limit in &served.limits {
                reach.entry(&limit.name).or_insert((limit, IndexSet::new())).1.insert(name);
            }
        }
        let shared = reach.iter().filter(|(_, (_, routes))| routes.len() > 1);
        let shared = shared.map(|(name, (limit, routes))| {
            (name, self.limit(limit, routes).with_some("routes", (!limit.is_global).then(|| list(routes))))
        });
        let upstreams = distinct(self.served.values().map(|served| &served.upstream));
        let routes = self.served.iter().fold(Map::default(), |routes, (name, served)| {
            let upstream =
                upstreams.iter().position(|other| **other == served.upstream).filter(|_| upstreams.len() > 1);
            routes.with(name, self.route(served, upstream.map(upstream_name), &reach))
        });
        let upstreams =
            upstreams.iter().enumerate().map(|(index, settings)| (upstream_name(index), (*settings).clone()));
        let accounts = self
            .consumers
            .iter()
            .map(|one| (&one.name, Map::of("plan", one.plan.as_str()).with("keys", one.keys.clone())));
        Map::of("listen", "127.0.0.1:9080")
            .with("upstreams", Map::from_iter(upstreams))
            .with("queries", "../queries")
            .with("auth", Map::of("key_header", self.key_header.as_str()))
            .explained("rate_limit_headers", vec!["x", "classic", "ietf"], ["`x` is X-RateLimit-*, as APISIX sends."])
            .with_some("cors", cors)
            .with_some("counters", self.stores().into_iter().next().cloned())
            .with("limits", Map::from_iter(shared))
            .with("plans", self.plans(&reach))
            .with("accounts", Map::from_iter(accounts))
            .explained(
                "routes",
                routes,
                ["As in APISIX, replies keep their `data` envelope, and unknown keys are ignored."],
            )
    }

    fn route(&self, served: &Served, upstream: Option<String>, reach: &Reach) -> Map {
        let route = Map::of("operation", served.operation.as_str())
            .with_some("summary", served.summary.clone())
            .with_some("upstream", upstream);
        let route = if served.objections.is_empty() {
            route
                .with_some("public", (!served.needs_key).then_some(true))
                .with_some("allow_plans", served.allow_plans.clone())
        } else {
            let comment = served.objections.iter().map(|objection| format!("Closed to all: {objection}."));
            route.explained("allow_plans", Vec::<Yaml>::new(), comment)
        };
        let own = served.limits.iter().map(|limit| &reach[limit.name.as_str()]).filter(|(_, routes)| routes.len() == 1);
        let own = own.map(|(limit, routes)| (&limit.name, self.limit(limit, routes)));
        route.with("response", "graphql").with("unknown_params", "ignore").with("limits", Map::from_iter(own))
    }

    /// Limits stack here, while in APISIX a consumer's replaces the route's. So the route's exempts those plans.
    fn limit(&self, limit: &Limit, routes: &IndexSet<&str>) -> Map {
        let can_be_replaced = !limit.is_global && routes.iter().all(|name| self.served[*name].needs_key);
        let replaces = |own: &Limit| can_be_replaced && own.plugin == limit.plugin;
        let exempt = self.consumers.iter().filter(|consumer| consumer.limits.iter().any(replaces));
        limit.settings.clone().with("plans", Map::from_iter(exempt.map(|consumer| (&consumer.plan, "unlimited"))))
    }

    /// A consumer's limits apply only on routes that ask who is calling.
    fn plans(&self, reach: &Reach) -> Map {
        let keyed: IndexSet<_> =
            self.served.iter().filter(|(_, served)| served.needs_key).map(|(name, _)| name.as_str()).collect();
        let plans = self.consumers.iter().map(|consumer| {
            let limits = consumer.limits.iter().filter(|_| !keyed.is_empty()).map(|limit| {
                let suffix = if reach.contains_key(limit.name.as_str()) { "/consumers" } else { "" };
                (format!("{}{suffix}", limit.name), limit.settings.clone().with("routes", list(&keyed)))
            });
            (&consumer.plan, Map::default().with("limits", Map::from_iter(limits)))
        });
        plans.collect()
    }

    fn stores(&self) -> Vec<&Map> {
        let of_consumers = self.consumers.iter().flat_map(|consumer| &consumer.limits);
        let limits = self.served.values().flat_map(|served| &served.limits).chain(of_consumers);
        distinct(limits.filter_map(|limit| limit.store.as_ref()))
    }
}

fn distinct<'a>(all: impl Iterator<Item = &'a Map>) -> Vec<&'a Map> {
    let mut distinct = Vec::new();
    for one in all {
        if !distinct.contains(&one) {
            distinct.push(one);
        }
    }
    distinct
}

fn list(routes: &IndexSet<&str>) -> Yaml {
    Vec::from_iter(routes.iter().copied()).into()
}

fn upstream_name(index: usize) -> String {
    format!("graphql-{}", index + 1)
}
