//! The token pass: drops what has no meaning and enforces the bounds that make parsing safe.

use apollo_parser::{Lexer, TokenKind};

use super::{Fault, MAX_NESTING, Position, SyntaxError};
use crate::graphql::clipped;

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub position: Position,
    /// Set once the token is known to be a description, which is never sent to an upstream.
    pub is_description: bool,
}

impl Token<'_> {
    /// 1 for an opening bracket of any kind, -1 for a closing one, and otherwise 0.
    pub fn depth_change(&self) -> isize {
        match self.kind {
            TokenKind::LCurly | TokenKind::LBracket | TokenKind::LParen => 1,
            TokenKind::RCurly | TokenKind::RBracket | TokenKind::RParen => -1,
            _ => 0,
        }
    }

    /// Two words in a row need a space between them.
    fn is_word(&self) -> bool {
        use TokenKind::{Float, Int, Name, StringValue};
        matches!(self.kind, Name | Int | Float | StringValue)
    }
}

/// The tokens that have meaning, ending with `Eof`.
pub fn tokenize(text: &str, max_tokens: usize) -> Result<Vec<Token<'_>>, SyntaxError> {
    let mut tokens = Vec::with_capacity((text.len() / 2).min(1024) + 1);
    let mut line = 1;
    let mut column = 1;
    let mut nesting = 0_usize;
    for token in Lexer::new(text) {
        let position = (line, column);
        let fail = |fault, message| SyntaxError { fault, message, position };
        let token = token.map_err(|error| fail(Fault::Malformed, clipped(error.message(), 100)))?;
        let kind = token.kind();
        let text = token.data();
        if matches!(kind, TokenKind::Whitespace | TokenKind::StringValue | TokenKind::Comment) {
            let mut last_line = text;
            for end in line_ends(text) {
                line += 1;
                column = 1;
                last_line = &text[end..];
            }
            column += last_line.chars().count();
        } else {
            column += text.len();
        }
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
        tokens.push(Token { kind, text, position, is_description: false });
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
    let starts = [0].into_iter().chain(line_ends(text));
    let ends = line_ends(text).chain([text.len()]);
    starts.zip(ends).map(|(start, end)| text[start..end].trim_end_matches(['\r', '\n']))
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
        if token.is_description {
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

/// Minifies a text that was printed from a syntax tree.
pub fn minified(printed: &str) -> String {
    let Ok(tokens) = tokenize(printed, usize::MAX) else { return printed.to_owned() };
    let mut text = String::with_capacity(printed.len());
    minify(tokens, &mut text, |_, _| {});
    text
}

/// The name in each `$name`.
pub fn variable_mentions<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = Token<'a>> {
    tokens.windows(2).filter(|pair| pair[0].kind == TokenKind::Dollar).map(|pair| pair[1])
}

/// Where an offset in minified text came from. `origins` holds what [`minify`] reported for each token.
pub fn position_at(origins: &[(usize, Position)], offset: usize) -> Option<Position> {
    origins[..origins.partition_point(|(start, _)| *start <= offset)].last().map(|(_, position)| *position)
}
