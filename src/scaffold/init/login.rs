//! Recognises a login.

use apollo_compiler::Node;
use apollo_compiler::ast::{FieldDefinition, InputValueDefinition};

use super::names::folded;
use crate::graphql::Schema;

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
const TOKENS: [&str; 6] = ["token", "accesstoken", "authtoken", "sessiontoken", "jwt", "jwttoken"];

/// Where the field takes the account's name, if it is a login with a password.
pub fn account_path(schema: &Schema, field: &FieldDefinition) -> Option<String> {
    let name = folded(&field.name);
    LOGINS.iter().find(|login| name.contains(*login))?;
    account_among(schema, field.arguments.iter().collect()).or_else(|| {
        field.arguments.iter().filter(|argument| !argument.ty.is_list()).find_map(|argument| {
            let input = schema.inner().get_input_object(argument.ty.inner_named_type())?;
            let account = account_among(schema, input.fields.values().map(|field| &field.node).collect())?;
            Some(format!("{}.{account}", argument.name))
        })
    })
}

fn account_among(schema: &Schema, inputs: Vec<&Node<InputValueDefinition>>) -> Option<String> {
    inputs.iter().find(|input| folded(&input.name).contains("pass"))?;
    let accounts = inputs.iter().filter(|input| {
        ACCOUNTS.contains(&folded(&input.name).as_str())
            && !input.ty.is_list()
            && schema.inner().get_scalar(input.ty.inner_named_type()).is_some()
    });
    accounts.min_by_key(|input| !input.is_required()).map(|input| input.name.to_string())
}

/// Whether a field of this name holds what a login gives.
pub fn is_token(name: &str) -> bool {
    TOKENS.contains(&folded(name).as_str())
}
