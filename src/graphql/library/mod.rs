//! The stored operations: every file read, and each operation joined with its fragments.

mod client;
mod fragment_arguments;
mod join;
mod normalise;
mod parse;
mod part;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use apollo_compiler::ast::Definition;

use self::client::without_client_syntax;
use self::join::{Fragments, join};
#[cfg(test)]
pub use self::parse::parse_definition;
pub use self::part::Part;
use self::part::SourceFile;
use super::outline::Outline;
use super::{Operation, Variable, syntax};
use crate::spelling::{hint, look_alike};

/// A fault in a file of operations.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub file: PathBuf,
    pub line: usize,
    pub message: String,
}

impl Diagnostic {
    pub(super) fn new(file: &Path, line: usize, message: String) -> Self {
        Self { file: file.to_owned(), line, message }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file.display(), self.line, self.message)
    }
}

#[derive(Debug, Default)]
pub struct Library {
    operations: BTreeMap<String, Arc<Operation>>,
    fragments: Fragments,
}

impl Library {
    /// Reads files given as path and content. Operations with a fault are left out.
    pub fn load(files: &[(PathBuf, String)]) -> (Self, Vec<Diagnostic>) {
        Self::default().load_beside(files)
    }

    /// As `load`, for files that may also use this library's fragments. One of their own hides ours of the same name.
    pub fn load_beside(&self, files: &[(PathBuf, String)]) -> (Self, Vec<Diagnostic>) {
        let mut loader = Loader::default();
        for (path, text) in files {
            loader.read(path, text.trim_start_matches('\u{feff}'));
        }
        let mut fragments = self.fragments.clone();
        fragments.extend(loader.fragments.clone());

        // A fragment that nothing uses yet is checked all the same.
        for fragment in loader.fragments.values().flatten() {
            loader.faults.extend(join(fragment, &fragments, &loader.broken_files).err().unwrap_or_default());
        }
        let mut operations = BTreeMap::new();
        for (name, draft) in loader.operations {
            let parts = join(&draft.part, &fragments, &loader.broken_files);
            match parts.and_then(|parts| operation(&name, draft.description, parts)) {
                Ok(operation) => _ = operations.insert(name, Arc::new(operation)),
                Err(faults) => loader.faults.extend(faults),
            }
        }
        (Self { operations, fragments }, loader.faults.into_iter().collect())
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Operation>> {
        self.operations.get(name)
    }

    /// In alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.operations.keys().map(String::as_str)
    }
}

/// An operation that has not yet been joined with its fragments.
struct Draft {
    part: Arc<Part>,
    description: Option<String>,
}

#[derive(Default)]
struct Loader<'a> {
    operations: BTreeMap<String, Draft>,
    fragments: Fragments,
    /// The texts of files with syntax errors.
    broken_files: Vec<&'a str>,
    /// A set, because a fault in a shared fragment is met once for each of its users.
    faults: BTreeSet<Diagnostic>,
}

impl<'a> Loader<'a> {
    fn read(&mut self, path: &Path, text: &'a str) {
        let file = Arc::new(SourceFile::new(path, text));
        let errors = syntax::read_file(text, |tokens, description| {
            let written = Part::read(tokens, &file).map(Arc::new);
            let Some(part) = written.and_then(|part| part.edited(&without_client_syntax(&part.ast))) else {
                return false;
            };
            if part.is_fragment() {
                self.add_fragment(part);
            } else {
                self.add_operation(part, description);
            }
            true
        });
        if !errors.is_empty() {
            self.broken_files.push(text);
        }
        for error in errors {
            let line = error.position.0;
            let mut message = format!("syntax error: {}", error.message);
            if let Some(character) = syntax::lines(text).nth(line.saturating_sub(1)).and_then(look_alike) {
                message += &format!(" (the line holds {character})");
            }
            self.faults.insert(Diagnostic::new(path, line, message));
        }
    }

    fn add_operation(&mut self, part: Arc<Part>, description: Option<String>) {
        let file_stem = part.file.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = part.name().unwrap_or(&file_stem).to_owned();
        if let Some(first) = self.operations.get(&name) {
            let message = format!("operation `{name}` is already defined at {}", first.part.place());
            self.faults.insert(Diagnostic::new(&part.file.path, part.line, message));
        } else {
            self.operations.insert(name, Draft { part, description });
        }
    }

    fn add_fragment(&mut self, part: Arc<Part>) {
        let name = part.name().unwrap_or_default();
        let same_name = self.fragments.entry(name.to_owned()).or_default();
        match same_name.iter().find(|other| other.file.path == part.file.path) {
            None => same_name.push(part),
            Some(first) if first.text == part.text => {}
            Some(first) => {
                let message = format!("a different fragment `{name}` is already defined at {}", first.place());
                self.faults.insert(Diagnostic::new(&part.file.path, part.line, message));
            }
        }
    }
}

/// `parts` are the operation and then its fragments.
fn operation(name: &str, description: Option<String>, mut parts: Vec<Arc<Part>>) -> Result<Operation, Vec<Diagnostic>> {
    let mut outline = Outline::new(parts.iter().map(|part| &part.ast));
    let faults = variable_faults(name, &outline, &parts);
    if !faults.is_empty() {
        return Err(faults);
    }
    // A variable may have been used only by what was stripped.
    if parts.iter().any(|part| part.is_edited) {
        outline.remove_unused_variables();
        if let Some(root) = parts[0].edited(&Definition::OperationDefinition(outline.operation.clone())) {
            parts[0] = root;
        }
    }
    let mut variables: Vec<_> = outline.operation.variables.iter().map(|variable| Variable::new(variable)).collect();
    for variable in &mut variables {
        variable.description = parts[0].variable_descriptions.get(&variable.name).cloned();
    }
    Ok(Operation {
        name: name.to_owned(),
        declared_name: parts[0].name().map(str::to_owned),
        kind: outline.operation.operation_type.into(),
        variables,
        text: parts.iter().map(|part| part.text.as_str()).collect(),
        description,
        file: parts[0].file.path.clone(),
        line: parts[0].line,
        parts,
    })
}

fn variable_faults(operation: &str, outline: &Outline, parts: &[Arc<Part>]) -> Vec<Diagnostic> {
    let mut faults = Vec::new();
    let mut declared = BTreeSet::new();
    for variable in &outline.operation.variables {
        if !declared.insert(variable.name.as_str()) {
            let message = format!("operation `{operation}` declares `${}` twice", variable.name);
            faults.push(Diagnostic::new(&parts[0].file.path, parts[0].line, message));
        }
    }
    for part in parts {
        for (name, line) in &part.variable_mentions {
            if !declared.contains(name.as_str()) {
                let hint = hint(name, declared.iter().copied());
                let message = format!("operation `{operation}` does not declare `${name}`{hint}");
                faults.push(Diagnostic::new(&part.file.path, *line, message));
            }
        }
    }
    faults
}
