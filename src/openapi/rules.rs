//! The JSON Schema of a parameter under its route's rules. A private rule holds, but is not shown.

use apollo_compiler::schema::{ExtendedType, InputObjectType};
use serde_json::{Value, json};

use super::components::Components;
use super::schema_parts::{Object, annotated, described, nullable, with_default};
use super::types::{Medium, Types, close_input_object};
use crate::graphql::Type;
use crate::graphql::input::{Bounds, Rules, Setting, WhenAbsent};

pub(super) struct RuledSchemas<'a, 'c> {
    pub types: Types<'a>,
    pub components: &'c mut Components,
}

impl RuledSchemas<'_, '_> {
    /// `ty` is `None` for a field whose type is not known.
    pub fn schema(&mut self, ty: Option<&Type>, rules: &Rules, medium: Medium) -> Value {
        let takes_null = match rules.when_absent {
            WhenAbsent::Write(_) if rules.null_is_absent => true,
            _ => !rules.null_is_absent && !ty.is_some_and(Type::is_non_null),
        };
        let mut schema = self.value(ty, rules, rules.is_list, medium);
        if takes_null && medium != Medium::Url {
            schema = nullable(schema);
        }
        let literal = |value: &Option<Value>| self.literal(value.clone()?, ty, rules, medium);
        schema = with_default(schema, literal(&rules.public_default));
        if let Some(example) = literal(&rules.example) {
            schema["examples"] = json!([example]);
        }
        schema
    }

    /// A value that is not null.
    fn value(&mut self, ty: Option<&Type>, rules: &Rules, is_list: bool, medium: Medium) -> Value {
        if is_list {
            return self.list(ty, rules, medium);
        }
        if let Some(map) = &rules.map {
            return json!({ "type": "string", "enum": Vec::from_iter(map.keys()) });
        }
        if !rules.fields.is_empty() {
            return match ty.and_then(|ty| self.types.get(ty.inner_named_type())) {
                Some(ExtendedType::InputObject(object)) => self.input_object(object, rules),
                _ => self.untyped_object(rules),
            };
        }
        if rules.bounds.has_range() {
            return bounded_number(ty, &rules.bounds);
        }
        if rules.bounds.has_text_bounds() {
            return bounded_text(&rules.bounds);
        }
        match ty {
            Some(ty) => self.types.json_schema(&ty.clone().non_null(), medium, self.components),
            None if medium == Medium::Url => json!({ "type": "string" }),
            None => json!({}),
        }
    }

    fn list(&mut self, ty: Option<&Type>, rules: &Rules, medium: Medium) -> Value {
        let item_type = ty.filter(|ty| ty.is_list()).map(Type::item_type);
        let mut items = self.value(item_type, rules, item_type.is_some_and(Type::is_list), medium);
        if medium != Medium::Url && !item_type.is_some_and(Type::is_non_null) {
            items = nullable(items);
        }
        let mut schema = json!({ "type": "array", "items": items });
        set_if_public(&mut schema, "maxItems", &rules.bounds.max_items, |max| (*max).into());
        schema
    }

    fn input_object(&mut self, ty: &InputObjectType, rules: &Rules) -> Value {
        let is_one_of = ty.directives.has("oneOf");
        let mut object = Object::default();
        for (name, field) in &ty.fields {
            let Some(field_rules) = rules.field(name) else {
                object.add(name, self.types.input_field(field, is_one_of, self.components), field.is_required());
                continue;
            };
            if field_rules.is_set_by_route {
                continue;
            }
            let field_type = if is_one_of { (*field.ty).clone().non_null() } else { (*field.ty).clone() };
            let schema = self.schema(Some(&field_type), field_rules, Medium::JsonInput);
            let description = field_rules.description.as_deref().or(field.description.as_deref());
            object.add(
                &field_rules.caller_name,
                annotated(schema, description, &field.directives),
                is_required(field_rules),
            );
        }
        close_input_object(object, ty)
    }

    /// Only the fields that have rules are known, so it takes others too.
    fn untyped_object(&mut self, rules: &Rules) -> Value {
        let mut object = Object::default();
        for field in rules.fields.iter().filter(|field| !field.is_set_by_route) {
            let schema = described(self.schema(None, field, Medium::JsonInput), field.description.as_deref());
            object.add(&field.caller_name, schema, is_required(field));
        }
        object.into_schema()
    }

    /// A default or an example, in the form that the schema states.
    fn literal(&self, value: Value, ty: Option<&Type>, rules: &Rules, medium: Medium) -> Option<Value> {
        let has_own_form = rules.map.is_some() || rules.bounds.has_range() || !rules.fields.is_empty();
        match (value, ty) {
            (Value::Null, _) => None,
            (value, Some(ty)) if !has_own_form => self.types.literal(value, ty, medium),
            (Value::Array(items), _) if rules.is_list => {
                items.into_iter().map(|item| ruled_item(item, rules)).collect()
            }
            (value, _) if rules.is_list => Some(json!([ruled_item(value, rules)?])),
            (value, _) => ruled_item(value, rules),
        }
    }
}

fn is_required(rules: &Rules) -> bool {
    matches!(rules.when_absent, WhenAbsent::Refuse)
}

/// A word of `map` is a string, and a bounded value is a number, however they were written.
fn ruled_item(value: Value, rules: &Rules) -> Option<Value> {
    match value {
        Value::Number(_) | Value::Bool(_) if rules.map.is_some() => Some(value.to_string().into()),
        Value::String(text) if rules.bounds.has_range() => text.parse().ok().map(number),
        value => Some(value),
    }
}

/// Bounds make a number of any scalar.
fn bounded_number(ty: Option<&Type>, bounds: &Bounds) -> Value {
    let mut schema = match ty.map(|ty| ty.inner_named_type().as_str()) {
        Some("Int") => json!({ "type": "integer", "format": "int32" }),
        Some("ID") => json!({ "type": "integer" }),
        _ => json!({ "type": "number" }),
    };
    set_if_public(&mut schema, "minimum", &bounds.min, |min| number(*min));
    set_if_public(&mut schema, "maximum", &bounds.max, |max| number(*max));
    schema
}

fn bounded_text(bounds: &Bounds) -> Value {
    let mut schema = json!({ "type": "string" });
    set_if_public(&mut schema, "minLength", &bounds.min_length, |min| (*min).into());
    set_if_public(&mut schema, "maxLength", &bounds.max_length, |max| (*max).into());
    set_if_public(&mut schema, "pattern", &bounds.pattern, |pattern| pattern.to_string().into());
    schema
}

fn set_if_public<T>(schema: &mut Value, keyword: &str, setting: &Option<Setting<T>>, to_json: impl Fn(&T) -> Value) {
    if let Some(value) = setting.as_ref().and_then(Setting::public) {
        schema[keyword] = to_json(value);
    }
}

/// Writes 10 and not 10.0.
fn number(figure: f64) -> Value {
    if figure as i64 as f64 == figure { (figure as i64).into() } else { figure.into() }
}
