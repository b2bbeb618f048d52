//! What a stored definition declares and uses, read by async-graphql-parser without a schema.

use apollo_compiler::Name;
use apollo_compiler::ast::Type;
use apollo_parser::TokenKind;
use async_graphql_parser::types::{self, BaseType, OperationType, Selection, SelectionSet};
use async_graphql_parser::{Pos, Positioned};

use crate::graphql::Kind;
use crate::graphql::syntax::{Links, Role, Spread, Token, minify};

#[derive(Debug, Default)]
pub struct Outline {
    pub name: Option<String>,
    /// `None` for a fragment.
    pub kind: Option<Kind>,
    pub variables: Vec<(String, Type)>,
    pub links: Links,
    first_line: usize,
}

impl Outline {
    pub fn read<'a>(tokens: impl Iterator<Item = Token<'a>>, first_line: usize) -> Result<Self, String> {
        let document =
            async_graphql_parser::parse_query(skeleton(tokens, first_line)).map_err(|error| error.to_string())?;
        let mut outline = Self { first_line, ..Self::default() };
        if let Some((name, fragment)) = document.fragments.iter().next() {
            outline.name = Some(name.to_string());
            outline.note_selections(&fragment.node.selection_set.node, 1);
        } else if let Some((name, operation)) = document.operations.iter().next() {
            let operation = &operation.node;
            outline.name = name.map(ToString::to_string);
            outline.kind = Some(match operation.ty {
                OperationType::Query => Kind::Query,
                OperationType::Mutation => Kind::Mutation,
                OperationType::Subscription => Kind::Subscription,
            });
            for Positioned { node, .. } in &operation.variable_definitions {
                outline.variables.push((node.name.node.to_string(), convert(&node.var_type.node)));
            }
            outline.note_selections(&operation.selection_set.node, 1);
        }
        Ok(outline)
    }

    fn note_selections(&mut self, set: &SelectionSet, nesting: usize) {
        for Positioned { node: selection, pos } in &set.items {
            self.links.nesting = self.links.nesting.max(nesting);
            match selection {
                Selection::Field(field) => {
                    self.note_selections(&field.node.selection_set.node, nesting + 1);
                }
                Selection::InlineFragment(inline) => {
                    self.note_selections(&inline.node.selection_set.node, nesting + 1);
                }
                Selection::FragmentSpread(spread) => self.links.spreads.push(Spread {
                    name: Name::new_unchecked(&spread.node.fragment_name.node),
                    nesting,
                    position: (self.line(*pos), 1),
                }),
            }
        }
    }

    fn line(&self, pos: Pos) -> usize {
        self.first_line + pos.line - 1
    }
}

/// The definition without the valid GraphQL that async-graphql-parser refuses or misreads:
/// comments, spaces in types, directives on variables and literals, which all become `0`.
/// Spreads stay on their lines.
fn skeleton<'a>(tokens: impl Iterator<Item = Token<'a>>, first_line: usize) -> String {
    let mut kept = Vec::new();
    let mut line = first_line;
    for token in tokens.filter(|token| token.role != Role::VariableDirective) {
        while token.kind == TokenKind::Spread && line < token.position.0 {
            kept.push(Token { text: "\n", ..token });
            line += 1;
        }
        kept.push(if token.role == Role::Literal { Token { text: "0", ..token } } else { token });
    }
    let mut text = String::new();
    minify(kept, &mut text, |_, _| {});
    // It also refuses a document that has no operation.
    if text.starts_with("fragment") {
        text.push_str("{a}");
    }
    text
}

fn convert(ty: &types::Type) -> Type {
    let nullable = match &ty.base {
        BaseType::Named(name) => Type::Named(Name::new_unchecked(name)),
        BaseType::List(item) => convert(item).list(),
    };
    if ty.nullable { nullable } else { nullable.non_null() }
}
