//! Apache APISIX's `degraphql` routes, with their limits and consumers.

mod consumers;
mod cors;
mod counters;
mod headers;
mod keys;
mod limits;
mod obstacle;
mod output;
mod plugins;
mod resources;
mod routes;
mod upstreams;
mod variables;

use std::path::Path;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use self::consumers::Consumer;
use self::headers::SecretHeaders;
use self::limits::Limit;
use self::obstacle::Obstacle;
use self::resources::Resources;
use self::routes::{ByPath, Route, route_name, uris};
use super::Notes;
use super::operations::{Operations, Source};
use super::setting::Setting;
use crate::graphql::{Kind, Operation};
use crate::scaffold::yaml::Map;
use crate::scaffold::{Error, Project};

/// One method and path of an APISIX route, which becomes one route of the gateway.
#[derive(Clone)]
struct Served {
    operation: Arc<Operation>,
    summary: Option<String>,
    upstream: Map,
    needs_key: bool,
    /// From `consumer-restriction`.
    allow_plans: Option<Vec<String>>,
    limits: Vec<Limit>,
    /// If there are any, the route refuses everyone.
    reasons_to_close: Vec<String>,
}

struct Import<'a> {
    resources: &'a Resources,
    by_path: ByPath<'a>,
    key_header: String,
    consumers: Vec<Consumer>,
    cors: Option<Map>,
    secret_headers: SecretHeaders,
    operations: Operations,
    /// By the name of the gateway's route.
    served: IndexMap<String, Served>,
    notes: Notes,
}

pub fn convert(path: &Path) -> Result<Project, Error> {
    let mut notes = Notes::new();
    let resources = Resources::read(path, &mut notes)?;
    let routes = routes::resolve(&resources, &mut notes)?;
    let key_header = keys::header(&settings_of("key-auth", &routes), &mut notes);
    let restrictions = settings_of("consumer-restriction", &routes);
    let mut import = Import {
        resources: &resources,
        by_path: ByPath::new(&resources),
        consumers: consumers::convert(&resources, &restrictions, &key_header, &mut notes),
        cors: cors::convert(&routes, &mut notes),
        key_header,
        secret_headers: SecretHeaders::default(),
        operations: Operations::default(),
        served: IndexMap::new(),
        notes,
    };
    for route in &routes {
        if let Err(obstacle) = import.add(route) {
            routes::leave_out(route.own, &obstacle, &mut import.notes);
        }
    }
    if import.served.is_empty() {
        return Err(Error::NothingToImport { what: "route with `degraphql`", notes: Vec::from_iter(import.notes) });
    }
    resources.report_unread(&mut import.notes);
    Ok(import.into_project())
}

/// The settings of one plugin, from every route that has it.
fn settings_of<'a>(plugin: &str, routes: &[Route<'a>]) -> Vec<&'a Setting> {
    routes.iter().flat_map(|route| route.plugins.all(plugin)).map(|plugin| plugin.settings).collect()
}

impl Import<'_> {
    fn add(&mut self, route: &Route) -> Result<(), Obstacle> {
        let mut upstream_by_uri = Vec::new();
        for uri in uris(route.own) {
            let upstream = upstreams::convert(self.resources, route, &uri, &mut self.secret_headers, &mut self.notes)?;
            upstream_by_uri.push((uri, upstream));
        }
        let common = self.convert_route(route)?;
        let mut methods = route.methods();
        let loses_get = common.operation.kind == Kind::Mutation && methods.contains(&"GET");
        if loses_get {
            methods.retain(|method| *method != "GET");
        }
        if methods.is_empty() || upstream_by_uri.is_empty() {
            return Err(Obstacle::NoMethodOrPath);
        }
        if loses_get {
            self.notes.insert(format!("Route `{}` is a mutation, so it no longer takes GET.", route.label));
        }
        for (uri, upstream) in &upstream_by_uri {
            for method in &methods {
                let served = Served { upstream: upstream.clone(), ..common.clone() };
                if let Err(obstacle) = self.serve_at(route, method, uri, served) {
                    self.notes.insert(format!("{uri} of route `{}` is left out: {obstacle}.", route.label));
                }
            }
        }
        Ok(())
    }

    fn serve_at(&mut self, route: &Route, method: &str, uri: &str, mut served: Served) -> Result<(), Obstacle> {
        let name = route_name(method, uri)?;
        if self.served.contains_key(&name.to_string()) {
            return Err(Obstacle::RouteTaken(name.to_string()));
        }
        if self.by_path.has_rival(route, &name) {
            served.reasons_to_close.push(Obstacle::RivalRoute.to_string());
        }
        self.served.insert(name.to_string(), served);
        Ok(())
    }

    /// What all of a route's methods and paths have in common, which is everything but the upstream.
    fn convert_route(&mut self, route: &Route) -> Result<Served, Obstacle> {
        let operation = self.add_operation(route)?;
        let mut obstacles = route.obstacles(&mut self.notes);
        let mut limits = Vec::new();
        for plugin in route.plugins.limits() {
            match limits::convert(plugin, &self.key_header, &mut self.notes) {
                Ok(limit) => limits.push(limit),
                Err(obstacle) => obstacles.push(obstacle),
            }
        }
        Ok(Served {
            operation,
            summary: route.own["desc"].text().filter(|text| !text.is_empty()),
            upstream: Map::default(),
            needs_key: route.needs_key(),
            allow_plans: self.allowed_plans(route),
            limits,
            reasons_to_close: obstacles.iter().map(Obstacle::to_string).collect(),
        })
    }

    fn add_operation(&mut self, route: &Route) -> Result<Arc<Operation>, Obstacle> {
        let degraphql = route.plugin("degraphql");
        let text = degraphql["query"].text().ok_or(Obstacle::NoQuery)?;
        let name = degraphql["operation_name"].text();
        let settable: Vec<_> = degraphql["variables"].items().iter().filter_map(Setting::text).collect();
        let source = Source { text: &text, operation: name.as_deref(), label: &route.label, settable: Some(&settable) };
        Ok(self.operations.add(&source)?)
    }

    /// `None` if the route has no `consumer-restriction`.
    fn allowed_plans(&self, route: &Route) -> Option<Vec<String>> {
        route.plugins.get("consumer-restriction")?;
        let mut plans = IndexSet::new();
        for consumer in &self.consumers {
            if route.plugins.all("consumer-restriction").all(|plugin| consumer.passes(plugin.settings)) {
                plans.insert(consumer.plan.clone());
            }
        }
        Some(Vec::from_iter(plans))
    }
}
