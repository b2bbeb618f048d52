//! The rules of validation that apollo's validator does not apply inside object literals.

use apollo_compiler::executable::Operation;

use super::refusal::{INVALID, Refusal};
use crate::graphql::syntax::{Definition, Document};

pub fn check(source: &Document, chosen: &[&Definition], operation: &Operation) -> Result<(), Refusal> {
    let is_declared = |name: &str| operation.variables.iter().any(|variable| variable.name == name);
    for definition in chosen {
        // Servers that allow this differ on which value wins, so the one priced might not be the one used.
        if let Some((key, position)) = &definition.repeated_key {
            return Err(Refusal::new(INVALID, &format!("input field `{key}` is given twice"), Some(*position)));
        }
        // apollo does not look into an object that is given for a custom scalar.
        if let Some(name) = source.variable_mentions(definition).find(|name| !is_declared(name.text)) {
            let message = format!("variable `${}` is not defined", name.text);
            return Err(Refusal::new(INVALID, &message, Some(name.position)));
        }
    }
    Ok(())
}
