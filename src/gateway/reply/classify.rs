//! Decides the status of one upstream error, and whether its message is meant for the caller.

use std::borrow::Cow;

use super::errors::UpstreamError;
use super::known_codes;
use crate::snapshot::ErrorPolicy;

/// How the libraries that give a bad variable no code begin their message: graphql-js, graphql-core, graphql-ruby,
/// graphql-java and Hot Chocolate; then async-graphql.
const BAD_VARIABLE_MESSAGES: [&str; 2] = ["Variable ", "Invalid value for argument"];
/// How PostGraphile and Strawberry begin their message for a cursor that they did not give out.
const BAD_CURSOR_MESSAGES: [&str; 3] = ["Invalid cursor", "Argument 'after' contains", "Argument 'before' contains"];

pub(super) struct Classified<'a> {
    /// `None` if nothing gives the error a status.
    pub status: Option<u16>,
    pub code: Option<Cow<'a, str>>,
    pub message: Option<Cow<'a, str>>,
    /// Whether a rule, a code or a 4xx status marks the error as one that the upstream means callers to read.
    pub is_claimed: bool,
}

/// `member_type` is the type of an error that came as a union's member. `http_status` is that of the upstream's whole reply.
pub(super) fn classify<'a>(
    error: UpstreamError<'a>,
    member_type: Option<&'a str>,
    policy: &'a ErrorPolicy,
    http_status: u16,
) -> Classified<'a> {
    let mut codes: Vec<_> = error.codes(policy.code_at()).collect();
    let code = codes.first().cloned().or(member_type.map(Cow::Borrowed));
    let mut classified = Classified { status: None, code, message: error.message(), is_claimed: false };
    let type_name = member_type.map(Cow::Borrowed).or_else(|| error.type_name());
    // A type's name can give a status as a code does, but it comes last.
    codes.extend(type_name.clone());

    if let Some(rule) = policy.first_rule(classified.message.as_deref(), &codes, type_name.as_deref()) {
        classified.code = rule.code.as_deref().map(Cow::Borrowed).or(classified.code);
        classified.message = rule.detail.as_deref().map(Cow::Borrowed).or(classified.message);
        return Classified { status: Some(rule.status), is_claimed: true, ..classified };
    }
    let known = codes.iter().find_map(|code| Some((known_codes::look_up(code)?, code.clone())));
    if let Some(detail) = known.as_ref().and_then(|(known, _)| known.detail).filter(|_| !policy.exposes_errors) {
        classified.message = Some(detail.into());
    }
    if let Some((status, code)) = codes.iter().find_map(|code| Some((policy.configured(code)?, code.clone()))) {
        return Classified { status: Some(status), code: Some(code), is_claimed: true, ..classified };
    }
    classified.status = if let Some(declared) = error.declared_status() {
        Some(declared)
    } else if let Some((known, code)) = known {
        classified.code = Some(code);
        Some(known.status)
    } else if (400..500).contains(&http_status) && error.path_json().is_some() {
        // Apollo Server and Yoga move a resolver's `extensions.http.status` out of the body, to the reply itself.
        Some(http_status)
    } else {
        is_bad_variable(error).then_some(400)
    };
    Classified { is_claimed: classified.status.is_some_and(|status| status < 500), ..classified }
}

fn is_bad_variable(error: UpstreamError) -> bool {
    let message = error.message().unwrap_or_default();
    // This is how graphql-js reports a fault in the operation itself, which is not the caller's.
    let is_about_the_operation =
        ["is not defined", "is never used", "used in position"].iter().any(|fault| message.contains(fault));
    let mut known_starts = BAD_VARIABLE_MESSAGES.iter().chain(&BAD_CURSOR_MESSAGES);
    known_starts.any(|start| message.starts_with(start)) && !is_about_the_operation
}
