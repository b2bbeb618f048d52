//! Chooses the fields to select: enough to be useful, and never a list inside the items of a list.

use std::collections::HashMap;

use apollo_compiler::ast::{FieldDefinition, Type};
use apollo_compiler::schema::ExtendedType;

use super::login::is_token;
use super::names::{identifies, looks_secret};
use crate::graphql::Schema;

const MOST_LEAVES: usize = 12;
/// For an object that is only referred to, or is one of a union's members.
const MOST_BRIEF_LEAVES: usize = 4;
const MOST_OBJECTS: usize = 3;
const MOST_MEMBERS: usize = 8;

/// A field or an inline fragment, with what is selected in it.
pub struct Pick {
    pub head: String,
    pub within: Vec<Pick>,
}

impl Pick {
    fn leaf(name: &str) -> Self {
        Self { head: name.to_owned(), within: Vec::new() }
    }

    /// `None` if there is nothing to select.
    fn object(head: &str, within: Vec<Self>) -> Option<Self> {
        (!within.is_empty()).then(|| Self { head: head.to_owned(), within })
    }

    pub fn to_text(&self, depth: usize) -> String {
        let (indent, within) = ("  ".repeat(depth), self.within.iter().map(|pick| pick.to_text(depth + 1)));
        match within.collect::<String>().as_str() {
            "" => format!("{indent}{}\n", self.head),
            within => format!("{indent}{} {{\n{within}{indent}}}\n", self.head),
        }
    }
}

/// The dotted path to the first selected token.
pub fn token_path(picks: &[Pick]) -> Option<String> {
    picks.iter().find_map(|pick| match token_path(&pick.within) {
        Some(rest) if pick.head.starts_with("...") => Some(rest),
        Some(rest) => Some(format!("{}.{rest}", pick.head)),
        None => (pick.within.is_empty() && is_token(&pick.head)).then(|| pick.head.clone()),
    })
}

#[derive(Clone, Copy)]
pub struct Selector<'a> {
    pub schema: &'a Schema,
    /// Lets a token through.
    pub is_login: bool,
}

impl<'a> Selector<'a> {
    /// For the type of a root field. Empty if it is a scalar, or has nothing to select.
    pub fn select(self, ty: &Type) -> Vec<Pick> {
        let name = ty.inner_named_type();
        let is_wrapper = !ty.is_list() && self.field(name, "id").is_none();
        match self.connection(name) {
            Some(picks) => picks,
            None if is_wrapper && !self.is_union(name) => self.wrapper(name),
            None => self.thing(name),
        }
    }

    pub fn is_leaf(self, ty: &Type) -> bool {
        self.schema.inner().types.get(ty.inner_named_type()).is_some_and(ExtendedType::is_leaf)
    }

    /// Whether the type is a Relay connection: <https://relay.dev/graphql/connections.htm>
    pub fn is_connection(self, name: &str) -> bool {
        self.field(name, "pageInfo").is_some() && self.field(name, "nodes").or(self.field(name, "edges")).is_some()
    }

    pub fn field(self, ty: &str, name: &str) -> Option<&'a FieldDefinition> {
        self.fields(ty).find(|field| field.name == name)
    }

    fn is_union(self, name: &str) -> bool {
        self.schema.inner().get_union(name).is_some()
    }

    /// Those that are current, need no argument and hold no secret.
    fn fields(self, name: &str) -> impl Iterator<Item = &'a FieldDefinition> + use<'a> {
        let fields = match self.schema.inner().types.get(name) {
            Some(ExtendedType::Object(object)) => Some(&object.fields),
            Some(ExtendedType::Interface(interface)) => Some(&interface.fields),
            _ => None,
        };
        fields.into_iter().flat_map(|fields| fields.values()).map(|field| &***field).filter(move |field| {
            let is_secret = looks_secret(&field.name) || looks_secret(field.ty.inner_named_type());
            !field.directives.has("deprecated")
                && !field.arguments.iter().any(|argument| argument.is_required())
                && (!is_secret || self.is_login && is_token(&field.name))
        })
    }

    /// The most telling first.
    fn leaves(self, name: &str, most: usize) -> Vec<&'a FieldDefinition> {
        let mut leaves: Vec<_> = self.fields(name).filter(|field| self.is_leaf(&field.ty)).collect();
        leaves.sort_by_key(|field| (!is_token(&field.name), field.name != "id", !identifies(&field.name)));
        leaves.truncate(most);
        leaves
    }

    /// Scalars alone.
    fn flat(self, name: &str, most: usize) -> Vec<Pick> {
        let is_abstract = self.is_union(name) || self.schema.inner().get_interface(name).is_some();
        let leaves = self.leaves(name, most).into_iter().map(|field| Pick::leaf(&field.name));
        is_abstract.then(|| Pick::leaf("__typename")).into_iter().chain(leaves).collect()
    }

    /// Fields that hold objects, apart from connections, which need a page size, and ways back to the root.
    fn objects(self, name: &str) -> impl Iterator<Item = &'a FieldDefinition> {
        self.fields(name).filter(move |field| {
            let ty = field.ty.inner_named_type();
            let is_root = self.schema.inner().schema_definition.query.as_ref().is_some_and(|root| root.name == *ty);
            !self.is_leaf(&field.ty) && field.arguments.is_empty() && !self.is_connection(ty) && !is_root
        })
    }

    /// An object's scalars, and a few of each object that it refers to.
    fn thing(self, name: &str) -> Vec<Pick> {
        let within = Self { is_login: false, ..self };
        let referred = self.objects(name).filter(|field| !field.ty.is_list());
        let referred = referred
            .filter_map(|field| Pick::object(&field.name, within.flat(field.ty.inner_named_type(), MOST_BRIEF_LEAVES)));
        let mut picks = self.flat(name, MOST_LEAVES);
        picks.extend(referred.take(MOST_OBJECTS).chain(self.members(name)));
        picks
    }

    /// An object that only carries others, such as a page or a mutation's payload.
    fn wrapper(self, name: &str) -> Vec<Pick> {
        let mut carried: Vec<_> = self.objects(name).collect();
        carried.sort_by_key(|field| !is_error_list(field));
        let carried = carried.into_iter().filter_map(|field| {
            // A token on the user that a login returns is as often a reset token as the session's.
            let is_session = !field.ty.is_list() && self.field(field.ty.inner_named_type(), "id").is_none();
            let within = Self { is_login: self.is_login && is_session, ..self };
            Pick::object(&field.name, within.flat(field.ty.inner_named_type(), MOST_LEAVES))
        });
        let mut picks = self.flat(name, MOST_LEAVES);
        picks.extend(carried.take(MOST_OBJECTS));
        picks
    }

    fn members(self, name: &str) -> Vec<Pick> {
        let members = if self.is_union(name) { self.schema.possible_types(name) } else { Vec::new() };
        // Fields of one name must have one type across all members.
        let mut types = HashMap::new();
        let picks = members.into_iter().take(MOST_MEMBERS).filter_map(|member| {
            let leaves = self.leaves(member, MOST_BRIEF_LEAVES).into_iter();
            let leaves = leaves.filter(|field| **types.entry(&field.name).or_insert(&field.ty) == field.ty);
            Pick::object(&format!("... on {member}"), leaves.map(|field| Pick::leaf(&field.name)).collect())
        });
        picks.collect()
    }

    fn connection(self, name: &str) -> Option<Vec<Pick>> {
        let inside = |ty: &str, field: &str| Some(self.field(ty, field)?.ty.inner_named_type());
        let page_info = Pick::object("pageInfo", self.flat(inside(name, "pageInfo")?, MOST_LEAVES));
        let items = match inside(name, "nodes") {
            Some(node) => Pick::object("nodes", self.thing(node))?,
            None => {
                let node = Pick::object("node", self.thing(inside(inside(name, "edges")?, "node")?))?;
                Pick::object("edges", vec![node])?
            }
        };
        let count = self.field(name, "totalCount").map(|field| Pick::leaf(&field.name));
        Some(count.into_iter().chain(page_info).chain([items]).collect())
    }
}

/// Whether this is where a payload returns errors as data.
pub fn is_error_list(field: &FieldDefinition) -> bool {
    field.ty.is_list() && ["errors", "userErrors"].contains(&field.name.as_str())
}
