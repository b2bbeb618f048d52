//! Verifies JSON Web Tokens, by the practices of <https://www.rfc-editor.org/rfc/rfc8725>.

mod claims;
mod jwks;
mod key;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use self::claims::Claims;
pub use self::jwks::Fetch;
use self::jwks::Jwks;
use self::key::VerificationKey;
use crate::clock::Micros;
use crate::config::Jwt;

/// The messages hold nothing from the token, so they are safe in a reply or a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    #[error("the token is not valid: {0}")]
    Invalid(&'static str),
    #[error("the token has expired")]
    Expired,
    /// Not the caller's fault: the token may be good.
    #[error("the keys that verify tokens cannot be fetched")]
    KeysUnavailable,
}

pub struct Verifier {
    keys: Keys,
    settings: Jwt,
}

enum Keys {
    Fixed(Box<VerificationKey>),
    Published(Arc<Jwks>),
}

impl Verifier {
    /// Fetches nothing yet. An error is the key of the setting at fault, and what is wrong with it.
    pub fn new(settings: &Jwt, fetch: Fetch) -> Result<Self, (&'static str, String)> {
        Ok(Self { keys: Keys::new(settings, fetch)?, settings: settings.clone() })
    }

    /// Waits only when the token's key is unknown and the key set may be fetched again.
    pub async fn verify(&self, token: &str, now: Micros) -> Result<Claims, TokenError> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| TokenError::Invalid("it is not a signed JWT"))?;
        let payload = match &self.keys {
            Keys::Fixed(key) => key.open(token)?,
            Keys::Published(jwks) => jwks.open(token, header.kid.as_deref(), now).await?,
        };
        claims::check(&self.settings, payload, now)
    }

    /// Changes when the key set does. To cache a verdict, read this before [`Self::verify`].
    pub fn generation(&self) -> u64 {
        match &self.keys {
            Keys::Fixed(_) => 0,
            Keys::Published(jwks) => jwks.generation(),
        }
    }

    /// Call this every second or so. It is what stops a withdrawn key from working.
    pub async fn refresh_if_stale(&self, now: Micros) {
        if let Keys::Published(jwks) = &self.keys {
            jwks.refresh_if_stale(now).await;
        }
    }
}

impl Keys {
    fn new(settings: &Jwt, fetch: Fetch) -> Result<Self, (&'static str, String)> {
        let fixed = |key| Self::Fixed(Box::new(key));
        let blame = |key| move |problem| (key, problem);
        match (&settings.secret, &settings.public_key, &settings.jwks_url) {
            (Some(secret), None, None) => VerificationKey::from_secret(secret).map(fixed).map_err(blame("secret")),
            (None, Some(pem), None) => VerificationKey::from_pem(pem).map(fixed).map_err(blame("public_key")),
            (None, None, Some(_)) if settings.audience.is_none() => Err((
                "audience",
                "give the audience, or `none` to accept tokens that the issuer made for any of its applications".into(),
            )),
            (None, None, Some(url)) => Jwks::new(url, fetch).map(Self::Published).map_err(blame("jwks_url")),
            (_, _, url) => Err((
                if url.is_some() { "jwks_url" } else { "secret" },
                "give exactly one of `secret`, `public_key` and `jwks_url`".into(),
            )),
        }
    }
}
