//! The query parameters of a GET route: its page, its order and its filters.

use apollo_compiler::ast::FieldDefinition;

use super::names::{folded, is_any_of, looks_secret};
use super::selection::Selection;
use super::sorting;
use super::types::{Page, Types, is_number};
use super::variables::{Input, Variables};
use crate::scaffold::yaml::Map;

/// In order of preference. Only one is offered to callers, so that no other can get round its cap.
const PAGE_SIZES: [&str; 9] = ["first", "limit", "take", "pagesize", "perpage", "size", "top", "count", "last"];
const OFFSETS: [&str; 3] = ["offset", "skip", "start"];
/// In order of preference. Only one is used.
const FILTER_OBJECTS: [&str; 5] = ["condition", "where", "filter", "filters", "filterby"];
const SEARCHES: [&str; 3] = ["search", "query", "term"];
const DEFAULT_PAGE: u64 = 20;
const DEFAULT_SUGGESTIONS: u64 = 10;
const LARGEST_PAGE: u64 = 100;
const MOST_FILTERS: usize = 12;

/// How callers can move through a list.
#[derive(Default)]
pub struct Paging {
    pub has_size: bool,
    pub has_next_page: bool,
}

/// A field's arguments, with the fields of an `options` or `pagination` object in place of that object.
pub fn inputs<'a>(types: Types<'a>, field: &'a FieldDefinition) -> Vec<Input<'a>> {
    let mut inputs = Vec::new();
    for argument in Input::arguments_of(field) {
        let is_filter = is_any_of(argument.name(), &FILTER_OBJECTS) && !argument.is_required();
        match argument.fields(types) {
            Some(fields) if !is_filter && fields.iter().any(|field| size_rank(field).is_some()) => {
                inputs.extend(fields)
            }
            _ => inputs.push(argument),
        }
    }
    inputs
}

fn size_rank(input: &Input) -> Option<usize> {
    PAGE_SIZES.iter().position(|name| *name == folded(input.name())).filter(|_| is_number(input.ty()))
}

pub fn is_page_size(input: &Input) -> bool {
    size_rank(input).is_some()
}

/// Offers `limit`, and `cursor` or `offset`. Takes every input that concerns paging out of `inputs`.
/// `page` is `None` for a field that has a size but gives several lists, as a search for suggestions may.
pub fn offer_paging(inputs: &mut Vec<Input>, page: Option<&Page>, variables: &mut Variables) -> Paging {
    let is_connection = page.is_some_and(|page| page.is_connection);
    let Some(size) = inputs.iter().filter(|input| is_page_size(input)).min_by_key(|input| size_rank(input)) else {
        return Paging::default();
    };
    let own_default = size.definition.default_value.as_ref().and_then(|value| u64::try_from(value.to_i32()?).ok());
    let usual_default = if page.is_some() { DEFAULT_PAGE } else { DEFAULT_SUGGESTIONS };
    let default = own_default.filter(|own| (1..=LARGEST_PAGE).contains(own)).unwrap_or(usual_default);
    variables.offer_as(size, "limit", Map::of("default", default).with("min", 1).with("max", LARGEST_PAGE));

    let is_cursor = |input: &Input| is_connection && input.name() == "after";
    let is_offset = |input: &Input| OFFSETS.contains(&input.name()) && is_number(input.ty());
    let mut used_paths = vec![size.path.clone()];
    if let Some(cursor) = inputs.iter().find(|input| is_cursor(input) && !input.is_required()) {
        variables.offer_as(cursor, "cursor", Map::default());
        used_paths.push(cursor.path.clone());
    } else if let Some(offset) = inputs.iter().find(|input| is_offset(input)) {
        variables.offer_as(offset, "offset", Map::of("default", 0).with("min", 0));
        used_paths.push(offset.path.clone());
    }
    inputs.retain(|input| {
        let concerns_paging = is_page_size(input) || is_offset(input) || is_connection && input.name() == "before";
        !used_paths.contains(&input.path) && (input.is_required() || !concerns_paging)
    });
    Paging { has_size: true, has_next_page: used_paths.len() > 1 }
}

/// Offers the required inputs, `sort`, and the filters. `item` is what is selected of each item.
pub fn offer_the_rest<'a>(types: Types<'a>, inputs: &[Input<'a>], item: &[Selection], variables: &mut Variables) {
    let mut filters = Vec::new();
    let mut has_sort = false;
    for input in inputs {
        if input.is_session() {
            variables.bind_to_header(input);
        } else if input.is_required() {
            variables.offer_in_url(input);
        } else if let Some(orders) = sorting::orders(types, input, item) {
            if !has_sort && orders != Map::default() {
                variables.offer_as(input, "sort", Map::of("map", orders));
                has_sort = true;
            }
        } else if types.is_leaf(input.ty()) && !looks_secret(input.name()) && !types.is_upload(input.ty()) {
            filters.push(input.clone());
        }
    }
    filters.extend(fields_of_filter_object(types, inputs, item));
    for filter in filters.iter().take(MOST_FILTERS) {
        // `fields` is the gateway's own parameter.
        if variables.is_free(filter.name()) && filter.name() != "fields" {
            variables.offer_in_url(filter);
        }
    }
}

/// Only filters on what callers can see are offered. Any other would let them probe a field that is not selected.
fn fields_of_filter_object<'a>(types: Types<'a>, inputs: &[Input<'a>], item: &[Selection]) -> Vec<Input<'a>> {
    let named = |name: &&str| inputs.iter().find(|input| folded(input.name()) == *name && !input.is_required());
    let mut fields = FILTER_OBJECTS.iter().find_map(named).and_then(|object| object.fields(types)).unwrap_or_default();
    if fields.iter().any(Input::is_required) {
        return Vec::new();
    }
    fields.retain(|field| {
        let name = folded(field.name());
        let is_selected = item.iter().any(|selection| selection.within.is_empty() && folded(&selection.head) == name);
        if types.is_leaf(field.ty()) {
            is_selected || SEARCHES.contains(&name.as_str())
        } else {
            // Such a filter holds operators, which callers write as `?pages[gte]=100`.
            is_selected && !field.ty().is_list()
        }
    });
    fields
}
