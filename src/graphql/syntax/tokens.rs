//! The token pass: drops what has no meaning and enforces the bounds that make parsing safe.

use apollo_parser::{Lexer, TokenKind};

use super::{Fault, MAX_NESTING, Position, SyntaxError};
use crate::graphql::clipped;

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub position: Position,
    pub role: Role,
}

/// What the parser found a token to be, where that changes how it is written out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Plain,
    Description,
    /// A number, string, boolean, null or enum value.
    Literal,
    VariableDirective,
}

impl Token<'_> {
    /// Whether it would run into a neighbour of the same sort without a space.
    fn is_word(&self) -> bool {
        use TokenKind::{Float, Int, Name, StringValue};
        matches!(self.kind, Name | Int | Float | StringValue)
    }
}

/// The tokens that have meaning, ending with `Eof`.
pub fn tokenize(text: &str, max_tokens: usize) -> Result<Vec<Token<'_>>, SyntaxError> {
    let mut tokens = Vec::with_capacity((text.len() / 2).min(1024) + 1);
    let (mut line, mut line_start, mut offset) = (1, 0, 0);
    let mut nesting = 0_usize;
    for token in Lexer::new(text) {
        let position = (line, offset - line_start + 1);
        let fail = |fault, message| SyntaxError { fault, message, position };
        let token = token.map_err(|error| fail(Fault::Malformed, clipped(error.message(), 100)))?;
        let (kind, text) = (token.kind(), token.data());
        if matches!(kind, TokenKind::Whitespace | TokenKind::StringValue) {
            for end in line_ends(text) {
                line += 1;
                line_start = offset + end;
            }
        }
        offset += text.len();
        match kind {
            TokenKind::Whitespace | TokenKind::Comment | TokenKind::Comma => continue,
            TokenKind::LCurly | TokenKind::LBracket | TokenKind::LParen => nesting += 1,
            TokenKind::RCurly | TokenKind::RBracket | TokenKind::RParen => {
                nesting = nesting.saturating_sub(1);
            }
            // The lexer overlooks a line break that is the first character of a string.
            TokenKind::StringValue if text[1..].starts_with(['\n', '\r']) => {
                return Err(fail(Fault::Malformed, "unexpected line terminator".into()));
            }
            _ => {}
        }
        if nesting > MAX_NESTING {
            let message = format!("brackets are nested more than {MAX_NESTING} deep");
            return Err(fail(Fault::TooDeep, message));
        }
        if tokens.len() == max_tokens && kind != TokenKind::Eof {
            let message = format!("the document has more than {max_tokens} tokens");
            return Err(fail(Fault::TooManyTokens, message));
        }
        tokens.push(Token { kind, text, position, role: Role::Plain });
    }
    Ok(tokens)
}

/// The offset just past each LF, CRLF or lone CR: <https://spec.graphql.org/September2025/#LineTerminator>
fn line_ends(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    (1..bytes.len() + 1).filter(|&end| match bytes[end - 1] {
        b'\n' => true,
        b'\r' => bytes.get(end) != Some(&b'\n'),
        _ => false,
    })
}

/// The lines of a text as positions count them, without their ends.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = line_ends(text).chain([text.len()]);
    ends.map(move |end| text[std::mem::replace(&mut start, end)..end].trim_end_matches(['\r', '\n']))
}

/// Appends the tokens with the least space between them, leaving out descriptions, which few
/// servers accept. `placed` is told the offset in `out` at which each one starts.
pub fn minify<'a>(
    tokens: impl IntoIterator<Item = Token<'a>>,
    out: &mut String,
    mut placed: impl FnMut(usize, Position),
) {
    let mut after_word = false;
    for token in tokens {
        if token.role == Role::Description {
            continue;
        }
        if after_word && token.is_word() {
            out.push(' ');
        }
        placed(out.len(), token.position);
        out.push_str(token.text);
        after_word = token.is_word();
    }
}

/// Where an offset in minified text came from, given all that `placed` was told.
pub fn position_at(origins: &[(usize, Position)], offset: usize) -> Option<Position> {
    origins[..origins.partition_point(|(start, _)| *start <= offset)].last().map(|(_, position)| *position)
}
