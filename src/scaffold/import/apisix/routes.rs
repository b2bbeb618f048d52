//! APISIX's routes, each with all that it inherits.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde_json::Value;

use super::consumers::can_restrict;
use super::plugins::{Plugin, Plugins, owner};
use super::resources::Resources;
use super::variables::has_variable;
use crate::config::{RouteName, Segment};
use crate::scaffold::import::Notes;
use crate::scaffold::import::source::Loose;

const CARRIED_PLUGINS: [&str; 5] = ["degraphql", "key-auth", "proxy-rewrite", "consumer-restriction", "cors"];
/// Any other key of a route or a service, such as `hosts`, `vars` or `remote_addrs`, may narrow whom it serves.
const UNDERSTOOD_KEYS: [&str; 19] = [
    "id",
    "name",
    "desc",
    "labels",
    "uri",
    "uris",
    "methods",
    "priority",
    "status",
    "timeout",
    "plugins",
    "plugin_config_id",
    "service_id",
    "upstream",
    "upstream_id",
    "enable_websocket",
    "create_time",
    "update_time",
    "modifiedIndex",
];

pub struct Route<'a> {
    /// How notes refer to it.
    pub label: String,
    pub own: &'a Value,
    pub service: &'a Value,
    pub plugins: Plugins<'a>,
}

/// The routes that are turned on and have `degraphql`, highest priority first.
pub fn resolve<'a>(resources: &'a Resources, notes: &mut Notes) -> Result<Vec<Route<'a>>, String> {
    let mut global = Vec::new();
    for (index, rule) in resources.all("global_rules").iter().enumerate() {
        let plugins = Plugins::merged([(format!("global-{}", index + 1), rule)])?;
        global.extend(plugins.0.into_iter().map(|plugin| Plugin { is_global: true, ..plugin }));
    }
    let mut routes = Vec::new();
    for (index, own) in resources.all("routes").iter().enumerate() {
        let label = [&own["name"], &own["id"]].iter().find_map(|name| name.text()).or(uris(own).next());
        let label = label.unwrap_or_default();
        match inherit(resources, own, index) {
            Ok((service, mut plugins)) => {
                plugins.0.extend(global.iter().cloned());
                routes.push(Route { label, own, service, plugins });
            }
            Err(reason) => _ = notes.insert(format!("Route `{label}` is left out: {reason}.")),
        }
    }
    routes.sort_by_key(|route| Reverse(priority(route.own)));
    Ok(routes)
}

fn inherit<'a>(resources: &'a Resources, own: &'a Value, index: usize) -> Result<(&'a Value, Plugins<'a>), String> {
    if !own["status"].is_null() && own["status"].text().as_deref() != Some("1") {
        return Err("it is turned off".into());
    }
    let service = resources.named("services", &own["service_id"])?;
    let shared = resources.named("plugin_configs", &own["plugin_config_id"])?;
    let name = if own["id"].is_null() { format!("route/{}", index + 1) } else { owner("route", &own["id"]) };
    let plugins = Plugins::merged([
        (name, own),
        (owner("plugins", &shared["id"]), shared),
        (owner("service", &service["id"]), service),
    ])?;
    plugins.get("degraphql").ok_or("it has no `degraphql`")?;
    Ok((service, plugins))
}

fn priority(route: &Value) -> i64 {
    route["priority"].as_i64().unwrap_or(0)
}

pub fn uris(route: &Value) -> impl Iterator<Item = String> {
    route["uri"].items().iter().chain(route["uris"].items()).filter_map(Value::text)
}

fn takes(route: &Value, method: &str) -> bool {
    route["methods"].is_blank() || route["methods"].items().iter().any(|listed| listed == method)
}

pub fn route_name(method: &str, uri: &str) -> Result<RouteName, &'static str> {
    let name = format!("{method} {uri}").parse::<RouteName>().ok();
    let is_exact = |name: &RouteName| name.segments.iter().all(|segment| matches!(segment, Segment::Literal(_)));
    name.filter(is_exact).ok_or("only exact paths can be carried over")
}

impl Route<'_> {
    /// Why serving it would let in calls that APISIX kept out.
    pub fn objections(&self, notes: &mut Notes) -> Vec<String> {
        let mut objections = self.plugins.objections(&CARRIED_PLUGINS, notes);
        let keys = self.own.entries().chain(self.service.entries());
        let unknown = keys.filter(|(key, value)| !UNDERSTOOD_KEYS.contains(&key.as_str()) && !value.is_blank());
        objections.extend(unknown.map(|(key, _)| format!("its `{key}` cannot be carried over")));
        if self.plugins.all("consumer-restriction").any(|plugin| !can_restrict(plugin.settings) || !self.needs_key()) {
            objections.push("this kind of `consumer-restriction` cannot be carried over".into());
        }
        if self.plugins.get("degraphql").is_some_and(has_variable) {
            objections.push("its `degraphql` uses an environment variable".into());
        }
        objections
    }

    pub fn needs_key(&self) -> bool {
        self.plugins.get("key-auth").is_some()
    }

    /// Those that reach the upstream. `degraphql` answers any but GET and POST with 405, unless `proxy-rewrite` has
    /// changed the method first.
    pub fn methods(&self) -> Vec<&'static str> {
        let possible: &[_] = match self.rewrite()["method"].as_str() {
            None => &["GET", "POST"],
            Some("GET" | "POST") => &["GET", "POST", "PUT", "PATCH", "DELETE"],
            Some(_) => &[],
        };
        possible.iter().copied().filter(|method| takes(self.own, method)).collect()
    }

    /// The settings of `proxy-rewrite`, or null.
    pub fn rewrite(&self) -> &Value {
        self.plugins.get("proxy-rewrite").unwrap_or(&Value::Null)
    }
}

/// Every route that is turned on, carried over or not, by its exact paths.
pub struct ByPath<'a>(HashMap<Vec<Segment>, Vec<&'a Value>>);

impl<'a> ByPath<'a> {
    pub fn new(resources: &'a Resources) -> Self {
        let mut by_path = HashMap::<_, Vec<_>>::new();
        for route in resources.all("routes").iter().filter(|route| route["status"] != 0) {
            for name in uris(route).filter_map(|uri| route_name("GET", &uri).ok()) {
                by_path.entry(name.segments).or_default().push(route);
            }
        }
        Self(by_path)
    }

    /// Whether another route may take some of these calls first, perhaps to refuse them.
    pub fn has_rival(&self, route: &Route, name: &RouteName) -> bool {
        self.0.get(&name.segments).into_iter().flatten().any(|other| {
            !std::ptr::eq(*other, route.own)
                && priority(other) >= priority(route.own)
                && takes(other, name.method.as_str())
        })
    }
}
