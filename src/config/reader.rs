//! Reads the tree into the configuration's types, taking values as people write them. serde stops at its first
//! error, so each bad value is noted and left out, and the reading starts again.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::tree::Node;
use super::{ConfigPath, Problems};
use crate::limit::parse_count;
use crate::spelling::{hint, nearest};

/// Types that may be written as the value of their first key alone, such as `100/min` for `{ rate: 100/min }`.
pub(super) const SHORTHANDS: [&str; 7] =
    ["Deprecation", "Docs", "Header", "Idempotency", "Limit", "Override", "ApiKey"];
/// Keys of a parameter for which an explicit null is a value. Elsewhere it is an empty section, and the default applies.
const NULLABLE: [&str; 2] = ["value", "default"];
/// Keys that are refused when empty: the default would leave the route open.
pub(super) const GUARDS: [&str; 6] = ["from", "allow_plans", "login", "idempotency", "expose", "scopes"];

/// Returns `None` if the value as a whole cannot be read.
pub(super) fn read<T: DeserializeOwned>(root: &Node, problems: &mut Problems) -> Option<T> {
    let progress = RefCell::new(Progress { problems, sound_entries: HashMap::new() });
    loop {
        let skips_entries = !progress.borrow().sound_entries.is_empty();
        match T::deserialize(Reader { node: root, at: ConfigPath::root(), progress: &progress }) {
            Ok(value) if !skips_entries => return Some(value),
            // No error is left, so one more attempt reads everything.
            Ok(_) => progress.borrow_mut().sound_entries.clear(),
            Err(error) => progress.borrow_mut().leave_out_bad_value(error)?,
        }
    }
}

/// What one attempt at reading hands to the next.
struct Progress<'p> {
    problems: &'p mut Problems,
    /// For top-level maps such as `routes`, how many entries were read without an error. The search for the next
    /// error starts after them, so that many errors in a long file do not take quadratic time.
    sound_entries: HashMap<ConfigPath, usize>,
}

impl Progress<'_> {
    /// Returns `None` if another attempt would fail in the same way.
    fn leave_out_bad_value(&mut self, error: Error) -> Option<()> {
        let at = error.at.unwrap_or_default();
        let can_go_on = !at.is_root() && !self.problems.is_left_out(&at);
        match error.missing {
            // The key is missing only because its value was bad, which has been reported.
            Some(key) if self.problems.has_left_out_within(&at.key(key)) => self.problems.leave_out(&at),
            _ => self.problems.unreadable(&at, error.message),
        }
        can_go_on.then_some(())
    }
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
    progress: &'a RefCell<Progress<'p>>,
}

impl<'a, 'p> Reader<'a, 'p> {
    /// Returns `None` for a value that has been left out.
    fn child(&self, key: impl ToString, node: &'a Node) -> Option<Self> {
        let at = self.at.key(key);
        let is_left_out = self.progress.borrow().problems.is_left_out(&at);
        (!is_left_out).then_some(Self { node, at, progress: self.progress })
    }

    fn report_unknown_key(&self, key: &str, known: &[&str], entries: &[(String, Node)]) {
        let problems = &mut self.progress.borrow_mut().problems;
        problems.unreadable(&self.at.key(key), format!("unknown key{}", hint(key, known)));
        // The key that was meant is missing only because of the misspelling, so that is not reported too.
        if let Some(meant) = nearest(key, known)
            && entries.iter().all(|(written, _)| written != meant)
        {
            problems.leave_out(&self.at.key(meant));
        }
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
            let count = parse_count(self.text("a whole number")?).map_err(<Error as de::Error>::custom)?;
            visitor.visit_u64(count)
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
        match self.text("a number")?.trim().parse::<f64>() {
            Ok(number) if number.is_finite() => visitor.visit_f64(number),
            _ => Err(de::Error::custom("expected a number such as 100 or 0.5")),
        }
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
            Node::List(items) => items.iter().enumerate().filter_map(|(index, item)| self.child(index, item)).collect(),
            Node::Null => Vec::new(),
            _ => vec![self],
        };
        visitor.visit_seq(Items(items.into_iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let first_index = self.progress.borrow().sound_entries.get(&self.at).copied().unwrap_or(0);
        let current_index = Cell::new(first_index);
        let entries = self.entries()?.iter().enumerate().skip(first_index).filter_map(|(index, (key, value))| {
            current_index.set(index);
            Some((key.as_str(), self.child(key, value)?))
        });
        let result = visitor.visit_map(Entries::new(entries));
        if result.is_err() && self.at.keys().len() == 1 {
            self.progress.borrow_mut().sound_entries.insert(self.at.clone(), current_index.get());
        }
        result
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if SHORTHANDS.contains(&name) && self.text("").is_ok() {
            return visitor.visit_map(Entries::new([(keys[0], self)].into_iter()));
        }
        let entries = self.entries()?;
        let mut known = Vec::new();
        for (key, value) in entries {
            let key = key.as_str();
            let Some(child) = self.child(key, value) else { continue };
            let is_null = matches!(value, Node::Null);
            if !keys.contains(&key) {
                self.report_unknown_key(key, keys, entries);
            } else if is_null && GUARDS.contains(&key) {
                let message = "this is empty, which would turn a guard off; fill it in or remove it";
                self.progress.borrow_mut().problems.unreadable(&child.at, message);
            } else if !is_null || (name == "Param" && NULLABLE.contains(&key)) {
                known.push((key, child));
            }
        }
        visitor.visit_map(Entries::new(known.into_iter()))
    }
}

impl Error {
    /// An error that has no place yet gets that of the value being read.
    fn placed(mut self, at: &ConfigPath) -> Self {
        self.at.get_or_insert_with(|| at.clone());
        self
    }
}

fn read_child<'de, T: DeserializeSeed<'de>>(seed: T, child: Reader) -> Result<T::Value, Error> {
    let at = child.at.clone();
    seed.deserialize(child).map_err(|error| error.placed(&at))
}

struct Items<'a, 'p>(std::vec::IntoIter<Reader<'a, 'p>>);

impl<'de> SeqAccess<'de> for Items<'_, '_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        self.0.next().map(|item| read_child(seed, item)).transpose()
    }
}

struct Entries<'a, 'p, I> {
    rest: I,
    /// The value of the key that was read last.
    value: Option<Reader<'a, 'p>>,
}

impl<I> Entries<'_, '_, I> {
    fn new(entries: I) -> Self {
        Self { rest: entries, value: None }
    }
}

impl<'de, 'a, 'p, I: Iterator<Item = (&'a str, Reader<'a, 'p>)>> MapAccess<'de> for Entries<'a, 'p, I> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        let key = seed.deserialize(StrDeserializer::<Error>::new(key)).map_err(|error| error.placed(&value.at))?;
        self.value = Some(value);
        Ok(Some(key))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        read_child(seed, self.value.take().expect("serde asks for a key first"))
    }
}
