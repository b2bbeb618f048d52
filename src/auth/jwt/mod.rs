//! Verifies and signs JSON Web Tokens, by the practices of <https://www.rfc-editor.org/rfc/rfc8725>.

mod claims;
mod jwks;
mod key;
mod signer;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::claims::ANY_AUDIENCE;
pub use self::claims::Claims;
use self::jwks::Jwks;
pub use self::jwks::{Fetch, FetchError};
use self::key::VerificationKey;
pub use self::signer::{Signer, SignerError};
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

/// What is wrong with the settings under `auth.jwt`. The messages hold no part of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    #[error("give exactly one of `secret`, `public_key` and `jwks_url`")]
    NotOneKey,
    #[error("must be at least {} bytes long, or it can be guessed from one token", key::MIN_SECRET_BYTES)]
    ShortSecret,
    #[error("is a PEM key, with which anyone could sign: give it as `public_key`")]
    PemAsSecret,
    #[error("is a private key: give its public half")]
    PrivateKey,
    #[error("must be a public key in PEM form: RSA of 2048 bits or more, P-256, P-384 or Ed25519")]
    UnsupportedKey,
    #[error("must start with https:// or http://")]
    NotAUrl,
    #[error(
        "give the `audience` that your tokens have in `aud`, or `none` to accept tokens that the issuer made for any \
         of its applications"
    )]
    NoAudience,
    #[error("`none` accepts every audience, so it cannot be one of several")]
    NoneAmongAudiences,
}

impl SettingsError {
    /// The key under `auth.jwt` that is at fault.
    pub fn key(self) -> &'static str {
        match self {
            Self::NotOneKey | Self::ShortSecret | Self::PemAsSecret => "secret",
            Self::PrivateKey | Self::UnsupportedKey => "public_key",
            Self::NotAUrl => "jwks_url",
            Self::NoAudience | Self::NoneAmongAudiences => "audience",
        }
    }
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
    /// Fetches nothing yet.
    pub fn new(settings: &Jwt, fetch: Fetch) -> Result<Self, SettingsError> {
        let keys = match (&settings.secret, &settings.public_key, &settings.jwks_url) {
            (Some(secret), None, None) => Keys::Fixed(Box::new(VerificationKey::from_secret(secret)?)),
            (None, Some(pem), None) => Keys::Fixed(Box::new(VerificationKey::from_pem(pem)?)),
            (None, None, Some(url)) => Keys::Published(Jwks::new(url, fetch)?),
            _ => return Err(SettingsError::NotOneKey),
        };
        // An issuer signs the tokens of all its applications with one key pair.
        if settings.secret.is_none() && settings.audience.is_empty() {
            return Err(SettingsError::NoAudience);
        }
        if settings.audience.len() > 1 && settings.audience.iter().any(|audience| audience == ANY_AUDIENCE) {
            return Err(SettingsError::NoneAmongAudiences);
        }
        Ok(Self { keys, settings: settings.clone() })
    }

    pub fn settings(&self) -> &Jwt {
        &self.settings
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
