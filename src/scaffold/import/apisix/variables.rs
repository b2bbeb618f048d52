//! Settings whose values APISIX takes from elsewhere. `${{NAME}}` may be any part of a string in its standalone
//! file. A reference (`$env://NAME`, `$env://NAME/KEY` or `$secret://...`) is the whole of a plugin's setting.

use super::obstacle::Obstacle;
use crate::scaffold::import::setting::Setting;
use crate::scaffold::yaml::Template;

const ENVIRONMENT: &str = "$env://";
const SECRET_STORE: &str = "$secret://";

/// One `${{NAME}}` or `${{NAME:=fallback}}`.
pub struct Variable<'a> {
    pub name: &'a str,
    pub fallback: Option<&'a str>,
}

impl<'a> Variable<'a> {
    /// `None` unless the text is one variable and nothing else.
    pub fn parse(text: &'a str) -> Option<Self> {
        let inner = text.strip_prefix("${{")?.strip_suffix("}}")?;
        let variable = match inner.split_once(":=") {
            Some((name, fallback)) => Self { name: name.trim(), fallback: Some(fallback.trim()) },
            None => Self { name: inner.trim(), fallback: None },
        };
        (is_name(variable.name) && !inner.contains('}')).then_some(variable)
    }
}

fn strip_scheme<'a>(scheme: &str, text: &'a str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(scheme.len())?;
    start.eq_ignore_ascii_case(scheme).then_some(rest)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

pub fn is_reference(text: &str) -> bool {
    strip_scheme(ENVIRONMENT, text).is_some() || strip_scheme(SECRET_STORE, text).is_some()
}

/// Whether any string in the setting comes from elsewhere.
pub fn has_variable(setting: &Setting) -> bool {
    setting.any(&|part| part.peek_text().is_some_and(|text| text.contains("${{") || is_reference(&text)))
}

/// One whole setting, with the gateway's variables in place of APISIX's.
pub fn template(text: &str) -> Result<Template, Obstacle> {
    match strip_scheme(ENVIRONMENT, text) {
        Some(name) if is_name(name) => Ok(Template::default().variable(name, None)),
        _ if is_reference(text) => Err(Obstacle::Reference(text.to_owned())),
        _ => Ok(with_embedded_variables(text)),
    }
}

fn with_embedded_variables(text: &str) -> Template {
    let mut template = Template::default();
    let mut rest = text;
    while let Some(start) = rest.find("${{")
        && let Some(length) = rest[start..].find("}}")
    {
        let end = start + length + "}}".len();
        template = match Variable::parse(&rest[start..end]) {
            Some(variable) => template.text(&rest[..start]).variable(variable.name, variable.fallback),
            None => template.text(&rest[..end]),
        };
        rest = &rest[end..];
    }
    template.text(rest)
}
