//! Finds what an upstream says about each field of a request, and names the fields as the caller wrote them.

use std::borrow::Cow;

use super::errors::UpstreamError;
use crate::json::{self, at};
use crate::snapshot::Route;

/// Where servers and common validators list their messages for each field. The rest of `extensions` stays private.
const LIST_PLACES: [&[&str]; 12] = [
    &["extensions", "validation"],
    &["extensions", "validationErrors"],
    &["extensions", "fieldErrors"],
    &["extensions", "fields"],
    &["extensions", "errors"],
    &["extensions", "issues"],
    &["extensions", "violations"],
    &["extensions", "problems"],
    &["extensions", "details"],
    &["extensions", "error", "details", "errors"],
    &["extensions", "response", "message"],
    &["problems"],
];
/// Where an error names the one field that it is about.
const FIELD_PLACES: [&[&str]; 4] =
    [&["field"], &["extensions", "field"], &["extensions", "argumentName"], &["extensions", "argument"]];
/// The keys under which an item of a list names its field.
const NAME_KEYS: [&str; 4] = ["field", "path", "property", "name"];

pub(super) struct FieldMessage<'a> {
    pub parameter: Option<String>,
    pub message: Cow<'a, str>,
}

/// The parameter that an error as a whole is about.
pub(super) fn parameter_of(error: UpstreamError, route: &Route) -> Option<String> {
    parameter(FIELD_PLACES.iter().find_map(|place| at(error.0, place))?, route)
}

pub(super) fn listed<'a>(error: UpstreamError<'a>, route: &Route) -> Vec<FieldMessage<'a>> {
    let mut found = Vec::new();
    for listing in LIST_PLACES.iter().filter_map(|place| at(error.0, place)) {
        // An object maps each field to a message, or to a list of messages.
        for (name, messages) in json::members(listing) {
            let parameter = caller_name(&name.split('.').collect::<Vec<_>>(), route);
            let texts = json::items(messages).chain([messages]).filter_map(|message| UpstreamError(message).message());
            found.extend(texts.map(|message| FieldMessage { parameter: parameter.clone(), message }));
        }
        for item in json::items(listing) {
            let explanation = at(item, &["explanation"]).and_then(json::string);
            let Some(message) = explanation.or_else(|| UpstreamError(item).message()) else { continue };
            let name = NAME_KEYS.iter().find_map(|key| at(item, &[key]));
            found.push(FieldMessage { parameter: name.and_then(|name| parameter(name, route)), message });
        }
    }
    found
}

/// `name` is the JSON of a dotted path, or of a list of steps.
fn parameter(name: &str, route: &Route) -> Option<String> {
    let dotted = json::string(name).map_or_else(
        || json::items(name).map(|step| step.trim_matches('"')).collect::<Vec<_>>().join("."),
        Cow::into_owned,
    );
    caller_name(&dotted.split('.').collect::<Vec<_>>(), route)
}

/// A name that fits none of the operation's arguments stays as the upstream wrote it. A value that the route sets
/// itself has no name for the caller.
fn caller_name(steps: &[&str], route: &Route) -> Option<String> {
    match route.argument_variables.variable_path(steps) {
        _ if steps == [""] => None,
        Some(path) => route.caller_name(&path),
        None => Some(steps.join(".")),
    }
}
