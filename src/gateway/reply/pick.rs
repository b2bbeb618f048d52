//! Finds several parts of a JSON text in one pass, which also proves that the text is whole. Nothing is copied.

use smallvec::SmallVec;

use crate::json::Reader;

/// A top-level key, and the keys and list indexes under it.
pub(super) type Path<'p> = (&'p str, &'p [String]);

/// The JSON at each path. `None` if the text is not JSON.
pub(super) fn pick<'j, const N: usize>(json: &'j [u8], paths: [Option<Path>; N]) -> Option<[Option<&'j [u8]>; N]> {
    let (mut found, mut reader) = ([None; N], Reader::new(json));
    let wanted: Wanted = paths.iter().enumerate().filter_map(|(slot, path)| Some((slot, (*path)?))).collect();
    walk(&mut reader, &wanted, &mut found)?;
    reader.peek().is_none().then_some(found)
}

/// Paths that go on into the next value, each with its place in the result.
type Wanted<'p> = SmallVec<[(usize, Path<'p>); 4]>;

/// Recurses only as deep as the paths go.
fn walk<'j>(reader: &mut Reader<'j>, wanted: &Wanted, found: &mut [Option<&'j [u8]>]) -> Option<()> {
    let close = match reader.peek()? {
        b'{' if !wanted.is_empty() => b'}',
        b'[' if !wanted.is_empty() => b']',
        _ => return reader.checked_value().map(drop),
    };
    let (mut more, mut index, mut digits) = (reader.open(close)?, 0_usize, itoa::Buffer::new());
    while more {
        let key = if close == b'}' { reader.key()? } else { digits.format(index).as_bytes().into() };
        let here = wanted.iter().filter(|(_, (next, _))| next.as_bytes() == &*key);
        let deeper = here.clone().filter_map(|(slot, (_, rest))| Some((*slot, (rest.first()?.as_str(), &rest[1..]))));
        let start = reader.rest();
        walk(reader, &deeper.collect(), found)?;
        for (slot, _) in here.filter(|(_, (_, rest))| rest.is_empty()) {
            found[*slot] = Some(start[..start.len() - reader.rest().len()].trim_ascii());
        }
        (more, index) = (reader.more(close)?, index + 1);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::pick;

    #[test]
    fn finds_nested_and_overlapping_parts_byte_for_byte() {
        let path = |dotted: &str| dotted.split('.').map(str::to_owned).collect::<Vec<_>>();
        let (a, inner, text, lost) = (path("a"), path("a.b.1"), path("s"), path("n.x"));
        let json = r#" {"d\u0061ta": {"a": {"b": [1, 12345678901234567890123.10]} , "n": null, "s": "x\ny"}} "#;
        let found = pick(json.as_bytes(), [&a, &inner, &text, &lost].map(|path| Some(("data", &path[..]))));
        let expected = [
            Some(r#"{"b": [1, 12345678901234567890123.10]}"#),
            Some("12345678901234567890123.10"),
            Some(r#""x\ny""#),
            None,
        ];
        assert_eq!(found, Some(expected.map(|json| json.map(str::as_bytes))));
    }

    #[test]
    fn refuses_what_is_not_whole_and_survives_any_depth() {
        let deep = format!("{{\"data\":{}", "[".repeat(1_000_000));
        for json in [
            r#"{"data":{"a":1}"#,
            r#"{"data":{"a":}}"#,
            r#"{"data":1} x"#,
            r#"{"data":1,"x":[1,]}"#,
            r#"{"data":1,}"#,
            r#"{"data":01}"#,
            "<html>",
            "",
            &deep,
        ] {
            assert_eq!(pick(json.as_bytes(), [Some(("data", &[]))]), None, "{json:.40}");
        }
        assert_eq!(pick(b"{\"data\":[\"\xff\"]}", [Some(("data", &[]))]), None);
    }
}
