//! Operations, schemas and what a query costs. Knows nothing of HTTP or of the configuration.

pub mod input;
mod json;
mod library;
mod operation;
mod schema;
mod syntax;
#[cfg(test)]
mod testing;

pub use apollo_compiler::ast::Type;
pub use input::{InputError, ScalarKind, Scalars};
pub use library::{Diagnostic, Library};
pub use operation::{Kind, Operation, Selected, Variable};
pub use schema::{Coordinate, INTROSPECTION_QUERIES, INTROSPECTION_QUERY, Schema};

/// The start of a text that a caller wrote, for use in a message.
fn clipped(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
