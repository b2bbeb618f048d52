//! Values that callers give for variables: checked against their types, and made from URL text.

mod check;
mod number;
#[cfg(test)]
mod tests;
mod text;

use apollo_compiler::schema::{EnumType, ExtendedType, InputObjectType};
pub use check::check;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
pub use text::{Pair, from_text};

use super::{Schema, clipped};

/// How deep the lists and objects of one value may nest.
pub const MAX_DEPTH: usize = 64;

/// How much of a caller's key or enum name a message repeats.
const MAX_ECHO: usize = 60;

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

/// What is wrong with a value. It never repeats the value, which may be a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputError {
    /// Where within the value: empty, or such as `.address.zip` or `[2]`.
    pub path: String,
    /// Reads on from the name of the place, as in "must be an integer".
    pub message: String,
}

impl InputError {
    fn new(message: impl Into<String>) -> Self {
        Self { path: String::new(), message: message.into() }
    }

    fn too_deep() -> Self {
        Self::new(format!("is nested more than {MAX_DEPTH} deep"))
    }

    fn in_field(mut self, name: &str) -> Self {
        self.path.insert_str(0, &format!(".{}", clipped(name, MAX_ECHO)));
        self
    }

    fn in_item(mut self, index: usize) -> Self {
        self.path.insert_str(0, &format!("[{index}]"));
        self
    }
}

/// What a type's name stands for.
#[derive(Clone, Copy)]
enum Named<'a> {
    Int,
    Float,
    String,
    Boolean,
    Id,
    Enum(&'a EnumType),
    Object(&'a InputObjectType),
    CustomScalar,
    /// There is no schema to ask, or it lacks the type.
    Unknown,
}

impl<'a> Named<'a> {
    fn of(name: &str, schema: Option<&'a Schema>) -> Self {
        match name {
            "Int" => Self::Int,
            "Float" => Self::Float,
            "String" => Self::String,
            "Boolean" => Self::Boolean,
            "ID" => Self::Id,
            _ => match schema.and_then(|schema| schema.inner().types.get(name)) {
                Some(ExtendedType::Enum(ty)) => Self::Enum(ty),
                Some(ExtendedType::InputObject(ty)) => Self::Object(ty),
                Some(ExtendedType::Scalar(_)) => Self::CustomScalar,
                _ => Self::Unknown,
            },
        }
    }

    fn mismatch(self) -> InputError {
        InputError::new(match self {
            Self::Int => "must be an integer".into(),
            Self::Float => "must be a number".into(),
            Self::Boolean => "must be true or false".into(),
            Self::Id => "must be a string or an integer".into(),
            Self::Enum(ty) => format!("must be a value of the enum {}", ty.name),
            Self::Object(ty) => format!("must be an object of type {}", ty.name),
            Self::String | Self::CustomScalar | Self::Unknown => "must be a string".into(),
        })
    }
}
