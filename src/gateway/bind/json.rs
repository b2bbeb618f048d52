//! Callers' JSON, taken apart without being rewritten, so that every digit survives.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::gateway::problem::{Code, Problem};

#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's entries in order, repeated keys included.
#[derive(Default)]
pub(super) struct Entries<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Entries<'a> {
    /// `what` names the text in messages.
    pub fn parse(json: &'a str, what: &str) -> Result<Self, Problem> {
        if !json.trim_ascii_start().starts_with('{') {
            well_formed(json, what)?;
            return Err(Problem::new(Code::InvalidBody, format!("{what} must be a JSON object")));
        }
        let entries: Self = serde_json::from_str(json).map_err(|error| malformed(what, &error))?;
        match entries.repeated_key() {
            Some(key) => Err(Problem::parameter(Code::InvalidParameter, key, "is given twice")),
            None => Ok(entries),
        }
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, json)| *json)
    }

    fn repeated_key(&self) -> Option<&str> {
        let mut keys = self.0.iter().map(|(key, _)| &**key);
        if self.0.len() <= 16 {
            return keys
                .clone()
                .enumerate()
                .find(|(index, key)| keys.clone().take(*index).any(|other| other == *key))
                .map(|(_, key)| key);
        }
        let mut seen = HashSet::with_capacity(self.0.len());
        keys.find(|key| !seen.insert(*key))
    }
}

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries::default())
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<Self, A::Error> {
        while let Some((Text(key), value)) = access.next_entry::<_, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(self)
    }
}

/// A body as text, without a byte-order mark or the space around it.
pub(super) fn text_of(body: &[u8]) -> Result<&str, Problem> {
    let text = str::from_utf8(body).map_err(|_| Problem::new(Code::InvalidBody, "the body is not UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').trim_ascii())
}

pub(super) fn well_formed<'a>(json: &'a str, what: &str) -> Result<&'a str, Problem> {
    serde_json::from_str::<&RawValue>(json).map(RawValue::get).map_err(|error| malformed(what, &error))
}

fn malformed(what: &str, error: &serde_json::Error) -> Problem {
    Problem::new(Code::InvalidBody, format!("{what} is not valid JSON: {error}"))
}

/// The content of a JSON string.
pub(super) fn string(json: &str) -> Option<Cow<'_, str>> {
    serde_json::from_str(json).ok().map(|Text(text)| text)
}

/// The value under a path of keys, unless it is absent or null.
pub(super) fn at<'a>(json: &'a str, path: &[String]) -> Option<&'a str> {
    let found = path.iter().try_fold(json, |json, key| serde_json::from_str::<Entries>(json).ok()?.get(key));
    found.filter(|json| *json != "null")
}

/// Equal for values that GraphQL can take for the same: `7`, `7.0`, `"7"`, `"\u0037"` and `[7]`, or one object with
/// its keys in another order. The value must have passed the check on depth.
pub(in crate::gateway) fn canonical(json: &str) -> Cow<'_, str> {
    let each = |json: &RawValue| canonical(json.get()).into_owned();
    match json.as_bytes().first() {
        Some(b'"') => string(json).unwrap_or(json.into()),
        Some(b'[') => match &serde_json::from_str::<Vec<&RawValue>>(json).unwrap_or_default()[..] {
            [only] => canonical(only.get()),
            items => {
                items.iter().map(|item| measured(&each(item))).fold("[".to_owned(), |all, item| all + &item).into()
            }
        },
        Some(b'{') => {
            let entries: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
            entries
                .iter()
                .fold("{".to_owned(), |all, (key, value)| all + &measured(key) + &measured(&each(value)))
                .into()
        }
        _ if json.contains(['.', 'e', 'E']) || json == "-0" => json
            .parse::<f64>()
            .map_or(json.into(), |number| format!("{:?}", number + 0.0).trim_end_matches(".0").to_owned().into()),
        _ => json.into(),
    }
}

/// With its length in front, so that parts cannot run together.
fn measured(text: &str) -> String {
    format!("{}:{text}", text.len())
}
