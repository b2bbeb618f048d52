//! Errors with an `extensions.code`.
//!
//! A resolver can hand the executor nothing but a message, so the code is put at the start of the message and moved
//! afterwards.

use std::fmt::Display;

use apollo_compiler::resolvers::FieldError;
use apollo_compiler::response::GraphQLError;

pub const BAD_USER_INPUT: &str = "BAD_USER_INPUT";
pub const CONFLICT: &str = "CONFLICT";
pub const NOT_FOUND: &str = "NOT_FOUND";
pub const UNAUTHENTICATED: &str = "UNAUTHENTICATED";

pub fn failure(code: &str, message: impl Display) -> FieldError {
    FieldError { message: format!("[{code}] {message}") }
}

pub fn with_code(mut error: GraphQLError, code: &str) -> GraphQLError {
    error.extensions.insert("code", code.into());
    error
}

/// Moves the code of a [`failure`] from its message to its extensions.
pub fn lift_code(error: GraphQLError) -> GraphQLError {
    match error.message.strip_prefix("resolver error: [").and_then(|rest| rest.split_once("] ")) {
        Some((code, message)) => with_code(GraphQLError { message: message.to_owned(), ..error.clone() }, code),
        // The executor's own errors are about arguments that it could not coerce.
        None => with_code(error, BAD_USER_INPUT),
    }
}
