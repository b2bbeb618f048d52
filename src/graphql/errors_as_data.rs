//! Finds where an operation can return errors as data: in a union's error members, or in a payload's list of errors.

use apollo_compiler::ast::FieldDefinition;
use apollo_compiler::collections::IndexSet;

use super::outline::{FoundField, Outline};
use super::{Kind, MutationFields, Operation, Rewrite, Schema};

/// The fields of an error that are asked for when the gateway adds a list of errors to an operation.
const USEFUL_ERROR_FIELDS: [&str; 4] = ["message", "messages", "code", "field"];

/// Paths are response keys under `data`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ErrorPlace {
    /// A route's `errors_at`. Any value there that is not empty is an error, or a list of errors.
    Declared(Vec<String>),
    /// A list of errors, which is empty on success.
    List(Vec<String>),
    /// The object at `path` is an error if the name at `type_path` is one of `types`.
    Member { path: Vec<String>, type_path: Vec<String>, types: Vec<String> },
}

pub struct ErrorSearch<'a> {
    pub operation: &'a Operation,
    pub schema: Option<&'a Schema>,
    pub mutations: &'a MutationFields,
    /// The route's `select`. A query's root fields outside it are not looked at.
    pub select: &'a [String],
    /// Types that count as errors whatever their names are.
    pub named_types: &'a [&'a str],
}

impl ErrorSearch<'_> {
    /// Also adds to `rewrite` the fields that are needed to see the errors.
    pub fn run(&self, rewrite: &mut Rewrite) -> Vec<ErrorPlace> {
        let outline = self.operation.outline();
        let mut places = Vec::new();
        for path in self.own_fields(&outline) {
            let Some(field) = outline.fields_at(&path, self.schema).into_iter().next() else { continue };
            let definition = field.definition(self.schema);
            if field.field.selection_set.is_empty() || definition.is_some_and(|definition| definition.ty.is_list()) {
                continue;
            }
            let types = self.error_members(definition);
            if !types.is_empty() {
                let type_path = [path.clone(), rewrite.require(&path, &["__typename"], self.schema)].concat();
                for found in outline.fields_in(&outline.sets_at(&path, self.schema)) {
                    if self.describes_error(found, &types, definition) {
                        rewrite.keep(&[&path[..], &[found.key().to_owned()]].concat());
                    }
                }
                places.push(ErrorPlace::Member { path: path.clone(), type_path, types });
            }
            if self.operation.kind == Kind::Mutation {
                let keys = self.error_lists(&outline, &path, definition, rewrite);
                places.extend(keys.into_iter().map(|key| ErrorPlace::List([&path[..], &[key]].concat())));
            }
        }
        places
    }

    /// The fields that make a mutation's changes, or a query's root fields.
    fn own_fields(&self, outline: &Outline) -> Vec<Vec<String>> {
        if self.operation.kind == Kind::Mutation {
            return self.mutations.paths().map(<[String]>::to_vec).collect();
        }
        let keys: IndexSet<_> = outline.fields_in(&[outline.root(self.schema)]).iter().map(FoundField::key).collect();
        let selected = keys.into_iter().filter(|key| self.select.first().is_none_or(|first| first == key));
        selected.map(|key| vec![key.to_owned()]).collect()
    }

    fn error_members(&self, definition: Option<&FieldDefinition>) -> Vec<String> {
        let Some((schema, definition)) = self.schema.zip(definition) else {
            return self.named_types.iter().map(ToString::to_string).collect();
        };
        let declared = definition.ty.inner_named_type();
        if schema.inner().get_object(declared).is_some() {
            return Vec::new();
        }
        let members = schema.possible_types(declared);
        let is_error_name =
            |name: &str| name.ends_with("Error") || name.ends_with("ErrorResult") || self.named_types.contains(&name);
        let is_error = |name: &str| {
            let mut interfaces =
                schema.inner().get_object(name).into_iter().flat_map(|object| &object.implements_interfaces);
            is_error_name(name) || interfaces.any(|interface| is_error_name(interface))
        };
        let errors: Vec<String> = members.iter().filter(|name| is_error(name)).map(ToString::to_string).collect();
        // A query that can return nothing but errors, such as `lastError`, is asking for them.
        if self.operation.kind == Kind::Query && errors.len() == members.len() { Vec::new() } else { errors }
    }

    /// Whether a field selected in `result` can decide a problem's status or message, so that `?fields=` must leave it.
    fn describes_error(&self, found: FoundField, error_types: &[String], result: Option<&FieldDefinition>) -> bool {
        let Some(parent) = found.parent_type else { return false };
        if result.is_some_and(|result| result.ty.inner_named_type() == parent) {
            // Good results have this field too.
            return USEFUL_ERROR_FIELDS.contains(&found.field.name.as_str()) || found.field.name == "errorCode";
        }
        let includes = |member: &str| self.schema.is_some_and(|schema| schema.inner().is_subtype(parent, member));
        error_types.iter().any(|member| parent == member.as_str() || includes(member))
    }

    /// The response keys of a payload's lists of errors. If the operation selects none, the gateway adds one, or else a
    /// failed mutation would look like a success.
    fn error_lists(
        &self,
        outline: &Outline,
        path: &[String],
        definition: Option<&FieldDefinition>,
        rewrite: &mut Rewrite,
    ) -> IndexSet<String> {
        let is_error_list = |found: &&FoundField| {
            has_error_list_name(&found.field.name) && found.definition(self.schema).is_none_or(|own| own.ty.is_list())
        };
        let fields = outline.fields_in(&outline.sets_at(path, self.schema));
        let mut keys: IndexSet<String> =
            fields.iter().filter(is_error_list).map(|found| found.key().to_owned()).collect();
        for key in &keys {
            rewrite.keep(&[path, std::slice::from_ref(key)].concat());
        }
        if keys.is_empty()
            && let Some((schema, payload)) = self.schema.zip(definition)
        {
            keys.extend(add_error_list(schema, payload, path, rewrite));
        }
        keys
    }
}

fn has_error_list_name(name: &str) -> bool {
    name == "errors" || name.ends_with("Errors")
}

fn add_error_list(
    schema: &Schema,
    payload: &FieldDefinition,
    path: &[String],
    rewrite: &mut Rewrite,
) -> Option<String> {
    let fields = schema.inner().get_object(payload.ty.inner_named_type())?.fields.values();
    let lists =
        fields.filter(|field| has_error_list_name(&field.name) && field.ty.is_list() && field.arguments.is_empty());
    let list = lists.min_by_key(|field| field.directives.has("deprecated"))?;
    let item_type = list.ty.inner_named_type();
    let is_leaf = |name: &str| schema.inner().types.get(name).is_some_and(|ty| ty.is_leaf());
    if is_leaf(item_type) {
        return rewrite.require(path, &[&list.name], Some(schema)).into_iter().next();
    }
    let has_leaf = |name: &&str| {
        schema.inner().type_field(item_type, name).is_ok_and(|field| is_leaf(field.ty.inner_named_type()))
    };
    let mut wanted: Vec<&str> = USEFUL_ERROR_FIELDS.into_iter().filter(has_leaf).collect();
    if wanted.is_empty() {
        wanted.push("__typename");
    }
    let mut keys = Vec::new();
    for name in wanted {
        keys = rewrite.require(path, &[&list.name, name], Some(schema));
    }
    keys.into_iter().next()
}
