//! Fields whose use by a query must be known.

use apollo_compiler::Name;
use apollo_compiler::collections::{HashMap, HashSet};

use crate::graphql::{Coordinate, Schema};

#[derive(Debug, Default)]
pub struct Watched {
    /// By field name: each coordinate's index, and every type through which it can be selected.
    fields: HashMap<String, Vec<(usize, HashSet<Name>)>>,
}

impl Watched {
    pub fn new(schema: &Schema, coordinates: &[Coordinate]) -> Self {
        let mut watched = Self::default();
        for (index, Coordinate { type_name, field }) in coordinates.iter().enumerate() {
            let mut types: HashSet<Name> = Name::new(type_name).into_iter().collect();
            for object in
                schema.possible_types(type_name).into_iter().filter_map(|name| schema.inner().get_object(name))
            {
                types.insert(object.name.clone());
                types.extend(object.implements_interfaces.iter().map(|interface| interface.name.clone()));
            }
            watched.fields.entry(field.clone()).or_default().push((index, types));
        }
        watched
    }

    pub(super) fn matches(&self, parent: &Name, field: &str) -> impl Iterator<Item = usize> {
        let candidates = self.fields.get(field).into_iter().flatten();
        candidates.filter(move |(_, types)| types.contains(parent)).map(|(index, _)| *index)
    }
}
