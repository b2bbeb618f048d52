//! How an upstream's errors become statuses.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Status;

/// Statuses by error code. The key `default` stands for every error that nothing else gives a status.
pub type ErrorStatuses = IndexMap<String, Status>;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct ErrorRule {
    /// Every condition that is given must match.
    pub when: ErrorCondition,
    pub status: Status,
    /// Replaces the upstream's code.
    pub code: Option<String>,
    /// Replaces the upstream's message.
    pub detail: Option<String>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ErrorCondition {
    /// A regular expression, which may match anywhere in the error's message.
    pub message: Option<String>,
    /// The error's code, in any letter case.
    pub code: Option<String>,
    /// The GraphQL type of an error that comes as data.
    pub r#type: Option<String>,
}
