//! Turns a valid operation into a formula.

use std::sync::Arc;

use apollo_compiler::ast::Value;
use apollo_compiler::collections::{HashMap, IndexMap};
use apollo_compiler::executable::{Field, Operation, Selection, SelectionSet};
use apollo_compiler::{ExecutableDocument, Name};

use super::arguments::{ArgumentCost, WeightedInput};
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
        let mut compiler = Compiler {
            pricing: self,
            document,
            operation,
            effort,
            nodes: Vec::with_capacity(8),
            inputs: IndexMap::default(),
            known: HashMap::default(),
            has_negative_literal: false,
            has_argument_costs: false,
            may_repeat: !document.fragments.is_empty(),
        };
        match self.type_named(operation.object_type()) {
            Some(ty) => compiler.sum(&operation.selection_set, Scope { ty, sized_fields: &[] }),
            None => compiler.add(Node::Sum(Vec::new())),
        };
        let inputs = compiler.inputs.into_values().collect();
        Formula::new(
            compiler.nodes,
            inputs,
            self.rule.default_list_size,
            compiler.has_negative_literal,
            compiler.has_argument_costs,
        )
    }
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
    Field { field: usize, price: usize, size_role: SizeRole<'a> },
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
    nodes: Vec<Node>,
    inputs: IndexMap<(&'a Name, UseKey<'a>), Input>,
    known: HashMap<MemoKey<'a>, usize>,
    has_negative_literal: bool,
    has_argument_costs: bool,
    /// Without a fragment or an abstract type, no selection is compiled twice, so `known` is not filled in.
    may_repeat: bool,
}

impl<'a> Compiler<'a> {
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

    fn sum(&mut self, set: &'a SelectionSet, scope: Scope<'a>) -> usize {
        let mut terms = Vec::new();
        if self.effort.spend(STEP * (1 + set.selections.len())) {
            terms.extend(set.selections.iter().filter_map(|selection| self.term(selection, &set.ty, scope)));
        }
        self.add(Node::Sum(terms))
    }

    /// `None` for a selection that is always free.
    fn term(&mut self, selection: &'a Selection, parent: &Name, scope: Scope<'a>) -> Option<Term> {
        let mut skip = None;
        let mut include = None;
        self.effort.spend(selection.directives().len());
        for directive in selection.directives().iter() {
            let (input, left_out_if) = match directive.name.as_str() {
                "skip" => (&mut skip, true),
                "include" => (&mut include, false),
                _ => continue,
            };
            match directive.specified_argument_by_name("if").map(|value| &**value) {
                Some(Value::Boolean(flag)) if *flag == left_out_if => return None,
                Some(Value::Variable(name)) => *input = Some(self.input(name, UseKey::Condition)),
                _ => {}
            }
        }
        let item = match selection {
            Selection::Field(field) => self.field(field, parent, scope)?,
            _ => Item::Node(self.fragment(inner_set(self.document, selection)?, scope)?),
        };
        Some(Term { item, skip, include })
    }

    fn fragment(&mut self, set: &'a SelectionSet, scope: Scope<'a>) -> Option<usize> {
        let key = MemoKey::Fragment { set: address(set), ty: address(scope.ty), sized_fields: scope.sized_fields };
        scope.ty.supertypes.contains(&set.ty).then(|| self.memoized(key, |compiler| compiler.sum(set, scope)))
    }

    fn field(&mut self, field: &'a Field, parent: &Name, scope: Scope<'a>) -> Option<Item> {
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
            return Some(Item::Leaf { key: key.clone(), weight, sizing, arguments: self.argument_cost(field, price) });
        }
        let size_role = match scope.sized_fields.iter().find(|sized| field.name == sized.name.as_str()) {
            None if scope.sized_fields.is_empty() => SizeRole::Inherits,
            Some(sized) if sized.inner.is_empty() => SizeRole::Inherits,
            Some(sized) if !price.has_own_size() => SizeRole::ForwardsTo(&sized.inner),
            _ => SizeRole::Ignores,
        };
        let key = MemoKey::Field { field: address(field), price: address(&**price), size_role };
        Some(Item::Node(self.memoized(key, |compiler| compiler.objects(field, parent, price, size_role))))
    }

    fn objects(
        &mut self,
        field: &'a Field,
        parent: &Name,
        price: &'a Arc<FieldPrice>,
        size_role: SizeRole<'a>,
    ) -> usize {
        let sized_fields = if let SizeRole::ForwardsTo(inner) = size_role { inner } else { &price.sized_fields };
        let types = &self.pricing.types;
        let possible = &types[price.returns].possible;
        self.may_repeat |= possible.len() > 1;
        let branches = possible.iter().map(|&index| &types[index]).map(|ty| Branch {
            ty: ty.name.clone(),
            weight: price.weight.unwrap_or(ty.weight),
            selections: self.sum(&field.selection_set, Scope { ty, sized_fields }),
        });
        let objects = Objects {
            key: field.response_key().clone(),
            inherits: matches!(size_role, SizeRole::Inherits),
            forwards_size: matches!(size_role, SizeRole::ForwardsTo(_)),
            branches: branches.collect(),
            sizing: self.sizing(field, parent, price),
            arguments: self.argument_cost(field, price),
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
    fn argument_cost(&mut self, field: &'a Field, price: &'a FieldPrice) -> Option<Arc<ArgumentCost>> {
        let pricing = self.pricing;
        let mut given = Vec::new();
        for input in &price.weighted_arguments {
            given.extend(field.specified_argument_by_name(&input.name).map(|value| (input, value)));
        }
        for directive in &field.directives {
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
