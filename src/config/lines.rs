//! The line of each key in a YAML file.
//!
//! serde_yaml gives positions only in errors. It does lend a key as a slice of the file's text, though, and the
//! slice's address says where the key is. So one pass finds every line.

use std::collections::HashMap;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::ConfigPath;

/// The keys of one map. A value that is no map has none.
#[derive(Default)]
pub(super) struct KeyLines<'a>(HashMap<&'a str, Key<'a>>);

struct Key<'a> {
    line: usize,
    /// Where the key is written for the second time, by mistake.
    repeat_line: Option<usize>,
    children: KeyLines<'a>,
}

impl<'a> KeyLines<'a> {
    /// A text that is not YAML has no keys.
    pub fn of(text: &'a str) -> Self {
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let finder = Finder { text, line_ends: &line_ends };
        finder.deserialize(serde_yaml::Deserializer::from_str(text)).unwrap_or_default()
    }

    /// The line of the deepest key of `path` that is written in the file.
    pub fn line(&self, path: &ConfigPath) -> Option<usize> {
        self.deepest(path).map(|key| key.line)
    }

    /// The line where the key is written for the second time.
    pub fn repeat_line(&self, path: &ConfigPath) -> Option<usize> {
        self.deepest(path).map(|key| key.repeat_line.unwrap_or(key.line))
    }

    fn deepest(&self, path: &ConfigPath) -> Option<&Key<'a>> {
        let mut deepest = None;
        let mut map = self;
        for name in path.keys() {
            let Some(key) = map.0.get(name.as_str()) else { break };
            deepest = Some(key);
            map = &key.children;
        }
        deepest
    }
}

#[derive(Clone, Copy)]
struct Finder<'a, 'e> {
    text: &'a str,
    line_ends: &'e [usize],
}

impl Finder<'_, '_> {
    fn line_of(&self, slice: &str) -> usize {
        let offset = slice.as_ptr().addr() - self.text.as_ptr().addr();
        self.line_ends.partition_point(|end| *end < offset) + 1
    }
}

impl<'a> DeserializeSeed<'a> for Finder<'a, '_> {
    type Value = KeyLines<'a>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident($($type:ty)?))*) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<Self::Value, E> {
            Ok(KeyLines::default())
        }
    )*};
}

impl<'a> Visitor<'a> for Finder<'a, '_> {
    type Value = KeyLines<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars! {
        visit_unit() visit_none() visit_bool(bool) visit_str(&str)
        visit_u64(u64) visit_i64(i64) visit_u128(u128) visit_i128(i128) visit_f64(f64)
    }

    /// A problem in a list gets the line of the list's key.
    fn visit_seq<A: SeqAccess<'a>>(self, items: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_seq(items)?;
        Ok(KeyLines::default())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut keys = HashMap::<&str, Key>::new();
        while let Some(name) = entries.next_key_seed(LentKey)? {
            let children = entries.next_value_seed(self)?;
            let Some(name) = name else { continue };
            let line = self.line_of(name);
            match keys.get_mut(name) {
                Some(first) => first.repeat_line = first.repeat_line.or(Some(line)),
                None => _ = keys.insert(name, Key { line, repeat_line: None, children }),
            }
        }
        Ok(KeyLines(keys))
    }
}

/// Reads a key as a slice of the file. A key with an escape in it is no such slice, and gets its parent's line.
struct LentKey;

impl<'a> DeserializeSeed<'a> for LentKey {
    type Value = Option<&'a str>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<'a> Visitor<'a> for LentKey {
    type Value = Option<&'a str>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_borrowed_str<E>(self, key: &'a str) -> Result<Self::Value, E> {
        Ok(Some(key))
    }

    fn visit_str<E>(self, _: &str) -> Result<Self::Value, E> {
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_deepest_key_that_is_written() {
        let text =
            "é: [1, {a: 2}]\r\nroutes:\r\n  'GET /é': { status: 200,\r\n    404: ~ }\r\n  \"\\u0061\": 1\r\né: 2";
        let lines = KeyLines::of(text);
        let path = |keys: &[&str]| keys.iter().fold(ConfigPath::root(), |path, key| path.key(key));
        assert_eq!(lines.line(&path(&["é", "1", "a"])), Some(1));
        assert_eq!(lines.repeat_line(&path(&["é"])), Some(6));
        assert_eq!(lines.line(&path(&["routes", "GET /é", "404"])), Some(4));
        assert_eq!(lines.line(&path(&["routes", "GET /é", "absent"])), Some(3));
        assert_eq!(lines.line(&path(&["routes", "a"])), Some(2));
        assert_eq!(lines.line(&path(&["absent"])), None);
    }
}
