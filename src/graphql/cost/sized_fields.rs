//! The `sizedFields` of `@listSize`: names, or selections such as `results { page }`.

use apollo_compiler::ast::Selection;

use crate::graphql::syntax::Document;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct SizedField {
    pub name: String,
    /// If there are any, the size is for these, and the field only forwards it.
    pub inner: Vec<SizedField>,
}

pub fn read(entries: &[String]) -> Vec<SizedField> {
    let mut fields = Vec::new();
    for entry in entries {
        let text = format!("{{{entry}}}");
        let document = Document::of_request(&text, usize::MAX).ok();
        match document.as_ref().and_then(|document| document.definitions[0].ast.as_operation_definition()) {
            Some(operation) => merge(&operation.selection_set, &mut fields),
            // It matches no field, but still says that the size is not for every child.
            None => fields.push(SizedField { name: entry.clone(), inner: Vec::new() }),
        }
    }
    fields
}

fn merge(selections: &[Selection], into: &mut Vec<SizedField>) {
    for field in selections.iter().filter_map(Selection::as_field) {
        let index = into.iter().position(|known| field.name == known.name.as_str()).unwrap_or_else(|| {
            into.push(SizedField { name: field.name.to_string(), inner: Vec::new() });
            into.len() - 1
        });
        merge(&field.selection_set, &mut into[index].inner);
    }
}
