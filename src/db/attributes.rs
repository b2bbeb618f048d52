//! An account's attributes: facts about it, such as a tenant's id, that routes can send upstream.

use serde_json::{Map, Value};

use super::accounts::is_control;

/// Every node holds every account's attributes in memory, and they may be sent in a header.
const MAX_BYTES: usize = 4096;

pub type Attributes = Map<String, Value>;

#[derive(Debug, thiserror::Error)]
pub enum InvalidAttributes {
    #[error("an attribute's name cannot be empty, or hold a dot, a space or a control character")]
    Name,
    #[error(
        "the attribute {0:?} must be a string with no control character, a whole number, true, false or a list of \
         those; put any other number in quotes, so that it keeps every digit"
    )]
    Value(String),
    #[error("an account's attributes can take up at most {MAX_BYTES} bytes as JSON")]
    TooLarge,
}

pub fn check_attributes(attributes: &Attributes) -> Result<(), InvalidAttributes> {
    let is_scalar = |value: &Value| match value {
        Value::String(text) => !text.contains(is_control),
        other => other.is_boolean() || other.is_i64() || other.is_u64(),
    };
    for (name, value) in attributes {
        if name.is_empty()
            || name.contains(|letter: char| letter == '.' || letter.is_whitespace() || is_control(letter))
        {
            return Err(InvalidAttributes::Name);
        }
        if !is_scalar(value) && !value.as_array().is_some_and(|items| items.iter().all(is_scalar)) {
            return Err(InvalidAttributes::Value(name.clone()));
        }
    }
    if to_json(attributes).len() > MAX_BYTES { Err(InvalidAttributes::TooLarge) } else { Ok(()) }
}

pub(super) fn to_json(attributes: &Attributes) -> String {
    serde_json::to_string(attributes).expect("keys are strings")
}
