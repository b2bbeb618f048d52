//! The route for a mutation.

use apollo_compiler::ast::{FieldDefinition, OperationType};

use super::draft::{Draft, NoRoute};
use super::names::{is_any_of, last_word, looks_secret};
use super::outcome::{self, Outcome};
use super::paths::{Action, FieldName};
use super::place::{Identifier, Place, owner_of_id};
use super::types::{Types, holds_secret, is_boolean};
use super::variables::{Input, Variables};
use crate::scaffold::yaml::Map;

/// These arguments say which rows to change: Hasura's `pk_columns: { id }`, or Keystone's `where: { id }`.
const SELECTORS: [&str; 5] = ["where", "filter", "pkcolumns", "condition", "by"];
/// Relay's and Hasura's optional extras, which a REST caller has no use for.
const EXTRAS: [&str; 9] =
    ["clientmutationid", "onconflict", "inc", "append", "prepend", "deletekey", "deleteelem", "deleteatpath", "atmost"];
const CREDENTIAL_WORDS: [&str; 6] = ["password", "recover", "verify", "verification", "otp", "totp"];
const ABUSE_COMMENT: &str = "This checks a password or a code, or sends one out, so it has a limit of its own.";

pub fn draft<'a>(types: Types<'a>, field: &'a FieldDefinition) -> Result<Draft<'a>, NoRoute> {
    if gives_secret(types, field) {
        return Err(NoRoute::GivesSecret);
    }
    let name = FieldName::of_mutation(&field.name);
    let outcome = Outcome::new(types, field, &name);
    if outcome.selections.is_empty() && !types.is_leaf(&field.ty) {
        return Err(NoRoute::NothingToSelect);
    }
    let mut variables = Variables::default();
    let mut inputs = inputs(types, field, &name, &mut variables)?;
    let place = Place::find(types, &name, &inputs, outcome.thing.as_ref());
    if let Some(Identifier { input: identifier, parameter }) = &place.identifier {
        variables.offer_in_path(identifier, parameter);
        // The other fields of a selector are other ways to name the same thing.
        inputs.retain(|input| input.path != identifier.path && (!is_selector(input) || input.is_required()));
    } else if inputs.iter().any(is_selector) {
        return Err(NoRoute::Bulk);
    }
    let invites_abuse = name.action != Action::Create && concerns_credentials(&name, &inputs);
    offer_body(types, &inputs, &mut variables);

    let mut settings = reply_settings(field, &outcome, &place)
        .with_some("error_rules", outcome::error_rules(types, field.ty.inner_named_type()));
    if place.method == "POST" && !invites_abuse {
        settings.insert("idempotency", true);
    }
    if invites_abuse {
        settings.insert("limits", Map::of("attempts", Map::of("rate", "10/15min").with("per", "ip")));
    }
    let route = format!("{} {}", place.method, place.path);
    let mut draft = Draft::new(OperationType::Mutation, field, route, variables, outcome.selections);
    draft.action = place.action;
    if place.action == Action::Create && field.ty.is_list() {
        draft.fallback_route = Some(format!("{}/batch", draft.route));
    } else if place.identifier.is_none() {
        draft.fallback_route = Some(format!("POST /{}", name.whole));
    }
    draft.settings = settings;
    draft.comment = invites_abuse.then_some(ABUSE_COMMENT);
    draft.thing = outcome.thing;
    Ok(draft)
}

/// Whether the point of the mutation is a secret, as with `refreshToken`. Only a login gives one out.
fn gives_secret(types: Types, field: &FieldDefinition) -> bool {
    if types.is_leaf(&field.ty) {
        return !is_boolean(&field.ty) && holds_secret(field);
    }
    let is_about_secret = looks_secret(&field.name) && !field.name.to_lowercase().contains("password");
    is_about_secret && types.fields(field.ty.inner_named_type()).any(holds_secret)
}

fn concerns_credentials(name: &FieldName, inputs: &[Input]) -> bool {
    let takes_password = inputs.iter().any(|input| input.is_required() && last_word(input.name()) == "password");
    takes_password || name.whole.split('-').any(|word| CREDENTIAL_WORDS.contains(&word))
}

fn is_selector(input: &Input) -> bool {
    is_any_of(input.path[0], &SELECTORS)
}

/// The inputs that callers can set. An input object is opened up where it holds something that is not the caller's
/// data: the id for the path, a Relay `clientMutationId`, or a file.
pub fn inputs<'a>(
    types: Types<'a>,
    field: &'a FieldDefinition,
    name: &FieldName,
    variables: &mut Variables,
) -> Result<Vec<Input<'a>>, NoRoute> {
    let is_unwanted = |input: &Input| is_any_of(input.name(), &EXTRAS) || types.needs_upload(input.ty());
    let is_id = |input: &Input| {
        let is_own_id = name.action != Action::Create && name.is_id(input.name());
        is_own_id && input.is_required() || owner_of_id(input).is_some_and(|owner| name.without(&owner).is_some())
    };
    let arguments = Input::arguments_of(field);
    let has_id_argument = arguments.iter().any(is_id);
    let mut inputs = Vec::new();
    for argument in arguments {
        let must_open = |fields: &Vec<Input>| {
            is_selector(&argument) || fields.iter().any(|field| is_unwanted(field) || !has_id_argument && is_id(field))
        };
        let can_open = |fields: &Vec<Input>| argument.is_required() || !fields.iter().any(Input::is_required);
        match argument.fields(types).filter(must_open).filter(can_open) {
            Some(fields) => {
                variables.arguments.open(&argument.path);
                inputs.extend(fields);
            }
            None => inputs.push(argument),
        }
    }
    if inputs.iter().any(|input| input.is_required() && types.needs_upload(input.ty())) {
        return Err(NoRoute::NeedsUpload);
    }
    inputs.retain(|input| input.is_required() || !is_unwanted(input));
    Ok(inputs)
}

/// Offers each input as a key of the body, or a lone input object as the whole body. Returns the variables' names.
pub fn offer_body<'a>(types: Types<'a>, inputs: &[Input<'a>], variables: &mut Variables) -> Vec<String> {
    let in_body: Vec<_> = inputs.iter().filter(|input| !input.is_session()).collect();
    let is_whole_body = matches!(in_body[..], [only] if only.fields(types).is_some());
    let mut names = Vec::new();
    for input in inputs {
        let rules = if is_whole_body { Map::of("from", "body") } else { Map::default() };
        names.push(if input.is_session() { variables.bind_to_header(input) } else { variables.offer(input, rules) });
    }
    names
}

fn reply_settings(field: &FieldDefinition, outcome: &Outcome, place: &Place) -> Map {
    // This scalar is always null, which `select` would take for a failure.
    if field.ty.inner_named_type() == "Void" {
        return Map::of("status", 204);
    }
    let mut settings = Map::default();
    if outcome.has_no_content {
        settings.insert("status", 204);
    } else if place.action == Action::Create {
        settings.insert("status", 201);
    }
    settings.insert("select", outcome.select.as_str());
    // With no id in the path, there is nothing that a null could have failed to find.
    if place.identifier.is_none() {
        settings.insert("null_status", 422);
    }
    settings
}
