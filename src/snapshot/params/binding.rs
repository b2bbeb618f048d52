//! Values that come from who is calling.

use crate::config::Source;
use crate::graphql::input::{self, Place, Rules};
use crate::graphql::{InputError, Scalars, Schema, Type};

/// A variable, or a field inside one, that has `from`.
pub struct Binding {
    pub source: Source,
    /// `None` for a field whose type is not known.
    pub ty: Option<Type>,
    /// What the source's value must be, and what it becomes.
    pub rules: Rules,
    /// The JSON for a call in which the source has no value.
    pub default: Option<String>,
}

impl Binding {
    /// Turns the JSON of the source's value into the JSON that the upstream gets.
    pub fn convert(&self, json: &str, schema: Option<&Schema>, scalars: &Scalars) -> Result<String, InputError> {
        let place = Place::new(self.ty.as_ref(), schema).with_rules(&self.rules);
        let coerced = input::coerce(json, place, scalars);
        Ok(input::translate(&coerced, place, &[])?.json.into_owned())
    }
}
