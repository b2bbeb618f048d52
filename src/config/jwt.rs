//! The settings under `auth.jwt`.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

/// How bearer tokens are verified. Give one of `secret`, `public_key` and `jwks_url`.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Jwt {
    /// A shared secret of at least 32 bytes, for HS256, HS384 and HS512.
    pub secret: Option<String>,
    /// An RSA, P-256, P-384 or Ed25519 public key: PEM text, or the path of a PEM file.
    pub public_key: Option<String>,
    /// Where the issuer publishes its keys.
    pub jwks_url: Option<String>,
    /// A token's `iss` must be one of these.
    pub issuer: Vec<String>,
    /// A token's `aud` must include one of these. With `public_key` or `jwks_url` it must be given, or be `none`.
    pub audience: Vec<String>,
    /// The claim that names the account. A dotted path reaches a nested claim.
    pub account_claim: String,
    pub accounts: TokenAccounts,
    /// The claim that names the plan. In a list, the first entry that names a plan counts.
    pub plan_claim: String,
    /// The plan of a token whose plan claim is absent or names no plan.
    pub default_plan: Option<String>,
}

impl Jwt {
    pub fn public_key_file(&self) -> Option<&Path> {
        self.public_key.as_deref().and_then(pem_file)
    }
}

/// The path in a setting that is either PEM text or the path of a PEM file.
pub(super) fn pem_file(setting: &str) -> Option<&Path> {
    (!setting.contains("-----BEGIN")).then(|| Path::new(setting))
}

/// Which account a token's account claim names.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TokenAccounts {
    /// The claim `ann` names the account `jwt:ann`, which need not exist.
    Separate,
    /// The claim `ann` names the ordinary account `ann`, so its keys and its tokens share one plan and one quota.
    Linked,
}

impl Default for Jwt {
    fn default() -> Self {
        Self {
            secret: None,
            public_key: None,
            jwks_url: None,
            issuer: Vec::new(),
            audience: Vec::new(),
            account_claim: "sub".into(),
            accounts: TokenAccounts::Separate,
            plan_claim: "plan".into(),
            default_plan: None,
        }
    }
}
