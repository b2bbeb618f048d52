//! Keys that an issuer publishes and rotates.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use jsonwebtoken::jwk::Jwk;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

use super::TokenError;
use super::key::VerificationKey;
use crate::clock::{MINUTE, Micros, SECOND};

/// How long a withdrawn key can go on working.
pub const MAX_AGE: Micros = MINUTE;
/// Anyone can send a token with an unknown key id, so this is all that protects the issuer from a flood.
pub const MIN_INTERVAL: Micros = 5 * SECOND;
const FETCH_DEADLINE: Duration = Duration::from_secs(4);

/// Gets the body at a URL.
pub type Fetch = Arc<dyn Fn(String) -> BoxFuture<'static, Result<Bytes, String>> + Send + Sync>;

pub struct Jwks {
    url: String,
    fetch: Fetch,
    current: ArcSwap<KeySet>,
    /// Locked for the length of a fetch.
    last_attempt: Arc<Mutex<Option<Attempt>>>,
}

#[derive(Clone, Copy)]
struct Attempt {
    at: Micros,
    succeeded: bool,
}

#[derive(Default)]
struct KeySet {
    generation: u64,
    keys: Vec<(Jwk, VerificationKey)>,
}

impl Jwks {
    pub fn new(url: &str, fetch: Fetch) -> Result<Arc<Self>, String> {
        if !url.starts_with("https://") && !url.starts_with("http://") {
            return Err("must start with https:// or http://".into());
        }
        Ok(Arc::new(Self { url: url.to_owned(), fetch, current: ArcSwap::default(), last_attempt: Arc::default() }))
    }

    pub fn generation(&self) -> u64 {
        self.current.load().generation
    }

    /// The token's payload, if a published key signed it.
    pub async fn open(self: &Arc<Self>, token: &str, key_id: Option<&str>, now: Micros) -> Result<Value, TokenError> {
        if let Some(verdict) = self.current.load().open(token, key_id) {
            return verdict;
        }
        let up_to_date = self.refresh(now, MIN_INTERVAL).await;
        let unknown =
            if up_to_date { TokenError::Invalid("no published key signed it") } else { TokenError::KeysUnavailable };
        self.current.load().open(token, key_id).unwrap_or(Err(unknown))
    }

    pub async fn refresh_if_stale(self: &Arc<Self>, now: Micros) {
        self.refresh(now, MAX_AGE).await;
    }

    /// Fetches the keys unless they are younger than `max_age`. Returns whether the latest fetch succeeded.
    async fn refresh(self: &Arc<Self>, now: Micros, max_age: Micros) -> bool {
        let mut last_attempt = self.last_attempt.clone().lock_owned().await;
        if let Some(Attempt { at, succeeded }) = *last_attempt
            && now.saturating_sub(at) < if succeeded { max_age } else { MIN_INTERVAL }
        {
            return succeeded;
        }
        let was_working = last_attempt.replace(Attempt { at: now, succeeded: false }).is_none_or(|last| last.succeeded);
        // A task of its own, so that a caller who hangs up does not cancel the fetch that others are waiting for.
        let jwks = self.clone();
        let task = tokio::spawn(async move {
            let outcome = jwks.download().await;
            if was_working && let Err(problem) = &outcome {
                tracing::warn!("cannot fetch auth.jwt.jwks_url, so the keys last fetched stay in use: {problem}");
            }
            last_attempt.insert(Attempt { at: now, succeeded: outcome.is_ok() }).succeeded
        });
        task.await.unwrap_or(false)
    }

    async fn download(&self) -> Result<(), String> {
        #[derive(Deserialize)]
        struct Document {
            /// Read one by one, so that a strange key does not spoil the rest.
            keys: Vec<Value>,
        }

        let body = tokio::time::timeout(FETCH_DEADLINE, (self.fetch)(self.url.clone()));
        let body = body.await.map_err(|_| "no answer in time")??;
        let document: Document = serde_json::from_slice(&body).map_err(|error| format!("not a key set: {error}"))?;
        let jwks = document.keys.into_iter().filter_map(|key| serde_json::from_value(key).ok());
        let keys = jwks.filter_map(|jwk| VerificationKey::from_jwk(&jwk).map(|key| (jwk, key))).collect();

        let old = self.current.load();
        let new = KeySet { generation: old.generation + 1, keys };
        if new.keys.is_empty() {
            tracing::warn!("auth.jwt.jwks_url lists no key that can verify a token");
        }
        if !(new.includes(&old) && old.includes(&new)) {
            self.current.store(Arc::new(new));
        }
        Ok(())
    }
}

impl KeySet {
    fn includes(&self, other: &Self) -> bool {
        other.keys.iter().all(|(theirs, _)| self.keys.iter().any(|(ours, _)| ours == theirs))
    }

    /// `None` if the token's key may be one that is not in this set.
    fn open(&self, token: &str, key_id: Option<&str>) -> Option<Result<Value, TokenError>> {
        let mut refusal = None;
        for (jwk, key) in &self.keys {
            // Unless both have an id, only trying the key will tell.
            let same_id = jwk.common.key_id.as_deref().zip(key_id).map(|(ours, theirs)| ours == theirs);
            if same_id == Some(false) {
                continue;
            }
            match key.open(token) {
                Ok(payload) => return Some(Ok(payload)),
                Err(error) if same_id.is_some() => refusal = Some(Err(error)),
                Err(_) => {}
            }
        }
        refusal
    }
}
