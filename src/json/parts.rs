//! The parts of a JSON text that is already known to be well formed. Each part is a slice of that text.

use std::borrow::Cow;

use super::Reader;

/// The members of an object, in order. Any other value has none.
pub fn members(object: &str) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
    entries(object, b'{', b'}', move |reader| Some((reader.text_key()?, reader.value_in(object)?)))
}

/// The items of a list, in order. Any other value has none.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    entries(list, b'[', b']', move |reader| reader.value_in(list))
}

/// The first member of an object that has this name.
pub fn member<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    members(object).find(|(key, _)| key == name).map(|(_, value)| value)
}

/// The value under a path of keys, unless it is absent or null.
pub fn at<'a>(json: &'a str, path: &[impl AsRef<str>]) -> Option<&'a str> {
    let found = path.iter().try_fold(json, |json, key| member(json, key.as_ref()));
    found.filter(|json| *json != "null")
}

fn entries<'a, T>(
    json: &'a str,
    open: u8,
    close: u8,
    mut read: impl FnMut(&mut Reader<'a>) -> Option<T>,
) -> impl Iterator<Item = T> {
    let mut reader = Reader::new(json.as_bytes());
    let mut has_more = reader.peek() == Some(open) && reader.open(close) == Some(true);
    std::iter::from_fn(move || {
        let entry = if has_more { read(&mut reader) } else { None };
        has_more = entry.is_some() && reader.more(close) == Some(true);
        entry
    })
}

#[cfg(test)]
mod tests {
    use super::{at, items, members};

    #[test]
    fn parts_are_slices_of_the_text() {
        let json = r#" { "\u0061" : [ 1.10 , "é", {} ], "b": {"c": null, "d": 1e999} } "#;
        let found: Vec<_> = members(json).collect();
        assert_eq!(found[0], ("a".into(), r#"[ 1.10 , "é", {} ]"#));
        assert_eq!(items(found[0].1).collect::<Vec<_>>(), ["1.10", r#""é""#, "{}"]);
        assert_eq!([at(json, &["b", "d"]), at(json, &["b", "c"]), at(json, &["a", "0"])], [Some("1e999"), None, None]);
        assert_eq!(members("[1]").count() + items("{}").count() + items("[ ]").count(), 0);
    }
}
