//! Finds where a JSON value ends, and proves on the way that it is well formed. Each function takes a position in the
//! text and returns the position after what it read. No function checks the encoding.
//!
//! This is most of the work for a large reply. Replies consist of short strings, which this scanner reads in two
//! thirds of the time that the fastest library takes. A seeded test and a fuzz target compare it with serde_json.

use smallvec::SmallVec;

/// A word with `byte` in each of its eight places.
const fn each(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

#[inline(always)]
pub fn value(json: &[u8], at: usize) -> Option<usize> {
    match token(json, at)? {
        (opening @ (b'{' | b'['), after) => container(json, after, opening),
        (first, after) => scalar(json, after, first),
    }
}

/// `at` is after the `opening` bracket. The function does not recurse, so no depth overflows the stack.
fn container(json: &[u8], mut at: usize, mut opening: u8) -> Option<usize> {
    let mut enclosing = SmallVec::<[u8; 32]>::new();
    let mut is_first_entry = true;
    // In ASCII, each closing bracket comes two places after its opening bracket.
    let closes = |byte: u8, opening: u8| byte == opening + 2;
    loop {
        let mut byte;
        (byte, at) = token(json, at)?;
        let is_empty = is_first_entry && closes(byte, opening);
        if !is_empty {
            if opening == b'{' {
                let key_start = exactly(b'"', (byte, at))?;
                let (key_end, _) = string(json, key_start)?;
                let value_start = exactly(b':', token(json, key_end)?)?;
                (byte, at) = token(json, value_start)?;
            }
            if matches!(byte, b'{' | b'[') {
                enclosing.push(opening);
                opening = byte;
                is_first_entry = true;
                continue;
            }
            let value_end = scalar(json, at, byte)?;
            (byte, at) = token(json, value_end)?;
        }
        while byte != b',' {
            if !closes(byte, opening) {
                return None;
            }
            let Some(outer) = enclosing.pop() else { return Some(at) };
            opening = outer;
            (byte, at) = token(json, at)?;
        }
        is_first_entry = false;
    }
}

/// The next byte that is not white space.
#[inline(always)]
fn token(json: &[u8], mut at: usize) -> Option<(u8, usize)> {
    loop {
        let byte = *json.get(at)?;
        at += 1;
        if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
            return Some((byte, at));
        }
    }
}

fn exactly(wanted: u8, (byte, after): (u8, usize)) -> Option<usize> {
    (byte == wanted).then_some(after)
}

/// `at` is after the `first` byte.
#[inline(always)]
fn scalar(json: &[u8], at: usize, first: u8) -> Option<usize> {
    let word = |rest: &[u8]| json[at..].starts_with(rest).then_some(at + rest.len());
    match first {
        b'"' => Some(string(json, at)?.0),
        b'n' => word(b"ull"),
        b't' => word(b"rue"),
        b'f' => word(b"alse"),
        b'-' => unsigned_number(json, at),
        _ => unsigned_number(json, at - 1),
    }
}

fn unsigned_number(json: &[u8], at: usize) -> Option<usize> {
    let is = |at: usize, bytes: &[u8]| json.get(at).is_some_and(|byte| bytes.contains(byte));
    let digits = |at: usize| match json[at..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
        0 => None,
        count => Some(at + count),
    };
    let mut at = if is(at, b"0") { at + 1 } else { digits(at)? };
    if is(at, b".") {
        at = digits(at + 1)?;
    }
    if is(at, b"eE") {
        at = digits(if is(at + 1, b"+-") { at + 2 } else { at + 1 })?;
    }
    Some(at)
}

/// `at` is after the opening quote. Also says whether the string has escapes.
#[inline(always)]
pub fn string(json: &[u8], mut at: usize) -> Option<(usize, bool)> {
    let mut has_escapes = false;
    loop {
        at = past_plain_words(json, at);
        match *json.get(at)? {
            b'"' => return Some((at + 1, has_escapes)),
            b'\\' => {
                at = escape(json, at + 1)?;
                has_escapes = true;
            }
            ..b' ' => return None,
            _ => at += 1,
        }
    }
}

/// Goes eight bytes at a time to the first quote, backslash or control character, or to near the end of the text.
#[inline(always)]
fn past_plain_words(json: &[u8], mut at: usize) -> usize {
    while let Some(bytes) = json.get(at..at + 8) {
        let word = u64::from_le_bytes(bytes.try_into().expect("they are eight"));
        // A byte gains its high bit when a subtraction borrows. With one bit flipped, a quote is next to the controls.
        let quotes_and_controls = (word ^ each(b'"' ^ b' ')).wrapping_sub(each(b' ' + 1));
        let backslashes = (word ^ each(b'\\')).wrapping_sub(each(1));
        let found = (quotes_and_controls | backslashes) & !word & each(0x80);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at
}

fn escape(json: &[u8], at: usize) -> Option<usize> {
    match json.get(at)? {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Some(at + 1),
        b'u' => json.get(at + 1..at + 5)?.iter().all(u8::is_ascii_hexdigit).then_some(at + 5),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    #[test]
    fn agrees_with_serde_json_on_damaged_texts() {
        let whole = r#"{"a": [1, -0.5e+3, 10E2, true, false, null, {}, [ ], [[0]]], "long enough é 一 key": {"b":"x\"\\\/\u00e9\ud83d ! #"}}"#;
        let mut random = fastrand::Rng::with_seed(7);
        let mut well_formed = 0;
        let telling = b"\"\\{}[],:0-+.eEu \t\n\r\x0c\x00\x1f\x7f\xa2\xdc";
        for _ in 0..100_000 {
            let mut json = whole.as_bytes().to_vec();
            for _ in 0..random.usize(..4) {
                let at = random.usize(..=json.len());
                let byte = if random.bool() { *random.choice(telling).unwrap() } else { random.u8(..) };
                match random.u8(..8) {
                    0 => json.truncate(at),
                    1 => drop(json.drain(..at)),
                    _ => drop(json.splice(at..json.len().min(at + random.usize(..3)), random.bool().then_some(byte))),
                }
            }
            let ours = crate::json::is_well_formed(&json);
            assert_eq!(ours, serde_json::from_slice::<IgnoredAny>(&json).is_ok(), "{}", json.escape_ascii());
            well_formed += usize::from(ours);
        }
        assert!((20_000..80_000).contains(&well_formed), "{well_formed}");
    }
}
