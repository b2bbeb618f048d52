//! Gathers another gateway's GraphQL documents into one file. Each document had its own names, so some are renamed.

use std::sync::Arc;

use apollo_compiler::ast::{Argument, Definition, DirectiveList, Document, OperationDefinition, Selection, Value};
use apollo_compiler::collections::{HashMap, IndexMap};
use apollo_compiler::{Name, Node};
use heck::ToUpperCamelCase;

use crate::graphql::{Kind, Library, Operation};

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("its query cannot be read ({0})")]
    Syntax(String),
    #[error("its query does not have exactly one operation to run")]
    NotOneOperation,
    #[error("callers cannot set the required `${0}`")]
    RequiredVariable(Name),
    #[error("a subscription cannot be a route")]
    Subscription,
    #[error("{}", .0.join("; "))]
    Invalid(Vec<String>),
}

/// Operations and fragments have separate sets of names.
#[derive(Clone, PartialEq, Eq, Hash)]
enum DefinitionName {
    Operation(Name),
    Fragment(Name),
}

/// The text of each definition of one document. The operation is first.
type Texts = Vec<(DefinitionName, String)>;

#[derive(Default)]
pub struct Operations {
    written: IndexMap<DefinitionName, String>,
    /// By a document's texts before any renaming, so that a document that comes again is written once.
    added: HashMap<Texts, Arc<Operation>>,
    /// The highest number that each name has been given. Counting from 2 each time would be quadratic.
    last_numbers: HashMap<DefinitionName, usize>,
}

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
    pub fn add(&mut self, source: &Source) -> Result<Arc<Operation>, Unusable> {
        let (mut operation, mut definitions) = parse(source)?;
        let sealed = seal(operation.make_mut(), source.settable)?;
        operation.make_mut().name.get_or_insert_with(|| name_from_label(source.label));
        definitions.insert(0, Definition::OperationDefinition(operation));
        let texts_with = |suffix: String| Rewrite { sealed: &sealed, suffix }.texts(&definitions);

        let original = texts_with(String::new());
        if let Some(operation) = self.added.get(&original) {
            return Ok(operation.clone());
        }
        let mut texts = original.clone();
        while !self.has_room_for(&texts) {
            texts = texts_with(format!("_{}", self.next_number(&original)));
        }
        let loaded = load(&texts)?;
        self.written.extend(texts);
        self.added.insert(original, loaded.clone());
        Ok(loaded)
    }

    pub fn into_text(self) -> String {
        self.written.into_values().collect::<Vec<_>>().join("\n")
    }

    fn has_room_for(&self, texts: &Texts) -> bool {
        texts.iter().all(|(name, text)| self.written.get(name).is_none_or(|other| other == text))
    }

    /// A number that none of these names has had.
    fn next_number(&mut self, texts: &Texts) -> usize {
        let highest = texts.iter().filter_map(|(name, _)| self.last_numbers.get(name)).max();
        let number = highest.unwrap_or(&1) + 1;
        for (name, _) in texts {
            self.last_numbers.insert(name.clone(), number);
        }
        number
    }
}

fn name_from_label(label: &str) -> Name {
    let words = label.replace(|character: char| !character.is_ascii_alphanumeric(), " ");
    Name::new(&words.to_upper_camel_case()).unwrap_or(apollo_compiler::name!(Imported))
}

/// Returns the chosen operation, and all fragments.
fn parse(source: &Source) -> Result<(Node<OperationDefinition>, Vec<Definition>), Unusable> {
    let document = Document::parse(source.text, "query").map_err(|flawed| {
        let first_error = flawed.errors.iter().next().map(|first| first.error.to_string());
        Unusable::Syntax(first_error.unwrap_or_default())
    })?;
    let mut chosen = Vec::new();
    let mut fragments = Vec::new();
    for definition in document.definitions {
        match definition {
            Definition::OperationDefinition(operation)
                if source.operation.is_none() || operation.name.as_deref() == source.operation =>
            {
                chosen.push(operation);
            }
            Definition::FragmentDefinition(_) => fragments.push(definition),
            _ => {}
        }
    }
    let [operation] = <[_; 1]>::try_from(chosen).map_err(|_| Unusable::NotOneOperation)?;
    Ok((operation, fragments))
}

/// Loads one document as the gateway will.
fn load(texts: &Texts) -> Result<Arc<Operation>, Unusable> {
    let document = texts.iter().map(|(_, text)| text.as_str()).collect();
    let (library, faults) = Library::load(&[("query".into(), document)]);
    if !faults.is_empty() {
        return Err(Unusable::Invalid(faults.into_iter().map(|fault| fault.message).collect()));
    }
    let operation = library.names().next().and_then(|name| library.get(name)).ok_or(Unusable::NotOneOperation)?;
    if operation.kind == Kind::Subscription {
        return Err(Unusable::Subscription);
    }
    Ok(operation.clone())
}

/// Variables that callers cannot set, with their defaults.
type Sealed = HashMap<Name, Option<Node<Value>>>;

/// Takes those variables out of the operation, since the gateway offers every variable to callers.
fn seal(operation: &mut OperationDefinition, settable: Option<&[String]>) -> Result<Sealed, Unusable> {
    let mut sealed = Sealed::default();
    let Some(settable) = settable else { return Ok(sealed) };
    for variable in operation.variables.extract_if(.., |variable| !settable.contains(&variable.name.to_string())) {
        if variable.default_value.is_none() && variable.ty.is_non_null() {
            return Err(Unusable::RequiredVariable(variable.name.clone()));
        }
        sealed.insert(variable.name.clone(), variable.default_value.clone());
    }
    Ok(sealed)
}

/// Renames a document's definitions, and puts the defaults of sealed variables where those were used.
struct Rewrite<'a> {
    sealed: &'a Sealed,
    /// Goes after the name of the operation and of each fragment.
    suffix: String,
}

impl Rewrite<'_> {
    fn texts(&self, definitions: &[Definition]) -> Texts {
        let mut texts = Texts::new();
        for mut definition in definitions.iter().cloned() {
            if let Some(name) = self.definition(&mut definition) {
                texts.push((name, format!("{}\n", definition.to_string().trim_end())));
            }
        }
        texts
    }

    /// Returns the definition's new name.
    fn definition(&self, definition: &mut Definition) -> Option<DefinitionName> {
        match definition {
            Definition::OperationDefinition(operation) => {
                let operation = operation.make_mut();
                self.within(&mut operation.directives, &mut operation.selection_set);
                let name = operation.name.as_mut()?;
                self.rename(name);
                Some(DefinitionName::Operation(name.clone()))
            }
            Definition::FragmentDefinition(fragment) => {
                let fragment = fragment.make_mut();
                self.within(&mut fragment.directives, &mut fragment.selection_set);
                self.rename(&mut fragment.name);
                Some(DefinitionName::Fragment(fragment.name.clone()))
            }
            _ => None,
        }
    }

    fn rename(&self, name: &mut Name) {
        *name = Name::new_unchecked(&format!("{name}{}", self.suffix));
    }

    fn within(&self, directives: &mut DirectiveList, selections: &mut [Selection]) {
        for directive in directives.iter_mut() {
            self.arguments(&mut directive.make_mut().arguments);
        }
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
