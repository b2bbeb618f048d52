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
        for name in reserved {
            components.schema_names.take(name);
        }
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

    pub fn add_schema(&mut self, preferred_name: &str, schema: Value) -> Value {
        let name = self.schema_names.take(preferred_name);
        self.shared("schemas", &name, |_| schema)
    }

    /// Refers to a GraphQL type. The first time, it also gives the name that the type must then be defined under.
    pub fn named_type(&mut self, backend: usize, ty: &Name) -> (Value, Option<String>) {
        let key = (backend, ty.clone());
        if let Some(name) = self.named_types.get(&key) {
            return (reference("schemas", name), None);
        }
        let name = self.schema_names.take(ty);
        self.named_types.insert(key, name.clone());
        (reference("schemas", &name), Some(name))
    }

    /// The component that a part refers to. `None` if the part is no reference.
    pub fn resolve(&self, part: &Value) -> Option<&Value> {
        let (section, name) = part["$ref"].as_str()?.strip_prefix("#/components/")?.split_once('/')?;
        self.sections.get(section)?.get(name)
    }

    pub fn into_json(self) -> Value {
        self.sections.into_iter().map(|(name, section)| (name, Value::from_iter(section))).collect()
    }
}
