//! Splits a text into its definitions.

use std::ops::Range;

use apollo_compiler::{Name, ast};
use apollo_parser::TokenKind;

use super::parser::Parser;
use super::tokens::tokenize;
use super::{Links, Position, SyntaxError, Token};

const TYPE_SYSTEM_KEYWORDS: [&str; 9] =
    ["schema", "scalar", "type", "interface", "union", "enum", "input", "directive", "extend"];

/// An operation or a fragment.
pub struct Definition {
    pub ast: ast::Definition,
    pub description: Option<String>,
    pub position: Position,
    pub links: Links,
    /// A key that an object literal gives twice.
    pub repeated_key: Option<(Name, Position)>,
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

    /// Reads a file, passing over type-system definitions and those with errors.
    pub fn of_file(text: &'a str) -> (Self, Vec<SyntaxError>) {
        let mut parser = match tokenize(text, usize::MAX) {
            Ok(tokens) => Parser::new(tokens),
            Err(error) => {
                return (Self { tokens: Vec::new(), definitions: Vec::new() }, vec![error]);
            }
        };
        let (mut definitions, mut errors) = (Vec::new(), Vec::new());
        while !parser.is_at(TokenKind::Eof) {
            let start = parser.next + usize::from(parser.is_at(TokenKind::StringValue));
            let outcome = if TYPE_SYSTEM_KEYWORDS.contains(&parser.tokens[start].text) {
                parser.next = start;
                parser.skip_type_system_definition()
            } else {
                parser.definition().map(|definition| definitions.push(definition))
            };
            if let Err(error) = outcome {
                errors.push(error);
                parser.resume_after(start);
            }
        }
        (Self { tokens: parser.tokens, definitions }, errors)
    }

    pub fn tokens(&self, definition: &Definition) -> impl Iterator<Item = Token<'a>> {
        self.tokens[definition.span.clone()].iter().copied()
    }

    /// The name in each `$name` of a definition, wherever it stands.
    pub fn variable_mentions(&self, definition: &Definition) -> impl Iterator<Item = Token<'a>> {
        let pairs = self.tokens[definition.span.clone()].windows(2);
        pairs.filter(|pair| pair[0].kind == TokenKind::Dollar).map(|pair| pair[1])
    }
}

impl Parser<'_> {
    fn skip_type_system_definition(&mut self) -> Result<(), SyntaxError> {
        use TokenKind::{Amp, At, Eq, LCurly, LParen, Name, Pipe, RCurly, RParen};
        self.eat_word("extend");
        let keyword = self.name()?;
        let may_have_body = !matches!(keyword.as_str(), "scalar" | "union" | "directive");
        // Some have no closing bracket, so a name that nothing calls for starts the next one.
        let mut wants_name = true;
        loop {
            let token = self.peek();
            match token.kind {
                LCurly if may_have_body => return self.skip_brackets(LCurly, RCurly),
                LParen => {
                    self.skip_brackets(LParen, RParen)?;
                    continue;
                }
                At | Eq | Pipe | Amp => wants_name = true,
                Name if wants_name => wants_name = false,
                Name if matches!(token.text, "implements" | "on") => wants_name = true,
                Name if token.text == "repeatable" => {}
                _ => return Ok(()),
            }
            self.next += 1;
        }
    }

    fn skip_brackets(&mut self, open: TokenKind, close: TokenKind) -> Result<(), SyntaxError> {
        let mut depth = 0;
        loop {
            if self.is_at(TokenKind::Eof) {
                return Err(self.expected("a closing bracket"));
            }
            if self.is_at(open) {
                depth += 1;
            } else if self.is_at(close) {
                depth -= 1;
            }
            self.next += 1;
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Brackets cannot be trusted after an error, so look for a keyword that starts a line.
    fn resume_after(&mut self, start: usize) {
        let starts_definition = |token: &Token| {
            token.position.1 == 1 && matches!(token.text, "query" | "mutation" | "subscription" | "fragment")
        };
        let end = self.tokens.len() - 1;
        self.next =
            (self.next.max(start + 1)..end).find(|&index| starts_definition(&self.tokens[index])).unwrap_or(end);
    }
}
