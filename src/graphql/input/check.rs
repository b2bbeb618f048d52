//! Checks JSON against a declared type, in one pass.
//! <https://spec.graphql.org/September2025/#sec-Coercing-Variable-Values>

use std::borrow::Cow;

use apollo_compiler::ast::Type;
use apollo_compiler::collections::HashSet;
use apollo_compiler::schema::{EnumType, InputObjectType};

use super::{InputError, MAX_DEPTH, MAX_ECHO, Named};
use crate::graphql::{Schema, clipped};
use crate::json::Reader;
use crate::spelling::hint;

type Checked<T = ()> = Result<T, InputError>;
type Keys<'j> = HashSet<Cow<'j, [u8]>>;

/// Checks one well-formed JSON value. Enums and input objects are checked only with a schema;
/// repeated keys and deep nesting are refused in any value.
pub fn check(json: &str, ty: &Type, schema: Option<&Schema>) -> Result<(), InputError> {
    // A string is judged by its first byte for these types, so a long one need not be read again.
    if json.starts_with('"') && matches!(ty.inner_named_type().as_str(), "String" | "ID") {
        return Ok(());
    }
    Checker { reader: Reader::new(json.as_bytes()), schema }.value(Some(ty), 0)
}

struct Checker<'j, 's> {
    reader: Reader<'j>,
    schema: Option<&'s Schema>,
}

impl<'j> Checker<'j, '_> {
    /// `ty` is `None` inside a value whose type says nothing of its parts.
    fn value(&mut self, ty: Option<&Type>, depth: usize) -> Checked {
        let first = well_formed(self.reader.peek())?;
        if matches!(first, b'[' | b'{') && depth == MAX_DEPTH {
            return Err(InputError::too_deep());
        }
        if first == b'n' && ty.is_some_and(Type::is_non_null) {
            return Err(InputError::new("must not be null"));
        }
        // Anything but a list is checked against the innermost type: one value stands for a list of one.
        let named = ty.map_or(Named::Unknown, |ty| Named::of(ty.inner_named_type(), self.schema));
        match (first, named) {
            (b'[', _) if ty.is_some_and(Type::is_list) => self.list(ty.map(Type::item_type), depth),
            (b'[', Named::CustomScalar | Named::Unknown) => self.list(None, depth),
            (b'{', Named::CustomScalar | Named::Unknown) => {
                self.object(|checker, _| checker.value(None, depth + 1)).map(drop)
            }
            (b'{', Named::Object(object)) => self.input_object(object, depth),
            (b'[' | b'{', _) => Err(named.mismatch()),
            _ => scalar(well_formed(self.reader.value())?, named),
        }
    }

    fn list(&mut self, item: Option<&Type>, depth: usize) -> Checked {
        let mut more = well_formed(self.reader.open(b']'))?;
        let mut index = 0;
        while more {
            self.value(item, depth + 1).map_err(|error| error.in_item(index))?;
            more = well_formed(self.reader.more(b']'))?;
            index += 1;
        }
        Ok(())
    }

    fn object(&mut self, mut field: impl FnMut(&mut Self, &str) -> Checked) -> Checked<Keys<'j>> {
        let mut keys = Keys::default();
        let mut more = well_formed(self.reader.open(b'}'))?;
        while more {
            let key = well_formed(self.reader.key())?;
            let name = String::from_utf8_lossy(&key);
            if keys.contains(&key) {
                return Err(InputError::new("is given twice").in_field(&name));
            }
            field(self, &name).map_err(|error| error.in_field(&name))?;
            keys.insert(key);
            more = well_formed(self.reader.more(b'}'))?;
        }
        Ok(keys)
    }

    fn input_object(&mut self, object: &InputObjectType, depth: usize) -> Checked {
        let mut has_null = false;
        let keys = self.object(|checker, name| {
            let Some(field) = object.fields.get(name) else {
                let hint = hint(&clipped(name, MAX_ECHO), object.fields.keys().map(|name| name.as_str()));
                return Err(InputError::new(format!("is not a field of {}{hint}", object.name)));
            };
            has_null |= checker.reader.peek() == Some(b'n');
            checker.value(Some(&field.ty), depth + 1)
        })?;
        if object.directives.has("oneOf") && (keys.len() != 1 || has_null) {
            return Err(InputError::new("must have exactly one field, which is not null"));
        }
        let mut required = object.fields.values().filter(|field| field.is_required());
        match required.find(|field| !keys.contains(field.name.as_bytes())) {
            Some(missing) => Err(InputError::new("is required").in_field(&missing.name)),
            None => Ok(()),
        }
    }
}

fn well_formed<T>(read: Option<T>) -> Checked<T> {
    read.ok_or_else(|| InputError::new("is not valid JSON"))
}

fn scalar(json: &[u8], named: Named) -> Checked {
    match (json[0], named) {
        (b'n', _)
        | (_, Named::CustomScalar | Named::Unknown)
        | (b'"', Named::String | Named::Id)
        | (b't' | b'f', Named::Boolean) => Ok(()),
        (b'"', Named::Enum(ty)) => enum_value(json, ty),
        (b'-' | b'0'..=b'9', _) => number(well_formed(str::from_utf8(json).ok())?, named),
        _ => Err(named.mismatch()),
    }
}

fn number(text: &str, named: Named) -> Checked {
    // JSON has one kind of number, and some encoders write 10 as 10.0.
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_integer = fraction.bytes().all(|digit| digit == b'0') && !whole.contains(['e', 'E']);
    match named {
        Named::Id if is_integer => Ok(()),
        Named::Int if is_integer => whole
            .parse::<i32>()
            .map(drop)
            .map_err(|_| InputError::new(format!("must be an integer from {} to {}", i32::MIN, i32::MAX))),
        Named::Float if text.parse().is_ok_and(f64::is_finite) => Ok(()),
        _ => Err(named.mismatch()),
    }
}

fn enum_value(json: &[u8], ty: &EnumType) -> Checked {
    const MAX_LISTED: usize = 12;
    let name: String = well_formed(serde_json::from_slice(json).ok())?;
    if ty.values.contains_key(name.as_str()) {
        return Ok(());
    }
    let name = clipped(&name, MAX_ECHO);
    let values = || ty.values.keys().map(|value| value.as_str());
    let expected = if ty.values.len() <= MAX_LISTED {
        format!("must be one of {}", values().collect::<Vec<_>>().join(", "))
    } else {
        Named::Enum(ty).mismatch().message
    };
    Err(InputError::new(format!("{expected}, not `{name}`{}", hint(&name, values()))))
}
