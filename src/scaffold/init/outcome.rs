//! What a mutation's route replies with, and how it tells that the mutation failed.

use apollo_compiler::ast::FieldDefinition;

use super::draft::Thing;
use super::names::{folded, is_any_of, plural};
use super::paths::{Action, FieldName};
use super::selection::{self, Selection};
use super::types::{Types, is_boolean};
use crate::scaffold::yaml::Map;

/// A payload's field that is false when nothing was done.
pub const SUCCESS_FLAGS: [&str; 4] = ["ok", "success", "successful", "deleted"];

pub struct Outcome<'a> {
    pub selections: Vec<Selection>,
    /// The route's `select`.
    pub select: String,
    /// Whether the value at `select` says only that the mutation worked.
    pub has_no_content: bool,
    pub thing: Option<Thing<'a>>,
}

impl<'a> Outcome<'a> {
    pub fn new(types: Types<'a>, field: &'a FieldDefinition, name: &FieldName) -> Self {
        let type_name = field.ty.inner_named_type().as_str();
        let mut outcome =
            Self { selections: Vec::new(), select: field.name.to_string(), has_no_content: false, thing: None };
        if types.is_leaf(&field.ty) {
            // For another action, such as a toggle, false may be a good answer.
            outcome.has_no_content = is_boolean(&field.ty) && name.action != Action::Other;
        } else if types.is_abstract(type_name) {
            outcome.select_members(types, type_name);
        } else if field.ty.is_list() || types.has_id(type_name) && !type_name.ends_with("Payload") {
            outcome.selections = selection::thing(types, type_name);
            outcome.thing = (!field.ty.is_list()).then(|| Thing::new(type_name, &outcome.selections));
        } else {
            outcome.select_from_payload(types, type_name, name);
        }
        outcome
    }

    fn select_members(&mut self, types: Types<'a>, union: &str) {
        self.selections = selection::thing(types, union);
        let results: Vec<_> =
            types.members(union).into_iter().filter(|member| !selection::is_failure(types, member)).collect();
        if let [only] = results[..] {
            self.thing = Some(Thing::new(only, &selection::leaves(types, only)));
        }
    }

    fn select_from_payload(&mut self, types: Types<'a>, payload: &str, name: &FieldName) {
        let errors = selection::error_lists(types, payload);
        let is_flag = |field: &&FieldDefinition| is_boolean(&field.ty) && is_any_of(&field.name, &SUCCESS_FLAGS);
        let flag = types.fields(payload).find(is_flag);
        // Many servers give null for a thing that was deleted, so other signs of success are better.
        let has_better_sign = name.action == Action::Delete && (flag.is_some() || !errors.is_empty());
        let main_object = main_object(types, payload, name).filter(|_| !has_better_sign);
        let content = selection::carrier(types, payload);

        if let Some((field, within)) = main_object {
            self.select += &format!(".{}", field.name);
            self.thing = Some(Thing::new(field.ty.inner_named_type(), &within));
            self.selections.extend(Selection::object(&field.name, within));
        } else if let Some(flag) = flag.filter(|_| has_better_sign || content.iter().all(is_flag_or_message)) {
            self.select += &format!(".{}", flag.name);
            self.has_no_content = true;
            self.selections.push(Selection::leaf(&flag.name));
        } else if has_better_sign || content.is_empty() {
            self.has_no_content = true;
            if errors.is_empty() {
                self.selections.push(Selection::leaf("__typename"));
            }
        } else {
            self.selections = content;
        }
        self.selections.extend(errors);
    }
}

fn is_flag_or_message(selection: &Selection) -> bool {
    is_any_of(&selection.head, &SUCCESS_FLAGS) || selection.head == "message"
}

/// The thing in a payload that the mutation is named after, or else its only thing.
fn main_object<'a>(types: Types<'a>, payload: &str, name: &FieldName) -> Option<(&'a FieldDefinition, Vec<Selection>)> {
    let things =
        selection::object_fields(types, payload).filter(|field| !field.ty.inner_named_type().ends_with("Edge"));
    let things: Vec<_> = things.collect();
    let is_the_noun = |text: &str| plural(&folded(text)) == plural(&folded(&name.noun));
    let named = things.iter().find(|field| is_the_noun(&field.name) || is_the_noun(field.ty.inner_named_type()));
    let field = match (named, &things[..]) {
        (Some(field), _) => field,
        (None, [only]) if types.has_id(only.ty.inner_named_type()) => only,
        _ => return None,
    };
    let within = selection::thing(types, field.ty.inner_named_type());
    (!within.is_empty()).then_some((*field, within))
}

/// Rules for the members of a union that are failures, but that the gateway would not know by their names.
pub fn error_rules(types: Types, union: &str) -> Option<Vec<Map>> {
    let mut rules = Vec::new();
    for member in types.members(union) {
        if selection::is_failure(types, member) && !types.is_error(member) {
            let status = if member.ends_with("NotFound") { 404 } else { 422 };
            rules.push(Map::of("when", Map::of("type", member.as_str())).with("status", status));
        }
    }
    (!rules.is_empty()).then_some(rules)
}
