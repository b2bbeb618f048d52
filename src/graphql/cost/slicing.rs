//! Finds the size that a field is given: in an argument, or at a dotted path into one.

use apollo_compiler::Name;
use apollo_compiler::ast::{FieldDefinition, InputValueDefinition, Value};
use apollo_compiler::executable::Field;
use apollo_compiler::schema::InputObjectType;

use super::given::Given;
use crate::graphql::Schema;
use crate::json;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct SlicingArgument {
    /// The argument, then each input field on the way to the size.
    steps: Vec<Step>,
    is_list: bool,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Step {
    name: Name,
    /// The size that the schema's defaults give when this step is left out or null.
    default: Given,
}

/// What following a slicing argument's path through an operation's text finds.
pub enum Found<'a> {
    Given(Given),
    /// The rest of the path is inside this variable.
    Variable {
        name: &'a Name,
        step: usize,
    },
}

impl SlicingArgument {
    /// `None` if the field has no such argument, or the path goes through anything but single input objects.
    pub fn new(schema: &Schema, field: &FieldDefinition, path: &str) -> Option<Self> {
        let definitions = definitions(schema, field, path)?;
        let steps = definitions.iter().map(|input| Step { name: input.name.clone(), default: Given::Nothing });
        let mut argument = Self { steps: steps.collect(), is_list: definitions.last()?.ty.is_list() };
        // Innermost first: a default object takes the defaults of the fields that it leaves out.
        for (step, definition) in definitions.iter().enumerate().rev() {
            let default = argument.in_constant(definition.default_value.as_deref(), step);
            // A default of -1 means "all", and is no fault of the caller's.
            if default != Given::Negative {
                argument.steps[step].default = default;
            }
        }
        Some(argument)
    }

    /// The names from a step to the size.
    pub fn path_from(&self, step: usize) -> impl Iterator<Item = &str> {
        self.steps[step..].iter().map(|step| step.name.as_str())
    }

    pub fn in_field<'a>(&self, field: &'a Field) -> Found<'a> {
        self.in_literal(field.specified_argument_by_name(&self.steps[0].name).map(|value| &**value), 0)
    }

    /// The size in a default value that stands at `step`.
    pub fn in_constant(&self, value: Option<&Value>, step: usize) -> Given {
        match self.in_literal(value, step) {
            Found::Given(given) => given,
            Found::Variable { .. } => Given::Nothing,
        }
    }

    fn in_literal<'a>(&self, value: Option<&'a Value>, step: usize) -> Found<'a> {
        let default = self.steps[step].default;
        match (value, self.steps.get(step + 1)) {
            (Some(Value::Variable(name)), _) => Found::Variable { name, step },
            (Some(value), None) => Found::Given(Given::of_literal(value, self.is_list).or_default(default)),
            (Some(Value::Object(fields)), Some(next)) => {
                let inner = fields.iter().rfind(|(name, _)| *name == next.name);
                self.in_literal(inner.map(|(_, value)| &**value), step + 1)
            }
            (Some(_), Some(_)) => Found::Given(Given::Nothing.or_default(default)),
            (None, _) => Found::Given(default),
        }
    }

    /// The size in a variable that stands at `step`.
    pub fn in_json(&self, json: &str, step: usize) -> Given {
        let default = self.steps[step].default;
        match self.steps.get(step + 1) {
            None => Given::of_json(json, self.is_list).or_default(default),
            Some(next) if json.trim_ascii_start().starts_with('{') => {
                json::member(json, &next.name).map_or(next.default, |inner| self.in_json(inner, step + 1))
            }
            Some(_) => Given::Nothing.or_default(default),
        }
    }
}

/// The paths that could have been meant by one that does not fit the field.
pub fn paths_like(schema: &Schema, field: &FieldDefinition, path: &str) -> Vec<String> {
    let Some((parent, _)) = path.rsplit_once('.') else {
        return field.arguments.iter().map(|argument| argument.name.to_string()).collect();
    };
    match definitions(schema, field, parent).and_then(|inputs| single_object(schema, inputs.last()?)) {
        Some(object) => object.fields.keys().map(|name| format!("{parent}.{name}")).collect(),
        None => paths_like(schema, field, parent),
    }
}

fn definitions<'a>(
    schema: &'a Schema,
    field: &'a FieldDefinition,
    path: &str,
) -> Option<Vec<&'a InputValueDefinition>> {
    let mut names = path.split('.');
    let mut inputs = vec![&**field.argument_by_name(names.next()?)?];
    for name in names {
        inputs.push(single_object(schema, inputs.last()?)?.fields.get(name)?);
    }
    Some(inputs)
}

fn single_object<'a>(schema: &'a Schema, input: &InputValueDefinition) -> Option<&'a InputObjectType> {
    let object = schema.inner().get_input_object(input.ty.inner_named_type())?;
    (!input.ty.is_list()).then_some(object)
}
