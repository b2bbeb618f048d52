//! Folds account names, so that a guesser gains nothing by spelling one another way.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Equal for any two names that an upstream might take for the same account. Folding too much only makes two
/// accounts share a counter.
pub fn fold_login_name(name: &str) -> String {
    // Going through upper case joins what lower case keeps apart, such as ß and ss, or the two sigmas.
    let letters = name.nfkd().flat_map(char::to_lowercase).flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    let mut folded = String::with_capacity(name.len());
    for letter in letters.nfkd().filter(|letter| !is_ignorable(*letter)) {
        match letter {
            // Letters that have no decomposition, but that database collations take for plain ones.
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' | 'ð' => folded.push('d'),
            'ħ' => folded.push('h'),
            // Collations also take katakana for hiragana.
            'ァ'..='ヶ' => folded.extend(char::from_u32(u32::from(letter) - u32::from('ァ') + u32::from('ぁ'))),
            _ => folded.push(letter),
        }
    }
    // A number is the same with a plus sign or leading zeros.
    let digits = folded.trim_start_matches('+');
    if digits.bytes().all(|byte| byte.is_ascii_digit()) { digits.trim_start_matches('0').to_owned() } else { folded }
}

fn is_ignorable(letter: char) -> bool {
    let is_invisible = matches!(
        letter,
        '\u{ad}' | '\u{61c}' | '\u{640}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff0}'..='\u{fffb}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}'
    );
    is_invisible || letter.is_whitespace() || letter.is_control() || is_combining_mark(letter)
}

#[cfg(test)]
mod tests {
    use super::fold_login_name as fold;

    #[test]
    fn look_alikes_fold_together_and_other_names_do_not() {
        for (one, other) in [
            ("Ann@Example.com", " ann@example.com\t"),
            ("ann", "ＡＮＮ"),
            ("ann", "ánn"),
            ("ann", "a\u{200b}n\u{ad}n\0"),
            ("strasse", "STRAẞE"),
            ("bjorn", "Bjørn"),
            ("ilke", "İlke"),
            ("ilke", "ılke"),
            ("7", "007"),
        ] {
            assert_eq!(fold(one), fold(other), "{other}");
        }
        assert_ne!(fold("ann"), fold("anne"));
        assert_ne!(fold("анна"), fold("борис"));
    }
}
