//! Which plugins apply to something, and which of them can be done without.

use serde_json::Value;

use crate::scaffold::import::Notes;
use crate::scaffold::import::source::Loose;

pub const LIMITS: [&str; 3] = ["limit-count", "limit-req", "limit-conn"];
/// These keep nobody out and hide nothing. Any plugin that is not known may do either.
const HARMLESS: [&str; 16] = [
    "api-breaker",
    "brotli",
    "datadog",
    "gzip",
    "lago",
    "loggly",
    "opentelemetry",
    "prometheus",
    "proxy-cache",
    "proxy-control",
    "proxy-mirror",
    "real-ip",
    "request-id",
    "skywalking",
    "syslog",
    "zipkin",
];

#[derive(Clone)]
pub struct Plugin<'a> {
    pub name: &'a str,
    pub settings: &'a Value,
    /// The resource that it is set on, such as `service-3`. A limit's counter belongs to that.
    pub owner: String,
    /// A global rule runs beside a plugin of the same name, and is never replaced by one.
    pub is_global: bool,
}

#[derive(Clone, Default)]
pub struct Plugins<'a>(pub Vec<Plugin<'a>>);

/// Names a resource in a way that suits a limit or a plan. Different ids give different names.
pub fn owner(kind: &str, id: &Value) -> String {
    let escape = |one: char| match one {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_' | '.' => one.to_string(),
        _ => format!(":{:x}:", u32::from(one)),
    };
    format!("{kind}-{}", id.text().unwrap_or_default().chars().map(escape).collect::<String>())
}

impl<'a> Plugins<'a> {
    /// The resources come in order of precedence. The first to set a plugin decides, even if it turns it off.
    pub fn merged(resources: impl IntoIterator<Item = (String, &'a Value)>) -> Result<Self, String> {
        let mut plugins: Vec<Plugin> = Vec::new();
        for (owner, resource) in resources {
            if !resource["plugins"].is_object() && !resource["plugins"].is_blank() {
                return Err(format!("the `plugins` of {owner} are not a map"));
            }
            for (name, settings) in resource["plugins"].entries() {
                if plugins.iter().all(|plugin| plugin.name != name) {
                    plugins.push(Plugin { name, settings, owner: owner.clone(), is_global: false });
                }
            }
        }
        plugins.retain(|plugin| plugin.settings["_meta"]["disable"] != true);
        Ok(Self(plugins))
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &Plugin<'a>> {
        self.0.iter().filter(move |plugin| plugin.name == name)
    }

    pub fn get(&self, name: &str) -> Option<&'a Value> {
        self.all(name).next().map(|plugin| plugin.settings)
    }

    pub fn limits(&self) -> impl Iterator<Item = &Plugin<'a>> {
        self.0.iter().filter(|plugin| LIMITS.contains(&plugin.name))
    }

    /// Why it would be unsafe to go on with only the limits and the `carried` plugins. The harmless ones are noted.
    pub fn objections(&self, carried: &[&str], notes: &mut Notes) -> Vec<String> {
        let mut objections = Vec::new();
        for Plugin { name, settings, owner, is_global } in &self.0 {
            let (is_conditional, reshapes) =
                (!settings["_meta"]["filter"].is_blank(), ["degraphql", "proxy-rewrite"].contains(name));
            if HARMLESS.contains(name) || name.ends_with("-logger") || name.ends_with("-logging") {
                notes.insert(format!("The plugin `{name}` is not carried over."));
            } else if !carried.contains(name) && !LIMITS.contains(name) || reshapes && (is_conditional || *is_global) {
                objections.push(format!("the plugin `{name}` of {owner} cannot be carried over"));
            } else if is_conditional || settings["disable"] == true {
                notes.insert(format!(
                    "`{name}` of {owner} now always applies: only `_meta.disable` turns a plugin off."
                ));
            }
        }
        objections
    }
}
