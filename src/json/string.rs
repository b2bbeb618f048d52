//! Converts between JSON strings and text.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::Visitor;

/// The content of well-formed JSON, if it is a string of whole characters.
pub fn string(json: &str) -> Option<Cow<'_, str>> {
    let inside = json.strip_prefix('"')?.strip_suffix('"')?;
    if inside.contains('\\') { serde_json::from_str(json).ok().map(Cow::Owned) } else { Some(inside.into()) }
}

/// The content of a string. Half a surrogate pair, which JavaScript can leave when it cuts text, becomes U+FFFD.
pub fn unquote(quoted: &[u8]) -> Option<String> {
    serde_json::Deserializer::from_slice(quoted).deserialize_bytes(LossyText).ok()
}

/// Appends `text` as a JSON string.
pub fn push_string(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\0'..' ' => out.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => out.push(character),
        }
    }
    out.push('"');
}

/// serde_json accepts half a surrogate pair only in a byte string, where it writes it as three invalid bytes.
struct LossyText;

impl Visitor<'_> for LossyText {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(match String::from_utf8_lossy(bytes) {
            Cow::Borrowed(valid) => valid.to_owned(),
            Cow::Owned(mended) => mended.replace("\u{fffd}\u{fffd}\u{fffd}", "\u{fffd}"),
        })
    }
}
