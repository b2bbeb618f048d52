//! Text to definitions, and back to minified text.
//!
//! The grammar is read here, over apollo's lexer, rather than by apollo's parser: that one builds
//! a lossless tree first, which alone takes longer than a whole new query may, and it refuses
//! descriptions on operations. The result is apollo's own AST.

mod document;
mod link;
mod parser;
mod strings;
mod tokens;
mod values;

pub use document::{Definition, Document};
pub use link::{LinkError, LinkFault, Links, Spread, link};
pub use tokens::{Role, Token, lines, minify, position_at};
pub use values::{parse_constant, to_json};

/// How deep brackets of all kinds may nest. Checked before any parser recurses.
pub const MAX_NESTING: usize = 64;

/// A line and a column, both counted from 1.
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
