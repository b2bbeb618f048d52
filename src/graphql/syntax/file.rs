//! Splits a file of stored operations into its definitions, by their brackets alone.

use apollo_parser::TokenKind;

use super::parser::Parser;
use super::{Fault, SyntaxError, Token, strings, tokenize};

const TYPE_SYSTEM_KEYWORDS: [&str; 9] =
    ["schema", "scalar", "type", "interface", "union", "enum", "input", "directive", "extend"];

/// Hands the tokens and the description of each operation and fragment to `parse`, which says whether it could read
/// them. Type-system definitions are passed over. Gives an error for each definition that could not be read.
pub fn read_file<'a>(text: &'a str, mut parse: impl FnMut(&[Token<'a>], Option<String>) -> bool) -> Vec<SyntaxError> {
    let mut cursor = match tokenize(text, usize::MAX) {
        Ok(tokens) => Parser::new(tokens),
        Err(error) => return vec![error],
    };
    let mut errors = Vec::new();
    while !cursor.is_at(TokenKind::Eof) {
        let description = cursor.is_at(TokenKind::StringValue).then(|| strings::decode(cursor.take()));
        let start = cursor.next;
        let outcome = if TYPE_SYSTEM_KEYWORDS.contains(&cursor.peek().text) {
            cursor.skip_type_system_definition()
        } else {
            cursor.skip_executable_definition();
            let is_read = parse(&cursor.tokens[start..cursor.next], description);
            if is_read { Ok(()) } else { Err(cursor.explain_error_from(start)) }
        };
        if let Err(error) = outcome {
            errors.push(error);
            cursor.resume_after(start);
        }
    }
    errors
}

impl Parser<'_> {
    /// Moves past the brace that closes the definition, or else to the end of the file.
    fn skip_executable_definition(&mut self) {
        let mut depth = 0;
        while !self.is_at(TokenKind::Eof) {
            let token = self.peek();
            self.next += 1;
            depth += token.depth_change();
            if depth <= 0 && token.kind == TokenKind::RCurly {
                return;
            }
        }
    }

    /// async-graphql-parser's errors name rules of its grammar. The parser of callers' queries names the token that
    /// is wrong, so it words the error.
    fn explain_error_from(&mut self, start: usize) -> SyntaxError {
        self.next = start;
        let position = self.peek().position;
        match self.definition() {
            Err(error) => error,
            Ok(_) => {
                SyntaxError { fault: Fault::Malformed, message: "this definition cannot be read".into(), position }
            }
        }
    }

    fn skip_type_system_definition(&mut self) -> Result<(), SyntaxError> {
        use TokenKind::{Amp, At, Eq, LCurly, LParen, Name, Pipe, RCurly, RParen};
        self.eat_word("extend");
        let keyword = self.name()?;
        let may_have_body = !matches!(keyword.as_str(), "scalar" | "union" | "directive");
        // Some definitions have no closing bracket. They end at the first name that their grammar does not expect.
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
