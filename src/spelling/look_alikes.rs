//! Characters that word processors, chat programs and other keyboards put in place of plain ones. They cannot be told
//! apart on screen, so a message that only repeats the text would not help.

/// What stands before a line's comment, if it holds anything but ASCII.
fn non_ascii_code(line: &str) -> Option<&str> {
    let code = line.split(" #").next()?;
    (!code.is_ascii() && !code.trim_ascii_start().starts_with('#')).then_some(code)
}

/// The joiners U+200C and U+200D are left out, because Persian and emoji are written with them.
fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}'
    )
}

/// Names the first character that has a kind. `kind_of` is given the text before it, the character and the text after it.
fn name_first(line: &str, kind_of: impl Fn(&str, char, &str) -> Option<&'static str>) -> Option<String> {
    let code = non_ascii_code(line)?;
    code.char_indices().find_map(|(index, character)| {
        let kind = kind_of(&code[..index], character, &code[index + character.len_utf8()..])?;
        Some(format!("{kind}, U+{:04X}", u32::from(character)))
    })
}

/// Names the first look-alike in a line that is known to be at fault.
pub fn look_alike(line: &str) -> Option<String> {
    let is_latin = |character: char| character.is_ascii_alphabetic();
    name_first(line, |before, character, after| match character {
        '‘'..='‟' => Some("a curly quote"),
        '‐'..='―' | '−' => Some("a typographic dash"),
        '！'..='～' => Some("a full-width character"),
        'Α'..='ω' | 'Ѐ'..='џ' if before.ends_with(is_latin) || after.starts_with(is_latin) => {
            Some("a Greek or Cyrillic letter among Latin ones")
        }
        _ if is_invisible(character) => Some("an invisible character"),
        _ if character.is_whitespace() && !character.is_ascii() => Some("a no-break or other special space"),
        _ => None,
    })
}

/// Names the first character that would silently become part of a secret or a path, in a line that may well be right.
pub fn stray_character(line: &str) -> Option<String> {
    name_first(line, |before, character, _| match character {
        '‘'..='‟' if before.trim_end().ends_with([':', '[', ',', '-']) => Some("a curly quote"),
        _ => is_invisible(character).then_some("an invisible character"),
    })
}
