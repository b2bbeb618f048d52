//! Works a formula out for one call's variables, in one loop.

use smallvec::SmallVec;

use super::arguments::ArgumentCost;
use super::formula::{Branch, CostError, Formula, Item, Node, Objects, RawVariables, Sizing, Slice, Term};
use super::given::Given;

/// A formula with the values that one call gives its inputs.
pub struct BoundFormula<'a> {
    pub formula: &'a Formula,
    inputs: SmallVec<[Given; 8]>,
    /// Whether each of the formula's conditions holds.
    conditions: SmallVec<[bool; 16]>,
}

impl<'a> BoundFormula<'a> {
    pub fn new(formula: &'a Formula, variables: RawVariables) -> Self {
        Self::with_inputs(formula, formula.inputs.iter().map(|input| input.read(variables)).collect())
    }

    /// Binds the formula as if every size were given and nothing were skipped.
    pub fn all_given(formula: &'a Formula) -> Self {
        Self::with_inputs(formula, SmallVec::from_elem(Given::Size(1), formula.inputs.len()))
    }

    fn with_inputs(formula: &'a Formula, inputs: SmallVec<[Given; 8]>) -> Self {
        Self { formula, conditions: formula.conditions.evaluate(&inputs), inputs }
    }

    /// What `@skip` and `@include` leave in.
    pub fn included(&self, terms: &'a [Term]) -> impl DoubleEndedIterator<Item = &'a Item> {
        let is_included = |term: &&Term| term.condition.is_none_or(|condition| self.conditions[condition]);
        terms.iter().filter(is_included).map(|term| &term.item)
    }

    fn slice(&self, slice: Slice) -> Given {
        match slice {
            Slice::Fixed(given) => given,
            Slice::Input(input) => self.inputs[input],
        }
    }

    pub fn argument_cost(&self, arguments: Option<&ArgumentCost>) -> u64 {
        let Some(arguments) = arguments else { return 0 };
        let of_variables = arguments.inputs.iter().filter_map(|input| self.inputs[*input].size());
        of_variables.fold(arguments.fixed, u64::saturating_add)
    }

    /// Whether the upstream is sure to be given a size for the field. An explicit null is none.
    pub fn is_sliced(&self, field: &Objects) -> bool {
        field.sizing.slices.iter().any(|slice| matches!(self.slice(*slice), Given::Size(_)))
    }

    fn sliced_size(&self, field: &Objects) -> Option<u64> {
        field.sizing.slices.iter().filter_map(|slice| self.slice(*slice).size()).max()
    }

    pub fn size(&self, field: &Objects) -> Option<u64> {
        self.sliced_size(field).or(field.sizing.price.size)
    }

    fn size_for_children(&self, field: &Objects) -> Option<u64> {
        if field.sizes_itself() { None } else { self.size(field) }
    }

    /// The fields of objects that are not skipped, parents first, each with whether it inherits a size
    /// wherever it is used.
    pub fn reached(&self) -> Vec<(&'a Objects, bool)> {
        let fields = self.reached_nodes().into_iter().filter_map(|(node, sized)| match node {
            Node::Objects(field) => Some((field, sized && field.inherits)),
            Node::Sum(_) => None,
        });
        fields.collect()
    }

    /// The nodes that are not skipped, each with whether every parent passes a size down to it.
    fn reached_nodes(&self) -> Vec<(&'a Node, bool)> {
        let mut is_sized: Vec<Option<bool>> = vec![None; self.formula.nodes.len()];
        is_sized[self.formula.root()] = Some(false);
        let mut nodes = Vec::new();
        for (index, node) in self.formula.nodes.iter().enumerate().rev() {
            let Some(sized) = is_sized[index] else { continue };
            nodes.push((node, sized));
            let mut reach = |child: usize, sized| *is_sized[child].get_or_insert(true) &= sized;
            match node {
                Node::Sum(terms) => {
                    for item in self.included(terms) {
                        if let Item::Node(child) = item {
                            reach(*child, sized);
                        }
                    }
                }
                Node::Objects(field) => {
                    let sized = if field.forwards_size { sized } else { self.size_for_children(field).is_some() };
                    field.branches.iter().for_each(|branch| reach(branch.selections, sized));
                }
            }
        }
        nodes
    }

    /// A negative size is harmless in a field that is skipped.
    fn refuse_negative_sizes(&self) -> Result<(), CostError> {
        if !self.formula.has_negative_literal && !self.inputs.contains(&Given::Negative) {
            return Ok(());
        }
        self.reached_nodes().into_iter().try_for_each(|(node, _)| match node {
            Node::Objects(field) => self.refuse_if_negative(&field.sizing),
            Node::Sum(terms) => self.included(terms).try_for_each(|item| match item {
                Item::Leaf { sizing: Some(sizing), .. } => self.refuse_if_negative(sizing),
                _ => Ok(()),
            }),
        })
    }

    fn refuse_if_negative(&self, sizing: &Sizing) -> Result<(), CostError> {
        let mut slices = sizing.slices.iter().zip(&sizing.price.slicing);
        let Some((slice, argument)) = slices.find(|(slice, _)| self.slice(**slice) == Given::Negative) else {
            return Ok(());
        };
        Err(CostError::NegativeSize {
            field: sizing.coordinate(),
            argument: argument.path_from(0).collect::<Vec<_>>().join("."),
            variable: match slice {
                Slice::Input(input) => Some(self.formula.inputs[*input].path()),
                Slice::Fixed(_) => None,
            },
        })
    }
}

/// A node's cost is linear in the size that its parent passes down, so one evaluation serves
/// every parent.
#[derive(Clone, Copy, Default)]
struct Linear {
    fixed: u64,
    per_item: u64,
}

impl Linear {
    fn fixed(cost: u64) -> Self {
        Self { fixed: cost, per_item: 0 }
    }

    fn plus(self, other: Self) -> Self {
        Self { fixed: self.fixed.saturating_add(other.fixed), per_item: self.per_item.saturating_add(other.per_item) }
    }

    fn max(self, other: Self) -> Self {
        Self { fixed: self.fixed.max(other.fixed), per_item: self.per_item.max(other.per_item) }
    }

    fn times(self, count: u64) -> Self {
        Self { fixed: self.fixed.saturating_mul(count), per_item: self.per_item.saturating_mul(count) }
    }

    fn at(self, size: u64) -> u64 {
        self.fixed.saturating_add(self.per_item.saturating_mul(size))
    }
}

pub struct Evaluation<'a> {
    pub bound: BoundFormula<'a>,
    costs: SmallVec<[Linear; 32]>,
}

impl<'a> Evaluation<'a> {
    pub fn new(bound: BoundFormula<'a>) -> Result<Self, CostError> {
        bound.refuse_negative_sizes()?;
        let nodes = &bound.formula.nodes;
        let mut this = Self { bound, costs: SmallVec::with_capacity(nodes.len()) };
        for node in nodes {
            let cost = match node {
                Node::Sum(terms) => {
                    this.bound.included(terms).map(|item| this.linear(item)).fold(Linear::default(), Linear::plus)
                }
                Node::Objects(field) => {
                    let arguments = this.bound.argument_cost(field.arguments.as_deref());
                    this.objects(field).plus(Linear::fixed(arguments))
                }
            };
            this.costs.push(cost);
        }
        Ok(this)
    }

    pub fn total(&self) -> u64 {
        let formula = self.bound.formula;
        self.costs[formula.root()].at(formula.default_list_size).max(1)
    }

    pub fn cost(&self, item: &Item, passed_down: u64) -> u64 {
        self.linear(item).at(passed_down)
    }

    /// The size of the lists directly under a field that have none of their own, given what its parent passes down.
    pub fn passed_down(&self, field: &Objects, from_parent: u64) -> u64 {
        if field.forwards_size {
            return from_parent;
        }
        self.bound.size_for_children(field).unwrap_or(self.bound.formula.default_list_size)
    }

    /// The costliest concrete type, and the cost of one object of it, given what the field passes down.
    pub fn costliest(&self, field: &'a Objects, passed_down: u64) -> Option<(&'a Branch, u64)> {
        let one = |branch: &Branch| self.costs[branch.selections].at(passed_down).saturating_add(branch.weight).max(1);
        field.branches.iter().map(|branch| (branch, one(branch))).max_by_key(|(_, cost)| *cost)
    }

    pub fn has_list_to_size(&self, field: &Objects) -> bool {
        field.branches.iter().any(|branch| self.costs[branch.selections].per_item > 0)
    }

    fn linear(&self, item: &Item) -> Linear {
        match item {
            Item::Leaf { weight, arguments, .. } => {
                Linear::fixed(weight.saturating_add(self.bound.argument_cost(arguments.as_deref())))
            }
            Item::Node(index) => self.costs[*index],
        }
    }

    /// The cost of one object of a field that forwards a size. Which type costs most depends on that size, so the
    /// result is an upper bound for all of them.
    fn forwarding_object(&self, field: &Objects) -> Linear {
        let branches =
            field.branches.iter().map(|branch| self.costs[branch.selections].plus(Linear::fixed(branch.weight)));
        let one = branches.fold(Linear::default(), Linear::max);
        // Each of a list's objects must cost something even when the size is 0.
        if one.per_item == 0 || field.lists() > 0 { one.max(Linear::fixed(1)) } else { one }
    }

    fn objects(&self, field: &'a Objects) -> Linear {
        let lists = field.lists();
        let default = self.bound.formula.default_list_size;
        if field.forwards_size {
            return self.forwarding_object(field).times(default.saturating_pow(lists));
        }
        let one = self.costliest(field, self.passed_down(field, default)).map_or(1, |(_, cost)| cost);
        let times = |size: u64, lists| one.saturating_mul(size.saturating_pow(lists));
        match self.bound.size(field) {
            Some(size) if field.sizes_itself() => Linear::fixed(times(size, lists)),
            _ if lists > 0 && field.inherits => Linear { fixed: 0, per_item: times(default, lists - 1) },
            _ => Linear::fixed(times(default, lists)),
        }
    }
}
