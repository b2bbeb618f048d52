//! JSON from a caller, checked and split into members without being rewritten.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::de::IgnoredAny;

use crate::json::{self, Reader};
use crate::problem::{Code, Problem};

/// Up to this many keys, comparing each pair is faster than hashing.
const FEW_KEYS: usize = 16;

/// An object's members, in order. No key is repeated.
#[derive(Default)]
pub(super) struct Entries<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Entries<'a> {
    /// `what` names the text in messages.
    pub fn parse(json: &'a str, what: &str) -> Result<Self, Problem> {
        if !json.trim_ascii_start().starts_with('{') {
            well_formed(json, what)?;
            return Err(Problem::new(Code::InvalidBody, format!("{what} must be a JSON object")));
        }
        let entries = Self::split(json).ok_or_else(|| malformed(json, what))?;
        match entries.repeated_key() {
            Some(key) => Err(Problem::parameter(Code::InvalidParameter, key, "is given twice")),
            None => Ok(entries),
        }
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, json)| *json)
    }

    fn split(json: &'a str) -> Option<Self> {
        let mut reader = Reader::new(json.as_bytes());
        let mut entries = Vec::new();
        reader.for_each_entry(|reader| {
            entries.push((reader.text_key()?, reader.value_in(json)?));
            Some(())
        })?;
        reader.is_at_end().then_some(Self(entries))
    }

    fn repeated_key(&self) -> Option<&str> {
        let mut keys = self.0.iter().map(|(key, _)| &**key).enumerate();
        let repeated = if self.0.len() <= FEW_KEYS {
            keys.find(|(index, key)| self.0[..*index].iter().any(|(earlier, _)| earlier == key))
        } else {
            let mut seen = HashSet::with_capacity(self.0.len());
            keys.find(|(_, key)| !seen.insert(*key))
        };
        repeated.map(|(_, key)| key)
    }
}

/// A body as text, without a byte-order mark or the space around it.
pub(super) fn text_of(body: &[u8]) -> Result<&str, Problem> {
    let text =
        simdutf8::basic::from_utf8(body).map_err(|_| Problem::new(Code::InvalidBody, "the body is not UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').trim_ascii())
}

pub(super) fn well_formed<'a>(json: &'a str, what: &str) -> Result<&'a str, Problem> {
    if json::is_well_formed(json.as_bytes()) { Ok(json) } else { Err(malformed(json, what)) }
}

/// Reads the text again, with a parser that says where it goes wrong.
pub(super) fn malformed(json: &str, what: &str) -> Problem {
    let cause = match serde_json::from_str::<IgnoredAny>(json) {
        Err(error) => with_column_in_characters(&error, json),
        // This is the one fault that serde_json passes over when it only skips a text.
        Ok(_) => "a key holds half of a surrogate pair".into(),
    };
    Problem::new(Code::InvalidBody, format!("{what} is not valid JSON: {cause}"))
}

/// serde_json counts a column in bytes, but editors count characters.
fn with_column_in_characters(error: &serde_json::Error, json: &str) -> String {
    let message = error.to_string();
    let Some((before_column, _)) = message.rsplit_once(" column ") else { return message };
    let line = json.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let column = line.char_indices().take_while(|(offset, _)| *offset < error.column()).count();
    format!("{before_column} column {column}")
}

#[cfg(test)]
mod tests {
    use super::Entries;

    #[test]
    fn a_bad_object_is_refused_with_its_cause() {
        for (json, cause) in [
            (r#"{"a":1,"\u0061":2}"#, "`a` is given twice"),
            (r#"{"\ud83d":1}"#, "half of a surrogate pair"),
            (r#"{"a":1} x"#, "trailing characters"),
            ("{\n\"ééé\": x}", "at line 2 column 8"),
            ("[1]", "must be a JSON object"),
        ] {
            let problem = Entries::parse(json, "the body").err().unwrap();
            assert!(problem.detail.contains(cause), "{json}: {problem}");
        }
    }
}
