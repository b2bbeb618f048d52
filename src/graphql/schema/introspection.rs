//! Asks a server for its schema, and reads the answer.

use apollo_compiler::ast::{self, Definition, DirectiveList, OperationType, Type, Value};
use apollo_compiler::{Name, Node, name};
use serde_json::Value as Json;

use crate::graphql::syntax::parse_constant;

macro_rules! introspection_query {
    (inputs: $inputs:literal, of_input: $of_input:literal, of_type: $of_type:literal) => {
        concat!(
            "query IntrospectionQuery{__schema{",
            "queryType{name}mutationType{name}subscriptionType{name}",
            "directives{name description locations args",
            $inputs,
            "{...Input}}",
            "types{kind name description ",
            $of_type,
            " fields(includeDeprecated:true){name description isDeprecated deprecationReason ",
            "args",
            $inputs,
            "{...Input}type{...Ref}}",
            "inputFields",
            $inputs,
            "{...Input}interfaces{name}possibleTypes{name}",
            "enumValues(includeDeprecated:true){name description isDeprecated deprecationReason}}}}",
            "fragment Input on __InputValue{name description defaultValue type{...Ref}",
            $of_input,
            "}",
            "fragment Ref on __Type{kind name ofType{kind name ofType{kind name ofType{kind name ",
            "ofType{kind name ofType{kind name ofType{kind name ofType{kind name}}}}}}}}",
        )
    };
}

/// A query that old and new servers accept. New ones leave deprecated arguments and input fields
/// out of their answer to it, so prefer [`INTROSPECTION_QUERIES`].
pub const INTROSPECTION_QUERY: &str = introspection_query!(inputs: "", of_input: "", of_type: "");

/// Queries to try in turn until one is answered, from the most informative to the most widely accepted.
pub const INTROSPECTION_QUERIES: [&str; 3] = [
    introspection_query!(inputs: "(includeDeprecated:true)", of_input: "isDeprecated deprecationReason", of_type: "isOneOf"),
    introspection_query!(inputs: "(includeDeprecated:true)", of_input: "isDeprecated deprecationReason", of_type: ""),
    INTROSPECTION_QUERY,
];

#[derive(Debug, thiserror::Error)]
pub enum IntrospectionError {
    #[error("invalid JSON: {0}")]
    InvalidJson(#[from] serde_json::Error),
    #[error("introspection was refused: {0}")]
    Refused(String),
    #[error("the JSON is not an introspection result: it has no `__schema`")]
    NoSchema,
}

/// Entries that make no sense are left out, so that the rest stays usable.
pub fn read(text: &str) -> Result<ast::Document, IntrospectionError> {
    let json: Json = serde_json::from_str(text)?;
    let schema = &json.get("data").unwrap_or(&json)["__schema"];
    if !schema.is_object() {
        return Err(match json["errors"][0]["message"].as_str() {
            Some(message) => IntrospectionError::Refused(message.to_owned()),
            None => IntrospectionError::NoSchema,
        });
    }
    let mut document = ast::Document::new();
    document.definitions.push(roots(schema));
    document.definitions.extend(each(&schema["types"], type_definition));
    document.definitions.extend(each(&schema["directives"], directive_definition));
    Ok(document)
}

fn roots(schema: &Json) -> Definition {
    use OperationType::{Mutation, Query, Subscription};
    let root = |kind: OperationType| Some(Node::new((kind, name(&schema[format!("{}Type", kind.name())])?)));
    Definition::SchemaDefinition(Node::new(ast::SchemaDefinition {
        description: description(schema),
        directives: DirectiveList::new(),
        root_operations: [Query, Mutation, Subscription].into_iter().filter_map(root).collect(),
    }))
}

fn type_definition(ty: &Json) -> Option<Definition> {
    let implements_interfaces = each(&ty["interfaces"], name);
    let members = each(&ty["possibleTypes"], name);
    let name = name(ty).filter(|name| !name.starts_with("__"))?;
    let description = description(ty);
    let directives = directives(ty);
    let fields = each(&ty["fields"], field);
    Some(match ty["kind"].as_str()? {
        "OBJECT" => Definition::ObjectTypeDefinition(Node::new(ast::ObjectTypeDefinition {
            description,
            name,
            implements_interfaces,
            directives,
            fields,
        })),
        "INTERFACE" => Definition::InterfaceTypeDefinition(Node::new(ast::InterfaceTypeDefinition {
            description,
            name,
            implements_interfaces,
            directives,
            fields,
        })),
        "UNION" => Definition::UnionTypeDefinition(Node::new(ast::UnionTypeDefinition {
            description,
            name,
            directives,
            members,
        })),
        "ENUM" => {
            let values = each(&ty["enumValues"], enum_value);
            Definition::EnumTypeDefinition(Node::new(ast::EnumTypeDefinition { description, name, directives, values }))
        }
        "INPUT_OBJECT" => {
            let fields = each(&ty["inputFields"], input_value);
            Definition::InputObjectTypeDefinition(Node::new(ast::InputObjectTypeDefinition {
                description,
                name,
                directives,
                fields,
            }))
        }
        _ => Definition::ScalarTypeDefinition(Node::new(ast::ScalarTypeDefinition { description, name, directives })),
    })
}

fn directive_definition(directive: &Json) -> Option<Definition> {
    use ast::DirectiveLocation::*;
    // Only its use in operations is ever checked.
    let locations =
        [Query, Mutation, Subscription, Field, FragmentDefinition, FragmentSpread, InlineFragment, VariableDefinition];
    let locations = each(&directive["locations"], |given| locations.into_iter().find(|known| given == known.name()));
    let name = name(directive).filter(|name| !matches!(name.as_str(), "skip" | "include"))?;
    (!locations.is_empty()).then(|| {
        Definition::DirectiveDefinition(Node::new(ast::DirectiveDefinition {
            description: description(directive),
            name,
            arguments: each(&directive["args"], input_value),
            // Old servers cannot be asked, so leave it to them to refuse a repeat.
            repeatable: directive["isRepeatable"] != false,
            locations,
        }))
    })
}

fn field(field: &Json) -> Option<Node<ast::FieldDefinition>> {
    Some(Node::new(ast::FieldDefinition {
        description: description(field),
        name: name(field)?,
        arguments: each(&field["args"], input_value),
        ty: type_reference(&field["type"])?,
        directives: directives(field),
    }))
}

fn input_value(input: &Json) -> Option<Node<ast::InputValueDefinition>> {
    // Some servers print a default that is not GraphQL. It still makes the input optional.
    let default = |text: &str| parse_constant(text).unwrap_or_else(|| Node::new(text.into()));
    Some(Node::new(ast::InputValueDefinition {
        description: description(input),
        name: name(input)?,
        ty: Node::new(type_reference(&input["type"])?),
        default_value: input["defaultValue"].as_str().map(default),
        directives: directives(input),
    }))
}

fn enum_value(value: &Json) -> Option<Node<ast::EnumValueDefinition>> {
    Some(Node::new(ast::EnumValueDefinition {
        description: description(value),
        value: name(value)?,
        directives: directives(value),
    }))
}

fn type_reference(ty: &Json) -> Option<Type> {
    match ty["kind"].as_str() {
        Some("NON_NULL") => type_reference(&ty["ofType"]).map(Type::non_null),
        Some("LIST") => type_reference(&ty["ofType"]).map(Type::list),
        _ => name(ty).map(Type::Named),
    }
}

/// The directives that introspection reports as flags.
fn directives(entry: &Json) -> DirectiveList {
    let mut directives = DirectiveList::new();
    if entry["isDeprecated"] == true {
        let reason = entry["deprecationReason"]
            .as_str()
            .map(|reason| Node::new(ast::Argument { name: name!(reason), value: Node::new(Value::from(reason)) }));
        directives.push(ast::Directive { name: name!(deprecated), arguments: reason.into_iter().collect() });
    }
    if entry["isOneOf"] == true {
        directives.push(ast::Directive::new(name!(oneOf)));
    }
    directives
}

fn name(entry: &Json) -> Option<Name> {
    Name::new(entry["name"].as_str()?).ok()
}

fn description(entry: &Json) -> Option<Node<str>> {
    entry["description"].as_str().filter(|text| !text.is_empty()).map(Node::new_str)
}

fn each<T>(list: &Json, read: impl Fn(&Json) -> Option<T>) -> Vec<T> {
    list.as_array().into_iter().flatten().filter_map(read).collect()
}
