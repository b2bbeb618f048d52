//! Works a formula out for one call's variables, in one loop.

use smallvec::SmallVec;

use super::formula::{Branch, CostError, Formula, Item, Node, Objects, RawVariables, Slice, Term};
use super::given::Given;

/// A formula with the values of its inputs.
pub struct Reading<'a> {
    pub formula: &'a Formula,
    inputs: SmallVec<[Given; 8]>,
}

impl<'a> Reading<'a> {
    pub fn new(formula: &'a Formula, variables: RawVariables) -> Self {
        let inputs = formula.inputs.iter();
        let inputs = inputs
            .map(|input| variables(&input.name).map_or(input.default, |json| Given::of_json(json, input.is_list)));
        Self { formula, inputs: inputs.collect() }
    }

    /// As if every size were given and nothing skipped.
    pub fn all_given(formula: &'a Formula) -> Self {
        Self { formula, inputs: SmallVec::from_elem(Given::Size(1), formula.inputs.len()) }
    }

    /// What `@skip` and `@include` leave in.
    pub fn included(&self, terms: &'a [Term]) -> impl DoubleEndedIterator<Item = &'a Item> {
        let is = |input: Option<usize>, flag| input.is_some_and(|input| self.inputs[input] == Given::Flag(flag));
        terms.iter().filter(move |term| !is(term.skip, true) && !is(term.include, false)).map(|term| &term.item)
    }

    fn slice(&self, slice: Slice) -> Given {
        slice.input.map_or(Given::Missing, |input| self.inputs[input]).or_schema_default(slice.otherwise)
    }

    pub fn sliced_size(&self, field: &Objects) -> Option<u64> {
        field.slices.iter().filter_map(|slice| self.slice(*slice).size()).max()
    }

    pub fn size(&self, field: &Objects) -> Option<u64> {
        self.sliced_size(field).or(field.price.size)
    }

    fn size_for_children(&self, field: &Objects) -> Option<u64> {
        if field.sizes_itself() { None } else { self.size(field) }
    }

    /// The fields that are not skipped, parents first, each with whether it inherits a size
    /// wherever it is used.
    pub fn reached(&self) -> Vec<(&'a Objects, bool)> {
        let mut is_sized: Vec<Option<bool>> = vec![None; self.formula.nodes.len()];
        is_sized[self.formula.root()] = Some(false);
        let mut fields = Vec::new();
        for (index, node) in self.formula.nodes.iter().enumerate().rev() {
            let Some(sized) = is_sized[index] else { continue };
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
                    fields.push((field, sized && field.inherits));
                    let sized = self.size_for_children(field).is_some();
                    field.branches.iter().for_each(|branch| reach(branch.selections, sized));
                }
            }
        }
        fields
    }

    fn negative_slice(&self, field: &Objects) -> Option<usize> {
        field.slices.iter().position(|slice| self.slice(*slice) == Given::Negative)
    }

    /// A negative size is harmless in a field that is skipped.
    fn refuse_negative_sizes(&self) -> Result<(), CostError> {
        let mut fields = self.reached().into_iter();
        let Some((field, slice)) = fields.find_map(|(field, _)| Some((field, self.negative_slice(field)?))) else {
            return Ok(());
        };
        Err(CostError::NegativeSize {
            field: field.coordinate(),
            argument: field.price.slicing[slice].name.to_string(),
            variable: field.slices[slice].input.map(|input| self.formula.inputs[input].name.to_string()),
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

    fn at(self, size: u64) -> u64 {
        self.fixed.saturating_add(self.per_item.saturating_mul(size))
    }
}

pub struct Evaluation<'a> {
    pub reading: Reading<'a>,
    costs: SmallVec<[Linear; 32]>,
}

impl<'a> Evaluation<'a> {
    pub fn new(reading: Reading<'a>) -> Result<Self, CostError> {
        let nodes = &reading.formula.nodes;
        let mut this = Self { reading, costs: SmallVec::with_capacity(nodes.len()) };
        let mut has_negative = false;
        for node in nodes {
            let cost = match node {
                Node::Sum(terms) => {
                    this.reading.included(terms).map(|item| this.linear(item)).fold(Linear::default(), Linear::plus)
                }
                Node::Objects(field) => {
                    has_negative |= this.reading.negative_slice(field).is_some();
                    this.objects(field)
                }
            };
            this.costs.push(cost);
        }
        if has_negative {
            this.reading.refuse_negative_sizes()?;
        }
        Ok(this)
    }

    pub fn total(&self) -> u64 {
        let formula = self.reading.formula;
        self.costs[formula.root()].at(formula.default_list_size).max(1)
    }

    pub fn cost(&self, item: &Item, passed_down: u64) -> u64 {
        self.linear(item).at(passed_down)
    }

    /// The size of the lists directly under a field that have none of their own.
    pub fn passed_down(&self, field: &Objects) -> u64 {
        self.reading.size_for_children(field).unwrap_or(self.reading.formula.default_list_size)
    }

    /// The dearest concrete type, and the cost of one object of it.
    pub fn dearest(&self, field: &'a Objects) -> Option<(&'a Branch, u64)> {
        let passed_down = self.passed_down(field);
        let one = |branch: &Branch| self.costs[branch.selections].at(passed_down).saturating_add(branch.weight).max(1);
        field.branches.iter().map(|branch| (branch, one(branch))).max_by_key(|(_, cost)| *cost)
    }

    pub fn has_list_to_size(&self, field: &Objects) -> bool {
        field.branches.iter().any(|branch| self.costs[branch.selections].per_item > 0)
    }

    fn linear(&self, item: &Item) -> Linear {
        match item {
            Item::Leaf { weight, .. } => Linear::fixed(*weight),
            Item::Node(index) => self.costs[*index],
        }
    }

    fn objects(&self, field: &'a Objects) -> Linear {
        let one = self.dearest(field).map_or(1, |(_, cost)| cost);
        let (lists, default) = (field.price.lists, self.reading.formula.default_list_size);
        let times = |size: u64, lists| one.saturating_mul(size.saturating_pow(lists));
        match self.reading.size(field) {
            Some(size) if field.sizes_itself() => Linear::fixed(times(size, lists)),
            _ if lists > 0 && field.inherits => Linear { fixed: 0, per_item: times(default, lists - 1) },
            _ => Linear::fixed(times(default, lists)),
        }
    }
}
