//! An operation and its fragments as syntax trees, which can be read and edited without a schema.

use apollo_compiler::ast::{
    Argument, Definition, Directive, DirectiveList, Field, FieldDefinition, FragmentDefinition, OperationDefinition,
    Selection, Value,
};
use apollo_compiler::collections::{HashSet, IndexMap};
use apollo_compiler::{Name, Node, name};

use super::{Schema, syntax};

#[derive(Clone, Debug)]
pub(super) struct Outline {
    pub operation: Node<OperationDefinition>,
    pub fragments: IndexMap<Name, Node<FragmentDefinition>>,
}

/// A selection set, with the type that it selects on where that is known.
#[derive(Clone, Copy)]
pub(super) struct TypedSet<'a> {
    pub selections: &'a [Selection],
    pub on: Option<&'a Name>,
}

/// One place where a field is written.
#[derive(Clone, Copy)]
pub(super) struct FoundField<'a> {
    pub field: &'a Field,
    pub parent_type: Option<&'a Name>,
    /// Whether `@skip`, `@include` or a type condition can leave it out of a reply.
    pub is_conditional: bool,
}

impl<'a> FoundField<'a> {
    pub fn key(&self) -> &'a str {
        self.field.response_name()
    }

    /// The field's definition, if there is a schema and the schema has it.
    pub fn definition(&self, schema: Option<&'a Schema>) -> Option<&'a FieldDefinition> {
        let definition = schema?.inner().type_field(self.parent_type?, &self.field.name).ok()?;
        Some(definition)
    }

    pub fn inner_set(&self, schema: Option<&'a Schema>) -> TypedSet<'a> {
        let on = self.definition(schema).map(|definition| definition.ty.inner_named_type());
        TypedSet { selections: &self.field.selection_set, on }
    }
}

impl Outline {
    /// The first definition must be the operation.
    pub fn new<'a>(mut definitions: impl Iterator<Item = &'a Definition>) -> Self {
        let operation = definitions.next().and_then(Definition::as_operation_definition);
        let fragments = definitions.filter_map(Definition::as_fragment_definition);
        Self {
            operation: operation.expect("an operation comes before its fragments").clone(),
            fragments: fragments.map(|fragment| (fragment.name.clone(), fragment.clone())).collect(),
        }
    }

    pub fn root<'a>(&'a self, schema: Option<&'a Schema>) -> TypedSet<'a> {
        let on = schema.and_then(|schema| schema.inner().root_operation(self.operation.operation_type));
        TypedSet { selections: &self.operation.selection_set, on }
    }

    /// The fields of some selection sets and of the fragments in them, in the order that they are written.
    pub fn fields_in<'a>(&'a self, sets: &[TypedSet<'a>]) -> Vec<FoundField<'a>> {
        let mut collector = FieldCollector { outline: self, found: Vec::new(), visited: HashSet::default() };
        for set in sets {
            collector.collect(*set, false);
        }
        collector.found
    }

    /// Every place where the field at a path of response keys is written.
    pub fn fields_at<'a>(&'a self, path: &[String], schema: Option<&'a Schema>) -> Vec<FoundField<'a>> {
        let mut sets = vec![self.root(schema)];
        let mut fields = Vec::new();
        for key in path {
            fields = self.fields_in(&sets);
            fields.retain(|found| found.key() == key);
            sets = fields.iter().map(|found| found.inner_set(schema)).collect();
        }
        fields
    }

    /// What is selected in the object at a path of response keys.
    pub fn sets_at<'a>(&'a self, path: &[String], schema: Option<&'a Schema>) -> Vec<TypedSet<'a>> {
        if path.is_empty() {
            return vec![self.root(schema)];
        }
        self.fields_at(path, schema).iter().map(|found| found.inner_set(schema)).collect()
    }

    /// Servers refuse a document that has a fragment which nothing spreads.
    pub fn remove_unused_fragments(&mut self) {
        let usage = self.usage();
        self.fragments.retain(|name, _| usage.fragments.contains(name));
    }

    /// Servers refuse a document that declares a variable which nothing uses.
    pub fn remove_unused_variables(&mut self) {
        let usage = self.usage();
        self.operation.make_mut().variables.retain(|variable| usage.variables.contains(&variable.name));
    }

    /// The minified text of the whole document.
    pub fn text(&self) -> String {
        let mut text = self.operation.serialize().no_indent().to_string();
        for fragment in self.fragments.values() {
            text += &fragment.serialize().no_indent().to_string();
        }
        syntax::minified(&text)
    }

    fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        usage.note_directives(&self.operation.directives);
        let mut sets = vec![&self.operation.selection_set];
        while let Some(set) = sets.pop() {
            for selection in set {
                usage.note_directives(directives_of(selection));
                match selection {
                    Selection::Field(field) => {
                        usage.note_arguments(&field.arguments);
                        sets.push(&field.selection_set);
                    }
                    Selection::InlineFragment(inline) => sets.push(&inline.selection_set),
                    Selection::FragmentSpread(spread) => {
                        let is_first_use = usage.fragments.insert(spread.fragment_name.clone());
                        if is_first_use && let Some(fragment) = self.fragments.get(&spread.fragment_name) {
                            usage.note_directives(&fragment.directives);
                            sets.push(&fragment.selection_set);
                        }
                    }
                }
            }
        }
        usage
    }
}

struct FieldCollector<'a> {
    outline: &'a Outline,
    found: Vec<FoundField<'a>>,
    /// The fragments seen so far, each with whether its spread was conditional.
    visited: HashSet<(&'a Name, bool)>,
}

impl<'a> FieldCollector<'a> {
    fn collect(&mut self, set: TypedSet<'a>, is_set_conditional: bool) {
        for selection in set.selections {
            let directives = directives_of(selection);
            let is_conditional = is_set_conditional || directives.has("skip") || directives.has("include");
            let inner = match selection {
                Selection::Field(field) => {
                    self.found.push(FoundField { field, parent_type: set.on, is_conditional });
                    continue;
                }
                Selection::InlineFragment(inline) => {
                    TypedSet { selections: &inline.selection_set, on: inline.type_condition.as_ref().or(set.on) }
                }
                Selection::FragmentSpread(spread) => match self.outline.fragments.get(&spread.fragment_name) {
                    Some(fragment) if self.visited.insert((&fragment.name, is_conditional)) => {
                        TypedSet { selections: &fragment.selection_set, on: Some(&fragment.type_condition) }
                    }
                    _ => continue,
                },
            };
            self.collect(inner, is_conditional || inner.on != set.on);
        }
    }
}

/// The names that a document refers to.
#[derive(Default)]
struct Usage {
    fragments: HashSet<Name>,
    variables: HashSet<Name>,
}

impl Usage {
    fn note_directives(&mut self, directives: &DirectiveList) {
        for directive in directives {
            self.note_arguments(&directive.arguments);
        }
    }

    fn note_arguments(&mut self, arguments: &[Node<Argument>]) {
        for argument in arguments {
            self.note_value(&argument.value);
        }
    }

    fn note_value(&mut self, value: &Value) {
        match value {
            Value::Variable(name) => _ = self.variables.insert(name.clone()),
            Value::List(items) => items.iter().for_each(|item| self.note_value(item)),
            Value::Object(fields) => fields.iter().for_each(|(_, item)| self.note_value(item)),
            _ => {}
        }
    }
}

pub(super) fn directives_of(selection: &Selection) -> &DirectiveList {
    match selection {
        Selection::Field(field) => &field.directives,
        Selection::InlineFragment(inline) => &inline.directives,
        Selection::FragmentSpread(spread) => &spread.directives,
    }
}

/// A field with no alias, arguments, directives or selections.
pub(super) fn bare_field(name: Name) -> Field {
    Field { alias: None, name, arguments: Vec::new(), directives: DirectiveList::new(), selection_set: Vec::new() }
}

/// `__typename @skip(if: true)`. It stands in a selection set that an edit has emptied, since GraphQL has no `{}`.
pub(super) fn empty_selection() -> Selection {
    let condition = Argument { name: name!("if"), value: Node::new(Value::Boolean(true)) };
    let mut field = bare_field(name!(__typename));
    field.directives.push(Directive { name: name!(skip), arguments: vec![Node::new(condition)] });
    Selection::Field(Node::new(field))
}

/// `wanted`, or else the first of `wanted_2`, `wanted_3` and so on that is not taken.
pub(super) fn unused_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> Name {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while is_taken(&name) {
        number += 1;
        name = format!("{wanted}_{number}");
    }
    Name::new_unchecked(&name)
}
