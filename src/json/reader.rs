//! A cursor for walks that visit nested values in one pass.

use std::borrow::Cow;

use super::{scan, unquote};

/// Every method that returns an `Option` gives `None` where the text is malformed.
///
/// The small methods are always inlined, because a walk over many small objects spends most of its time in them.
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(json: &'a [u8]) -> Self {
        Self { rest: json }
    }

    /// The text that has not been read yet.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Skips white space, and returns the first byte of what comes next.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        while let [b' ' | b'\n' | b'\r' | b'\t', rest @ ..] = self.rest {
            self.rest = rest;
        }
        self.rest.first().copied()
    }

    pub fn is_at_end(&mut self) -> bool {
        self.peek().is_none()
    }

    /// Passes over the next value, however deep, and returns its text, which is then known to be JSON.
    #[inline(always)]
    pub fn value(&mut self) -> Option<&'a [u8]> {
        self.peek()?;
        let end = scan::value(self.rest, 0)?;
        self.rest.split_off(..end)
    }

    /// Like `value`, and also checks that the text is UTF-8.
    pub fn checked_value(&mut self) -> Option<&'a [u8]> {
        self.value().filter(|json| simdutf8::basic::from_utf8(json).is_ok())
    }

    /// Like `value`, for a reader of `whole`. The result is a slice of `whole`, so its encoding needs no second check.
    pub fn value_in(&mut self, whole: &'a str) -> Option<&'a str> {
        let length = self.value()?.len();
        let end = whole.len() - self.rest.len();
        whole.get(end - length..end)
    }

    /// Runs `read`, and returns the text that it passed over.
    pub fn text_of(&mut self, read: impl FnOnce(&mut Self) -> Option<()>) -> Option<&'a [u8]> {
        self.peek()?;
        let start = self.rest;
        read(self)?;
        Some(&start[..start.len() - self.rest.len()])
    }

    /// Reads the list or object that comes next. `visit` must read one item, or one key and its value.
    #[inline]
    pub fn for_each_entry(&mut self, mut visit: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        let close = match self.peek()? {
            b'{' => b'}',
            b'[' => b']',
            _ => return None,
        };
        let mut has_more = self.open(close)?;
        while has_more {
            visit(self)?;
            has_more = self.more(close)?;
        }
        Some(())
    }

    /// Reads the object that comes next. `visit` is given each key, and must read its value.
    #[inline]
    pub fn for_each_member(&mut self, mut visit: impl FnMut(&mut Self, Cow<'a, [u8]>) -> Option<()>) -> Option<()> {
        if self.peek()? != b'{' {
            return None;
        }
        self.for_each_entry(|reader| {
            let key = reader.key()?;
            visit(reader, key)
        })
    }

    /// Reads a key, without its escapes, and the colon after it. A key with half a surrogate pair is malformed.
    #[inline(always)]
    pub fn key(&mut self) -> Option<Cow<'a, [u8]>> {
        let (quoted, has_escapes) = self.quoted_key()?;
        if has_escapes {
            unescape_key(quoted).map(Cow::Owned)
        } else {
            Some(Cow::Borrowed(&quoted[1..quoted.len() - 1]))
        }
    }

    /// Like `key`, and also checks that the key is UTF-8.
    pub fn text_key(&mut self) -> Option<Cow<'a, str>> {
        match self.key()? {
            Cow::Borrowed(key) => str::from_utf8(key).ok().map(Cow::Borrowed),
            Cow::Owned(key) => String::from_utf8(key).ok().map(Cow::Owned),
        }
    }

    /// Like `key`, but half a surrogate pair becomes U+FFFD.
    pub fn lossy_key(&mut self) -> Option<String> {
        unquote(self.quoted_key()?.0)
    }

    /// Reads a key and its colon, if they come next and are written with no escape or space.
    #[inline(always)]
    pub fn eat_key(&mut self, name: &[u8]) -> bool {
        let after = self.rest.strip_prefix(b"\"").and_then(|rest| rest.strip_prefix(name)?.strip_prefix(b"\":"));
        if let Some(rest) = after {
            self.rest = rest;
        }
        after.is_some()
    }

    /// Enters the list or object that comes next, and says whether it holds anything.
    #[inline(always)]
    pub fn open(&mut self, close: u8) -> Option<bool> {
        self.rest = self.rest.get(1..)?;
        Some(!self.eat(close))
    }

    /// Says whether another entry follows the one just read.
    #[inline(always)]
    pub fn more(&mut self, close: u8) -> Option<bool> {
        if self.eat(b',') { Some(true) } else { self.eat(close).then_some(false) }
    }

    /// Reads a key and its colon. Returns the key with its quotes, and whether it has escapes.
    #[inline(always)]
    fn quoted_key(&mut self) -> Option<(&'a [u8], bool)> {
        if self.peek()? != b'"' {
            return None;
        }
        let (end, has_escapes) = scan::string(self.rest, 1)?;
        let quoted = self.rest.split_off(..end)?;
        self.eat(b':').then_some((quoted, has_escapes))
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.rest.split_off_first().is_some()
    }
}

#[cold]
fn unescape_key(quoted: &[u8]) -> Option<Vec<u8>> {
    serde_json::from_slice::<String>(quoted).ok().map(String::into_bytes)
}

/// Compares two keys. Keys are short, so a loop is faster than the call to `memcmp` that `==` makes.
#[inline(always)]
pub fn is_same_key(one: &[u8], other: &[u8]) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(left, right)| left == right)
}

#[cfg(test)]
mod tests {
    use super::Reader;

    #[test]
    fn a_key_with_half_a_surrogate_pair_is_malformed_unless_it_is_read_lossily() {
        assert_eq!(Reader::new(br#""\ud83d\ude00": 1"#).key().as_deref(), Some("😀".as_bytes()));
        for half in [r#""a\ud83d": 1"#, r#""a\ude00": 1"#] {
            assert_eq!(Reader::new(half.as_bytes()).key(), None);
            assert_eq!(Reader::new(half.as_bytes()).lossy_key().as_deref(), Some("a\u{fffd}"));
        }
    }

    #[test]
    fn a_walk_fails_on_a_broken_container() {
        for json in ["[1,]", "[1 2]", "[1", "[1}", "1", "[1,\x0c2]"] {
            assert_eq!(Reader::new(json.as_bytes()).for_each_entry(|reader| reader.value().map(drop)), None, "{json}");
        }
    }
}
