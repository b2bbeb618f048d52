//! When a selection is included, given the variables of `@skip` and `@include` on it and around it.

use apollo_compiler::collections::IndexSet;
use smallvec::SmallVec;

use super::given::Given;

/// The index of a condition, or `None` for one that always holds.
pub type ConditionId = Option<usize>;

/// A condition refers only to those with lower indexes.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Condition {
    /// Holds if `outer` does and the input is not `left_out_if`.
    Unless {
        input: usize,
        left_out_if: bool,
        outer: ConditionId,
    },
    AnyOf(Vec<usize>),
}

/// The distinct conditions of one formula.
#[derive(Debug, Default)]
pub struct Conditions(IndexSet<Condition>);

impl Conditions {
    pub fn unless(&mut self, input: usize, left_out_if: bool, outer: ConditionId) -> ConditionId {
        Some(self.0.insert_full(Condition::Unless { input, left_out_if, outer }).0)
    }

    /// The condition of a field that is written in several places.
    pub fn any_of(&mut self, conditions: impl Iterator<Item = ConditionId>) -> ConditionId {
        let mut indexes = conditions.collect::<Option<Vec<usize>>>()?;
        indexes.sort_unstable();
        indexes.dedup();
        match indexes[..] {
            [only] => Some(only),
            _ => Some(self.0.insert_full(Condition::AnyOf(indexes)).0),
        }
    }

    /// Whether each condition holds, by index.
    pub fn evaluate(&self, inputs: &[Given]) -> SmallVec<[bool; 16]> {
        let mut holds = SmallVec::<[bool; 16]>::new();
        for condition in &self.0 {
            holds.push(match condition {
                Condition::Unless { input, left_out_if, outer } => {
                    inputs[*input] != Given::Flag(*left_out_if) && outer.is_none_or(|outer| holds[outer])
                }
                Condition::AnyOf(indexes) => indexes.iter().any(|index| holds[*index]),
            });
        }
        holds
    }

    /// Roughly the bytes that it holds.
    pub fn weight(&self) -> usize {
        let indexes = |condition: &Condition| if let Condition::AnyOf(indexes) = condition { indexes.len() } else { 0 };
        self.0.iter().map(|condition| size_of::<Condition>() + indexes(condition) * size_of::<usize>()).sum()
    }
}
