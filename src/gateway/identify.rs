//! Finds out who is calling, and whether they may.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use actix_web::http::header::{AUTHORIZATION, HeaderValue, WWW_AUTHENTICATE};

use super::call::Call;
use super::problem::{Code, Problem};
use crate::auth::jwt::TokenError;
use crate::auth::{Account, bearer};
use crate::db::hash_key;
use crate::snapshot::Endpoint;

pub(super) async fn identify(call: &mut Call<'_>, endpoint: &Endpoint) -> Result<(), Problem> {
    if !by_key(call)? {
        // On a public route, a token that is not ours may be the upstream's own.
        by_token(call).await.or_else(|problem| if endpoint.public { Ok(()) } else { Err(problem) })?;
    }
    let plans = &call.snapshot.limits.plans;
    call.caller.plan = match call.caller.account.as_deref() {
        None if endpoint.public => plans.get("anonymous"),
        None => return Err(credential_needed(call)),
        Some(Account { suspended: true, .. }) => {
            return Err(Problem::new(Code::Suspended, "this account is suspended"));
        }
        Some(Account { plan: None, .. }) => None,
        Some(Account { plan: Some(plan), .. }) => Some(
            plans
                .get(plan)
                .ok_or_else(|| Problem::new(Code::AuthUnavailable, "this account's plan is not set up here"))?,
        ),
    };
    if endpoint.allows(call.caller.plan_name()) {
        Ok(())
    } else {
        Err(Problem::new(Code::Forbidden, "your plan does not include this"))
    }
}

/// Whether the call has an API key. A wrong one is refused.
fn by_key(call: &mut Call) -> Result<bool, Problem> {
    let header = call.snapshot.config().auth.key_header.parsed.as_str();
    let Some(value) = call.header(header) else { return Ok(false) };
    let as_bearer = bearer(value).filter(|_| header == "authorization");
    let hash = hash_key(as_bearer.unwrap_or(value));
    match account_of(call, &hash) {
        Ok(account) => (call.caller.account, call.caller.key) = (Some(account), Some(hash)),
        Err(_) if as_bearer.is_some() && call.snapshot.callers.tokens.is_some() => return Ok(false),
        Err(problem) => return Err(problem),
    }
    Ok(true)
}

fn account_of(call: &Call, key: &[u8; 32]) -> Result<Arc<Account>, Problem> {
    if let Some(account) = call.snapshot.callers.by_key.get(key) {
        return Ok(account.clone());
    }
    let directory = &call.gateway.directory;
    match directory.credential(key) {
        Some(credential) if call.started < credential.expires => Ok(credential.account),
        Some(_) => Err(unauthenticated(call, "this API key has expired".into())),
        None if call.gateway.has_database.load(Relaxed) && !directory.is_loaded() => {
            Err(Problem::new(Code::AuthUnavailable, "API keys cannot be checked until the database answers"))
        }
        None => Err(unauthenticated(call, "this API key is not known".into())),
    }
}

async fn by_token(call: &mut Call<'_>) -> Result<(), Problem> {
    let Some(tokens) = &call.snapshot.callers.tokens else { return Ok(()) };
    let Some(text) = call.header(AUTHORIZATION).and_then(bearer).and_then(|text| str::from_utf8(text).ok()) else {
        return Ok(());
    };
    let token = match tokens.known(text, call.started) {
        Some(token) => token,
        None => Box::pin(tokens.verify(text, call.started)).await.map_err(|error| match error {
            TokenError::KeysUnavailable => Problem::new(Code::AuthUnavailable, error.to_string()),
            _ => unauthenticated(call, error.to_string()),
        })?,
    };
    (call.caller.account, call.caller.token) = (Some(token.account.clone()), Some(token));
    Ok(())
}

fn credential_needed(call: &Call) -> Problem {
    let token = if call.snapshot.callers.tokens.is_some() { ", or a bearer token" } else { "" };
    unauthenticated(call, format!("send an API key in {}{token}", call.snapshot.config().auth.key_header.written))
}

pub(super) fn unauthenticated(call: &Call, detail: String) -> Problem {
    let scheme = if call.snapshot.callers.tokens.is_some() { "Bearer" } else { "ApiKey" };
    Problem::new(Code::Unauthenticated, detail).with_header(WWW_AUTHENTICATE, HeaderValue::from_static(scheme))
}
