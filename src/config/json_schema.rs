//! The JSON Schema of the file, for editors. The types give the strict form, and this widens it to what `reader` takes.

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{Schema, json_schema};
use serde_json::{Value, json};

use super::Config;
use super::reader::{GUARDS, SHORTHANDS};

/// Text that holds `${NAME}` can turn out to be anything.
const VARIABLE: &str = r"\$\{.+\}";
const NUMBER: &str = r"^\s*[-+]?[0-9.][0-9.,_eE+\s-]*[kK]?$";

/// In draft 7, which is the latest that most editors know.
pub fn json_schema() -> Schema {
    let mut root = SchemaSettings::draft07().into_generator().into_root_schema_for::<Config>();
    widen(&mut root);
    for name in SHORTHANDS {
        let definition = root.pointer_mut(&format!("/definitions/{name}")).expect("the configuration uses this type");
        let first_key = definition["properties"].as_object().and_then(|keys| keys.values().next()).cloned();
        allow(definition.try_into().expect("this is a schema"), first_key.expect("the type has keys"));
    }
    root.insert("title".into(), "querygate".into());
    root.insert("patternProperties".into(), json!({ "^x-": { "description": "Ignored; a place for YAML anchors." } }));
    root
}

fn widen(schema: &mut Schema) {
    transform_subschemas(&mut widen, schema);
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    // These are Rust's names, such as `uint16`. `minimum` and `maximum` say the same.
    schema.remove("format");
    if let Some(words) = words(schema) {
        return allow(schema, text_like(&any_spelling(&words)));
    }
    // The words of an enum whose values have descriptions are widened together, by their parent.
    if schema.get("const").is_some() {
        return;
    }
    let types = schema.get("type").map(|types| types.get(0).unwrap_or(types));
    match types.and_then(Value::as_str) {
        Some("string") => add_types(schema, &["number", "boolean"]),
        Some("integer" | "number") => allow(schema, text_like(NUMBER)),
        Some("boolean") => {
            allow(schema, text_like(&any_spelling(&["true", "false", "yes", "no", "on", "off", "0", "1"])));
            allow(schema, json!({ "type": "integer", "minimum": 0, "maximum": 1 }));
        }
        Some("array") => {
            let one_item = schema.get("items").cloned().unwrap_or(true.into());
            allow(schema, one_item);
        }
        Some("object") => widen_section(schema),
        _ => {}
    }
}

/// A key with nothing after it counts as left out, unless it is a guard. A section may be empty.
fn widen_section(schema: &mut Schema) {
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    if let Some(Value::Object(keys)) = schema.get_mut("properties") {
        for (key, value) in keys {
            let Ok(value) = <&mut Schema>::try_from(value) else { continue };
            if GUARDS.contains(&key.as_str()) {
                value.insert("not".into(), json!({ "type": "null" }));
            } else if !required.iter().any(|required| required == key) {
                allow_null(value);
            }
        }
        schema.insert("additionalProperties".into(), false.into());
    }
    if required.is_empty() {
        add_types(schema, &["null", "array"]);
        schema.insert("maxItems".into(), 0.into());
    }
}

/// The values of an enum.
fn words(schema: &Schema) -> Option<Vec<String>> {
    fn listed(choice: &Value) -> Vec<&Value> {
        choice["enum"].as_array().into_iter().flatten().chain(choice.get("const")).collect()
    }
    let choices = match schema.get("oneOf") {
        Some(choices) => choices.as_array()?.as_slice(),
        None if schema.get("enum").is_some() => std::slice::from_ref(schema.as_value()),
        None => return None,
    };
    choices.iter().flat_map(listed).map(|word| word.as_str().map(str::to_owned)).collect()
}

/// A pattern for these words in any letter case, with a dash or a space for an underscore.
fn any_spelling(words: &[impl AsRef<str>]) -> String {
    let letter = |letter: char| match letter {
        '_' => "[-_ ]".to_owned(),
        'a'..='z' => format!("[{letter}{}]", letter.to_ascii_uppercase()),
        _ => letter.to_string(),
    };
    let words: Vec<String> = words.iter().map(|word| word.as_ref().chars().map(letter).collect()).collect();
    format!("^({})$", words.join("|"))
}

fn text_like(pattern: &str) -> Value {
    json!({ "type": "string", "pattern": format!("{VARIABLE}|{pattern}") })
}

fn add_types(schema: &mut Schema, more: &[&str]) {
    let Some(types) = schema.get_mut("type") else { return };
    let mut all = types.as_array().cloned().unwrap_or_else(|| vec![types.clone()]);
    for ty in more.iter().map(|ty| Value::from(*ty)) {
        push_new(&mut all, ty);
    }
    *types = all.into();
}

fn allow_null(schema: &mut Schema) {
    if schema.get("type").is_some() {
        add_types(schema, &["null"]);
    } else if ["anyOf", "allOf", "$ref"].iter().any(|keyword| schema.get(*keyword).is_some()) {
        allow(schema, json!({ "type": "null" }));
    }
}

/// Adds another form that a value may take. The description and the default stay on the outside, where editors look.
fn allow(schema: &mut Schema, form: Value) {
    if schema.get("anyOf").is_none() {
        let mut strict = std::mem::replace(schema, json_schema!({}));
        for key in ["description", "default"] {
            if let Some(value) = strict.remove(key) {
                schema.insert(key.into(), value);
            }
        }
        schema.insert("anyOf".into(), json!([strict]));
    }
    if let Some(Value::Array(forms)) = schema.get_mut("anyOf") {
        push_new(forms, form);
    }
}

fn push_new(list: &mut Vec<Value>, item: Value) {
    if !list.contains(&item) {
        list.push(item);
    }
}
