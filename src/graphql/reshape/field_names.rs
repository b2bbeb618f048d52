//! The names that callers write in `?fields=`. They follow the reply as callers see it, not the operation.

use super::Reshape;
use super::shape::{ObjectShape, Shape};
use crate::graphql::clipped;
use crate::spelling::hint;

const MAX_ECHOED_CHARS: usize = 100;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("names `{name}`, which this route does not return{hint}")]
pub struct UnknownField {
    name: String,
    hint: String,
}

impl Reshape {
    /// The names of the top-level fields of the reply, or of an item if the reply is a list or a page.
    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        let object = object_in(self.item_shape(&mut Vec::new()), &mut Vec::new());
        object.into_iter().flat_map(|object| object.members.keys().map(String::as_str))
    }

    /// The response keys, from the selected value on, of the field that a caller calls `dotted`.
    pub fn path_of_field(&self, dotted: &str) -> Result<Vec<String>, UnknownField> {
        let mut path = Vec::new();
        let mut shape = self.item_shape(&mut path);
        for name in dotted.split('.') {
            let members = object_in(shape, &mut path).map(|object| &object.members);
            let Some(inner) = members.and_then(|members| members.get(name)) else {
                let known = members.into_iter().flat_map(|members| members.keys());
                let hint = hint(&clipped(name, MAX_ECHOED_CHARS), known);
                return Err(UnknownField { name: clipped(dotted, MAX_ECHOED_CHARS), hint });
            };
            path.push(name.to_owned());
            shape = inner;
        }
        Ok(path)
    }

    /// Adds the keys that lead to the shape to `path`.
    fn item_shape(&self, path: &mut Vec<String>) -> &Shape {
        match self {
            Self::Value(shape) => shape,
            Self::Page(page) => {
                path.extend(page.items.keys().cloned());
                &page.items.item
            }
        }
    }
}

/// The object that a caller sees at a shape. The keys of any connections on the way to it are added to `path`.
fn object_in<'a>(shape: &'a Shape, path: &mut Vec<String>) -> Option<&'a ObjectShape> {
    match shape {
        Shape::Opaque => None,
        Shape::Object(object) => Some(object),
        Shape::Connection(items) => {
            path.extend(items.keys().cloned());
            object_in(&items.item, path)
        }
    }
}
