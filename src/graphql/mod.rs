//! Operations, schemas and what a query costs. Knows nothing of HTTP or of the configuration.

mod argument_variables;
mod cost;
mod dynamic;
mod effort;
mod errors_as_data;
pub mod input;
mod library;
mod mutation_fields;
mod operation;
mod outline;
mod reshape;
mod rewrite;
mod schema;
mod syntax;
#[cfg(test)]
mod testing;
mod typed;
mod validation;

pub use apollo_compiler::ast::Type;
pub use argument_variables::ArgumentVariables;
pub use cost::{Actual, CostError, CostRule, CostTree, FieldRule, Formula, Pricing, RawVariables};
pub use dynamic::{Bounds, ExposeEntry, Query, Refusal, WatchedFields};
pub use effort::Effort;
pub use errors_as_data::{ErrorPlace, ErrorSearch};
pub use input::{InputError, ScalarKind, Scalars};
pub use library::{Diagnostic, Library};
pub use mutation_fields::MutationFields;
pub use operation::{Kind, Operation, PathError, Selected, Variable, is_index};
pub use reshape::{Items, Page, Reshape, ReshapeError, ReshapeOptions, Reshaped, Shape, UnknownField};
pub use rewrite::Rewrite;
pub use schema::{Coordinate, INTROSPECTION_QUERIES, INTROSPECTION_QUERY, LookupError, Schema, SchemaError};
pub use syntax::to_json;
pub use typed::Typed;

/// The start of a text that a caller wrote, for use in a message.
fn clipped(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
