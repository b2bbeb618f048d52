//! A stored operation, as far as it can be known without a schema.

use std::path::PathBuf;
use std::sync::Arc;

use apollo_compiler::ast::{Definition, OperationType, Type, VariableDefinition};

use super::library::{Diagnostic, Part};
use super::outline::Outline;
use super::syntax;
use crate::spelling::hint;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Query,
    Mutation,
    Subscription,
}

impl From<OperationType> for Kind {
    fn from(operation_type: OperationType) -> Self {
        match operation_type {
            OperationType::Query => Self::Query,
            OperationType::Mutation => Self::Mutation,
            OperationType::Subscription => Self::Subscription,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub default: Option<serde_json::Value>,
    /// Its GraphQL description. Only stored operations keep these.
    pub description: Option<String>,
}

impl Variable {
    pub(super) fn new(definition: &VariableDefinition) -> Self {
        Self {
            name: definition.name.to_string(),
            ty: (*definition.ty).clone(),
            default: definition.default_value.as_deref().map(syntax::to_json),
            description: None,
        }
    }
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
    /// Its GraphQL description. Comments are private, so one never stands in for it.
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

/// Why a path does not lead anywhere in an operation's reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("operation `{operation}` selects no `{key}` in `{parent}`{hint}")]
    NotSelected { operation: String, key: String, parent: String, hint: String },
    #[error("the operation selects no `{key}` in `{parent}`{hint}")]
    NotInSchema { key: String, parent: String, hint: String },
    #[error("`{parent}` is a list, so `{key}` needs an index before it, such as `0`")]
    NeedsIndex { parent: String, key: String },
    #[error("`{parent}` is not a list, so it has no item {index}")]
    NotAList { parent: String, index: String },
}

impl Operation {
    /// The operation, then its fragments.
    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.parts.iter().map(|part| &part.ast)
    }

    pub(super) fn outline(&self) -> Outline {
        Outline::new(self.definitions())
    }

    /// Checks that the operation selects a path of response keys under `data`. Segments that are
    /// all digits are list indexes.
    pub fn check_path(&self, path: &[String]) -> Result<Selected, PathError> {
        let outline = self.outline();
        let mut sets = vec![outline.root(None)];
        let mut parent = "data";
        for (index, key) in path.iter().enumerate() {
            if index > 0 && is_index(key) {
                continue;
            }
            let fields = outline.fields_in(&sets);
            sets = fields.iter().filter(|found| found.key() == key).map(|found| found.inner_set(None)).collect();
            if sets.is_empty() {
                return Err(PathError::NotSelected {
                    operation: self.name.clone(),
                    key: key.clone(),
                    parent: parent.to_owned(),
                    hint: hint(key, fields.iter().map(|found| found.key())),
                });
            }
            parent = key;
        }
        Ok(if sets.iter().all(|set| set.selections.is_empty()) { Selected::Leaf } else { Selected::Object })
    }

    /// A fault at an offset in `text`, placed in the file that the text came from.
    pub(super) fn diagnostic(&self, mut offset: usize, message: String) -> Diagnostic {
        for part in &self.parts {
            match offset.checked_sub(part.text.len()) {
                Some(beyond) => offset = beyond,
                None => return Diagnostic::new(&part.file.path, part.line_at(offset), message),
            }
        }
        Diagnostic::new(&self.file, self.line, message)
    }
}

pub fn is_index(segment: &str) -> bool {
    !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_digit())
}
