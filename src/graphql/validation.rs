//! apollo's validation, with one wrong rule worked round.
//!
//! A custom scalar takes any literal. apollo checks the items of a list given for one as if each had to be that
//! scalar, and so refuses the valid `json: [$text]`. It does not look inside an object, so such lists are wrapped in
//! one. Only the typed document is changed: the text that the upstream receives is not.

use apollo_compiler::ast::{Argument, DirectiveList, InputValueDefinition, Type, Value};
use apollo_compiler::executable::{Selection, SelectionSet};
use apollo_compiler::validation::{Valid, WithErrors};
use apollo_compiler::{ExecutableDocument, Node, name};

use super::Schema;

type Validated = Result<Valid<ExecutableDocument>, Box<WithErrors<ExecutableDocument>>>;

impl Schema {
    pub(super) fn validate_document(&self, document: ExecutableDocument) -> Validated {
        let mut flawed = match document.validate(self.inner()) {
            Ok(valid) => return Ok(valid),
            Err(flawed) => flawed,
        };
        let mut wrapper = ListWrapper { schema: self, has_wrapped: false };
        wrapper.document(&mut flawed.partial);
        if wrapper.has_wrapped {
            flawed.partial.validate(self.inner()).map_err(Box::new)
        } else {
            Err(Box::new(flawed))
        }
    }
}

struct ListWrapper<'a> {
    schema: &'a Schema,
    has_wrapped: bool,
}

impl ListWrapper<'_> {
    fn document(&mut self, document: &mut ExecutableDocument) {
        let operations = &mut document.operations;
        for operation in operations.anonymous.iter_mut().chain(operations.named.values_mut()) {
            let operation = operation.make_mut();
            for variable in &mut operation.variables {
                let variable = variable.make_mut();
                if let Some(default) = &mut variable.default_value {
                    self.value(default, &variable.ty);
                }
            }
            self.directives(&mut operation.directives);
            self.set(&mut operation.selection_set);
        }
        for fragment in document.fragments.values_mut() {
            self.set(&mut fragment.make_mut().selection_set);
        }
    }

    fn set(&mut self, set: &mut SelectionSet) {
        for selection in &mut set.selections {
            match selection {
                Selection::Field(field) => {
                    let field = field.make_mut();
                    self.arguments(&mut field.arguments, &field.definition.arguments);
                    self.directives(&mut field.directives);
                    self.set(&mut field.selection_set);
                }
                Selection::InlineFragment(inline) => {
                    self.directives(&mut inline.make_mut().directives);
                    self.set(&mut inline.make_mut().selection_set);
                }
                Selection::FragmentSpread(spread) => self.directives(&mut spread.make_mut().directives),
            }
        }
    }

    fn directives(&mut self, directives: &mut DirectiveList) {
        for directive in directives.iter_mut() {
            if let Some(definition) = self.schema.inner().directive_definitions.get(&directive.name) {
                self.arguments(&mut directive.make_mut().arguments, &definition.arguments);
            }
        }
    }

    fn arguments(&mut self, arguments: &mut [Node<Argument>], definitions: &[Node<InputValueDefinition>]) {
        for argument in arguments {
            if let Some(definition) = definitions.iter().find(|definition| definition.name == argument.name) {
                self.value(&mut argument.make_mut().value, &definition.ty);
            }
        }
    }

    fn value(&mut self, value: &mut Node<Value>, ty: &Type) {
        let type_name = ty.inner_named_type();
        match value.make_mut() {
            Value::List(items) if ty.is_list() => items.iter_mut().for_each(|item| self.value(item, ty.item_type())),
            Value::List(_) if self.schema.is_custom_scalar(type_name) => {
                *value = value.same_location(Value::Object(vec![(name!(list), value.clone())]));
                self.has_wrapped = true;
            }
            Value::Object(fields) => {
                let Some(object) = self.schema.inner().get_input_object(type_name) else { return };
                for (name, item) in fields {
                    if let Some(field) = object.fields.get(name) {
                        self.value(item, &field.ty);
                    }
                }
            }
            _ => {}
        }
    }
}
