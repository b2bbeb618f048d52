//! The settings of the cost rule.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

/// How queries are priced.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CostRule {
    /// The cost of a scalar or enum field, or a list of them.
    pub leaf: u64,
    /// The cost of one object, before its selections.
    pub object: u64,
    /// The size of a list that nothing else sizes.
    pub default_list_size: u64,
    /// The arguments that set the size of a list.
    pub slicing_arguments: Vec<String>,
    /// Exceptions, by `Type.field` or `*.field`. They beat `@cost` and `@listSize` in the schema.
    pub fields: IndexMap<String, FieldRule>,
}

impl Default for CostRule {
    fn default() -> Self {
        Self {
            leaf: 1,
            object: 0,
            default_list_size: 100,
            slicing_arguments: ["first", "last", "limit", "take"].map(String::from).into(),
            fields: IndexMap::new(),
        }
    }
}

/// How one field is priced.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FieldRule {
    /// Replaces `leaf`, or `object` for each object that the field returns.
    pub weight: Option<u64>,
    /// The size of its list when no slicing argument is given.
    pub size: Option<u64>,
    /// Replaces the general list of slicing arguments.
    pub slicing_arguments: Option<Vec<String>>,
}
