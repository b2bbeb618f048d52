//! A list as `{"items": [...], "next": ...}`.

use apollo_compiler::collections::IndexMap;
use smallvec::SmallVec;

use super::paging::{ListArguments, Paging, whole_number};
use super::shape::{Items, Member, Shape, ShapeBuilder, extended};
use super::{ReshapeError, ReshapeOptions, write};
use crate::graphql::outline::{FoundField, Outline};
use crate::graphql::rewrite::without_indexes;
use crate::graphql::{RawVariables, Rewrite, Schema, is_index};
use crate::json::{self, Reader};

/// What an object that is no Relay connection usually calls its list.
const LIST_NAMES: [&str; 2] = ["items", "results"];
/// For each way to page by cursor: the argument, and the fields of `pageInfo` that lead on.
const CURSOR_DIRECTIONS: [[&str; 3]; 2] =
    [["after", "hasNextPage", "endCursor"], ["before", "hasPreviousPage", "startCursor"]];

#[derive(Debug)]
pub struct Page {
    pub items: Items,
    /// The response key of the count that becomes `total`.
    pub total_key: Option<String>,
    /// The connection's other members, such as a search's facets. They stay beside `items`.
    pub others: IndexMap<String, Shape>,
    paging: Paging,
}

/// The members of a connection in one reply, apart from its items.
type Found<'j> = SmallVec<[(SmallVec<[u8; 24]>, &'j [u8]); 4]>;

impl Page {
    pub(super) fn new(
        rewrite: &mut Rewrite,
        select: &[String],
        options: ReshapeOptions,
        schema: Option<&Schema>,
    ) -> Result<Self, ReshapeError> {
        let path = without_indexes(select);
        let outline = rewrite.written().clone();
        let field = *outline.fields_at(&path, schema).first().ok_or(ReshapeError::NoSelect)?;
        let mut members = Member::all_in(&outline, &outline.sets_at(&path, schema));
        let arguments = ListArguments::new(field, &outline.operation);

        let is_list = field.definition(schema).map(|definition| {
            let indexes = select.iter().rev().take_while(|segment| is_index(segment));
            indexes.fold(&definition.ty, |ty, _| ty.item_type()).is_list()
        });
        let list_index = match is_list {
            Some(true) => None,
            Some(false) => Some(list_in_object(&outline, &members, schema).ok_or_else(|| no_items(field))?),
            None => guess_list_in_object(&outline, &members, &arguments),
        };
        let list = list_index.map(|index| members.remove(index));
        if list.is_none() {
            members.clear();
        }

        let can_have_cursor = list.as_ref().is_some_and(|list| is_usual_list(&outline, list));
        let by_cursor = can_have_cursor.then(|| paging_by_cursor(rewrite, &path, &arguments, schema)).flatten();
        let paging = by_cursor.or_else(|| {
            let has_more = selected_has_next_page(&outline, &members);
            Some(Paging::Offset { offset: arguments.offset()?, size: arguments.size(schema), has_more })
        });
        let paging = paging.ok_or_else(|| ReshapeError::NoPagingVariable { field: field.key().to_owned() })?;

        let total =
            members.iter().find(|member| member.key == "total").or(members.iter().find(|one| one.is_total_count()));
        let total_key = total.map(|member| member.key.to_owned());
        members.retain(|member| !member.is_for_paging(&outline) && member.key != "total");
        for key in members.iter().map(|member| member.key).chain(total_key.as_deref()) {
            rewrite.keep(&extended(&path, key));
        }
        if let Paging::Offset { has_more: Some(keys), .. } = &paging {
            rewrite.keep(&[path.as_slice(), keys].concat());
        }

        let mut builder = ShapeBuilder::new(&outline, rewrite.added(), options);
        let items = match &list {
            Some(list) => builder.items(list, &path)?,
            None => {
                Items { list_key: None, node_key: None, item: builder.shape(&outline.sets_at(&path, None), &path)? }
            }
        };
        let mut others = IndexMap::default();
        for member in &members {
            if matches!(member.key, "items" | "next") {
                return Err(ReshapeError::ReservedKey { key: member.key.to_owned() });
            }
            others.insert(member.key.to_owned(), builder.member(member, &path)?);
        }
        Ok(Self { items, total_key, others, paging })
    }

    /// The variable that a caller sets to `next` to get the next page.
    pub fn variable(&self) -> &str {
        match &self.paging {
            Paging::Cursor { variable, .. } => variable,
            Paging::Offset { offset, .. } => offset.variable.as_deref().unwrap_or_default(),
        }
    }

    /// Writes the page, and gives its `next`. The outer `None` is for a reply that has another shape than planned.
    pub(super) fn write(
        &self,
        reader: &mut Reader,
        variables: RawVariables,
        out: &mut Vec<u8>,
    ) -> Option<Option<String>> {
        let mut found = Found::new();
        out.extend_from_slice(br#"{"items":"#);
        let count = match (reader.peek()?, &self.items.list_key) {
            (b'[', None) => write::array_of_items(&self.items, reader, out)?,
            (b'{', Some(_)) => write::connection(&self.items, reader, out, |key, json| found.push((key.into(), json)))?,
            _ => return None,
        };
        let total = self.total_key.as_ref().and_then(|key| member(&found, key));
        let next = self.next(&found, count, total, variables);

        let mut end = String::from(r#","next":"#);
        match &next {
            Some(next) => json::push_string(next, &mut end),
            None => end.push_str("null"),
        }
        if let Some(total) = total {
            end.extend([r#","total":"#, total]);
        }
        out.extend_from_slice(end.as_bytes());
        for (key, shape) in &self.others {
            if let Some(json) = member(&found, key) {
                out.extend_from_slice(format!(r#","{key}":"#).as_bytes());
                write::value(shape, &mut Reader::new(json.as_bytes()), out)?;
            }
        }
        out.push(b'}');
        Some(next)
    }

    fn next(&self, found: &Found, count: u64, total: Option<&str>, variables: RawVariables) -> Option<String> {
        let at = |path: &[String]| json::at(member(found, &path[0])?, &path[1..]);
        match &self.paging {
            Paging::Cursor { has_more, cursor, .. } => {
                let cursor = at(cursor).filter(|_| at(has_more) == Some("true"))?;
                // A custom scalar may make a cursor a number.
                Some(json::string(cursor).map_or_else(|| cursor.to_owned(), String::from))
            }
            Paging::Offset { offset, size, has_more } => {
                let end = offset.read(variables).unwrap_or(0).saturating_add(count);
                let has_more = if let Some(flag) = has_more.as_deref().and_then(at) {
                    flag == "true"
                } else if let Some(total) = total.and_then(whole_number) {
                    end < total
                } else {
                    size.read(variables).is_none_or(|size| count >= size)
                };
                // An empty page would lead back to itself.
                (has_more && count > 0).then(|| end.to_string())
            }
        }
    }
}

fn member<'j>(found: &Found<'j>, key: &str) -> Option<&'j str> {
    let (_, json) = found.iter().find(|(name, _)| name.as_slice() == key.as_bytes())?;
    str::from_utf8(json).ok()
}

fn no_items(field: FoundField) -> ReshapeError {
    ReshapeError::NoItems { field: field.key().to_owned() }
}

fn is_usual_list<'a>(outline: &'a Outline, member: &Member<'a>) -> bool {
    member.holds_relay_items(outline) || LIST_NAMES.contains(&member.name())
}

/// The index of the member with the items: one with a usual name, or else the only list.
fn list_in_object<'a>(outline: &'a Outline, members: &[Member<'a>], schema: Option<&'a Schema>) -> Option<usize> {
    let is_list =
        |member: &Member<'a>| member.occurrences[0].definition(schema).is_some_and(|field| field.ty.is_list());
    let lists: Vec<usize> = (0..members.len())
        .filter(|index| is_list(&members[*index]) && !members[*index].is_for_paging(outline))
        .collect();
    let only = (lists.len() == 1).then(|| lists[0]);
    lists.into_iter().find(|index| is_usual_list(outline, &members[*index])).or(only)
}

/// Without a schema, `orders { id items { id } }` could be a list of orders or a page. It is taken for a page only if
/// something else points to one.
fn guess_list_in_object<'a>(outline: &'a Outline, members: &[Member<'a>], arguments: &ListArguments) -> Option<usize> {
    let index = members.iter().position(|member| is_usual_list(outline, member))?;
    let has_cursor = CURSOR_DIRECTIONS.iter().any(|[argument, ..]| arguments.variable(argument).is_some());
    let has_paging_field = members.iter().any(|member| member.name() == "pageInfo" || member.is_total_count());
    let content = members.iter().filter(|member| !member.is_for_paging(outline) && member.key != "total");
    (has_cursor || has_paging_field || content.count() == 1).then_some(index)
}

/// Adds the `pageInfo` that is needed. `None` if the field takes no cursor from a variable.
fn paging_by_cursor(
    rewrite: &mut Rewrite,
    path: &[String],
    arguments: &ListArguments,
    schema: Option<&Schema>,
) -> Option<Paging> {
    let [argument, has_more, cursor] =
        CURSOR_DIRECTIONS.into_iter().find(|[argument, ..]| arguments.variable(argument).is_some())?;
    Some(Paging::Cursor {
        variable: arguments.variable(argument)?.name.to_string(),
        has_more: rewrite.require(path, &["pageInfo", has_more], schema),
        cursor: rewrite.require(path, &["pageInfo", cursor], schema),
    })
}

/// The response keys of `pageInfo { hasNextPage }`, if the operation selects it.
fn selected_has_next_page<'a>(outline: &'a Outline, members: &[Member<'a>]) -> Option<Vec<String>> {
    let page_info = members.iter().find(|member| member.name() == "pageInfo")?;
    let inner = Member::all_in(outline, &page_info.inner_sets());
    let flag = inner.iter().find(|member| member.name() == "hasNextPage")?;
    Some(vec![page_info.key.to_owned(), flag.key.to_owned()])
}
