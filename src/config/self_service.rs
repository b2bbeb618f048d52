//! The `self_service` section.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Allowance;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SelfService {
    /// Where it is served. Default: /account.
    pub path: String,
    /// Whether callers may list, create and revoke their own API keys. Default: false.
    pub keys: bool,
    /// A caller can create no key while its account has this many. Default: 10.
    pub max_keys: u32,
    /// The limit on these calls, for each account. Default: 60/min.
    pub rate: Allowance,
}

impl Default for SelfService {
    fn default() -> Self {
        let rate = "60/min".parse().expect("the default is valid");
        Self { path: "/account".into(), keys: false, max_keys: 10, rate }
    }
}
