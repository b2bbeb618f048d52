//! Literal values.

use apollo_compiler::ast::{FloatValue, IntValue, Value};
use apollo_compiler::{Name, Node};
use apollo_parser::TokenKind;
use serde_json::Value as Json;
use smallvec::SmallVec;

use super::parser::{Parsed, Parser};
use super::tokens::tokenize;
use super::{Token, strings};

#[derive(Clone, Copy, PartialEq)]
pub enum Variables {
    Allowed,
    Refused,
}

impl Parser<'_> {
    pub fn named_value(&mut self, variables: Variables) -> Parsed<(Name, Node<Value>)> {
        let name = self.name()?;
        self.expect(TokenKind::Colon, "`:`")?;
        Ok((name, self.value(variables)?))
    }

    pub fn value(&mut self, variables: Variables) -> Parsed<Node<Value>> {
        if let Some(value) = literal(self.peek()) {
            self.next += 1;
            return Ok(Node::new(value));
        }
        let value = match self.peek().kind {
            TokenKind::Dollar if variables == Variables::Allowed => {
                self.next += 1;
                Value::Variable(self.name()?)
            }
            TokenKind::LBracket => Value::List(self.until(TokenKind::RBracket, |parser| parser.value(variables))?),
            TokenKind::LCurly => self.object(variables)?,
            _ => return Err(self.expected("a value")),
        };
        Ok(Node::new(value))
    }

    fn object(&mut self, variables: Variables) -> Parsed<Value> {
        let mut keys = SmallVec::<[_; 8]>::new();
        let fields = self.until(TokenKind::RCurly, |parser| {
            keys.push((parser.peek().text, parser.peek().position));
            parser.named_value(variables)
        })?;
        keys.sort_unstable();
        if let Some(&[_, (key, position)]) = keys.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            self.repeated_key.get_or_insert((Name::new_unchecked(key), position));
        }
        Ok(Value::Object(fields))
    }

    fn until<T>(&mut self, close: TokenKind, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.next += 1;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
        }
        Ok(items)
    }
}

/// The value of a token that is a number, a string, a boolean, null or an enum value.
pub fn literal(token: Token) -> Option<Value> {
    Some(match token.kind {
        TokenKind::Int => Value::Int(IntValue::new_parsed(token.text)),
        TokenKind::Float => Value::Float(FloatValue::new_parsed(token.text)),
        TokenKind::StringValue => Value::String(strings::decode(token.text)),
        TokenKind::Name => match token.text {
            "null" => Value::Null,
            "true" => Value::Boolean(true),
            "false" => Value::Boolean(false),
            name => Value::Enum(Name::new_unchecked(name)),
        },
        _ => return None,
    })
}

/// Reads a text that is one value with no variables.
pub fn parse_constant(text: &str) -> Option<Node<Value>> {
    let mut parser = Parser::new(tokenize(text, usize::MAX).ok()?);
    let value = parser.value(Variables::Refused).ok()?;
    parser.is_at(TokenKind::Eof).then_some(value)
}

/// A constant as a caller would send it in a variable.
pub fn to_json(value: &Value) -> Json {
    let number = |text: &str| text.parse().map_or(Json::Null, Json::Number);
    match value {
        Value::Null | Value::Variable(_) => Json::Null,
        Value::Boolean(flag) => Json::Bool(*flag),
        Value::Int(int) => number(int.as_str()),
        Value::Float(float) => number(float.as_str()),
        Value::String(text) => text.as_str().into(),
        Value::Enum(name) => name.as_str().into(),
        Value::List(items) => items.iter().map(|item| to_json(item)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, item)| (name.as_str(), to_json(item))).collect(),
    }
}
