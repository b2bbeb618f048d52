//! Values that come from who is calling, not from what they ask.

use std::borrow::Cow;

use serde_json::Value;

use crate::config::{Name, Source};
use crate::gateway::call::Call;
use crate::gateway::identify::Caller;
use crate::graphql::{InputError, Schema};
use crate::problem::{Code, Problem};
use crate::snapshot::{Backend, Binding, Param, SignedHeader};
use crate::upstream::{BoundHeader, HeaderName, HeaderValue, Upstream};

/// The JSON for each of a parameter's bindings, in order.
pub(super) fn bound_values(
    call: &Call,
    caller: &Caller,
    param: &Param,
    schema: Option<&Schema>,
) -> Result<Vec<String>, Problem> {
    param.bindings.iter().map(|binding| bound_value(call, caller, binding, schema)).collect()
}

fn bound_value(call: &Call, caller: &Caller, binding: &Binding, schema: Option<&Schema>) -> Result<String, Problem> {
    let Some(value) = read(call, caller, &binding.source)? else {
        return binding.default.clone().ok_or_else(|| missing(caller, &binding.source));
    };
    let converted = binding.convert(&value.to_string(), schema, &call.snapshot.config().scalars);
    converted.map_err(|error| unusable(binding, &error))
}

pub(super) fn bound_headers(
    call: &Call,
    caller: &Caller,
    upstream: &Upstream,
) -> Result<Vec<(HeaderName, HeaderValue)>, Problem> {
    upstream.bound_headers.iter().map(|header| Ok((header.name.clone(), header_value(call, caller, header)?))).collect()
}

fn header_value(call: &Call, caller: &Caller, header: &BoundHeader) -> Result<HeaderValue, Problem> {
    let Some(value) = read(call, caller, &header.source)? else {
        return header.default.clone().ok_or_else(|| missing(caller, &header.source));
    };
    let text = match value.into_owned() {
        Value::String(text) => text,
        other => other.to_string(),
    };
    HeaderValue::try_from(text).map_err(|_| {
        Problem::new(Code::Unauthenticated, "a claim or an attribute holds a character that no header can")
    })
}

/// The JSON of the claims for each of the backend's signed headers. `None` is for a caller who gets no token.
pub(super) fn claims(call: &Call, caller: &Caller, backend: &Backend) -> Result<Vec<Option<String>>, Problem> {
    backend.signed_headers.iter().map(|header| claims_of(call, caller, header)).collect()
}

fn claims_of(call: &Call, caller: &Caller, header: &SignedHeader) -> Result<Option<String>, Problem> {
    if header.skips_anonymous && caller.account.is_none() {
        return Ok(None);
    }
    let mut json = String::with_capacity(128);
    header.claims.write(&mut json, &|source, default, out| {
        match read(call, caller, source)? {
            Some(value) => out.push_str(&value.to_string()),
            None => out.push_str(default.ok_or_else(|| missing(caller, source))?),
        }
        Ok::<(), Problem>(())
    })?;
    Ok(Some(json))
}

fn read<'c>(call: &Call, caller: &'c Caller, source: &Source) -> Result<Option<Cow<'c, Value>>, Problem> {
    let text = match source {
        Source::Account => caller.account.as_ref().map(|account| account.name.clone()),
        Source::Attribute(name) => {
            let attribute = caller.account.as_ref().and_then(|account| account.attribute(name));
            return Ok(attribute.filter(|value| !value.is_null()).map(Cow::Borrowed));
        }
        Source::Plan => caller.plan_name().map(str::to_owned),
        Source::Ip => Some(call.peer.address.to_string()),
        Source::Header(name) => read_header(call, name)?.map(str::to_owned),
        Source::Claim(claim) => {
            return Ok(caller.token.as_ref().and_then(|token| token.claims.claim(&claim.path)).map(Cow::Borrowed));
        }
        Source::Body => None,
    };
    Ok(text.map(|text| Cow::Owned(text.into())))
}

fn read_header<'c>(call: &Call<'c>, name: &Name) -> Result<Option<&'c str>, Problem> {
    let refuse = |message| header_problem(Code::InvalidParameter, name, message);
    let mut lines = call.request.header_lines(name.parsed.as_str()).map(<[u8]>::trim_ascii);
    let Some(first) = lines.next() else { return Ok(None) };
    // A proxy that adds its own line after the client's must not have the client's word taken for it.
    if lines.any(|line| line != first) {
        return Err(refuse("is given two different values"));
    }
    let text = str::from_utf8(first).map_err(|_| refuse("is not UTF-8"))?;
    Ok(Some(text).filter(|text| !text.is_empty()))
}

fn header_problem(code: Code, name: &Name, message: &str) -> Problem {
    Problem::new(code, format!("the header `{}` {message}", name.written)).with("parameter", name.written.as_str())
}

/// A call without a bound value is refused, because the value may be the very filter that keeps callers apart.
fn missing(caller: &Caller, source: &Source) -> Problem {
    match source {
        Source::Attribute(name) if caller.account.is_some() => {
            let problem = Problem::new(Code::Forbidden, "your account is not set up for this route");
            problem.with_cause(format_args!("the account has no attribute `{name}`"))
        }
        Source::Header(name) => header_problem(Code::MissingParameter, name, "is required"),
        Source::Claim(claim) => {
            Problem::new(Code::Unauthenticated, format!("this call needs a token with the claim `{}`", claim.written))
        }
        _ => Problem::new(Code::Unauthenticated, "this call needs a credential"),
    }
}

/// Only a header is the caller's to mend. For any other source the log gets the cause, which names a variable that
/// callers do not know of.
fn unusable(binding: &Binding, error: &InputError) -> Problem {
    let problem = match &binding.source {
        Source::Header(name) => return header_problem(Code::InvalidParameter, name, &error.message),
        Source::Claim(claim) => Problem::new(
            Code::Unauthenticated,
            format!("the token's claim `{}` does not suit this route", claim.written),
        ),
        Source::Plan => Problem::new(Code::Forbidden, "your plan does not include this"),
        Source::Account | Source::Attribute(_) | Source::Ip | Source::Body => {
            Problem::new(Code::Forbidden, "you cannot use this route")
        }
    };
    problem.with_cause(format_args!("the value bound to `{}{}` {error}", binding.rules.name, error.path))
}
