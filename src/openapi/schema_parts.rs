//! Pieces that JSON Schemas are made of.

use apollo_compiler::ast::DirectiveList;
use serde_json::{Map, Value, json};

use super::markdown::paragraphs;

/// An object's schema in the making.
#[derive(Default)]
pub(super) struct Object {
    properties: Map<String, Value>,
    pub required: Vec<String>,
}

impl Object {
    pub fn add(&mut self, name: &str, schema: Value, is_required: bool) {
        self.properties.insert(name.to_owned(), schema);
        if is_required {
            self.required.push(name.to_owned());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.properties.is_empty()
    }

    pub fn into_schema(self) -> Value {
        let mut schema = json!({ "type": "object" });
        schema["properties"] = self.properties.into();
        if !self.required.is_empty() {
            schema["required"] = self.required.into();
        }
        schema
    }

    pub fn into_closed_schema(self) -> Value {
        let mut schema = self.into_schema();
        schema["additionalProperties"] = false.into();
        schema
    }
}

pub(super) fn nullable(mut schema: Value) -> Value {
    let only_null = json!({ "type": "null" });
    let Some(keywords) = schema.as_object_mut().filter(|keywords| !keywords.contains_key("$ref")) else {
        return json!({ "anyOf": [schema, only_null] });
    };
    // The only `not` that is ever written forbids null.
    keywords.shift_remove("not");
    if let Some(Value::Array(choices)) = keywords.get_mut("anyOf") {
        choices.push(only_null);
    }
    if let Some(Value::Array(values)) = keywords.get_mut("enum") {
        values.push(Value::Null);
    }
    match keywords.get_mut("type") {
        Some(Value::Array(types)) => types.push("null".into()),
        Some(only) => *only = json!([only, "null"]),
        None => {}
    }
    schema
}

pub(super) fn any_of(mut choices: Vec<Value>) -> Value {
    match choices.len() {
        0 => json!({}),
        1 => choices.remove(0),
        _ => json!({ "anyOf": choices }),
    }
}

pub(super) fn described(mut part: Value, description: Option<&str>) -> Value {
    if let Some(description) = description.filter(|text| !text.trim().is_empty()) {
        part["description"] = description.into();
    }
    part
}

/// Adds what GraphQL says of a field or an argument to a schema or a parameter.
pub(super) fn annotated(mut part: Value, description: Option<&str>, directives: &DirectiveList) -> Value {
    let deprecation = deprecation(directives);
    if deprecation.is_some() {
        part["deprecated"] = true.into();
    }
    described(part, Some(&paragraphs([description.map(str::to_owned), deprecation])))
}

pub(super) fn deprecation(directives: &DirectiveList) -> Option<String> {
    let reason = directives.get("deprecated")?.specified_argument_by_name("reason").and_then(|reason| reason.as_str());
    Some(reason.map_or("Deprecated.".into(), |reason| format!("Deprecated: {reason}")))
}

pub(super) fn with_default(mut schema: Value, default: Option<Value>) -> Value {
    match default {
        // Some generators drop a whole operation for a default that is an object.
        Some(object @ Value::Object(_)) => schema["examples"] = json!([object]),
        Some(default) => schema["default"] = default,
        None => {}
    }
    schema
}

pub(super) fn json_content(schema: Value) -> Value {
    json!({ "application/json": { "schema": schema } })
}

pub(super) fn json_body(schema: Value, is_required: bool) -> Value {
    json!({ "required": is_required, "content": json_content(schema) })
}
