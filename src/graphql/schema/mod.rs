//! An upstream's schema, read leniently: real ones often break a rule that does not matter here.

mod coordinate;
mod introspection;
mod restricted;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use apollo_compiler::ast::{self, FieldDefinition, Type};
use apollo_compiler::collections::{HashMap, HashSet, IndexMap};
use apollo_compiler::parser::Parser;
use apollo_compiler::schema::{Component, ExtendedType, Implementers, ScalarType};
use apollo_compiler::validation::Valid;
use apollo_compiler::{Name, Node};
pub use coordinate::{Coordinate, CoordinateError};
pub use introspection::{INTROSPECTION_QUERIES, INTROSPECTION_QUERY};
use sha2::{Digest, Sha256};

use super::input::InputTypes;
use super::operation::is_index;
use super::syntax::MAX_NESTING;
use crate::spelling::hint;

pub(super) type Fields = IndexMap<Name, Component<FieldDefinition>>;

/// Why a text cannot be used as a schema.
#[derive(Debug, thiserror::Error)]
pub enum SchemaError {
    #[error("{}:{line}: {message}", file.display())]
    Syntax { file: PathBuf, line: usize, message: String },
    #[error("{}: {cause}", file.display())]
    Introspection { file: PathBuf, cause: introspection::IntrospectionError },
    #[error("{}: the schema has no query type", file.display())]
    NoQueryType { file: PathBuf },
}

/// Why the schema has nothing at a coordinate or at a path.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LookupError {
    #[error("the schema has no type `{name}`{hint}")]
    NoSuchType { name: String, hint: String },
    #[error("type `{type_name}` has no field `{field}`{hint}")]
    NoSuchField { type_name: String, field: String, hint: String },
    #[error("`{list}` is a list, so `{field}` needs an index before it")]
    NeedsIndex { list: Type, field: String },
}

#[derive(Debug)]
pub struct Schema {
    /// The SHA-256 of the text that it was read from.
    source_digest: [u8; 32],
    inner: Valid<apollo_compiler::Schema>,
    implementers: HashMap<Name, Implementers>,
    /// The types that can appear in a query's reply. Worked out when first needed.
    readable_types: OnceLock<HashSet<Name>>,
    input_types: InputTypes,
}

impl Schema {
    /// Reads SDL, or an introspection result with or without its `data` envelope. `file` is
    /// only named in errors.
    pub fn parse(text: &str, file: &Path) -> Result<Self, SchemaError> {
        let text = text.trim_start_matches('\u{feff}');
        let document = if text.trim_start().starts_with('{') {
            introspection::read(text).map_err(|cause| SchemaError::Introspection { file: file.to_owned(), cause })?
        } else {
            read_sdl(text, file)?
        };
        let mut schema = apollo_compiler::Schema::builder()
            .adopt_orphan_extensions()
            .ignore_builtin_redefinitions()
            .add_ast(&document)
            // Current tools ask for this, and apollo's built-in types lack it.
            .parse("extend type __Type { isOneOf: Boolean }", "built-in")
            .build()
            .unwrap_or_else(|flawed| flawed.partial);
        if schema.root_operation(ast::OperationType::Query).is_none_or(|root| schema.get_object(root).is_none()) {
            return Err(SchemaError::NoQueryType { file: file.to_owned() });
        }
        declare_missing_types(&mut schema);
        Ok(Self::new(schema, Sha256::digest(text).into()))
    }

    fn new(schema: apollo_compiler::Schema, source_digest: [u8; 32]) -> Self {
        Self {
            source_digest,
            implementers: schema.implementers_map(),
            readable_types: OnceLock::new(),
            input_types: InputTypes::new(&schema),
            inner: Valid::assume_valid(schema),
        }
    }

    /// Every type that a field or an argument names is defined. Other rules may be broken.
    pub fn inner(&self) -> &Valid<apollo_compiler::Schema> {
        &self.inner
    }

    pub(super) fn input_types(&self) -> &InputTypes {
        &self.input_types
    }

    /// The object types that a value of this type can have.
    pub fn possible_types(&self, name: &str) -> Vec<&Name> {
        match self.inner.types.get(name) {
            Some(ExtendedType::Object(object)) => vec![&object.name],
            Some(ExtendedType::Union(union)) => {
                let objects = union.members.iter().filter_map(|member| self.inner.get_object(member));
                objects.map(|object| &object.name).collect()
            }
            _ => self.implementers.get(name).into_iter().flat_map(|all| &all.objects).collect(),
        }
    }

    pub(super) fn is_custom_scalar(&self, name: &str) -> bool {
        self.inner.get_scalar(name).is_some_and(|scalar| !scalar.is_built_in())
    }

    /// Whether a value of this type can appear in the reply to a query.
    pub(super) fn is_readable_by_queries(&self, name: &str) -> bool {
        self.readable_types.get_or_init(|| self.find_readable_types()).contains(name)
    }

    fn find_readable_types(&self) -> HashSet<Name> {
        let mut found = HashSet::default();
        let mut pending = Vec::from_iter(self.inner.root_operation(ast::OperationType::Query));
        while let Some(name) = pending.pop() {
            if found.insert(name.clone()) {
                let fields = self.inner.types.get(name).and_then(fields_of);
                pending.extend(fields.into_iter().flat_map(Fields::values).map(|field| field.ty.inner_named_type()));
                pending.extend(self.possible_types(name));
            }
        }
        found
    }

    /// Whether both were read from the same text.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.source_digest == other.source_digest
    }

    pub fn check_type(&self, name: &str) -> Result<&ExtendedType, LookupError> {
        let known = self.inner.types.keys().map(Name::as_str);
        self.inner
            .types
            .get(name)
            .ok_or_else(|| LookupError::NoSuchType { name: name.to_owned(), hint: hint(name, known) })
    }

    pub fn check_coordinate(&self, coordinate: &Coordinate) -> Result<(), LookupError> {
        let Coordinate { type_name, field } = coordinate;
        let ty = self.check_type(type_name)?;
        if self.inner.type_field(type_name, field).is_ok() {
            return Ok(());
        }
        Err(no_such_field(type_name, field, fields_of(ty).into_iter().flat_map(Fields::keys)))
    }

    /// The type at a path of fields and list indexes within an input of type `ty`.
    pub fn check_input_path(&self, ty: &Type, path: &[String]) -> Result<Type, LookupError> {
        let mut ty = ty;
        for segment in path {
            let name = ty.inner_named_type();
            ty = match self.inner.types.get(name) {
                _ if ty.is_list() && is_index(segment) => ty.item_type(),
                _ if ty.is_list() => return Err(LookupError::NeedsIndex { list: ty.clone(), field: segment.clone() }),
                Some(ExtendedType::InputObject(object)) => {
                    let field = object.fields.get(segment.as_str());
                    &field.ok_or_else(|| no_such_field(name, segment, object.fields.keys()))?.ty
                }
                // A custom scalar may hold any JSON.
                Some(ExtendedType::Scalar(scalar)) if !scalar.is_built_in() => break,
                _ => return Err(no_such_field(name, segment, [].iter())),
            };
        }
        Ok(ty.clone())
    }
}

/// The fields of an object type or an interface.
pub(super) fn fields_of(ty: &ExtendedType) -> Option<&Fields> {
    match ty {
        ExtendedType::Object(object) => Some(&object.fields),
        ExtendedType::Interface(interface) => Some(&interface.fields),
        _ => None,
    }
}

fn no_such_field<'a>(ty: &str, field: &str, known: impl Iterator<Item = &'a Name>) -> LookupError {
    let hint = hint(field, known.map(Name::as_str));
    LookupError::NoSuchField { type_name: ty.to_owned(), field: field.to_owned(), hint }
}

fn read_sdl(text: &str, file: &Path) -> Result<ast::Document, SchemaError> {
    Parser::new().recursion_limit(MAX_NESTING).parse_ast(text, file).map_err(|flawed| {
        let first = flawed.errors.iter().next();
        let line = first.as_ref().and_then(|error| error.line_column_range()).map_or(1, |range| range.start.line);
        let message = first.map(|error| error.error.to_string()).unwrap_or_default();
        SchemaError::Syntax { file: file.to_owned(), line, message }
    })
}

/// SDL often leaves out the scalars that its server supplies.
fn declare_missing_types(schema: &mut apollo_compiler::Schema) {
    let mut used: Vec<&Type> = Vec::new();
    for ty in schema.types.values() {
        for field in fields_of(ty).into_iter().flat_map(Fields::values) {
            used.push(&field.ty);
            used.extend(field.arguments.iter().map(|argument| &*argument.ty));
        }
        if let ExtendedType::InputObject(object) = ty {
            used.extend(object.fields.values().map(|field| &*field.ty));
        }
    }
    let names = used.into_iter().map(Type::inner_named_type);
    let missing: Vec<Name> = names.filter(|name| !schema.types.contains_key(*name)).cloned().collect();
    for name in missing {
        let scalar = ScalarType { description: None, name: name.clone(), directives: Default::default() };
        schema.types.insert(name, ExtendedType::Scalar(Node::new(scalar)));
    }
}
