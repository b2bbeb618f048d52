//! The rule and the schema's directives, worked out once for every field of a schema.

use std::sync::Arc;

use apollo_compiler::Name;
use apollo_compiler::ast::{Directive, FieldDefinition, Type, Value};
use apollo_compiler::collections::{HashMap, HashSet, IndexSet};
use apollo_compiler::schema::ExtendedType;

use super::arguments::{InputWeights, WeightedInput};
use super::given::Given;
use super::sized_fields::{self, SizedField};
use super::slicing::{SlicingArgument, paths_like};
use super::{CostRule, FieldRule};
use crate::graphql::schema::{CoordinateError, Fields, LookupError, fields_of};
use crate::graphql::{Coordinate, Schema};
use crate::spelling::hint;

#[derive(Debug)]
pub struct Pricing {
    schema: Arc<Schema>,
    /// In the order of the schema's types.
    pub(super) types: Vec<TypePrice>,
    pub(super) rule: CostRule,
    pub(super) input_weights: Arc<InputWeights>,
    /// The weighted arguments of each directive that has any.
    pub(super) directive_arguments: HashMap<Name, Vec<WeightedInput>>,
}

#[derive(Debug)]
pub(super) struct TypePrice {
    pub name: Name,
    pub weight: u64,
    /// The indexes of the concrete types that it can be.
    pub possible: Vec<usize>,
    /// Itself, and the interfaces and unions that it belongs to.
    pub supertypes: HashSet<Name>,
    /// Equal prices share one allocation, so that the implementers of an interface share the
    /// work of compiling a field.
    pub fields: HashMap<Name, Arc<FieldPrice>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct FieldPrice {
    /// The index of the type that it returns.
    pub returns: usize,
    /// How many lists wrap that type.
    pub lists: u32,
    pub weight: Option<u64>,
    pub size: Option<u64>,
    pub slicing: Vec<Arc<SlicingArgument>>,
    /// If there are any, the size is for these children only, and not for the field itself.
    pub sized_fields: Vec<SizedField>,
    pub weighted_arguments: Vec<WeightedInput>,
}

impl FieldPrice {
    pub fn has_own_size(&self) -> bool {
        self.size.is_some() || !self.slicing.is_empty()
    }
}

impl Pricing {
    /// Also gives each key of `rule.fields` that does not fit the schema, and why.
    pub fn new(schema: Arc<Schema>, rule: &CostRule) -> (Self, Vec<(String, String)>) {
        let input_weights = Arc::new(InputWeights::new(&schema));
        let mut pricer = Pricer { schema: &schema, rule, input_weights: &input_weights, shared: HashSet::default() };
        let mut types: Vec<_> = schema.inner().types.values().map(|ty| pricer.price_type(ty)).collect();
        for (index, ty) in schema.inner().types.values().enumerate() {
            // The weight of an interface or a union is the least that a member without one of its own costs.
            let weight = own_weight(ty).unwrap_or(0);
            for member in types[index].possible.clone() {
                types[member].supertypes.insert(ty.name().clone());
                if own_weight(&schema.inner().types[member]).is_none() {
                    types[member].weight = types[member].weight.max(weight);
                }
            }
        }
        let mut directive_arguments = HashMap::default();
        for (name, directive) in &schema.inner().directive_definitions {
            directive_arguments.insert(name.clone(), input_weights.weighted(&directive.arguments));
        }
        directive_arguments.retain(|_, arguments| !arguments.is_empty());

        let mut problems = Vec::new();
        for (key, entry) in &rule.fields {
            if let Err(problem) = check_entry(&schema, key, entry) {
                problems.push((key.clone(), problem.to_string()));
            }
        }
        (Self { schema, types, rule: rule.clone(), input_weights, directive_arguments }, problems)
    }

    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// Whether both have the same schema and the same rule.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.schema.is_same_as(&other.schema) && self.rule == other.rule
    }

    pub(super) fn type_named(&self, name: &str) -> Option<&TypePrice> {
        self.schema.inner().types.get_index_of(name).map(|index| &self.types[index])
    }
}

struct Pricer<'a> {
    schema: &'a Schema,
    rule: &'a CostRule,
    input_weights: &'a InputWeights,
    /// The distinct prices made so far.
    shared: HashSet<Arc<FieldPrice>>,
}

impl Pricer<'_> {
    fn price_type(&mut self, ty: &ExtendedType) -> TypePrice {
        let schema = self.schema;
        let index_of = |name: &Name| schema.inner().types.get_index_of(name);
        let mut possible: Vec<_> = schema.possible_types(ty.name()).into_iter().filter_map(index_of).collect();
        if possible.is_empty() {
            // An interface with no known implementer is priced as itself, since the upstream may still return one.
            possible.extend(index_of(ty.name()));
        }
        let mut fields = HashMap::default();
        for (name, field) in fields_of(ty).into_iter().flatten() {
            let Some(price) = self.price_field(ty, field) else { continue };
            let price = self.shared.get(&price).cloned().unwrap_or_else(|| Arc::new(price));
            self.shared.insert(price.clone());
            fields.insert(name.clone(), price);
        }
        let weight = own_weight(ty).unwrap_or(if ty.is_leaf() { self.rule.leaf } else { self.rule.object });
        TypePrice { name: ty.name().clone(), weight, possible, supertypes: HashSet::default(), fields }
    }

    /// Each setting is taken from the first place that has it: the rule's entry for this type, for its
    /// interfaces, or for `*`, then the directives on this field or on its interfaces' fields.
    fn price_field(&self, owner: &ExtendedType, field: &FieldDefinition) -> Option<FieldPrice> {
        let Self { schema, rule, .. } = *self;
        let interfaces = owner.as_object().into_iter().flat_map(|object| &object.implements_interfaces);
        let owners = [owner.name()].into_iter().chain(interfaces.map(|interface| &interface.name));
        let declarations: Vec<_> = owners
            .filter_map(|owner| Some((owner.as_str(), schema.inner().type_field(owner, &field.name).ok()?)))
            .collect();
        let mut entries = Vec::new();
        if !rule.fields.is_empty() {
            for owner in declarations.iter().map(|(owner, _)| *owner).chain(["*"]) {
                entries.extend(rule.fields.get(&format!("{owner}.{}", field.name)));
            }
        }
        let directive = |name| declarations.iter().find_map(|(_, field)| field.directives.get(name));
        let list_size = directive("listSize");

        let slicing_in_rule = entries.iter().find_map(|entry| entry.slicing_arguments.as_ref());
        let slicing_in_schema = list_size.and_then(|directive| names(directive, "slicingArguments"));
        let slicing = slicing_in_rule.or(slicing_in_schema.as_ref()).unwrap_or(&rule.slicing_arguments);
        let sized_fields = list_size.and_then(|directive| names(directive, "sizedFields")).unwrap_or_default();
        let mut weighted_arguments: Vec<WeightedInput> = Vec::new();
        for (_, declaration) in &declarations {
            for argument in self.input_weights.weighted(&declaration.arguments) {
                if weighted_arguments.iter().all(|known| known.name != argument.name) {
                    weighted_arguments.push(argument);
                }
            }
        }
        Some(FieldPrice {
            returns: schema.inner().types.get_index_of(field.ty.inner_named_type())?,
            lists: lists(&field.ty),
            weight: entries.iter().find_map(|entry| entry.weight).or_else(|| cost_directive(directive("cost")?)),
            size: entries.iter().find_map(|entry| entry.size).or_else(|| number(list_size?, "assumedSize")),
            slicing: slicing
                .iter()
                .filter_map(|path| SlicingArgument::new(schema, field, path))
                .map(Arc::new)
                .collect(),
            sized_fields: sized_fields::read(&sized_fields),
            weighted_arguments,
        })
    }
}

fn own_weight(ty: &ExtendedType) -> Option<u64> {
    cost_directive(ty.directives().get("cost")?)
}

/// The weight in a `@cost`. A negative one is ignored, which can only raise an estimate.
pub(super) fn cost_directive(directive: &Directive) -> Option<u64> {
    number(directive, "weight")
}

fn lists(ty: &Type) -> u32 {
    if ty.is_list() { 1 + lists(ty.item_type()) } else { 0 }
}

fn number(directive: &Directive, argument: &str) -> Option<u64> {
    Given::of_literal(directive.specified_argument_by_name(argument)?, false).size()
}

fn names(directive: &Directive, argument: &str) -> Option<Vec<String>> {
    match &**directive.specified_argument_by_name(argument)? {
        Value::List(items) => Some(items.iter().filter_map(|item| item.as_str()).map(String::from).collect()),
        single => Some(vec![single.as_str()?.to_owned()]),
    }
}

/// Why a key of `cost.fields` does not fit the schema.
#[derive(Debug, thiserror::Error)]
enum EntryError {
    #[error(transparent)]
    Key(#[from] CoordinateError),
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error("no type has a field `{name}`{hint}")]
    NoTypeHasField { name: String, hint: String },
    #[error("`{key}` has no argument `{path}`{hint}")]
    NoSuchArgument { key: String, path: String, hint: String },
}

fn check_entry(schema: &Schema, key: &str, entry: &FieldRule) -> Result<(), EntryError> {
    let all_fields = || schema.inner().types.values().filter_map(fields_of).flat_map(Fields::values);
    let fields: Vec<_> = if let Some(name) = key.strip_prefix("*.") {
        let fields: Vec<_> = all_fields().filter(|field| field.name == name).collect();
        if fields.is_empty() {
            let hint = hint(name, all_fields().map(|field| &field.name));
            return Err(EntryError::NoTypeHasField { name: name.to_owned(), hint });
        }
        fields
    } else {
        let coordinate: Coordinate = key.parse()?;
        schema.check_coordinate(&coordinate)?;
        schema.inner().type_field(&coordinate.type_name, &coordinate.field).into_iter().collect()
    };
    let fits = |path: &str| fields.iter().any(|field| SlicingArgument::new(schema, field, path).is_some());
    let Some(path) = entry.slicing_arguments.iter().flatten().find(|path| !fits(path)) else { return Ok(()) };
    let known: IndexSet<_> = fields.iter().flat_map(|field| paths_like(schema, field, path)).collect();
    Err(EntryError::NoSuchArgument { key: key.to_owned(), path: path.clone(), hint: hint(path, known) })
}
