//! One key, and the algorithms that it may be used with. A token chooses only among those.

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Validation};
use serde_json::Value;

use super::{SettingsError, TokenError};

/// The least that HS256 allows: <https://www.rfc-editor.org/rfc/rfc7518#section-3.2>.
pub const MIN_SECRET_BYTES: usize = 32;
/// 2048 bits in base64. The crypto library would refuse every token under a shorter modulus.
const MIN_MODULUS_LENGTH: usize = 342;

pub struct VerificationKey {
    material: DecodingKey,
    validation: Validation,
}

impl VerificationKey {
    fn new(material: DecodingKey, algorithms: Vec<Algorithm>) -> Self {
        // The library checks the signature alone: for the claims it would read the system's clock.
        let validation = Validation {
            algorithms,
            required_spec_claims: Default::default(),
            validate_exp: false,
            validate_nbf: false,
            validate_aud: false,
            ..Validation::default()
        };
        Self { material, validation }
    }

    pub fn from_secret(secret: &str) -> Result<Self, SettingsError> {
        if secret.len() < MIN_SECRET_BYTES {
            return Err(SettingsError::ShortSecret);
        }
        if secret.contains("-----BEGIN") {
            return Err(SettingsError::PemAsSecret);
        }
        // The library refuses a secret only if it is empty.
        let material = DecodingKey::from_secret(secret.as_bytes()).map_err(|_| SettingsError::ShortSecret)?;
        Ok(Self::new(material, AlgorithmFamily::Hmac.algorithms().to_vec()))
    }

    pub fn from_pem(text: &str) -> Result<Self, SettingsError> {
        // An environment variable often holds its line breaks as `\n`.
        let pem = text.replace("\\n", "\n");
        if pem.contains("PRIVATE KEY") {
            return Err(SettingsError::PrivateKey);
        }
        let parsers = [DecodingKey::from_rsa_pem, DecodingKey::from_ec_pem, DecodingKey::from_ed_pem];
        let key = parsers.iter().find_map(|parse| {
            let material = parse(pem.as_bytes()).ok()?;
            // A JWK says which curve and length the key has.
            let jwk = Jwk::from_decoding_key(&material, None).ok()?;
            Self::from_jwk(&jwk)
        });
        key.ok_or(SettingsError::UnsupportedKey)
    }

    /// `None` for a key that is not a public key for signatures, of a type that we know.
    pub fn from_jwk(jwk: &Jwk) -> Option<Self> {
        let common = &jwk.common;
        let for_signatures = common.public_key_use.as_ref().is_none_or(|usage| *usage == PublicKeyUse::Signature)
            && common.key_operations.as_ref().is_none_or(|operations| operations.contains(&KeyOperations::Verify));
        let mut algorithms = match &jwk.algorithm {
            AlgorithmParameters::RSA(rsa) if rsa.n.len() >= MIN_MODULUS_LENGTH => {
                AlgorithmFamily::Rsa.algorithms().to_vec()
            }
            AlgorithmParameters::EllipticCurve(ec) if ec.curve == EllipticCurve::P256 => vec![Algorithm::ES256],
            AlgorithmParameters::EllipticCurve(ec) if ec.curve == EllipticCurve::P384 => vec![Algorithm::ES384],
            AlgorithmParameters::OctetKeyPair(ed) if ed.curve == EllipticCurve::Ed25519 => vec![Algorithm::EdDSA],
            _ => return None,
        };
        algorithms.retain(|&algorithm| common.key_algorithm.is_none_or(|declared| declared == algorithm.into()));
        let material = DecodingKey::from_jwk(jwk).ok()?;
        (for_signatures && !algorithms.is_empty()).then(|| Self::new(material, algorithms))
    }

    /// The token's payload, if this key signed it.
    pub fn open(&self, token: &str) -> Result<Value, TokenError> {
        match jsonwebtoken::decode(token, &self.material, &self.validation) {
            Ok(opened) => Ok(opened.claims),
            Err(error) => Err(TokenError::Invalid(match error.kind() {
                ErrorKind::InvalidAlgorithm => "its algorithm is not that of the key",
                ErrorKind::InvalidSignature => "its signature is wrong",
                _ => "it is malformed",
            })),
        }
    }
}
