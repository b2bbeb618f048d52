//! What a token must say, once its signature has been checked.

use serde_json::Value;

use super::TokenError::{self, Expired, Invalid};
use crate::clock::{Micros, SECOND};
use crate::config::Jwt;

/// For an issuer whose clock differs from ours.
pub const LEEWAY: Micros = 5 * SECOND;
/// The name goes into headers, logs and the database. OpenID Connect allows a `sub` 255 bytes.
const MAX_ACCOUNT_BYTES: usize = 512;
const ANY_AUDIENCE: &str = "none";

#[derive(Clone, Debug, PartialEq)]
pub struct Claims {
    /// The value of the account claim, with no prefix.
    pub account: String,
    /// The value of the plan claim. It may name no plan that exists.
    pub plan: Option<String>,
    /// The first moment at which the token is refused, leeway included.
    pub expires: Micros,
    pub all: Value,
}

impl Claims {
    /// The claim at a dotted path. Names may hold dots themselves, as in `https://example.com/claims.role`.
    pub fn claim(&self, path: &str) -> Option<&Value> {
        find(&self.all, path)
    }
}

/// A null counts as absent. Where a path can be read in two ways, the longer name wins.
fn find<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let whole = value.get(path).filter(|found| !found.is_null());
    whole.or_else(|| path.rmatch_indices('.').find_map(|(dot, _)| find(value.get(&path[..dot])?, &path[dot + 1..])))
}

pub fn check(settings: &Jwt, all: Value, now: Micros) -> Result<Claims, TokenError> {
    if settings.issuer.as_deref().is_some_and(|issuer| all["iss"] != issuer) {
        return Err(Invalid("it is not from the expected issuer"));
    }
    let audiences = all["aud"].as_array().map_or(std::slice::from_ref(&all["aud"]), Vec::as_slice);
    let audience = settings.audience.as_deref().filter(|&audience| audience != ANY_AUDIENCE);
    if audience.is_some_and(|audience| !audiences.iter().any(|given| given == audience)) {
        return Err(Invalid("it is not meant for this audience"));
    }

    let expires = moment(&all["exp"]).ok_or(Invalid("it has no expiry"))?.saturating_add(LEEWAY);
    if now >= expires {
        return Err(Expired);
    }
    if find(&all, "nbf").is_some_and(|start| moment(start).is_none_or(|start| now < start.saturating_sub(LEEWAY))) {
        return Err(Invalid("it is not in force yet"));
    }

    let account = name(&all, &settings.account_claim).ok_or(Invalid("it names no account"))?;
    if account.len() > MAX_ACCOUNT_BYTES || account.contains(char::is_control) {
        return Err(Invalid("its account's name is too long or holds control characters"));
    }
    Ok(Claims { account, plan: name(&all, &settings.plan_claim), expires, all })
}

/// Tokens count in seconds, which may have a fraction.
fn moment(seconds: &Value) -> Option<Micros> {
    seconds.as_f64().map(|seconds| (seconds * SECOND as f64) as Micros)
}

fn name(all: &Value, path: &str) -> Option<String> {
    match find(all, path)? {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        // A larger number has been rounded, and could stand for several accounts.
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        _ => None,
    }
}
