//! YAML as a tree, with merges applied and variables expanded. serde_yaml's own `Value` would lose how a number was
//! written, and stop at the first repeated key.

use std::fmt;

use indexmap::IndexMap;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::{ConfigPath, Environment, Problems};

#[derive(Clone, Debug)]
pub(super) enum Node {
    Null,
    Bool(bool),
    /// As it was written: a name or a key may only look like a number, and a value must keep every digit.
    Number(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

pub(super) fn parse(text: &str, environment: &Environment, problems: &mut Problems) -> Result<Node, serde_yaml::Error> {
    let mut root: Node = serde_yaml::from_str(text)?;
    if matches!(root, Node::Map(_)) {
        NumberTexts(&mut root).deserialize(serde_yaml::Deserializer::from_str(text))?;
    }
    root.resolve(&ConfigPath::root(), environment, problems);
    Ok(root)
}

impl Node {
    /// What is no number in JSON, such as `0x1F` or `+49`, is a string.
    pub fn to_json(&self) -> String {
        let quoted = |text: &str| Value::from(text).to_string();
        match self {
            Self::Null => "null".into(),
            Self::Bool(value) => value.to_string(),
            Self::Number(text) if serde_json::from_str::<IgnoredAny>(text).is_ok() => text.clone(),
            Self::Number(text) | Self::Text(text) => quoted(text),
            Self::List(items) => format!("[{}]", items.iter().map(Self::to_json).collect::<Vec<_>>().join(",")),
            Self::Map(entries) => {
                let entries: Vec<_> =
                    entries.iter().map(|(key, value)| format!("{}:{}", quoted(key), value.to_json())).collect();
                format!("{{{}}}", entries.join(","))
            }
        }
    }

    fn resolve(&mut self, at: &ConfigPath, environment: &Environment, problems: &mut Problems) {
        match self {
            Self::Text(text) if text.contains("${") => match expand(text, environment) {
                Ok(expanded) => *text = expanded,
                Err(problem) => problems.unreadable(at, problem),
            },
            Self::List(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    item.resolve(&at.key(index), environment, problems);
                }
            }
            Self::Map(entries) => {
                let mut merged = IndexMap::new();
                merge(std::mem::take(entries), &mut merged, at, problems);
                for (key, mut value) in merged {
                    // Top-level `x-` keys only hold anchors for use elsewhere.
                    if !(at.is_root() && key.starts_with("x-")) {
                        value.resolve(&at.key(&key), environment, problems);
                        entries.push((key, value));
                    }
                }
            }
            _ => {}
        }
    }
}

impl From<Value> for Node {
    fn from(json: Value) -> Self {
        match json {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(value),
            Value::Number(number) => Self::Number(number.to_string()),
            Value::String(text) => Self::Text(text),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(entries) => Self::Map(entries.into_iter().map(|(key, value)| (key, value.into())).collect()),
        }
    }
}

/// A map's own keys beat those that `<<` brings in, and earlier merges beat later ones: <https://yaml.org/type/merge.html>
fn merge(entries: Vec<(String, Node)>, into: &mut IndexMap<String, Node>, at: &ConfigPath, problems: &mut Problems) {
    let (merges, own): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(key, _)| key == "<<");
    let inherited = into.len();
    for (key, value) in own {
        match into.get_index_of(&key) {
            None => drop(into.insert(key, value)),
            Some(index) if index >= inherited => problems.repeated(&at.key(&key)),
            Some(_) => {}
        }
    }
    for (_, source) in merges {
        for map in if let Node::List(maps) = source { maps } else { vec![source] } {
            match map {
                Node::Map(entries) => merge(entries, into, at, problems),
                _ => problems.error(&at.key("<<"), "only maps can be merged"),
            }
        }
    }
}

/// Expands `${NAME}` and `${NAME:-fallback}`. `$${` is a literal `${`.
fn expand(mut text: &str, environment: &Environment) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            text = rest;
            continue;
        }
        let (reference, rest) =
            rest.split_once('}').ok_or("`${` has no closing `}`; write `$${` for a literal `${`")?;
        if reference.contains("${") {
            return Err("one `${...}` cannot hold another".into());
        }
        let value = match reference.split_once(":-") {
            Some((name, fallback)) => environment.get(name).filter(|value| !value.is_empty()).unwrap_or(fallback),
            None => environment.get(reference).ok_or_else(|| unset(reference))?,
        };
        expanded.push_str(value);
        text = rest;
    }
    Ok(expanded + text)
}

/// What is no name is not repeated: it may be a fallback in another syntax, or a piece of a password.
fn unset(reference: &str) -> String {
    if !reference.is_empty() && reference.chars().all(|character| character.is_alphanumeric() || character == '_') {
        format!("the environment variable `{reference}` is not set")
    } else {
        "expected `${NAME}` of a variable that is set, or `${NAME:-fallback}`; write `$${` for a literal `${`".into()
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! visit_numbers {
    ($($method:ident($type:ty))*) => {$(
        fn $method<E>(self, _: $type) -> Result<Node, E> {
            Ok(Node::Number(String::new()))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value with no `!tag`; quote text that starts with `!`")
    }

    visit_numbers!(visit_u64(u64) visit_i64(i64) visit_u128(u128) visit_i128(i128) visit_f64(f64));

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Bool(value))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}

/// A second pass that reads each number again as text, now that it is known where the numbers are.
struct NumberTexts<'a>(&'a mut Node);

impl<'de> DeserializeSeed<'de> for NumberTexts<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.0 {
            Node::Number(text) => String::deserialize(deserializer).map(|written| *text = written),
            Node::List(_) | Node::Map(_) => deserializer.deserialize_any(self),
            _ => IgnoredAny::deserialize(deserializer).map(drop),
        }
    }
}

impl<'de> Visitor<'de> for NumberTexts<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("what the first pass found")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        let Node::List(items) = self.0 else { return Ok(()) };
        items.iter_mut().try_for_each(|item| access.next_element_seed(NumberTexts(item)).map(drop))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        let Node::Map(entries) = self.0 else { return Ok(()) };
        for (_, value) in entries {
            access.next_key::<IgnoredAny>()?;
            access.next_value_seed(NumberTexts(value))?;
        }
        Ok(())
    }
}
