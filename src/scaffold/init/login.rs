//! Recognises a login, and finds where its reply shows success.

use apollo_compiler::ast::{FieldDefinition, OperationType};

use super::draft::{Draft, NoRoute};
use super::mutation;
use super::names::{folded, is_any_of};
use super::outcome::SUCCESS_FLAGS;
use super::paths::FieldName;
use super::selection::{self, Selection};
use super::types::{Types, is_boolean};
use super::variables::{Input, Variables};
use crate::scaffold::yaml::Map;

const LOGINS: [&str; 9] = [
    "login",
    "signin",
    "authenticate",
    "tokenauth",
    "createsession",
    "sessioncreate",
    "createtoken",
    "tokencreate",
    "obtaintoken",
];
const ACCOUNTS: [&str; 9] =
    ["email", "emailaddress", "username", "login", "identifier", "usernameoremail", "emailorusername", "user", "phone"];
/// The fields that hold what a login gives.
const TOKENS: [&str; 7] = ["token", "accesstoken", "authtoken", "sessiontoken", "idtoken", "jwt", "jwttoken"];
const COMMENT: &str = "Open to all. Guesses are limited by address and by account.";
const COMMENT_WITHOUT_SUCCESS: &str =
    "Open to all. Nothing in the reply shows success, so every attempt counts against the limits on guessing.";

/// Whether the field is named like a login, and takes an account's name and a password.
pub fn is_login<'a>(types: Types<'a>, field: &'a FieldDefinition) -> bool {
    let name = folded(&field.name);
    LOGINS.iter().any(|login| name.contains(login)) && account(types, field).is_some()
}

/// The input that names the account, beside a password.
fn account<'a>(types: Types<'a>, field: &'a FieldDefinition) -> Option<Input<'a>> {
    let arguments = Input::arguments_of(field);
    let objects: Vec<_> = arguments.iter().filter_map(|argument| argument.fields(types)).collect();
    std::iter::once(arguments).chain(objects).find_map(|mut siblings| {
        siblings.iter().find(|input| folded(input.name()).contains("pass"))?;
        siblings
            .retain(|input| is_any_of(input.name(), &ACCOUNTS) && types.is_leaf(input.ty()) && !input.ty().is_list());
        siblings.into_iter().min_by_key(|input| !input.is_required())
    })
}

pub fn draft<'a>(types: Types<'a>, kind: OperationType, field: &'a FieldDefinition) -> Result<Draft<'a>, NoRoute> {
    let name = FieldName::of_mutation(&field.name);
    let mut variables = Variables::default();
    let inputs = mutation::inputs(types, field, &name, &mut variables)?;
    let variable_names = mutation::offer_body(types, &inputs, &mut variables);
    let account = account(types, field).expect("a login has an account");
    // The account is a variable, or a field within one.
    let mut offered = inputs.iter().zip(&variable_names);
    let account_path = offered.find_map(|(input, variable)| {
        let within = account.path.strip_prefix(&input.path[..])?;
        Some([&[variable.as_str()], within].concat().join("."))
    });

    let type_name = field.ty.inner_named_type();
    let mut selections = session(types, type_name);
    let success = success(types, field, &selections);
    let mut select = field.name.to_string();
    if let [only] = &selections[..]
        && !only.within.is_empty()
    {
        select += &format!(".{}", only.head);
    }
    selections.extend(selection::error_lists(types, type_name));
    if selections.is_empty() && !types.is_leaf(&field.ty) {
        selections.push(Selection::leaf("__typename"));
    }

    let route = if name.whole == "sign-in" { "POST /sign-in" } else { "POST /login" };
    let mut draft = Draft::new(kind, field, route.into(), variables, selections);
    draft.fallback_route = Some(format!("POST /{}", name.whole));
    draft.comment = Some(if success.is_some() { COMMENT } else { COMMENT_WITHOUT_SUCCESS });
    let login = Map::default().with_some("account", account_path).with("success", success.unwrap_or("none".into()));
    draft.settings = Map::of("select", select).with("login", login);
    Ok(draft)
}

/// What a login gives: its tokens, its other scalars, and the objects in it.
fn session(types: Types, name: &str) -> Vec<Selection> {
    let mut selections = tokens_and_leaves(types, name);
    if types.is_abstract(name) {
        let members = types.members(name).into_iter().map(|member| member.as_str());
        selections.extend(selection::fragments(types, members, |member| session(types, member)));
        return selections;
    }
    for field in types.fields(name) {
        let inner = field.ty.inner_named_type();
        if field.ty.is_list()
            || !field.arguments.is_empty()
            || types.is_leaf(&field.ty)
            || types.is_query_root(&field.ty)
        {
            continue;
        }
        // A token on the user that a login returns is as often a reset token as the session's.
        let is_session = !types.has_id(inner) || ["session", "token"].iter().any(|word| folded(inner).contains(word));
        let within = if is_session { tokens_and_leaves(types, inner) } else { user(types, inner) };
        selections.extend(Selection::object(&field.name, within));
    }
    selections
}

fn tokens_and_leaves(types: Types, name: &str) -> Vec<Selection> {
    let is_token = |field: &&FieldDefinition| is_any_of(&field.name, &TOKENS) || folded(&field.name) == "refreshtoken";
    let tokens =
        types.fields(name).filter(is_token).filter(|field| types.is_leaf(&field.ty) && field.arguments.is_empty());
    tokens.map(|field| Selection::leaf(&field.name)).chain(selection::leaves(types, name)).collect()
}

/// The request has no session yet, so a server may well refuse to give more of the user than this.
fn user(types: Types, name: &str) -> Vec<Selection> {
    let mut leaves = selection::leaves(types, name);
    leaves.retain(|leaf| is_any_of(&leaf.head, &["id", "name"]) || is_any_of(&leaf.head, &ACCOUNTS));
    leaves
}

/// The path under `data` of a value that is set only when the login succeeds.
fn success(types: Types, field: &FieldDefinition, selections: &[Selection]) -> Option<String> {
    if types.is_leaf(&field.ty) {
        // A plain string is not enough: it may be a message that says the password is wrong.
        let shows_success = is_boolean(&field.ty) || is_any_of(field.ty.inner_named_type(), &TOKENS);
        return shows_success.then(|| field.name.to_string());
    }
    // A server that keeps its session in a cookie gives no token, but does give the user.
    let signs = [&TOKENS[..], &SUCCESS_FLAGS, &["id"]];
    let path = signs.iter().find_map(|names| path_to(selections, names))?;
    Some(format!("{}.{path}", field.name))
}

/// The dotted path to the first selected scalar that has one of these names.
fn path_to(selections: &[Selection], names: &[&str]) -> Option<String> {
    selections.iter().find_map(|Selection { head, within }| {
        if within.is_empty() {
            return is_any_of(head, names).then(|| head.clone());
        }
        let rest = path_to(within, names)?;
        Some(if head.starts_with("...") { rest } else { format!("{head}.{rest}") })
    })
}
