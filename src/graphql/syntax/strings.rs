//! The text that a string token stands for. The lexer has already checked its escapes.

use super::lines;

pub fn decode(token: &str) -> String {
    match token.strip_prefix(r#"""""#).and_then(|rest| rest.strip_suffix(r#"""""#)) {
        Some(block) => dedent(&block.replace(r#"\""""#, r#"""""#)),
        None => unescape(&token[1..token.len() - 1]),
    }
}

/// <https://spec.graphql.org/September2025/#BlockStringValue()>
fn dedent(block: &str) -> String {
    let indent_of = |line: &str| line.bytes().position(|byte| !matches!(byte, b' ' | b'\t'));
    let indent = lines(block).skip(1).filter_map(indent_of).min().unwrap_or(0);
    let mut kept: Vec<&str> = lines(block)
        .enumerate()
        .map(|(index, line)| if index == 0 { line } else { line.get(indent..).unwrap_or("") })
        .skip_while(|line| indent_of(line).is_none())
        .collect();
    while kept.pop_if(|line| indent_of(line).is_none()).is_some() {}
    kept.join("\n")
}

fn unescape(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some((plain, escape)) = rest.split_once('\\') {
        text.push_str(plain);
        let (character, after) = escaped(escape).unwrap_or((char::REPLACEMENT_CHARACTER, escape));
        text.push(character);
        rest = after;
    }
    text + rest
}

/// The character whose escape starts `text`, just past the backslash, and what follows it.
fn escaped(text: &str) -> Option<(char, &str)> {
    let (letter, rest) = text.split_at_checked(1)?;
    let character = match letter {
        "b" => '\u{8}',
        "f" => '\u{c}',
        "n" => '\n',
        "r" => '\r',
        "t" => '\t',
        "u" => {
            let (lead, rest) = code_point(rest)?;
            if let Some(character) = char::from_u32(lead) {
                return Some((character, rest));
            }
            let (trail, rest) = code_point(rest.strip_prefix("\\u")?)?;
            let pair = [u16::try_from(lead).ok()?, u16::try_from(trail).ok()?];
            return Some((char::decode_utf16(pair).next()?.ok()?, rest));
        }
        _ => letter.chars().next()?,
    };
    Some((character, rest))
}

fn code_point(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = match text.strip_prefix('{') {
        Some(braced) => braced.split_once('}')?,
        None => text.split_at_checked(4)?,
    };
    Some((u32::from_str_radix(digits, 16).ok()?, rest))
}
