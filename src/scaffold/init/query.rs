//! Routes for a field of the query type: a list, or one result with the lists that belong to it.

use apollo_compiler::ast::{FieldDefinition, OperationType};
use heck::{ToKebabCase, ToUpperCamelCase};

use super::draft::{Draft, NoRoute, Thing};
use super::list::List;
use super::names::{identifies, is_any_of, last_word, plural};
use super::paths::{Action, FieldName};
use super::place::{Identifier, fits_in_path};
use super::selection::{self, Selection};
use super::types::{Page, Types, holds_secret, is_guarded};
use super::variables::{Input, Variables};
use super::{filters, outcome};
use crate::scaffold::yaml::Map;

/// Relay's way to fetch any object again. It would go round every choice that the other routes make.
const RELAY_FIELDS: [&str; 3] = ["node", "nodes", "nodeid"];
const MOST_NESTED_LISTS: usize = 3;

/// The field's own route is first.
pub fn drafts<'a>(types: Types<'a>, field: &'a FieldDefinition) -> Result<Vec<Draft<'a>>, NoRoute> {
    let is_aggregate = last_word(&field.name) == "aggregate";
    if is_any_of(&field.name, &RELAY_FIELDS) || types.is_query_root(&field.ty) || is_aggregate {
        return Err(NoRoute::ForClients);
    }
    if holds_secret(field) {
        return Err(NoRoute::GivesSecret);
    }
    if field.arguments.iter().any(|argument| argument.is_required() && types.needs_upload(&argument.ty)) {
        return Err(NoRoute::NeedsUpload);
    }
    if let Some(page) = types.page(&field.ty) {
        return Ok(vec![root_list(types, field, &page)?]);
    }
    let lookup = Lookup::new(types, field);
    let mut drafts = vec![lookup.draft()?];
    drafts.extend(lookup.nested_lists());
    Ok(drafts)
}

fn root_list<'a>(types: Types<'a>, field: &'a FieldDefinition, page: &Page) -> Result<Draft<'a>, NoRoute> {
    let name = FieldName::of_query(&field.name);
    let mut variables = Variables::default();
    let list = List::new(types, field, page, &mut variables)?;
    let path = match (name.action, &name.by) {
        (Action::Search, _) => format!("{}/search", name.collection()),
        (_, Some(by)) => format!("/{}/by-{by}", name.noun),
        (_, None) => format!("/{}", name.noun),
    };
    let mut draft = Draft::new(OperationType::Query, field, format!("GET {path}"), variables, list.selections);
    draft.action = Action::Read;
    draft.fallback_route = Some(format!("GET /{}", name.whole));
    draft.settings = Map::of("select", field.name.as_str()).then(list.settings);
    draft.comment = (!list.paging.has_size).then_some("This list has no page size to cap.");
    Ok(draft)
}

/// A root field that gives one result.
struct Lookup<'a> {
    types: Types<'a>,
    field: &'a FieldDefinition,
    name: FieldName,
    identifier: Option<Identifier<'a>>,
    /// The inputs that are not in the path.
    inputs: Vec<Input<'a>>,
}

impl<'a> Lookup<'a> {
    fn new(types: Types<'a>, field: &'a FieldDefinition) -> Self {
        let name = FieldName::of_query(&field.name);
        let identifier = find_identifier(types, field, &name);
        let mut inputs = filters::inputs(types, field);
        if let Some(identifier) = &identifier {
            inputs.retain(|input| input.path[0] != identifier.input.path[0]);
            // A second way to name the thing would contradict the path.
            inputs.retain(|input| input.is_required() || !identifies(input.name()));
        }
        Self { types, field, name, identifier, inputs }
    }

    /// Returns the path of the result, and declares the variable in that path.
    fn locate(&self, variables: &mut Variables) -> String {
        let name = &self.name;
        match &self.identifier {
            Some(Identifier { input, parameter }) => {
                variables.offer_in_path(input, parameter);
                name.item(parameter)
            }
            None if name.action == Action::Search || name.by.is_some() => format!("/{}", name.whole),
            None => format!("/{}", name.noun),
        }
    }

    fn draft(&self) -> Result<Draft<'a>, NoRoute> {
        let Self { types, field, .. } = *self;
        let type_name = field.ty.inner_named_type();
        // Lists are selected only where a page size bounds them.
        let is_bounded = !types.is_leaf(&field.ty) && self.inputs.iter().any(filters::is_page_size);
        let selections =
            if is_bounded { selection::carrier(types, type_name) } else { selection::thing(types, type_name) };
        if selections.is_empty() && !types.is_leaf(&field.ty) {
            return Err(NoRoute::NothingToSelect);
        }
        let needs_body =
            |input: &Input| input.is_required_secret() || input.is_required() && !types.is_leaf(input.ty());
        let method = if self.inputs.iter().any(needs_body) { "POST" } else { "GET" };

        let mut variables = Variables::default();
        let path = self.locate(&mut variables);
        let mut inputs = self.inputs.clone();
        if is_bounded {
            filters::offer_paging(&mut inputs, None, &mut variables);
        }
        filters::offer_the_rest(types, &inputs, &[], &mut variables);

        let mut settings = Map::of("select", field.name.as_str());
        if selections.len() > 1 && method == "GET" && variables.is_free("fields") {
            settings.insert("fields", true);
        }
        let thing = Thing::new(type_name, &selections);
        let mut draft = Draft::new(OperationType::Query, field, format!("{method} {path}"), variables, selections);
        draft.action = Action::Read;
        draft.settings = settings.with_some("error_rules", outcome::error_rules(types, type_name));
        if self.identifier.is_some() {
            draft.thing = Some(thing);
        } else {
            draft.fallback_route = Some(format!("{method} /{}", self.name.whole));
        }
        Ok(draft)
    }

    /// Such as `GET /users/{id}/photos`, for the first few lists of a thing that can be paged through.
    fn nested_lists(&self) -> Vec<Draft<'a>> {
        let can_do_without = |input: &Input| input.is_session() || self.identifier.is_some() && !input.is_required();
        let is_found_by_path = self.inputs.iter().all(can_do_without);
        if !is_found_by_path || self.name.by.is_some() {
            return Vec::new();
        }
        let fields = self.types.fields(self.field.ty.inner_named_type());
        let open_fields = fields.filter(|field| !holds_secret(field) && !is_guarded(field));
        open_fields.filter_map(|field| self.nested_list(field)).take(MOST_NESTED_LISTS).collect()
    }

    fn nested_list(&self, field: &'a FieldDefinition) -> Option<Draft<'a>> {
        let page = self.types.page(&field.ty)?;
        let mut variables = Variables::default();
        let route = format!("GET {}/{}", self.locate(&mut variables), self.nested_segment(field));
        for session in self.inputs.iter().filter(|input| input.is_session()) {
            variables.bind_to_header(session);
        }
        // The two fields share the variables, but each has its own arguments.
        let root_arguments = std::mem::take(&mut variables.arguments);
        let list = List::new(self.types, field, &page, &mut variables).ok()?;
        if !list.paging.has_next_page {
            return None;
        }
        let nested = Selection { head: variables.arguments.after(&field.name), within: list.selections };
        variables.arguments = root_arguments;

        let mut draft = Draft::new(OperationType::Query, self.field, route, variables, vec![nested]);
        draft.field = field;
        draft.operation_name += &field.name.to_upper_camel_case();
        draft.settings = Map::of("select", format!("{}.{}", self.field.name, field.name)).then(list.settings);
        Some(draft)
    }

    /// Gives `emails` for the `userEmailsList` of a `User`.
    fn nested_segment(&self, list: &FieldDefinition) -> String {
        let name = FieldName::of_query(&list.name);
        let segment = name.without(&self.field.ty.inner_named_type().to_kebab_case()).unwrap_or(&name.noun);
        segment.strip_suffix("-list").map_or_else(|| segment.to_owned(), plural)
    }
}

/// The input that picks out one thing: the only required one, or else an optional `id`.
fn find_identifier<'a>(types: Types<'a>, field: &'a FieldDefinition, name: &FieldName) -> Option<Identifier<'a>> {
    let mut inputs = Input::arguments_of(field);
    inputs.retain(|input| !input.is_session());
    // As in `book(where: { id: $id })`.
    if let [only] = &inputs[..]
        && let Some(fields) = only.fields(types)
    {
        inputs = fields;
    }
    let required: Vec<_> = inputs.iter().filter(|input| input.is_required()).collect();
    let input = match required[..] {
        [] if types.has_id(field.ty.inner_named_type()) => inputs.iter().find(|input| name.is_id(input.name()))?,
        [only] if identifies(only.name()) || name.by.is_some() => only,
        _ => return None,
    };
    fits_in_path(types, input).then(|| Identifier::new(name, input))
}
