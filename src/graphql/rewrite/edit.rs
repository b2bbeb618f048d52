//! Adds and removes fields at response paths.
//!
//! A fragment may be spread at other paths too, so an edit changes a copy of it under a new name.

use apollo_compiler::ast::{FragmentDefinition, Selection};
use apollo_compiler::collections::{HashMap, IndexMap};
use apollo_compiler::{Name, Node};

use crate::graphql::outline::{Outline, empty_selection, unused_name};
use crate::graphql::typed::address;

/// What to change in one object of the reply. The default changes nothing.
#[derive(Debug, Default)]
pub struct Edit {
    /// The edits inside its fields, by response key.
    pub fields: IndexMap<String, Edit>,
    /// Whether the fields that `fields` does not name are removed.
    pub removes_others: bool,
    pub added: Option<Selection>,
}

impl Edit {
    /// The edit at a path of response keys. It is created if need be.
    pub fn at(&mut self, path: &[String]) -> &mut Self {
        path.iter().fold(self, |edit, key| edit.fields.entry(key.clone()).or_default())
    }

    pub fn apply(&self, outline: &Outline) -> Outline {
        let mut editor = Editor { fragments: outline.fragments.clone(), copies: HashMap::default() };
        let mut operation = outline.operation.clone();
        operation.make_mut().selection_set = editor.object(&outline.operation.selection_set, self);
        let mut edited = Outline { operation, fragments: editor.fragments };
        edited.remove_unused_fragments();
        edited
    }
}

struct Editor {
    fragments: IndexMap<Name, Node<FragmentDefinition>>,
    /// What each fragment became under each edit: its new name, or `None` if nothing was left of it.
    copies: HashMap<(Name, usize), Option<Name>>,
}

impl Editor {
    /// Edits the selection set of a field or of the operation.
    fn object(&mut self, selections: &[Selection], edit: &Edit) -> Vec<Selection> {
        let mut edited = self.selections(selections, edit);
        edited.extend(edit.added.clone());
        if edited.is_empty() {
            edited.push(empty_selection());
        }
        edited
    }

    fn selections(&mut self, selections: &[Selection], edit: &Edit) -> Vec<Selection> {
        selections.iter().filter_map(|selection| self.selection(selection.clone(), edit)).collect()
    }

    /// `None` if the selection is removed.
    fn selection(&mut self, mut selection: Selection, edit: &Edit) -> Option<Selection> {
        match &mut selection {
            Selection::Field(field) => match edit.fields.get(field.response_name().as_str()) {
                Some(inner) if !field.selection_set.is_empty() => {
                    field.make_mut().selection_set = self.object(&field.selection_set, inner);
                }
                None if edit.removes_others => return None,
                _ => {}
            },
            Selection::InlineFragment(inline) => {
                inline.make_mut().selection_set = self.selections(&inline.selection_set, edit);
                if inline.selection_set.is_empty() {
                    return None;
                }
            }
            Selection::FragmentSpread(spread) => {
                spread.make_mut().fragment_name = self.fragment(&spread.fragment_name, edit)?;
            }
        }
        Some(selection)
    }

    /// The name of the fragment to spread in place of this one.
    fn fragment(&mut self, name: &Name, edit: &Edit) -> Option<Name> {
        let key = (name.clone(), address(edit));
        if let Some(copy) = self.copies.get(&key) {
            return copy.clone();
        }
        let mut fragment = self.fragments.get(name)?.clone();
        let selections = self.selections(&fragment.selection_set, edit);
        let copy = if selections.is_empty() {
            None
        } else if selections == fragment.selection_set {
            Some(name.clone())
        } else {
            let new_name = unused_name(name, |name| self.fragments.contains_key(name));
            fragment.make_mut().name = new_name.clone();
            fragment.make_mut().selection_set = selections;
            self.fragments.insert(new_name.clone(), fragment);
            Some(new_name)
        };
        self.copies.insert(key, copy.clone());
        copy
    }
}
