//! Parses a stored operation or fragment with async-graphql-parser.
//!
//! The result is put in apollo's AST, which validation and the API reference work on.

use apollo_compiler::ast::{self, Type};
use apollo_compiler::{Name, Node};
use async_graphql_parser::Positioned;
use async_graphql_parser::types::{self as parsed, BaseType};
use async_graphql_value::Value as ParsedValue;

use super::normalise::{has_overlooked_error, normalised};
use crate::graphql::syntax::{Links, Spread, Token, literal};

pub struct ParsedDefinition {
    pub ast: ast::Definition,
    pub links: Links,
}

/// `None` if the tokens are not one valid definition. The token pass has bounded their nesting.
pub fn parse_definition(tokens: &[Token]) -> Option<ParsedDefinition> {
    if tokens.is_empty() || has_overlooked_error(tokens) {
        return None;
    }
    let document = async_graphql_parser::parse_query(normalised(tokens)).ok()?;
    let mut converter = Converter { tokens, links: Links::default() };
    let ast = match document.fragments.iter().next() {
        Some((name, fragment)) => {
            ast::Definition::FragmentDefinition(Node::new(converter.fragment(name, &fragment.node)?))
        }
        None => {
            let (name, operation) = document.operations.iter().next()?;
            let operation = converter.operation(name.map(|name| name.as_str()), &operation.node)?;
            ast::Definition::OperationDefinition(Node::new(operation))
        }
    };
    Some(ParsedDefinition { ast, links: converter.links })
}

/// Puts the names and literals back in place of the indexes that the parser was given.
struct Converter<'a> {
    tokens: &'a [Token<'a>],
    links: Links,
}

impl<'a> Converter<'a> {
    fn token(&self, placeholder: &str) -> Option<Token<'a>> {
        let index: usize = placeholder.trim_start_matches('_').parse().ok()?;
        self.tokens.get(index).copied()
    }

    fn name(&self, placeholder: &str) -> Option<Name> {
        Some(Name::new_unchecked(self.token(placeholder)?.text))
    }

    fn optional_name(&self, placeholder: Option<&str>) -> Option<Option<Name>> {
        placeholder.map_or(Some(None), |placeholder| self.name(placeholder).map(Some))
    }

    fn operation(
        &mut self,
        name: Option<&str>,
        operation: &parsed::OperationDefinition,
    ) -> Option<ast::OperationDefinition> {
        let variables = operation.variable_definitions.iter().map(|variable| self.variable(&variable.node));
        Some(ast::OperationDefinition {
            operation_type: match operation.ty {
                parsed::OperationType::Query => ast::OperationType::Query,
                parsed::OperationType::Mutation => ast::OperationType::Mutation,
                parsed::OperationType::Subscription => ast::OperationType::Subscription,
            },
            name: self.optional_name(name)?,
            variables: variables.collect::<Option<_>>()?,
            directives: self.directives(&operation.directives)?,
            selection_set: self.selection_set(&operation.selection_set.node, 1)?,
        })
    }

    fn fragment(&mut self, name: &str, fragment: &parsed::FragmentDefinition) -> Option<ast::FragmentDefinition> {
        Some(ast::FragmentDefinition {
            name: self.name(name)?,
            type_condition: self.name(&fragment.type_condition.node.on.node)?,
            directives: self.directives(&fragment.directives)?,
            selection_set: self.selection_set(&fragment.selection_set.node, 1)?,
        })
    }

    fn variable(&self, variable: &parsed::VariableDefinition) -> Option<Node<ast::VariableDefinition>> {
        let default_value = match &variable.default_value {
            Some(default) => Some(self.value(&default.node.clone().into_value())?),
            None => None,
        };
        Some(Node::new(ast::VariableDefinition {
            name: self.name(&variable.name.node)?,
            ty: Node::new(self.type_reference(&variable.var_type.node)?),
            default_value,
            directives: self.directives(&variable.directives)?,
        }))
    }

    fn type_reference(&self, ty: &parsed::Type) -> Option<Type> {
        let nullable = match &ty.base {
            BaseType::Named(name) => Type::Named(self.name(name)?),
            BaseType::List(item) => self.type_reference(item)?.list(),
        };
        Some(if ty.nullable { nullable } else { nullable.non_null() })
    }

    fn selection_set(&mut self, set: &parsed::SelectionSet, nesting: usize) -> Option<Vec<ast::Selection>> {
        set.items.iter().map(|selection| self.selection(&selection.node, nesting)).collect()
    }

    fn selection(&mut self, selection: &parsed::Selection, nesting: usize) -> Option<ast::Selection> {
        self.links.nesting = self.links.nesting.max(nesting);
        let directives = self.directives(selection.directives())?;
        Some(match selection {
            parsed::Selection::Field(Positioned { node: field, .. }) => ast::Selection::Field(Node::new(ast::Field {
                alias: self.optional_name(field.alias.as_ref().map(|alias| alias.node.as_str()))?,
                name: self.name(&field.name.node)?,
                arguments: self.arguments(&field.arguments)?,
                directives,
                selection_set: self.selection_set(&field.selection_set.node, nesting + 1)?,
            })),
            parsed::Selection::InlineFragment(Positioned { node: inline, .. }) => {
                let condition = inline.type_condition.as_ref().map(|condition| condition.node.on.node.as_str());
                ast::Selection::InlineFragment(Node::new(ast::InlineFragment {
                    type_condition: self.optional_name(condition)?,
                    directives,
                    selection_set: self.selection_set(&inline.selection_set.node, nesting + 1)?,
                }))
            }
            parsed::Selection::FragmentSpread(Positioned { node: spread, .. }) => {
                let token = self.token(&spread.fragment_name.node)?;
                let name = Name::new_unchecked(token.text);
                self.links.spreads.push(Spread { name: name.clone(), nesting, position: token.position });
                ast::Selection::FragmentSpread(Node::new(ast::FragmentSpread { fragment_name: name, directives }))
            }
        })
    }

    fn directives(&self, directives: &[Positioned<parsed::Directive>]) -> Option<ast::DirectiveList> {
        let convert = |Positioned { node: directive, .. }: &Positioned<parsed::Directive>| {
            let name = self.name(&directive.name.node)?;
            Some(ast::Directive { name, arguments: self.arguments(&directive.arguments)? })
        };
        directives.iter().map(convert).collect()
    }

    fn arguments(
        &self,
        arguments: &[(Positioned<async_graphql_value::Name>, Positioned<ParsedValue>)],
    ) -> Option<Vec<Node<ast::Argument>>> {
        let mut converted = Vec::with_capacity(arguments.len());
        for (name, value) in arguments {
            converted.push(Node::new(ast::Argument { name: self.name(&name.node)?, value: self.value(&value.node)? }));
        }
        Some(converted)
    }

    fn value(&self, value: &ParsedValue) -> Option<Node<ast::Value>> {
        let value = match value {
            ParsedValue::Variable(name) => ast::Value::Variable(self.name(name)?),
            ParsedValue::Enum(placeholder) => literal(self.token(placeholder)?)?,
            ParsedValue::Number(placeholder) => literal(self.token(&placeholder.to_string())?)?,
            ParsedValue::List(items) => {
                ast::Value::List(items.iter().map(|item| self.value(item)).collect::<Option<_>>()?)
            }
            ParsedValue::Object(fields) => {
                let fields = fields.iter().map(|(name, item)| self.name(name).zip(self.value(item)));
                ast::Value::Object(fields.collect::<Option<_>>()?)
            }
            _ => return None,
        };
        Some(Node::new(value))
    }
}
