//! The endpoint that takes callers' own GraphQL.

use http::Method;
use serde_json::{Value, json};

use super::limits::Limits;
use super::markdown::table;
use super::parameters::{json_body, json_content};
use super::types::{Object, described, nullable};
use crate::snapshot::Dynamic;

/// A name, whether it is an object rather than text, and a description.
const PARTS: [(&str, bool, &str); 5] = [
    ("query", false, "The GraphQL document. Required unless `documentId` or `extensions` names one."),
    ("operationName", false, "Which of the document's operations to run."),
    ("variables", true, "The operation's variables, by name."),
    ("documentId", false, "The id of a document that the gateway knows."),
    ("extensions", true, "`persistedQuery.sha256Hash` names a document by its hash."),
];

pub(super) fn add_inputs(operation: &mut Value, method: &Method) {
    let (mut parameters, mut body) = (Vec::new(), Object::default());
    for (name, is_object, description) in PARTS {
        let schema = json!({ "type": if is_object { "object" } else { "string" } });
        let mut parameter = json!({ "name": name, "in": "query", "description": description });
        match is_object {
            true => parameter["content"] = json_content(schema.clone()),
            false => parameter["schema"] = schema.clone(),
        }
        parameters.push(parameter);
        body.add(name, described(nullable(schema), Some(description)), false);
    }
    if method == Method::GET {
        operation["parameters"] = parameters.into();
    } else {
        operation["requestBody"] = json_body(body.into_schema(), true);
        operation["requestBody"]["content"]["application/json"]["example"] = json!({ "query": "{ __typename }" });
    }
}

/// What a query may be on each plan, as Markdown and as JSON. Bounds in shadow refuse nothing, and are not shown.
pub(super) fn bounds(dynamic: &Dynamic, limits: &Limits) -> (String, Value) {
    let (mut rows, mut entries) = (Vec::new(), Vec::new());
    for plan in limits.plans() {
        let bounds = dynamic.bounds(plan);
        let [cost, depth, aliases] =
            [bounds.max_cost, bounds.max_depth.into(), bounds.max_aliases].map(|max| (!dynamic.shadow).then_some(max));
        let figure = |max: Option<u64>| max.map_or("any".into(), |max| max.to_string());
        let [mutations, introspection] =
            [bounds.mutations, bounds.introspection].map(|on| if on { "yes" } else { "no" });
        let plan_name = limits.plan_in_words(plan);
        rows.push([plan_name, figure(cost), figure(depth), figure(aliases), mutations.into(), introspection.into()]);
        entries.push(json!({
            "plan": plan,
            "maxCost": cost,
            "maxDepth": depth,
            "maxAliases": aliases,
            "mutations": bounds.mutations,
            "introspection": bounds.introspection,
        }));
    }
    let rule = if dynamic.only_documents { "Only documents that the gateway knows are run.\n\n" } else { "" };
    let heads = ["Plan", "Most cost", "Most depth", "Most aliases", "Mutations", "Introspection"];
    (rule.to_owned() + &table(heads, rows), entries.into())
}
