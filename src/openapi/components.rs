//! The parts of the document that are written once and referred to.

use std::collections::{BTreeMap, HashMap};

use apollo_compiler::Name;
use serde_json::{Value, json};

use super::names::Names;

#[derive(Default)]
pub(super) struct Components {
    sections: BTreeMap<&'static str, BTreeMap<String, Value>>,
    schema_names: Names,
    /// The component for each enum and input object, by backend and GraphQL name.
    named_types: HashMap<(usize, Name), String>,
}

fn reference(section: &str, name: &str) -> Value {
    json!({ "$ref": format!("#/components/{section}/{name}") })
}

impl Components {
    /// No GraphQL type gets one of the `reserved` names.
    pub fn new(reserved: &[&str]) -> Self {
        let mut components = Self::default();
        reserved.iter().for_each(|name| _ = components.schema_names.take(name));
        components
    }

    /// Refers to a component, which is made if it is not there yet.
    pub fn shared(&mut self, section: &'static str, name: &str, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if !self.sections.entry(section).or_default().contains_key(name) {
            let made = make(self);
            self.sections.entry(section).or_default().insert(name.to_owned(), made);
        }
        reference(section, name)
    }

    pub fn add_schema(&mut self, wished_name: &str, schema: Value) -> Value {
        let name = self.schema_names.take(wished_name);
        self.shared("schemas", &name, |_| schema)
    }

    /// Refers to a GraphQL type. The first time, it also gives the name that the type must then be defined under.
    pub fn named_type(&mut self, backend: usize, ty: &Name) -> (Value, Option<String>) {
        let mut to_define = None;
        let name = (self.named_types.entry((backend, ty.clone())))
            .or_insert_with(|| to_define.insert(self.schema_names.take(ty)).clone());
        (reference("schemas", name), to_define)
    }

    pub fn into_json(self) -> Value {
        self.sections.into_iter().map(|(name, section)| (name, Value::from_iter(section))).collect()
    }
}
