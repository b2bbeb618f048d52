//! A stored operation as the gateway sends it: with fields that the gateway needs added, or with fields that a
//! caller does not want removed.

mod edit;
#[cfg(test)]
mod tests;

use apollo_compiler::ast::Selection;
use apollo_compiler::{Name, Node};

use self::edit::Edit;
use super::outline::{FoundField, Outline, bare_field, unused_name};
use super::{MutationFields, Operation, Schema, Typed, is_index};

/// Paths are response keys under `data`. List indexes in them are ignored.
#[derive(Clone, Debug)]
pub struct Rewrite {
    /// Without the added fields. Prices and the API reference follow this one.
    written: Outline,
    sent: Outline,
    /// The stored text, until something is changed.
    unchanged_text: Option<String>,
    added: Vec<Vec<String>>,
    /// The paths that pruning must leave whole.
    kept: Vec<Vec<String>>,
}

impl Rewrite {
    pub fn new(operation: &Operation) -> Self {
        Self {
            written: operation.outline(),
            sent: operation.outline(),
            unchanged_text: Some(operation.text.clone()),
            added: Vec::new(),
            kept: Vec::new(),
        }
    }

    /// Makes sure that every object at `parent` has a field, such as `["__typename"]` or `["pageInfo", "endCursor"]`.
    /// Gives the response keys that lead to it from `parent`, which are aliases where the plain names are taken.
    pub fn require(&mut self, parent: &[String], field: &[&str], schema: Option<&Schema>) -> Vec<String> {
        let mut path = without_indexes(parent);
        let parent_length = path.len();
        let mut missing = field;
        while let Some((name, rest)) = missing.split_first()
            && let Some(key) = self.certain_key(&path, name, schema)
        {
            path.push(key);
            missing = rest;
        }
        if let Some((name, rest)) = missing.split_first() {
            let key = self.add(&path, name, rest);
            path.push(key);
            self.added.push(path.clone());
            path.extend(rest.iter().map(ToString::to_string));
        }
        self.keep(&path);
        path.split_off(parent_length)
    }

    /// Protects a path from [`Self::pruned`].
    pub fn keep(&mut self, path: &[String]) {
        self.kept.push(without_indexes(path));
    }

    /// The paths of the fields that the gateway added, which callers must not see.
    pub fn added(&self) -> &[Vec<String>] {
        &self.added
    }

    /// What the upstream receives.
    pub fn text(&self) -> String {
        self.unchanged_text.clone().unwrap_or_else(|| self.sent.text())
    }

    /// Whether the upstream receives anything but the stored text.
    pub fn is_changed(&self) -> bool {
        self.unchanged_text.is_none()
    }

    /// The operation without the added fields, for pricing. The schema must have accepted the stored operation.
    pub fn typed(&self, schema: &Schema) -> Option<Typed> {
        schema.typed_without_validation(&self.written)
    }

    pub(super) fn written(&self) -> &Outline {
        &self.written
    }

    /// The variables that the text declares.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.sent.operation.variables.iter().map(|variable| variable.name.as_str())
    }

    /// Removes all from the object at `parent` but the `wanted` paths inside it, the kept paths and the mutations.
    pub fn pruned(&self, parent: &[String], wanted: &[Vec<String>], mutations: &MutationFields) -> Self {
        let parent = without_indexes(parent);
        let mut whole: Vec<&[String]> = wanted.iter().map(Vec::as_slice).collect();
        whole.extend(self.kept.iter().filter_map(|path| path.strip_prefix(parent.as_slice())));
        // A mutation must run even if the caller wants nothing of its result.
        let emptied = mutations.paths().filter_map(|path| path.strip_prefix(parent.as_slice()));

        let mut edit = Edit::default();
        let top = edit.at(&parent);
        for path in whole.iter().copied().chain(emptied) {
            for length in 0..=path.len() {
                top.at(&path[..length]).removes_others = true;
            }
        }
        // Longest first, so that a path which is wanted whole wipes out the edits inside it.
        whole.sort_by_key(|path| std::cmp::Reverse(path.len()));
        for path in whole {
            *top.at(path) = Edit::default();
        }

        let prune = |outline: &Outline| {
            let mut pruned = edit.apply(outline);
            pruned.remove_unused_variables();
            pruned
        };
        Self {
            written: prune(&self.written),
            sent: prune(&self.sent),
            unchanged_text: None,
            added: self.added.clone(),
            kept: self.kept.clone(),
        }
    }

    /// The response key under which every object at `parent` already has the field.
    fn certain_key(&self, parent: &[String], name: &str, schema: Option<&Schema>) -> Option<String> {
        let sets = self.sent.sets_at(parent, schema);
        let is_certain = |found: &FoundField| found.field.name == name && !found.is_conditional;
        let key = self.sent.fields_in(&sets).into_iter().find(is_certain)?.key();
        // The parent may be written in several places, of which only one applies to a reply.
        let is_in = |set| self.sent.fields_in(&[set]).iter().any(|found| is_certain(found) && found.key() == key);
        sets.iter().copied().all(is_in).then(|| key.to_owned())
    }

    /// Adds the field `name`, with the chain of fields `inner` inside it, and gives its response key.
    fn add(&mut self, parent: &[String], name: &str, inner: &[&str]) -> String {
        let siblings = self.sent.fields_in(&self.sent.sets_at(parent, None));
        let is_taken = |key: &str| siblings.iter().any(|sibling| sibling.key() == key);
        let mut field = bare_field(Name::new_unchecked(name));
        field.selection_set = nested_fields(inner);
        if is_taken(name) {
            field.alias = Some(unused_name(&format!("querygate_{}", name.trim_start_matches('_')), is_taken));
        }
        let key = field.response_name().to_string();

        let mut edit = Edit::default();
        edit.at(parent).added = Some(Selection::Field(Node::new(field)));
        self.sent = edit.apply(&self.sent);
        self.unchanged_text = None;
        key
    }
}

/// `a { b { c } }`, for the names `a`, `b` and `c`.
fn nested_fields(names: &[&str]) -> Vec<Selection> {
    let Some((name, inner)) = names.split_first() else { return Vec::new() };
    let mut field = bare_field(Name::new_unchecked(name));
    field.selection_set = nested_fields(inner);
    vec![Selection::Field(Node::new(field))]
}

pub(super) fn without_indexes(path: &[String]) -> Vec<String> {
    path.iter().filter(|segment| !is_index(segment)).cloned().collect()
}
