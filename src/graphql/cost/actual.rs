//! Applies the rule to a reply, with its real list lengths, in one pass.
//!
//! A reply rarely says which concrete type an object has. Each key is therefore priced at the
//! least that it can cost, and each object as the cheapest type that its keys allow.

use std::sync::OnceLock;

use apollo_compiler::collections::{HashSet, IndexMap};

use super::formula::{Formula, Item, Node};
use crate::json::Reader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Actual {
    pub cost: u64,
    pub has_errors: bool,
}

/// The keys that an object at one place in the reply can have.
#[derive(Debug)]
pub(super) struct Shape {
    /// The weight of the cheapest type.
    weight: u64,
    keys: IndexMap<Box<[u8]>, ResponseKey>,
}

#[derive(Debug)]
struct ResponseKey {
    /// The weight of the cheapest type that has this key.
    owner_weight: u64,
    leaf_weight: Option<u64>,
    lists: u32,
    /// The weight and the selections of each type that its objects can have.
    branches: Vec<(u64, usize)>,
    /// Built when a reply first has it: written out whole, shapes can be exponential.
    shape: OnceLock<Shape>,
}

impl Formula {
    /// What a whole GraphQL reply cost. `None` if it is malformed or has no data.
    pub fn actual(&self, reply: &[u8]) -> Option<Actual> {
        let mut reader = Reader::new(reply);
        let (mut cost, mut has_errors) = (None, false);
        let mut more = reader.peek()? == b'{' && reader.open(b'}')?;
        while more {
            match &*reader.key()? {
                b"data" if reader.peek()? == b'{' => {
                    let shape = self.shape.get_or_init(|| self.merge(&[(0, self.root())]));
                    cost = Some(self.object(&mut reader, shape)?);
                }
                b"errors" => {
                    let errors = reader.value()?;
                    has_errors |= errors != b"null" && errors.iter().any(|byte| !b"[] \t\r\n".contains(byte));
                }
                _ => drop(reader.value()?),
            }
            more = reader.more(b'}')?;
        }
        reader.peek().is_none().then_some(Actual { cost: cost?, has_errors })
    }

    fn object(&self, reader: &mut Reader, shape: &Shape) -> Option<u64> {
        let (mut weight, mut selections) = (shape.weight, 0_u64);
        let mut expected = 0;
        let mut more = reader.open(b'}')?;
        while more {
            // Servers answer in the order of the query, which saves scanning and hashing the key.
            let found = match shape.keys.get_index(expected) {
                Some((next, key)) if reader.eat_key(next) => Some((expected, next, key)),
                _ => shape.keys.get_full(&*reader.key()?),
            };
            if let Some((index, _, key)) = found {
                expected = index + 1;
                weight = weight.max(key.owner_weight);
                selections = selections.saturating_add(self.value(reader, key, key.lists)?);
            } else {
                reader.value()?;
            }
            more = reader.more(b'}')?;
        }
        Some(selections.saturating_add(weight).max(1))
    }

    /// Recurses only as deep as the query does. Anything deeper is passed over.
    fn value(&self, reader: &mut Reader, key: &ResponseKey, lists: u32) -> Option<u64> {
        if let Some(weight) = key.leaf_weight {
            return reader.value().map(|_| weight);
        }
        match reader.peek()? {
            b'{' => self.object(reader, key.shape.get_or_init(|| self.merge(&key.branches))),
            b'[' if lists > 0 => {
                let mut cost = 0_u64;
                let mut more = reader.open(b']')?;
                while more {
                    cost = cost.saturating_add(self.value(reader, key, lists - 1)?);
                    more = reader.more(b']')?;
                }
                Some(cost)
            }
            _ => reader.value().map(|_| 0),
        }
    }

    fn merge(&self, branches: &[(u64, usize)]) -> Shape {
        // Cheapest first, so that the first type found to have a key is the cheapest that does.
        let mut branches = branches.to_vec();
        branches.sort_unstable();
        let mut shape = Shape { weight: branches.first().map_or(0, |(weight, _)| *weight), keys: IndexMap::default() };
        let mut seen = HashSet::default();
        for (weight, selections) in branches {
            self.add_keys(&Item::Node(selections), weight, &mut shape, &mut seen);
        }
        shape
    }

    fn add_keys(&self, item: &Item, owner_weight: u64, shape: &mut Shape, seen: &mut HashSet<usize>) {
        match item {
            Item::Leaf { key, weight, .. } => {
                let least = shape.key(key, owner_weight).leaf_weight.get_or_insert(*weight);
                *least = (*least).min(*weight);
            }
            Item::Node(index) if seen.insert(*index) => match &self.nodes[*index] {
                Node::Sum(terms) => terms.iter().for_each(|term| self.add_keys(&term.item, owner_weight, shape, seen)),
                Node::Objects(field) => {
                    let key = shape.key(&field.key, owner_weight);
                    key.lists = key.lists.max(field.lists());
                    key.branches.extend(field.branches.iter().map(|branch| (branch.weight, branch.selections)));
                }
            },
            Item::Node(_) => {}
        }
    }
}

impl Shape {
    fn key(&mut self, name: &str, owner_weight: u64) -> &mut ResponseKey {
        let new =
            || ResponseKey { owner_weight, leaf_weight: None, lists: 0, branches: Vec::new(), shape: OnceLock::new() };
        self.keys.entry(name.as_bytes().into()).or_insert_with(new)
    }
}
