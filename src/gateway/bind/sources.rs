//! Values that come from who is calling, not from what they ask.

use serde_json::Value;

use crate::config::Source;
use crate::gateway::call::Call;
use crate::gateway::identify::Caller;
use crate::problem::{Code, Problem};
use crate::upstream::{BoundHeader, HeaderName, HeaderValue, Upstream};

pub(super) fn value(call: &Call, caller: &Caller, source: &Source) -> Option<Value> {
    match source {
        Source::Account => caller.account.as_ref().map(|account| account.name.as_str().into()),
        Source::Plan => caller.plan_name().map(Value::from),
        Source::Ip => Some(call.peer.address.to_string().into()),
        Source::Header(name) => str::from_utf8(call.request.header(name.parsed.as_str())?).ok().map(Value::from),
        Source::Claim(path) => caller.token.as_ref()?.claims.claim(path).filter(|claim| !claim.is_null()).cloned(),
        Source::Body => None,
    }
}

/// A call without a bound value is refused, because the value may be the very filter that keeps callers apart.
pub(super) fn missing(source: &Source) -> Problem {
    let needed = match source {
        Source::Header(name) => format!("the header {}", name.written),
        Source::Claim(path) => format!("a token with the claim `{path}`"),
        _ => "a credential".into(),
    };
    Problem::new(Code::Unauthenticated, format!("this call needs {needed}"))
}

pub(super) fn bound_headers(
    call: &Call,
    caller: &Caller,
    upstream: &Upstream,
) -> Result<Vec<(HeaderName, HeaderValue)>, Problem> {
    upstream.bound_headers.iter().map(|header| Ok((header.name.clone(), header_value(call, caller, header)?))).collect()
}

fn header_value(call: &Call, caller: &Caller, header: &BoundHeader) -> Result<HeaderValue, Problem> {
    let text = match value(call, caller, &header.source) {
        Some(Value::String(text)) => text,
        Some(other) => other.to_string(),
        None => return header.default.clone().ok_or_else(|| missing(&header.source)),
    };
    HeaderValue::try_from(text)
        .map_err(|_| Problem::new(Code::Unauthenticated, "a claim holds a character that no header can"))
}
