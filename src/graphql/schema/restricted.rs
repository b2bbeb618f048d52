//! The part of a schema that a caller may use, and the answers that introspection gives about it.

use apollo_compiler::ast::{self, Definition, Selection};
use apollo_compiler::collections::HashSet;
use apollo_compiler::request::coerce_variable_values;
use apollo_compiler::schema::ExtendedType;
use apollo_compiler::validation::Valid;
use apollo_compiler::{Name, introspection, name};
use serde_json::{Value, json};

use super::{Fields, Schema, fields_of};
use crate::graphql::syntax::Document;

/// apollo cannot resolve `isOneOf`. It is asked for the type's `name` under this prefix, and the reply is then mended.
const ONE_OF_PREFIX: &str = "querygate_isOneOf_";

impl Schema {
    /// This schema without subscriptions, without the fields that are not open, and without the types that only
    /// those lead to. `is_open` takes a type's name and a field's.
    pub fn restricted(&self, keeps_mutations: bool, is_open: impl Fn(&Name, &Name) -> bool) -> Self {
        let mut schema = self.inner.clone().into_inner();
        for (type_name, ty) in schema.types.iter_mut().filter(|(_, ty)| !ty.is_built_in()) {
            if let Some(fields) = fields_mut(ty) {
                fields.retain(|field_name, _| is_open(type_name, field_name));
            }
        }
        remove_empty_types(&mut schema);
        let roots = schema.schema_definition.make_mut();
        roots.subscription = None;
        roots.mutation.take_if(|root| !keeps_mutations || !schema.types.contains_key(&root.name));
        let reachable = reachable_types(&schema);
        schema.types.retain(|name, ty| ty.is_built_in() || reachable.contains(name));
        Self::new(schema, self.source_digest)
    }

    /// The whole GraphQL reply to a valid query that selects only introspection fields. `variables` is a JSON object.
    pub fn introspect(&self, query: &str, variables: &str) -> Value {
        let Some(mut reply) = self.execute_introspection(query, variables) else {
            return json!({ "errors": [{ "message": "the introspection query cannot be answered" }] });
        };
        self.fill_in_one_of(&mut reply);
        reply
    }

    fn execute_introspection(&self, query: &str, variables: &str) -> Option<Value> {
        let mut untyped = ast::Document::new();
        for mut definition in Document::of_request(query, usize::MAX).ok()?.definitions {
            match &mut definition.ast {
                Definition::OperationDefinition(operation) => replace_one_of(&mut operation.make_mut().selection_set),
                Definition::FragmentDefinition(fragment) => replace_one_of(&mut fragment.make_mut().selection_set),
                _ => {}
            }
            untyped.definitions.push(definition.ast);
        }
        let document = Valid::assume_valid(untyped.to_executable(&self.inner).ok()?);
        let operation = document.operations.iter().next()?;
        let variables = coerce_variable_values(&self.inner, operation, &serde_json::from_str(variables).ok()?).ok()?;
        let reply = introspection::partial_execute(&self.inner, &self.implementers, &document, operation, &variables);
        serde_json::to_value(reply.ok()?).ok()
    }

    fn fill_in_one_of(&self, json: &mut Value) {
        match json {
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill_in_one_of(item)),
            Value::Object(members) => {
                for (key, mut value) in std::mem::take(members) {
                    if let Some(key) = key.strip_prefix(ONE_OF_PREFIX) {
                        let input = value.as_str().and_then(|name| self.inner.get_input_object(name));
                        members.insert(key.to_owned(), input.map(|input| input.directives.has("oneOf")).into());
                    } else {
                        self.fill_in_one_of(&mut value);
                        members.insert(key, value);
                    }
                }
            }
            _ => {}
        }
    }
}

fn replace_one_of(selections: &mut [Selection]) {
    for selection in selections {
        match selection {
            Selection::Field(field) if field.name == "isOneOf" => {
                let alias = Name::new_unchecked(&format!("{ONE_OF_PREFIX}{}", field.response_name()));
                field.make_mut().alias = Some(alias);
                field.make_mut().name = name!(name);
            }
            Selection::Field(field) => replace_one_of(&mut field.make_mut().selection_set),
            Selection::InlineFragment(inline) => replace_one_of(&mut inline.make_mut().selection_set),
            Selection::FragmentSpread(_) => {}
        }
    }
}

fn fields_mut(ty: &mut ExtendedType) -> Option<&mut Fields> {
    match ty {
        ExtendedType::Object(object) => Some(&mut object.make_mut().fields),
        ExtendedType::Interface(interface) => Some(&mut interface.make_mut().fields),
        _ => None,
    }
}

/// GraphQL has no empty types. Removing one removes the fields that return it, which can empty another.
fn remove_empty_types(schema: &mut apollo_compiler::Schema) {
    let query_type = schema.root_operation(ast::OperationType::Query).cloned();
    loop {
        let is_empty = |ty: &ExtendedType| match ty {
            ExtendedType::Union(union) => union.members.is_empty(),
            _ => fields_of(ty).is_some_and(Fields::is_empty) && Some(ty.name()) != query_type.as_ref(),
        };
        let empty: HashSet<Name> =
            schema.types.values().filter(|ty| is_empty(ty)).map(|ty| ty.name().clone()).collect();
        if empty.is_empty() {
            return;
        }
        schema.types.retain(|name, _| !empty.contains(name));
        for ty in schema.types.values_mut() {
            if let Some(fields) = fields_mut(ty) {
                fields.retain(|_, field| !empty.contains(field.ty.inner_named_type()));
            }
            let references = match ty {
                ExtendedType::Object(object) => &mut object.make_mut().implements_interfaces,
                ExtendedType::Interface(interface) => &mut interface.make_mut().implements_interfaces,
                ExtendedType::Union(union) => &mut union.make_mut().members,
                _ => continue,
            };
            references.retain(|reference| !empty.contains(&reference.name));
        }
    }
}

/// The types that the roots and the directives lead to.
fn reachable_types(schema: &apollo_compiler::Schema) -> HashSet<Name> {
    let implementers = schema.implementers_map();
    let mut pending: Vec<&Name> = schema.schema_definition.iter_root_operations().map(|(_, root)| &root.name).collect();
    for directive in schema.directive_definitions.values() {
        pending.extend(directive.arguments.iter().map(|argument| argument.ty.inner_named_type()));
    }
    let mut reachable = HashSet::default();
    while let Some(name) = pending.pop() {
        let Some(ty) = schema.types.get(name).filter(|_| reachable.insert(name.clone())) else { continue };
        for field in fields_of(ty).into_iter().flat_map(Fields::values) {
            let returned = field.ty.inner_named_type();
            pending.push(returned);
            // An interface leads to its implementers only where a field returns it.
            pending.extend(implementers.get(returned).into_iter().flat_map(|all| all.iter()));
            pending.extend(field.arguments.iter().map(|argument| argument.ty.inner_named_type()));
        }
        match ty {
            ExtendedType::Object(object) => pending.extend(object.implements_interfaces.iter().map(|one| &one.name)),
            ExtendedType::Interface(child) => pending.extend(child.implements_interfaces.iter().map(|one| &one.name)),
            ExtendedType::Union(union) => pending.extend(union.members.iter().map(|member| &member.name)),
            ExtendedType::InputObject(input) => {
                pending.extend(input.fields.values().map(|field| field.ty.inner_named_type()));
            }
            ExtendedType::Scalar(_) | ExtendedType::Enum(_) => {}
        }
    }
    reachable
}
