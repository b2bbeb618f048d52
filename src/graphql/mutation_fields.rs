//! Finds the fields of a mutation that make its changes.
//!
//! They are usually the root fields. Some schemas group them in namespaces, as in
//! `mutation { orders { create(input: $input) { id } } }`, where `orders` itself does nothing.

use apollo_compiler::collections::IndexMap;

use super::outline::{FoundField, Outline, TypedSet};
use super::{Coordinate, Kind, Operation, Schema};

/// A type whose name ends so is a namespace, even where its field takes arguments: `order(id: 1) { cancel }`.
const NAMESPACE_SUFFIXES: [&str; 8] =
    ["Mutation", "Mutations", "Mutator", "Namespace", "Operations", "Ops", "Commands", "Actions"];
/// A type whose name ends so is what a mutation returns.
const PAYLOAD_SUFFIXES: [&str; 4] = ["Payload", "Result", "Response", "Output"];
const MAX_NAMESPACE_DEPTH: usize = 4;

/// Empty for an operation that is not a mutation.
#[derive(Clone, Debug, Default)]
pub struct MutationFields {
    fields: Vec<MutationField>,
}

#[derive(Clone, Debug)]
struct MutationField {
    path: Vec<String>,
    /// Known only with a schema.
    coordinate: Option<Coordinate>,
}

impl MutationFields {
    pub fn new(operation: &Operation, schema: Option<&Schema>) -> Self {
        if operation.kind != Kind::Mutation {
            return Self::default();
        }
        let outline = operation.outline();
        let mut finder = Finder { outline: &outline, schema, fields: Vec::new() };
        finder.search(&[outline.root(schema)], &[]);
        Self { fields: finder.fields }
    }

    /// Whether an error's `path` lies strictly below a mutation's own field, which means that the mutation ran.
    pub fn is_below(&self, path: &[impl AsRef<str>]) -> bool {
        self.paths().any(|own| path.len() > own.len() && own.iter().zip(path).all(|(key, step)| key == step.as_ref()))
    }

    /// The response keys that lead to each mutation's own field, in the order that they are written.
    pub fn paths(&self) -> impl Iterator<Item = &[String]> {
        self.fields.iter().map(|field| field.path.as_slice())
    }

    /// Each mutation's own field in the schema, leaving out any that the schema does not have.
    pub fn coordinates(&self) -> impl Iterator<Item = &Coordinate> {
        self.fields.iter().filter_map(|field| field.coordinate.as_ref())
    }
}

struct Finder<'a> {
    outline: &'a Outline,
    schema: Option<&'a Schema>,
    fields: Vec<MutationField>,
}

impl<'a> Finder<'a> {
    fn search(&mut self, sets: &[TypedSet<'a>], parent_path: &[String]) {
        let mut by_key = IndexMap::<&str, Vec<FoundField>>::default();
        for found in self.outline.fields_in(sets) {
            if found.field.name != "__typename" {
                by_key.entry(found.key()).or_default().push(found);
            }
        }
        for (key, occurrences) in by_key {
            let path = [parent_path, &[key.to_owned()]].concat();
            let first = occurrences[0];
            let inner_sets: Vec<_> = occurrences.iter().map(|found| found.inner_set(self.schema)).collect();
            if path.len() <= MAX_NAMESPACE_DEPTH && self.is_namespace(first, &inner_sets, MAX_NAMESPACE_DEPTH) {
                self.search(&inner_sets, &path);
                continue;
            }
            let parent_type = first.parent_type.filter(|_| first.definition(self.schema).is_some());
            let coordinate = parent_type.map(|parent_type| Coordinate::new(parent_type, &first.field.name));
            self.fields.push(MutationField { path, coordinate });
        }
    }

    /// Where the schema does not settle it, a namespace is a field with no arguments that holds a field with some.
    fn is_namespace(&self, found: FoundField<'a>, inner_sets: &[TypedSet<'a>], depth_left: usize) -> bool {
        let mut children = self.outline.fields_in(inner_sets);
        children.retain(|child| child.field.name != "__typename");
        if children.is_empty() || depth_left == 0 {
            return false;
        }
        if let Some(verdict) = self.schema_verdict(found) {
            return verdict;
        }
        let holds_a_mutation = |child: &FoundField<'a>| {
            self.takes_arguments(*child) || self.is_namespace(*child, &[child.inner_set(self.schema)], depth_left - 1)
        };
        !self.takes_arguments(found) && children.iter().any(holds_a_mutation)
    }

    /// Whether the field's type shows it to be a namespace, or shows that it is none.
    fn schema_verdict(&self, found: FoundField<'a>) -> Option<bool> {
        let schema = self.schema?;
        let ty = &found.definition(self.schema)?.ty;
        let name = ty.inner_named_type();
        let is_single_object = !ty.is_list() && schema.inner().get_object(name).is_some();
        let ends_with_any = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
        if !is_single_object || ends_with_any(&PAYLOAD_SUFFIXES) || schema.is_readable_by_queries(name) {
            return Some(false);
        }
        ends_with_any(&NAMESPACE_SUFFIXES).then_some(true)
    }

    fn takes_arguments(&self, found: FoundField<'a>) -> bool {
        match found.definition(self.schema) {
            Some(definition) => !definition.arguments.is_empty(),
            None => !found.field.arguments.is_empty(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::graphql::testing::{operation, path};

    const SHOP: &str = "
        type Query { me: User }
        type Mutation {
            pay(id: ID): Order  logout: User  refresh: RefreshPayload  orders: Orders  order(id: ID): OrderMutations
            admin: Admin
        }
        type Admin { orders: Orders }
        type Orders { create(input: String): Order }
        type OrderMutations { cancel: Order }
        type RefreshPayload { token(format: String): String }
        type User { avatar(size: Int): String }
        type Order { id: ID  total(currency: String): Int }";

    fn own_fields(text: &str, schema: Option<&Schema>) -> String {
        let fields = MutationFields::new(&operation(text), schema);
        fields.paths().map(|path| path.join(".")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn finds_the_same_fields_with_and_without_a_schema() {
        let schema = Schema::parse(SHOP, Path::new("shop")).unwrap();
        for (text, expected) in [
            ("{ me { avatar(size: 1) } }", ""),
            ("mutation { pay(id: 1) { total(currency: \"EUR\") } __typename }", "pay"),
            ("mutation { b: pay(id: 1) { id } ...F } fragment F on Mutation { a: pay(id: 2) { id } }", "b a"),
            ("mutation { logout { avatar } }", "logout"),
            ("mutation { o: orders { ... { new: create(input: \"\") { id } } __typename } }", "o.new"),
            ("mutation { admin { orders { create(input: \"\") { id } } } }", "admin.orders.create"),
        ] {
            assert_eq!(own_fields(text, None), expected, "{text}");
            assert_eq!(own_fields(text, Some(&schema)), expected, "{text}");
        }
    }

    #[test]
    fn a_schema_tells_namespaces_from_results() {
        let schema = Schema::parse(SHOP, Path::new("shop")).unwrap();
        for (text, expected) in [
            ("mutation { logout { avatar(size: 1) } }", "logout"),
            ("mutation { refresh { token(format: \"jwt\") } }", "refresh"),
            ("mutation { order(id: 1) { cancel { id } } }", "order.cancel"),
            ("mutation { orders { create { id } } }", "orders.create"),
        ] {
            assert_eq!(own_fields(text, Some(&schema)), expected, "{text}");
        }
        let fields = MutationFields::new(&operation("mutation { orders { create { id } } }"), Some(&schema));
        assert_eq!(fields.coordinates().map(ToString::to_string).collect::<Vec<_>>(), ["Orders.create"]);
    }

    #[test]
    fn only_a_longer_path_is_below() {
        let fields = MutationFields::new(&operation("mutation { orders { create(input: 1) { id } } }"), None);
        assert!(fields.is_below(&path("orders.create.id")));
        for dotted in ["orders", "orders.create", "orders.other.id"] {
            assert!(!fields.is_below(&path(dotted)), "{dotted}");
        }
    }
}
