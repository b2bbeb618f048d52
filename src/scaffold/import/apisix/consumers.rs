//! Consumers become accounts. Their groups become plans, and so does a consumer that is treated unlike its group.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::limits::{self, Limit};
use super::plugins::{Plugins, owner};
use super::resources::Resources;
use super::variables::{has_variable, template};
use crate::scaffold::import::Notes;
use crate::scaffold::import::source::Loose;
use crate::scaffold::settings::hashed_key;
use crate::scaffold::yaml::Yaml;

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

/// What every consumer is read against.
struct Context<'a> {
    resources: &'a Resources,
    /// By consumer. They are listed among consumers, with the id `NAME/credentials/ID`.
    credentials: HashMap<&'a str, Vec<&'a Value>>,
    /// The names that any `consumer-restriction` lists.
    restricted: HashSet<String>,
    key_header: &'a str,
}

/// `restrictions` are the settings of every route's `consumer-restriction`.
pub fn convert(resources: &Resources, restrictions: &[&Value], key_header: &str, notes: &mut Notes) -> Vec<Consumer> {
    let mut credentials = HashMap::<_, Vec<_>>::new();
    for resource in resources.all("consumers") {
        if let Some((name, _)) = resource["id"].as_str().and_then(|id| id.split_once("/credentials/")) {
            credentials.entry(name).or_default().push(resource);
        }
    }
    let listed = restrictions.iter().flat_map(|one| [&one["whitelist"], &one["blacklist"]]).flat_map(Loose::items);
    let context = Context { resources, credentials, restricted: listed.filter_map(Loose::text).collect(), key_header };

    let mut consumers = Vec::new();
    for resource in resources.all("consumers") {
        let Some(name) = resource["username"].text() else { continue };
        match Consumer::new(&name, resource, &context, notes) {
            Ok(consumer) => consumers.push(consumer),
            Err(reason) => {
                _ = notes.insert(format!("Consumer `{name}` is left out, so its keys are refused: {reason}."))
            }
        }
    }
    consumers
}

impl Consumer {
    fn new(name: &str, resource: &Value, context: &Context, notes: &mut Notes) -> Result<Self, String> {
        if name.is_empty() || !name.chars().all(|one| one.is_alphanumeric() || "_-.@".contains(one)) {
            return Err("its name is not plain".into());
        }
        let group = context.resources.named("consumer_groups", &resource["group_id"])?;
        let (as_itself, as_member) = (owner("consumer", &resource["username"]), owner("group", &group["id"]));
        let plugins = Plugins::merged([(as_itself.clone(), resource), (as_member.clone(), group)])?;
        if let Some(objection) = plugins.objections(&CREDENTIALS, notes).pop() {
            return Err(objection);
        }
        let credentials = context.credentials.get(name).into_iter().flatten().copied();
        let keys = keys(name, [resource].into_iter().chain(credentials), notes)?;
        let limits = plugins
            .limits()
            .map(|plugin| limits::convert(plugin, context.key_header, notes))
            .collect::<Result<_, _>>()?;

        let has_own_limit = resource["plugins"].entries().any(|(name, _)| name.starts_with("limit-"));
        let plan = match group {
            _ if has_own_limit || context.restricted.contains(name) => as_itself,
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
        && !has_variable(restriction)
}

fn lists(list: &Value, name: &str) -> bool {
    list.items().iter().any(|item| item.text().is_some_and(|item| item == name))
}

/// `holders` are the consumer and its credentials.
fn keys<'a>(name: &str, holders: impl Iterator<Item = &'a Value>, notes: &mut Notes) -> Result<Vec<Yaml>, String> {
    let mut keys = Vec::new();
    for holder in holders {
        let plugins = Plugins::merged([(name.to_owned(), holder)])?;
        for plugin in plugins.0.iter().filter(|plugin| CREDENTIALS.contains(&plugin.name)) {
            match key(&plugin.settings["key"]).filter(|_| plugin.name == "key-auth") {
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

/// `None` for a key that the gateway cannot get at, such as one in a secret store.
fn key(value: &Value) -> Option<Yaml> {
    let text = value.text().filter(|text| !text.is_empty())?;
    Some(if has_variable(value) { template(&text).ok()?.into() } else { hashed_key(&text).into() })
}
