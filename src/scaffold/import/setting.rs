//! Another gateway's configuration, as a tree that remembers which of its values the importer has understood.
//!
//! Looking a key up marks nothing. A value is marked only when it is taken as the type that it has, or matches a value
//! that the importer knows. Whatever is unmarked at the end is reported, so no setting can be dropped in silence.

use std::ops::Index;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use indexmap::IndexMap;
use serde_json::Value;

use super::Notes;

/// A note names this many of the resources that have an unread key, and counts the rest.
const MOST_NAMED_OWNERS: usize = 3;

/// What a key that is absent gives.
pub static ABSENT: Setting = Setting::new(Content::Scalar(Value::Null));

pub struct Setting {
    content: Content,
    /// The flags are atomic only so that `ABSENT` can be a static.
    is_read: AtomicBool,
    is_in_use: AtomicBool,
}

enum Content {
    Scalar(Value),
    List(Vec<Setting>),
    Map(IndexMap<String, Setting>),
}

impl Setting {
    const fn new(content: Content) -> Self {
        Self { content, is_read: AtomicBool::new(false), is_in_use: AtomicBool::new(false) }
    }
}

impl From<Value> for Setting {
    fn from(value: Value) -> Self {
        let content = match value {
            Value::Array(items) => Content::List(items.into_iter().map(Self::from).collect()),
            Value::Object(entries) => {
                Content::Map(entries.into_iter().map(|(key, value)| (key, value.into())).collect())
            }
            scalar => Content::Scalar(scalar),
        };
        Self::new(content)
    }
}

impl Index<&str> for Setting {
    type Output = Self;

    fn index(&self, key: &str) -> &Self {
        match &self.content {
            Content::Map(entries) => entries.get(key).unwrap_or(&ABSENT),
            _ => &ABSENT,
        }
    }
}

/// These methods mark the value as read when they succeed.
impl Setting {
    /// A string, or a number that stands for one, as an id may.
    pub fn text(&self) -> Option<String> {
        let text = self.peek_text()?;
        self.mark_read();
        Some(text)
    }

    /// A number, or a string that holds one.
    pub fn number(&self) -> Option<f64> {
        let number = self.peek_text()?.trim().parse().ok()?;
        self.mark_read();
        Some(number)
    }

    /// Whether a boolean setting is on. It is off when absent.
    pub fn is_on(&self) -> bool {
        self.accept(false);
        self.is(true)
    }

    /// Whether the setting has this value.
    pub fn is(&self, expected: impl Into<Value>) -> bool {
        let expected = expected.into();
        let is_equal = matches!(&self.content, Content::Scalar(value) if *value == expected);
        if is_equal {
            self.mark_read();
        }
        is_equal
    }

    /// The value, if it is one of those that the importer knows.
    pub fn one_of(&self, known: &[&'static str]) -> Option<&'static str> {
        known.iter().copied().find(|value| self.is(*value))
    }

    /// Passes over the setting if it has this value, which asks for what the gateway does anyway.
    pub fn accept(&self, value: impl Into<Value>) {
        self.is(value);
    }

    /// Passes over the setting and all within it. Use it where a note covers it, or where it has no effect on calls.
    pub fn mark_read(&self) {
        self.is_read.store(true, Relaxed);
    }

    /// Records that a map counts just by being there, as a plugin does. Its keys are then reported one by one.
    pub fn mark_in_use(&self) {
        self.is_in_use.store(true, Relaxed);
    }
}

/// These methods mark nothing.
impl Setting {
    pub fn peek_text(&self) -> Option<String> {
        match &self.content {
            Content::Scalar(Value::String(text)) => Some(text.clone()),
            Content::Scalar(Value::Number(number)) => Some(number.to_string()),
            _ => None,
        }
    }

    /// A list's items. Any other value that is not blank is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.content {
            Content::List(items) => items,
            _ if self.is_blank() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let entries = match &self.content {
            Content::Map(entries) => Some(entries),
            _ => None,
        };
        entries.into_iter().flatten().map(|(key, setting)| (key.as_str(), setting))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content, Content::Map(_))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar(Value::Null))
    }

    /// Whether it is null or empty.
    pub fn is_blank(&self) -> bool {
        match &self.content {
            Content::Scalar(value) => value.is_null() || value == "",
            Content::List(items) => items.is_empty(),
            Content::Map(entries) => entries.is_empty(),
        }
    }

    /// Whether `test` holds for this setting or for any within it.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        if test(self) {
            return true;
        }
        match &self.content {
            Content::Scalar(_) => false,
            Content::List(items) => items.iter().any(|item| item.any(test)),
            Content::Map(entries) => entries.values().any(|entry| entry.any(test)),
        }
    }

    pub fn has_read_part(&self) -> bool {
        self.any(&|part| part.is_read.load(Relaxed) || part.is_in_use.load(Relaxed))
    }

    /// Adds the dotted path of each largest part in which nothing was read. A list's items share its path.
    fn collect_unread(&self, path: &str, unread: &mut Vec<String>) {
        if self.is_read.load(Relaxed) || self.is_blank() {
            return;
        }
        if !self.has_read_part() {
            unread.push(path.to_owned());
            return;
        }
        if let Content::List(items) = &self.content {
            for item in items {
                item.collect_unread(path, unread);
            }
        }
        for (key, entry) in self.entries() {
            let inner_path = if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
            entry.collect_unread(&inner_path, unread);
        }
    }
}

/// Adds a note for each key that was not read. Each resource comes with its name in notes, such as "route `user`".
/// The notes give no values, which may be secrets.
pub fn report_unread<'a>(resources: impl IntoIterator<Item = (String, &'a Setting)>, notes: &mut Notes) {
    let mut owners_by_path = IndexMap::<String, Vec<String>>::new();
    for (owner, resource) in resources {
        let mut paths = Vec::new();
        resource.collect_unread("", &mut paths);
        paths.sort();
        paths.dedup();
        for path in paths {
            owners_by_path.entry(path).or_default().push(owner.clone());
        }
    }
    for (path, owners) in owners_by_path {
        let (named, others) = owners.split_at(owners.len().min(MOST_NAMED_OWNERS));
        let mut list = named.join(", ");
        if !others.is_empty() {
            list += &format!(" and {} more", others.len());
        }
        if path.is_empty() {
            notes.insert(format!("Nothing of {list} is carried over."));
        } else {
            notes.insert(format!("`{path}` of {list} is not carried over."));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_of_an_unknown_kind_stays_unread() {
        let setting = Setting::from(json!({
            "count": 5, "policy": "new", "nodelay": "yes", "empty": {},
            "nodes": [{ "host": "a", "zone": 1 }, { "host": "b", "zone": 2 }], "tls": { "key": "secret" },
        }));
        assert_eq!(setting["count"].number(), Some(5.0));
        assert_eq!(setting["policy"].one_of(&["local", "redis"]), None);
        assert!(!setting["nodelay"].is_on());
        assert_eq!(setting["nodes"].items().iter().filter_map(|node| node["host"].text()).count(), 2);

        let mut notes = Notes::new();
        report_unread([("it".to_owned(), &setting)], &mut notes);
        let expected =
            ["nodelay", "nodes.zone", "policy", "tls"].map(|key| format!("`{key}` of it is not carried over."));
        assert_eq!(Vec::from_iter(notes), expected);
    }
}
