//! Chooses the fields to select: enough to be useful, no secret, and no list that has no bound.

use std::collections::HashMap;

use apollo_compiler::ast::{FieldDefinition, Type};

use super::names::is_any_of;
use super::types::{Page, Types, holds_secret, is_error_list, is_guarded};

const MOST_LEAVES: usize = 20;
/// For a thing that is only referred to.
const MOST_BRIEF_LEAVES: usize = 4;
const MOST_OBJECTS: usize = 4;
const MOST_MEMBERS: usize = 8;
/// These serve GraphQL clients, and mean nothing to a REST caller.
const CLIENT_FIELDS: [&str; 2] = ["clientmutationid", "nodeid"];
/// These say the most about a thing, after its `id`.
const TELLING_FIELDS: [&str; 11] =
    ["uuid", "slug", "handle", "code", "key", "login", "name", "fullname", "username", "title", "url"];
const ERROR_FIELDS: [&str; 8] = ["code", "errorcode", "kind", "message", "messages", "field", "path", "attribute"];

/// A field or an inline fragment, with what is selected in it.
#[derive(Clone)]
pub struct Selection {
    /// The text before the braces, such as `title` or `... on Book`.
    pub head: String,
    pub within: Vec<Selection>,
}

impl Selection {
    pub fn leaf(name: &str) -> Self {
        Self { head: name.to_owned(), within: Vec::new() }
    }

    /// `None` if there is nothing to select.
    pub fn object(head: &str, within: Vec<Self>) -> Option<Self> {
        (!within.is_empty()).then(|| Self { head: head.to_owned(), within })
    }

    pub fn to_text(&self, depth: usize) -> String {
        let indent = "  ".repeat(depth);
        let head = &self.head;
        if self.within.is_empty() {
            return format!("{indent}{head}\n");
        }
        let within: String = self.within.iter().map(|selection| selection.to_text(depth + 1)).collect();
        format!("{indent}{head} {{\n{within}{indent}}}\n")
    }
}

/// The fields that need no argument, hold no secret, and are open to every caller.
pub fn plain_fields<'a>(types: Types<'a>, name: &str) -> impl Iterator<Item = &'a FieldDefinition> + use<'a> {
    types.fields(name).filter(move |field| {
        let needs_argument = field.arguments.iter().any(|argument| argument.is_required());
        let is_for_clients = is_any_of(&field.name, &CLIENT_FIELDS) || types.is_query_root(&field.ty);
        !needs_argument && !is_for_clients && !holds_secret(field) && !is_guarded(field)
    })
}

/// The plain fields that hold one object.
pub fn object_fields<'a>(types: Types<'a>, name: &str) -> impl Iterator<Item = &'a FieldDefinition> + use<'a> {
    let holds_one_object =
        move |field: &&'a FieldDefinition| !types.is_leaf(&field.ty) && types.page(&field.ty).is_none();
    plain_fields(types, name).filter(holds_one_object).filter(|field| field.arguments.is_empty())
}

/// The scalars of a type, the most telling first.
pub fn leaves(types: Types, name: &str) -> Vec<Selection> {
    let mut fields: Vec<_> = plain_fields(types, name).filter(|field| types.is_leaf(&field.ty)).collect();
    fields.retain(|field| !is_error_list(field));
    fields.sort_by_key(|field| (field.name != "id", !is_any_of(&field.name, &TELLING_FIELDS)));
    let mut selections = Vec::new();
    if types.is_abstract(name) {
        selections.push(Selection::leaf("__typename"));
    }
    selections.extend(fields.iter().take(MOST_LEAVES).map(|field| Selection::leaf(&field.name)));
    selections
}

/// A thing's scalars, and a little of each object that it refers to. It is empty for a scalar.
pub fn thing(types: Types, name: &str) -> Vec<Selection> {
    let mut selections = leaves(types, name);
    let related = object_fields(types, name).filter_map(|field| related_object(types, field));
    selections.extend(related.take(MOST_OBJECTS));
    // An interface's own fields say enough, but a union has none.
    let has_own_fields = types.fields(name).next().is_some();
    let members = types.members(name).into_iter().filter(|member| !has_own_fields || types.is_error(member));
    selections.extend(fragments(types, members.map(|member| member.as_str()), |member| leaves(types, member)));
    selections
}

fn related_object(types: Types, field: &FieldDefinition) -> Option<Selection> {
    let name = field.ty.inner_named_type();
    let mut within = leaves(types, name);
    if types.has_id(name) {
        within.truncate(MOST_BRIEF_LEAVES);
    } else if within.is_empty() {
        // A value such as a range of prices holds only other values.
        let values = object_fields(types, name).take(MOST_OBJECTS);
        within.extend(
            values.filter_map(|value| Selection::object(&value.name, leaves(types, value.ty.inner_named_type()))),
        );
    }
    Selection::object(&field.name, within)
}

/// An inline fragment for each member: for all errors, and for the first few others. `select` chooses for the others.
pub fn fragments<'a>(
    types: Types,
    members: impl Iterator<Item = &'a str>,
    select: impl Fn(&str) -> Vec<Selection>,
) -> Vec<Selection> {
    let (errors, mut results): (Vec<_>, Vec<_>) = members.partition(|member| is_failure(types, member));
    results.truncate(MOST_MEMBERS);
    let results = results.into_iter().map(|member| (member, select(member)));
    let errors = errors.into_iter().map(|member| (member, error(types, member)));

    // GraphQL requires fields of one name to have one type across all fragments.
    let mut type_by_field = HashMap::<String, &Type>::new();
    let mut fragments = Vec::new();
    for (member, mut within) in results.chain(errors) {
        within.retain(|selection| {
            let Some(field) = types.field(member, &selection.head) else { return true };
            *type_by_field.entry(selection.head.clone()).or_insert(&field.ty) == &field.ty
        });
        fragments.extend(Selection::object(&format!("... on {member}"), within));
    }
    fragments
}

/// Whether a member of a union says that the call failed, whether or not the gateway knows so without a rule.
pub fn is_failure(types: Types, member: &str) -> bool {
    let endings = ["Failure", "Failed", "Exception", "NotFound", "Errors", "OperationInfo"];
    types.is_error(member) || endings.iter().any(|ending| member.ends_with(ending)) && !types.has_id(member)
}

/// What a caller needs of an error: its code, its message and its field.
pub fn error(types: Types, name: &str) -> Vec<Selection> {
    let mut selections = Vec::new();
    if types.is_abstract(name) {
        selections.push(Selection::leaf("__typename"));
    }
    for field in plain_fields(types, name).filter(|field| is_any_of(&field.name, &ERROR_FIELDS)) {
        if types.is_leaf(&field.ty) {
            selections.push(Selection::leaf(&field.name));
        } else {
            selections.extend(Selection::object(&field.name, leaves(types, field.ty.inner_named_type())));
        }
    }
    if types.is_abstract(name) && types.fields(name).next().is_none() {
        let members = types.members(name).into_iter().map(|member| member.as_str());
        selections.extend(fragments(types, members, |member| error(types, member)));
    }
    if selections.is_empty() { leaves(types, name) } else { selections }
}

/// A payload's lists of errors. The gateway finds them by their names.
pub fn error_lists(types: Types, payload: &str) -> Vec<Selection> {
    let mut selections = Vec::new();
    for field in types.fields(payload).filter(|field| is_error_list(field)) {
        if types.is_leaf(&field.ty) {
            selections.push(Selection::leaf(&field.name));
        } else {
            selections.extend(Selection::object(&field.name, error(types, field.ty.inner_named_type())));
        }
    }
    selections
}

/// An object that only carries others, such as a mutation's payload or the results of a search.
pub fn carrier(types: Types, name: &str) -> Vec<Selection> {
    let mut selections = leaves(types, name);
    let carried = plain_fields(types, name).filter(|field| {
        let is_connection = types.page(&field.ty).is_some_and(|page| page.is_connection);
        !types.is_leaf(&field.ty) && field.arguments.is_empty() && !is_connection && !is_error_list(field)
    });
    let carried =
        carried.filter_map(|field| Selection::object(&field.name, leaves(types, field.ty.inner_named_type())));
    selections.extend(carried.take(MOST_OBJECTS));
    selections
}

/// Wraps what is selected of each item in the fields that lead to the items.
pub fn page(page: &Page, item: Vec<Selection>) -> Vec<Selection> {
    let mut selections = item;
    for field in page.path.iter().rev() {
        selections = vec![Selection { head: field.to_string(), within: selections }];
    }
    selections
}
