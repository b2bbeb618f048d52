//! The schema of what a stored route selects. Each object is a component, made once however often it is reached.

use std::collections::HashMap;

use apollo_compiler::Name;
use apollo_compiler::ast::{Field, Selection};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::Builder;
use super::components::Components;
use super::schema_parts::{Object, annotated, any_of, described};
use super::selections::{Identity, Occurrence, Selections, Set, Variant, identity, sets_under};
use super::types::{Medium, Types, wrapped};
use crate::config::DottedPath;
use crate::graphql::{Effort, ErrorPlace, Reshape, Shape, Type, is_index};
use crate::snapshot::{Endpoint, Route};

/// Merged fields can make exponentially many different objects. Past this many fields for each byte of the
/// operation, the rest are left open.
const FIELDS_PER_BYTE: usize = 8;

/// References to the objects made so far, by backend, object types, fields and variation.
pub(super) type Shapes = HashMap<(usize, Vec<Name>, Identity, Variation), Value>;

/// How a route's object differs from what its selections alone give.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Variation {
    /// `?fields=` can remove any member.
    is_prunable: bool,
    /// The address of its shape, if that changes it.
    shape: Option<usize>,
    /// The types that are errors somewhere inside it.
    errors: Vec<String>,
}

pub(super) struct Reply<'a, 'b> {
    pub route: &'a Route,
    types: Types<'a>,
    pub selections: Selections<'a>,
    pub components: &'b mut Components,
    shapes: &'b mut Shapes,
    effort: Effort,
    error_members: Vec<ErrorMembers<'a>>,
}

/// Members of a union or an interface that the route turns into an error, so that no good reply has them.
struct ErrorMembers<'a> {
    types: &'a [String],
    /// The occurrences of the field whose value they would be.
    fields: Vec<&'a Field>,
    /// Those, and the fields that lead to them.
    fields_on_path: Vec<&'a Field>,
}

impl ErrorMembers<'_> {
    fn would_fill(&self, set: &Set) -> bool {
        self.fields.iter().any(|field| std::ptr::eq(field.selection_set.as_slice(), set.selections))
    }

    fn are_inside(&self, variant: &Variant) -> bool {
        let mut occurrences = variant.fields.values().flatten();
        occurrences.any(|one| self.fields_on_path.iter().any(|field| std::ptr::eq(*field, one.field)))
    }
}

/// The occurrences of a response key, and its type or, after an index, its items' type.
type Place<'a> = (Vec<Occurrence<'a>>, Option<&'a Type>);

impl Builder<'_> {
    fn reply<'a>(&mut self, types: Types<'a>, route: &'a Route) -> Reply<'a, '_> {
        Reply {
            route,
            types,
            selections: Selections::new(&route.operation, types.schema.filter(|_| route.typed.is_some())),
            components: &mut self.components,
            shapes: &mut self.shapes,
            effort: Effort::new(route.operation.text.len() * FIELDS_PER_BYTE),
            error_members: Vec::new(),
        }
    }

    /// Whether the schema lets the value at `select`, or one on the way to it, be null or absent.
    pub(super) fn may_select_null(&mut self, endpoint: &Endpoint, route: &Route) -> bool {
        let Some(DottedPath(path)) = &route.select else { return false };
        // Under `status: 204`, `false` and `0` count as null.
        if route.status == 204 || path.iter().any(|segment| is_index(segment)) {
            return true;
        }
        let mut reply = self.reply(Types::of(self.snapshot, endpoint), route);
        (1..=path.len()).any(|length| match &reply.follow(&path[..length])[..] {
            [(occurrences, Some(ty))] => !ty.is_non_null() || !occurrences.iter().any(|one| one.is_certain),
            _ => true,
        })
    }

    /// `data`, or the part at `select`. Neither is null in a good reply.
    pub(super) fn selected(&mut self, endpoint: &Endpoint, route: &Route) -> Value {
        let mut reply = self.reply(Types::of(self.snapshot, endpoint), route);
        reply.find_error_members();
        let plan = route.reshaping.as_ref().map_or(&Reshape::Value(Shape::Opaque), |reshaping| &reshaping.plan);
        let mut choices = Vec::new();
        let places = match (&route.select, plan) {
            (Some(path), _) => reply.follow(&path.0),
            (None, Reshape::Value(shape)) => return reply.object(&[reply.selections.root], "Data", shape),
            (None, Reshape::Page(_)) => Vec::new(),
        };
        for (occurrences, ty) in places {
            let ty = ty.map(|ty| ty.clone().non_null());
            let choice = match plan {
                Reshape::Value(shape) => reply.value(&occurrences, ty.as_ref(), shape),
                Reshape::Page(page) => reply.page(&occurrences, ty.as_ref(), page),
            };
            if !choices.contains(&choice) {
                choices.push(choice);
            }
        }
        any_of(choices)
    }
}

impl<'a> Reply<'a, '_> {
    fn find_error_members(&mut self) {
        for place in &self.route.error_places {
            let ErrorPlace::Member { path, types, .. } = place else { continue };
            // Without a schema, the document does not tell an object's types apart.
            if self.route.typed.is_none() {
                continue;
            }
            let mut members = ErrorMembers { types, fields: Vec::new(), fields_on_path: Vec::new() };
            for length in 1..=path.len() {
                let occurrences = self.follow(&path[..length]).into_iter().flat_map(|(occurrences, _)| occurrences);
                members.fields = occurrences.map(|occurrence| occurrence.field).collect();
                members.fields_on_path.extend(&members.fields);
            }
            self.error_members.push(members);
        }
    }

    /// Where a path can end. There are several places if it leads through a union, and none inside a custom scalar.
    fn follow(&mut self, path: &[String]) -> Vec<Place<'a>> {
        let mut places = self.under(vec![vec![self.selections.root]], &path[0]);
        for segment in &path[1..] {
            if is_index(segment) {
                places.retain(|(_, ty)| ty.is_none_or(Type::is_list));
                for (_, ty) in &mut places {
                    *ty = ty.map(Type::item_type);
                }
            } else {
                places = self.under(places.iter().map(|(occurrences, _)| sets_under(occurrences)).collect(), segment);
            }
        }
        places
    }

    /// The distinct places that have this response key, in any of the parents.
    pub(super) fn under(&mut self, parents: Vec<Vec<Set<'a>>>, key: &str) -> Vec<Place<'a>> {
        let variants = parents.iter().flat_map(|sets| self.selections.variants(sets));
        let found = variants.filter_map(|mut variant| variant.fields.swap_remove(key));
        let distinct: IndexMap<_, _> = found.map(|occurrences| (identity(&occurrences), occurrences)).collect();
        let places = distinct.into_values().map(|occurrences| {
            let ty = occurrences[0].definition.map(|definition| &definition.ty);
            (occurrences, ty)
        });
        if self.effort.spend(places.len()) { places.collect() } else { Vec::new() }
    }

    pub(super) fn value(&mut self, occurrences: &[Occurrence<'a>], ty: Option<&Type>, shape: &Shape) -> Value {
        let field = occurrences[0].field;
        match (ty, field.selection_set.is_empty()) {
            (Some(ty), true) => self.types.json_schema(ty, Medium::Reply, self.components),
            (None, true) => json!({}),
            (Some(ty), false) => {
                wrapped(ty, self.object(&sets_under(occurrences), ty.inner_named_type(), shape), Medium::Reply)
            }
            // Only a schema says whether this is a list, and how deep.
            (None, false) => {
                let object = self.object(&sets_under(occurrences), &format!("_{}", field.response_name()), shape);
                let item_or = |list| json!({ "anyOf": [object, list, { "type": "null" }] });
                item_or(json!({ "type": "array", "items": item_or(json!({ "type": "array", "items": {} })) }))
            }
        }
    }

    /// `noun` goes into its name, unless a fragment or an object type gives a better one.
    fn object(&mut self, sets: &[Set<'a>], noun: &str, shape: &Shape) -> Value {
        if let Shape::Connection(items) = shape {
            return self.connection_items(sets, items);
        }
        if self.effort.ran_out() {
            return json!({ "type": "object" });
        }
        let mut variants = self.selections.variants(sets);
        if let Some(errors) = self.error_members.iter().find(|members| members.would_fill(&sets[0])) {
            for variant in &mut variants {
                variant.types.retain(|name| !errors.types.iter().any(|error| error == name.as_str()));
            }
            variants.retain(|variant| !variant.types.is_empty());
        }
        let (stem, is_fragment) = match sets {
            [Set { selections: [Selection::FragmentSpread(only)], .. }] => (only.fragment_name.as_str(), true),
            _ => (self.route.operation.name.as_str(), false),
        };
        let name = |variant: &Variant| match (variants.len(), &variant.types[..]) {
            (1, _) if is_fragment => stem.to_owned(),
            (2.., [only]) => format!("{stem}{only}"),
            _ if stem.ends_with(noun) => format!("{stem}Result"),
            _ => format!("{stem}{noun}"),
        };
        any_of(variants.iter().map(|variant| self.variant(variant, &name(variant), shape)).collect())
    }

    fn variant(&mut self, variant: &Variant<'a>, name: &str, shape: &Shape) -> Value {
        let is_prunable = self.route.pruner().is_some();
        let errors_inside = self.error_members.iter().filter(|members| members.are_inside(variant));
        let variation = Variation {
            is_prunable,
            shape: shape.is_changed().then(|| std::ptr::from_ref(shape).addr()),
            errors: errors_inside.flat_map(|members| members.types).cloned().collect(),
        };
        let types = variant.types.iter().copied().cloned().collect();
        let key = (self.types.backend, types, identity(variant.fields.values().flatten()), variation);
        if let Some(reference) = self.shapes.get(&key) {
            return reference.clone();
        }
        self.effort.spend(key.2.len());
        let mut object = Object::default();
        for (key, occurrences) in &variant.fields {
            let schema = match occurrences[0] {
                Occurrence { field, .. } if field.name == "__typename" => type_name(&variant.types),
                Occurrence { definition: Some(definition), .. } => {
                    let schema = self.value(occurrences, Some(&definition.ty), shape.member(key));
                    annotated(schema, definition.description.as_deref(), &definition.directives)
                }
                _ => self.value(occurrences, None, shape.member(key)),
            };
            object.add(key, schema, !is_prunable && occurrences.iter().any(|one| one.is_certain));
        }
        let description = match variant.types[..] {
            [only] => self.types.get(only).and_then(|ty| ty.description()),
            _ => None,
        };
        let schema = described(object.into_schema(), description.map(|text| &**text));
        self.shapes.entry(key).or_insert(self.components.add_schema(name, schema)).clone()
    }
}

fn type_name(types: &[&Name]) -> Value {
    if types.is_empty() { json!({ "type": "string" }) } else { json!({ "type": "string", "enum": types }) }
}
