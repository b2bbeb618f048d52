//! How each variable of a stored operation gets its value.

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Backend, Build};
use crate::config::{self, ConfigPath, Literal, RouteName, Source};
use crate::graphql::{InputError, Operation, Scalars, Schema, Type, Variable, input};
use crate::spelling::hint;

pub struct Param {
    pub name: String,
    pub ty: Type,
    /// The operation's own default, as JSON. The upstream applies it.
    pub declared_default: Option<String>,
    /// Its place among the path's parameters.
    pub path_position: Option<usize>,
    pub supply: Supply,
}

/// Values are JSON.
pub enum Supply {
    Caller { default: Option<String>, min: Option<f64>, max: Option<f64>, whole_body: bool },
    Bound { source: Source, default: Option<String> },
    Fixed(String),
}

impl Param {
    /// Whether a call that leaves it out is refused.
    pub fn is_required(&self) -> bool {
        match &self.supply {
            Supply::Caller { default: None, min: None, max: None, .. } => {
                self.ty.is_non_null() && self.declared_default.is_none()
            }
            Supply::Caller { default, .. } => default.is_none(),
            Supply::Bound { .. } | Supply::Fixed(_) => false,
        }
    }

    /// The name that callers use.
    pub fn caller_name(&self) -> &str {
        &self.name
    }

    /// Whether the route fixes or binds the variable, or a field inside it.
    pub fn is_set_by_route(&self) -> bool {
        !matches!(self.supply, Supply::Caller { .. })
    }

    /// Whether the variable, or a field inside it, depends on who is calling.
    pub fn is_bound(&self) -> bool {
        matches!(self.supply, Supply::Bound { .. })
    }

    /// The JSON that the upstream gets when the call gives nothing: a fixed value, or the route's default.
    pub fn default_json(&self) -> Option<&str> {
        match &self.supply {
            Supply::Fixed(json) => Some(json),
            Supply::Caller { default, .. } | Supply::Bound { default, .. } => default.as_deref(),
        }
    }

    pub fn is_whole_body(&self) -> bool {
        matches!(self.supply, Supply::Caller { whole_body: true, .. })
    }

    /// The JSON of a configured value or a claim, as JSON of this type. Text, which is all that the environment and
    /// headers hold, is read as in a URL where the type takes no string.
    pub fn coerce(ty: &Type, value: &str, schema: Option<&Schema>, scalars: &Scalars) -> Result<String, InputError> {
        let (mut json, is_number) =
            (String::new(), value.starts_with(|first: char| first == '-' || first.is_ascii_digit()));
        match serde_json::from_str::<String>(value) {
            Ok(text) => input::from_text(&[(&[], Some(&text))], ty, schema, scalars, &mut json)?,
            Err(_) if is_number && matches!(ty.inner_named_type().as_str(), "String" | "ID") => {
                json = format!("\"{value}\"")
            }
            Err(_) => json = value.to_owned(),
        }
        input::check(&json, ty, schema).map(|()| json)
    }
}

/// Coerces each item or field of a configured value by its own type, since `${NAME}` is text at any depth. A part that
/// does not fit is left as it is, for the check of the whole value to report with its path.
fn coerce_parts(ty: &Type, value: &str, schema: Option<&Schema>, scalars: &Scalars) -> String {
    let part = |ty, written: &RawValue| {
        let json = coerce_parts(ty, written.get(), schema, scalars);
        let json = Param::coerce(ty, &json, schema, scalars).unwrap_or(json);
        RawValue::from_string(json).unwrap_or_else(|_| written.to_owned())
    };
    let object = schema.and_then(|schema| schema.inner().get_input_object(ty.inner_named_type()));
    let coerced = if ty.is_list()
        && let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(value)
    {
        serde_json::to_string(&Vec::from_iter(items.into_iter().map(|item| part(ty.item_type(), item))))
    } else if let Some(object) = object
        && let Ok(mut fields) = serde_json::from_str::<IndexMap<String, Box<RawValue>>>(value)
    {
        for (name, json) in &mut fields {
            if let Some(field) = object.fields.get(name.as_str()) {
                *json = part(&field.ty, json);
            }
        }
        serde_json::to_string(&fields)
    } else {
        return value.to_owned();
    };
    coerced.expect("the parts are JSON")
}

/// The start of a request to the upstream, up to the brace that opens its variables.
pub fn request_prefix(text: &str, operation_name: Option<&str>) -> String {
    let name = operation_name.map(|name| format!(",\"operationName\":\"{name}\"")).unwrap_or_default();
    ["{\"query\":", &serde_json::to_string(text).expect("text is JSON"), &name, ",\"variables\":{"].concat()
}

impl Build<'_> {
    pub(super) fn params(
        &mut self,
        at: &ConfigPath,
        name: &RouteName,
        config: &config::Route,
        operation: &Operation,
        backend: &Backend,
    ) -> Vec<Param> {
        let names = || operation.variables.iter().map(|variable| variable.name.as_str());
        let unknown = |name: &str| format!("`{}` has no variable `{name}`{}", operation.name, hint(name, names()));
        for (position, parameter) in name.parameters().enumerate() {
            if !names().any(|name| name == parameter) {
                self.errors.error(at, unknown(parameter));
            } else if name.parameters().take(position).any(|earlier| earlier == parameter) {
                self.errors.error(at, format!("the path has `{parameter}` twice"));
            }
        }
        for key in config.params.keys().filter(|key| !names().any(|name| name == *key)) {
            self.errors.error(&at.key("params").key(key), unknown(key));
        }
        let params = operation.variables.iter().map(|variable| {
            let at = at.key("params").key(&variable.name);
            let supply =
                self.supply(&at, variable, &config.params.get(&variable.name).cloned().unwrap_or_default(), backend);
            let path_position = name.parameters().position(|parameter| parameter == variable.name);
            if path_position.is_some() && !matches!(supply, Supply::Caller { whole_body: false, .. }) {
                self.errors.error(&at, "this is a path parameter, so it cannot be fixed or bound too");
            }
            let declared_default = variable.default.as_ref().map(Value::to_string);
            Param { name: variable.name.clone(), ty: variable.ty.clone(), declared_default, path_position, supply }
        });
        let params: Vec<_> = params.collect();
        if params.iter().filter(|param| param.is_whole_body()).count() > 1 {
            self.errors.error(&at.key("params"), "only one variable can be the whole body");
        }
        params
    }

    fn supply(&mut self, at: &ConfigPath, variable: &Variable, config: &config::Param, backend: &Backend) -> Supply {
        let config::Param { value, from, default, min, max, .. } = config;
        let (min, max, is_bounded) = (*min, *max, min.is_some() || max.is_some());
        let default = default.as_ref().map(|default| self.literal(&at.key("default"), variable, default, backend));
        match (value, from) {
            (Some(value), None) if default.is_none() && !is_bounded => {
                Supply::Fixed(self.literal(&at.key("value"), variable, value, backend))
            }
            (None, Some(source)) if *source != Source::Body && !is_bounded => {
                self.check_source(&at.key("from"), source);
                Supply::Bound { source: source.clone(), default }
            }
            (None, None | Some(Source::Body)) => {
                let declared = || variable.default.as_ref().filter(|_| is_bounded).map(Value::to_string);
                let default = default.or_else(declared).filter(|default| !is_bounded || default != "null");
                if is_bounded {
                    self.check_bounds(
                        at,
                        variable,
                        default.as_deref(),
                        (min.unwrap_or(f64::MIN), max.unwrap_or(f64::MAX)),
                    );
                }
                Supply::Caller { default, min, max, whole_body: from.is_some() }
            }
            _ => {
                self.errors.error(at, "`value` goes with no other key, and `from` with none but `default`");
                Supply::Fixed("null".into())
            }
        }
    }

    fn check_bounds(&mut self, at: &ConfigPath, variable: &Variable, default: Option<&str>, (min, max): (f64, f64)) {
        let default = default.and_then(|default| default.trim_matches('"').parse::<f64>().ok());
        if variable.ty.is_list() || matches!(variable.ty.inner_named_type().as_str(), "String" | "Boolean") {
            self.errors.error(at, format!("`min` and `max` are for numbers, and this is `{}`", variable.ty));
        } else if min > max {
            self.errors.error(at, "`min` is above `max`");
        } else if let Some(default) = default.filter(|default| !(min..=max).contains(default)) {
            self.errors.error(at, format!("the default, {default}, is outside `min` and `max`"));
        }
    }

    fn literal(&mut self, at: &ConfigPath, variable: &Variable, Literal(value): &Literal, backend: &Backend) -> String {
        let describe = |error: InputError| format!("`{}{}`: {}", variable.name, error.path, error.message);
        let (ty, scalars) = (&variable.ty, &self.config.scalars);
        let coerce =
            |schema| Param::coerce(ty, &coerce_parts(ty, value, schema, scalars), schema, scalars).map_err(describe);
        let (untyped, typed) = (coerce(None), coerce(backend.schema()));
        match (typed, untyped) {
            (Ok(json), _) => json,
            (Err(problem), Ok(json)) => {
                self.schema_problems(backend).error(at, problem);
                json
            }
            (Err(problem), Err(_)) => {
                self.errors.error(at, problem);
                "null".into()
            }
        }
    }
}
