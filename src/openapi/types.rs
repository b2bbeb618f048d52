//! GraphQL's input and leaf types as JSON Schema.

use apollo_compiler::Name;
use apollo_compiler::ast::InputValueDefinition;
use apollo_compiler::schema::{EnumType, ExtendedType, InputObjectType};
use serde_json::{Map, Value, json};

use super::components::Components;
use super::examples;
use super::markdown::{paragraphs, table};
use super::schema_parts::{Object, annotated, deprecation, described, nullable, with_default};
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
        self.define(undefined, components);
        schema
    }

    /// The schema of a field for which the route has no rules.
    pub fn input_field(&self, field: &InputValueDefinition, is_one_of: bool, components: &mut Components) -> Value {
        let mut undefined = Undefined::new();
        let schema = self.refer_to_field(field, is_one_of, components, &mut undefined);
        self.define(undefined, components);
        schema
    }

    fn define(&self, mut undefined: Undefined<'a>, components: &mut Components) {
        while let Some((name, ty)) = undefined.pop() {
            components.shared("schemas", &name, |components| {
                let is_one_of = ty.directives.has("oneOf");
                let mut object = Object::default();
                for (name, field) in &ty.fields {
                    object.add(
                        name,
                        self.refer_to_field(field, is_one_of, components, &mut undefined),
                        field.is_required(),
                    );
                }
                close_input_object(object, ty)
            });
        }
    }

    fn refer(&self, ty: &Type, medium: Medium, components: &mut Components, undefined: &mut Undefined<'a>) -> Value {
        let name = ty.inner_named_type();
        let (reference, name_to_define) = match self.get(name) {
            Some(ExtendedType::Enum(_) | ExtendedType::InputObject(_)) => components.named_type(self.backend, name),
            _ => return wrapped(ty, self.scalar(name, medium), medium),
        };
        match name_to_define.zip(self.get(name)) {
            Some((name, ExtendedType::Enum(ty))) => _ = components.shared("schemas", &name, |_| enumeration(ty)),
            Some((name, ExtendedType::InputObject(object))) => undefined.push((name, object)),
            _ => {}
        }
        wrapped(ty, reference, medium)
    }

    fn scalar(&self, name: &Name, medium: Medium) -> Value {
        let mut schema = match (name.as_str(), self.kind(name), medium) {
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
        let may_be_text = matches!(self.kind(name), None | Some(ScalarKind::String));
        if custom.is_some()
            && may_be_text
            && medium != Medium::Reply
            && let Some(text) = examples::text_for(name)
        {
            schema["examples"] = json!([text]);
        }
        described(schema, custom.and_then(|ty| ty.description()).map(|text| &**text))
    }

    fn refer_to_field(
        &self,
        field: &InputValueDefinition,
        is_one_of: bool,
        components: &mut Components,
        undefined: &mut Undefined<'a>,
    ) -> Value {
        let ty = if is_one_of { (*field.ty).clone().non_null() } else { (*field.ty).clone() };
        let schema = self.refer(&ty, Medium::JsonInput, components, undefined);
        let default =
            field.default_value.as_ref().and_then(|value| self.literal(to_json(value), &ty, Medium::JsonInput));
        annotated(with_default(schema, default), field.description.as_deref(), &field.directives)
    }

    /// A default or an example, in the form that the type's schema states. Validators refuse a whole document for one
    /// that its schema does not take, so such a value gives `None`.
    pub fn literal(&self, value: Value, ty: &Type, medium: Medium) -> Option<Value> {
        if value.is_null() || input::check(&value.to_string(), ty, self.schema).is_err() {
            return None;
        }
        self.coerced(value, ty, medium)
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
                let mut coerced = Map::new();
                for (key, value) in fields {
                    let field = object.fields.get(key.as_str())?;
                    coerced.insert(key, self.coerced(value, &field.ty, medium)?);
                }
                Some(coerced.into())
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

pub(super) fn close_input_object(fields: Object, ty: &InputObjectType) -> Value {
    let mut schema = described(fields.into_closed_schema(), ty.description.as_deref());
    if ty.directives.has("oneOf") {
        schema["minProperties"] = 1.into();
        schema["maxProperties"] = 1.into();
    }
    schema
}

/// Puts a type's lists and nulls round the schema of its innermost part.
pub(super) fn wrapped(ty: &Type, innermost: Value, medium: Medium) -> Value {
    let schema = if ty.is_list() {
        json!({ "type": "array", "items": wrapped(ty.item_type(), innermost, medium) })
    } else {
        innermost
    };
    if ty.is_non_null() || medium == Medium::Url { schema } else { nullable(schema) }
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
