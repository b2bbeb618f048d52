//! `key-auth`: the header that routes read keys from, and the keys that consumers hold.

use indexmap::IndexMap;

use super::obstacle::Obstacle;
use super::plugins::Plugins;
use super::variables::{Variable, has_variable, template};
use crate::scaffold::import::Notes;
use crate::scaffold::import::setting::Setting;
use crate::scaffold::settings::hashed_key;
use crate::scaffold::yaml::Template;

/// On a consumer, these only hold a credential.
pub const CREDENTIAL_PLUGINS: [&str; 7] =
    ["key-auth", "basic-auth", "hmac-auth", "jwe-decrypt", "jwt-auth", "ldap-auth", "wolf-rbac"];
const DEFAULT_HEADER: &str = "apikey";
/// The gateway refuses a shorter key, unless it is given as a hash.
const SHORTEST_KEY: usize = 16;

/// The gateway has one header for keys, so the most used one wins. `plugins` are the routes' `key-auth` settings.
pub fn header(plugins: &[&Setting], notes: &mut Notes) -> String {
    let mut uses = IndexMap::<String, usize>::new();
    for settings in plugins {
        let header = settings["header"].text().unwrap_or(DEFAULT_HEADER.into());
        *uses.entry(header.to_lowercase()).or_default() += 1;
        // A note below covers the query string, and the upstream never gets the key.
        settings["query"].mark_read();
        settings["hide_credentials"].accept(true);
        if settings["anonymous_consumer"].text().is_some() {
            notes.insert("`anonymous_consumer` is not carried over, so those routes now need a key.".into());
        }
    }
    // Of headers that are used equally, the first wins.
    let Some((chosen, _)) = uses.iter().rev().max_by_key(|(_, count)| **count) else {
        return DEFAULT_HEADER.into();
    };
    notes.insert(format!("Keys are read from the `{chosen}` header only, not from the query string."));
    for other in uses.keys().filter(|header| *header != chosen) {
        notes.insert(format!("Callers who send their key in `{other}` must now send it in `{chosen}`."));
    }
    chosen.clone()
}

/// `holders` are the consumer and its credentials.
pub fn of_consumer(name: &str, holders: &[&Setting], notes: &mut Notes) -> Result<Vec<Template>, Obstacle> {
    let mut keys = Vec::new();
    for holder in holders {
        let plugins = Plugins::merged([(name.to_owned(), *holder)])?;
        for plugin in plugins.0.iter().filter(|plugin| CREDENTIAL_PLUGINS.contains(&plugin.name)) {
            if plugin.name == "key-auth"
                && let Some(key) = convert(&plugin.settings["key"], notes)
            {
                keys.push(key);
            } else {
                notes.insert(format!("A `{}` credential of consumer `{name}` is not carried over.", plugin.name));
                plugin.settings.mark_read();
            }
        }
    }
    if keys.is_empty() { Err(Obstacle::NoKey) } else { Ok(keys) }
}

/// `None` for a key that the gateway cannot get at, such as one in a secret store.
fn convert(setting: &Setting, notes: &mut Notes) -> Option<Template> {
    let text = setting.text().filter(|text| !text.is_empty())?;
    if !has_variable(setting) {
        return Some(Template::default().text(&hash(&text, notes)));
    }
    let key = match Variable::parse(&text) {
        Some(Variable { name, fallback: Some(key) }) if !key.is_empty() => {
            Template::default().variable(name, Some(&hash(key, notes)))
        }
        Some(Variable { name, .. }) => Template::default().variable(name, None),
        None => template(&text).ok()?,
    };
    notes.insert(format!(
        "A key in an environment variable needs {SHORTEST_KEY} characters. Give a shorter one as `sha256:` and its hash."
    ));
    Some(key)
}

fn hash(key: &str, notes: &mut Notes) -> String {
    if key.chars().count() < SHORTEST_KEY {
        notes.insert(format!(
            "Some keys have under {SHORTEST_KEY} characters. They work, but can be guessed: replace them."
        ));
    }
    hashed_key(key)
}
