//! The values of variables: made from URL text, checked against their types, and held to a route's rules.

mod bounds;
mod check;
mod error;
mod key_sets;
mod literal;
mod number;
mod place;
mod rules;
#[cfg(test)]
mod tests;
mod text;
mod types;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::bounds::{Bounds, Pattern, Setting};
pub use self::check::{Translated, check, translate};
pub use self::error::InputError;
pub use self::literal::coerce;
pub use self::place::Place;
pub use self::rules::{Rules, Template, WhenAbsent};
pub use self::text::{Pair, from_text};
pub use self::types::{InputTypes, Named};

/// How deep the lists and objects of one value may nest.
pub const MAX_DEPTH: usize = 64;

/// How URL text is read, for each custom scalar.
pub type Scalars = IndexMap<String, ScalarKind>;

/// The JSON that URL text becomes for a custom scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ScalarKind {
    String,
    Number,
    Boolean,
    Json,
}
