//! What a token must say, once its signature has been checked.

use serde_json::Value;

use super::TokenError::{self, Expired, Invalid};
use crate::clock::{Micros, SECOND};
use crate::config::Jwt;

/// For an issuer whose clock differs from ours.
pub const LEEWAY: Micros = 5 * SECOND;
/// The name goes into headers, logs and the database. OpenID Connect allows a `sub` 255 bytes.
const MAX_ACCOUNT_BYTES: usize = 512;
pub const ANY_AUDIENCE: &str = "none";

#[derive(Clone, Debug, PartialEq)]
pub struct Claims {
    /// The value of the account claim, with no prefix.
    pub account: String,
    /// The entries of the plan claim, in order. They may name plans that do not exist.
    pub plans: Vec<String>,
    /// The first moment at which the token is accepted, leeway included.
    pub starts: Micros,
    /// The first moment at which the token is refused, leeway included.
    pub expires: Micros,
    pub all: Value,
}

impl Claims {
    pub fn is_in_force(&self, now: Micros) -> bool {
        (self.starts..self.expires).contains(&now)
    }

    /// The claim at a dotted path. Names may hold dots themselves, as in `https://example.com/claims.role`.
    pub fn claim(&self, path: &str) -> Option<&Value> {
        find(&self.all, path)
    }
}

/// A null counts as absent. Where a path can be read in two ways, the longer name wins.
fn find<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    if let Some(whole) = value.get(path).filter(|found| !found.is_null()) {
        return Some(whole);
    }
    path.rmatch_indices('.').find_map(|(dot, _)| find(value.get(&path[..dot])?, &path[dot + 1..]))
}

pub fn check(settings: &Jwt, all: Value, now: Micros) -> Result<Claims, TokenError> {
    if !settings.issuer.is_empty() && !settings.issuer.iter().any(|issuer| all["iss"] == *issuer) {
        return Err(Invalid("it is not from the expected issuer"));
    }
    let takes_any_audience = settings.audience.is_empty() || settings.audience == [ANY_AUDIENCE];
    let is_ours = |given: &Value| settings.audience.iter().any(|audience| given == audience);
    if !takes_any_audience && !entries(&all["aud"]).iter().any(is_ours) {
        return Err(Invalid("it is not meant for this audience"));
    }

    let expires = moment(&all["exp"]).ok_or(Invalid("it has no expiry"))?.saturating_add(LEEWAY);
    if now >= expires {
        return Err(Expired);
    }
    let starts = match find(&all, "nbf") {
        Some(not_before) => moment(not_before).ok_or(Invalid("its `nbf` is not a time"))?.saturating_sub(LEEWAY),
        None => 0,
    };
    if now < starts {
        return Err(Invalid("it is not in force yet"));
    }

    let account = find(&all, &settings.account_claim).and_then(name).ok_or(Invalid("it names no account"))?;
    if account.len() > MAX_ACCOUNT_BYTES || account.contains(char::is_control) {
        return Err(Invalid("its account's name is too long or holds control characters"));
    }
    let plan_claim = find(&all, &settings.plan_claim).map(entries).unwrap_or_default();
    let plans = plan_claim.iter().filter_map(name).collect();
    Ok(Claims { account, plans, starts, expires, all })
}

/// One value counts as a list of one.
fn entries(claim: &Value) -> &[Value] {
    claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice)
}

/// Tokens count in seconds, which may have a fraction.
fn moment(seconds: &Value) -> Option<Micros> {
    seconds.as_f64().map(|seconds| (seconds * SECOND as f64) as Micros)
}

fn name(claim: &Value) -> Option<String> {
    match claim {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        // A larger number has been rounded, and could stand for several accounts.
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        _ => None,
    }
}
