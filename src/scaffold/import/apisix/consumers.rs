//! Consumers become accounts. Their groups become plans, and so does a consumer that is treated unlike its group.

use std::collections::{HashMap, HashSet};

use super::keys::{self, CREDENTIAL_PLUGINS};
use super::limits::{self, Limit};
use super::obstacle::Obstacle;
use super::plugins::{Plugins, owner};
use super::resources::Resources;
use super::variables::has_variable;
use crate::scaffold::import::Notes;
use crate::scaffold::import::setting::Setting;
use crate::scaffold::yaml::Template;

pub struct Consumer {
    pub name: String,
    group: Option<String>,
    pub plan: String,
    pub keys: Vec<Template>,
    /// Each replaces a route's limit of the same plugin.
    pub limits: Vec<Limit>,
}

/// What every consumer is read against.
struct Context<'a> {
    resources: &'a Resources,
    /// The names that any `consumer-restriction` lists.
    restricted: HashSet<String>,
    key_header: &'a str,
}

/// `restrictions` are the settings of every route's `consumer-restriction`.
pub fn convert(resources: &Resources, restrictions: &[&Setting], key_header: &str, notes: &mut Notes) -> Vec<Consumer> {
    let mut restricted = HashSet::new();
    for restriction in restrictions {
        restricted.extend(names(&restriction["whitelist"]));
        restricted.extend(names(&restriction["blacklist"]));
    }
    let context = Context { resources, restricted, key_header };
    let mut credentials = credentials_by_consumer(resources);

    let mut consumers = Vec::new();
    for resource in resources.all("consumers") {
        let Some(name) = resource["username"].text() else { continue };
        let mut key_holders = vec![resource];
        key_holders.extend(credentials.remove(&name).unwrap_or_default());
        match Consumer::new(&name, resource, &key_holders, &context, notes) {
            Ok(consumer) => consumers.push(consumer),
            Err(obstacle) => {
                notes.insert(format!("Consumer `{name}` is left out, so its keys are refused: {obstacle}."));
                key_holders.into_iter().for_each(Setting::mark_read);
            }
        }
    }
    consumers
}

/// Credentials are listed among consumers, with the id `NAME/credentials/ID`.
fn credentials_by_consumer(resources: &Resources) -> HashMap<String, Vec<&Setting>> {
    let mut credentials = HashMap::<_, Vec<_>>::new();
    for resource in resources.all("consumers") {
        let id = resource["id"].peek_text().unwrap_or_default();
        if let Some((name, _)) = id.split_once("/credentials/") {
            credentials.entry(name.to_owned()).or_default().push(resource);
        }
    }
    credentials
}

impl Consumer {
    fn new(
        name: &str,
        resource: &Setting,
        key_holders: &[&Setting],
        context: &Context,
        notes: &mut Notes,
    ) -> Result<Self, Obstacle> {
        let is_plain = |character: char| character.is_alphanumeric() || "_-.@".contains(character);
        if name.is_empty() || !name.chars().all(is_plain) {
            return Err(Obstacle::ConsumerName);
        }
        let group = context.resources.named("consumer_groups", &resource["group_id"])?;
        let own_plan = owner("consumer", &resource["username"]);
        let group_plan = owner("group", &group["id"]);
        let plugins = Plugins::merged([(own_plan.clone(), resource), (group_plan.clone(), group)])?;
        if let Some(obstacle) = plugins.obstacles(&CREDENTIAL_PLUGINS, notes).pop() {
            return Err(obstacle);
        }
        let keys = keys::of_consumer(name, key_holders, notes)?;
        let mut limits = Vec::new();
        for plugin in plugins.limits() {
            limits.push(limits::convert(plugin, context.key_header, notes)?);
        }

        let has_own_limit = resource["plugins"].entries().any(|(name, _)| name.starts_with("limit-"));
        let plan = if has_own_limit || context.restricted.contains(name) {
            own_plan
        } else if group.is_null() {
            "default".into()
        } else {
            group_plan
        };
        Ok(Self { name: name.into(), group: group["id"].text(), plan, keys, limits })
    }

    /// Whether a `consumer-restriction` lets this consumer in. It must be one for which `can_restrict` holds.
    pub fn passes(&self, restriction: &Setting) -> bool {
        let is_by_group = restriction["type"].is("consumer_group_id");
        let subject = if is_by_group { self.group.as_ref() } else { Some(&self.name) };
        let Some(subject) = subject else { return false };
        let is_in = |list: &str| names(&restriction[list]).any(|name| name == *subject);
        !is_in("blacklist") && (restriction["whitelist"].is_null() || is_in("whitelist"))
    }
}

/// Whether plans can say what this `consumer-restriction` does.
pub fn can_restrict(restriction: &Setting) -> bool {
    restriction["rejected_code"].accept(403);
    let kind = &restriction["type"];
    let is_known_kind = kind.is_null() || kind.one_of(&["consumer_name", "consumer_group_id"]).is_some();
    let has_list = !restriction["whitelist"].is_blank() || !restriction["blacklist"].is_blank();
    is_known_kind && has_list && restriction["allowed_by_methods"].is_blank() && !has_variable(restriction)
}

fn names(list: &Setting) -> impl Iterator<Item = String> {
    list.items().iter().filter_map(Setting::text)
}
