//! Writes an upstream's errors as a problem, with only what the caller may see.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::errors::{Errors, UpstreamError};
use super::verdict::{Verdict, judge};
use crate::problem::{Code, ErrorEntry, Problem, field};
use crate::snapshot::ErrorPolicy;

const GENERAL_MESSAGE: &str = "the upstream reported an error";
const LONGEST_LOGGED_MESSAGE: usize = 1000;

/// The problem for the errors of a reply's envelope. The first error decides its status and code. If nothing claims
/// that error, the problem is `unclaimed`, or else takes the status under `default` in `errors`.
pub(super) fn of_errors(
    errors: &Errors,
    policy: &ErrorPolicy,
    http_status: u16,
    unclaimed: Option<Problem>,
) -> Problem {
    // The upstream's own 401, 403 or 429 marks all of its errors as meant for the caller.
    let shows_all = policy.exposes_errors || matches!(http_status, 401 | 403 | 429);
    let mut hidden_message = None;
    let mut entries = Vec::new();
    let mut first = None;
    for error in errors.iter() {
        let mut verdict = judge(error, policy, http_status);
        if !verdict.is_claimed && !shows_all {
            verdict.message = Some(GENERAL_MESSAGE.into());
        }
        if hidden_message.is_none() {
            hidden_message = error.message().filter(|original| verdict.message.as_ref() != Some(original));
        }
        entries.push(entry(error, &verdict));
        first.get_or_insert(verdict);
    }
    let first = first.expect("there is at least one error");
    let mut problem = match (first.status, unclaimed) {
        (None, Some(unclaimed)) => unclaimed,
        (status, _) => headed_by(first, Code::UpstreamError).with_status(status.unwrap_or(policy.fallback())),
    };
    problem.errors = entries;
    problem.cause = hidden_message.map(|message| message.chars().take(LONGEST_LOGGED_MESSAGE).collect());
    problem
}

/// The problem for errors that came as data. The operation chose their fields, so all of them are kept.
pub(super) fn of_errors_as_data(errors: &Errors, policy: &ErrorPolicy) -> Problem {
    let first = judge(errors.first(), policy, 200);
    let status = first.status.unwrap_or(Code::Unprocessable.status());
    let mut problem = headed_by(first, Code::Unprocessable).with_status(status);
    let whole = |error: UpstreamError| {
        serde_json::from_str(error.0).unwrap_or_else(|_| ErrorEntry::from([field("message", raw(error.0))]))
    };
    problem.errors = errors.iter().map(whole).collect();
    problem
}

fn headed_by(first: Verdict, fallback: Code) -> Problem {
    let mut problem = Problem::new(fallback, first.message.map_or(GENERAL_MESSAGE.into(), Cow::into_owned));
    if let Some(code) = first.code {
        problem.code = code.into_owned().into();
    }
    problem
}

fn entry(error: UpstreamError, verdict: &Verdict) -> ErrorEntry {
    let members = [
        verdict.message.as_ref().map(|message| field("message", message)),
        error.path_json().map(|path| field("path", raw(path))),
        verdict.code.as_ref().map(|code| field("code", code)),
    ];
    members.into_iter().flatten().collect()
}

fn raw(json: &str) -> &RawValue {
    serde_json::from_str(json).unwrap_or(RawValue::NULL)
}
