//! A route's `idempotency` setting.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Span;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Idempotency {
    /// Default: true. `idempotency: true` is short for this key alone.
    pub enabled: bool,
    /// Whether a call with no Idempotency-Key gets 400. Default: false.
    pub required: bool,
    /// How long a key and its reply are remembered. Default: 24h.
    pub keep: Span,
}

impl Default for Idempotency {
    fn default() -> Self {
        Self { enabled: true, required: false, keep: Span::seconds(24 * 3600) }
    }
}
