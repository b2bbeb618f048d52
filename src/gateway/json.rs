//! JSON, taken apart without being rewritten, so that every digit survives.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::de::IgnoredAny;

use super::problem::{Code, Problem};
use crate::json::{Reader, member};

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
        let entries = Self::split(json).ok_or_else(|| malformed(json, what))?;
        match entries.repeated_key() {
            Some(key) => Err(Problem::parameter(Code::InvalidParameter, key, "is given twice")),
            None => Ok(entries),
        }
    }

    fn split(json: &'a str) -> Option<Self> {
        let (mut reader, mut entries) = (Reader::new(json.as_bytes()), Vec::new());
        let mut more = reader.peek().filter(|first| *first == b'{').and_then(|_| reader.open(b'}'))?;
        while more {
            let key = match reader.key()? {
                Cow::Borrowed(key) => Cow::Borrowed(str::from_utf8(key).ok()?),
                Cow::Owned(key) => Cow::Owned(String::from_utf8(key).ok()?),
            };
            let (length, end) = (reader.value()?.len(), json.len() - reader.rest().len());
            entries.push((key, json.get(end - length..end)?));
            more = reader.more(b'}')?;
        }
        reader.peek().is_none().then_some(Self(entries))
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

/// A body as text, without a byte-order mark or the space around it.
pub(super) fn text_of(body: &[u8]) -> Result<&str, Problem> {
    let text = str::from_utf8(body).map_err(|_| Problem::new(Code::InvalidBody, "the body is not UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').trim_ascii())
}

pub(super) fn well_formed<'a>(json: &'a str, what: &str) -> Result<&'a str, Problem> {
    let mut reader = Reader::new(json.as_bytes());
    reader.value().filter(|_| reader.peek().is_none()).map(|_| json).ok_or_else(|| malformed(json, what))
}

/// Reads the text again, with a parser that says where it goes wrong.
fn malformed(json: &str, what: &str) -> Problem {
    let cause = serde_json::from_str::<IgnoredAny>(json).err().map(|error| format!(": {error}")).unwrap_or_default();
    Problem::new(Code::InvalidBody, format!("{what} is not valid JSON{cause}"))
}

/// The content of well-formed JSON, if it is a string.
pub(super) fn string(json: &str) -> Option<Cow<'_, str>> {
    let inside = json.strip_prefix('"')?.strip_suffix('"')?;
    if inside.contains('\\') { serde_json::from_str(json).ok().map(Cow::Owned) } else { Some(inside.into()) }
}

/// The value under a path of keys, unless it is absent or null.
pub(super) fn at<'a>(json: &'a str, path: &[impl AsRef<str>]) -> Option<&'a str> {
    let found = path.iter().try_fold(json, |json, key| member(json, key.as_ref()));
    found.filter(|json| *json != "null")
}

/// Equal for values that GraphQL can take for the same: `7`, `7.0`, `"7"`, `"\u0037"` and `[7]`, or one object with
/// its keys in another order. The value must have passed the check on depth.
pub(super) fn canonical(json: &str) -> Cow<'_, str> {
    match json.as_bytes().first() {
        Some(b'"') => string(json).unwrap_or(json.into()),
        Some(b'[' | b'{') => read_canonical(&mut Reader::new(json.as_bytes())).unwrap_or(json.into()),
        _ if json.contains(['.', 'e', 'E']) || json == "-0" => json
            .parse::<f64>()
            .map_or(json.into(), |number| format!("{:?}", number + 0.0).trim_end_matches(".0").to_owned().into()),
        _ => json.into(),
    }
}

fn read_canonical<'a>(reader: &mut Reader<'a>) -> Option<Cow<'a, str>> {
    let close = match reader.peek()? {
        b'[' => b']',
        b'{' => b'}',
        _ => return str::from_utf8(reader.value()?).ok().map(canonical),
    };
    let (mut parts, mut more) = (Vec::new(), reader.open(close)?);
    while more {
        let key = if close == b'}' { reader.key()? } else { Cow::default() };
        parts.push((key, read_canonical(reader)?));
        more = reader.more(close)?;
    }
    if close == b']' && parts.len() == 1 {
        return parts.pop().map(|(_, only)| only);
    }
    parts.sort_by(|one, other| one.0.cmp(&other.0));
    let parts = parts.iter().flat_map(|(key, value)| [measured(&String::from_utf8_lossy(key)), measured(value)]);
    Some(parts.chain([char::from(close).into()]).collect::<String>().into())
}

/// With its length in front, so that parts cannot run together.
fn measured(text: &str) -> String {
    format!("{}:{text}", text.len())
}
