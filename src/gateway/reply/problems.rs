//! Writes an upstream's errors as a problem, with only what the caller may see.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::classify::{Classified, classify};
use super::errors::{Errors, UpstreamError};
use super::field_messages::{self, FieldMessage};
use crate::problem::{Code, ErrorEntry, Problem, field};
use crate::snapshot::Route;

const GENERAL_MESSAGE: &str = "the upstream reported an error";
const LONGEST_LOGGED_MESSAGE: usize = 1000;

/// The problem for the errors of a reply's envelope. The first error decides its status and code. If nothing gives
/// that error a status, the problem is `without_status`, or else takes the status under `default` in `errors`.
pub(super) fn of_errors(errors: &Errors, route: &Route, http_status: u16, without_status: Option<Problem>) -> Problem {
    let policy = &route.error_policy;
    // The upstream's own 401, 403 or 429 marks all of its errors as meant for the caller.
    let shows_all = policy.exposes_errors || matches!(http_status, 401 | 403 | 429);
    let mut hidden_message = None;
    let mut entries = Vec::new();
    let mut first = None;
    for error in errors.iter() {
        let mut classified = classify(error, None, policy, http_status);
        if !classified.is_claimed && !shows_all {
            classified.message = Some(GENERAL_MESSAGE.into());
        }
        let replaced = error.message().filter(|original| classified.message.as_ref() != Some(original));
        entries.push(entry(error, &classified));
        // An error whose message is withheld keeps its details to itself too.
        if replaced.is_none() && classified.status.is_some_and(|status| status < 500) {
            let nest_messages = if first.is_none() { &errors.nest_messages[..] } else { &[] };
            add_field_messages(error, nest_messages, route, &mut entries);
        }
        hidden_message = hidden_message.or(replaced);
        first.get_or_insert(classified);
    }
    let first = first.expect("there is at least one error");
    let mut problem = match (first.status, without_status) {
        (None, Some(without_status)) => without_status,
        (status, _) => headed_by(first, Code::UpstreamError).with_status(status.unwrap_or(policy.fallback())),
    };
    problem.errors = entries;
    problem.cause = hidden_message.map(|message| message.chars().take(LONGEST_LOGGED_MESSAGE).collect());
    problem
}

/// The problem for errors that came as data. The operation chose their fields, so all of them are kept. If nothing
/// gives the first error a status, the problem is `without_status`, or else a 422.
pub(super) fn of_errors_as_data(errors: &Errors, route: &Route, without_status: Option<Problem>) -> Problem {
    let first = classify(errors.first(), errors.member_type.as_deref(), &route.error_policy, 200);
    let mut problem = match (first.status, without_status) {
        (None, Some(without_status)) => without_status,
        (status, _) => headed_by(first, Code::Unprocessable).with_status(status.unwrap_or(422)),
    };
    for error in errors.iter() {
        let mut entry =
            serde_json::from_str(error.0).unwrap_or_else(|_| ErrorEntry::from([field("message", raw(error.0))]));
        entry.extend(field_messages::parameter_of(error, route).map(|parameter| field("parameter", parameter)));
        problem.errors.push(entry);
    }
    problem
}

/// Names the parameter in the error's own entry, which is the last one, and adds an entry for each listed message.
fn add_field_messages(error: UpstreamError, nest_messages: &[String], route: &Route, entries: &mut Vec<ErrorEntry>) {
    let named = |parameter: Option<String>| parameter.map(|parameter| field("parameter", parameter));
    if let Some(own) = entries.last_mut() {
        own.extend(named(field_messages::parameter_of(error, route)));
    }
    for FieldMessage { parameter, message } in field_messages::listed(error, route) {
        entries.push([field("message", message)].into_iter().chain(named(parameter)).collect());
    }
    entries.extend(nest_messages.iter().map(|message| ErrorEntry::from([field("message", message)])));
}

fn headed_by(first: Classified, fallback: Code) -> Problem {
    let mut problem = Problem::new(fallback, first.message.map_or(GENERAL_MESSAGE.into(), Cow::into_owned));
    if let Some(code) = first.code {
        problem.code = code.into_owned().into();
    }
    problem
}

fn entry(error: UpstreamError, classified: &Classified) -> ErrorEntry {
    let members = [
        classified.message.as_ref().map(|message| field("message", message)),
        error.path_json().map(|path| field("path", raw(path))),
        classified.code.as_ref().map(|code| field("code", code)),
    ];
    members.into_iter().flatten().collect()
}

fn raw(json: &str) -> &RawValue {
    serde_json::from_str(json).unwrap_or(RawValue::NULL)
}
