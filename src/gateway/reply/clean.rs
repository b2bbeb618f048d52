//! Takes out of an upstream's errors what a caller must not see. Numbers are copied, so every digit survives.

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
/// These stay whole, even if a short secret is a part of one.
const USUAL_KEYS: [&str; 10] =
    ["message", "path", "locations", "line", "column", "extensions", "code", "exception", "http", "status"];
const DEEPEST: usize = 120;

pub(super) struct Cleaned {
    pub json: String,
    /// Whether anything had to be removed.
    pub lost_something: bool,
}

/// `json` must be well formed. `None` if it is nested too deep.
pub(super) fn clean(json: &[u8], secrets: &[String]) -> Option<Cleaned> {
    let mut cleaned = Cleaned { json: String::with_capacity(json.len()), lost_something: false };
    cleaned.copy(&mut Reader::new(json), secrets, 0).map(|()| cleaned)
}

impl Cleaned {
    fn copy(&mut self, reader: &mut Reader, secrets: &[String], depth: usize) -> Option<()> {
        let (open, close) = match reader.peek()? {
            b'{' => ('{', b'}'),
            b'[' => ('[', b']'),
            b'"' => {
                self.add_string(unquote(reader.value()?)?, secrets);
                return Some(());
            }
            _ => return str::from_utf8(reader.value()?).ok().map(|literal| self.json.push_str(literal)),
        };
        self.json.push(open);
        let mut more = reader.open(close).filter(|_| depth < DEEPEST)?;
        while more {
            let key = if close == b'}' { Some(String::from_utf8(reader.key()?.into_owned()).ok()?) } else { None };
            if key.as_deref().is_some_and(is_internal) {
                self.lost_something = reader.value().is_some();
            } else {
                self.json.extend((!self.json.ends_with(open)).then_some(','));
                if let Some(key) = key {
                    let secrets = if USUAL_KEYS.contains(&&*key) { &[] } else { secrets };
                    self.add_string(key, secrets);
                    self.json.push(':');
                }
                self.copy(reader, secrets, depth + 1)?;
            }
            more = reader.more(close)?;
        }
        self.json.push(close.into());
        Some(())
    }

    fn add_string(&mut self, mut text: String, secrets: &[String]) {
        for secret in secrets {
            if text.contains(secret) {
                (text, self.lost_something) = (text.replace(secret, "[hidden]"), true);
            }
        }
        push_string(&text, &mut self.json);
    }
}

fn is_internal(key: &str) -> bool {
    INTERNAL_KEYS.iter().any(|internal| key.eq_ignore_ascii_case(internal))
}

#[cfg(test)]
mod tests {
    use super::clean;

    #[test]
    fn keeps_all_but_traces_and_secrets() {
        let json = br#"[ {"Stack": [1], "a": [1.10, 1e999, "\ud83d"], "trace": {}, "b": {"internal": 1}, "c": "at h\u0075sh"} ]"#;
        let cleaned = clean(json, &["hush".into()]).unwrap();
        assert_eq!(cleaned.json, "[{\"a\":[1.10,1e999,\"\u{fffd}\"],\"b\":{},\"c\":\"at [hidden]\"}]");
        assert!(cleaned.lost_something);
        let keys =
            clean(br#"{"code": 1, "\ud83d": 2, "10.0.0.1:80": 3}"#, &["code".into(), "10.0.0.1".into()]).unwrap();
        assert_eq!(keys.json, "{\"code\":1,\"\u{fffd}\":2,\"[hidden]:80\":3}");
        assert!(!clean(br#"{"a": [null, true]}"#, &["hush".into()]).unwrap().lost_something);
        assert!(clean(format!("{}{}", "[".repeat(9999), "]".repeat(9999)).as_bytes(), &[]).is_none());
    }
}
