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

use super::key::VerificationKey;
use super::{SettingsError, TokenError};
use crate::clock::{MINUTE, Micros, SECOND};

/// How long a withdrawn key can go on working.
pub const MAX_AGE: Micros = MINUTE;
/// Anyone can send a token with an unknown key id, so this is all that protects the issuer from a flood.
pub const MIN_INTERVAL: Micros = 5 * SECOND;
const FETCH_DEADLINE: Duration = Duration::from_secs(4);

/// Gets the body at a URL.
pub type Fetch = Arc<dyn Fn(String) -> BoxFuture<'static, Result<Bytes, FetchError>> + Send + Sync>;

pub type FetchError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
enum DownloadError {
    #[error("no answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error("not a key set: {0}")]
    NotAKeySet(#[from] serde_json::Error),
}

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

impl Attempt {
    /// Whether it is too soon to fetch again. The clock may have stepped back since, which must not stop fetches.
    fn is_recent(self, now: Micros, max_age: Micros) -> bool {
        let interval = if self.succeeded { max_age } else { MIN_INTERVAL };
        now.abs_diff(self.at) < interval
    }
}

#[derive(Default)]
struct KeySet {
    generation: u64,
    keys: Vec<(Jwk, VerificationKey)>,
}

impl Jwks {
    pub fn new(url: &str, fetch: Fetch) -> Result<Arc<Self>, SettingsError> {
        if !url.starts_with("https://") && !url.starts_with("http://") {
            return Err(SettingsError::NotAUrl);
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
        if let Some(attempt) = last_attempt.filter(|attempt| attempt.is_recent(now, max_age)) {
            return attempt.succeeded;
        }
        let was_working = last_attempt.is_none_or(|attempt| attempt.succeeded);
        *last_attempt = Some(Attempt { at: now, succeeded: false });
        // A task of its own, so that a caller who hangs up does not cancel the fetch that others are waiting for.
        let jwks = self.clone();
        let task = tokio::spawn(async move {
            let outcome = jwks.download().await;
            if was_working && let Err(problem) = &outcome {
                tracing::warn!("cannot fetch auth.jwt.jwks_url, so the keys last fetched stay in use: {problem}");
            }
            *last_attempt = Some(Attempt { at: now, succeeded: outcome.is_ok() });
            outcome.is_ok()
        });
        task.await.unwrap_or(false)
    }

    async fn download(&self) -> Result<(), DownloadError> {
        #[derive(Deserialize)]
        struct Document {
            /// Read one by one, so that a strange key does not spoil the rest.
            keys: Vec<Value>,
        }

        let body = tokio::time::timeout(FETCH_DEADLINE, (self.fetch)(self.url.clone())).await??;
        let document: Document = serde_json::from_slice(&body)?;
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
