//! A bound on the work that one document may cause.

use apollo_compiler::ast::Value;

/// How many bytes of a name or a string take one unit of effort to hash or copy.
pub(super) const BYTES_PER_UNIT: usize = 32;

/// The work that is still allowed, in units of about the time that it takes to hash one small field.
pub struct Effort {
    left: Option<usize>,
}

impl Effort {
    pub fn new(units: usize) -> Self {
        Self { left: Some(units) }
    }

    pub fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    /// Says whether that much was left. After one call has said no, every later call does.
    pub fn spend(&mut self, units: usize) -> bool {
        self.left = self.left.and_then(|left| left.checked_sub(units));
        !self.ran_out()
    }

    pub fn ran_out(&self) -> bool {
        self.left.is_none()
    }
}

/// The effort of hashing or copying a literal.
pub(super) fn value_weight(value: &Value) -> usize {
    match value {
        Value::Null | Value::Boolean(_) => 1,
        Value::Enum(name) | Value::Variable(name) => text_weight(name),
        Value::String(text) => text_weight(text),
        Value::Int(int) => text_weight(int.as_str()),
        Value::Float(float) => text_weight(float.as_str()),
        Value::List(items) => 1 + items.iter().map(|item| value_weight(item)).sum::<usize>(),
        Value::Object(fields) => {
            1 + fields.iter().map(|(name, item)| text_weight(name) + value_weight(item)).sum::<usize>()
        }
    }
}

pub(super) fn text_weight(text: &str) -> usize {
    1 + text.len() / BYTES_PER_UNIT
}
