//! An operation's price as a function of its variables.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use apollo_compiler::Name;
use smallvec::SmallVec;

use super::actual::Shape;
use super::evaluate::{Evaluation, Reading};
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

/// A graph in which a fragment appears once however often it is spread.
#[derive(Debug)]
pub struct Formula {
    /// Children come before their parents, so the operation's own selections are last.
    pub(super) nodes: Vec<Node>,
    pub(super) inputs: Vec<Input>,
    pub(super) default_list_size: u64,
    pub(super) has_negative_literal: bool,
    /// The price, where no variable bears on it.
    constant: Option<u64>,
    pub(super) shape: OnceLock<Shape>,
}

/// A variable that bears on the price, in one of the ways that it is used.
#[derive(Debug)]
pub(super) struct Input {
    pub name: Name,
    /// The argument that it gives a size to, and its step on that argument's path. `None` in `@skip` and `@include`.
    pub sizes: Option<(Arc<SlicingArgument>, usize)>,
    /// What applies when the call leaves it out. Not when it is null: the caller chose the variable's default, and
    /// upstream ignores it then.
    pub default: Given,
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
    /// The inputs of its `@skip` and `@include`.
    pub skip: Option<usize>,
    pub include: Option<usize>,
}

#[derive(Debug)]
pub(super) enum Item {
    Leaf {
        key: Name,
        weight: u64,
        /// Of a list of scalars. Its size does not change its cost, but must not be negative.
        sizing: Option<Box<Sizing>>,
    },
    Node(usize),
}

/// A field that returns an object or a list of them.
#[derive(Debug)]
pub(super) struct Objects {
    pub key: Name,
    pub sizing: Sizing,
    /// Whether a size that its parent passes down is meant for it.
    pub inherits: bool,
    /// Whether it hands that size on to its children instead.
    pub relays: bool,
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
        match (variables(&self.name), &self.sizes) {
            (None, _) => self.default,
            (Some(json), Some((argument, step))) => argument.in_json(json, *step),
            (Some(json), None) => Given::of_json(json, false),
        }
    }

    /// Its name, and the dotted path to the size inside it.
    pub fn path(&self) -> String {
        let inner = self.sizes.iter().flat_map(|(argument, step)| argument.path_from(step + 1));
        [self.name.as_str()].into_iter().chain(inner).collect::<Vec<_>>().join(".")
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
    pub(super) fn new(
        nodes: Vec<Node>,
        inputs: Vec<Input>,
        default_list_size: u64,
        has_negative_literal: bool,
    ) -> Self {
        let mut formula =
            Self { nodes, inputs, default_list_size, has_negative_literal, constant: None, shape: OnceLock::new() };
        if formula.inputs.is_empty() {
            formula.constant = formula.estimate(&|_| None).ok();
        }
        formula
    }

    /// The most that a call can cost, if lists keep to their sizes.
    pub fn estimate(&self, variables: RawVariables) -> Result<u64, CostError> {
        match self.constant {
            Some(cost) => Ok(cost),
            None => Ok(Evaluation::new(Reading::new(self, variables))?.total()),
        }
    }

    /// Whether a variable gives a size to a list of objects or to a connection.
    pub fn is_sized_by(&self, variable: &str) -> bool {
        let reading = Reading::all_given(self);
        let mut slices = reading.reached().into_iter().flat_map(|(field, _)| &field.sizing.slices);
        slices.any(|slice| matches!(slice, Slice::Input(input) if self.inputs[*input].name == variable))
    }

    /// The lists that fall to the default size even when every variable is given.
    pub fn unsized_lists(&self) -> Vec<Coordinate> {
        let reading = Reading::all_given(self);
        let lists = reading.reached().into_iter().filter(|(field, inherits_size)| {
            field.lists() > 0 && !inherits_size && !(field.sizes_itself() && reading.size(field).is_some())
        });
        lists.map(|(field, _)| field.sizing.coordinate()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// A list or connection that takes a slicing argument, but has none with these variables.
    pub fn unsliced(&self, variables: RawVariables) -> Option<Coordinate> {
        let evaluation = Evaluation::new(Reading::new(self, variables)).ok()?;
        let reading = &evaluation.reading;
        let (field, _) = reading.reached().into_iter().find(|(field, inherits_size)| {
            let needs_size = if field.sizes_itself() { !inherits_size } else { evaluation.has_list_to_size(field) };
            needs_size && !field.sizing.slices.is_empty() && reading.sliced_size(field).is_none()
        })?;
        Some(field.sizing.coordinate())
    }

    /// Roughly the bytes that it holds.
    pub(in crate::graphql) fn weight(&self) -> usize {
        let is_sized = |term: &&Term| matches!(term.item, Item::Leaf { sizing: Some(_), .. });
        let parts = |node: &Node| match node {
            Node::Sum(terms) => {
                terms.capacity() * size_of::<Term>() + terms.iter().filter(is_sized).count() * size_of::<Sizing>()
            }
            Node::Objects(field) => field.branches.len() * size_of::<Term>(),
        };
        // Twice over, for the names and for the shape that replies build up.
        2 * (size_of_val(&*self.nodes) + size_of_val(&*self.inputs) + self.nodes.iter().map(parts).sum::<usize>())
    }

    pub(super) fn root(&self) -> usize {
        self.nodes.len() - 1
    }
}
