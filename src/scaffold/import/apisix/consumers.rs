//! Consumers become accounts. Their groups become plans, and so does a consumer that is treated unlike its group.

use serde_json::Value;

use super::limits::{self, Limit};
use super::plugins::{Plugins, owner};
use super::resources::{Resources, has_variable, template};
use crate::db::hash_key;
use crate::scaffold::import::Notes;
use crate::scaffold::import::source::Loose;
use crate::scaffold::yaml::{Template, Yaml};

/// On a consumer, these only hold a credential.
const CREDENTIALS: [&str; 7] =
    ["key-auth", "basic-auth", "hmac-auth", "jwe-decrypt", "jwt-auth", "ldap-auth", "wolf-rbac"];

pub struct Consumer {
    pub name: String,
    group: Option<String>,
    pub plan: String,
    pub keys: Vec<Yaml>,
    /// Each replaces a route's limit of the same plugin.
    pub limits: Vec<Limit>,
}

/// `restrictions` are the settings of every route's `consumer-restriction`.
pub fn convert(resources: &Resources, restrictions: &[&Value], key_header: &str, notes: &mut Notes) -> Vec<Consumer> {
    let mut consumers = Vec::new();
    for resource in resources.all("consumers") {
        let Some(name) = resource["username"].text() else { continue };
        match Consumer::new(&name, resource, resources, restrictions, key_header, notes) {
            Ok(consumer) => consumers.push(consumer),
            Err(reason) => {
                _ = notes.insert(format!("Consumer `{name}` is left out, so its keys are refused: {reason}."))
            }
        }
    }
    consumers
}

impl Consumer {
    fn new(
        name: &str,
        resource: &Value,
        resources: &Resources,
        restrictions: &[&Value],
        key_header: &str,
        notes: &mut Notes,
    ) -> Result<Self, String> {
        if name.is_empty() || !name.chars().all(|one| one.is_alphanumeric() || "_-.@".contains(one)) {
            return Err("its name is not plain".into());
        }
        let group = resources.named("consumer_groups", &resource["group_id"])?;
        let (as_itself, as_member) = (owner("consumer", &resource["username"]), owner("group", &group["id"]));
        let plugins = Plugins::merged([(as_itself.clone(), resource), (as_member.clone(), group)])?;
        if let Some(objection) = plugins.objections(&CREDENTIALS, notes).pop() {
            return Err(objection);
        }
        let keys = keys(name, resource, resources, notes)?;
        let limits =
            plugins.limits().map(|plugin| limits::convert(plugin, key_header, notes)).collect::<Result<_, _>>()?;

        let has_own_limit = resource["plugins"].entries().any(|(name, _)| name.starts_with("limit-"));
        let is_named = restrictions.iter().any(|one| lists(&one["whitelist"], name) || lists(&one["blacklist"], name));
        let plan = match group {
            _ if has_own_limit || is_named => as_itself,
            Value::Null => "default".into(),
            _ => as_member,
        };
        Ok(Self { name: name.into(), group: group["id"].text(), plan, keys, limits })
    }

    /// Whether a `consumer-restriction` that `can_restrict` lets it in.
    pub fn passes(&self, restriction: &Value) -> bool {
        let subject = if restriction["type"] == "consumer_group_id" { self.group.as_ref() } else { Some(&self.name) };
        subject.is_some_and(|subject| {
            !lists(&restriction["blacklist"], subject)
                && (restriction["whitelist"].is_null() || lists(&restriction["whitelist"], subject))
        })
    }
}

/// Whether plans can say what this `consumer-restriction` does.
pub fn can_restrict(restriction: &Value) -> bool {
    matches!(restriction["type"].as_str(), None | Some("consumer_name" | "consumer_group_id"))
        && restriction["allowed_by_methods"].is_blank()
        && !(restriction["whitelist"].is_blank() && restriction["blacklist"].is_blank())
        && !has_variable(&restriction.to_string())
}

fn lists(list: &Value, name: &str) -> bool {
    list.items().iter().any(|item| item.text().is_some_and(|item| item == name))
}

/// Its own key and those of its credentials, which are listed among consumers as `NAME/credentials/ID`.
fn keys(name: &str, consumer: &Value, resources: &Resources, notes: &mut Notes) -> Result<Vec<Yaml>, String> {
    let prefix = format!("{name}/credentials/");
    let credentials =
        resources.all("consumers").iter().filter(|one| one["id"].as_str().is_some_and(|id| id.starts_with(&prefix)));
    let mut keys = Vec::new();
    for holder in [consumer].into_iter().chain(credentials) {
        let plugins = Plugins::merged([(name.to_owned(), holder)])?;
        for plugin in plugins.0.iter().filter(|plugin| CREDENTIALS.contains(&plugin.name)) {
            match plugin.settings["key"].text().filter(|_| plugin.name == "key-auth").and_then(|text| key(&text)) {
                Some(key) => keys.push(key),
                None => {
                    _ = notes
                        .insert(format!("A `{}` credential of consumer `{name}` is not carried over.", plugin.name))
                }
            }
        }
    }
    if keys.is_empty() { Err("it has no API key that can be read".into()) } else { Ok(keys) }
}

/// `None` for a key in a secret store.
fn key(text: &str) -> Option<Yaml> {
    match text.split_once("://") {
        Some((scheme, name)) if scheme.eq_ignore_ascii_case("$env") => {
            let is_plain = name.chars().all(|one| one.is_ascii_alphanumeric() || one == '_');
            is_plain.then(|| Template::default().variable(name, None).into())
        }
        Some((scheme, _)) if scheme.eq_ignore_ascii_case("$secret") => None,
        _ if has_variable(text) => Some(template(text).into()),
        _ => (!text.is_empty()).then(|| format!("sha256:{}", hex::encode(hash_key(text.as_bytes()))).into()),
    }
}
