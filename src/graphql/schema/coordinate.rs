//! The name of one field in a schema.

use std::fmt;
use std::str::FromStr;

use apollo_compiler::Name;

/// Written `Type.field`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Coordinate {
    pub type_name: String,
    pub field: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not of the form `Type.field`")]
pub struct CoordinateError(String);

impl Coordinate {
    pub fn new(type_name: &str, field: &str) -> Self {
        Self { type_name: type_name.to_owned(), field: field.to_owned() }
    }
}

impl fmt::Display for Coordinate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.type_name, self.field)
    }
}

impl FromStr for Coordinate {
    type Err = CoordinateError;

    fn from_str(text: &str) -> Result<Self, CoordinateError> {
        text.split_once('.')
            .filter(|(ty, field)| Name::is_valid_syntax(ty) && Name::is_valid_syntax(field))
            .map(|(ty, field)| Self::new(ty, field))
            .ok_or_else(|| CoordinateError(text.to_owned()))
    }
}
