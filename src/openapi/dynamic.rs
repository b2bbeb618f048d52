//! The endpoint that takes callers' own GraphQL.

use http::Method;
use serde_json::{Value, json};

use super::limits::{Limits, UNDISCLOSED};
use super::markdown::table;
use super::schema_parts::{Object, described, json_body, json_content, nullable};
use crate::config::{ConfigPath, Files};
use crate::snapshot::Dynamic;

const EXAMPLE_QUERY: &str = "{ __typename }";

/// A name, whether it is an object rather than text, and a description.
const PARTS: [(&str, bool, &str); 5] = [
    ("query", false, "The GraphQL document. Required unless `documentId` or `extensions` names one."),
    ("operationName", false, "Which of the document's operations to run."),
    ("variables", true, "The operation's variables, by name."),
    ("documentId", false, "The id of a document that the gateway knows."),
    ("extensions", true, "`persistedQuery.sha256Hash` names a document by its hash."),
];

pub(super) fn add_inputs(operation: &mut Value, method: &Method) {
    let mut parameters = Vec::new();
    let mut body = Object::default();
    for (name, is_object, description) in PARTS {
        let schema = json!({ "type": if is_object { "object" } else { "string" } });
        let mut parameter = json!({ "name": name, "in": "query", "description": description });
        if is_object {
            parameter["content"] = json_content(schema.clone());
        } else {
            parameter["schema"] = schema.clone();
        }
        if name == "query" {
            parameter["example"] = EXAMPLE_QUERY.into();
            // The parameter is optional, but a call with no parameter at all fails.
            parameter["x-send-example"] = true.into();
        }
        parameters.push(parameter);
        body.add(name, described(nullable(schema), Some(description)), false);
    }
    if method == Method::GET {
        operation["parameters"] = parameters.into();
    } else {
        operation["requestBody"] = json_body(body.into_schema(), true);
        operation["requestBody"]["content"]["application/json"]["example"] = json!({ "query": EXAMPLE_QUERY });
    }
}

/// What a query may be on each plan, as Markdown and as JSON. Bounds in shadow refuse nothing, and are not shown.
pub(super) fn bounds(dynamic: &Dynamic, limits: &Limits, files: &Files) -> (String, Value) {
    let at = ConfigPath::root().key("dynamic");
    let mut rows = Vec::new();
    let mut entries = Vec::new();
    for plan in limits.plans() {
        let bounds = dynamic.bounds(plan);
        let mut entry = json!({ "plan": plan });
        // Adds a bound to the entry, and returns it in words.
        let mut add = |config_key: &str, json_key: &str, value: Value| {
            let is_private_for_plan =
                plan.is_some_and(|plan| files.is_private(&at.key("plans").key(plan).key(config_key)));
            if is_private_for_plan || files.is_private(&at.key(config_key)) {
                return UNDISCLOSED.to_owned();
            }
            let words = match value {
                Value::Null => "any".to_owned(),
                Value::Bool(true) => "yes".to_owned(),
                Value::Bool(false) => "no".to_owned(),
                _ => value.to_string(),
            };
            entry[json_key] = value;
            words
        };
        let enforced = |max: u64| Value::from((!dynamic.shadow).then_some(max));
        rows.push([
            limits.plan_in_words(plan),
            add("max_cost", "maxCost", enforced(bounds.max_cost)),
            add("max_depth", "maxDepth", enforced(bounds.max_depth.into())),
            add("max_aliases", "maxAliases", enforced(bounds.max_aliases)),
            add("mutations", "mutations", bounds.mutations.into()),
            add("introspection", "introspection", bounds.introspection.into()),
        ]);
        entries.push(entry);
    }
    let rule = if dynamic.only_documents { "Only documents that the gateway knows are run.\n\n" } else { "" };
    let exposure =
        if dynamic.is_restricted { "Only some fields are open. Selecting another gets 403.\n\n" } else { "" };
    let heads = ["Plan", "Most cost", "Most depth", "Most aliases", "Mutations", "Introspection"];
    (rule.to_owned() + exposure + &table(heads, rows), entries.into())
}
