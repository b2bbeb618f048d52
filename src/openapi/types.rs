//! GraphQL's input and leaf types as JSON Schema.

use apollo_compiler::Name;
use apollo_compiler::ast::DirectiveList;
use apollo_compiler::schema::{EnumType, ExtendedType, InputObjectType};
use serde_json::{Map, Value, json};

use super::components::Components;
use super::markdown::{paragraphs, table};
use crate::graphql::{ScalarKind, Scalars, Schema, Type, input, to_json};
use crate::snapshot::{Endpoint, Snapshot};

/// Where a value is written, which decides what it may look like.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Medium {
    /// Plain text in a path or a query string, which has no null.
    Url,
    JsonInput,
    Reply,
}

/// The types of one backend.
#[derive(Clone, Copy)]
pub(super) struct Types<'a> {
    pub backend: usize,
    pub schema: Option<&'a Schema>,
    scalars: &'a Scalars,
}

/// Input objects that are referred to and not yet defined. They can chain through a whole schema, so they queue
/// rather than recurse.
type Undefined<'a> = Vec<(String, &'a InputObjectType)>;

impl<'a> Types<'a> {
    pub fn of(snapshot: &'a Snapshot, endpoint: &'a Endpoint) -> Self {
        Self { backend: endpoint.backend_index, schema: endpoint.backend.schema(), scalars: &snapshot.config().scalars }
    }

    pub fn get(&self, name: &str) -> Option<&'a ExtendedType> {
        self.schema?.inner().types.get(name)
    }

    /// The JSON that URL text becomes for a type. `None` if nothing says.
    pub fn kind(&self, name: &str) -> Option<ScalarKind> {
        match (name, self.get(name)) {
            ("Int" | "Float", _) => Some(ScalarKind::Number),
            ("Boolean", _) => Some(ScalarKind::Boolean),
            ("String" | "ID", _) | (_, Some(ExtendedType::Enum(_))) => Some(ScalarKind::String),
            (_, Some(ExtendedType::InputObject(_))) => Some(ScalarKind::Json),
            _ => self.scalars.get(name).copied(),
        }
    }

    pub fn json_schema(&self, ty: &Type, medium: Medium, components: &mut Components) -> Value {
        let mut undefined = Undefined::new();
        let schema = self.refer(ty, medium, components, &mut undefined);
        while let Some((name, object)) = undefined.pop() {
            components.shared("schemas", &name, |components| self.input_object(object, components, &mut undefined));
        }
        schema
    }

    fn refer(&self, ty: &Type, medium: Medium, components: &mut Components, undefined: &mut Undefined<'a>) -> Value {
        let name = ty.inner_named_type();
        let (reference, to_define) = match self.get(name) {
            Some(ExtendedType::Enum(_) | ExtendedType::InputObject(_)) => components.named_type(self.backend, name),
            _ => return wrapped(ty, self.scalar(name, medium), medium),
        };
        match to_define.zip(self.get(name)) {
            Some((name, ExtendedType::Enum(ty))) => _ = components.shared("schemas", &name, |_| enumeration(ty)),
            Some((name, ExtendedType::InputObject(object))) => undefined.push((name, object)),
            _ => {}
        }
        wrapped(ty, reference, medium)
    }

    fn scalar(&self, name: &Name, medium: Medium) -> Value {
        let schema = match (name.as_str(), self.kind(name), medium) {
            ("Int", ..) => json!({ "type": "integer", "format": "int32" }),
            ("Float", ..) => json!({ "type": "number", "format": "double" }),
            ("ID", _, Medium::JsonInput) => json!({ "type": ["string", "integer"] }),
            (_, Some(ScalarKind::String), _) | (_, None, Medium::Url) => json!({ "type": "string" }),
            (_, Some(ScalarKind::Number), _) => json!({ "type": "number" }),
            (_, Some(ScalarKind::Boolean), _) => json!({ "type": "boolean" }),
            (.., Medium::Reply) => json!({}),
            _ => json!({ "not": { "type": "null" } }),
        };
        let custom = self.get(name).filter(|ty| !ty.is_built_in());
        described(schema, custom.and_then(|ty| ty.description()).map(|text| &**text))
    }

    fn input_object(&self, ty: &InputObjectType, components: &mut Components, undefined: &mut Undefined<'a>) -> Value {
        let (is_one_of, mut object) = (ty.directives.has("oneOf"), Object::default());
        for (name, field) in &ty.fields {
            let field_type = if is_one_of { (*field.ty).clone().non_null() } else { (*field.ty).clone() };
            let schema = self.refer(&field_type, Medium::JsonInput, components, undefined);
            let default = field.default_value.as_deref().map(to_json);
            let schema = self.with_default(schema, default, &field_type, Medium::JsonInput);
            object.add(name, annotated(schema, field.description.as_deref(), &field.directives), field.is_required());
        }
        let mut schema = described(object.into_closed_schema(), ty.description.as_deref());
        if is_one_of {
            (schema["minProperties"], schema["maxProperties"]) = (1.into(), 1.into());
        }
        schema
    }

    /// Leaves out a default that the schema would not take, as validators refuse the whole document for one.
    pub fn with_default(&self, mut schema: Value, default: Option<Value>, ty: &Type, medium: Medium) -> Value {
        let valid =
            default.filter(|value| !value.is_null() && input::check(&value.to_string(), ty, self.schema).is_ok());
        if let Some(default) = valid.and_then(|value| self.coerced(value, ty, medium)) {
            // Some generators drop a whole operation for a default that is an object.
            match default.is_object() {
                true => schema["examples"] = json!([default]),
                false => schema["default"] = default,
            }
        }
        schema
    }

    /// Spells out GraphQL's coercions: one value for a list, and a number for an `ID`.
    fn coerced(&self, value: Value, ty: &Type, medium: Medium) -> Option<Value> {
        let name = ty.inner_named_type();
        let item = |value| self.coerced(value, ty.item_type(), medium);
        match (value, self.get(name), self.kind(name)) {
            (Value::Null, ..) => (medium != Medium::Url).then_some(Value::Null),
            (Value::Array(items), ..) if ty.is_list() => items.into_iter().map(item).collect(),
            (value, ..) if ty.is_list() => Some(json!([item(value)?])),
            (Value::Object(fields), Some(ExtendedType::InputObject(object)), _) => {
                let field = |(key, value): (String, Value)| {
                    self.coerced(value, &object.fields.get(key.as_str())?.ty, medium).map(|value| (key, value))
                };
                fields.into_iter().map(field).collect::<Option<Map<_, _>>>().map(Value::Object)
            }
            (Value::Number(number), ..) if name == "ID" => Some(number.to_string().into()),
            (value, _, None) if medium == Medium::Url && !value.is_string() => None,
            (value @ Value::String(_), _, Some(ScalarKind::String))
            | (value @ Value::Number(_), _, Some(ScalarKind::Number))
            | (value @ Value::Bool(_), _, Some(ScalarKind::Boolean))
            | (value, _, None | Some(ScalarKind::Json)) => Some(value),
            _ => None,
        }
    }
}

/// An object's schema in the making.
#[derive(Default)]
pub(super) struct Object {
    properties: Map<String, Value>,
    pub required: Vec<String>,
}

impl Object {
    pub fn add(&mut self, name: &str, schema: Value, is_required: bool) {
        self.properties.insert(name.to_owned(), schema);
        self.required.extend(is_required.then(|| name.to_owned()));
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

/// Puts a type's lists and nulls round the schema of its innermost part.
pub(super) fn wrapped(ty: &Type, innermost: Value, medium: Medium) -> Value {
    let schema = match ty.is_list() {
        true => json!({ "type": "array", "items": wrapped(ty.item_type(), innermost, medium) }),
        false => innermost,
    };
    if ty.is_non_null() || medium == Medium::Url { schema } else { nullable(schema) }
}

pub(super) fn nullable(mut schema: Value) -> Value {
    let only_null = json!({ "type": "null" });
    let Some(keywords) = schema.as_object_mut().filter(|keywords| !keywords.contains_key("$ref")) else {
        return json!({ "anyOf": [schema, only_null] });
    };
    keywords.shift_remove("not");
    if let Some(Value::Array(choices)) = keywords.get_mut("anyOf") {
        choices.push(only_null);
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

fn deprecation(directives: &DirectiveList) -> Option<String> {
    let reason = directives.get("deprecated")?.specified_argument_by_name("reason").and_then(|reason| reason.as_str());
    Some(reason.map_or("Deprecated.".into(), |reason| format!("Deprecated: {reason}")))
}

/// JSON Schema cannot describe one value of an `enum`, so the description does.
fn enumeration(ty: &EnumType) -> Value {
    let rows = ty.values.iter().map(|(name, value)| {
        let meaning = paragraphs([value.description.as_deref().map(str::to_owned), deprecation(&value.directives)]);
        [name.to_string(), meaning]
    });
    let rows: Vec<_> = rows.filter(|[_, meaning]| !meaning.is_empty()).collect();
    let meanings = (!rows.is_empty()).then(|| table(["Value", "Meaning"], rows));
    let schema = json!({ "type": "string", "enum": Vec::from_iter(ty.values.keys()) });
    described(schema, Some(&paragraphs([ty.description.as_deref().map(str::to_owned), meanings])))
}
