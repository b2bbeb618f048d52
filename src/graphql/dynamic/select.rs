//! Picks the part of a document that a request runs.

use apollo_compiler::collections::HashMap;

use super::refusal::{INVALID, Refusal};
use crate::graphql::syntax::{Definition, link};

/// The chosen operation, then the fragments that it uses. The rest is neither checked nor sent.
pub fn operation_and_fragments<'a>(
    definitions: &'a [Definition],
    wanted: Option<&str>,
) -> Result<Vec<&'a Definition>, Refusal> {
    // Some clients send an empty name for an operation that has none.
    let wanted = wanted.filter(|name| !name.is_empty());
    let mut fragments = HashMap::default();
    let mut chosen = None;
    for definition in definitions {
        let name = definition.ast.name().map(|name| name.as_str());
        let refuse = |message: String| Err(Refusal::new(INVALID, &message, Some(definition.position)));
        if let Some(fragment) = definition.ast.as_fragment_definition() {
            if fragments.insert(fragment.name.as_str(), definition).is_some() {
                return refuse(format!("fragment `{}` is defined twice", fragment.name));
            }
        } else if (wanted.is_none() || wanted == name) && chosen.replace(definition).is_some() {
            return refuse(match wanted {
                Some(name) => format!("operation `{name}` is defined twice"),
                None => "the document has several operations, so `operationName` is required".into(),
            });
        }
    }
    let Some(operation) = chosen else {
        let named = wanted.map(|name| format!(" named `{name}`")).unwrap_or_default();
        return Err(Refusal::new(INVALID, &format!("the document has no operation{named}"), None));
    };
    let used = link(&operation.links, &|name| fragments.get(name).map(|fragment| &fragment.links))?;
    Ok([operation].into_iter().chain(used.into_iter().map(|name| fragments[name])).collect())
}
