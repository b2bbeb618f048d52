//! Environment variables, and `${NAME}` in values.

use std::collections::HashMap;

/// The variables that `${NAME}` can name.
#[derive(Clone, Default)]
pub struct Environment(pub HashMap<String, String>);

/// The messages repeat nothing but a plain name. Other text may be a piece of a password.
#[derive(Debug, thiserror::Error)]
pub(super) enum ExpansionError {
    #[error("`${{` has no closing `}}`; write `$${{` for a literal `${{`")]
    Unclosed,
    #[error("one `${{...}}` cannot hold another")]
    Nested,
    #[error("the environment variable `{0}` is not set")]
    Unset(String),
    #[error(
        "expected `${{NAME}}` of a variable that is set, or `${{NAME:-fallback}}`; write `$${{` for a literal `${{`"
    )]
    Malformed,
}

pub(super) struct Expanded {
    pub text: String,
    /// What each `${...}` stood for. There is none if the text had nothing but the escape `$${`.
    pub substitutions: Vec<String>,
}

impl Environment {
    /// Variables that are not UTF-8 are left out.
    pub fn of_process() -> Self {
        let mut variables = HashMap::new();
        for (name, value) in std::env::vars_os() {
            if let (Ok(name), Ok(value)) = (name.into_string(), value.into_string()) {
                variables.insert(name, value);
            }
        }
        Self(variables)
    }

    /// Expands `${NAME}` and `${NAME:-fallback}`. `$${` is a literal `${`.
    pub(super) fn expand(&self, mut text: &str) -> Result<Expanded, ExpansionError> {
        let mut expanded = Expanded { text: String::new(), substitutions: Vec::new() };
        while let Some((before, rest)) = text.split_once("${") {
            expanded.text.push_str(before);
            if before.ends_with('$') {
                expanded.text.push('{');
                text = rest;
                continue;
            }
            let (reference, rest) = rest.split_once('}').ok_or(ExpansionError::Unclosed)?;
            let value = self.look_up(reference)?;
            expanded.text.push_str(value);
            expanded.substitutions.push(value.to_owned());
            text = rest;
        }
        expanded.text.push_str(text);
        Ok(expanded)
    }

    /// `reference` is the text between the braces.
    fn look_up<'a>(&'a self, reference: &'a str) -> Result<&'a str, ExpansionError> {
        if reference.contains("${") {
            return Err(ExpansionError::Nested);
        }
        if let Some((name, fallback)) = reference.split_once(":-") {
            let value = self.0.get(name).filter(|value| !value.is_empty());
            return Ok(value.map_or(fallback, String::as_str));
        }
        let is_name =
            !reference.is_empty() && reference.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        match self.0.get(reference) {
            Some(value) => Ok(value),
            None if is_name => Err(ExpansionError::Unset(reference.to_owned())),
            None => Err(ExpansionError::Malformed),
        }
    }
}
