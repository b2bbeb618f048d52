//! A stored operation that a schema has accepted.

use std::collections::{BTreeSet, HashSet};

use apollo_compiler::ast::{self, Argument, Definition, Type, Value};
use apollo_compiler::diagnostic::ToCliReport;
use apollo_compiler::executable::{self, Field, Selection, SelectionSet};
use apollo_compiler::validation::{DiagnosticList, Valid};
use apollo_compiler::{ExecutableDocument, Name, Node};

use super::operation::is_index;
use super::outline::Outline;
use super::{Coordinate, Diagnostic, Operation, PathError, Rewrite, Schema};
use crate::spelling::hint;

#[derive(Debug)]
pub struct Typed {
    document: Valid<ExecutableDocument>,
    operation: Node<executable::Operation>,
}

impl Schema {
    /// Each fault names the file and line of the operation or fragment that holds it.
    pub fn validate(&self, operation: &Operation) -> Result<Typed, Vec<Diagnostic>> {
        let fault =
            |offset, message| operation.diagnostic(offset, format!("operation `{}`: {message}", operation.name));
        let document = self.validate_text(&operation.text).map_err(|errors| {
            problems(&errors).map(|(message, offset)| fault(offset.unwrap_or(0), message)).collect::<Vec<_>>()
        })?;
        let operation = document.operations.get(None).map_err(|error| vec![fault(0, error.message().to_string())])?;
        Ok(Typed { operation: operation.clone(), document })
    }

    /// The first reason to refuse the text that a rewritten operation is sent as.
    pub fn first_fault_in(&self, rewrite: &Rewrite) -> Option<String> {
        let errors = self.validate_text(&rewrite.text()).err()?;
        problems(&errors).map(|(message, _)| message).next()
    }

    /// The parts of an invalid operation that the schema still has. The result is only good for listing fields.
    pub fn remains_of(&self, operation: &Operation) -> Option<Typed> {
        self.typed_without_validation(&operation.outline())
    }

    pub(super) fn typed_without_validation(&self, outline: &Outline) -> Option<Typed> {
        let mut untyped = ast::Document::new();
        untyped.definitions.push(Definition::OperationDefinition(outline.operation.clone()));
        untyped.definitions.extend(outline.fragments.values().cloned().map(Definition::FragmentDefinition));
        let document = Valid::assume_valid(untyped.to_executable(self.inner()).unwrap_or_else(|flawed| flawed.partial));
        Some(Typed { operation: document.operations.get(None).ok()?.clone(), document })
    }

    pub(super) fn validate_text(&self, text: &str) -> Result<Valid<ExecutableDocument>, DiagnosticList> {
        // Validating what is left after an unknown field only adds errors that follow from it.
        let document = ExecutableDocument::parse(self.inner(), text, "operation").map_err(|flawed| flawed.errors)?;
        self.validate_document(document).map_err(|flawed| flawed.errors)
    }
}

/// Each message, with its offset in the text that was validated.
pub(super) fn problems(errors: &DiagnosticList) -> impl Iterator<Item = (String, Option<usize>)> {
    errors.iter().map(|found| (found.error.to_string(), found.error.location().map(|span| span.offset())))
}

impl Typed {
    pub fn document(&self) -> &Valid<ExecutableDocument> {
        &self.document
    }

    pub fn operation(&self) -> &executable::Operation {
        &self.operation
    }

    /// Checks a path of response keys and list indexes under `data`.
    pub fn check_path(&self, schema: &Schema, path: &[String]) -> Result<(), PathError> {
        let mut sets = vec![&self.operation.selection_set];
        let mut parent = "data".to_owned();
        let mut parent_type: Option<&Type> = None;
        for key in path {
            if let Some(list) = parent_type.filter(|ty| ty.is_list()) {
                if !is_index(key) {
                    return Err(PathError::NeedsIndex { parent, key: key.clone() });
                }
                parent_type = Some(list.item_type());
                continue;
            }
            // A custom scalar may hold any JSON.
            if parent_type.is_some_and(|ty| schema.is_custom_scalar(ty.inner_named_type())) {
                break;
            }
            if is_index(key) {
                return Err(PathError::NotAList { parent, index: key.clone() });
            }
            let fields: Vec<&Field> = self.fields(sets).into_iter().map(|(_, field)| field).collect();
            let named: Vec<&Field> =
                fields.iter().copied().filter(|field| field.response_key() == key.as_str()).collect();
            let Some(first) = named.first() else {
                let hint = hint(key, fields.iter().map(|field| field.response_key().as_str()));
                return Err(PathError::NotInSchema { key: key.clone(), parent, hint });
            };
            parent = key.clone();
            parent_type = Some(first.ty());
            sets = named.iter().map(|field| &field.selection_set).collect();
        }
        Ok(())
    }

    /// The fields selected on the root type, apart from introspection's.
    pub fn root_fields(&self) -> Vec<Coordinate> {
        let fields = self.fields(vec![&self.operation.selection_set]);
        let root = self.operation.object_type();
        let ordinary = fields.into_iter().filter(|(_, field)| !field.name.starts_with("__"));
        coordinates(ordinary.map(|(_, field)| (root, field)))
    }

    /// The fields whose arguments or directives use a variable, however deep in their values. A directive on a
    /// fragment stands for one on each of its fields.
    pub fn fields_given(&self, variable: &str) -> Vec<Coordinate> {
        let is_in = |arguments: &[Node<Argument>]| arguments.iter().any(|given| mentions(&given.value, variable));
        let mut fields = Vec::new();
        for (ty, selection) in self.selections(vec![&self.operation.selection_set], true) {
            let in_directive = selection.directives().iter().any(|directive| is_in(&directive.arguments));
            match selection {
                Selection::Field(field) if in_directive || is_in(&field.arguments) => fields.push((ty, &**field)),
                _ if in_directive => fields.extend(self.fields(Vec::from_iter(inner_set(&self.document, selection)))),
                _ => {}
            }
        }
        coordinates(fields.into_iter())
    }

    /// The fields of some sets and their fragments, each with the type that it is selected on.
    fn fields<'a>(&'a self, sets: Vec<&'a SelectionSet>) -> Vec<(&'a Name, &'a Field)> {
        let selections = self.selections(sets, false).into_iter();
        selections.filter_map(|(ty, selection)| Some((ty, &**selection.as_field()?))).collect()
    }

    fn selections<'a>(&'a self, mut sets: Vec<&'a SelectionSet>, nested_too: bool) -> Vec<(&'a Name, &'a Selection)> {
        let mut selections = Vec::new();
        let mut seen = HashSet::new();
        while let Some(set) = sets.pop() {
            for selection in &set.selections {
                selections.push((&set.ty, selection));
                if nested_too || selection.as_field().is_none() {
                    sets.extend(inner_set(&self.document, selection).filter(|set| seen.insert(address(*set))));
                }
            }
        }
        selections
    }
}

/// What a field or a fragment of either kind selects.
pub(super) fn inner_set<'a>(document: &'a ExecutableDocument, selection: &'a Selection) -> Option<&'a SelectionSet> {
    match selection {
        Selection::Field(field) => Some(&field.selection_set),
        Selection::InlineFragment(inline) => Some(&inline.selection_set),
        Selection::FragmentSpread(spread) => spread.fragment_def(document).map(|fragment| &fragment.selection_set),
    }
}

/// Identifies a part of a document without hashing all that is under it.
pub(super) fn address<T>(part: &T) -> usize {
    std::ptr::from_ref(part).addr()
}

fn coordinates<'a>(fields: impl Iterator<Item = (&'a Name, &'a Field)>) -> Vec<Coordinate> {
    let distinct: BTreeSet<_> = fields.map(|(ty, field)| Coordinate::new(ty, &field.name)).collect();
    distinct.into_iter().collect()
}

fn mentions(value: &Value, variable: &str) -> bool {
    match value {
        Value::Variable(name) => name == variable,
        Value::List(items) => items.iter().any(|item| mentions(item, variable)),
        Value::Object(fields) => fields.iter().any(|(_, item)| mentions(item, variable)),
        _ => false,
    }
}
