//! Applies the rule to a reply, with its real list lengths, in one pass.
//!
//! A reply rarely says which concrete type an object has. Each key is therefore priced at the
//! least that it can cost, and each object as the cheapest type that its keys allow.

use std::sync::{Arc, OnceLock};

use apollo_compiler::collections::{HashSet, IndexMap};

use super::arguments::ArgumentCost;
use super::evaluate::BoundFormula;
use super::formula::{Formula, Item, Node, RawVariables};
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
    /// What its arguments cost, for each type on which that differs. Empty if no argument in the formula has a weight.
    argument_costs: Vec<Option<Arc<ArgumentCost>>>,
    /// The weight and the selections of each type that its objects can have.
    branches: Vec<(u64, usize)>,
    /// Built when a reply first has this key, because all the shapes together can be exponentially many.
    shape: OnceLock<Shape>,
}

/// Reads one reply. Each method gives `None` if the JSON is malformed.
struct Meter<'a> {
    formula: &'a Formula,
    /// Present only if some argument has a weight.
    variables: Option<BoundFormula<'a>>,
}

impl Meter<'_> {
    fn object(&self, reader: &mut Reader, shape: &Shape) -> Option<u64> {
        let mut weight = shape.weight;
        let mut selections = 0_u64;
        let mut expected = 0;
        reader.for_each_entry(|reader| {
            // Servers answer in the order of the query, so the next key can usually be matched without hashing it.
            let found = match shape.keys.get_index(expected) {
                Some((name, key)) if reader.eat_key(name) => Some((expected, name, key)),
                _ => shape.keys.get_full(&*reader.key()?),
            };
            let Some((index, _, key)) = found else { return reader.value().map(drop) };
            expected = index + 1;
            weight = weight.max(key.owner_weight);
            let cost = self.value(reader, key, key.lists)?.saturating_add(self.argument_cost(key));
            selections = selections.saturating_add(cost);
            Some(())
        })?;
        Some(selections.saturating_add(weight).max(1))
    }

    /// Recurses only as deep as the query does. Anything deeper is passed over.
    fn value(&self, reader: &mut Reader, key: &ResponseKey, lists: u32) -> Option<u64> {
        if let Some(weight) = key.leaf_weight {
            return reader.value().map(|_| weight);
        }
        match reader.peek()? {
            b'{' => self.object(reader, key.shape.get_or_init(|| self.formula.merge(&key.branches))),
            b'[' if lists > 0 => {
                let mut cost = 0_u64;
                reader.for_each_entry(|reader| {
                    cost = cost.saturating_add(self.value(reader, key, lists - 1)?);
                    Some(())
                })?;
                Some(cost)
            }
            _ => reader.value().map(|_| 0),
        }
    }

    fn argument_cost(&self, key: &ResponseKey) -> u64 {
        let Some(variables) = &self.variables else { return 0 };
        key.argument_costs.iter().map(|cost| variables.argument_cost(cost.as_deref())).min().unwrap_or(0)
    }
}

impl Formula {
    /// What a whole GraphQL reply to a call with these variables cost. `None` if it is malformed or has no data.
    pub fn actual(&self, reply: &[u8], variables: RawVariables) -> Option<Actual> {
        let meter =
            Meter { formula: self, variables: self.has_argument_costs.then(|| BoundFormula::new(self, variables)) };
        let mut cost = None;
        let mut has_errors = false;
        let mut reader = Reader::new(reply);
        reader.for_each_member(|reader, key| {
            match &*key {
                b"data" if reader.peek()? == b'{' => {
                    let shape = self.shape.get_or_init(|| self.merge(&[(0, self.root())]));
                    cost = Some(meter.object(reader, shape)?);
                }
                b"errors" => {
                    let errors = reader.value()?;
                    has_errors |= errors != b"null" && errors.iter().any(|byte| !b"[] \t\r\n".contains(byte));
                }
                _ => _ = reader.value()?,
            }
            Some(())
        })?;
        reader.is_at_end().then_some(Actual { cost: cost?, has_errors })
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

    fn add_argument_cost(&self, key: &mut ResponseKey, cost: &Option<Arc<ArgumentCost>>) {
        if self.has_argument_costs && !key.argument_costs.contains(cost) {
            key.argument_costs.push(cost.clone());
        }
    }

    fn add_keys(&self, item: &Item, owner_weight: u64, shape: &mut Shape, seen: &mut HashSet<usize>) {
        match item {
            Item::Leaf { key, weight, arguments, .. } => {
                let key = shape.key(key, owner_weight);
                key.leaf_weight = Some(key.leaf_weight.map_or(*weight, |known| known.min(*weight)));
                self.add_argument_cost(key, arguments);
            }
            Item::Node(index) if seen.insert(*index) => match &self.nodes[*index] {
                Node::Sum(terms) => terms.iter().for_each(|term| self.add_keys(&term.item, owner_weight, shape, seen)),
                Node::Objects(field) => {
                    let key = shape.key(&field.key, owner_weight);
                    self.add_argument_cost(key, &field.arguments);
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
        let new = || ResponseKey {
            owner_weight,
            leaf_weight: None,
            lists: 0,
            argument_costs: Vec::new(),
            branches: Vec::new(),
            shape: OnceLock::new(),
        };
        self.keys.entry(name.as_bytes().into()).or_insert_with(new)
    }
}
