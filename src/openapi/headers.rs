//! The headers of replies. None is promised: a limit can be lifted for one account, and a counter can be out of reach.

use serde_json::{Map, Value, json};

use super::components::Components;
use crate::config::{Config, HeaderStyle};

/// A name, a type and a description.
pub(super) type Header = (&'static str, &'static str, &'static str);

const LIMIT: &str = "The size of the limit that is nearest to running out.";
const REMAINING: &str = "What is left of that limit.";
const RESET: &str = "Seconds until that limit is whole again.";

const CLASSIC: &[Header] = &[
    ("RateLimit-Limit", "integer", LIMIT),
    ("RateLimit-Remaining", "integer", REMAINING),
    ("RateLimit-Reset", "integer", RESET),
];
const X: &[Header] = &[
    ("X-RateLimit-Limit", "integer", LIMIT),
    ("X-RateLimit-Remaining", "integer", REMAINING),
    ("X-RateLimit-Reset", "integer", RESET),
];
const IETF: &[Header] = &[
    (
        "RateLimit-Policy",
        "string",
        "Each limit on the call, with its quota `q` and its window `w` in seconds. `qu` names a unit other than requests.",
    ),
    ("RateLimit", "string", "Each limit on the call, with `r` left and `t` seconds until it is whole."),
];

const REQUEST_ID: Header = ("X-Request-Id", "string", "Identifies the call in logs.");
pub(super) const RETRY_AFTER: Header = ("Retry-After", "string", "Seconds to wait before trying again.");
pub(super) const CHALLENGE: Header = ("WWW-Authenticate", "string", "The kind of credential to send.");
pub(super) const ERROR_COUNT: Header =
    ("GraphQL-Errors", "integer", "How many parts of the reply are null because of an error. Absent if none.");
pub(super) const COST: [Header; 2] = [
    ("X-Query-Cost", "integer", "The call's estimated cost."),
    ("X-Query-Cost-Actual", "integer", "The cost of what the reply holds."),
];
pub(super) const ETAG: Header = ("ETag", "string", "Identifies this reply's content, for `If-None-Match`.");
pub(super) const CACHE: Header = ("X-Cache", "string", "`hit` or `miss`.");
pub(super) const DEPRECATION: Header = ("Deprecation", "string", "When the route is deprecated: `@` and a Unix time.");
pub(super) const SUNSET: Header = ("Sunset", "string", "When the route is expected to stop working.");
pub(super) const LINK: Header = ("Link", "string", "Related URLs, each with its `rel`.");
const CACHE_CONTROL: Header = (
    "Cache-Control",
    "string",
    "Who may keep the reply. It is `private, no-cache` on a good GET and otherwise `no-store`, unless the route says more.",
);

pub(super) fn of_limits(config: &Config) -> impl Iterator<Item = Header> {
    let of_style = |style: &HeaderStyle| match style {
        HeaderStyle::Classic => CLASSIC,
        HeaderStyle::Ietf => IETF,
        HeaderStyle::X => X,
    };
    config.rate_limit_headers.iter().flat_map(of_style).copied()
}

/// A response's `headers`: these, and those that every reply has.
pub(super) fn refer(headers: impl IntoIterator<Item = Header>, components: &mut Components) -> Value {
    let entry = |(name, ty, description): Header| {
        let header = |_: &mut Components| json!({ "description": description, "schema": { "type": ty } });
        (name.to_owned(), components.shared("headers", name, header))
    };
    headers.into_iter().chain([CACHE_CONTROL, REQUEST_ID]).map(entry).collect::<Map<_, _>>().into()
}
