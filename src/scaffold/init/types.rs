//! Questions about a schema's types.

use apollo_compiler::Name;
use apollo_compiler::ast::{FieldDefinition, InputValueDefinition, OperationType, Type};
use apollo_compiler::schema::ExtendedType;

use super::names::{folded, looks_secret};
use crate::graphql::Schema;

/// Callers may not see a field with one of these directives, and asking for it would fail the whole call.
const GUARDS: [&str; 7] = ["inaccessible", "internal", "requiresScopes", "policy", "auth", "authorize", "hasRole"];

#[derive(Clone, Copy)]
pub struct Types<'a>(pub &'a Schema);

/// A list of things: a plain one, a Relay connection, or an object with `items`.
pub struct Page<'a> {
    /// The fields that lead to the items, such as `edges` and `node`. It is empty for a plain list.
    pub path: Vec<&'a str>,
    pub item: &'a Type,
    /// The field that counts the items on all pages.
    pub total: Option<&'a str>,
    /// <https://relay.dev/graphql/connections.htm>
    pub is_connection: bool,
}

impl<'a> Types<'a> {
    fn get(self, name: &str) -> Option<&'a ExtendedType> {
        self.0.inner().types.get(name)
    }

    pub fn root_fields(self, kind: OperationType) -> Vec<&'a FieldDefinition> {
        let Some(root) = self.0.inner().root_operation(kind) else { return Vec::new() };
        let is_public =
            |field: &&FieldDefinition| !field.name.starts_with('_') && !field.directives.has("inaccessible");
        self.fields(root).filter(is_public).collect()
    }

    pub fn is_query_root(self, ty: &Type) -> bool {
        self.0.inner().root_operation(OperationType::Query) == Some(ty.inner_named_type())
    }

    /// Whether the type is a scalar or an enum, or a list of them.
    pub fn is_leaf(self, ty: &Type) -> bool {
        self.get(ty.inner_named_type()).is_some_and(ExtendedType::is_leaf)
    }

    pub fn is_abstract(self, name: &str) -> bool {
        matches!(self.get(name), Some(ExtendedType::Union(_) | ExtendedType::Interface(_)))
    }

    /// The fields of an object type or an interface, apart from deprecated ones.
    pub fn fields(self, name: &str) -> impl Iterator<Item = &'a FieldDefinition> + use<'a> {
        let fields = match self.get(name) {
            Some(ExtendedType::Object(object)) => Some(&object.fields),
            Some(ExtendedType::Interface(interface)) => Some(&interface.fields),
            _ => None,
        };
        let fields = fields.into_iter().flat_map(|fields| fields.values()).map(|field| &***field);
        fields.filter(|field| !field.directives.has("deprecated"))
    }

    pub fn field(self, ty: &str, name: &str) -> Option<&'a FieldDefinition> {
        self.fields(ty).find(|field| field.name == name)
    }

    /// Whether the type is a thing with an identity. Other objects are values, or only carry things.
    pub fn has_id(self, name: &str) -> bool {
        self.field(name, "id").is_some()
    }

    /// The fields of an input object. It is `None` for any other type, and for a list.
    pub fn input_fields(self, ty: &Type) -> Option<Vec<&'a InputValueDefinition>> {
        let object = self.0.inner().get_input_object(ty.inner_named_type()).filter(|_| !ty.is_list())?;
        Some(object.fields.values().map(|field| &***field).collect())
    }

    pub fn enum_values(self, ty: &Type) -> Vec<&'a str> {
        let Some(ExtendedType::Enum(definition)) = self.get(ty.inner_named_type()) else { return Vec::new() };
        let current = definition.values.values().filter(|value| !value.directives.has("deprecated"));
        current.map(|value| value.value.as_str()).collect()
    }

    /// The object types of a union or an interface.
    pub fn members(self, name: &str) -> Vec<&'a Name> {
        if self.is_abstract(name) { self.0.possible_types(name) } else { Vec::new() }
    }

    /// Whether the gateway takes this member of a union for an error, with no rule.
    pub fn is_error(self, name: &str) -> bool {
        let is_error_name = |name: &str| name.ends_with("Error") || name.ends_with("ErrorResult");
        let interfaces = self.0.inner().get_object(name).into_iter().flat_map(|object| &object.implements_interfaces);
        is_error_name(name) || interfaces.into_iter().any(|interface| is_error_name(&interface.name))
    }

    /// Whether the type is a file, which needs a multipart request.
    pub fn is_upload(self, ty: &Type) -> bool {
        let name = ty.inner_named_type();
        matches!(self.get(name), Some(ExtendedType::Scalar(_))) && (name == "File" || name.ends_with("Upload"))
    }

    /// Whether no value of this type can be given without a file.
    pub fn needs_upload(self, ty: &Type) -> bool {
        let mut pending = vec![ty];
        let mut seen = Vec::new();
        while let Some(ty) = pending.pop() {
            let name = ty.inner_named_type();
            if self.is_upload(ty) {
                return true;
            }
            if let Some(object) = self.0.inner().get_input_object(name).filter(|_| !seen.contains(&name)) {
                seen.push(name);
                pending.extend(object.fields.values().filter(|field| field.is_required()).map(|field| &*field.ty));
            }
        }
        false
    }

    pub fn page(self, ty: &'a Type) -> Option<Page<'a>> {
        if ty.is_list() {
            return Some(Page { path: Vec::new(), item: ty, total: None, is_connection: false });
        }
        let name = ty.inner_named_type();
        if self.has_id(name) {
            return None;
        }
        let mut lists = ["nodes", "edges", "items"].iter().filter_map(|list| self.field(name, list));
        let list = lists.find(|field| field.ty.is_list())?;
        let mut path = vec![list.name.as_str()];
        let mut item = &list.ty;
        if list.name == "edges" {
            path.push("node");
            item = &self.field(item.inner_named_type(), "node")?.ty;
        }
        let totals = ["totalCount", "totalItems", "total"].into_iter();
        let mut totals = totals.filter(|total| self.field(name, total).is_some_and(|field| is_number(&field.ty)));
        Some(Page { path, item, total: totals.next(), is_connection: self.field(name, "pageInfo").is_some() })
    }
}

/// Whether the type is `Int`, `Float`, or a custom scalar such as `PositiveInt`.
pub fn is_number(ty: &Type) -> bool {
    let name = ty.inner_named_type();
    !ty.is_list() && !name.starts_with("Big") && (name.ends_with("Int") || name.ends_with("Float"))
}

pub fn is_boolean(ty: &Type) -> bool {
    !ty.is_list() && ty.inner_named_type() == "Boolean"
}

/// A boolean such as `hasPassword` gives no secret away.
pub fn holds_secret(field: &FieldDefinition) -> bool {
    !is_boolean(&field.ty) && (looks_secret(&field.name) || looks_secret(field.ty.inner_named_type()))
}

/// Whether the schema says that some callers cannot read the field. Hosted APIs say so in its description.
pub fn is_guarded(field: &FieldDefinition) -> bool {
    let description = field.description.as_deref().unwrap_or_default().to_lowercase();
    let mut sentences = description.split(". ");
    let names_a_right = |sentence: &str| {
        sentence.contains("requires") && ["scope", "permission", "token"].iter().any(|right| sentence.contains(right))
    };
    GUARDS.iter().any(|guard| field.directives.has(guard)) || sentences.any(names_a_right)
}

/// Whether this is where a payload returns errors as data.
pub fn is_error_list(field: &FieldDefinition) -> bool {
    field.ty.is_list()
        && (field.name == "errors" || field.name.ends_with("Errors") || folded(&field.name) == "usererrors")
}
