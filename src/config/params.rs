//! The rules under a route's `params`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Source;

/// Any value.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct Literal(#[schemars(with = "serde_json::Value")] pub String);

/// The rules for one variable, or for one field inside it.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Param {
    /// The name that callers use. Default: the variable's or the field's.
    pub name: Option<String>,
    /// A fixed value, which the caller cannot set.
    pub value: Option<Literal>,
    /// Takes the value from the call, where the caller cannot set it; or, with `body`, from the whole body.
    pub from: Option<Source>,
    /// Used when no value is given.
    pub default: Option<Literal>,
    /// The values that callers may give, and what each becomes.
    pub map: Option<IndexMap<String, Literal>>,
    /// The smallest number.
    pub min: Option<f64>,
    /// The largest number.
    pub max: Option<f64>,
    /// The fewest characters in a string.
    pub min_length: Option<usize>,
    /// The most characters in a string.
    pub max_length: Option<usize>,
    /// A regular expression that a string must match. Anchor it with ^ and $.
    pub pattern: Option<String>,
    /// The most items in a list.
    pub max_items: Option<usize>,
    /// What the parameter means, in Markdown, for the API reference.
    pub description: Option<String>,
    /// A value to show in the API reference, as a caller would give it.
    pub example: Option<Literal>,
}

/// What `?name=` and a bare `?name` mean in a URL or a form.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EmptyParams {
    /// They are read like any other text.
    #[default]
    Keep,
    /// They leave a nullable variable out, and mean true for a Boolean.
    Omit,
}
