//! The identify stage: finds out who is calling, and whether they may call this endpoint.

use std::sync::Arc;

use super::call::Call;
use super::scopes::require_scope;
use crate::auth::jwt::TokenError;
use crate::auth::{Account, Credential, Directory, KeyHash, KeyUses, Token, bearer};
use crate::config::Per;
use crate::db::hash_key;
use crate::limit::Subject;
use crate::problem::{Code, Problem};
use crate::snapshot::{CounterOwner, Endpoint, Limit, Plan};

pub(super) struct Caller<'a> {
    pub account: Option<Arc<Account>>,
    pub plan: Option<&'a Plan>,
    pub key: Option<KeyHash>,
    /// `None` unless the caller's key is restricted to these scopes.
    pub scopes: Option<Arc<[String]>>,
    pub token: Option<Arc<Token>>,
}

/// The API keys that are kept in the database.
#[derive(Clone, Copy)]
pub(super) struct DatabaseKeys<'a> {
    pub directory: &'a Directory,
    /// Where the use of any key is noted, to be saved in the database later.
    pub uses: &'a KeyUses,
    /// Whether there is a database. Until it has been read, an unknown key cannot be called wrong.
    pub is_expected: bool,
}

impl<'a> Caller<'a> {
    pub fn anonymous(call: &Call<'a>) -> Self {
        Self { account: None, plan: call.snapshot.limits.plans.get("anonymous"), key: None, scopes: None, token: None }
    }

    fn with_account(call: &Call<'a>, account: Arc<Account>) -> Self {
        let plan = account.plan.as_ref().and_then(|plan| call.snapshot.limits.plans.get(plan));
        Self { account: Some(account), plan, key: None, scopes: None, token: None }
    }

    pub fn plan_name(&self) -> Option<&'a str> {
        self.plan.map(|plan| plan.name.as_str())
    }

    /// The account, or else the address.
    pub fn subject(&self, call: &Call) -> Subject {
        self.account.as_ref().map_or_else(|| call.network(), |account| account.subject)
    }

    /// Whose fair share the call uses. A trusted proxy that names no client stands for many callers, so it has none.
    pub fn fair_share_holder(&self, call: &Call) -> Option<Subject> {
        let is_proxy = self.account.is_none() && call.snapshot.trusts_proxy(call.peer.address);
        (!is_proxy).then(|| self.subject(call))
    }

    /// The address is hashed only for a limit that counts by it.
    pub fn counter_owner(&self, call: &Call, limit: &Limit) -> CounterOwner<'_> {
        CounterOwner {
            account: self.account.as_deref(),
            plan: self.plan_name(),
            address: Some(call.peer.address),
            caller: Some(self.subject(call)),
            network: limit.per.iter().any(|per| matches!(per, Per::Ip)).then(|| call.network()),
            key: self.key.as_ref(),
            ..CounterOwner::default()
        }
    }
}

/// Finds the caller from an API key or a bearer token. A call with neither is anonymous.
pub(super) async fn authenticate<'a>(
    call: &Call<'a>,
    is_public: bool,
    keys: DatabaseKeys<'_>,
) -> Result<Caller<'a>, Problem> {
    if let Some(caller) = by_key(call, keys)? {
        return Ok(caller);
    }
    match by_token(call, keys).await {
        Ok(Some(caller)) => Ok(caller),
        Ok(None) => Ok(Caller::anonymous(call)),
        // On a public route, a token that is not ours may be the upstream's own.
        Err(_) if is_public => Ok(Caller::anonymous(call)),
        Err(problem) => Err(problem),
    }
}

pub(super) fn authorize(call: &Call, caller: &Caller, endpoint: &Endpoint) -> Result<(), Problem> {
    if caller.account.is_some() || !endpoint.public {
        active_account(call, caller)?;
    }
    if !endpoint.allows(caller.plan_name()) {
        return Err(Problem::new(Code::Forbidden, "your plan does not include this"));
    }
    // Dynamic mode checks scopes once it has read the query.
    match endpoint.route() {
        Some(route) => require_scope(caller.scopes.as_deref(), route.operation.kind, &route.scopes),
        None => Ok(()),
    }
}

/// The caller's account, if it has one that may make calls.
pub(super) fn active_account<'c>(call: &Call, caller: &'c Caller) -> Result<&'c Arc<Account>, Problem> {
    match &caller.account {
        None => Err(credential_needed(call)),
        Some(account) if account.suspended => Err(Problem::new(Code::Suspended, "this account is suspended")),
        Some(account) if account.plan.is_some() && caller.plan.is_none() => {
            Err(Problem::new(Code::AuthUnavailable, "this account's plan is not set up here"))
        }
        Some(account) => Ok(account),
    }
}

fn by_key<'a>(call: &Call<'a>, keys: DatabaseKeys) -> Result<Option<Caller<'a>>, Problem> {
    let header = call.snapshot.config().auth.key_header.parsed.as_str();
    let Some(value) = call.request.header(header) else { return Ok(None) };
    let as_bearer = bearer(value).filter(|_| header == "authorization");
    let hash = hash_key(as_bearer.unwrap_or(value));
    match credential_of(call, &hash, keys) {
        Ok(Credential { account, scopes, .. }) => {
            Ok(Some(Caller { key: Some(hash), scopes, ..Caller::with_account(call, account) }))
        }
        // Keys and tokens share this header, so a value that is no key may be a token.
        Err(_) if as_bearer.is_some() && call.snapshot.callers.tokens.is_some() => Ok(None),
        Err(problem) => Err(problem),
    }
}

fn credential_of(call: &Call, hash: &KeyHash, keys: DatabaseKeys) -> Result<Credential, Problem> {
    if let Some(key) = call.snapshot.callers.by_key.get(hash) {
        keys.uses.note(hash, key, call.started);
        return Ok(key.credential.clone());
    }
    match keys.directory.use_key(hash, call.started, keys.uses) {
        Some(credential) if call.started < credential.expires => Ok(credential),
        Some(_) => Err(Problem::new(Code::Unauthenticated, "this API key has expired")),
        None if keys.is_expected && !keys.directory.is_loaded() => {
            Err(Problem::new(Code::AuthUnavailable, "API keys cannot be checked until the database answers"))
        }
        None => Err(Problem::new(Code::Unauthenticated, "this API key is not known")),
    }
}

async fn by_token<'a>(call: &Call<'a>, keys: DatabaseKeys<'_>) -> Result<Option<Caller<'a>>, Problem> {
    let Some(tokens) = &call.snapshot.callers.tokens else { return Ok(None) };
    let Some(text) = call.request.header("authorization").and_then(bearer) else { return Ok(None) };
    let Ok(text) = str::from_utf8(text) else { return Ok(None) };
    let token = match tokens.known(text, call.started) {
        Some(token) => token,
        None => Box::pin(tokens.verify(text, call.started)).await.map_err(token_refused)?,
    };
    let name = &token.account.name;
    let account = match call.snapshot.callers.accounts.get(name).cloned().or_else(|| keys.directory.account(name)) {
        Some(listed) => listed,
        // The account may be suspended.
        None if keys.is_expected && !keys.directory.is_loaded() => {
            return Err(Problem::new(Code::AuthUnavailable, "accounts cannot be checked until the database answers"));
        }
        None => tokens.unlisted_account(&token).map_err(token_refused)?,
    };
    let caller = Caller::with_account(call, account);
    Ok(Some(Caller { token: Some(token), ..caller }))
}

fn token_refused(error: TokenError) -> Problem {
    let code = if matches!(error, TokenError::KeysUnavailable) { Code::AuthUnavailable } else { Code::Unauthenticated };
    Problem::new(code, error.to_string())
}

fn credential_needed(call: &Call) -> Problem {
    let header = &call.snapshot.config().auth.key_header.written;
    let or_token = if call.snapshot.callers.tokens.is_some() { ", or a bearer token" } else { "" };
    Problem::new(Code::Unauthenticated, format!("send an API key in {header}{or_token}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::{ANN_KEY, Fixture, Head};

    #[tokio::test]
    async fn a_key_gives_an_account_and_its_plan_decides_access() {
        let routes = "routes:\n  GET /closed: { operation: Q }\n  GET /pro: { operation: Q, allow_plans: pro }";
        let fixture = Fixture::new(routes);
        let directory = Directory::default();
        for (path, key, has_database, expected) in [
            ("closed", ANN_KEY, false, "free"),
            ("pro", ANN_KEY, false, "FORBIDDEN"),
            ("closed", "", false, "UNAUTHENTICATED"),
            ("closed", "wrong", false, "UNAUTHENTICATED"),
            ("closed", "wrong", true, "AUTH_UNAVAILABLE"),
        ] {
            let head = Head::new(&format!("GET /{path}")).with("x-api-key", key);
            let call = fixture.call(&head);
            let endpoint = fixture.endpoint(&call);
            let keys = DatabaseKeys { directory: &directory, uses: &KeyUses::default(), is_expected: has_database };
            let caller = authenticate(&call, endpoint.public, keys).await;
            let allowed = caller.and_then(|caller| authorize(&call, &caller, endpoint).map(|()| caller));
            let found =
                allowed.map_or_else(|problem| problem.code.to_string(), |caller| caller.plan_name().unwrap().into());
            assert_eq!(found, expected, "{path} {key}");
        }
    }

    #[test]
    fn a_trusted_proxy_is_not_one_caller_but_each_client_behind_it_is() {
        let fixture = Fixture::new("trusted_proxies: 192.0.2.1");
        for (client, has_holder) in [("", false), ("198.51.100.7", true)] {
            let head = Head::new("GET /").with("x-forwarded-for", client);
            let call = fixture.call(&head);
            assert_eq!(Caller::anonymous(&call).fair_share_holder(&call).is_some(), has_holder);
        }
    }
}
