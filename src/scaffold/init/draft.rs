//! A route and its operation, before they have their final names.

use apollo_compiler::ast::{FieldDefinition, OperationType};
use heck::ToUpperCamelCase;

use super::paths::Action;
use super::selection::Selection;
use super::variables::Variables;
use crate::scaffold::yaml::{Map, one_line};

const LONGEST_SUMMARY: usize = 100;

/// Why a field gets no route. Each message finishes the sentence "These fields have no route, because ...".
#[derive(Debug, thiserror::Error)]
pub enum NoRoute {
    #[error("they look as if they give a secret")]
    GivesSecret,
    #[error("they would need a secret in the URL")]
    SecretInUrl,
    #[error("they need a file upload")]
    NeedsUpload,
    #[error("they change every row that a filter matches")]
    Bulk,
    #[error("they serve GraphQL clients only")]
    ForClients,
    #[error("they have no plain field to select")]
    NothingToSelect,
    #[error("another route does the same, or has their path")]
    Duplicate,
    #[error("there are more than {0} of their kind")]
    TooMany(usize),
    #[error("--mutations was not given")]
    MutationsAreOff,
    #[error("the operation would not be valid ({0})")]
    Invalid(String),
}

pub struct Draft<'a> {
    pub kind: OperationType,
    pub action: Action,
    /// The field whose description sums the route up.
    pub field: &'a FieldDefinition,
    pub operation_name: String,
    /// The method and path, as in `GET /books/{id}`.
    pub route: String,
    /// The route to take if `route` is taken. A field that would only repeat another's work has none.
    pub fallback_route: Option<String>,
    pub variables: Variables,
    /// The root field, with its arguments.
    pub selection: Selection,
    /// The route's settings, apart from `operation`, `summary` and `params`.
    pub settings: Map,
    pub comment: Option<&'static str>,
    /// The one thing that the route replies with, if it does.
    pub thing: Option<Thing<'a>>,
}

/// This links the route that creates a thing to the route that reads it.
pub struct Thing<'a> {
    pub type_name: &'a str,
    /// The names of the scalars that are selected.
    pub leaves: Vec<String>,
}

impl<'a> Thing<'a> {
    pub fn new(type_name: &'a str, selections: &[Selection]) -> Self {
        let leaves = selections.iter().filter(|selection| selection.within.is_empty());
        Self { type_name, leaves: leaves.map(|selection| selection.head.clone()).collect() }
    }
}

impl<'a> Draft<'a> {
    /// A route for a root field, with the arguments that `variables` holds.
    pub fn new(
        kind: OperationType,
        field: &'a FieldDefinition,
        route: String,
        variables: Variables,
        within: Vec<Selection>,
    ) -> Self {
        Self {
            kind,
            action: Action::Other,
            field,
            operation_name: field.name.to_upper_camel_case(),
            route,
            fallback_route: None,
            selection: Selection { head: variables.arguments.after(&field.name), within },
            variables,
            settings: Map::default(),
            comment: None,
            thing: None,
        }
    }

    pub fn operation_text(&self, name: &str) -> String {
        let head = format!("{} {name}{}", self.kind, self.variables.declarations());
        Selection { head, within: vec![self.selection.clone()] }.to_text(0)
    }

    /// The first sentence of the field's description, if it is short.
    pub fn summary(&self) -> Option<String> {
        let text = self.field.description.as_ref()?.split_whitespace().collect::<Vec<_>>().join(" ");
        let sentence = text.split(". ").next()?.trim_end_matches('.');
        (1..=LONGEST_SUMMARY).contains(&sentence.len()).then(|| one_line(sentence))
    }
}
