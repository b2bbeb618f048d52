//! Turns a server's way of ordering a list into the values of `?sort=`, such as `title` and `-title`.

use apollo_compiler::ast::InputValueDefinition;
use heck::ToLowerCamelCase;

use super::names::{folded, is_any_of, looks_secret, words};
use super::selection::Selection;
use super::types::Types;
use super::variables::Input;
use crate::scaffold::yaml::{Map, Yaml};

const SORT_ARGUMENTS: [&str; 6] = ["orderby", "order", "sort", "sortby", "sortkey", "ordering"];

/// The `map` of the `sort` parameter, or `None` if the input is not an order. `item` is what callers see of each item.
pub fn orders<'a>(types: Types<'a>, input: &Input<'a>, item: &[Selection]) -> Option<Map> {
    if !is_any_of(input.name(), &SORT_ARGUMENTS) {
        return None;
    }
    let one_order = input.ty().item_type();
    let values = types.enum_values(one_order);
    if !values.is_empty() {
        // `order: ASC` is only a direction, which is plain enough as it is.
        return directions(&values).is_none().then(|| from_enum(&values, item));
    }
    let fields = types.input_fields(one_order)?;
    match fields.iter().find(|field| field.name == "field") {
        Some(key) => Some(from_key_and_direction(types, key, &fields)),
        None => Some(from_direction_of_each_field(types, &fields, item)),
    }
}

/// For orders such as `{ field: TITLE, direction: ASC }`.
fn from_key_and_direction(types: Types, key: &InputValueDefinition, fields: &[&InputValueDefinition]) -> Map {
    let mut orders = Map::default();
    let direction = fields.iter().find_map(|field| Some((&field.name, directions(&types.enum_values(&field.ty))?)));
    let Some((direction_name, directions)) = direction else { return orders };
    if fields.iter().any(|field| field.is_required() && field.name != key.name && field.name != *direction_name) {
        return orders;
    }
    for value in types.enum_values(&key.ty).into_iter().filter(|value| !looks_secret(value)) {
        let order = |direction| Map::of(&key.name, value).with(direction_name, direction);
        insert_both(&mut orders, &value.to_lower_camel_case(), directions.map(order));
    }
    orders
}

/// For orders such as `{ title: ASC }`.
fn from_direction_of_each_field(types: Types, fields: &[&InputValueDefinition], item: &[Selection]) -> Map {
    let mut orders = Map::default();
    if fields.iter().any(|field| field.is_required()) {
        return orders;
    }
    for field in fields {
        if let Some(name) = selected_name(item, &field.name)
            && let Some(directions) = directions(&types.enum_values(&field.ty))
        {
            insert_both(&mut orders, name, directions.map(|direction| Map::of(&field.name, direction)));
        }
    }
    orders
}

/// Values such as `TITLE_DESC` count only for fields that are selected. Values such as `RELEVANCE` name no field.
fn from_enum(values: &[&str], item: &[Selection]) -> Map {
    let has_directions = values.iter().any(|value| split_direction(value).is_some());
    let mut orders = Map::default();
    for value in values {
        if let Some((field, sign)) = split_direction(value) {
            if let Some(name) = selected_name(item, &field) {
                orders.insert(&format!("{sign}{name}"), *value);
            }
        } else if !has_directions && !looks_secret(value) {
            orders.insert(&value.to_lower_camel_case(), *value);
        }
    }
    orders
}

/// Gives `title` and `-` for `TITLE_DESC`.
fn split_direction(value: &str) -> Option<(String, &'static str)> {
    let mut words = words(value);
    let sign = match words.pop()?.as_str() {
        "asc" => "",
        "desc" => "-",
        _ => return None,
    };
    Some((words.concat(), sign))
}

/// The values for ascending and descending order, if these are the values of a direction.
fn directions<'a>(values: &[&'a str]) -> Option<[&'a str; 2]> {
    let starting_with = |start: &str| values.iter().copied().find(|value| words(value)[0] == start);
    let ascending = starting_with("asc").or_else(|| starting_with("ascending"))?;
    let descending = starting_with("desc").or_else(|| starting_with("descending"))?;
    Some([ascending, descending])
}

fn selected_name<'s>(item: &'s [Selection], name: &str) -> Option<&'s str> {
    let mut leaves = item.iter().filter(|selection| selection.within.is_empty());
    leaves.find(|selection| folded(&selection.head) == folded(name)).map(|selection| selection.head.as_str())
}

fn insert_both(orders: &mut Map, name: &str, [ascending, descending]: [impl Into<Yaml>; 2]) {
    orders.insert(name, ascending);
    orders.insert(&format!("-{name}"), descending);
}
