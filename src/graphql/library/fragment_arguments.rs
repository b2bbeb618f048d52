//! Relay's fragment arguments, which no server knows: <https://relay.dev/docs/api-reference/graphql-and-directives/>
//!
//! `fragment F on T @argumentDefinitions(count: { type: "Int", defaultValue: 5 })` has a variable of its own, and
//! `...F @arguments(count: $first)` gives it a value. Relay's compiler writes the values in, and so does this.

use apollo_compiler::ast::{Argument, Directive, DirectiveList, FragmentDefinition, FragmentSpread, Selection, Value};
use apollo_compiler::{Name, Node};

/// The value of each of a fragment's own variables.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct FragmentArguments(Vec<(Name, Node<Value>)>);

impl FragmentArguments {
    /// Takes `@arguments` off a spread of `fragment`.
    pub fn take_from(spread: &mut FragmentSpread, fragment: &FragmentDefinition) -> Self {
        let Some(definitions) = fragment.directives.get("argumentDefinitions") else { return Self::default() };
        let given = spread.directives.get("arguments");
        let values = definitions.arguments.iter().map(|definition| value_of(definition, given)).collect();
        spread.directives.retain(|directive| directive.name != "arguments");
        Self(values)
    }

    /// Writes the values in place of the fragment's own variables.
    pub fn apply(&self, fragment: &mut FragmentDefinition) {
        fragment.directives.retain(|directive| directive.name != "argumentDefinitions");
        if !self.0.is_empty() {
            self.apply_to_selections(&mut fragment.selection_set);
        }
    }

    fn apply_to_selections(&self, selections: &mut [Selection]) {
        for selection in selections {
            match selection {
                Selection::Field(field) => {
                    let field = field.make_mut();
                    self.apply_to_arguments(&mut field.arguments);
                    self.apply_to_directives(&mut field.directives);
                    self.apply_to_selections(&mut field.selection_set);
                }
                Selection::InlineFragment(inline) => {
                    self.apply_to_directives(&mut inline.make_mut().directives);
                    self.apply_to_selections(&mut inline.make_mut().selection_set);
                }
                Selection::FragmentSpread(spread) => self.apply_to_directives(&mut spread.make_mut().directives),
            }
        }
    }

    fn apply_to_directives(&self, directives: &mut DirectiveList) {
        for directive in directives.iter_mut() {
            self.apply_to_arguments(&mut directive.make_mut().arguments);
        }
    }

    fn apply_to_arguments(&self, arguments: &mut [Node<Argument>]) {
        for argument in arguments {
            self.apply_to_value(&mut argument.make_mut().value);
        }
    }

    fn apply_to_value(&self, value: &mut Node<Value>) {
        match value.make_mut() {
            Value::Variable(variable) => {
                if let Some((_, given)) = self.0.iter().find(|(name, _)| name == variable) {
                    *value = given.clone();
                }
            }
            Value::List(items) => items.iter_mut().for_each(|item| self.apply_to_value(item)),
            Value::Object(fields) => fields.iter_mut().for_each(|(_, item)| self.apply_to_value(item)),
            _ => {}
        }
    }
}

/// The value that the spread gives, or else the definition's default, or else null.
fn value_of(definition: &Argument, given: Option<&Node<Directive>>) -> (Name, Node<Value>) {
    let settings = definition.value.as_object().unwrap_or_default();
    let default = settings.iter().find(|(key, _)| key == "defaultValue").map(|(_, value)| value);
    let value = given.and_then(|given| given.specified_argument_by_name(&definition.name)).or(default);
    (definition.name.clone(), value.cloned().unwrap_or_else(|| Node::new(Value::Null)))
}
