//! YAML as a tree, with merges applied and variables expanded. serde_yaml's own `Value` would lose how a number was
//! written, and stop at the first repeated key.

use std::fmt;

use indexmap::IndexMap;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::path::PathSet;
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

pub(super) struct Tree {
    pub root: Node,
    /// The values that named an environment variable.
    pub expanded: PathSet,
    /// What each `${...}` in those values stood for.
    pub substitutions: Vec<(ConfigPath, String)>,
}

pub(super) fn parse(text: &str, environment: &Environment, problems: &mut Problems) -> Result<Tree, serde_yaml::Error> {
    let mut root: Node = serde_yaml::from_str(text)?;
    if matches!(root, Node::Map(_)) {
        NumberTexts(&mut root).deserialize(serde_yaml::Deserializer::from_str(text))?;
    }
    let mut resolver = Resolver { environment, problems, expanded: PathSet::default(), substitutions: Vec::new() };
    resolver.resolve(&mut root, &ConfigPath::root());
    Ok(Tree { root, expanded: resolver.expanded, substitutions: resolver.substitutions })
}

impl Node {
    /// The entries of a map. Any other node has none.
    pub fn members(&self) -> &[(String, Node)] {
        if let Self::Map(entries) = self { entries } else { &[] }
    }

    pub fn member(&self, name: &str) -> Option<&Node> {
        self.members().iter().find(|(key, _)| key == name).map(|(_, node)| node)
    }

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

/// Applies `<<` merges and expands variables.
struct Resolver<'a> {
    environment: &'a Environment,
    problems: &'a mut Problems,
    expanded: PathSet,
    substitutions: Vec<(ConfigPath, String)>,
}

impl Resolver<'_> {
    fn resolve(&mut self, node: &mut Node, at: &ConfigPath) {
        match node {
            Node::Text(text) if text.contains("${") => self.expand(text, at),
            Node::List(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.resolve(item, &at.key(index));
                }
            }
            Node::Map(entries) => {
                let mut merged = IndexMap::new();
                self.merge(std::mem::take(entries), &mut merged, at);
                for (key, mut value) in merged {
                    // Top-level `x-` keys only hold anchors for use elsewhere.
                    if !(at.is_root() && key.starts_with("x-")) {
                        self.resolve(&mut value, &at.key(&key));
                        entries.push((key, value));
                    }
                }
            }
            _ => {}
        }
    }

    fn expand(&mut self, text: &mut String, at: &ConfigPath) {
        match self.environment.expand(text) {
            Ok(expanded) => {
                *text = expanded.text;
                for value in expanded.substitutions {
                    self.expanded.insert(at);
                    self.substitutions.push((at.clone(), value));
                }
            }
            Err(error) => self.problems.unreadable(at, error.to_string()),
        }
    }

    /// A map's own keys beat those that `<<` brings in, and earlier merges beat later ones:
    /// <https://yaml.org/type/merge.html>
    fn merge(&mut self, entries: Vec<(String, Node)>, merged: &mut IndexMap<String, Node>, at: &ConfigPath) {
        let first_own_index = merged.len();
        let mut sources = Vec::new();
        for (key, value) in entries {
            match (key.as_str(), merged.get_index_of(&key), value) {
                ("<<", _, Node::List(maps)) => sources.extend(maps),
                ("<<", _, map) => sources.push(map),
                (_, None, value) => _ = merged.insert(key, value),
                (_, Some(index), _) if index >= first_own_index => self.problems.repeated(&at.key(&key)),
                // A map that was merged earlier has the key already.
                (_, Some(_), _) => {}
            }
        }
        for source in sources {
            match source {
                Node::Map(entries) => self.merge(entries, merged, at),
                _ => self.problems.error(&at.key("<<"), "only maps can be merged"),
            }
        }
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
        for item in items {
            access.next_element_seed(NumberTexts(item))?;
        }
        Ok(())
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
