//! The decode stage: takes the upstream's reply apart. This is the one place that decides whether it has errors.

use std::sync::LazyLock;

use bytes::Bytes;
use memchr::memmem::Finder;
use smallvec::{SmallVec, smallvec};

use super::clean::{Cleaned, clean, is_internal};
use super::errors::Errors;
use super::pick::{Wanted, pick};
use crate::config::{DottedPath, Unit};
use crate::gateway::bind::BoundRequest;
use crate::gateway::identify::Caller;
use crate::graphql::ErrorPlace;
use crate::json::{self, Reader};
use crate::snapshot::{Endpoint, Route};
use crate::upstream::Reply;

/// A reply that is passed through is parsed if it is shorter than this, or if it may have something to clean.
const LONGEST_ALWAYS_PARSED: usize = 16 << 10;
static KEYS_TO_CLEAN: LazyLock<[Finder; 2]> = LazyLock::new(|| ["\"errors\"", "\"extensions\""].map(Finder::new));

pub(in crate::gateway) struct Decoded<'a> {
    pub(super) content: Content<'a>,
    pub(super) actual_cost: Option<u64>,
}

#[expect(clippy::large_enum_variant, reason = "it lives only on the stack, between two stages")]
pub(super) enum Content<'a> {
    /// A reply to pass through that is known to hold nothing but data.
    OnlyData(&'a [u8]),
    Envelope(Envelope<'a>),
    NotGraphql,
}

/// The parts of a GraphQL reply that the endpoint cares about. Null and an empty list of errors count as absent.
pub(super) struct Envelope<'a> {
    text: &'a [u8],
    pub data: Option<&'a [u8]>,
    /// The part of `data` at `select`, or all of it.
    pub selected: Option<&'a [u8]>,
    pub errors: Option<Errors>,
    pub errors_as_data: Option<Errors>,
    /// Whether the value at a login's `success` is set.
    pub has_login_success: bool,
    /// Each top-level member but `data`: its key and its value.
    others: SmallVec<[(String, &'a [u8]); 1]>,
}

/// Where `Envelope::read` puts the parts of `data` that it picks. Each of a route's error places takes two more.
const SELECTED: usize = 0;
const LOGIN_SUCCESS: usize = 1;
const FIRST_ERROR_PLACE: usize = 2;

pub(in crate::gateway) fn decode<'a>(
    reply: &'a Reply,
    caller: &Caller,
    endpoint: &Endpoint,
    request: &BoundRequest,
) -> Decoded<'a> {
    let text = reply.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&reply.body);
    let route = endpoint.route();
    let is_cached = route.is_some_and(|route| route.cache.is_some());
    // A cached reply may later serve a caller who has a budget, so it is measured for anyone.
    let is_measured = is_cached || endpoint.limits(caller.plan).any(|limit| limit.unit == Unit::Cost);
    let actual = request
        .formula()
        .filter(|_| is_measured)
        .and_then(|formula| formula.actual(text, &|name| request.variable(name)));
    let actual_cost = actual.map(|actual| actual.cost);

    let is_success = (200..300).contains(&reply.status);
    let needs_no_part = |route: &Route| route.passes_through && route.login.is_none() && route.reply_headers.is_empty();
    let is_only_relayed = !is_cached && route.is_none_or(needs_no_part);
    let looks_whole = actual_cost.is_some() || is_long_and_framed_as_data(text);
    // A search is far faster than a parse, and saves over a third of the time of a 100 KB call.
    if is_success && is_only_relayed && looks_whole && KEYS_TO_CLEAN.iter().all(|key| key.find(text).is_none()) {
        return Decoded { content: Content::OnlyData(text), actual_cost };
    }
    let content = match Envelope::read(text, route, &endpoint.backend.secrets) {
        Some(envelope) if is_success || reply.status >= 400 && envelope.errors.is_some() => Content::Envelope(envelope),
        _ => Content::NotGraphql,
    };
    Decoded { content, actual_cost }
}

fn is_long_and_framed_as_data(text: &[u8]) -> bool {
    let inside = text.trim_ascii().strip_prefix(b"{").and_then(|rest| rest.strip_suffix(b"}"));
    text.len() > LONGEST_ALWAYS_PARSED
        && inside.is_some_and(|inside| inside.trim_ascii_start().starts_with(b"\"data\""))
}

impl<'a> Envelope<'a> {
    /// Returns `None` if the text is not a GraphQL reply.
    pub fn read(text: &'a [u8], route: Option<&Route>, secrets: &[String]) -> Option<Self> {
        let wanted = route.map(wanted_paths).unwrap_or_default();
        let places = route.map_or(&[][..], |route| &route.error_places);
        let mut found: SmallVec<[_; 4]> = smallvec![None; FIRST_ERROR_PLACE + 2 * places.len()];
        let mut data = None;
        let mut others = SmallVec::<[_; 1]>::new();
        let mut reader = Reader::new(text);
        reader.for_each_member(|reader, key| {
            if *key == *b"data" {
                data = Some(pick(reader, &wanted, &mut found)?).filter(|json| json.starts_with(b"{"));
            } else {
                others.push((String::from_utf8(key.into_owned()).ok()?, reader.checked_value()?));
            }
            Some(())
        })?;
        let errors = others.iter().find(|(key, _)| key == "errors").map(|(_, json)| *json);
        let errors = match errors.filter(|json| !is_empty(json)) {
            Some(json) => Some(Errors::parse(json, secrets)?),
            None => None,
        };
        let mut picked = places.iter().zip(found[FIRST_ERROR_PLACE..].chunks(2));
        let errors_as_data = match picked.find_map(|(place, found)| errors_in(place, found[0]?, found[1])) {
            Some((json, type_name)) => Some(Errors::parse(json, secrets)?.of_type(type_name)),
            None => None,
        };
        if !reader.is_at_end() || data.is_none() && errors.is_none() {
            return None;
        }
        let has_select = route.is_some_and(|route| route.select.is_some());
        Some(Self {
            text,
            data,
            selected: if has_select { found[SELECTED].filter(|json| *json != b"null") } else { data },
            errors,
            errors_as_data,
            has_login_success: found[LOGIN_SUCCESS].is_some_and(|json| !is_empty(json) && json != b"0"),
            others,
        })
    }

    /// The top-level `extensions`, as the upstream wrote them.
    pub fn extensions(&self) -> Option<&'a str> {
        let (_, json) = self.others.iter().find(|(key, _)| key == "extensions")?;
        str::from_utf8(json).ok()
    }

    /// The whole reply, with everything but `data` cleaned. What needs no cleaning stays byte for byte.
    pub fn cleaned(&self, body: &Bytes, secrets: &[String]) -> Bytes {
        let mut result = Vec::new();
        let mut copied = 0;
        for (key, json) in &self.others {
            let replacement = match clean(json, secrets).filter(|_| !is_internal(key)) {
                Some(Cleaned { was_changed: false, .. }) => continue,
                Some(cleaned) => cleaned.json,
                None => "null".into(),
            };
            let start = json.as_ptr().addr() - self.text.as_ptr().addr();
            result.extend_from_slice(&self.text[copied..start]);
            result.extend_from_slice(replacement.as_bytes());
            copied = start + json.len();
        }
        if copied == 0 {
            return body.slice_ref(self.text);
        }
        result.extend_from_slice(&self.text[copied..]);
        result.into()
    }
}

fn wanted_paths(route: &Route) -> Wanted<'_> {
    let mut wanted = Wanted::new();
    let login_success = route.login.as_ref().and_then(|login| login.success.as_ref());
    wanted.extend(route.select.as_ref().map(|DottedPath(path)| (SELECTED, &path[..])));
    wanted.extend(login_success.map(|DottedPath(path)| (LOGIN_SUCCESS, &path[..])));
    for (index, place) in route.error_places.iter().enumerate() {
        let slot = FIRST_ERROR_PLACE + 2 * index;
        match place {
            ErrorPlace::Declared(path) | ErrorPlace::List(path) => wanted.push((slot, path)),
            ErrorPlace::Member { path, type_path, .. } => {
                wanted.extend([(slot, &path[..]), (slot + 1, &type_path[..])])
            }
        }
    }
    wanted
}

/// The value at an error place if it holds errors, with its type if it is a union's member.
fn errors_in<'a, 'p>(
    place: &'p ErrorPlace,
    value: &'a [u8],
    type_json: Option<&[u8]>,
) -> Option<(&'a [u8], Option<&'p str>)> {
    match place {
        ErrorPlace::Declared(_) => (!is_empty(value)).then_some((value, None)),
        ErrorPlace::List(_) => (value.starts_with(b"[") && !is_empty(value)).then_some((value, None)),
        ErrorPlace::Member { types, .. } => {
            let actual = json::string(str::from_utf8(type_json?).ok()?)?;
            types.iter().find(|name| **name == actual).map(|name| (value, Some(name.as_str())))
        }
    }
}

fn is_empty(json: &[u8]) -> bool {
    match json {
        [b'[' | b'{', inside @ .., _] => inside.trim_ascii().is_empty(),
        _ => matches!(json, b"null" | b"false" | b"\"\""),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_reply_with_data_or_errors_is_graphql() {
        let deep = format!("{{\"data\":{}", "[".repeat(1_000_000));
        for json in [
            r#"{"data":{"a":1}"#,
            r#"{"data":{"a":}}"#,
            r#"{"data":{}} x"#,
            r#"{"data":{},"x":[1,]}"#,
            r#"{"data":{},}"#,
            r#"{"data":{"a":01}}"#,
            r#"{"data":null,"errors":[]}"#,
            "<html>",
            "",
            &deep,
        ] {
            assert!(Envelope::read(json.as_bytes(), None, &[]).is_none(), "{json:.40}");
        }
        assert!(Envelope::read(b"{\"data\":{\"a\":\"\xff\"}}", None, &[]).is_none());
        assert!(Envelope::read(br#"{"d\u0061ta":{}}"#, None, &[]).is_some());
    }

    #[test]
    fn everything_but_data_is_cleaned() {
        let body = Bytes::from(
            r#"{"extensions": {"key":"hush","stack":[1]}, "data": {"stack": "hush"}, "trace": [2], "n": 1.10}"#,
        );
        let secrets = ["hush".to_owned()];
        let cleaned = Envelope::read(&body, None, &secrets).unwrap().cleaned(&body, &secrets);
        assert_eq!(
            cleaned,
            r#"{"extensions": {"key":"[hidden]"}, "data": {"stack": "hush"}, "trace": null, "n": 1.10}"#
        );
    }
}
