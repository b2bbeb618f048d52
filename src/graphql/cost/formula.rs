//! An operation's price as a function of its variables.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use apollo_compiler::Name;
use smallvec::SmallVec;

use super::actual::Shape;
use super::arguments::{ArgumentCost, InputWeights, WeightedInput};
use super::conditions::{ConditionId, Conditions};
use super::evaluate::{BoundFormula, Evaluation};
use super::given::Given;
use super::pricing::FieldPrice;
use super::slicing::SlicingArgument;
use crate::graphql::Coordinate;

/// Gives the JSON of a variable by its name, if the call has it.
pub type RawVariables<'f, 'json> = &'f dyn Fn(&str) -> Option<&'json str>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CostError {
    #[error("`{argument}` of `{field}` must not be negative")]
    NegativeSize {
        field: Coordinate,
        argument: String,
        /// The variable that gave the size, with the dotted path into it, unless it is a literal.
        variable: Option<String>,
    },
}

/// A graph whose nodes are shared wherever the same selections recur.
#[derive(Debug)]
pub struct Formula {
    /// Children come before their parents, so the operation's own selections are last.
    pub(super) nodes: Vec<Node>,
    pub(super) inputs: Vec<Input>,
    pub(super) conditions: Conditions,
    pub(super) default_list_size: u64,
    pub(super) has_negative_literal: bool,
    pub(super) has_argument_costs: bool,
    /// The price, if no variable affects it.
    pub(super) constant: Option<u64>,
    pub(super) shape: OnceLock<Shape>,
}

/// One use of a variable that affects the price.
#[derive(Debug)]
pub(super) struct Input {
    pub name: Name,
    pub role: InputRole,
    /// What applies when the call leaves the variable out. It does not apply to null, since the upstream then
    /// ignores the variable's default.
    pub default: Given,
}

#[derive(Debug)]
pub(super) enum InputRole {
    /// The `if` of `@skip` or `@include`.
    Condition,
    /// A list's size. `step` is how far along the slicing argument's path the variable stands.
    Size { argument: Arc<SlicingArgument>, step: usize },
    /// The value of an argument or input field that has a weight. It is read as a [`Given::Size`] of that weight.
    Weight { input: WeightedInput, weights: Arc<InputWeights> },
}

#[derive(Debug)]
pub(super) enum Node {
    /// A selection set, as it applies to one concrete type.
    Sum(Vec<Term>),
    Objects(Objects),
}

#[derive(Debug)]
pub(super) struct Term {
    pub item: Item,
    pub condition: ConditionId,
}

#[derive(Debug)]
pub(super) enum Item {
    Leaf {
        key: Name,
        weight: u64,
        /// Present for a list of scalars, whose size does not change its cost but must not be negative.
        sizing: Option<Box<Sizing>>,
        arguments: Option<Arc<ArgumentCost>>,
    },
    Node(usize),
}

/// A field that returns an object or a list of them.
#[derive(Debug)]
pub(super) struct Objects {
    pub key: Name,
    pub sizing: Sizing,
    pub arguments: Option<Arc<ArgumentCost>>,
    /// Whether a size that its parent passes down is meant for it.
    pub inherits: bool,
    /// Whether it forwards that size to its children instead.
    pub forwards_size: bool,
    pub branches: SmallVec<[Branch; 1]>,
}

/// A field, and the sizes that it is given.
#[derive(Debug)]
pub(super) struct Sizing {
    pub parent: Name,
    pub name: Name,
    pub price: Arc<FieldPrice>,
    /// One for each of the price's slicing arguments.
    pub slices: SmallVec<[Slice; 2]>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Slice {
    /// A literal, or else the schema's default.
    Fixed(Given),
    Input(usize),
}

/// One concrete type that a field can return.
#[derive(Debug)]
pub(super) struct Branch {
    pub ty: Name,
    pub weight: u64,
    pub selections: usize,
}

impl Input {
    pub fn read(&self, variables: RawVariables) -> Given {
        let Some(json) = variables(&self.name) else { return self.default };
        match &self.role {
            InputRole::Condition => Given::of_json(json, false),
            InputRole::Size { argument, step } => argument.in_json(json, *step),
            InputRole::Weight { input, weights } => Given::Size(weights.of_json(input, json)),
        }
    }

    /// Its name, and the dotted path to the size inside it.
    pub fn path(&self) -> String {
        let mut names = vec![self.name.as_str()];
        if let InputRole::Size { argument, step } = &self.role {
            names.extend(argument.path_from(step + 1));
        }
        names.join(".")
    }
}

impl Sizing {
    pub fn coordinate(&self) -> Coordinate {
        Coordinate::new(&self.parent, &self.name)
    }
}

impl Objects {
    /// How many lists wrap its objects.
    pub fn lists(&self) -> u32 {
        self.sizing.price.lists
    }

    /// Whether its size is the length of its own list, rather than one to pass down.
    pub fn sizes_itself(&self) -> bool {
        self.lists() > 0 && self.sizing.price.sized_fields.is_empty()
    }
}

impl Formula {
    /// The most that a call can cost, if lists keep to their sizes.
    pub fn estimate(&self, variables: RawVariables) -> Result<u64, CostError> {
        match self.constant {
            Some(cost) => Ok(cost),
            None => Ok(Evaluation::new(BoundFormula::new(self, variables))?.total()),
        }
    }

    /// Whether a variable gives a size to a list of objects or to a connection.
    pub fn is_sized_by(&self, variable: &str) -> bool {
        let bound = BoundFormula::all_given(self);
        let mut slices = bound.reached().into_iter().flat_map(|(field, _)| &field.sizing.slices);
        slices.any(|slice| matches!(slice, Slice::Input(input) if self.inputs[*input].name == variable))
    }

    /// The lists that fall to the default size even when every variable is given.
    pub fn unsized_lists(&self) -> Vec<Coordinate> {
        let bound = BoundFormula::all_given(self);
        let lists = bound.reached().into_iter().filter(|(field, inherits_size)| {
            field.lists() > 0 && !inherits_size && !(field.sizes_itself() && bound.size(field).is_some())
        });
        lists.map(|(field, _)| field.sizing.coordinate()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// A list or connection that takes a slicing argument, but has none with these variables.
    pub fn unsliced(&self, variables: RawVariables) -> Option<Coordinate> {
        let evaluation = Evaluation::new(BoundFormula::new(self, variables)).ok()?;
        let bound = &evaluation.bound;
        let (field, _) = bound.reached().into_iter().find(|(field, inherits_size)| {
            let needs_size = if field.sizes_itself() { !inherits_size } else { evaluation.has_list_to_size(field) };
            needs_size && !field.sizing.slices.is_empty() && !bound.is_sliced(field)
        })?;
        Some(field.sizing.coordinate())
    }

    /// Roughly the bytes that it holds.
    pub fn weight(&self) -> usize {
        let is_sized = |term: &&Term| matches!(term.item, Item::Leaf { sizing: Some(_), .. });
        let parts = |node: &Node| match node {
            Node::Sum(terms) => {
                terms.capacity() * size_of::<Term>() + terms.iter().filter(is_sized).count() * size_of::<Sizing>()
            }
            Node::Objects(field) => field.branches.len() * size_of::<Term>(),
        };
        let own = size_of_val(&*self.nodes) + size_of_val(&*self.inputs) + self.conditions.weight();
        // The factor allows for the names, and for the shapes that measuring replies adds later.
        2 * (own + self.nodes.iter().map(parts).sum::<usize>())
    }

    pub(super) fn root(&self) -> usize {
        self.nodes.len() - 1
    }
}
