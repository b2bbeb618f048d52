//! Works out which fields an `expose` list leaves closed.

use std::str::FromStr;

use apollo_compiler::Name;
use apollo_compiler::collections::{HashMap, HashSet};
use apollo_compiler::schema::ObjectType;

use crate::graphql::schema::{CoordinateError, LookupError, fields_of};
use crate::graphql::{Coordinate, Schema};

/// One entry of the list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExposeEntry {
    /// `Type.field`
    Field(Coordinate),
    /// `Type.*`
    AllFieldsOf(String),
}

impl FromStr for ExposeEntry {
    type Err = CoordinateError;

    fn from_str(text: &str) -> Result<Self, CoordinateError> {
        match text.strip_suffix(".*") {
            Some(type_name) if Name::is_valid_syntax(type_name) => Ok(Self::AllFieldsOf(type_name.to_owned())),
            _ => text.parse().map(Self::Field),
        }
    }
}

impl ExposeEntry {
    pub fn type_name(&self) -> &str {
        match self {
            Self::Field(coordinate) => &coordinate.type_name,
            Self::AllFieldsOf(type_name) => type_name,
        }
    }

    pub fn check(&self, schema: &Schema) -> Result<(), LookupError> {
        match self {
            Self::Field(coordinate) => schema.check_coordinate(coordinate),
            Self::AllFieldsOf(type_name) => schema.check_type(type_name).map(drop),
        }
    }

    fn opens(&self, field: &str) -> bool {
        match self {
            Self::Field(coordinate) => coordinate.field == field,
            Self::AllFieldsOf(_) => true,
        }
    }
}

/// The names of the closed fields, by type.
pub type ClosedFields = HashMap<Name, HashSet<Name>>;

pub fn closed_fields(schema: &Schema, entries: &[ExposeEntry]) -> ClosedFields {
    let mut list = ExposeList { schema, by_type: HashMap::default() };
    for entry in entries {
        list.by_type.entry(entry.type_name()).or_default().push(entry);
    }
    let mut closed = ClosedFields::default();
    for (type_name, ty) in schema.inner().types.iter().filter(|(_, ty)| !ty.is_built_in()) {
        let objects = schema.possible_types(type_name).into_iter().filter_map(|name| schema.inner().get_object(name));
        let objects: Vec<_> = objects.collect();
        for field in fields_of(ty).into_iter().flat_map(|fields| fields.keys()) {
            // A field selected on an interface is run on whichever object type the value has.
            let is_open_on_objects = objects.iter().all(|object| list.is_open_on(object, field));
            let is_open_on_interface = ty.is_object() || list.verdict(type_name, field) != Some(false);
            if !is_open_on_objects || !is_open_on_interface {
                closed.entry(type_name.clone()).or_default().insert(field.clone());
            }
        }
    }
    closed
}

struct ExposeList<'a> {
    schema: &'a Schema,
    by_type: HashMap<&'a str, Vec<&'a ExposeEntry>>,
}

impl ExposeList<'_> {
    /// Whether the list opens a type's field. `None` if the list does not name the type.
    fn verdict(&self, type_name: &str, field: &str) -> Option<bool> {
        Some(self.by_type.get(type_name)?.iter().any(|entry| entry.opens(field)))
    }

    fn is_open_on(&self, object: &ObjectType, field: &str) -> bool {
        let own_verdict = self.verdict(&object.name, field);
        if self.schema.inner().schema_definition.iter_root_operations().any(|(_, root)| root.name == object.name) {
            return own_verdict == Some(true);
        }
        // What the list says of an interface's field holds for that field on each implementer.
        let mut verdicts = Vec::from_iter(own_verdict);
        for interface in &object.implements_interfaces {
            if self.schema.inner().type_field(interface, field).is_ok() {
                verdicts.extend(self.verdict(interface, field));
            }
        }
        verdicts.is_empty() || verdicts.contains(&true)
    }
}
