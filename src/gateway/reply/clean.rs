//! Removes what a caller must not see from an upstream's errors and extensions: stack traces, SQL and our secrets.
//! Numbers are copied as text, so every digit survives.

use crate::json::{Reader, push_string, unquote};

/// Where Apollo, Yoga, Hasura, Hot Chocolate and graphql-php put stack traces and SQL.
const INTERNAL_KEYS: [&str; 9] = [
    "stacktrace",
    "stack_trace",
    "backtrace",
    "traceback",
    "stack",
    "trace",
    "internal",
    "originalerror",
    "debugmessage",
];
/// These keys stay whole, even if a short secret is a part of one.
const USUAL_KEYS: [&str; 10] =
    ["message", "path", "locations", "line", "column", "extensions", "code", "exception", "http", "status"];
const DEEPEST: usize = 120;

pub(super) struct Cleaned {
    pub json: String,
    /// Whether anything had to be removed.
    pub was_changed: bool,
}

/// Returns `None` if the JSON is malformed or nested too deep.
pub(super) fn clean(json: &[u8], secrets: &[String]) -> Option<Cleaned> {
    let mut cleaned = Cleaned { json: String::with_capacity(json.len()), was_changed: false };
    cleaned.copy_value(&mut Reader::new(json), secrets, 0)?;
    Some(cleaned)
}

pub(super) fn is_internal(key: &str) -> bool {
    INTERNAL_KEYS.iter().any(|internal| key.eq_ignore_ascii_case(internal))
}

impl Cleaned {
    fn copy_value(&mut self, reader: &mut Reader, secrets: &[String], depth: usize) -> Option<()> {
        match reader.peek()? {
            b'{' | b'[' if depth == DEEPEST => return None,
            b'{' => {
                self.json.push('{');
                reader.for_each_entry(|reader| self.copy_member(reader, secrets, depth + 1))?;
                self.json.push('}');
            }
            b'[' => {
                self.json.push('[');
                reader.for_each_entry(|reader| {
                    self.separate();
                    self.copy_value(reader, secrets, depth + 1)
                })?;
                self.json.push(']');
            }
            b'"' => self.add_string(unquote(reader.value()?)?, secrets),
            _ => self.json.push_str(str::from_utf8(reader.value()?).ok()?),
        }
        Some(())
    }

    fn copy_member(&mut self, reader: &mut Reader, secrets: &[String], depth: usize) -> Option<()> {
        let key = reader.lossy_key()?;
        if is_internal(&key) {
            self.was_changed = true;
            return reader.value().map(drop);
        }
        self.separate();
        let secrets_in_key = if USUAL_KEYS.contains(&&*key) { &[] } else { secrets };
        self.add_string(key, secrets_in_key);
        self.json.push(':');
        self.copy_value(reader, secrets, depth)
    }

    /// Adds the comma that goes before every entry but the first.
    fn separate(&mut self) {
        if !self.json.ends_with(['{', '[']) {
            self.json.push(',');
        }
    }

    fn add_string(&mut self, mut text: String, secrets: &[String]) {
        for secret in secrets {
            if text.contains(secret) {
                text = hide(&text, secret);
                self.was_changed = true;
            }
        }
        push_string(&text, &mut self.json);
    }
}

/// A secret that ends in a dot is the start of the tokens that the gateway signs. The rest of such a token goes too.
fn hide(text: &str, secret: &str) -> String {
    let is_in_token =
        |letter: char| secret.ends_with('.') && (letter.is_ascii_alphanumeric() || "-_.".contains(letter));
    let mut parts = text.split(secret);
    let mut hidden = parts.next().unwrap_or_default().to_owned();
    for after in parts {
        hidden.push_str("[hidden]");
        hidden.push_str(after.trim_start_matches(is_in_token));
    }
    hidden
}

#[cfg(test)]
mod tests {
    use super::clean;

    #[test]
    fn keeps_all_but_traces_and_secrets() {
        let json = br#"[ {"Stack": [1], "a": [1.10, 1e999, "\ud83d"], "trace": {}, "b": {"internal": 1}, "c": "at h\u0075sh"} ]"#;
        let cleaned = clean(json, &["hush".into()]).unwrap();
        assert_eq!(cleaned.json, "[{\"a\":[1.10,1e999,\"\u{fffd}\"],\"b\":{},\"c\":\"at [hidden]\"}]");
        assert!(cleaned.was_changed);
        let keys =
            clean(br#"{"code": 1, "\ud83d": 2, "10.0.0.1:80": 3}"#, &["code".into(), "10.0.0.1".into()]).unwrap();
        assert_eq!(keys.json, "{\"code\":1,\"\u{fffd}\":2,\"[hidden]:80\":3}");
        assert!(!clean(br#"{"a": [null, true]}"#, &["hush".into()]).unwrap().was_changed);
        assert!(clean(format!("{}{}", "[".repeat(9999), "]".repeat(9999)).as_bytes(), &[]).is_none());
    }
}
