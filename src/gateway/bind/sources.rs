//! Values that come from who is calling, not from what they ask.

use serde_json::Value;

use crate::config::Source;
use crate::gateway::call::Call;
use crate::gateway::identify::unauthenticated;
use crate::gateway::problem::{Code, Problem};
use crate::upstream::{HeaderName, HeaderValue, Upstream};

pub(super) fn value(call: &Call, source: &Source) -> Option<Value> {
    match source {
        Source::Account => call.caller.account.as_ref().map(|account| account.name.as_str().into()),
        Source::Plan => call.caller.plan_name().map(Value::from),
        Source::Ip => Some(call.peer.address.to_string().into()),
        Source::Header(name) => str::from_utf8(call.header(name.parsed.as_str())?).ok().map(Value::from),
        Source::Claim(path) => call.caller.token.as_ref()?.claims.claim(path).filter(|claim| !claim.is_null()).cloned(),
        Source::Body => None,
    }
}

/// Going on without the value could drop the very filter that keeps callers apart.
pub(super) fn lacking(call: &Call, source: &Source) -> Problem {
    let needed = match source {
        Source::Header(name) => format!("the header {}", name.written),
        Source::Claim(path) => format!("a token with the claim `{path}`"),
        _ => "a credential".into(),
    };
    unauthenticated(call, format!("this call needs {needed}"))
}

pub(super) fn bound_headers(call: &Call, upstream: &Upstream) -> Result<Vec<(HeaderName, HeaderValue)>, Problem> {
    let bind = |bound: &crate::upstream::BoundHeader| {
        let value = match value(call, &bound.source) {
            Some(value) => HeaderValue::try_from(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
                .map_err(|_| Problem::new(Code::Unauthenticated, "a claim holds a character that no header can"))?,
            None => bound.default.clone().ok_or_else(|| lacking(call, &bound.source))?,
        };
        Ok((bound.name.clone(), value))
    };
    upstream.bound_headers.iter().map(bind).collect()
}
