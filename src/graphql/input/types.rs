//! A schema's enums and input objects, linked by index, so that checking a value looks up no type by name.

use std::sync::LazyLock;

use apollo_compiler::ast::InputValueDefinition;
use apollo_compiler::collections::HashMap;
use apollo_compiler::schema::{EnumType, ExtendedType, InputObjectType};
use apollo_compiler::{Name, Node};

use crate::graphql::Schema;
use crate::json::is_same_key;

/// With this many fields or fewer, comparing a key with each name is quicker than hashing it.
const FEW_FIELDS: usize = 8;

/// What a type's name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Named {
    Int,
    Float,
    String,
    Boolean,
    Id,
    /// An index into the schema's `InputTypes`.
    Enum(u32),
    /// An index into the schema's `InputTypes`.
    Object(u32),
    CustomScalar,
    /// There is no schema to ask, or it lacks the type.
    Unknown,
}

impl Named {
    /// Whether the type says nothing about the JSON that it takes.
    pub fn is_open(self) -> bool {
        matches!(self, Self::CustomScalar | Self::Unknown)
    }
}

#[derive(Debug, Default)]
pub struct InputTypes {
    by_name: HashMap<Name, Named>,
    enums: Vec<Node<EnumType>>,
    objects: Vec<InputObject>,
}

#[derive(Debug)]
pub(super) struct InputObject {
    pub definition: Node<InputObjectType>,
    /// In the order of the definition.
    pub fields: Vec<InputField>,
    pub required_count: usize,
    pub is_one_of: bool,
}

#[derive(Debug)]
pub(super) struct InputField {
    pub name: Box<[u8]>,
    pub definition: Node<InputValueDefinition>,
    pub named: Named,
    pub is_required: bool,
}

impl InputTypes {
    pub fn new(schema: &apollo_compiler::Schema) -> Self {
        let mut types = Self::default();
        let mut objects = Vec::new();
        for (name, ty) in &schema.types {
            let named = match ty {
                ExtendedType::Enum(definition) => {
                    types.enums.push(definition.clone());
                    Named::Enum(types.enums.len() as u32 - 1)
                }
                ExtendedType::InputObject(definition) => {
                    objects.push(definition);
                    Named::Object(objects.len() as u32 - 1)
                }
                ExtendedType::Scalar(_) => Named::CustomScalar,
                _ => continue,
            };
            types.by_name.insert(name.clone(), named);
        }
        types.objects = objects.into_iter().map(|definition| types.link(definition)).collect();
        types
    }

    /// Without a schema, only the built-in scalars are known.
    pub(super) fn of(schema: Option<&Schema>) -> &Self {
        static NONE: LazyLock<InputTypes> = LazyLock::new(InputTypes::default);
        schema.map_or(&NONE, Schema::input_types)
    }

    fn link(&self, definition: &Node<InputObjectType>) -> InputObject {
        let fields = definition.fields.values().map(|field| InputField {
            name: field.name.as_bytes().into(),
            definition: field.node.clone(),
            named: self.named(field.ty.inner_named_type()),
            is_required: field.is_required(),
        });
        InputObject {
            definition: definition.clone(),
            fields: fields.collect(),
            required_count: definition.fields.values().filter(|field| field.is_required()).count(),
            is_one_of: definition.directives.has("oneOf"),
        }
    }

    pub(super) fn named(&self, name: &str) -> Named {
        match name {
            "Int" => Named::Int,
            "Float" => Named::Float,
            "String" => Named::String,
            "Boolean" => Named::Boolean,
            "ID" => Named::Id,
            _ => self.by_name.get(name).copied().unwrap_or(Named::Unknown),
        }
    }

    pub(super) fn enumeration(&self, index: u32) -> &EnumType {
        &self.enums[index as usize]
    }

    pub(super) fn object(&self, index: u32) -> &InputObject {
        &self.objects[index as usize]
    }
}

impl InputObject {
    /// The index of the field with this name. Keys usually come in the schema's order, so `likeliest` is tried first.
    #[inline]
    pub fn position(&self, name: &[u8], likeliest: usize) -> Option<usize> {
        if self.fields.get(likeliest).is_some_and(|field| is_same_key(&field.name, name)) {
            Some(likeliest)
        } else if self.fields.len() <= FEW_FIELDS {
            self.fields.iter().position(|field| is_same_key(&field.name, name))
        } else {
            self.definition.fields.get_index_of(str::from_utf8(name).ok()?)
        }
    }
}
