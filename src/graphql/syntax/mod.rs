//! Reads GraphQL text, and writes it back minified.
//!
//! Callers' queries are parsed here, over apollo's lexer, into apollo's AST. apollo's own parser builds a lossless
//! tree first, which alone takes longer than a whole new query may, and it refuses descriptions on operations.
//! Stored operations are only split and bounded here: `library` parses them.

#[cfg(test)]
mod differential;
mod document;
mod file;
mod link;
mod parser;
mod strings;
mod tokens;
mod values;

pub use document::{Definition, Document};
pub use file::read_file;
pub use link::{LinkError, LinkFault, Links, Spread, link};
pub use tokens::{Token, lines, minified, minify, position_at, tokenize, variable_mentions};
pub use values::{literal, parse_constant, to_json};

/// How deep brackets of all kinds may nest. Checked before any parser recurses.
pub const MAX_NESTING: usize = 64;

/// A line and a column, both counted from 1. A column counts characters.
pub type Position = (usize, usize);

#[derive(Debug)]
pub struct SyntaxError {
    pub fault: Fault,
    pub message: String,
    pub position: Position,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Malformed,
    TooDeep,
    TooManyTokens,
}
