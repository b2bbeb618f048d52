//! The price of giving an argument or an input field that has `@cost`:
//! <https://ibm.github.io/graphql-specs/cost-spec.html#sec-The-Cost-Directive>

use apollo_compiler::ast::{InputValueDefinition, Value};
use apollo_compiler::collections::{HashMap, HashSet};
use apollo_compiler::{Name, Node};

use super::pricing::cost_directive;
use crate::graphql::Schema;
use crate::graphql::input::MAX_DEPTH;
use crate::json::Reader;

/// An argument or input field that has a weight, or whose type holds a field with one.
#[derive(Debug, PartialEq, Eq, Hash, Clone)]
pub struct WeightedInput {
    pub name: Name,
    weight: u64,
    ty: Name,
}

/// The weighted fields of each input object type. A type that leads to no weight is left out.
#[derive(Debug, Default)]
pub struct InputWeights {
    types: HashMap<Name, Vec<WeightedInput>>,
}

/// What the arguments of one field cost, each time that the field runs.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ArgumentCost {
    /// The weights of the literals.
    pub fixed: u64,
    /// The indexes of the formula's inputs that give the weights of the variables.
    pub inputs: Vec<usize>,
}

impl InputWeights {
    pub fn new(schema: &Schema) -> Self {
        let objects: Vec<_> = schema.inner().types.values().filter_map(|ty| ty.as_input_object()).collect();
        // A type is weighted if it holds a weighted type, so search until no more are found.
        let mut weighted_types = HashSet::<&Name>::default();
        loop {
            let count = weighted_types.len();
            for object in &objects {
                let is_weighted = |field: &InputValueDefinition| {
                    weight_of(field) > 0 || weighted_types.contains(field.ty.inner_named_type())
                };
                if object.fields.values().any(|field| is_weighted(field)) {
                    weighted_types.insert(&object.name);
                }
            }
            if weighted_types.len() == count {
                break;
            }
        }
        let mut weights = Self { types: weighted_types.iter().map(|name| ((*name).clone(), Vec::new())).collect() };
        for object in objects.into_iter().filter(|object| weighted_types.contains(&object.name)) {
            let fields = weights.weighted(object.fields.values().map(|field| &field.node));
            weights.types.insert(object.name.clone(), fields);
        }
        weights
    }

    /// Those of some arguments or input fields that can cost anything.
    pub fn weighted<'a>(&self, inputs: impl IntoIterator<Item = &'a Node<InputValueDefinition>>) -> Vec<WeightedInput> {
        let mut weighted = Vec::new();
        for input in inputs {
            let weight = weight_of(input);
            let ty = input.ty.inner_named_type();
            if weight > 0 || self.types.contains_key(ty) {
                weighted.push(WeightedInput { name: input.name.clone(), weight, ty: ty.clone() });
            }
        }
        weighted
    }

    /// The cost of a literal given for `input`. Each variable in it is left out, and reported to `on_variable`.
    pub fn of_literal<'v>(
        &self,
        input: &WeightedInput,
        value: &'v Value,
        on_variable: &mut dyn FnMut(&'v Name, WeightedInput),
    ) -> u64 {
        let inside = match value {
            Value::Null => return 0,
            Value::Variable(name) => {
                on_variable(name, input.clone());
                return 0;
            }
            Value::List(items) => {
                let item_input = input.without_own_weight();
                sum(items.iter().map(|item| self.of_literal(&item_input, item, on_variable)))
            }
            Value::Object(fields) => sum(fields.iter().filter_map(|(name, item)| {
                let field = self.field(&input.ty, name.as_bytes())?;
                Some(self.of_literal(field, item, on_variable))
            })),
            _ => 0,
        };
        input.weight.saturating_add(inside)
    }

    /// The cost of a variable's JSON given for `input`.
    pub fn of_json(&self, input: &WeightedInput, json: &str) -> u64 {
        self.read(input, &mut Reader::new(json.as_bytes()), 0).unwrap_or(u64::MAX)
    }

    /// `None` if the JSON is malformed or nests too deep, which the check of variables has already refused.
    fn read(&self, input: &WeightedInput, reader: &mut Reader, depth: usize) -> Option<u64> {
        let mut cost = input.weight;
        match reader.peek()? {
            b'n' => return reader.value().map(|_| 0),
            _ if !self.types.contains_key(&input.ty) => _ = reader.value()?,
            _ if depth > MAX_DEPTH => return None,
            b'[' => {
                let item_input = input.without_own_weight();
                reader.for_each_entry(|reader| {
                    cost = cost.saturating_add(self.read(&item_input, reader, depth + 1)?);
                    Some(())
                })?;
            }
            _ => reader.for_each_member(|reader, key| {
                match self.field(&input.ty, &key) {
                    Some(field) => cost = cost.saturating_add(self.read(field, reader, depth + 1)?),
                    None => _ = reader.value()?,
                }
                Some(())
            })?,
        }
        Some(cost)
    }

    fn field(&self, ty: &Name, name: &[u8]) -> Option<&WeightedInput> {
        self.types.get(ty)?.iter().find(|field| field.name.as_bytes() == name)
    }
}

impl WeightedInput {
    /// A list pays the input's own weight once, and each item pays only for its fields.
    fn without_own_weight(&self) -> Self {
        Self { weight: 0, ..self.clone() }
    }
}

fn weight_of(input: &InputValueDefinition) -> u64 {
    input.directives.get("cost").and_then(|cost| cost_directive(cost)).unwrap_or(0)
}

fn sum(costs: impl Iterator<Item = u64>) -> u64 {
    costs.fold(0, u64::saturating_add)
}
