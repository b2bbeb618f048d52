//! What a call to a stored route costs, and how large a call each plan can afford.

use super::limits::Limits;
use super::markdown::{paragraphs, table};
use crate::config::{ConfigPath, Unit};
use crate::graphql::input::Setting;
use crate::snapshot::{Endpoint, Param, Route, Snapshot};

/// GraphQL's largest `Int`.
const LARGEST_SIZE: u64 = i32::MAX as u64;

/// Whether a listed plan's calls are held to a budget or to `max_cost`.
pub(super) fn is_limited(route: &Route, limits: &Limits) -> bool {
    route.max_cost.is_some() || limits.all().any(|limit| limit.unit == Unit::Cost)
}

/// The parameters by which callers set the size of a list.
pub(super) fn sizes(route: &Route) -> impl Iterator<Item = &Param> {
    let is_size = |param: &&Param| route.formula.as_ref().is_some_and(|formula| formula.is_sized_by(&param.name));
    route.params.iter().filter(|param| param.is_open()).filter(is_size)
}

/// A section of the operation's description. `None` if the cost makes no difference to callers.
pub(super) fn of_route(snapshot: &Snapshot, endpoint: &Endpoint, limits: &Limits) -> Option<String> {
    let route = endpoint.route().filter(|route| is_limited(route, limits))?;
    let files = &snapshot.files;
    let is_max_private = files.is_private(&endpoint.at.key("max_cost"));
    // A private default, bound or weight could be worked out from the figures.
    let shows_figures = !files.is_private(&ConfigPath::root().key("cost"))
        && !route.params.iter().any(|param| has_private_size(snapshot, endpoint, route, param));

    let names: Vec<_> = sizes(route).map(|param| format!("`{}`", param.caller_name())).collect();
    let needs_size = sizes(route).any(Param::is_required);
    let mut sentences = Vec::new();
    match endpoint.default_cost().filter(|_| shows_figures && !needs_size) {
        Some(cost) if names.is_empty() => sentences.push(format!("A call costs up to {}.", points(cost))),
        Some(cost) => sentences.push(format!("With the defaults, a call costs up to {}.", points(cost))),
        None => sentences.push("A call costs points for the values that it can return.".to_owned()),
    }
    if !names.is_empty() {
        sentences.push(format!("The cost grows with {}.", names.join(" and ")));
    }
    if let Some(max) = route.max_cost.filter(|_| !is_max_private) {
        sentences.push(format!("A call may cost up to {max} points."));
    }
    let affordable = if shows_figures && !is_max_private { affordable_sizes(route, limits) } else { None };
    Some(paragraphs([Some("## Cost".to_owned()), Some(sentences.join(" ")), affordable]))
}

fn has_private_size(snapshot: &Snapshot, endpoint: &Endpoint, route: &Route, param: &Param) -> bool {
    let Some(settings) = super::listing::settings(snapshot, endpoint) else { return false };
    let is_about_param = |key: &&String| key.split(['.', '[']).next() == Some(param.name.as_str());
    let mut keys = settings.params.keys().filter(is_about_param);
    route.formula.as_ref().is_some_and(|formula| formula.is_sized_by(&param.name))
        && keys.any(|key| snapshot.files.is_private(&endpoint.at.key("params").key(key)))
}

fn points(cost: u64) -> String {
    if cost == 1 { "1 point".to_owned() } else { format!("{cost} points") }
}

/// A table of the plans that cannot afford every size that the parameters allow.
fn affordable_sizes(route: &Route, limits: &Limits) -> Option<String> {
    let numeric: Vec<_> = sizes(route).filter(|param| is_plain_number(param)).collect();
    let mut rows = Vec::new();
    for (plan, budget) in limits.smallest_budgets() {
        let Some(ceiling) = budget.into_iter().chain(route.max_cost).min() else { continue };
        let at_most = |param: &Param| numeric.iter().any(|size| size.name == param.name).then(|| allowed_size(param));
        if cost_with(route, at_most).is_none_or(|cost| cost <= ceiling) {
            continue;
        }
        let describe =
            |param: &&Param| format!("{} up to {}", param.caller_name(), largest_size(route, param, ceiling));
        let largest: Vec<_> = numeric.iter().map(describe).collect();
        rows.push([limits.plan_in_words(plan), points(ceiling), largest.join(", or ")]);
    }
    if rows.is_empty() || numeric.is_empty() {
        return None;
    }
    let others = if numeric.len() > 1 { " Each size below holds with the others at their defaults." } else { "" };
    let rows = table(["Plan", "Most for one call", "That allows"], rows);
    Some(format!("A call that costs more than its plan allows gets 400 `COST_TOO_HIGH`.{others}\n\n{rows}"))
}

fn is_plain_number(param: &Param) -> bool {
    param.rules.map.is_none() && !param.rules.is_list && param.ty.inner_named_type() == "Int"
}

fn allowed_size(param: &Param) -> u64 {
    param.rules.bounds.max.as_ref().and_then(Setting::public).map_or(LARGEST_SIZE, |max| *max as u64)
}

/// The cost when `size_of` gives some sizes. The others are at their defaults, or are 1 if callers must give them.
fn cost_with(route: &Route, size_of: impl Fn(&Param) -> Option<u64>) -> Option<u64> {
    let required = |param: &Param| (param.is_required() && is_plain_number(param)).then_some(1);
    let value_of = |param: &Param| match size_of(param).or_else(|| required(param)) {
        Some(size) => Some(size.to_string()),
        None => param.default_json().map(str::to_owned),
    };
    let values: Vec<_> = route.params.iter().map(|param| (param.name.as_str(), value_of(param))).collect();
    let value = |name: &str| values.iter().find(|(own, _)| *own == name)?.1.as_deref();
    route.formula.as_ref()?.estimate(&value).ok()
}

/// A binary search, since cost never falls as a size grows.
fn largest_size(route: &Route, param: &Param, ceiling: u64) -> u64 {
    let mut affordable = 0;
    let mut too_large = allowed_size(param).saturating_add(1);
    while too_large - affordable > 1 {
        let size = affordable + (too_large - affordable) / 2;
        let cost = cost_with(route, |other| (other.name == param.name).then_some(size));
        if cost.is_some_and(|cost| cost <= ceiling) {
            affordable = size;
        } else {
            too_large = size;
        }
    }
    affordable
}
