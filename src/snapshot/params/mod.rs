//! How each variable of a stored operation gets its value.

mod binding;
mod bounds;
mod draft;
mod passable;
mod rules;

use std::fmt::Write;

pub use self::binding::Binding;
use self::draft::Draft;
use self::rules::RulesBuilder;
use super::{Backend, Build, Route};
use crate::config::{self, ConfigPath, RouteName, Source};
use crate::graphql::input::{Rules, WhenAbsent};
use crate::graphql::{Operation, Type, Variable, is_index};
use crate::spelling::hint;

pub struct Param {
    /// The variable's name.
    pub name: String,
    pub ty: Type,
    /// Its place among the path's parameters.
    pub path_position: Option<usize>,
    pub rules: Rules,
    /// The values that come from who is calling. They fill the gaps in the templates of `rules`, by index.
    pub bindings: Vec<Binding>,
    is_whole_body: bool,
    default_json: Option<String>,
}

impl Param {
    /// The name that callers use.
    pub fn caller_name(&self) -> &str {
        &self.rules.caller_name
    }

    /// Whether a call that leaves it out is refused.
    pub fn is_required(&self) -> bool {
        matches!(self.rules.when_absent, WhenAbsent::Refuse)
    }

    /// Whether callers may give it. The route may still set some of its fields.
    pub fn is_open(&self) -> bool {
        !self.rules.is_set_by_route
    }

    /// Whether the route fixes or binds the variable, or a field inside it.
    pub fn is_set_by_route(&self) -> bool {
        self.rules.has_part_set_by_route()
    }

    /// Whether the variable, or a field inside it, depends on who is calling.
    pub fn is_bound(&self) -> bool {
        !self.bindings.is_empty()
    }

    pub fn is_whole_body(&self) -> bool {
        self.is_whole_body
    }

    /// The JSON that the upstream gets when the call gives nothing. A bound field with no default is null in it.
    pub fn default_json(&self) -> Option<&str> {
        self.default_json.as_deref()
    }

    /// What the caller calls a part of this parameter. `inner` is empty, or such as `.lines[0]` in the caller's names.
    pub fn name_of_part(&self, inner: &str) -> String {
        if self.is_whole_body && !inner.is_empty() {
            inner.strip_prefix('.').unwrap_or(inner).to_owned()
        } else {
            format!("{}{inner}", self.caller_name())
        }
    }

    /// Turns the upstream's keys and indexes within this variable into the name that the caller wrote. Returns `None`
    /// if the route sets that part.
    fn caller_path<'k>(&self, keys: impl Iterator<Item = &'k str>) -> Option<String> {
        if !self.is_open() {
            return None;
        }
        let mut rules = Some(&self.rules);
        let mut inner = String::new();
        for key in keys {
            if is_index(key) {
                _ = write!(inner, "[{key}]");
                continue;
            }
            rules = rules.and_then(|rules| rules.field(key));
            if rules.is_some_and(|rules| rules.is_set_by_route) {
                return None;
            }
            _ = write!(inner, ".{}", rules.map_or(key, |rules| &rules.caller_name));
        }
        Some(self.name_of_part(&inner))
    }
}

impl Route {
    /// Turns a path into the upstream's variables, such as `user.emails[0]` or `user.emails.0`, into the name that
    /// callers use for it. Returns `None` if there is no such variable, or if the route sets that value.
    pub fn caller_name(&self, variable_path: &str) -> Option<String> {
        let mut keys = variable_path.split(['.', '[', ']']).filter(|key| !key.is_empty());
        let variable = keys.next()?;
        self.params.iter().find(|param| param.name == variable)?.caller_path(keys)
    }
}

/// The start of a request to the upstream, up to the brace that opens its variables.
pub fn request_prefix(text: &str, operation_name: Option<&str>) -> String {
    let name = operation_name.map(|name| format!(",\"operationName\":\"{name}\"")).unwrap_or_default();
    ["{\"query\":", &serde_json::to_string(text).expect("text is JSON"), &name, ",\"variables\":{"].concat()
}

impl Build<'_> {
    /// One for each of the operation's variables, in their order.
    pub(super) fn params(
        &mut self,
        at: &ConfigPath,
        name: &RouteName,
        config: &config::Route,
        operation: &Operation,
        backend: &Backend,
    ) -> Vec<Param> {
        let params_at = at.key("params");
        let mut drafts = draft::gather(&params_at, &config.params, &mut self.errors);
        let mut params = Vec::new();
        for variable in &operation.variables {
            let draft = drafts.shift_remove(&variable.name);
            let draft = draft.unwrap_or_else(|| Draft::new(&variable.name, params_at.key(&variable.name)));
            params.push(self.param(&draft, variable, backend));
        }
        for unused in drafts.values() {
            self.errors.error(&unused.at, no_such_variable(operation, &unused.name));
        }
        if let Some(name) = rules::repeated_name(params.iter().map(|param| &param.rules)) {
            self.errors.error(&params_at, format!("two parameters have the name `{name}`"));
        }
        if params.iter().filter(|param| param.is_whole_body).count() > 1 {
            self.errors.error(&params_at, "only one variable can be the whole body");
        }
        self.place_path_parameters(at, name, operation, &mut params);
        params
    }

    fn param(&mut self, draft: &Draft, variable: &Variable, backend: &Backend) -> Param {
        let (mut rules, bindings) = RulesBuilder::build(self, backend, draft, variable);
        rules.description = rules.description.or_else(|| variable.description.clone());
        let defaults: Vec<_> =
            bindings.iter().map(|one| one.default.clone().unwrap_or_else(|| "null".into())).collect();
        let is_bound_without_default = rules.is_set_by_route && bindings.iter().any(|one| one.default.is_none());
        let default_json = match &rules.when_absent {
            WhenAbsent::Write(template) if !is_bound_without_default => Some(template.render(&defaults).into_owned()),
            _ => None,
        };
        Param {
            name: variable.name.clone(),
            ty: variable.ty.clone(),
            path_position: None,
            rules,
            bindings,
            is_whole_body: draft.config.from == Some(Source::Body),
            default_json,
        }
    }

    /// A path may name a parameter as callers do, or by its variable.
    fn place_path_parameters(
        &mut self,
        at: &ConfigPath,
        name: &RouteName,
        operation: &Operation,
        params: &mut [Param],
    ) {
        for (position, written) in name.parameters().enumerate() {
            let by_caller_name = params.iter().position(|param| param.is_open() && param.caller_name() == written);
            let Some(index) = by_caller_name.or_else(|| params.iter().position(|param| param.name == written)) else {
                self.errors.error(at, no_such_variable(operation, written));
                continue;
            };
            let param = &mut params[index];
            if param.path_position.is_some() {
                self.errors.error(at, format!("the path has `{written}` twice"));
            } else if !param.is_open() || param.is_whole_body {
                let message = "this is a path parameter, so it cannot be fixed or bound too";
                self.errors.error(&at.key("params").key(&param.name), message);
            }
            param.path_position = Some(position);
        }
    }
}

fn no_such_variable(operation: &Operation, name: &str) -> String {
    let hint = hint(name, operation.variables.iter().map(|variable| &variable.name));
    format!("`{}` has no variable `{name}`{hint}", operation.name)
}
