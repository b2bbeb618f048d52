//! Signs the tokens that tell an upstream who is calling.

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde_json::value::RawValue;

use crate::clock::{Micros, SECOND, micros};
use crate::config::SignedToken;
use crate::upstream::HeaderValue;

const CACHE_BYTES: u64 = 16 << 20;
/// A token is used for half its lifetime. The other half must outlast a call and a difference between clocks.
const SHORTEST_LIFETIME_SECONDS: u64 = 30;
/// Some servers refuse an `iat` that their own clock has not reached, so it is set this far back.
const BACKDATING_SECONDS: u64 = 30;

/// What is wrong with the settings under a header's `jwt`. The messages hold no part of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignerError {
    #[error("give exactly one of `secret` and `private_key`")]
    NotOneKey,
    #[error("must be a secret that is not empty; give a PEM key as `private_key`")]
    UnusableSecret,
    #[error("must be a private key in PKCS#8 PEM form: RSA of 2048 bits or more, P-256, P-384 or Ed25519")]
    UnsupportedKey,
    #[error("is not an algorithm that this key can sign with, such as HS256, RS256, PS256, ES256 or EdDSA")]
    WrongAlgorithm,
    #[error("must be at least {SHORTEST_LIFETIME_SECONDS}s")]
    ShortLifetime,
}

impl SignerError {
    /// The key under `jwt` that is at fault.
    pub fn key(self) -> &'static str {
        match self {
            Self::NotOneKey | Self::UnusableSecret => "secret",
            Self::UnsupportedKey => "private_key",
            Self::WrongAlgorithm => "algorithm",
            Self::ShortLifetime => "lifetime",
        }
    }
}

pub struct Signer {
    header: Header,
    key: EncodingKey,
    lifetime: Micros,
    /// What goes before the token in the header's value.
    scheme: &'static str,
    /// By the JSON of the claims.
    signed: Cache<String, Signed, ByLength>,
}

#[derive(Clone)]
struct Signed {
    value: HeaderValue,
    at: Micros,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<String, Signed> for ByLength {
    fn weight(&self, claims: &String, signed: &Signed) -> u64 {
        (128 + claims.len() + signed.value.len()) as u64
    }
}

impl Signer {
    /// `settings.private_key` must be the PEM text, and not a path.
    pub fn new(settings: &SignedToken, scheme: &'static str) -> Result<Self, SignerError> {
        let (key, usual_algorithm) = match (&settings.secret, &settings.private_key) {
            (Some(secret), None) => (secret_key(secret)?, Algorithm::HS256),
            (None, Some(pem)) => private_key(pem)?,
            _ => return Err(SignerError::NotOneKey),
        };
        let algorithm = match &settings.algorithm {
            Some(name) => {
                algorithm_named(name).filter(|named| can_sign(&key, *named)).ok_or(SignerError::WrongAlgorithm)?
            }
            None => usual_algorithm,
        };
        if settings.lifetime.0.as_secs() < SHORTEST_LIFETIME_SECONDS {
            return Err(SignerError::ShortLifetime);
        }
        Ok(Self {
            header: Header { kid: settings.key_id.clone(), ..Header::new(algorithm) },
            key,
            lifetime: micros(settings.lifetime.0),
            scheme,
            signed: Cache::with_weighter(1000, CACHE_BYTES, ByLength),
        })
    }

    /// The header's value for these claims, which are a JSON object. It has at least half its lifetime left.
    pub fn header_value(&self, claims: &str, now: Micros) -> HeaderValue {
        // A token from the future was signed before the clock stepped back.
        let is_fresh = |signed: &Signed| (signed.at..signed.at + self.lifetime / 2).contains(&now);
        if let Some(signed) = self.signed.get(claims).filter(is_fresh) {
            return signed.value;
        }
        let mut value =
            HeaderValue::try_from([self.scheme, &self.sign(claims, now)].concat()).expect("a token is ASCII");
        value.set_sensitive(true);
        self.signed.insert(claims.to_owned(), Signed { value: value.clone(), at: now });
        value
    }

    /// What every token of this signer starts with, up to its first dot.
    pub fn token_start(&self) -> String {
        let token = self.sign("{}", 0);
        token.split_inclusive('.').next().expect("a token has dots").to_owned()
    }

    fn sign(&self, claims: &str, now: Micros) -> String {
        let issued = (now / SECOND).saturating_sub(BACKDATING_SECONDS);
        let expires = (now + self.lifetime) / SECOND;
        let members = claims.strip_prefix('{').expect("claims are an object");
        let separator = if members == "}" { "" } else { "," };
        let payload = format!("{{\"iat\":{issued},\"exp\":{expires}{separator}{members}");
        let payload = RawValue::from_string(payload).expect("claims are JSON");
        jsonwebtoken::encode(&self.header, &payload, &self.key).expect("this key has signed before")
    }
}

/// The secret is the upstream's, so its length is not ours to judge.
fn secret_key(secret: &str) -> Result<EncodingKey, SignerError> {
    let key = EncodingKey::from_secret(secret.as_bytes()).ok().filter(|key| can_sign(key, Algorithm::HS256));
    key.filter(|_| !secret.contains("-----BEGIN")).ok_or(SignerError::UnusableSecret)
}

/// The key, and the algorithm that it is usually used with.
fn private_key(text: &str) -> Result<(EncodingKey, Algorithm), SignerError> {
    // An environment variable often holds its line breaks as `\n`.
    let pem = text.replace("\\n", "\n").into_bytes();
    let candidates = [
        (EncodingKey::from_rsa_pem(&pem), Algorithm::RS256),
        (EncodingKey::from_ec_pem(&pem), Algorithm::ES256),
        (EncodingKey::from_ec_pem(&pem), Algorithm::ES384),
        (EncodingKey::from_ed_pem(&pem), Algorithm::EdDSA),
    ];
    let mut parsed = candidates.into_iter().filter_map(|(key, algorithm)| Some((key.ok()?, algorithm)));
    parsed.find(|(key, algorithm)| can_sign(key, *algorithm)).ok_or(SignerError::UnsupportedKey)
}

fn algorithm_named(name: &str) -> Option<Algorithm> {
    let name = name.trim().to_uppercase();
    if name == "EDDSA" { Some(Algorithm::EdDSA) } else { name.parse().ok() }
}

/// The library checks a key only when it signs.
fn can_sign(key: &EncodingKey, algorithm: Algorithm) -> bool {
    jsonwebtoken::encode(&Header::new(algorithm), &serde_json::Map::new(), key).is_ok()
}
