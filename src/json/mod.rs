//! A cursor over JSON text, for walks that build no tree.
//!
//! serde's visitors cannot look at a value before choosing how to read it, and refuse numbers
//! that no float can hold. Every method gives `None` where the text is malformed.

mod scan;

use std::borrow::Cow;

pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(json: &'a [u8]) -> Self {
        Self { rest: json }
    }

    /// The first byte of what comes next.
    pub fn peek(&mut self) -> Option<u8> {
        self.rest = self.rest.trim_ascii_start();
        self.rest.first().copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.rest.split_off_first().is_some()
    }

    /// Enters the array or object that is next. Says whether it holds anything.
    pub fn open(&mut self, close: u8) -> Option<bool> {
        self.rest = self.rest.get(1..)?;
        Some(!self.eat(close))
    }

    /// Says whether another item follows the one just read.
    pub fn more(&mut self, close: u8) -> Option<bool> {
        if self.eat(b',') { Some(true) } else { self.eat(close).then_some(false) }
    }

    /// Reads a key, without its escapes, and the colon after it.
    pub fn key(&mut self) -> Option<Cow<'a, [u8]>> {
        if self.peek()? != b'"' {
            return None;
        }
        let (end, has_escapes) = scan::string(self.rest, 1)?;
        let quoted = self.rest.split_off(..end)?;
        let key = if has_escapes {
            Cow::Owned(unquote(quoted)?.into_bytes())
        } else {
            Cow::Borrowed(&quoted[1..quoted.len() - 1])
        };
        self.eat(b':').then_some(key)
    }

    /// Reads a key and its colon, if they are next and written in the plainest way.
    pub fn eat_key(&mut self, name: &[u8]) -> bool {
        let after = self.rest.strip_prefix(b"\"").and_then(|rest| rest.strip_prefix(name)?.strip_prefix(b"\":"));
        after.map(|rest| self.rest = rest).is_some()
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Passes over the next value, however deep, and gives its text, which is then known to be JSON.
    #[inline]
    pub fn value(&mut self) -> Option<&'a [u8]> {
        self.peek()?;
        self.rest.split_off(..scan::value(self.rest, 0)?)
    }

    /// As `value`, and the text is known to be UTF-8.
    pub fn checked_value(&mut self) -> Option<&'a [u8]> {
        self.value().filter(|json| simdutf8::basic::from_utf8(json).is_ok())
    }
}

/// The content of a string. Half a character, which JavaScript can leave when it cuts text, becomes U+FFFD.
pub fn unquote(quoted: &[u8]) -> Option<String> {
    sonic_rs::Deserializer::from_slice(quoted).utf8_lossy().deserialize().ok()
}

/// The text of one member of an object.
pub fn member<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    let mut reader = Reader::new(object.as_bytes());
    let mut more = reader.peek()? == b'{' && reader.open(b'}')?;
    while more {
        let (key, value) = (reader.key()?, reader.value()?);
        if *key == *name.as_bytes() {
            return str::from_utf8(value).ok();
        }
        more = reader.more(b'}')?;
    }
    None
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
