//! Reads the tree into the configuration's types, taking values as people write them. serde stops at its first
//! error, so each bad value is noted, left out, and the reading begun again.

use std::cell::RefCell;
use std::fmt;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::tree::Node;
use super::{ConfigPath, Problems};
use crate::limit::parse_count;
use crate::spelling::{hint, nearest};

const MOST_ATTEMPTS: usize = 200;
/// Types that may be written as the value of their first key alone, such as `100/min` for `{ rate: 100/min }`.
pub(super) const SHORTHANDS: [&str; 3] = ["Limit", "Override", "Header"];
/// Keys of a parameter for which an explicit null is a value. Elsewhere it is an empty section, and the default applies.
const NULLABLE: [&str; 2] = ["value", "default"];
/// Keys that are refused when empty: the default would leave the route open.
const GUARDS: [&str; 3] = ["from", "allow_plans", "login"];

pub(super) fn read<T: DeserializeOwned>(root: &Node, problems: &mut Problems) -> Option<T> {
    let problems = RefCell::new(problems);
    for _ in 0..MOST_ATTEMPTS {
        let error = match T::deserialize(Reader { node: root, at: ConfigPath::root(), problems: &problems }) {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        let (at, mut problems) = (error.at.unwrap_or_default(), problems.borrow_mut());
        match error.missing {
            Some(key) if problems.has_left_out_within(&at.key(key)) => problems.leave_out(&at),
            _ => problems.unreadable(&at, error.message),
        }
        if at.is_root() {
            break;
        }
    }
    None
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Error {
    message: String,
    at: Option<ConfigPath>,
    missing: Option<&'static str>,
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { message: message.to_string(), at: None, missing: None }
    }

    fn missing_field(key: &'static str) -> Self {
        Self { missing: Some(key), ..Self::custom(format!("`{key}` is required")) }
    }

    /// The value is not repeated, as it may be a secret.
    fn invalid_type(_: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::custom(format!("expected {expected}"))
    }

    fn invalid_value(found: de::Unexpected, _: &dyn de::Expected) -> Self {
        Self::custom(format!("{found} is out of range"))
    }
}

struct Reader<'a, 'p> {
    node: &'a Node,
    at: ConfigPath,
    problems: &'a RefCell<&'p mut Problems>,
}

impl<'a, 'p> Reader<'a, 'p> {
    fn child(&self, key: impl ToString, node: &'a Node) -> Option<Self> {
        let at = self.at.key(key);
        (!self.problems.borrow().is_left_out(&at)).then_some(Self { node, at, problems: self.problems })
    }

    fn text(&self, expected: &str) -> Result<&'a str, Error> {
        match self.node {
            Node::Text(text) | Node::Number(text) => Ok(text),
            Node::Bool(value) => Ok(if *value { "true" } else { "false" }),
            _ => Err(self.expected(expected)),
        }
    }

    fn expected(&self, expected: &str) -> Error {
        let found = match self.node {
            Node::Null => "nothing",
            Node::List(_) => "a list",
            Node::Map(_) => "a map",
            _ => "a single value",
        };
        de::Error::custom(format!("expected {expected}, but found {found}"))
    }

    fn entries(&self) -> Result<&'a [(String, Node)], Error> {
        match self.node {
            Node::Map(entries) => Ok(entries),
            Node::Null => Ok(&[]),
            Node::List(items) if items.is_empty() => Ok(&[]),
            _ => Err(self.expected("a map of keys and values")),
        }
    }
}

macro_rules! read_counts {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.visit_u64(parse_count(self.text("a whole number")?).map_err(<Error as de::Error>::custom)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_, '_> {
    type Error = Error;

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }

    read_counts!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node {
            Node::Null => visitor.visit_unit(),
            Node::Bool(value) => visitor.visit_bool(*value),
            Node::Number(text) | Node::Text(text) => visitor.visit_str(text),
            Node::List(_) => self.deserialize_seq(visitor),
            Node::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.text("true or false")?.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => visitor.visit_bool(true),
            "false" | "no" | "off" | "0" => visitor.visit_bool(false),
            _ => Err(de::Error::custom("expected true or false")),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let number = self.text("a number")?.trim().parse().ok().filter(|number: &f64| number.is_finite());
        visitor.visit_f64(number.ok_or_else(|| <Error as de::Error>::custom("expected a number such as 100 or 0.5"))?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.text("a single value")?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value, Error> {
        if name == "Literal" {
            return visitor.visit_newtype_struct(StrDeserializer::new(&self.node.to_json()));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value, Error> {
        let written = self.text("a single value")?;
        let name = written.trim().to_lowercase().replace(['-', ' '], "_");
        if !names.contains(&name.as_str()) {
            return Err(de::Error::custom(format!("unknown value `{written}`{}", hint(written, names))));
        }
        visitor.visit_enum(StrDeserializer::new(&name))
    }

    /// A single value is a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items: Vec<_> = match self.node {
            Node::List(items) => {
                items.iter().enumerate().filter_map(|(index, item)| Some(("", self.child(index, item)?))).collect()
            }
            Node::Null => Vec::new(),
            _ => vec![("", self)],
        };
        visitor.visit_seq(Children::new(items))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let entries = self.entries()?.iter().filter_map(|(key, value)| Some((key.as_str(), self.child(key, value)?)));
        visitor.visit_map(Children::new(entries.collect()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if SHORTHANDS.contains(&name) && self.text("").is_ok() {
            return visitor.visit_map(Children::new(vec![(keys[0], self)]));
        }
        let mut known = Vec::new();
        for (key, value) in self.entries()? {
            let Some(child) = self.child(key, value) else { continue };
            if !keys.contains(&key.as_str()) {
                let mut problems = self.problems.borrow_mut();
                problems.unreadable(&child.at, format!("unknown key{}", hint(key, keys)));
                // What was meant is missing only because of the misspelling.
                let meant = nearest(key, keys)
                    .filter(|meant| self.entries().is_ok_and(|all| all.iter().all(|(key, _)| key != **meant)));
                meant.inspect(|meant| problems.leave_out(&self.at.key(meant)));
            } else if matches!(value, Node::Null) && GUARDS.contains(&key.as_str()) {
                self.problems
                    .borrow_mut()
                    .unreadable(&child.at, "this is empty, which would turn a guard off; fill it in or remove it");
            } else if !matches!(value, Node::Null) || (name == "Param" && NULLABLE.contains(&key.as_str())) {
                known.push((key.as_str(), child));
            }
        }
        visitor.visit_map(Children::new(known))
    }
}

/// The items of a list or the entries of a map. An error that has no place yet gets that of the child being read.
struct Children<'a, 'p> {
    rest: std::vec::IntoIter<(&'a str, Reader<'a, 'p>)>,
    value: Option<Reader<'a, 'p>>,
}

impl<'a, 'p> Children<'a, 'p> {
    fn new(children: Vec<(&'a str, Reader<'a, 'p>)>) -> Self {
        Self { rest: children.into_iter(), value: None }
    }
}

fn place(at: ConfigPath) -> impl FnOnce(Error) -> Error {
    |error| Error { at: error.at.or(Some(at)), ..error }
}

impl<'de> SeqAccess<'de> for Children<'_, '_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        self.value = self.rest.next().map(|(_, item)| item);
        if self.value.is_some() { self.next_value_seed(seed).map(Some) } else { Ok(None) }
    }
}

impl<'de> MapAccess<'de> for Children<'_, '_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        let value = self.value.insert(value);
        seed.deserialize(StrDeserializer::new(key)).map(Some).map_err(|error| place(value.at.clone())(error))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let value = self.value.take().expect("serde asks for a key first");
        let placed = place(value.at.clone());
        seed.deserialize(value).map_err(placed)
    }
}
