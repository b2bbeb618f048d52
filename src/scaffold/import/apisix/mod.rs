//! Apache APISIX's `degraphql` routes, with their limits and consumers.

mod consumers;
mod cors;
mod limits;
mod output;
mod plugins;
mod resources;
mod routes;
mod upstreams;
mod variables;

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use self::consumers::Consumer;
use self::limits::Limit;
use self::resources::Resources;
use self::routes::{ByPath, Route, route_name, uris};
use super::operations::{Operations, Source};
use super::source::Loose;
use super::{Notes, nothing_to_import};
use crate::graphql::Kind;
use crate::scaffold::Project;
use crate::scaffold::yaml::Map;

const DEFAULT_KEY_HEADER: &str = "apikey";

/// One method and path of an APISIX route.
#[derive(Clone)]
struct Served {
    operation: String,
    summary: Option<String>,
    upstream: Map,
    needs_key: bool,
    /// From `consumer-restriction`.
    allow_plans: Option<Vec<String>>,
    limits: Vec<Limit>,
    /// If there are any, the route is closed.
    objections: Vec<String>,
}

struct Import<'a> {
    resources: &'a Resources,
    by_path: ByPath<'a>,
    key_header: String,
    consumers: Vec<Consumer>,
    operations: Operations,
    served: IndexMap<String, Served>,
    notes: Notes,
}

pub fn convert(path: &Path) -> Result<Project, String> {
    let mut notes = Notes::new();
    let resources = Resources::read(path, &mut notes)?;
    let routes = routes::resolve(&resources, &mut notes)?;
    let settings_of = |name| routes.iter().flat_map(move |route| route.plugins.all(name)).map(|plugin| plugin.settings);
    let key_header = key_header(settings_of("key-auth").collect(), &mut notes);
    let restrictions: Vec<_> = settings_of("consumer-restriction").collect();
    let consumers = consumers::convert(&resources, &restrictions, &key_header, &mut notes);
    let cors = cors::convert(&routes, &mut notes);

    let (operations, served) = Default::default();
    let by_path = ByPath::new(&resources);
    let mut import = Import { resources: &resources, by_path, key_header, consumers, operations, served, notes };
    for route in &routes {
        if let Err(reason) = import.add(route) {
            import.notes.insert(format!("Route `{}` is left out: {reason}.", route.label));
        }
    }
    if import.served.is_empty() {
        return Err(nothing_to_import("route with `degraphql`", &import.notes));
    }
    Ok(import.into_project(cors))
}

/// The gateway has one header for keys, so the most used one wins.
fn key_header(all: Vec<&Value>, notes: &mut Notes) -> String {
    let mut uses = IndexMap::<_, usize>::new();
    for settings in &all {
        *uses.entry(settings["header"].as_str().unwrap_or(DEFAULT_KEY_HEADER).to_lowercase()).or_default() += 1;
    }
    let Some((chosen, _)) = uses.iter().rev().max_by_key(|(_, count)| **count) else {
        return DEFAULT_KEY_HEADER.into();
    };
    notes.insert(format!("Keys are read from the `{chosen}` header only, not from the query string."));
    for other in uses.keys().filter(|header| *header != chosen) {
        notes.insert(format!("Callers who send their key in `{other}` must now send it in `{chosen}`."));
    }
    if all.iter().any(|one| !one["anonymous_consumer"].is_null()) {
        notes.insert("`anonymous_consumer` is not carried over, so those routes now need a key.".into());
    }
    chosen.clone()
}

impl Import<'_> {
    fn add(&mut self, route: &Route) -> Result<(), String> {
        let upstream = |uri: String| Ok((upstreams::convert(self.resources, route, &uri, &mut self.notes)?, uri));
        let targets = uris(route.own).map(upstream).collect::<Result<Vec<_>, String>>()?;
        let (served, kind) = self.serve(route)?;
        let (refused, methods): (Vec<_>, Vec<_>) =
            route.methods().into_iter().partition(|method| kind == Kind::Mutation && *method == "GET");
        if methods.is_empty() || targets.is_empty() {
            return Err("it needs a `uri`, and POST or, for a query, GET".into());
        }
        if !refused.is_empty() {
            self.notes.insert(format!("Route `{}` is a mutation, so it no longer takes GET.", route.label));
        }
        for (upstream, uri) in &targets {
            for method in &methods {
                if let Err(reason) =
                    self.claim(route, method, uri, Served { upstream: upstream.clone(), ..served.clone() })
                {
                    self.notes.insert(format!("{uri} of route `{}` is left out: {reason}.", route.label));
                }
            }
        }
        Ok(())
    }

    fn claim(&mut self, route: &Route, method: &str, uri: &str, mut served: Served) -> Result<(), String> {
        let name = route_name(method, uri)?;
        if self.served.contains_key(&name.to_string()) {
            return Err(format!("another route has {name}"));
        }
        if self.by_path.has_rival(route, &name) {
            served.objections.push("another route matches the same calls".into());
        }
        self.served.insert(name.to_string(), served);
        Ok(())
    }

    /// What all of a route's methods and paths have in common.
    fn serve(&mut self, route: &Route) -> Result<(Served, Kind), String> {
        let degraphql = route.plugins.get("degraphql").unwrap_or(&Value::Null);
        let settable: Vec<_> = degraphql["variables"].items().iter().filter_map(Value::text).collect();
        let operation = self.operations.add(&Source {
            text: degraphql["query"].as_str().ok_or("its `degraphql` has no `query`")?,
            operation: degraphql["operation_name"].as_str(),
            label: &route.label,
            settable: Some(&settable),
        })?;
        let (mut objections, mut limits) = (route.objections(&mut self.notes), Vec::new());
        for plugin in route.plugins.limits() {
            match limits::convert(plugin, &self.key_header, &mut self.notes) {
                Ok(limit) => limits.push(limit),
                Err(objection) => objections.push(objection),
            }
        }
        let restrictions: Vec<_> = route.plugins.all("consumer-restriction").collect();
        let allowed = self.consumers.iter().filter(|one| restrictions.iter().all(|plugin| one.passes(plugin.settings)));
        let plans = || allowed.map(|consumer| consumer.plan.clone()).collect::<IndexSet<_>>();
        let served = Served {
            operation: operation.name.clone(),
            summary: route.own["desc"].text().filter(|text| !text.is_empty()),
            upstream: Map::default(),
            needs_key: route.needs_key(),
            allow_plans: (!restrictions.is_empty()).then(|| Vec::from_iter(plans())),
            limits,
            objections,
        };
        Ok((served, operation.kind))
    }
}
