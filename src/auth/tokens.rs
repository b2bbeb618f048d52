//! Bearer tokens as callers. A verdict is remembered, so that a repeated token costs about what an API key does.

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::Account;
use super::jwt::{Claims, TokenError, Verifier};
use crate::clock::Micros;
use crate::config::Overrides;
use crate::db::TOKEN_PREFIX;

const CACHE_BYTES: u64 = 32 << 20;

pub struct Token {
    pub account: Arc<Account>,
    pub claims: Claims,
    /// The key set that it was verified against.
    generation: u64,
}

pub struct Tokens {
    pub verifier: Arc<Verifier>,
    plans: Vec<String>,
    default_plan: Option<String>,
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
    pub fn new(verifier: Arc<Verifier>, plans: Vec<String>, default_plan: Option<String>) -> Self {
        Self { verifier, plans, default_plan, verified: Cache::with_weighter(10_000, CACHE_BYTES, ByLength) }
    }

    pub fn known(&self, text: &str, now: Micros) -> Option<Arc<Token>> {
        self.verified
            .get(text)
            .filter(|token| now < token.claims.expires && token.generation == self.verifier.generation())
    }

    pub async fn verify(&self, text: &str, now: Micros) -> Result<Arc<Token>, TokenError> {
        let generation = self.verifier.generation();
        let claims = self.verifier.verify(text, now).await?;
        let plan = claims.plan.clone().filter(|plan| self.plans.contains(plan)).or_else(|| self.default_plan.clone());
        // With no plan, the caller would escape every plan's limits.
        if plan.is_none() && !self.plans.is_empty() {
            return Err(TokenError::Invalid("it names no plan, and there is no default plan"));
        }
        let account = Account::new(format!("{TOKEN_PREFIX}{}", claims.account), plan, Overrides::new());
        let account = Arc::new(account.ok_or(TokenError::Invalid("its account claim holds a control character"))?);
        let token = Arc::new(Token { account, claims, generation });
        self.verified.insert(text.into(), token.clone());
        Ok(token)
    }
}

/// The credential in an `Authorization` header, if its scheme is `Bearer`.
pub fn bearer(value: &[u8]) -> Option<&[u8]> {
    value
        .split_at_checked(7)
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "))
        .map(|(_, token)| token.trim_ascii())
}
