//! Turns a definition's tokens into text that async-graphql-parser reads rightly.
//!
//! That parser refuses or misreads some valid GraphQL: comments after `on`, spaces in types, `\u{...}` escapes, long
//! numbers, names that start with `true` or `null`, descriptions, and directives after a variable's default. So it
//! gets no name or literal as written. Each is replaced by its token's index: `_7` for a name and `7` for a literal.

use apollo_parser::TokenKind;

use crate::graphql::syntax::Token;

pub fn normalised(tokens: &[Token]) -> String {
    let is_fragment = tokens[0].text == "fragment";
    let mut text = String::with_capacity(tokens.len() * 4);
    for index in reading_order(tokens) {
        let token = tokens[index];
        let starts_type_condition =
            || token.text == "on" && (tokens[index - 1].kind == TokenKind::Spread || is_fragment && index == 2);
        match token.kind {
            _ if token.is_description => {}
            TokenKind::Name if index == 0 || starts_type_condition() => text += &format!(" {}", token.text),
            TokenKind::Name if tokens[index - 1].kind == TokenKind::LBracket => text += &format!("_{index}"),
            TokenKind::Name => text += &format!(" _{index}"),
            TokenKind::Int | TokenKind::Float | TokenKind::StringValue => text += &format!(" {index}"),
            _ => text += token.text,
        }
    }
    // The parser refuses a document that has no operation.
    if is_fragment {
        text += "{a}";
    }
    text
}

/// Marks the descriptions of variables. Each is a string before `$name:` that is not a default value.
pub fn mark_descriptions(tokens: &mut [Token]) {
    use TokenKind::{Colon, Dollar, Eq, Name, StringValue};
    for index in 1..tokens.len().saturating_sub(3) {
        let kinds = [0, 1, 2, 3].map(|offset| tokens[index + offset].kind);
        if kinds == [StringValue, Dollar, Name, Colon] && tokens[index - 1].kind != Eq {
            tokens[index].is_description = true;
        }
    }
}

/// The indexes of the tokens, with each variable's default moved behind its directives, where the parser wants it.
fn reading_order(tokens: &[Token]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..tokens.len()).collect();
    let kind_at = |index: usize| tokens.get(index).map(|token| token.kind);
    let mut previous_end = 0;
    for start in (0..tokens.len()).filter(|index| tokens[*index].kind == TokenKind::Eq) {
        if start < previous_end {
            continue;
        }
        let default_end = end_of_group(tokens, start + 1);
        let mut end = default_end;
        while kind_at(end) == Some(TokenKind::At) && kind_at(end + 1) == Some(TokenKind::Name) {
            end += 2;
            if kind_at(end) == Some(TokenKind::LParen) {
                end = end_of_group(tokens, end);
            }
        }
        order[start..end].rotate_left(default_end - start);
        previous_end = end;
    }
    order
}

/// The index just past one token, or past its closing bracket if it opens one.
fn end_of_group(tokens: &[Token], start: usize) -> usize {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate().skip(start) {
        depth += token.depth_change();
        if depth <= 0 {
            return index + 1;
        }
    }
    tokens.len()
}

/// Whether the tokens hold something that GraphQL forbids and the parser would let pass.
pub fn has_overlooked_error(tokens: &[Token]) -> bool {
    use TokenKind::{At, Colon, Dollar, Eq, LBracket, LParen, Name, RParen, Spread};
    if tokens[0].text == "fragment" && tokens.get(1).is_some_and(|name| name.text == "on") {
        return true;
    }
    let kind_at = |index: usize| tokens.get(index).map(|token| token.kind);
    let variables = variable_definitions(tokens);
    tokens.iter().enumerate().any(|(index, token)| match token.kind {
        LParen => kind_at(index + 1) == Some(RParen),
        Spread => tokens.get(index + 1).is_some_and(|next| next.text == "on") && kind_at(index + 2) != Some(Name),
        // A default that comes after a directive.
        Eq => index >= 2 && (kind_at(index - 1) == Some(RParen) || kind_at(index - 2) == Some(At)),
        // A variable in the directive of another variable.
        Dollar if variables.contains(&index) => {
            kind_at(index + 2) != Some(Colon) || matches!(tokens[index - 1].kind, Colon | LBracket)
        }
        _ => false,
    })
}

/// The indexes of the tokens in the brackets that declare an operation's variables.
fn variable_definitions(tokens: &[Token]) -> std::ops::Range<usize> {
    let names = tokens.iter().take_while(|token| token.kind == TokenKind::Name).count();
    let has_variables = tokens.get(names).is_some_and(|token| token.kind == TokenKind::LParen);
    if has_variables { names..end_of_group(tokens, names) } else { 0..0 }
}
