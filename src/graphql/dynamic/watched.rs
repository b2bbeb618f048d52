//! The fields that compiling a query looks out for, because not every caller may select them.

use apollo_compiler::Name;
use apollo_compiler::collections::{HashMap, HashSet};

use super::expose::{ClosedFields, ExposeEntry, closed_fields};
use crate::graphql::{Coordinate, Schema};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct WatchedFields {
    /// By field name: each guarded coordinate's index, and every type through which it can be selected.
    guarded: HashMap<String, Vec<(usize, HashSet<Name>)>>,
    closed: ClosedFields,
}

impl WatchedFields {
    /// `exposed` is `None` if every field is exposed.
    pub fn new(schema: &Schema, guarded: &[Coordinate], exposed: Option<&[ExposeEntry]>) -> Self {
        let closed = exposed.map(|entries| closed_fields(schema, entries)).unwrap_or_default();
        let mut watched = Self { guarded: HashMap::default(), closed };
        for (index, Coordinate { type_name, field }) in guarded.iter().enumerate() {
            let mut types: HashSet<Name> = Name::new(type_name).into_iter().collect();
            for name in schema.possible_types(type_name) {
                types.insert(name.clone());
                let interfaces = schema.inner().get_object(name).into_iter().flat_map(|ty| &ty.implements_interfaces);
                types.extend(interfaces.map(|interface| interface.name.clone()));
            }
            watched.guarded.entry(field.clone()).or_default().push((index, types));
        }
        watched
    }

    /// The indexes of the guarded coordinates that selecting `field` on `parent` can reach.
    pub fn matches(&self, parent: &Name, field: &str) -> impl Iterator<Item = usize> {
        let candidates = self.guarded.get(field).into_iter().flatten();
        candidates.filter(move |(_, types)| types.contains(parent)).map(|(index, _)| *index)
    }

    pub fn is_closed(&self, parent: &Name, field: &str) -> bool {
        self.closed.get(parent).is_some_and(|fields| fields.contains(field))
    }

    pub fn has_closed_fields(&self) -> bool {
        !self.closed.is_empty()
    }
}
