//! The smallest valid input of an operation. It holds what is required and nothing else, so that nobody who tries an
//! example sends a filter or a change that they did not mean.

use regex::Regex;
use serde_json::{Map, Value, json};

use super::components::Components;

/// Required input objects can nest without end only in a schema that is not valid.
const DEEPEST: usize = 16;
const LONGEST_TEXT: u64 = 256;
const UUID: &str = "3f2b8c1e-7a4d-4e6f-9b0a-5c1d2e3f4a5b";
const TIME: &str = "2030-01-15T09:00:00Z";

/// Text for a field or a scalar whose name, in lower case, has one of these endings. The first match is taken.
const TEXT_BY_ENDING: [(&[&str], &str); 10] = [
    (&["email", "emailaddress"], "name@example.com"),
    (&["url", "uri", "website"], "https://example.com/"),
    (&["uuid", "guid", "idempotency-key"], UUID),
    (&["datetime", "timestamp", "timestamptz", "instant"], TIME),
    (&["date"], "2030-01-15"),
    (&["time"], "09:00:00"),
    (&["password"], "example-Passw0rd"),
    (&["phone", "phonenumber"], "+12025550100"),
    (&["id", "bigint", "long", "decimal", "numeric", "bigfloat"], "1"),
    (&["name", "title"], "Example"),
];

/// Text that suits a field or a custom scalar, if its name says what it holds.
pub(super) fn text_for(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    let suits = |(endings, _): &&(&[&str], &str)| endings.iter().any(|ending| name.ends_with(ending));
    TEXT_BY_ENDING.iter().find(suits).map(|(_, text)| *text)
}

/// Gives an example to the body and to each required parameter, unless they have one or no valid one is known.
pub(super) fn add_to_inputs(operation: &mut Value, components: &Components) {
    let parameters = operation.get_mut("parameters").and_then(Value::as_array_mut);
    for parameter in parameters.into_iter().flatten().filter(|parameter| parameter["required"] == true) {
        let name = parameter["name"].as_str().unwrap_or_default().to_owned();
        match parameter.pointer_mut("/content/application~1json") {
            Some(content) => add_example(content, &name, components),
            None => add_example(parameter, &name, components),
        }
    }
    if let Some(content) = operation.pointer_mut("/requestBody/content/application~1json") {
        add_example(content, "", components);
    }
}

fn add_example(holder: &mut Value, name: &str, components: &Components) {
    if holder.get("example").is_none()
        && let Some(example) = smallest(&holder["schema"], name, components, 0)
    {
        holder["example"] = example;
    }
}

fn smallest(schema: &Value, name: &str, components: &Components, depth: usize) -> Option<Value> {
    if depth > DEEPEST {
        return None;
    }
    let inner = |schema: &Value, name: &str| smallest(schema, name, components, depth + 1);
    if let Some(given) = schema["examples"].get(0).or(schema.get("default")).or(schema["enum"].get(0)) {
        return Some(given.clone());
    }
    if let Some(other) = components.resolve(schema).or(schema["anyOf"].get(0)) {
        return inner(other, name);
    }
    match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
        Some("object") => {
            let mut object = Map::new();
            for key in needed_keys(schema) {
                object.insert(key.to_owned(), inner(&schema["properties"][key], key)?);
            }
            Some(object.into())
        }
        Some("array") if schema["maxItems"] == 0 => Some(json!([])),
        Some("array") => Some(json!([inner(&schema["items"], name.trim_end_matches('s'))?])),
        Some("integer") => Some(json!(number(schema, f64::ceil, f64::floor) as i64)),
        Some("number") => Some(json!(number(schema, f64::from, f64::from))),
        Some("boolean") => Some(true.into()),
        _ => text(schema, name).map(Value::from),
    }
}

/// The required keys. A `@oneOf` object has none, and needs one key: the first that is no object, if there is one.
fn needed_keys(schema: &Value) -> Vec<&str> {
    let mut keys: Vec<_> = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    if keys.is_empty() && schema["minProperties"] == 1 {
        let properties = schema["properties"].as_object().into_iter().flatten();
        let simplest =
            properties.min_by_key(|(_, property)| property.get("$ref").is_some() || property["type"] == "array");
        keys.extend(simplest.map(|(key, _)| key.as_str()));
    }
    keys
}

/// The allowed number that is nearest to 1.
fn number(schema: &Value, round_up: fn(f64) -> f64, round_down: fn(f64) -> f64) -> f64 {
    let least = schema["minimum"].as_f64().map_or(f64::MIN, round_up);
    let most = schema["maximum"].as_f64().map_or(f64::MAX, round_down);
    least.max(1.0).min(most)
}

/// `None` if the schema has a pattern that none of the usual texts matches.
fn text(schema: &Value, name: &str) -> Option<String> {
    let shortest = schema["minLength"].as_u64().unwrap_or(0);
    let longest = schema["maxLength"].as_u64().unwrap_or(u64::MAX);
    if shortest > LONGEST_TEXT {
        return None;
    }
    let pattern = schema["pattern"].as_str().map(Regex::new).transpose().ok()?;
    let length = 7.max(shortest).min(longest) as usize;
    let fitted = ["example", "EXAMPLE", "1234567"].map(|word| word.chars().cycle().take(length).collect::<String>());
    let mut candidates = text_for(name).map(str::to_owned).into_iter().chain(fitted);
    candidates.find(|text| {
        (shortest..=longest).contains(&(text.len() as u64))
            && pattern.as_ref().is_none_or(|pattern| pattern.is_match(text))
    })
}
