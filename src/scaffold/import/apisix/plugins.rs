//! Which plugins apply to a route or a consumer, and which of them can be done without.

use super::obstacle::Obstacle;
use crate::scaffold::import::Notes;
use crate::scaffold::import::setting::Setting;

const LIMITS: [&str; 3] = ["limit-count", "limit-req", "limit-conn"];
/// These change the request. The gateway cannot do that for only some calls, or twice for one.
const REWRITERS: [&str; 2] = ["degraphql", "proxy-rewrite"];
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
    pub settings: &'a Setting,
    /// The resource that it is set on, such as `service-3`. A limit's counter belongs to that.
    pub owner: String,
    /// A global rule runs beside a plugin of the same name, and is never replaced by one.
    pub is_global: bool,
}

#[derive(Clone, Default)]
pub struct Plugins<'a>(pub Vec<Plugin<'a>>);

/// Names a resource in a way that suits a limit or a plan. Different ids give different names.
pub fn owner(kind: &str, id: &Setting) -> String {
    let escape = |character: char| match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_' | '.' => character.to_string(),
        _ => format!(":{:x}:", u32::from(character)),
    };
    format!("{kind}-{}", id.text().unwrap_or_default().chars().map(escape).collect::<String>())
}

impl Plugin<'_> {
    fn is_harmless(&self) -> bool {
        HARMLESS.contains(&self.name) || self.name.ends_with("-logger") || self.name.ends_with("-logging")
    }

    fn is_conditional(&self) -> bool {
        !self.settings["_meta"]["filter"].is_blank()
    }

    fn can_be_carried(&self, carried: &[&str]) -> bool {
        if REWRITERS.contains(&self.name) && (self.is_conditional() || self.is_global) {
            return false;
        }
        carried.contains(&self.name) || LIMITS.contains(&self.name)
    }
}

impl<'a> Plugins<'a> {
    /// The resources come in order of precedence. The first to set a plugin decides, even if it turns it off.
    pub fn merged(resources: impl IntoIterator<Item = (String, &'a Setting)>) -> Result<Self, Obstacle> {
        let mut plugins: Vec<Plugin> = Vec::new();
        for (owner, resource) in resources {
            if !resource["plugins"].is_map() && !resource["plugins"].is_blank() {
                return Err(Obstacle::MalformedPlugins(owner));
            }
            for (name, settings) in resource["plugins"].entries() {
                if plugins.iter().all(|plugin| plugin.name != name) {
                    plugins.push(Plugin { name, settings, owner: owner.clone(), is_global: false });
                }
            }
        }
        for plugin in &plugins {
            plugin.settings.mark_in_use();
        }
        for disabled in plugins.extract_if(.., |plugin| plugin.settings["_meta"]["disable"].is_on()) {
            disabled.settings.mark_read();
        }
        Ok(Self(plugins))
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &Plugin<'a>> {
        self.0.iter().filter(move |plugin| plugin.name == name)
    }

    pub fn get(&self, name: &str) -> Option<&'a Setting> {
        self.all(name).next().map(|plugin| plugin.settings)
    }

    pub fn limits(&self) -> impl Iterator<Item = &Plugin<'a>> {
        self.0.iter().filter(|plugin| LIMITS.contains(&plugin.name))
    }

    /// Why it would be unsafe to go on with only the limits and the `carried` plugins. Harmless ones get a note.
    pub fn obstacles(&self, carried: &[&str], notes: &mut Notes) -> Vec<Obstacle> {
        let mut obstacles = Vec::new();
        for plugin in &self.0 {
            let Plugin { name, settings, owner, .. } = plugin;
            if plugin.is_harmless() {
                notes.insert(format!("The plugin `{name}` is not carried over."));
                settings.mark_read();
            } else if !plugin.can_be_carried(carried) {
                obstacles.push(Obstacle::Plugin { name: name.to_string(), owner: owner.clone() });
                settings.mark_read();
            } else if plugin.is_conditional() || settings["disable"].is_on() {
                let reason = "only `_meta.disable` turns a plugin off";
                notes.insert(format!("`{name}` of {owner} now always applies: {reason}."));
            }
        }
        obstacles
    }
}
