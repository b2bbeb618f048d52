//! One spelling for each value, so that a caller cannot get a fresh counter by spelling a parameter another way.

use std::borrow::Cow;

use crate::json::{self, Reader};

/// The result is equal for values that GraphQL can take for the same: `7`, `7.0`, `"7"`, `"\u0037"` and `[7]`, or one
/// object with its keys in another order. The value must have passed the check on depth.
pub(super) fn canonical(json: &str) -> Cow<'_, str> {
    match json.as_bytes().first() {
        Some(b'"') => json::string(json).unwrap_or(json.into()),
        Some(b'[' | b'{') => read_canonical(&mut Reader::new(json.as_bytes())).unwrap_or(json.into()),
        _ if json.contains(['.', 'e', 'E']) || json == "-0" => json.parse().map_or(json.into(), canonical_float),
        _ => json.into(),
    }
}

fn canonical_float<'a>(number: f64) -> Cow<'a, str> {
    // Adding zero turns -0 into 0.
    let text = format!("{:?}", number + 0.0);
    text.trim_end_matches(".0").to_owned().into()
}

fn read_canonical<'a>(reader: &mut Reader<'a>) -> Option<Cow<'a, str>> {
    let opening = reader.peek()?;
    if !matches!(opening, b'[' | b'{') {
        return str::from_utf8(reader.value()?).ok().map(canonical);
    }
    let mut entries = Vec::new();
    reader.for_each_entry(|reader| {
        let key = if opening == b'{' { reader.key()? } else { Cow::default() };
        entries.push((key, read_canonical(reader)?));
        Some(())
    })?;
    // GraphQL takes one value for a list of one.
    if opening == b'[' && entries.len() == 1 {
        return entries.pop().map(|(_, only)| only);
    }
    entries.sort_by(|(one, _), (other, _)| one.cmp(other));
    let mut text = String::new();
    for (key, value) in &entries {
        // Each part has its length in front, so that parts cannot run together.
        let key = String::from_utf8_lossy(key);
        text += &format!("{}:{key}{}:{value}", key.len(), value.len());
    }
    text.push(if opening == b'[' { ']' } else { '}' });
    Some(text.into())
}

#[cfg(test)]
mod tests {
    use super::canonical;

    #[test]
    fn spellings_of_one_value_are_equal_and_other_values_are_not() {
        for spelling in ["7.0", "70e-1", r#""7""#, r#""\u0037""#, "[[7]]"] {
            assert_eq!(canonical(spelling), "7");
        }
        assert_eq!(canonical(r#"{"a":1,"b":[2,3]}"#), canonical(r#"{"b": [2.0, 3], "a": "1"}"#));
        assert_ne!(canonical("[2,3]"), canonical("[3,2]"));
        assert_ne!(canonical(r#"["ab","c"]"#), canonical(r#"["a","bc"]"#));
    }
}
