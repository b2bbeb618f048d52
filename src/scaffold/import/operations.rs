//! Gathers a peer's GraphQL documents, each of which had names of its own, into one file where names are shared.

use std::sync::Arc;

use apollo_compiler::ast::{Argument, Definition, DirectiveList, Document, OperationDefinition, Selection, Value};
use apollo_compiler::collections::{HashMap, IndexMap};
use apollo_compiler::{Name, Node};
use heck::ToUpperCamelCase;

use crate::graphql::{Kind, Library, Operation};

/// The text of each definition, by its name and whether it is a fragment.
#[derive(Default)]
pub struct Operations(IndexMap<(Name, bool), String>);

pub struct Source<'a> {
    pub text: &'a str,
    /// Which operation, if there are several.
    pub operation: Option<&'a str>,
    /// Names an operation that has no name.
    pub label: &'a str,
    /// The only variables that callers may set. Default: all.
    pub settable: Option<&'a [String]>,
}

impl Operations {
    /// Returns the operation as the gateway will load it. It has a number after its name if that was taken.
    pub fn add(&mut self, source: &Source) -> Result<Arc<Operation>, String> {
        let (mut operation, fragments) = parse(source)?;
        let sealed = seal(operation.make_mut(), source.settable)?;
        let label = source.label.replace(|one: char| !one.is_ascii_alphanumeric(), " ").to_upper_camel_case();
        let name = operation.name.clone().or(Name::new(&label).ok()).unwrap_or(apollo_compiler::name!(Imported));
        operation.make_mut().name = Some(name);
        let definitions: Vec<_> = [Definition::OperationDefinition(operation)].into_iter().chain(fragments).collect();

        let suffixes = [String::new()].into_iter().chain((2..).map(|number| format!("_{number}")));
        let mut candidates = suffixes.map(|suffix| {
            let rewrite = Rewrite { sealed: &sealed, suffix };
            definitions.iter().filter_map(|definition| rewrite.definition(definition.clone())).collect::<Vec<_>>()
        });
        let fits = |candidate: &Vec<(_, String)>| {
            candidate.iter().all(|(key, text)| self.0.get(key).is_none_or(|other| other == text))
        };
        let written = candidates.find(fits).expect("numbers never run out");

        let text = written.iter().map(|(_, text)| text.as_str()).collect();
        let (library, faults) = Library::load(&[("query".into(), text)]);
        let loaded = library.get(&written[0].0.0).filter(|_| faults.is_empty()).cloned();
        let loaded =
            loaded.ok_or_else(|| faults.into_iter().map(|fault| fault.message).collect::<Vec<_>>().join("; "))?;
        if loaded.kind == Kind::Subscription {
            return Err("a subscription cannot be a route".into());
        }
        self.0.extend(written);
        Ok(loaded)
    }

    pub fn into_text(self) -> String {
        self.0.into_values().collect::<Vec<_>>().join("\n")
    }
}

/// The chosen operation, and all fragments.
fn parse(source: &Source) -> Result<(Node<OperationDefinition>, Vec<Definition>), String> {
    let mut definitions = Document::parse(source.text, "query")
        .map_err(|flawed| {
            let first = flawed.errors.iter().next().map(|first| first.error.to_string());
            format!("its query cannot be read ({})", first.unwrap_or_default())
        })?
        .definitions;
    let operations = definitions.iter().filter_map(Definition::as_operation_definition);
    let chosen = operations.filter(|one| source.operation.is_none_or(|name| one.name.as_deref() == Some(name)));
    let [operation] = <[_; 1]>::try_from(chosen.cloned().collect::<Vec<_>>())
        .map_err(|_| "its query does not have exactly one operation to run")?;
    definitions.retain(|definition| definition.as_fragment_definition().is_some());
    Ok((operation, definitions))
}

/// Variables that callers cannot set, with their defaults.
type Sealed = HashMap<Name, Option<Node<Value>>>;

/// Takes those variables out of the operation, since the gateway offers every variable to callers.
fn seal(operation: &mut OperationDefinition, settable: Option<&[String]>) -> Result<Sealed, String> {
    let is_sealed = |name: &Name| settable.is_some_and(|names| names.iter().all(|other| other != name.as_str()));
    let sealed = operation.variables.extract_if(.., |variable| is_sealed(&variable.name));
    sealed
        .map(|variable| match &variable.default_value {
            None if variable.ty.is_non_null() => Err(format!("callers cannot set the required `${}`", variable.name)),
            default => Ok((variable.name.clone(), default.clone())),
        })
        .collect()
}

struct Rewrite<'a> {
    sealed: &'a Sealed,
    /// Goes after the name of the operation and of each fragment.
    suffix: String,
}

impl Rewrite<'_> {
    fn definition(&self, mut definition: Definition) -> Option<((Name, bool), String)> {
        let (name, directives, selections) = match &mut definition {
            Definition::OperationDefinition(operation) => {
                let operation = operation.make_mut();
                (operation.name.as_mut()?, &mut operation.directives, &mut operation.selection_set)
            }
            Definition::FragmentDefinition(fragment) => {
                let fragment = fragment.make_mut();
                (&mut fragment.name, &mut fragment.directives, &mut fragment.selection_set)
            }
            _ => return None,
        };
        self.rename(name);
        self.within(directives, selections);
        let name = name.clone();
        Some((
            (name, definition.as_fragment_definition().is_some()),
            format!("{}\n", definition.to_string().trim_end()),
        ))
    }

    fn rename(&self, name: &mut Name) {
        *name = Name::new_unchecked(&format!("{name}{}", self.suffix));
    }

    fn within(&self, directives: &mut DirectiveList, selections: &mut [Selection]) {
        directives.iter_mut().for_each(|directive| self.arguments(&mut directive.make_mut().arguments));
        for selection in selections {
            match selection {
                Selection::Field(field) => {
                    let field = field.make_mut();
                    self.arguments(&mut field.arguments);
                    self.within(&mut field.directives, &mut field.selection_set);
                }
                Selection::InlineFragment(inline) => {
                    let inline = inline.make_mut();
                    self.within(&mut inline.directives, &mut inline.selection_set);
                }
                Selection::FragmentSpread(spread) => {
                    let spread = spread.make_mut();
                    self.rename(&mut spread.fragment_name);
                    self.within(&mut spread.directives, &mut []);
                }
            }
        }
    }

    fn arguments(&self, arguments: &mut Vec<Node<Argument>>) {
        arguments.retain_mut(|argument| self.fill(&mut argument.make_mut().value));
    }

    /// Puts in the defaults of sealed variables. Returns whether there is a value at all.
    fn fill(&self, value: &mut Node<Value>) -> bool {
        match value.make_mut() {
            Value::Variable(name) => match self.sealed.get(name) {
                Some(Some(default)) => *value = default.clone(),
                Some(None) => return false,
                None => {}
            },
            Value::Object(fields) => fields.retain_mut(|(_, value)| self.fill(value)),
            Value::List(items) => {
                for item in items {
                    if !self.fill(item) {
                        *item = Value::Null.into();
                    }
                }
            }
            _ => {}
        }
        true
    }
}
