//! Settings whose values APISIX takes from elsewhere. `${{NAME}}` may be any part of a string in its standalone
//! file. `$env://NAME`, `$env://NAME/KEY` and `$secret://...` are the whole of a plugin's setting.

use serde_json::Value;

use crate::scaffold::yaml::Template;

const ENVIRONMENT: &str = "$env://";
const SECRET_STORE: &str = "$secret://";

fn after<'a>(scheme: &str, text: &'a str) -> Option<&'a str> {
    text.split_at_checked(scheme.len()).filter(|(start, _)| start.eq_ignore_ascii_case(scheme)).map(|(_, rest)| rest)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|one| one.is_ascii_alphanumeric() || one == '_')
}

pub fn is_reference(text: &str) -> bool {
    after(ENVIRONMENT, text).or(after(SECRET_STORE, text)).is_some()
}

/// Whether any string in it comes from elsewhere.
pub fn has_variable(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("${{") || is_reference(text),
        Value::Array(items) => items.iter().any(has_variable),
        Value::Object(entries) => entries.values().any(has_variable),
        _ => false,
    }
}

/// One whole setting, with our variables in place of APISIX's.
pub fn template(text: &str) -> Result<Template, String> {
    match after(ENVIRONMENT, text) {
        Some(name) if is_name(name) => Ok(Template::default().variable(name, None)),
        _ if is_reference(text) => Err(format!("`{text}` is not a whole environment variable")),
        _ => Ok(embedded(text)),
    }
}

/// Turns `${{NAME}}` and `${{NAME:=fallback}}` into ours.
fn embedded(mut text: &str) -> Template {
    let mut template = Template::default();
    while let Some((before, (inner, rest))) =
        text.split_once("${{").and_then(|(before, rest)| Some((before, rest.split_once("}}")?)))
    {
        let (name, fallback) = inner.split_once(":=").map_or((inner, None), |(name, text)| (name, Some(text.trim())));
        template = match template.text(before) {
            template if is_name(name.trim()) && !inner.contains('}') => template.variable(name.trim(), fallback),
            template => template.text(&format!("${{{{{inner}}}}}")),
        };
        text = rest;
    }
    template.text(text)
}
