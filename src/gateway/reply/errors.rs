//! An upstream's errors, and where the servers in wide use put each part of one.

use std::borrow::Cow;

use super::clean::clean;
use crate::json::{self, at};

/// Where an error's code may be, in the order of looking. `docs/errors.md` says which server uses which.
const CODE_PLACES: [&[&str]; 13] = [
    &["extensions", "code"],
    &["extensions", "exception", "code"],
    &["extensions", "exception", "errcode"],
    &["extensions", "errorDetail"],
    &["extensions", "errorType"],
    &["extensions", "classification"],
    &["extensions", "classification", "type"],
    &["extensions", "category"],
    &["code"],
    &["errorCode"],
    &["errcode"],
    &["errorType"],
    &["type"],
];
/// Where a resolver may declare an HTTP status: the place of Apollo Server and Yoga, and then those of NestJS.
const STATUS_PLACES: [&[&str]; 4] = [
    &["extensions", "http", "status"],
    &["extensions", "status"],
    &["extensions", "response", "statusCode"],
    &["extensions", "exception", "status"],
];

/// A cleaned list of at least one error.
pub(super) struct Errors {
    list: String,
    /// Whether cleaning removed anything.
    pub were_changed: bool,
    /// The GraphQL type of an error that came as a union's member.
    pub member_type: Option<String>,
    /// NestJS lists its validation messages inside `originalError`, which cleaning removes as a whole.
    pub nest_messages: Vec<String>,
}

/// The JSON of one error: usually an object, sometimes a bare string.
#[derive(Clone, Copy)]
pub(super) struct UpstreamError<'a>(pub &'a str);

impl Errors {
    /// Some servers give a single error in place of a list.
    pub fn parse(json: &[u8], secrets: &[String]) -> Option<Self> {
        let cleaned = clean(json, secrets)?;
        let list = if cleaned.json.starts_with('[') { cleaned.json } else { format!("[{}]", cleaned.json) };
        let nest_messages = nest_messages(json, secrets).unwrap_or_default();
        Some(Self { list, were_changed: cleaned.was_changed, member_type: None, nest_messages })
    }

    pub fn of_type(self, member_type: Option<&str>) -> Self {
        Self { member_type: member_type.map(str::to_owned), ..self }
    }

    pub fn iter(&self) -> impl Iterator<Item = UpstreamError<'_>> {
        json::items(&self.list).map(UpstreamError)
    }

    pub fn first(&self) -> UpstreamError<'_> {
        self.iter().next().expect("an empty list is not kept as errors")
    }
}

fn nest_messages(errors: &[u8], secrets: &[String]) -> Option<Vec<String>> {
    let first = json::items(str::from_utf8(errors).ok()?).next()?;
    let messages = clean(at(first, &["extensions", "originalError", "message"])?.as_bytes(), secrets)?;
    Some(json::items(&messages.json).filter_map(json::string).map(Cow::into_owned).collect())
}

impl<'a> UpstreamError<'a> {
    pub fn message(self) -> Option<Cow<'a, str>> {
        // Graphene-Django gives each field a list of messages.
        let first_of_many = || json::items(at(self.0, &["messages"])?).next();
        json::string(at(self.0, &["message"]).or_else(first_of_many).unwrap_or(self.0))
    }

    /// The JSON of the path to the field that failed.
    pub fn path_json(self) -> Option<&'a str> {
        json::member(self.0, "path")
    }

    /// The response keys and list indexes that lead to the field that failed.
    pub fn path(self) -> Vec<Cow<'a, str>> {
        let steps = self.path_json().into_iter().flat_map(json::items);
        steps.map(|step| json::string(step).unwrap_or(step.into())).collect()
    }

    /// The name of the error's GraphQL type, for one that came as data.
    pub fn type_name(self) -> Option<Cow<'a, str>> {
        json::string(at(self.0, &["__typename"])?)
    }

    /// Every code that the error has. `own_place` is the upstream's `error_code_at`, which comes first.
    pub fn codes(self, own_place: Option<&[String]>) -> impl Iterator<Item = Cow<'a, str>> {
        let own = own_place.and_then(|place| at(self.0, place));
        let values = own.into_iter().chain(CODE_PLACES.iter().filter_map(move |place| at(self.0, place)));
        values.filter_map(|json| {
            let is_number = json.starts_with(|first: char| first == '-' || first.is_ascii_digit());
            if is_number { Some(json.into()) } else { json::string(json) }
        })
    }

    pub fn declared_status(self) -> Option<u16> {
        let mut statuses = STATUS_PLACES.iter().filter_map(|place| at(self.0, place)?.parse().ok());
        statuses.find(|status| (400..600).contains(status))
    }
}
