//! Turns a valid operation into a formula.
//!
//! Fields with one response key are merged first, as the server merges them:
//! <https://spec.graphql.org/September2025/#sec-Field-Collection>. Merging writes fragments out, which can take
//! exponential work. Past a bound it is given up, and each field is priced wherever it is written.

use std::sync::{Arc, OnceLock};

use apollo_compiler::ast::Value;
use apollo_compiler::collections::{HashMap, IndexMap};
use apollo_compiler::executable::{Field, Operation, Selection, SelectionSet};
use apollo_compiler::{ExecutableDocument, Name};
use smallvec::SmallVec;

use super::arguments::{ArgumentCost, WeightedInput};
use super::conditions::{ConditionId, Conditions};
use super::formula::{Branch, Formula, Input, InputRole, Item, Node, Objects, Sizing, Slice, Term};
use super::given::Given;
use super::pricing::{FieldPrice, Pricing, TypePrice};
use super::sized_fields::SizedField;
use super::slicing::{Found, SlicingArgument};
use crate::graphql::Typed;
use crate::graphql::effort::{Effort, value_weight};
use crate::graphql::typed::{address, inner_set};

/// The effort of compiling one selection or one set.
const STEP: usize = 4;
/// The effort allowed for merging. It is enough for about 25,000 fields.
const MERGING_EFFORT: usize = 200_000;

impl Pricing {
    pub fn compile(&self, typed: &Typed) -> Formula {
        self.formula(typed.document(), typed.operation(), &mut Effort::unlimited())
    }

    /// The formula is incomplete, and not to be used, if the effort runs out.
    pub(in crate::graphql) fn formula(
        &self,
        document: &ExecutableDocument,
        operation: &Operation,
        effort: &mut Effort,
    ) -> Formula {
        let mut merging_effort = Effort::new(MERGING_EFFORT);
        let merged = Compiler::new(self, document, operation, &mut merging_effort, true).run();
        if merging_effort.ran_out() { Compiler::new(self, document, operation, effort, false).run() } else { merged }
    }
}

/// One place where a field is written.
#[derive(Clone, Copy)]
struct Occurrence<'a> {
    field: &'a Field,
    /// The type that it is selected on.
    parent: &'a Name,
    condition: ConditionId,
}

/// What has been found so far among the selections of one object.
#[derive(Default)]
struct Collected<'a> {
    terms: Vec<Term>,
    /// The fields that are still to be merged, by response key.
    by_key: IndexMap<&'a Name, SmallVec<[Occurrence<'a>; 1]>>,
}

/// All that the price of a selection set depends on, besides the variables.
#[derive(Clone, Copy)]
struct Scope<'a> {
    ty: &'a TypePrice,
    sized_fields: &'a [SizedField],
}

/// What a field does with the size that its parent passes down.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SizeRole<'a> {
    Ignores,
    Inherits,
    ForwardsTo(&'a [SizedField]),
}

#[derive(PartialEq, Eq, Hash)]
enum MemoKey<'a> {
    Fragment { set: usize, ty: usize, sized_fields: &'a [SizedField] },
    Field { occurrences: SmallVec<[(usize, ConditionId); 1]>, price: usize, size_role: SizeRole<'a> },
}

/// Tells apart the uses of one variable.
#[derive(PartialEq, Eq, Hash)]
enum UseKey<'a> {
    Condition,
    Size(&'a Arc<SlicingArgument>, usize),
    Weight(WeightedInput),
}

struct Compiler<'a> {
    pricing: &'a Pricing,
    document: &'a ExecutableDocument,
    operation: &'a Operation,
    effort: &'a mut Effort,
    merges_fields: bool,
    nodes: Vec<Node>,
    conditions: Conditions,
    inputs: IndexMap<(&'a Name, UseKey<'a>), Input>,
    known: HashMap<MemoKey<'a>, usize>,
    has_negative_literal: bool,
    has_argument_costs: bool,
    /// Without a fragment or an abstract type, no selection is compiled twice, so `known` is not filled in.
    may_repeat: bool,
}

impl<'a> Compiler<'a> {
    fn new(
        pricing: &'a Pricing,
        document: &'a ExecutableDocument,
        operation: &'a Operation,
        effort: &'a mut Effort,
        merges_fields: bool,
    ) -> Self {
        Self {
            pricing,
            document,
            operation,
            effort,
            merges_fields,
            nodes: Vec::with_capacity(8),
            conditions: Conditions::default(),
            inputs: IndexMap::default(),
            known: HashMap::default(),
            has_negative_literal: false,
            has_argument_costs: false,
            may_repeat: !document.fragments.is_empty(),
        }
    }

    fn run(mut self) -> Formula {
        match self.pricing.type_named(self.operation.object_type()) {
            Some(ty) => self.sum([(&self.operation.selection_set, None)], Scope { ty, sized_fields: &[] }),
            None => self.add(Node::Sum(Vec::new())),
        };
        let mut formula = Formula {
            nodes: self.nodes,
            inputs: self.inputs.into_values().collect(),
            conditions: self.conditions,
            default_list_size: self.pricing.rule.default_list_size,
            has_negative_literal: self.has_negative_literal,
            has_argument_costs: self.has_argument_costs,
            constant: None,
            shape: OnceLock::new(),
        };
        if formula.inputs.is_empty() {
            formula.constant = formula.estimate(&|_| None).ok();
        }
        formula
    }

    fn add(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn memoized(&mut self, key: MemoKey<'a>, build: impl FnOnce(&mut Self) -> usize) -> usize {
        if !self.may_repeat {
            return build(self);
        }
        if let Some(node) = self.known.get(&key) {
            return *node;
        }
        let node = build(self);
        self.known.insert(key, node);
        node
    }

    /// The node for all that some selection sets select in one object.
    fn sum(&mut self, sets: impl IntoIterator<Item = (&'a SelectionSet, ConditionId)>, scope: Scope<'a>) -> usize {
        let mut collected = Collected::default();
        for (set, condition) in sets {
            self.collect(set, condition, scope, &mut collected);
        }
        let Collected { mut terms, by_key } = collected;
        for mut occurrences in by_key.into_values() {
            // Servers compare each pair of fields that they merge, so heavy repetition must not be free.
            if self.effort.spend(STEP + occurrences.len() * (occurrences.len() - 1)) {
                terms.extend(self.field_term(&mut occurrences, scope));
            }
        }
        self.add(Node::Sum(terms))
    }

    fn collect(&mut self, set: &'a SelectionSet, outer: ConditionId, scope: Scope<'a>, collected: &mut Collected<'a>) {
        if !self.effort.spend(STEP * (1 + set.selections.len())) {
            return;
        }
        for selection in &set.selections {
            let Some(condition) = self.condition(selection, outer) else { continue };
            if let Selection::Field(field) = selection {
                let occurrence = Occurrence { field, parent: &set.ty, condition };
                if self.merges_fields {
                    collected.by_key.entry(field.response_key()).or_default().push(occurrence);
                } else {
                    collected.terms.extend(self.field_term(&mut [occurrence], scope));
                }
            } else if let Some(inner) = inner_set(self.document, selection)
                && scope.ty.supertypes.contains(&inner.ty)
            {
                if self.merges_fields {
                    self.collect(inner, condition, scope, collected);
                } else {
                    collected.terms.push(Term { item: Item::Node(self.fragment(inner, scope)), condition });
                }
            }
        }
    }

    /// When a selection inside `outer` is included. `None` if it never is.
    fn condition(&mut self, selection: &'a Selection, outer: ConditionId) -> Option<ConditionId> {
        let mut condition = outer;
        self.effort.spend(selection.directives().len());
        for directive in selection.directives().iter() {
            let left_out_if = match directive.name.as_str() {
                "skip" => true,
                "include" => false,
                _ => continue,
            };
            match directive.specified_argument_by_name("if").map(|value| &**value) {
                Some(Value::Boolean(flag)) if *flag == left_out_if => return None,
                Some(Value::Variable(name)) => {
                    let input = self.input(name, UseKey::Condition);
                    condition = self.conditions.unless(input, left_out_if, condition);
                }
                _ => {}
            }
        }
        Some(condition)
    }

    /// The node for a fragment that is not merged with its neighbours. It is compiled once however often it is spread.
    fn fragment(&mut self, set: &'a SelectionSet, scope: Scope<'a>) -> usize {
        let key = MemoKey::Fragment { set: address(set), ty: address(scope.ty), sized_fields: scope.sized_fields };
        self.memoized(key, |compiler| compiler.sum([(set, None)], scope))
    }

    /// `None` for a field that is always free.
    fn field_term(&mut self, occurrences: &mut [Occurrence<'a>], scope: Scope<'a>) -> Option<Term> {
        let condition = self.conditions.any_of(occurrences.iter().map(|occurrence| occurrence.condition));
        // Inside the field, its own condition is known to hold.
        for occurrence in occurrences.iter_mut().filter(|occurrence| occurrence.condition == condition) {
            occurrence.condition = None;
        }
        Some(Term { item: self.field(occurrences, scope)?, condition })
    }

    /// Validation has made sure that all occurrences have the same name and arguments.
    fn field(&mut self, occurrences: &[Occurrence<'a>], scope: Scope<'a>) -> Option<Item> {
        let Occurrence { field, parent, .. } = occurrences[0];
        let key = field.response_key();
        if field.name == "__typename" {
            return Some(Item::Leaf {
                key: key.clone(),
                weight: self.pricing.rule.leaf,
                sizing: None,
                arguments: None,
            });
        }
        // A flawed schema's type may lack a field of its interface. `__schema` and `__type` are in neither.
        let price =
            scope.ty.fields.get(&field.name).or_else(|| self.pricing.type_named(parent)?.fields.get(&field.name))?;
        if field.selection_set.is_empty() {
            let is_sized = price.lists > 0 && !price.slicing.is_empty() && !field.arguments.is_empty();
            let sizing = is_sized.then(|| Box::new(self.sizing(field, parent, price)));
            let weight = price.weight.unwrap_or(self.pricing.types[price.returns].weight);
            return Some(Item::Leaf {
                key: key.clone(),
                weight,
                sizing,
                arguments: self.argument_cost(occurrences, price),
            });
        }
        let size_role = match scope.sized_fields.iter().find(|sized| field.name == sized.name.as_str()) {
            None if scope.sized_fields.is_empty() => SizeRole::Inherits,
            Some(sized) if sized.inner.is_empty() => SizeRole::Inherits,
            Some(sized) if !price.has_own_size() => SizeRole::ForwardsTo(&sized.inner),
            _ => SizeRole::Ignores,
        };
        let identity = occurrences.iter().map(|occurrence| (address(occurrence.field), occurrence.condition)).collect();
        let key = MemoKey::Field { occurrences: identity, price: address(&**price), size_role };
        Some(Item::Node(self.memoized(key, |compiler| compiler.objects(occurrences, price, size_role))))
    }

    fn objects(
        &mut self,
        occurrences: &[Occurrence<'a>],
        price: &'a Arc<FieldPrice>,
        size_role: SizeRole<'a>,
    ) -> usize {
        let Occurrence { field, parent, .. } = occurrences[0];
        let sets = occurrences.iter().map(|occurrence| (&occurrence.field.selection_set, occurrence.condition));
        let sized_fields = if let SizeRole::ForwardsTo(inner) = size_role { inner } else { &price.sized_fields };
        let types = &self.pricing.types;
        let possible = &types[price.returns].possible;
        self.may_repeat |= possible.len() > 1;
        let branches = possible.iter().map(|&index| &types[index]).map(|ty| Branch {
            ty: ty.name.clone(),
            weight: price.weight.unwrap_or(ty.weight),
            selections: self.sum(sets.clone(), Scope { ty, sized_fields }),
        });
        let objects = Objects {
            key: field.response_key().clone(),
            inherits: matches!(size_role, SizeRole::Inherits),
            forwards_size: matches!(size_role, SizeRole::ForwardsTo(_)),
            branches: branches.collect(),
            sizing: self.sizing(field, parent, price),
            arguments: self.argument_cost(occurrences, price),
        };
        self.add(Node::Objects(objects))
    }

    fn sizing(&mut self, field: &'a Field, parent: &Name, price: &'a Arc<FieldPrice>) -> Sizing {
        let slices = price.slicing.iter().map(|argument| match argument.in_field(field) {
            Found::Variable { name, step } => Slice::Input(self.input(name, UseKey::Size(argument, step))),
            Found::Given(given) => {
                self.has_negative_literal |= given == Given::Negative;
                Slice::Fixed(given)
            }
        });
        Sizing { parent: parent.clone(), name: field.name.clone(), price: price.clone(), slices: slices.collect() }
    }

    /// `None` if the field is given no argument that has a weight.
    fn argument_cost(&mut self, occurrences: &[Occurrence<'a>], price: &'a FieldPrice) -> Option<Arc<ArgumentCost>> {
        let field = occurrences[0].field;
        let pricing = self.pricing;
        let mut given = Vec::new();
        for input in &price.weighted_arguments {
            given.extend(field.specified_argument_by_name(&input.name).map(|value| (input, value)));
        }
        for directive in occurrences.iter().flat_map(|occurrence| &occurrence.field.directives) {
            for input in pricing.directive_arguments.get(&directive.name).into_iter().flatten() {
                given.extend(directive.specified_argument_by_name(&input.name).map(|value| (input, value)));
            }
        }
        if given.is_empty() {
            return None;
        }
        let mut cost = ArgumentCost::default();
        for (input, value) in given {
            self.effort.spend(value_weight(value));
            let mut on_variable = |name, input| cost.inputs.push(self.input(name, UseKey::Weight(input)));
            let of_literals = pricing.input_weights.of_literal(input, value, &mut on_variable);
            cost.fixed = cost.fixed.saturating_add(of_literals);
        }
        self.has_argument_costs = true;
        Some(Arc::new(cost))
    }

    /// The index of the input for this use of a variable.
    fn input(&mut self, name: &'a Name, usage: UseKey<'a>) -> usize {
        let key = (name, usage);
        if let Some(index) = self.inputs.get_index_of(&key) {
            return index;
        }
        let variable = self.operation.variables.iter().find(|variable| variable.name == *name);
        let default = variable.and_then(|variable| variable.default_value.as_deref());
        let input = match &key.1 {
            UseKey::Condition => Input {
                name: name.clone(),
                role: InputRole::Condition,
                default: default.map_or(Given::Nothing, |value| Given::of_literal(value, false)),
            },
            UseKey::Size(argument, step) => Input {
                name: name.clone(),
                role: InputRole::Size { argument: Arc::clone(argument), step: *step },
                default: argument.in_constant(default, *step),
            },
            UseKey::Weight(input) => {
                let weights = &self.pricing.input_weights;
                Input {
                    name: name.clone(),
                    role: InputRole::Weight { input: input.clone(), weights: weights.clone() },
                    default: Given::Size(default.map_or(0, |value| weights.of_literal(input, value, &mut |_, _| {}))),
                }
            }
        };
        self.inputs.insert_full(key, input).0
    }
}
