//! How a list is asked for another page, and how a reply shows that there is one.

use apollo_compiler::ast::{OperationDefinition, Value, VariableDefinition};
use apollo_compiler::{Name, Node};

use crate::graphql::outline::FoundField;
use crate::graphql::{RawVariables, Schema};

const OFFSET_ARGUMENTS: [&str; 3] = ["offset", "skip", "start"];
const SIZE_ARGUMENTS: [&str; 6] = ["first", "limit", "take", "size", "pageSize", "perPage"];
/// Inside these arguments, `after` or `start` is a condition on the items.
const FILTER_ARGUMENTS: [&str; 4] = ["where", "filter", "filters", "condition"];

#[derive(Debug)]
pub(super) enum Paging {
    /// The paths are response keys inside the connection.
    Cursor {
        variable: String,
        has_more: Vec<String>,
        cursor: Vec<String>,
    },
    Offset {
        offset: Number,
        size: Number,
        has_more: Option<Vec<String>>,
    },
}

/// A number that a call may set through a variable.
#[derive(Debug, Default)]
pub(super) struct Number {
    pub variable: Option<String>,
    default: Option<u64>,
}

impl Number {
    /// `None` if the upstream is given no number, or is given null.
    pub fn read(&self, variables: RawVariables) -> Option<u64> {
        match self.variable.as_deref().and_then(variables) {
            Some(json) => whole_number(json),
            None => self.default,
        }
    }
}

/// Large integers often travel as strings.
pub(super) fn whole_number(json: &str) -> Option<u64> {
    json.trim_matches('"').parse().ok()
}

/// The arguments of the list's field, and the fields of the objects given for them, outermost first.
pub(super) struct ListArguments<'a> {
    field: FoundField<'a>,
    operation: &'a OperationDefinition,
    given: Vec<(&'a Name, &'a Node<Value>)>,
}

impl<'a> ListArguments<'a> {
    pub fn new(field: FoundField<'a>, operation: &'a OperationDefinition) -> Self {
        let mut given: Vec<_> =
            field.field.arguments.iter().map(|argument| (&argument.name, &argument.value)).collect();
        let mut next = 0;
        while let Some(&(name, value)) = given.get(next) {
            if !FILTER_ARGUMENTS.contains(&name.as_str()) {
                given.extend(value.as_object().into_iter().flatten().map(|(name, value)| (name, value)));
            }
            next += 1;
        }
        Self { field, operation, given }
    }

    /// The variable that is given for an argument.
    pub fn variable(&self, argument: &str) -> Option<&'a VariableDefinition> {
        let (_, value) = self.given.iter().find(|(name, _)| *name == argument)?;
        self.definition_of(value)
    }

    pub fn offset(&self) -> Option<Number> {
        let is_number = |variable: &&VariableDefinition| {
            let name = variable.ty.inner_named_type();
            ["Int", "int", "Long", "Float"].iter().any(|word| name.contains(word))
        };
        let variable = OFFSET_ARGUMENTS.into_iter().filter_map(|argument| self.variable(argument)).find(is_number)?;
        let default = variable.default_value.as_deref().and_then(literal_number);
        Some(Number { variable: Some(variable.name.to_string()), default })
    }

    pub fn size(&self, schema: Option<&'a Schema>) -> Number {
        let default_in_schema = |argument: &str| {
            let definition = self.field.definition(schema)?.argument_by_name(argument)?;
            literal_number(definition.default_value.as_deref()?)
        };
        let Some((name, value)) = self.given.iter().find(|(name, _)| SIZE_ARGUMENTS.contains(&name.as_str())) else {
            return Number { variable: None, default: SIZE_ARGUMENTS.into_iter().find_map(default_in_schema) };
        };
        let Some(variable) = self.definition_of(value) else {
            return Number { variable: None, default: literal_number(value) };
        };
        let default = variable.default_value.as_deref().map_or_else(|| default_in_schema(name), literal_number);
        Number { variable: Some(variable.name.to_string()), default }
    }

    fn definition_of(&self, value: &Value) -> Option<&'a VariableDefinition> {
        let name = value.as_variable()?;
        self.operation.variables.iter().map(|variable| &**variable).find(|variable| variable.name == *name)
    }
}

fn literal_number(value: &Value) -> Option<u64> {
    match value {
        Value::Int(number) => whole_number(number.as_str()),
        _ => None,
    }
}
