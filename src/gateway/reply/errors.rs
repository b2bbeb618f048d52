//! The upstream's errors, and the status and problem that they come to.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::clean::clean;
use crate::gateway::json::{at, string};
use crate::gateway::problem::{Code, Error, Problem, field};
use crate::json::member;
use crate::snapshot::Statuses;

pub(super) struct Errors {
    /// Never empty.
    list: Vec<Box<RawValue>>,
    /// Whether anything had to be removed.
    pub was_cleaned: bool,
}

impl Errors {
    /// Some servers give a single error in place of a list.
    pub fn parse(json: &[u8], secrets: &[String]) -> Option<Self> {
        let cleaned = clean(json, secrets)?;
        let list = if cleaned.json.starts_with('[') { cleaned.json } else { format!("[{}]", cleaned.json) };
        Some(Self { list: serde_json::from_str(&list).ok()?, was_cleaned: cleaned.lost_something })
    }

    pub fn count(&self) -> usize {
        self.list.len()
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.list).expect("they are JSON already")
    }

    /// For errors in the envelope.
    pub fn into_problem(self, statuses: &Statuses, http_status: u16) -> Problem {
        let first = self.list[0].get();
        let code = code_of(first);
        let declared = at(first, &["extensions", "http", "status"]).and_then(|status| status.parse().ok());
        // Apollo Server and Yoga move a resolver's `extensions.http.status` out of the body, to the reply itself.
        let moved = Some(http_status).filter(|status| (400..500).contains(status) && member(first, "path").is_some());
        // graphql-js gives a bad variable no code.
        let bad_variable =
            message_of(first).is_some_and(|message| message.starts_with("Variable \"$")) && code.is_none();
        let status = (code.as_deref().and_then(|code| statuses.configured(code)))
            .or(declared.filter(|status| (400..600).contains(status)))
            .or_else(|| Statuses::built_in(code.as_deref()?))
            .or(moved)
            .or(bad_variable.then_some(400))
            .unwrap_or(statuses.fallback());
        let errors = self.list.iter().map(|error| {
            let path = member(error.get(), "path").and_then(|path| serde_json::from_str::<&RawValue>(path).ok());
            let fields = [
                message_of(error.get()).map(|message| field("message", message)),
                path.map(|path| field("path", path)),
                code_of(error.get()).map(|code| field("code", code)),
            ];
            fields.into_iter().flatten().collect()
        });
        problem(Code::UpstreamError, (status, code), first, errors.collect())
    }

    /// For errors that came as data. The operation chose their fields, so all are kept.
    pub fn into_data_problem(self, statuses: &Statuses) -> Problem {
        let first = self.list[0].get();
        let code = at(first, &["code"]).and_then(string).or_else(|| code_of(first));
        let status = code.as_deref().and_then(|code| statuses.configured(code).or_else(|| Statuses::built_in(code)));
        let errors = self
            .list
            .iter()
            .map(|error| serde_json::from_str(error.get()).unwrap_or_else(|_| Error::from([field("message", error)])));
        problem(Code::Unprocessable, (status.unwrap_or(422), code), first, errors.collect())
    }
}

fn problem(fallback: Code, (status, code): (u16, Option<Cow<str>>), first: &str, errors: Vec<Error>) -> Problem {
    let detail = message_of(first).map_or("the upstream reported an error".into(), Cow::into_owned);
    let mut problem = Problem::new(fallback, detail);
    (problem.status, problem.errors) = (status, errors);
    if let Some(code) = code {
        problem.code = code.into_owned().into();
    }
    problem
}

fn message_of(error: &str) -> Option<Cow<'_, str>> {
    string(at(error, &["message"]).unwrap_or(error))
}

fn code_of(error: &str) -> Option<Cow<'_, str>> {
    let is_number = |json: &str| json.starts_with(|first: char| first == '-' || first.is_ascii_digit());
    let places = [&["extensions", "code"][..], &["extensions", "exception", "code"]];
    let mut codes = places.into_iter().filter_map(|path| at(error, path));
    codes.find_map(|code| if is_number(code) { Some(code.into()) } else { string(code) })
}
