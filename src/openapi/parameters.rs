//! What a caller gives a stored route. Variables that the route fixes or binds are left out.

use std::collections::HashMap;

use apollo_compiler::ast::{self, InputValueDefinition};
use apollo_compiler::schema::ExtendedType;
use http::Method;
use serde_json::{Value, json};

use super::Builder;
use super::types::{Medium, Object, Types, annotated, nullable};
use crate::graphql::{ScalarKind, Type};
use crate::snapshot::{Endpoint, Param, Route, Supply};

impl Builder<'_> {
    /// Adds `parameters` and `requestBody`. `path_names` are those of the path as the document has it.
    pub(super) fn add_inputs(
        &mut self,
        operation: &mut Value,
        endpoint: &Endpoint,
        route: &Route,
        path_names: &[&str],
    ) {
        let types = Types::of(self.snapshot, endpoint);
        let arguments = arguments(route, types);
        let prefers_url = matches!(endpoint.name.method, Method::GET | Method::DELETE)
            || route.params.iter().any(Param::is_whole_body);
        let (mut parameters, mut body) = (Vec::new(), Object::default());
        for param in route.params.iter().filter(|param| matches!(param.supply, Supply::Caller { .. })) {
            let annotate = |part| match arguments.get(param.name.as_str()) {
                Some(argument) => annotated(part, argument.description.as_deref(), &argument.directives),
                None => part,
            };
            let names_account = route.login.as_ref().is_some_and(|login| login.account.0[0] == param.name);
            let is_required = param.is_required() || names_account && default_of(param).is_none();
            if let Some(position) = param.path_position {
                let parameter = json!({ "name": path_names[position], "in": "path", "required": true });
                parameters.push(annotate(self.in_url(parameter, param, types)));
            } else if prefers_url && !param.is_whole_body() {
                let parameter = json!({ "name": param.name, "in": "query", "required": is_required });
                parameters.push(annotate(self.in_url(parameter, param, types)));
            } else {
                let ty = if is_required { param.ty.clone().non_null() } else { param.ty.clone() };
                let mut schema = annotate(self.value(param, &ty, Medium::JsonInput, types));
                if names_account && schema["type"] == "string" {
                    schema["minLength"] = 1.into();
                }
                match param.is_whole_body() {
                    true => operation["requestBody"] = json_body(schema, is_required),
                    false => body.add(&param.name, schema, is_required),
                }
            }
        }
        if !parameters.is_empty() {
            operation["parameters"] = parameters.into();
        }
        if !body.is_empty() {
            let is_required = !body.required.is_empty();
            let schema = if route.ignores_unknown_params { body.into_schema() } else { body.into_closed_schema() };
            operation["requestBody"] = json_body(schema, is_required);
        }
    }

    /// Plain text where that can spell the type, and else JSON.
    fn in_url(&mut self, mut parameter: Value, param: &Param, types: Types) -> Value {
        let (mut ty, name) = (param.ty.clone().non_null(), param.ty.inner_named_type());
        let (kind, is_in_path) = (types.kind(name), param.path_position.is_some());
        if kind == Some(ScalarKind::Json) || ty.item_type().is_list() {
            parameter["content"] = json_content(self.value(param, &ty, Medium::JsonInput, types));
            return parameter;
        }
        // A path cannot repeat a key, and only numbers and enums are split at commas.
        if is_in_path && kind != Some(ScalarKind::Number) && !types.get(name).is_some_and(ExtendedType::is_enum) {
            ty = ty.item_type().clone();
        }
        let mut schema = self.value(param, &ty, Medium::Url, types);
        if ty.is_list() && parameter["required"] == true {
            schema["minItems"] = 1.into();
        } else if is_in_path && schema["type"] == "string" {
            schema["minLength"] = 1.into();
        }
        parameter["schema"] = schema;
        parameter
    }

    fn value(&mut self, param: &Param, ty: &Type, medium: Medium, types: Types) -> Value {
        let default = default_of(param).filter(|_| param.path_position.is_none());
        let bounds = match param.supply {
            Supply::Caller { min, max, .. } if min.or(max).is_some() => [("minimum", min), ("maximum", max)],
            _ => {
                let schema = types.json_schema(ty, medium, &mut self.components);
                return types.with_default(schema, default, ty, medium);
            }
        };
        // Bounds make a number of any scalar.
        let number = if ty.inner_named_type() == "Int" {
            json!({ "type": "integer", "format": "int32" })
        } else {
            json!({ "type": if ty.inner_named_type() == "ID" { "integer" } else { "number" } })
        };
        let default = default.and_then(|default| default.as_f64().or_else(|| default.as_str()?.parse().ok()));
        // Null takes the default.
        let number = if medium == Medium::JsonInput && default.is_some() { nullable(number) } else { number };
        bounds.into_iter().chain([("default", default)]).fold(number, |mut schema, (keyword, figure)| {
            figure.inspect(|figure| schema[keyword] = without_needless_fraction(*figure));
            schema
        })
    }
}

fn without_needless_fraction(figure: f64) -> Value {
    if figure as i64 as f64 == figure { (figure as i64).into() } else { figure.into() }
}

fn default_of(param: &Param) -> Option<Value> {
    let Supply::Caller { default, .. } = &param.supply else { return None };
    serde_json::from_str(default.as_ref().or(param.declared_default.as_ref())?)
        .ok()
        .filter(|json: &Value| !json.is_null())
}

pub(super) fn json_content(schema: Value) -> Value {
    json!({ "application/json": { "schema": schema } })
}

pub(super) fn json_body(schema: Value, is_required: bool) -> Value {
    json!({ "required": is_required, "content": json_content(schema) })
}

/// For each variable, the first argument or input field that it is given to. That is what describes it.
fn arguments<'a>(route: &'a Route, types: Types<'a>) -> HashMap<&'a str, &'a InputValueDefinition> {
    let fields = route.typed.iter().flat_map(|typed| typed.operation().all_fields(typed.document()));
    let mut given: Vec<(&InputValueDefinition, &ast::Value)> = Vec::new();
    for field in fields {
        let pair = |argument: &'a apollo_compiler::Node<ast::Argument>| {
            Some((&**field.definition.argument_by_name(&argument.name)?, &*argument.value))
        };
        given.extend(field.arguments.iter().filter_map(pair));
    }
    let mut found = HashMap::new();
    while let Some((definition, value)) = given.pop() {
        match (value, types.get(definition.ty.inner_named_type())) {
            (ast::Value::Variable(name), _) => _ = found.insert(name.as_str(), definition),
            (ast::Value::List(items), _) => given.extend(items.iter().map(|item| (definition, &**item))),
            (ast::Value::Object(fields), Some(ExtendedType::InputObject(object))) => {
                given.extend(fields.iter().filter_map(|(name, value)| Some((&***object.fields.get(name)?, &**value))));
            }
            _ => {}
        }
    }
    found
}
