//! A caller's document, parsed into its definitions.

use std::ops::Range;

use apollo_compiler::{Name, ast};
use apollo_parser::TokenKind;

use super::parser::Parser;
use super::tokens::{tokenize, variable_mentions};
use super::{Links, Position, SyntaxError, Token};

/// An operation or a fragment.
pub struct Definition {
    pub ast: ast::Definition,
    pub position: Position,
    pub links: Links,
    /// A key that an object literal gives twice.
    pub repeated_key: Option<(Name, Position)>,
    /// The indexes of its tokens.
    pub(super) span: Range<usize>,
}

pub struct Document<'a> {
    tokens: Vec<Token<'a>>,
    pub definitions: Vec<Definition>,
}

impl<'a> Document<'a> {
    /// Reads a request, which holds only operations and fragments. Stops at the first error.
    pub fn of_request(text: &'a str, max_tokens: usize) -> Result<Self, SyntaxError> {
        let mut parser = Parser::new(tokenize(text, max_tokens)?);
        let mut definitions = vec![parser.definition()?];
        while !parser.is_at(TokenKind::Eof) {
            definitions.push(parser.definition()?);
        }
        Ok(Self { tokens: parser.tokens, definitions })
    }

    pub fn tokens(&self, definition: &Definition) -> impl Iterator<Item = Token<'a>> {
        self.tokens[definition.span.clone()].iter().copied()
    }

    /// The name in each `$name` of a definition, wherever it stands.
    pub fn variable_mentions(&self, definition: &Definition) -> impl Iterator<Item = Token<'a>> {
        variable_mentions(&self.tokens[definition.span.clone()])
    }
}
