//! What is expected of a variable, or of one part of it.

use apollo_compiler::ast::Type;
use apollo_compiler::schema::InputObjectType;

use super::error::{InputError, fault};
use super::types::{InputField, InputObject};
use super::{InputTypes, Named, Rules};
use crate::graphql::Schema;

#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// `None` inside a value whose type says nothing of its parts.
    pub ty: Option<&'a Type>,
    /// The innermost type, below any lists.
    pub named: Named,
    /// A list shares its rules with its items.
    pub rules: Option<&'a Rules>,
    pub(super) types: &'a InputTypes,
}

impl<'a> Place<'a> {
    pub fn new(ty: Option<&'a Type>, schema: Option<&'a Schema>) -> Self {
        let types = InputTypes::of(schema);
        let named = ty.map_or(Named::Unknown, |ty| types.named(ty.inner_named_type()));
        Self { ty, named, rules: None, types }
    }

    pub fn with_rules(self, rules: &'a Rules) -> Self {
        Self { rules: Some(rules), ..self }
    }

    pub fn is_list(&self) -> bool {
        self.ty.is_some_and(Type::is_list)
    }

    /// The place of this list's items.
    pub fn item(self) -> Self {
        match self.ty {
            Some(ty) if ty.is_list() => Self { ty: Some(ty.item_type()), ..self },
            _ => Self { ty: None, named: Named::Unknown, ..self },
        }
    }

    pub fn input_object(&self) -> Option<&'a InputObjectType> {
        self.object().map(|object| &*object.definition)
    }

    pub(super) fn object(&self) -> Option<&'a InputObject> {
        match self.named {
            Named::Object(index) => Some(self.types.object(index)),
            _ => None,
        }
    }

    /// The place of the field that callers give under this key.
    pub(super) fn field(self, key: &str) -> Self {
        let rules = self.field_rules().iter().find(|rules| rules.caller_name == key);
        let name = rules.map_or(key, |rules| &rules.name);
        let field = self.object().and_then(|object| Some(&object.fields[object.position(name.as_bytes(), 0)?]));
        self.inner(field, rules)
    }

    #[inline]
    pub(super) fn inner(&self, field: Option<&'a InputField>, rules: Option<&'a Rules>) -> Self {
        let ty = field.map(|field| &*field.definition.ty);
        Self { ty, named: field.map_or(Named::Unknown, |field| field.named), rules, types: self.types }
    }

    #[inline]
    pub(super) fn field_rules(&self) -> &'a [Rules] {
        self.rules.map_or(&[], |rules| &rules.fields)
    }

    pub(super) fn is_mapped(&self) -> bool {
        self.rules.is_some_and(|rules| rules.map.is_some())
    }

    /// The error for a value of another type.
    #[cold]
    pub(super) fn mismatch(&self) -> Box<InputError> {
        match self.named {
            Named::Int => fault("must be an integer"),
            Named::Float => fault("must be a number"),
            Named::Boolean => fault("must be true or false"),
            Named::Id => fault("must be a string or an integer"),
            Named::Enum(index) => fault(format!("must be a value of the enum {}", self.types.enumeration(index).name)),
            Named::Object(index) => {
                fault(format!("must be an object of type {}", self.types.object(index).definition.name))
            }
            Named::String | Named::CustomScalar | Named::Unknown => fault("must be a string"),
        }
    }
}
