//! What a caller gives an endpoint, and where. Values that a route fixes, or binds to an identity, are left out.

use std::collections::HashMap;

use apollo_compiler::ast::{self, InputValueDefinition};
use apollo_compiler::schema::ExtendedType;
use http::Method;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::Builder;
use super::lists::fields_parameter;
use super::rules::RuledSchemas;
use super::schema_parts::{Object, annotated, described, json_body, json_content};
use super::types::{Medium, Types};
use crate::config::{Name, Source};
use crate::graphql::ScalarKind;
use crate::snapshot::{Endpoint, Param, Route};

/// Appends to an operation's `parameters`.
pub(super) fn add_parameter(operation: &mut Value, parameter: Value) {
    match operation["parameters"].as_array_mut() {
        Some(parameters) => parameters.push(parameter),
        None => operation["parameters"] = json!([parameter]),
    }
}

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
        let mut schemas = RuledSchemas { types, components: &mut self.components };
        let arguments = arguments(route, types);
        let prefers_url = matches!(endpoint.name.method, Method::GET | Method::DELETE)
            || route.params.iter().any(Param::is_whole_body);
        let mut body = Object::default();
        for param in route.params.iter().filter(|param| param.is_open()) {
            let argument = arguments.get(param.name.as_str()).copied();
            let names_account = route.login.as_ref().is_some_and(|login| login.account.0[0] == param.name);
            let is_required = param.is_required() || names_account && !has_default(param, route);
            if param.path_position.is_some() || prefers_url && !param.is_whole_body() {
                let parameter = match param.path_position {
                    Some(position) => json!({ "name": path_names[position], "in": "path", "required": true }),
                    None => json!({ "name": param.caller_name(), "in": "query", "required": is_required }),
                };
                add_parameter(operation, explained(in_url(parameter, param, &mut schemas), param, argument));
                continue;
            }
            let ty = if is_required { param.ty.clone().non_null() } else { param.ty.clone() };
            let mut schema = explained(schemas.schema(Some(&ty), &param.rules, Medium::JsonInput), param, argument);
            if names_account {
                refuse_empty_text(&mut schema);
            }
            if param.is_whole_body() {
                operation["requestBody"] = json_body(schema, is_required);
            } else {
                body.add(param.caller_name(), schema, is_required);
            }
        }
        if let Some(fields) = fields_parameter(route) {
            add_parameter(operation, fields);
        }
        if !body.is_empty() {
            let is_required = !body.required.is_empty();
            let schema = if route.ignores_unknown_params { body.into_schema() } else { body.into_closed_schema() };
            operation["requestBody"] = json_body(schema, is_required);
        }
    }

    /// Adds the request headers that the route's parameters or the upstream's headers take their values from.
    pub(super) fn add_bound_headers(&mut self, operation: &mut Value, endpoint: &Endpoint) {
        let mut schemas = RuledSchemas { types: Types::of(self.snapshot, endpoint), components: &mut self.components };
        let mut headers = IndexMap::new();
        let params = endpoint.route().map_or(&[][..], |route| &route.params);
        for binding in params.iter().flat_map(|param| &param.bindings) {
            let Source::Header(name) = &binding.source else { continue };
            let header = bound_header(&mut headers, name, binding.default.is_none());
            header["schema"] = schemas.schema(binding.ty.as_ref(), &binding.rules, Medium::Url);
            *header = described(header.take(), binding.rules.description.as_deref());
        }
        for (source, has_default) in endpoint.backend.header_sources(false) {
            if let Source::Header(name) = source {
                bound_header(&mut headers, name, !has_default);
            }
        }
        for (is_concealed, header) in headers.into_values() {
            if !is_concealed {
                add_parameter(operation, header);
            }
        }
    }
}

/// Header parameters by their lower-case name, each with whether that name is concealed.
type BoundHeaders<'a> = IndexMap<&'a str, (bool, Value)>;

/// The parameter for a header, which is required if any of its uses has no default.
fn bound_header<'h, 'a>(headers: &'h mut BoundHeaders<'a>, name: &'a Name, is_required: bool) -> &'h mut Value {
    let (is_concealed, header) = headers.entry(name.parsed.as_str()).or_insert_with(|| {
        (false, json!({ "name": name.written, "in": "header", "required": false, "schema": { "type": "string" } }))
    });
    *is_concealed |= name.is_concealed();
    if is_required {
        header["required"] = true.into();
    }
    header
}

fn has_default(param: &Param, route: &Route) -> bool {
    let variable = route.operation.variables.iter().find(|variable| variable.name == param.name);
    let declared = variable.and_then(|variable| variable.default.as_ref());
    param.default_json().map_or(declared.is_some_and(|value| !value.is_null()), |json| json != "null")
}

/// Adds the description that the route or the operation gives a parameter, or else that of the argument that it is given to.
fn explained(part: Value, param: &Param, argument: Option<&InputValueDefinition>) -> Value {
    let own = param.rules.description.as_deref();
    match argument {
        Some(argument) => annotated(part, own.or(argument.description.as_deref()), &argument.directives),
        None => described(part, own),
    }
}

fn refuse_empty_text(schema: &mut Value) {
    if schema["type"] == "string" && schema.get("minLength").is_none() && schema.get("enum").is_none() {
        schema["minLength"] = 1.into();
    }
}

/// Completes a parameter: as plain text where that can spell the type, and otherwise as JSON.
fn in_url(mut parameter: Value, param: &Param, schemas: &mut RuledSchemas) -> Value {
    let rules = &param.rules;
    let ty = param.ty.clone().non_null();
    let name = ty.inner_named_type();
    let kind = schemas.types.kind(name);
    let is_object = rules.map.is_none() && (kind == Some(ScalarKind::Json) || !rules.fields.is_empty());
    if is_object || rules.is_list && ty.item_type().is_list() {
        parameter["content"] = json_content(schemas.schema(Some(&ty), rules, Medium::JsonInput));
        return parameter;
    }
    let mut schema = schemas.schema(Some(&ty), rules, Medium::Url);
    if param.path_position.is_some() {
        // A path cannot repeat a key, so a list of free text has just one item there.
        let is_enum = schemas.types.get(name).is_some_and(ExtendedType::is_enum);
        let is_free_text = kind == Some(ScalarKind::String) && name != "ID" && !is_enum && rules.map.is_none();
        if rules.is_list && is_free_text {
            schema = schema["items"].take();
        }
        schema.as_object_mut().and_then(|keywords| keywords.shift_remove("default"));
        refuse_empty_text(&mut schema);
    }
    if schema["type"] == "array" && parameter["required"] == true {
        schema["minItems"] = 1.into();
    }
    if let Some(example) = schema["examples"].get(0) {
        parameter["example"] = example.clone();
    }
    parameter["schema"] = schema;
    parameter
}

/// For each variable, the first argument or input field that it is given to. That is what describes it.
fn arguments<'a>(route: &'a Route, types: Types<'a>) -> HashMap<&'a str, &'a InputValueDefinition> {
    let mut pending: Vec<(&InputValueDefinition, &ast::Value)> = Vec::new();
    for field in route.typed.iter().flat_map(|typed| typed.operation().all_fields(typed.document())) {
        for argument in &field.arguments {
            let definition = field.definition.argument_by_name(&argument.name);
            pending.extend(definition.map(|definition| (&**definition, &*argument.value)));
        }
    }
    // The last is taken first, so the first use of a variable is the one that stays.
    let mut found = HashMap::new();
    while let Some((definition, value)) = pending.pop() {
        match (value, types.get(definition.ty.inner_named_type())) {
            (ast::Value::Variable(name), _) => _ = found.insert(name.as_str(), definition),
            (ast::Value::List(items), _) => pending.extend(items.iter().map(|item| (definition, &**item))),
            (ast::Value::Object(fields), Some(ExtendedType::InputObject(object))) => {
                for (name, value) in fields {
                    pending.extend(object.fields.get(name).map(|field| (&***field, &**value)));
                }
            }
            _ => {}
        }
    }
    found
}
