//! Bearer tokens as callers. A verdict is remembered, so that a repeated token costs about what an API key does.

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::Account;
use super::jwt::{Claims, TokenError, Verifier};
use crate::clock::Micros;
use crate::config::{Overrides, TokenAccounts};
use crate::db::TOKEN_PREFIX;

const CACHE_BYTES: u64 = 32 << 20;

pub struct Token {
    /// The account as the token alone describes it. An entry of its name, in the file or the database, beats it.
    pub account: Arc<Account>,
    pub claims: Claims,
    /// The key set that it was verified against.
    generation: u64,
}

pub struct Tokens {
    pub verifier: Arc<Verifier>,
    /// The plans that a token may name.
    plans: Vec<String>,
    verified: Cache<Box<str>, Arc<Token>, ByLength>,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<Box<str>, Arc<Token>> for ByLength {
    /// Parsed claims take several times the room of their text.
    fn weight(&self, text: &Box<str>, _: &Arc<Token>) -> u64 {
        512 + 4 * text.len() as u64
    }
}

impl Tokens {
    pub fn new(verifier: Arc<Verifier>, plans: Vec<String>) -> Self {
        Self { verifier, plans, verified: Cache::with_weighter(10_000, CACHE_BYTES, ByLength) }
    }

    /// The token, if it has been verified before and is still good. Its times are judged afresh, since the clock may
    /// have stepped either way.
    pub fn known(&self, text: &str, now: Micros) -> Option<Arc<Token>> {
        let token = self.verified.get(text)?;
        let is_good = token.claims.is_in_force(now) && token.generation == self.verifier.generation();
        is_good.then_some(token)
    }

    pub async fn verify(&self, text: &str, now: Micros) -> Result<Arc<Token>, TokenError> {
        let generation = self.verifier.generation();
        let claims = self.verifier.verify(text, now).await?;
        let plan = self.plan_for(&claims.plans).map(str::to_owned);
        let prefix = if self.is_linked() { "" } else { TOKEN_PREFIX };
        let account = Account::new(format!("{prefix}{}", claims.account), plan, Overrides::new());
        let account = Arc::new(account.ok_or(TokenError::Invalid("its account claim holds a control character"))?);
        let token = Arc::new(Token { account, claims, generation });
        self.verified.insert(text.into(), token.clone());
        Ok(token)
    }

    /// The account of a token for which neither the file nor the database has an entry.
    pub fn unlisted_account(&self, token: &Token) -> Result<Arc<Account>, TokenError> {
        // Deleting a linked account must stop its tokens, unless the operator lets strangers in.
        if self.is_linked() && self.verifier.settings().default_plan.is_none() {
            return Err(TokenError::Invalid("there is no such account"));
        }
        // With no plan, the caller would escape every plan's limits.
        if token.account.plan.is_none() && !self.plans.is_empty() {
            return Err(TokenError::Invalid("it names no plan, and there is no default plan"));
        }
        Ok(token.account.clone())
    }

    fn is_linked(&self) -> bool {
        self.verifier.settings().accounts == TokenAccounts::Linked
    }

    /// The first of a token's claimed plans that exists, or else the default plan.
    fn plan_for<'a>(&'a self, claimed: &'a [String]) -> Option<&'a str> {
        let named = claimed.iter().find(|plan| self.plans.contains(plan));
        named.or(self.verifier.settings().default_plan.as_ref()).map(String::as_str)
    }
}

/// The credential in an `Authorization` header, if its scheme is `Bearer`.
pub fn bearer(value: &[u8]) -> Option<&[u8]> {
    const SCHEME: &[u8] = b"bearer ";
    let (scheme, credential) = value.split_at_checked(SCHEME.len())?;
    scheme.eq_ignore_ascii_case(SCHEME).then(|| credential.trim_ascii())
}
