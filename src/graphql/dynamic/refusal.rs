//! Why a caller's document is not run.

use apollo_compiler::validation::DiagnosticList;

use crate::graphql::syntax::{Fault, LinkError, LinkFault, Position, SyntaxError, Token, minify, position_at};
use crate::graphql::typed::problems;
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
        Self::new(TOO_COMPLEX, "the document takes too much work to check: make it smaller", None)
    }

    pub(super) fn invalid(errors: &DiagnosticList) -> Self {
        Self::of_many(INVALID, problems(errors).map(|(message, _)| (message, None)))
    }

    /// Only apollo's own parser records the positions that validation errors need, so this parses the document again.
    pub(super) fn with_positions<'a>(schema: &Schema, tokens: impl Iterator<Item = Token<'a>>) -> Option<Self> {
        let mut text = String::new();
        let mut origins = Vec::new();
        minify(tokens, &mut text, |offset, position| origins.push((offset, position)));
        let errors = schema.validate_text(&text).err()?;
        let place = |offset: Option<usize>| position_at(&origins, offset?);
        Some(Self::of_many(INVALID, problems(&errors).map(|(message, offset)| (message, place(offset)))))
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
