//! Finds several parts of a JSON value in one pass, which also proves that the value is whole. Nothing is copied.

use smallvec::SmallVec;

use crate::json::Reader;

/// Paths of keys and list indexes that go on into the next value. Each has its place in the result.
pub(super) type Wanted<'p> = SmallVec<[(usize, &'p [String]); 4]>;

/// Reads the next value, and stores the JSON at each wanted path in `found`. It recurses only as deep as the paths go.
pub(super) fn pick<'j>(reader: &mut Reader<'j>, wanted: &Wanted, found: &mut [Option<&'j [u8]>]) -> Option<&'j [u8]> {
    let opening = reader.peek()?;
    let goes_deeper = matches!(opening, b'{' | b'[') && wanted.iter().any(|(_, path)| !path.is_empty());
    let text = if goes_deeper {
        reader.text_of(|reader| pick_in_entries(reader, opening, wanted, found))?
    } else {
        reader.checked_value()?
    };
    for (place, _) in wanted.iter().filter(|(_, path)| path.is_empty()) {
        found[*place] = Some(text);
    }
    Some(text)
}

fn pick_in_entries<'j>(
    reader: &mut Reader<'j>,
    opening: u8,
    wanted: &Wanted,
    found: &mut [Option<&'j [u8]>],
) -> Option<()> {
    let mut index = 0_usize;
    let mut digits = itoa::Buffer::new();
    reader.for_each_entry(|reader| {
        let key = if opening == b'{' { reader.text_key()? } else { digits.format(index).into() };
        let through_key = wanted.iter().filter(|(_, path)| path.first().is_some_and(|first| *first == key));
        let deeper = through_key.map(|(place, path)| (*place, &path[1..])).collect();
        index += 1;
        pick(reader, &deeper, found).map(drop)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_nested_and_overlapping_parts_byte_for_byte() {
        let paths = ["a", "a.b.1", "s", "n.x"].map(|dotted| dotted.split('.').map(str::to_owned).collect::<Vec<_>>());
        let wanted = paths.iter().map(Vec::as_slice).enumerate().collect();
        let json = r#" {"\u0061": {"b": [1, 12345678901234567890123.10]} , "n": null, "s": "x\ny"} "#;
        let mut found = [None; 4];
        assert_eq!(pick(&mut Reader::new(json.as_bytes()), &wanted, &mut found), Some(json.trim().as_bytes()));
        let expected = [
            Some(r#"{"b": [1, 12345678901234567890123.10]}"#),
            Some("12345678901234567890123.10"),
            Some(r#""x\ny""#),
            None,
        ];
        assert_eq!(found, expected.map(|json| json.map(str::as_bytes)));
    }
}
