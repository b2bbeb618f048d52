//! What the names in a schema suggest.

use heck::ToKebabCase;

/// A name with any of these words is a secret's.
const SECRET_WORDS: [&str; 10] =
    ["passwd", "passphrase", "pwd", "jwt", "otp", "totp", "salt", "ssn", "credential", "credentials"];
/// These also count at the end of a word, as in `accesstoken`.
const SECRET_ENDINGS: [&str; 5] = ["password", "secret", "secrets", "token", "tokens"];
/// These count only as the last word: `passwordHash` is a secret, and `hashTag` is not.
const SECRET_LAST_WORDS: [&str; 3] = ["hash", "pin", "digest"];
const SECRET_PHRASES: [&str; 7] =
    ["apikey", "privatekey", "accesskey", "sessionid", "recoverycode", "backupcode", "pincode"];
/// A name that ends in one of these tells about a secret without giving it, as `tokenExpiresAt` does.
const HARMLESS_LAST_WORDS: [&str; 7] = ["at", "in", "count", "type", "limit", "usage", "expiry"];
const IDENTIFYING_WORDS: [&str; 11] =
    ["id", "uuid", "pk", "slug", "handle", "code", "key", "login", "name", "username", "title"];

/// The words of a name, in lower case.
pub fn words(name: &str) -> Vec<String> {
    name.to_kebab_case().split('-').map(String::from).collect()
}

pub fn last_word(name: &str) -> String {
    words(name).pop().unwrap_or_default()
}

/// A name in lower case, with nothing between its words.
pub fn folded(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}

pub fn is_any_of(name: &str, folded_names: &[&str]) -> bool {
    folded_names.contains(&folded(name).as_str())
}

pub fn looks_secret(name: &str) -> bool {
    let last = last_word(name);
    if HARMLESS_LAST_WORDS.contains(&last.as_str()) {
        return false;
    }
    let is_secret_word =
        |word: &String| SECRET_WORDS.contains(&word.as_str()) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end));
    words(name).iter().any(is_secret_word)
        || SECRET_LAST_WORDS.contains(&last.as_str())
        || SECRET_PHRASES.iter().any(|phrase| folded(name).contains(phrase))
}

/// Whether a field or an argument of this name tells one thing from others of its kind.
pub fn identifies(name: &str) -> bool {
    IDENTIFYING_WORDS.contains(&last_word(name).as_str())
}

/// The English plural of a noun in kebab case. A plural stays as it is.
pub fn plural(noun: &str) -> String {
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| noun.ends_with(ending));
    if noun.contains("-of-") || noun.contains("-for-") {
        return noun.to_owned();
    }
    for (singular, plural) in [("person", "people"), ("child", "children")] {
        if let Some(start) = noun.strip_suffix(singular) {
            return format!("{start}{plural}");
        }
    }
    match noun.strip_suffix('y') {
        Some(stem) if !ends_with_any(&["ay", "ey", "oy", "uy"]) => format!("{stem}ies"),
        _ if ends_with_any(&["ss", "us", "x", "ch", "sh"]) => format!("{noun}es"),
        _ if ends_with_any(&["s", "data", "media", "people", "children"]) => noun.to_owned(),
        _ => format!("{noun}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_names_that_only_resemble_them() {
        for name in ["passwordHash", "hash", "reset_token", "accesstoken", "apiKey", "tokenValue", "clientSecret"] {
            assert!(looks_secret(name), "{name}");
        }
        for name in ["getHashTag", "hashtags", "secretary", "tokenExpiresAt", "tokenizer", "pinnedItems", "key"] {
            assert!(!looks_secret(name), "{name}");
        }
    }
}
