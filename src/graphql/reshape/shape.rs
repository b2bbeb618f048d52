//! The plan for one value of a reply.

use apollo_compiler::collections::IndexMap;

use super::{ReshapeError, ReshapeOptions};
use crate::graphql::outline::{FoundField, Outline, TypedSet};

/// Fragments written out can be exponentially many, so a plan has a limit.
pub(super) const MAX_FIELDS: usize = 20_000;

/// A list has the shape of its items, however deep it is.
#[derive(Debug)]
pub enum Shape {
    /// A scalar, or a part of the reply that the plan need not look into.
    Opaque,
    Object(ObjectShape),
    /// A connection, which becomes an array of its items.
    Connection(Box<Items>),
}

#[derive(Debug)]
pub struct ObjectShape {
    /// By response key.
    pub(super) members: IndexMap<String, Shape>,
    /// The indexes of the members whose values change.
    pub(super) changed: Vec<usize>,
    /// The keys of the fields that the gateway added.
    pub(super) hidden: Vec<String>,
}

/// Where the items of a connection or of a list are.
#[derive(Debug)]
pub struct Items {
    /// The key of `edges`, `nodes` or the like. `None` if the value is itself the list.
    pub list_key: Option<String>,
    /// The key of `node`, if the list holds edges that are unwrapped.
    pub node_key: Option<String>,
    pub item: Shape,
}

impl Shape {
    pub fn is_changed(&self) -> bool {
        match self {
            Self::Opaque => false,
            Self::Object(object) => !object.changed.is_empty() || !object.hidden.is_empty(),
            Self::Connection(_) => true,
        }
    }

    /// The shape of one member of an object.
    pub fn member(&self, key: &str) -> &Self {
        match self {
            Self::Object(object) => object.members.get(key).unwrap_or(&Self::Opaque),
            _ => &Self::Opaque,
        }
    }
}

impl Items {
    /// The response keys from the connection to an item.
    pub(super) fn keys(&self) -> impl Iterator<Item = &String> {
        self.list_key.iter().chain(&self.node_key)
    }
}

/// One response key of an object, with every place where it is written.
pub(super) struct Member<'a> {
    pub key: &'a str,
    pub occurrences: Vec<FoundField<'a>>,
}

impl<'a> Member<'a> {
    pub fn all_in(outline: &'a Outline, sets: &[TypedSet<'a>]) -> Vec<Self> {
        let mut by_key = IndexMap::<&str, Vec<FoundField>>::default();
        for found in outline.fields_in(sets) {
            by_key.entry(found.key()).or_default().push(found);
        }
        by_key.into_iter().map(|(key, occurrences)| Self { key, occurrences }).collect()
    }

    /// The field's name in the schema, which an alias does not change.
    pub fn name(&self) -> &'a str {
        &self.occurrences[0].field.name
    }

    pub fn inner_sets(&self) -> Vec<TypedSet<'a>> {
        self.occurrences.iter().map(|found| found.inner_set(None)).collect()
    }

    pub fn is_total_count(&self) -> bool {
        self.name() == "totalCount" || self.key == "totalCount"
    }

    /// Whether it is a connection's `nodes`, or its `edges` with a `node` in them.
    pub fn holds_relay_items(&self, outline: &'a Outline) -> bool {
        let has_node = || Self::all_in(outline, &self.inner_sets()).iter().any(|inner| inner.name() == "node");
        self.occurrences[0].field.arguments.is_empty()
            && (self.name() == "nodes" || self.name() == "edges" && has_node())
    }

    /// Whether it only serves to page through a connection, and says nothing about the items.
    pub fn is_for_paging(&self, outline: &'a Outline) -> bool {
        match self.name() {
            "pageInfo" | "__typename" => true,
            "edges" => Self::all_in(outline, &self.inner_sets()).iter().all(Self::is_edge_metadata),
            _ => self.is_total_count(),
        }
    }

    fn is_edge_metadata(&self) -> bool {
        matches!(self.name(), "cursor" | "__typename")
    }
}

pub(super) struct ShapeBuilder<'a> {
    outline: &'a Outline,
    added: &'a [Vec<String>],
    options: ReshapeOptions,
    fields_left: usize,
}

impl<'a> ShapeBuilder<'a> {
    /// `added` are the paths of the fields that the gateway added, which `outline` does not have.
    pub fn new(outline: &'a Outline, added: &'a [Vec<String>], options: ReshapeOptions) -> Self {
        Self { outline, added, options, fields_left: MAX_FIELDS }
    }

    /// The shape of the value at `path`, in which `sets` are selected.
    pub fn shape(&mut self, sets: &[TypedSet<'a>], path: &[String]) -> Result<Shape, ReshapeError> {
        let holds_added_field = self.added.iter().any(|added| added.starts_with(path));
        let must_look_inside = self.options.flatten || self.options.fields || holds_added_field;
        if !must_look_inside || sets.iter().all(|set| set.selections.is_empty()) {
            return Ok(Shape::Opaque);
        }
        let members = Member::all_in(self.outline, sets);
        self.fields_left = self.fields_left.checked_sub(members.len()).ok_or(ReshapeError::TooManyFields)?;
        // `data` itself is no connection, although many schemas have a root field called `nodes`.
        if self.options.flatten
            && !path.is_empty()
            && let Some(list) = self.only_list_of_connection(&members)
        {
            return Ok(Shape::Connection(Box::new(self.items(list, path)?)));
        }
        let mut shapes = IndexMap::default();
        for member in &members {
            shapes.insert(member.key.to_owned(), self.member(member, path)?);
        }
        let changed = (0..shapes.len()).filter(|index| shapes[*index].is_changed()).collect();
        let added_here = self.added.iter().filter_map(|added| added.split_last().filter(|(_, parent)| *parent == path));
        Ok(Shape::Object(ObjectShape {
            members: shapes,
            changed,
            hidden: added_here.map(|(key, _)| key.clone()).collect(),
        }))
    }

    pub fn member(&mut self, member: &Member<'a>, parent_path: &[String]) -> Result<Shape, ReshapeError> {
        self.shape(&member.inner_sets(), &extended(parent_path, member.key))
    }

    /// The items in `list`, which is a member of the connection at `path`. An edge that has fields of its own, such
    /// as a member's role, stays whole.
    pub fn items(&mut self, list: &Member<'a>, path: &[String]) -> Result<Items, ReshapeError> {
        let list_key = Some(list.key.to_owned());
        let mut in_edges = Member::all_in(self.outline, &list.inner_sets());
        in_edges.retain(|member| !member.is_edge_metadata());
        match in_edges.as_slice() {
            [node] if list.name() == "edges" && node.name() == "node" => {
                let item = self.member(node, &extended(path, list.key))?;
                Ok(Items { list_key, node_key: Some(node.key.to_owned()), item })
            }
            _ => Ok(Items { list_key, node_key: None, item: self.member(list, path)? }),
        }
    }

    /// The member with the items, if the object is a connection and has nothing else but what serves paging.
    fn only_list_of_connection<'m>(&self, members: &'m [Member<'a>]) -> Option<&'m Member<'a>> {
        let content: Vec<_> = members.iter().filter(|member| !member.is_for_paging(self.outline)).collect();
        match content[..] {
            [list] if list.holds_relay_items(self.outline) => Some(list),
            _ => None,
        }
    }
}

pub(super) fn extended(path: &[String], key: &str) -> Vec<String> {
    [path, &[key.to_owned()]].concat()
}
