//! The `cors` plugin. The gateway has one setting for all routes, so it is carried over only if they all agree.

use super::routes::Route;
use super::variables::template;
use crate::scaffold::import::Notes;
use crate::scaffold::import::setting::Setting;
use crate::scaffold::yaml::Map;

pub fn convert(routes: &[Route], notes: &mut Notes) -> Option<Map> {
    let plugins: Vec<_> = routes.iter().filter_map(|route| route.plugins.get("cors")).collect();
    let sections: Vec<_> = plugins.iter().map(|settings| section(settings)).collect();
    let first = sections.first()?;
    if first.is_some() && plugins.len() == routes.len() && sections.iter().all(|section| section == first) {
        return first.clone();
    }
    notes.insert("`cors` is not carried over, as it is not one list of origins for every route. Set `cors`.".into());
    for settings in plugins {
        settings.mark_read();
    }
    None
}

/// `None` if no list of origins says the same.
fn section(settings: &Setting) -> Option<Map> {
    if !settings["allow_origins_by_regex"].is_blank() || !settings["allow_origins_by_metadata"].is_blank() {
        return None;
    }
    settings["allow_methods"].accept("*");
    settings["allow_headers"].accept("*");
    let credentials = settings["allow_credential"].is_on();
    let listed = settings["allow_origins"].text();
    let origins = match listed.as_deref().unwrap_or("*") {
        // `**` answers each origin with its own name, which differs from `*` only where cookies are allowed.
        "*" | "**" if !credentials => "*",
        listed if listed == "null" || listed.contains('*') => return None,
        listed => listed,
    };
    let origins: Option<Vec<_>> = origins.split(',').map(|origin| template(origin.trim()).ok()).collect();
    Some(Map::of("origins", origins?).with("credentials", credentials))
}
