//! The `cors` plugin. The gateway has one setting for all routes, so it is carried over only if they all agree.

use serde_json::Value;

use super::routes::Route;
use super::variables::template;
use crate::scaffold::import::Notes;
use crate::scaffold::import::source::Loose;
use crate::scaffold::yaml::Map;

pub fn convert(routes: &[Route], notes: &mut Notes) -> Option<Map> {
    routes.iter().find_map(|route| route.plugins.get("cors"))?;
    let mut each = routes.iter().map(|route| route.plugins.get("cors").and_then(section));
    let agreed = each.next().flatten().filter(|first| each.all(|other| other.as_ref() == Some(first)));
    notes.insert(match agreed {
        Some(_) => "Of `cors`, only the origins and `allow_credential` are carried over.".into(),
        None => "`cors` is not carried over, as it is not one list of origins for every route. Set `cors`.".into(),
    });
    agreed
}

/// `None` if no list of origins says the same.
fn section(settings: &Value) -> Option<Map> {
    if ["allow_origins_by_regex", "allow_origins_by_metadata"].iter().any(|key| !settings[key].is_blank()) {
        return None;
    }
    let credentials = settings["allow_credential"] == true;
    let origins = match settings["allow_origins"].as_str().unwrap_or("*") {
        // `**` answers each origin with its own name, which differs from `*` only where cookies are allowed.
        "*" | "**" if !credentials => "*",
        listed if listed == "null" || listed.contains('*') => return None,
        listed => listed,
    };
    let origins = origins.split(',').map(|origin| template(origin.trim()).ok()).collect::<Option<Vec<_>>>()?;
    Some(Map::of("origins", origins).with("credentials", credentials))
}
