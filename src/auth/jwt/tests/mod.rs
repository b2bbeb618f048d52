mod claims;
mod keys;
mod rotation;

use std::sync::Arc;

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use rcgen::KeyPair;
use serde_json::{Value, json};

use super::{Jwt, SettingsError, TokenError, Verifier};
use crate::clock::{Micros, SECOND};

/// Long ago, so that a check against the system's clock would fail.
const NOW_SECONDS: u64 = 1_000_000_000;
const NOW: Micros = NOW_SECONDS * SECOND;
const SECRET: &str = "a sample secret of thirty-two bytes or more";

struct Signer {
    header: Header,
    private: EncodingKey,
    public_pem: String,
}

impl Signer {
    fn generate(algorithm: Algorithm, id: &str) -> Self {
        let (kind, parse): (_, fn(&[u8]) -> _) = match algorithm {
            Algorithm::ES256 => (&rcgen::PKCS_ECDSA_P256_SHA256, EncodingKey::from_ec_pem),
            Algorithm::ES384 => (&rcgen::PKCS_ECDSA_P384_SHA384, EncodingKey::from_ec_pem),
            Algorithm::EdDSA => (&rcgen::PKCS_ED25519, EncodingKey::from_ed_pem),
            _ => (&rcgen::PKCS_RSA_SHA256, EncodingKey::from_rsa_pem),
        };
        let pair = KeyPair::generate_for(kind).unwrap();
        let header = Header { kid: Some(id.into()), ..Header::new(algorithm) };
        Self { header, private: parse(pair.serialize_pem().as_bytes()).unwrap(), public_pem: pair.public_key_pem() }
    }

    fn token(&self) -> String {
        jsonwebtoken::encode(&self.header, &payload(json!({})), &self.private).unwrap()
    }

    fn jwk(&self) -> Value {
        let jwk = Jwk::from_encoding_key(&self.private, self.header.alg).unwrap();
        merged(json!(jwk), json!({ "kid": self.header.kid }))
    }
}

/// A null in `changes` removes the key.
fn merged(mut object: Value, changes: Value) -> Value {
    let fields = object.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    object
}

fn payload(changes: Value) -> Value {
    merged(json!({ "sub": "ann", "exp": NOW_SECONDS + 3600 }), changes)
}

fn hmac_token(secret: &str, changes: Value) -> String {
    jsonwebtoken::encode(&Header::default(), &payload(changes), &EncodingKey::from_secret(secret.as_bytes()).unwrap())
        .unwrap()
}

fn load(settings: Value) -> Result<Verifier, SettingsError> {
    let settings: Jwt = serde_json::from_value(settings).unwrap();
    Verifier::new(&settings, Arc::new(|_| panic!("nothing should be fetched")))
}

fn verifier(settings: Value) -> Verifier {
    load(settings).unwrap()
}

async fn is_invalid(verifier: &Verifier, token: &str, now: Micros) -> bool {
    matches!(verifier.verify(token, now).await, Err(TokenError::Invalid(_)))
}
