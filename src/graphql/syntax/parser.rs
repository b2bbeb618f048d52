//! The grammar of operations and fragments: <https://spec.graphql.org/September2025/#sec-Document>

use apollo_compiler::ast::{self, OperationType, Selection, Type};
use apollo_compiler::{Name, Node};
use apollo_parser::TokenKind::{self, *};

use super::values::Variables;
use super::{Definition, Fault, Links, Position, SyntaxError, Token};
use crate::graphql::clipped;

pub type Parsed<T> = Result<T, SyntaxError>;

pub struct Parser<'a> {
    pub tokens: Vec<Token<'a>>,
    /// Never passes the final `Eof`.
    pub next: usize,
    pub repeated_key: Option<(Name, Position)>,
    links: Links,
}

impl<'a> Parser<'a> {
    pub fn new(tokens: Vec<Token<'a>>) -> Self {
        Self { tokens, next: 0, repeated_key: None, links: Links::default() }
    }

    pub fn definition(&mut self) -> Parsed<Definition> {
        self.links = Links::default();
        self.repeated_key = None;
        self.skip_description();
        let start = self.next;
        let position = self.peek().position;
        let ast = if self.eat_word("fragment") {
            ast::Definition::FragmentDefinition(Node::new(self.fragment()?))
        } else {
            ast::Definition::OperationDefinition(Node::new(self.operation()?))
        };
        let links = std::mem::take(&mut self.links);
        Ok(Definition { ast, position, links, repeated_key: self.repeated_key.take(), span: start..self.next })
    }

    fn skip_description(&mut self) {
        if self.is_at(StringValue) {
            self.tokens[self.next].is_description = true;
            self.next += 1;
        }
    }

    fn operation(&mut self) -> Parsed<ast::OperationDefinition> {
        let operation_type = match self.peek().text {
            "query" | "{" => OperationType::Query,
            "mutation" => OperationType::Mutation,
            "subscription" => OperationType::Subscription,
            _ => return Err(self.expected("an operation or a fragment")),
        };
        self.eat(TokenKind::Name);
        Ok(ast::OperationDefinition {
            operation_type,
            name: self.is_at(TokenKind::Name).then(|| self.name()).transpose()?,
            variables: self.one_or_more(LParen, RParen, Self::variable)?,
            directives: self.directives(Variables::Allowed)?,
            selection_set: self.selection_set(1)?,
        })
    }

    fn fragment(&mut self) -> Parsed<ast::FragmentDefinition> {
        if self.peek().text == "on" {
            return Err(self.expected("the fragment's name"));
        }
        let name = self.name()?;
        if !self.eat_word("on") {
            return Err(self.expected("`on`"));
        }
        Ok(ast::FragmentDefinition {
            name,
            type_condition: self.name()?,
            directives: self.directives(Variables::Allowed)?,
            selection_set: self.selection_set(1)?,
        })
    }

    fn variable(&mut self) -> Parsed<Node<ast::VariableDefinition>> {
        self.skip_description();
        self.expect(Dollar, "a variable")?;
        let name = self.name()?;
        self.expect(Colon, "`:`")?;
        let ty = Node::new(self.ty()?);
        let default_value = self.eat(Eq).then(|| self.value(Variables::Refused)).transpose()?;
        let directives = self.directives(Variables::Refused)?;
        Ok(Node::new(ast::VariableDefinition { name, ty, default_value, directives }))
    }

    fn ty(&mut self) -> Parsed<Type> {
        let ty = if self.eat(LBracket) {
            let item = self.ty()?;
            self.expect(RBracket, "`]`")?;
            item.list()
        } else {
            Type::Named(self.name()?)
        };
        Ok(if self.eat(Bang) { ty.non_null() } else { ty })
    }

    fn selection_set(&mut self, nesting: usize) -> Parsed<Vec<Selection>> {
        if !self.is_at(LCurly) {
            return Err(self.expected("`{`"));
        }
        self.links.nesting = self.links.nesting.max(nesting);
        self.one_or_more(LCurly, RCurly, |parser| match parser.peek().kind {
            Spread => parser.spread(nesting),
            TokenKind::Name => parser.field(nesting),
            _ => Err(parser.expected("a field")),
        })
    }

    fn field(&mut self, nesting: usize) -> Parsed<Selection> {
        let first = self.name()?;
        let (alias, name) = if self.eat(Colon) { (Some(first), self.name()?) } else { (None, first) };
        Ok(Selection::Field(Node::new(ast::Field {
            alias,
            name,
            arguments: self.arguments(Variables::Allowed)?,
            directives: self.directives(Variables::Allowed)?,
            selection_set: if self.is_at(LCurly) { self.selection_set(nesting + 1)? } else { Vec::new() },
        })))
    }

    fn spread(&mut self, nesting: usize) -> Parsed<Selection> {
        let position = self.peek().position;
        self.next += 1;
        let type_condition = self.eat_word("on").then(|| self.name()).transpose()?;
        if type_condition.is_none() && self.is_at(TokenKind::Name) {
            let name = self.name()?;
            self.links.spreads.push(super::Spread { name: name.clone(), nesting, position });
            return Ok(Selection::FragmentSpread(Node::new(ast::FragmentSpread {
                fragment_name: name,
                directives: self.directives(Variables::Allowed)?,
            })));
        }
        Ok(Selection::InlineFragment(Node::new(ast::InlineFragment {
            type_condition,
            directives: self.directives(Variables::Allowed)?,
            selection_set: self.selection_set(nesting + 1)?,
        })))
    }

    fn directives(&mut self, variables: Variables) -> Parsed<ast::DirectiveList> {
        let mut directives = ast::DirectiveList::new();
        while self.eat(At) {
            directives.push(ast::Directive { name: self.name()?, arguments: self.arguments(variables)? });
        }
        Ok(directives)
    }

    fn arguments(&mut self, variables: Variables) -> Parsed<Vec<Node<ast::Argument>>> {
        self.one_or_more(LParen, RParen, |parser| {
            let (name, value) = parser.named_value(variables)?;
            Ok(Node::new(ast::Argument { name, value }))
        })
    }

    /// The items between two brackets, or none if the opening one is not next.
    fn one_or_more<T>(
        &mut self,
        open: TokenKind,
        close: TokenKind,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        if self.eat(open) {
            while items.is_empty() || !self.eat(close) {
                items.push(item(self)?);
            }
        }
        Ok(items)
    }

    pub fn name(&mut self) -> Parsed<Name> {
        let text = self.peek().text;
        self.expect(TokenKind::Name, "a name")?;
        Ok(Name::new_unchecked(text))
    }

    pub fn peek(&self) -> Token<'a> {
        self.tokens[self.next]
    }

    pub fn is_at(&self, kind: TokenKind) -> bool {
        self.peek().kind == kind
    }

    /// Moves past the next token, which must not be `Eof`, and gives its text.
    pub fn take(&mut self) -> &'a str {
        let text = self.peek().text;
        self.next += 1;
        text
    }

    pub fn eat(&mut self, kind: TokenKind) -> bool {
        let found = self.is_at(kind);
        // Not `+= usize::from(found)`: optimised builds of Rust 1.95.0 lose that addition.
        if found {
            self.next += 1;
        }
        found
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek().text == word && self.eat(TokenKind::Name)
    }

    pub fn expect(&mut self, kind: TokenKind, what: &str) -> Parsed<()> {
        if self.eat(kind) { Ok(()) } else { Err(self.expected(what)) }
    }

    pub fn expected(&self, what: &str) -> SyntaxError {
        let token = self.peek();
        let found = match token.kind {
            Eof => "the end of the text".to_owned(),
            StringValue => "a string".to_owned(),
            _ => format!("`{}`", clipped(token.text, 40)),
        };
        SyntaxError {
            fault: Fault::Malformed,
            message: format!("expected {what}, found {found}"),
            position: token.position,
        }
    }
}
