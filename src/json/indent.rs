//! Lays JSON out for people to read.

use super::{items, members, push_string};

/// Indents well-formed JSON by two spaces. Numbers and string values stay as they were written.
pub fn indented(json: &str) -> String {
    let mut out = String::with_capacity(json.len() * 2);
    write(json.trim(), 0, &mut out);
    out
}

fn write(json: &str, depth: usize, out: &mut String) {
    if !json.starts_with(['{', '[']) {
        return out.push_str(json);
    }
    let keyed = members(json).map(|(key, value)| (Some(key), value));
    let mut entries = keyed.chain(items(json).map(|item| (None, item))).peekable();
    out.push_str(&json[..1]);
    while let Some((key, value)) = entries.next() {
        start_line(depth + 1, out);
        if let Some(key) = key {
            push_string(&key, out);
            out.push_str(": ");
        }
        write(value, depth + 1, out);
        if entries.peek().is_some() {
            out.push(',');
        } else {
            start_line(depth, out);
        }
    }
    out.push_str(&json[json.len() - 1..]);
}

fn start_line(depth: usize, out: &mut String) {
    out.push('\n');
    out.extend(std::iter::repeat_n("  ", depth));
}

#[cfg(test)]
mod tests {
    #[test]
    fn indents_as_serde_json_does_and_keeps_every_digit() {
        let value = serde_json::json!({ "a": [1, { "b": null }, []], "c\"": {}, "d": "x\ny" });
        assert_eq!(super::indented(&value.to_string()), serde_json::to_string_pretty(&value).unwrap());
        assert_eq!(super::indented("[12345678901234567890123.10]"), "[\n  12345678901234567890123.10\n]");
    }
}
