//! Why a caller's document is not run.

use crate::graphql::syntax::{Fault, LinkError, LinkFault, Position, SyntaxError, Token, minify, position_at};
use crate::graphql::{Schema, clipped};

const MAX_ERRORS: usize = 10;
const MAX_MESSAGE_CHARS: usize = 300;

pub const INVALID: &str = "GRAPHQL_VALIDATION_FAILED";
pub const TOO_DEEP: &str = "TOO_DEEP";
pub const TOO_COMPLEX: &str = "TOO_COMPLEX";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub code: &'static str,
    /// At least one message, each with its line and column in the caller's text if it has them.
    pub errors: Vec<(String, Option<(usize, usize)>)>,
}

impl Refusal {
    pub(super) fn new(code: &'static str, message: &str, position: Option<Position>) -> Self {
        Self::of_many(code, [(message.to_owned(), position)])
    }

    fn of_many(code: &'static str, errors: impl IntoIterator<Item = (String, Option<Position>)>) -> Self {
        let errors = errors.into_iter().take(MAX_ERRORS);
        Self {
            code,
            errors: errors.map(|(message, position)| (clipped(&message, MAX_MESSAGE_CHARS), position)).collect(),
        }
    }

    pub(super) fn too_complex() -> Self {
        Self::new(TOO_COMPLEX, "the document takes too much work to check: use fewer fields or fragments", None)
    }

    /// Only apollo's own parser can give its errors a place, so an invalid document is read again.
    pub(super) fn invalid<'a>(schema: &Schema, tokens: impl Iterator<Item = Token<'a>>) -> Self {
        let (mut text, mut origins) = (String::new(), Vec::new());
        minify(tokens, &mut text, |offset, position| origins.push((offset, position)));
        let Err(problems) = schema.validate_text(&text, MAX_ERRORS) else {
            return Self::new(INVALID, "the document is not valid", None);
        };
        let placed =
            |(message, offset): (_, Option<_>)| (message, offset.and_then(|offset| position_at(&origins, offset)));
        Self::of_many(INVALID, problems.into_iter().map(placed))
    }
}

impl From<SyntaxError> for Refusal {
    fn from(error: SyntaxError) -> Self {
        let code = match error.fault {
            Fault::Malformed => "GRAPHQL_PARSE_FAILED",
            Fault::TooDeep => TOO_DEEP,
            Fault::TooManyTokens => "TOO_MANY_TOKENS",
        };
        Self::new(code, &error.message, Some(error.position))
    }
}

impl From<Vec<LinkError<'_>>> for Refusal {
    fn from(errors: Vec<LinkError>) -> Self {
        let code = if errors.iter().all(|error| error.fault == LinkFault::TooDeep) { TOO_DEEP } else { INVALID };
        Self::of_many(code, errors.iter().map(|error| (error.message(), Some(error.spread.position))))
    }
}
