//! Writes YAML with comments, which serde_yaml cannot. Whatever text goes in is read back as that text.

use std::collections::BTreeSet;

use indexmap::IndexMap;

/// A map or a list that would be longer than this on one line gets a line for each entry.
const LONGEST_INLINE: usize = 72;

/// The environment variables that must be set.
pub type Variables = BTreeSet<String>;

#[derive(Clone, PartialEq)]
pub enum Yaml {
    Text(Template),
    /// A number or a boolean.
    Bare(String),
    List(Vec<Yaml>),
    Map(Map),
}

/// Text as the configuration spells it: with `${NAME}` for a variable, and `$${` for a literal `${`.
#[derive(Clone, Default, PartialEq)]
pub struct Template {
    spelled: String,
    /// The variables that have no fallback.
    needs: Variables,
}

impl Template {
    pub fn text(mut self, text: &str) -> Self {
        self.spelled += &text.replace("${", "$${");
        self
    }

    pub fn then(mut self, more: Self) -> Self {
        self.spelled += &more.spelled;
        self.needs.extend(more.needs);
        self
    }

    pub fn variable(mut self, name: &str, fallback: Option<&str>) -> Self {
        match fallback {
            Some(fallback) => self.spelled += &format!("${{{name}:-{fallback}}}"),
            None => {
                self.spelled += &format!("${{{name}}}");
                self.needs.insert(name.to_owned());
            }
        }
        self
    }
}

/// Keys in the order that they were added.
#[derive(Clone, Default, PartialEq)]
pub struct Map(IndexMap<String, Entry>);

#[derive(Clone, PartialEq)]
struct Entry {
    value: Yaml,
    /// The lines of the comment above the key.
    comment: Vec<String>,
}

impl Map {
    pub fn of(key: &str, value: impl Into<Yaml>) -> Self {
        Self::default().with(key, value)
    }

    pub fn insert(&mut self, key: &str, value: impl Into<Yaml>) {
        self.0.insert(key.to_owned(), Entry { value: value.into(), comment: Vec::new() });
    }

    /// An empty map is left out, as it would mean the same.
    pub fn with(mut self, key: &str, value: impl Into<Yaml>) -> Self {
        let value = value.into();
        if value != Yaml::Map(Self::default()) {
            self.insert(key, value);
        }
        self
    }

    pub fn with_some(self, key: &str, value: Option<impl Into<Yaml>>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    /// Adds all of another map's keys.
    pub fn then(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    /// Adds a key with a comment above it.
    pub fn explained(
        mut self,
        key: &str,
        value: impl Into<Yaml>,
        comment: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let comment = comment.into_iter().map(|line| one_line(line.as_ref())).collect();
        self.0.insert(key.to_owned(), Entry { value: value.into(), comment });
        self
    }

    pub fn variables(&self) -> Variables {
        self.0.values().flat_map(|entry| entry.value.variables()).collect()
    }

    pub fn to_document(&self, heading: &[String]) -> String {
        let mut out: String = heading.iter().map(|line| format!("# {}\n", one_line(line))).collect();
        self.write_block(0, &mut out);
        out
    }

    /// The map on one line, without its comments.
    pub fn inline(&self) -> String {
        if self.0.is_empty() {
            return "{}".into();
        }
        let entries = self.0.iter().map(|(key, entry)| format!("{}: {}", scalar(key, ""), entry.value.inline()));
        format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
    }

    fn write_block(&self, depth: usize, out: &mut String) {
        let indent = "  ".repeat(depth);
        for (key, Entry { value, comment }) in &self.0 {
            if depth == 0 {
                out.push('\n');
            }
            out.extend(comment.iter().map(|line| format!("{indent}# {line}\n")));
            *out += &format!("{indent}{}:", scalar(key, "{}"));
            let inline = value.inline();
            let is_long = inline.len() > LONGEST_INLINE;
            match value {
                Yaml::Map(map) if !map.0.is_empty() && (depth < 2 || is_long || !map.is_flat()) => {
                    out.push('\n');
                    map.write_block(depth + 1, out);
                }
                Yaml::List(items) if is_long => {
                    out.push('\n');
                    out.extend(items.iter().map(|item| format!("{indent}  - {}\n", item.inline())));
                }
                _ => *out += &format!(" {inline}\n"),
            }
        }
    }

    fn is_flat(&self) -> bool {
        self.0.values().all(|entry| entry.comment.is_empty() && !matches!(entry.value, Yaml::Map(_)))
    }
}

impl Yaml {
    fn inline(&self) -> String {
        match self {
            Self::Text(text) => scalar(&text.spelled, ""),
            Self::Bare(text) => text.clone(),
            Self::List(items) => format!("[{}]", items.iter().map(Self::inline).collect::<Vec<_>>().join(", ")),
            Self::Map(map) => map.inline(),
        }
    }

    fn variables(&self) -> Variables {
        match self {
            Self::Text(text) => text.needs.clone(),
            Self::Bare(_) => Variables::new(),
            Self::List(items) => items.iter().flat_map(Self::variables).collect(),
            Self::Map(map) => map.variables(),
        }
    }
}

/// Quotes the text unless it is plainly safe. `allowed` are more characters that are safe where it will stand.
fn scalar(text: &str, allowed: &str) -> String {
    let is_safe = |character: char| {
        character.is_ascii_alphanumeric() || " _-./".contains(character) || allowed.contains(character)
    };
    let reads_as_itself = || serde_yaml::from_str::<serde_yaml::Value>(text).is_ok_and(|read| read == text);
    if text.chars().all(is_safe) && reads_as_itself() {
        return text.to_owned();
    }
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if is_unprintable(character) => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// YAML takes some of these for line breaks, and refuses the rest.
fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Text that cannot break out of a comment, or drive a terminal.
pub fn one_line(text: &str) -> String {
    text.replace(is_unprintable, " ")
}

macro_rules! into_yaml {
    ($($type:ty => $convert:expr;)*) => {$(
        impl From<$type> for Yaml {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )*};
}

into_yaml! {
    &str => |text| Yaml::Text(Template::default().text(text));
    String => |text: String| Yaml::from(text.as_str());
    Template => Yaml::Text;
    Map => Yaml::Map;
    u64 => |number: u64| Yaml::Bare(number.to_string());
    bool => |flag: bool| Yaml::Bare(flag.to_string());
}

impl<T: Into<Yaml>> From<Vec<T>> for Yaml {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<K: AsRef<str>, V: Into<Yaml>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::default();
        for (key, value) in entries {
            map.insert(key.as_ref(), value);
        }
        map
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    proptest! {
        #[test]
        fn any_text_is_read_back_as_itself(text in r#"(?s)(.|[-:#{}\[\],&*!|>'"\\ \n\r\x85\u2028.0-9a-c]|null|true|---){0,6}"#) {
            let inner = Map::of("deep", Map::of(&text, vec![text.as_str()]));
            let document = Map::default().explained(&text, Map::of("inner", inner), [&text]).to_document(std::slice::from_ref(&text));
            let read: serde_yaml::Value = serde_yaml::from_str(&document).unwrap();
            let expected: Value = json!({ &text: { "inner": { "deep": { &text: [text.replace("${", "$${")] } } } });
            prop_assert_eq!(serde_json::to_value(read).unwrap(), expected);
        }
    }
}
