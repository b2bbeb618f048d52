//! Finds the line of a key.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};

/// The line of the deepest key of `path` that is written in the file. serde_yaml gives positions only in errors, so
/// this reads the file again and fails at the key. `skip` passes over earlier uses of the last key.
pub(super) fn line_of(text: &str, path: &[String], skip: usize) -> Option<usize> {
    (1..=path.len()).rev().find_map(|length| {
        let error = Seek { path: &path[..length], skip }.deserialize(serde_yaml::Deserializer::from_str(text)).err()?;
        error.to_string().contains(FOUND).then(|| error.location().map(|location| location.line()))?
    })
}

const FOUND: &str = "found the key";

struct Seek<'a> {
    path: &'a [String],
    skip: usize,
}

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<(), A::Error> {
        while let Some(is_on_path) = access.next_key_seed(SeekKey(&mut self))? {
            if is_on_path {
                access.next_value_seed(Seek { path: &self.path[1..], skip: self.skip })?;
            } else {
                access.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

struct SeekKey<'a, 'b>(&'a mut Seek<'b>);

impl<'de> DeserializeSeed<'de> for SeekKey<'_, '_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for SeekKey<'_, '_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        match self.0.path {
            [last] if last == key && self.0.skip == 0 => Err(E::custom(FOUND)),
            [last] if last == key => {
                self.0.skip -= 1;
                Ok(false)
            }
            path => Ok(path[0] == key),
        }
    }
}
