//! APISIX's routes, each with all that it inherits.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::consumers::can_restrict;
use super::obstacle::Obstacle;
use super::plugins::{Plugin, Plugins, owner};
use super::resources::{BOOKKEEPING, Resources, label};
use super::variables::has_variable;
use crate::config::{RouteName, Segment};
use crate::scaffold::Error;
use crate::scaffold::import::Notes;
use crate::scaffold::import::setting::{ABSENT, Setting};

const CARRIED_PLUGINS: [&str; 5] = ["degraphql", "key-auth", "proxy-rewrite", "consumer-restriction", "cors"];
/// Any other key of a route or a service, such as `hosts`, `vars` or `remote_addrs`, may narrow whom it serves.
const SAFE_KEYS: [&str; 16] = [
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
];

pub struct Route<'a> {
    /// How notes refer to it.
    pub label: String,
    pub own: &'a Setting,
    pub service: &'a Setting,
    pub plugins: Plugins<'a>,
}

/// The routes that are turned on and have `degraphql`, highest priority first.
pub fn resolve<'a>(resources: &'a Resources, notes: &mut Notes) -> Result<Vec<Route<'a>>, Error> {
    let mut global_plugins = Vec::new();
    for (index, rule) in resources.all("global_rules").iter().enumerate() {
        let name = format!("global-{}", index + 1);
        let plugins = Plugins::merged([(name, rule)]).map_err(|_| Error::MalformedGlobalRule)?;
        global_plugins.extend(plugins.0.into_iter().map(|plugin| Plugin { is_global: true, ..plugin }));
    }
    let mut routes = Vec::new();
    for (index, own) in resources.all("routes").iter().enumerate() {
        match Route::new(resources, own, index) {
            Ok(mut route) => {
                route.plugins.0.extend(global_plugins.iter().cloned());
                routes.push(route);
            }
            Err(obstacle) => leave_out(own, &obstacle, notes),
        }
    }
    routes.sort_by_key(|route| Reverse(priority(route.own)));
    Ok(routes)
}

pub fn leave_out(route: &Setting, obstacle: &Obstacle, notes: &mut Notes) {
    notes.insert(format!("Route `{}` is left out: {obstacle}.", label(route)));
    route.mark_read();
}

fn priority(route: &Setting) -> i64 {
    route["priority"].number().unwrap_or(0.0) as i64
}

pub fn uris(route: &Setting) -> impl Iterator<Item = String> {
    route["uri"].items().iter().chain(route["uris"].items()).filter_map(Setting::text)
}

fn takes(route: &Setting, method: &str) -> bool {
    route["methods"].is_blank() || route["methods"].items().iter().any(|listed| listed.is(method))
}

pub fn route_name(method: &str, uri: &str) -> Result<RouteName, Obstacle> {
    let name = format!("{method} {uri}").parse::<RouteName>().map_err(|_| Obstacle::InexactPath)?;
    if name.parameters().next().is_some() {
        return Err(Obstacle::InexactPath);
    }
    Ok(name)
}

impl<'a> Route<'a> {
    fn new(resources: &'a Resources, own: &'a Setting, index: usize) -> Result<Self, Obstacle> {
        if !own["status"].is_null() && own["status"].number() != Some(1.0) {
            return Err(Obstacle::TurnedOff);
        }
        let service = resources.named("services", &own["service_id"])?;
        let shared = resources.named("plugin_configs", &own["plugin_config_id"])?;
        let name = if own["id"].is_null() { format!("route/{}", index + 1) } else { owner("route", &own["id"]) };
        let plugins = Plugins::merged([
            (name, own),
            (owner("plugins", &shared["id"]), shared),
            (owner("service", &service["id"]), service),
        ])?;
        if plugins.get("degraphql").is_none() {
            return Err(Obstacle::NotGraphql);
        }
        // The name labels notes, and names an operation that has no name.
        own["name"].mark_read();
        own["enable_websocket"].accept(false);
        service["enable_websocket"].accept(false);
        Ok(Self { label: label(own), own, service, plugins })
    }

    /// Why serving it would let in calls that APISIX kept out.
    pub fn obstacles(&self, notes: &mut Notes) -> Vec<Obstacle> {
        let mut obstacles = self.plugins.obstacles(&CARRIED_PLUGINS, notes);
        for (key, setting) in self.own.entries().chain(self.service.entries()) {
            if !SAFE_KEYS.contains(&key) && !BOOKKEEPING.contains(&key) && !setting.is_blank() {
                obstacles.push(Obstacle::UnknownKey(key.to_owned()));
                setting.mark_read();
            }
        }
        let mut restrictions = self.plugins.all("consumer-restriction");
        if restrictions.any(|plugin| !can_restrict(plugin.settings) || !self.needs_key()) {
            obstacles.push(Obstacle::Restriction);
        }
        if has_variable(self.plugin("degraphql")) {
            obstacles.push(Obstacle::VariableInQuery);
        }
        obstacles
    }

    pub fn needs_key(&self) -> bool {
        self.plugins.get("key-auth").is_some()
    }

    /// The methods that reach the upstream. `degraphql` answers any but GET and POST with 405, unless `proxy-rewrite`
    /// has changed the method first.
    pub fn methods(&self) -> Vec<&'static str> {
        let rewritten = &self.plugin("proxy-rewrite")["method"];
        let possible: &[_] = match rewritten.one_of(&["GET", "POST"]) {
            Some(_) => &["GET", "POST", "PUT", "PATCH", "DELETE"],
            None if rewritten.is_null() => &["GET", "POST"],
            None => &[],
        };
        possible.iter().copied().filter(|method| takes(self.own, method)).collect()
    }

    /// The settings of a plugin, or null.
    pub fn plugin(&self, name: &str) -> &'a Setting {
        self.plugins.get(name).unwrap_or(&ABSENT)
    }
}

/// Every route that is turned on, carried over or not, by its exact paths.
pub struct ByPath<'a>(HashMap<Vec<Segment>, Vec<&'a Setting>>);

impl<'a> ByPath<'a> {
    pub fn new(resources: &'a Resources) -> Self {
        let mut by_path = HashMap::<_, Vec<_>>::new();
        for route in resources.all("routes").iter().filter(|route| !route["status"].is(0)) {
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
