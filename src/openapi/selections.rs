//! Which fields an object of a reply has: <https://spec.graphql.org/October2021/#CollectFields()>

use std::collections::{HashMap, HashSet};
use std::ptr;

use apollo_compiler::Name;
use apollo_compiler::ast::{Definition, DirectiveList, Field, FieldDefinition, FragmentDefinition, Selection};
use indexmap::IndexMap;

use crate::graphql::{Operation, Schema};

/// One place where a field is selected.
#[derive(Clone, Copy)]
pub(super) struct Occurrence<'a> {
    pub field: &'a Field,
    /// Absent without a schema.
    pub definition: Option<&'a FieldDefinition>,
    /// Whether it is there whatever the variables are.
    pub is_certain: bool,
}

/// Equal for occurrences that give the same reply. Operations share their fragments, and so these too.
pub(super) type Identity = Vec<(usize, bool)>;

pub(super) fn identity<'a>(occurrences: impl IntoIterator<Item = &'a Occurrence<'a>>) -> Identity {
    occurrences.into_iter().map(|one| (ptr::from_ref(one.field).addr(), one.is_certain)).collect()
}

#[derive(Clone, Copy)]
pub(super) struct Set<'a> {
    pub selections: &'a [Selection],
    /// The type that they are selected on.
    pub on: Option<&'a Name>,
    is_certain: bool,
}

/// The object types that get the same fields from a selection.
pub(super) struct Variant<'a> {
    /// Empty without a schema.
    pub types: Vec<&'a Name>,
    /// By response key.
    pub fields: IndexMap<&'a str, Vec<Occurrence<'a>>>,
}

pub(super) struct Selections<'a> {
    pub root: Set<'a>,
    schema: Option<&'a Schema>,
    fragments: HashMap<&'a Name, &'a FragmentDefinition>,
}

/// What the occurrences of one response key select between them.
pub(super) fn sets_under<'a>(occurrences: &[Occurrence<'a>]) -> Vec<Set<'a>> {
    let set = |one: &Occurrence<'a>| Set {
        selections: &one.field.selection_set,
        on: one.definition.map(|definition| definition.ty.inner_named_type()),
        // If the key is there at all, its only occurrence was included.
        is_certain: one.is_certain || occurrences.len() == 1,
    };
    occurrences.iter().map(set).collect()
}

/// Whether `@skip` and `@include` let a selection in. `None` if that depends on a variable.
fn inclusion(directives: &DirectiveList) -> Option<bool> {
    let verdicts = [("include", true), ("skip", false)].map(|(name, wanted)| match directives.get(name) {
        Some(directive) => Some(directive.specified_argument_by_name("if")?.to_bool()? == wanted),
        None => Some(true),
    });
    if verdicts.contains(&Some(false)) { Some(false) } else { verdicts[0].and(verdicts[1]) }
}

impl<'a> Selections<'a> {
    /// The schema must have accepted the operation.
    pub fn new(operation: &'a Operation, schema: Option<&'a Schema>) -> Self {
        let mut root = Set { selections: &[], on: None, is_certain: true };
        let mut fragments = HashMap::new();
        for definition in operation.definitions() {
            match definition {
                Definition::OperationDefinition(operation) => {
                    root.selections = &operation.selection_set;
                    root.on = schema.and_then(|schema| schema.inner().root_operation(operation.operation_type));
                }
                Definition::FragmentDefinition(fragment) => _ = fragments.insert(&fragment.name, &**fragment),
                _ => {}
            }
        }
        Self { root, schema, fragments }
    }

    /// The variants with the most fields come first, as generated clients take the first that fits.
    pub fn variants(&self, sets: &[Set<'a>]) -> Vec<Variant<'a>> {
        let objects = match self.schema.zip(sets[0].on) {
            Some((schema, ty)) => schema.possible_types(ty).into_iter().map(Some).collect(),
            None => vec![None],
        };
        let mut variants = IndexMap::<Identity, Variant>::new();
        for object in objects {
            let occurrences = self.collect(sets, object);
            let variant = variants.entry(identity(&occurrences)).or_insert_with(|| {
                let mut fields = IndexMap::<_, Vec<_>>::new();
                for occurrence in &occurrences {
                    fields.entry(occurrence.field.response_name().as_str()).or_default().push(*occurrence);
                }
                Variant { types: Vec::new(), fields }
            });
            variant.types.extend(object);
        }
        variants.sort_by_key(|_, variant| std::cmp::Reverse(variant.fields.len()));
        variants.into_values().collect()
    }

    fn collect(&self, sets: &[Set<'a>], object: Option<&Name>) -> Vec<Occurrence<'a>> {
        let mut found = IndexMap::<*const Field, Occurrence>::new();
        let mut spread = HashSet::new();
        let mut open: Vec<_> = sets.iter().rev().copied().collect();
        while let Some(set) = open.pop() {
            let Some((selection, rest)) = set.selections.split_first() else { continue };
            open.push(Set { selections: rest, ..set });
            let is_certain = match inclusion(directives_of(selection)) {
                Some(false) => continue,
                verdict => set.is_certain && verdict.is_some(),
            };
            let (condition, selections) = match selection {
                Selection::Field(field) => {
                    let definition = self.definition(set.on, field);
                    let first = Occurrence { field, definition, is_certain };
                    found.entry(ptr::from_ref(&**field)).or_insert(first).is_certain |= is_certain;
                    continue;
                }
                Selection::InlineFragment(inline) => (inline.type_condition.as_ref(), &inline.selection_set),
                Selection::FragmentSpread(named) => match self.fragments.get(&named.fragment_name) {
                    Some(fragment) if spread.insert((&fragment.name, is_certain)) => {
                        (Some(&fragment.type_condition), &fragment.selection_set)
                    }
                    _ => continue,
                },
            };
            let applies = condition.map_or(Some(true), |condition| self.applies(condition, object));
            if applies != Some(false) {
                open.push(Set { selections, on: condition.or(set.on), is_certain: is_certain && applies.is_some() });
            }
        }
        found.into_values().collect()
    }

    fn definition(&self, on: Option<&Name>, field: &Field) -> Option<&'a FieldDefinition> {
        Some(self.schema?.inner().type_field(on?, &field.name).ok()?)
    }

    /// `None` without a schema.
    fn applies(&self, condition: &Name, object: Option<&Name>) -> Option<bool> {
        Some(condition == object? || self.schema?.inner().is_subtype(condition, object?))
    }
}

fn directives_of(selection: &Selection) -> &DirectiveList {
    match selection {
        Selection::Field(field) => &field.directives,
        Selection::InlineFragment(inline) => &inline.directives,
        Selection::FragmentSpread(spread) => &spread.directives,
    }
}
