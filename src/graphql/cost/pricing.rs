//! The rule and the schema's directives, worked out once for every field of a schema.

use std::sync::Arc;

use apollo_compiler::Name;
use apollo_compiler::ast::{Directive, FieldDefinition, Type, Value};
use apollo_compiler::collections::{HashMap, HashSet, IndexSet};
use apollo_compiler::schema::ExtendedType;

use super::given::Given;
use super::sized_fields::{self, SizedField};
use super::slicing::{SlicingArgument, paths_like};
use super::{CostRule, FieldRule};
use crate::graphql::Schema;
use crate::graphql::schema::{Fields, fields_of};
use crate::spelling::hint;

#[derive(Debug)]
pub struct Pricing {
    schema: Arc<Schema>,
    /// In the order of the schema's types.
    pub(super) types: Vec<TypePrice>,
    pub(super) leaf: u64,
    pub(super) default_list_size: u64,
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
}

impl FieldPrice {
    pub fn has_own_size(&self) -> bool {
        self.size.is_some() || !self.slicing.is_empty()
    }
}

impl Pricing {
    /// Also gives each key of `rule.fields` that does not fit the schema, and why.
    pub fn new(schema: Arc<Schema>, rule: &CostRule) -> (Self, Vec<(String, String)>) {
        let mut shared = HashSet::default();
        let mut types: Vec<_> =
            schema.inner().types.values().map(|ty| price_type(&schema, rule, ty, &mut shared)).collect();
        for index in 0..types.len() {
            let name = types[index].name.clone();
            for member in types[index].possible.clone() {
                types[member].supertypes.insert(name.clone());
            }
        }
        let problem = |(key, field): (&String, _)| Some((key.clone(), check_entry(&schema, key, field).err()?));
        let problems = rule.fields.iter().filter_map(problem).collect();
        (Self { schema, types, leaf: rule.leaf, default_list_size: rule.default_list_size }, problems)
    }

    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    pub(super) fn type_named(&self, name: &str) -> Option<&TypePrice> {
        self.schema.inner().types.get_index_of(name).map(|index| &self.types[index])
    }
}

fn price_type(schema: &Schema, rule: &CostRule, ty: &ExtendedType, shared: &mut HashSet<Arc<FieldPrice>>) -> TypePrice {
    let index_of = |name: &Name| schema.inner().types.get_index_of(name);
    let mut possible: Vec<_> = schema.possible_types(ty.name()).into_iter().filter_map(index_of).collect();
    if possible.is_empty() {
        // An interface that nothing here implements is priced as itself: upstream may know better.
        possible.extend(index_of(ty.name()));
    }
    let mut fields = HashMap::default();
    for (name, field) in fields_of(ty).into_iter().flatten() {
        let Some(price) = price_field(schema, rule, ty, field) else { continue };
        let price = shared.get(&price).cloned().unwrap_or_else(|| Arc::new(price));
        shared.insert(price.clone());
        fields.insert(name.clone(), price);
    }
    let weight = ty.directives().get("cost").and_then(|cost| number(cost, "weight"));
    let weight = weight.unwrap_or(if ty.is_leaf() { rule.leaf } else { rule.object });
    TypePrice { name: ty.name().clone(), weight, possible, supertypes: HashSet::default(), fields }
}

/// Each setting is taken from the first place that has it: the rule's entry for this type, for its
/// interfaces, or for `*`, then the directives on this field or on its interfaces' fields.
fn price_field(schema: &Schema, rule: &CostRule, owner: &ExtendedType, field: &FieldDefinition) -> Option<FieldPrice> {
    let interfaces = owner.as_object().into_iter().flat_map(|object| &object.implements_interfaces);
    let owners = [owner.name()].into_iter().chain(interfaces.map(|interface| &interface.name));
    let declarations: Vec<_> = owners
        .filter_map(|owner| Some((owner.as_str(), schema.inner().type_field(owner, &field.name).ok()?)))
        .collect();
    let keys = declarations.iter().map(|(owner, _)| *owner).chain(["*"]).filter(|_| !rule.fields.is_empty());
    let entries: Vec<_> = keys.filter_map(|owner| rule.fields.get(&format!("{owner}.{}", field.name))).collect();
    let directive = |name| declarations.iter().find_map(|(_, field)| field.directives.get(name));
    let list_size = directive("listSize");

    let listed = list_size.and_then(|directive| names(directive, "slicingArguments"));
    let slicing = entries.iter().find_map(|entry| entry.slicing_arguments.as_ref());
    let slicing = slicing.or(listed.as_ref()).unwrap_or(&rule.slicing_arguments).iter();
    Some(FieldPrice {
        returns: schema.inner().types.get_index_of(field.ty.inner_named_type())?,
        lists: lists(&field.ty),
        weight: entries.iter().find_map(|entry| entry.weight).or_else(|| number(directive("cost")?, "weight")),
        size: entries.iter().find_map(|entry| entry.size).or_else(|| number(list_size?, "assumedSize")),
        slicing: slicing.filter_map(|path| SlicingArgument::new(schema, field, path)).map(Arc::new).collect(),
        sized_fields: sized_fields::read(
            &list_size.and_then(|directive| names(directive, "sizedFields")).unwrap_or_default(),
        ),
    })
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

fn check_entry(schema: &Schema, key: &str, entry: &FieldRule) -> Result<(), String> {
    let all_fields = || schema.inner().types.values().filter_map(fields_of).flat_map(Fields::values);
    let fields: Vec<_> = if let Some(name) = key.strip_prefix("*.") {
        let fields: Vec<_> = all_fields().filter(|field| field.name == name).collect();
        if fields.is_empty() {
            return Err(format!("no type has a field `{name}`{}", hint(name, all_fields().map(|field| &field.name))));
        }
        fields
    } else {
        let coordinate = key.parse()?;
        schema.check_coordinate(&coordinate)?;
        schema.inner().type_field(&coordinate.type_name, &coordinate.field).into_iter().collect()
    };
    let fits = |path: &str| fields.iter().any(|field| SlicingArgument::new(schema, field, path).is_some());
    let Some(path) = entry.slicing_arguments.iter().flatten().find(|path| !fits(path)) else { return Ok(()) };
    let known: IndexSet<_> = fields.iter().flat_map(|field| paths_like(schema, field, path)).collect();
    Err(format!("`{key}` has no argument `{path}`{}", hint(path, known)))
}
