//! The value of an argument or a variable, reduced to what a price can depend on.

use apollo_compiler::ast::Value;
use serde::de::IgnoredAny;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Given {
    /// Left out, null, or neither a flag nor a size.
    Nothing,
    Flag(bool),
    Size(u64),
    /// An explicit null, where the schema's default is this size. Some servers read that null as "no limit".
    NullOverDefault(u64),
    Negative,
}

impl Given {
    /// Where the type is a list, as in `nodes(ids: [1, 2])`, the size is its length.
    pub fn of_literal(value: &Value, is_list: bool) -> Self {
        match value {
            Value::Null => Self::Nothing,
            Value::List(items) if is_list => Self::Size(items.len() as u64),
            _ if is_list => Self::Size(1),
            Value::Boolean(flag) => Self::Flag(*flag),
            Value::Int(int) => Self::of_number(int.as_str()),
            Value::Float(float) => Self::of_number(float.as_str()),
            Value::String(text) => Self::of_number(text),
            _ => Self::Nothing,
        }
    }

    pub fn of_json(json: &str, is_list: bool) -> Self {
        match json.trim_ascii() {
            "null" => Self::Nothing,
            json if is_list => {
                Self::Size(serde_json::from_str::<Vec<IgnoredAny>>(json).map_or(1, |items| items.len() as u64))
            }
            "true" => Self::Flag(true),
            "false" => Self::Flag(false),
            json if json.starts_with('"') => {
                serde_json::from_str::<String>(json).map_or(Self::Nothing, |text| Self::of_number(&text))
            }
            json => Self::of_number(json),
        }
    }

    /// Lenient servers take `"500"` and `5e2` as sizes, so those must be paid for too.
    fn of_number(text: &str) -> Self {
        if let Ok(size) = text.parse() {
            return Self::Size(size);
        }
        match text.trim().parse::<f64>() {
            Ok(number) if number < 0.0 => Self::Negative,
            // The cast saturates.
            Ok(number) if !number.is_nan() => Self::Size(number.ceil() as u64),
            _ => Self::Nothing,
        }
    }

    /// This value, or else the schema's default if this value is null.
    pub fn or_default(self, default: Self) -> Self {
        match (self, default) {
            (Self::Nothing, Self::Size(size)) => Self::NullOverDefault(size),
            (Self::Nothing, _) => default,
            _ => self,
        }
    }

    pub fn size(self) -> Option<u64> {
        match self {
            Self::Size(size) | Self::NullOverDefault(size) => Some(size),
            _ => None,
        }
    }
}
