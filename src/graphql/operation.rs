//! A stored operation, as far as it can be known without a schema.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use apollo_compiler::ast::{Definition, Field, Selection, Type};

use super::library::{Diagnostic, Part};
use crate::spelling::hint;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Query,
    Mutation,
    Subscription,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub default: Option<serde_json::Value>,
}

#[derive(Debug)]
pub struct Operation {
    /// The declared name, or else the file's stem.
    pub name: String,
    pub declared_name: Option<String>,
    pub kind: Kind,
    pub variables: Vec<Variable>,
    /// What upstream receives: the operation and the fragments that it uses, minified.
    pub text: String,
    /// Its description, or else the comment just above it.
    pub description: Option<String>,
    pub file: PathBuf,
    pub line: usize,
    /// The pieces of `text`, in order: the operation, then its fragments.
    pub(super) parts: Vec<Arc<Part>>,
}

/// What a path into the reply ends at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selected {
    Leaf,
    Object,
}

impl Operation {
    /// The operation, then its fragments.
    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.parts.iter().map(|part| &part.ast)
    }

    /// Checks that the operation selects a path of response keys under `data`. Segments that are
    /// all digits are list indexes.
    pub fn check_path(&self, path: &[String]) -> Result<Selected, String> {
        let mut sets = vec![selections(&self.parts[0].ast)];
        let mut parent = "data";
        for (index, segment) in path.iter().enumerate() {
            if index > 0 && is_index(segment) {
                continue;
            }
            let fields = self.fields(sets);
            let named = fields.iter().filter(|field| field.response_name() == segment.as_str());
            sets = named.map(|field| field.selection_set.as_slice()).collect();
            if sets.is_empty() {
                let keys = fields.iter().map(|field| field.response_name().as_str());
                let hint = hint(segment, keys);
                return Err(format!("operation `{}` selects no `{segment}` in `{parent}`{hint}", self.name));
            }
            parent = segment;
        }
        Ok(if sets.iter().all(|set| set.is_empty()) { Selected::Leaf } else { Selected::Object })
    }

    /// A fault at an offset in `text`, placed in the file that the text came from.
    pub(super) fn diagnostic(&self, mut offset: usize, message: String) -> Diagnostic {
        for part in &self.parts {
            match offset.checked_sub(part.text.len()) {
                Some(beyond) => offset = beyond,
                None => return Diagnostic::new(&part.file, part.line_at(offset), message),
            }
        }
        Diagnostic::new(&self.file, self.line, message)
    }

    /// The fields of some selection sets and of the fragments in them.
    fn fields<'a>(&'a self, mut sets: Vec<&'a [Selection]>) -> Vec<&'a Field> {
        let (mut fields, mut seen) = (Vec::new(), HashSet::new());
        while let Some(set) = sets.pop() {
            for selection in set {
                match selection {
                    Selection::Field(field) => fields.push(&**field),
                    Selection::InlineFragment(inline) => sets.push(&inline.selection_set),
                    Selection::FragmentSpread(spread) if seen.insert(&spread.fragment_name) => {
                        let mut fragments = self.parts[1..].iter().map(|part| &part.ast);
                        let fragment = fragments.find(|ast| ast.name() == Some(&spread.fragment_name));
                        sets.extend(fragment.map(selections));
                    }
                    Selection::FragmentSpread(_) => {}
                }
            }
        }
        fields
    }
}

fn selections(definition: &Definition) -> &[Selection] {
    match definition {
        Definition::OperationDefinition(operation) => &operation.selection_set,
        Definition::FragmentDefinition(fragment) => &fragment.selection_set,
        _ => &[],
    }
}

pub fn is_index(segment: &str) -> bool {
    !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_digit())
}
