//! The stored operations: every file read, and each operation joined with its fragments.

mod outline;
mod part;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use part::Part;

use super::syntax::{self, Document, LinkError, LinkFault};
use super::{Kind, Operation, Variable};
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
    fragments: BTreeMap<String, Arc<Part>>,
}

impl Library {
    /// Reads files given as path and content. Operations with a fault are left out.
    pub fn load(files: &[(PathBuf, String)]) -> (Self, Vec<Diagnostic>) {
        Self::default().load_beside(files)
    }

    /// As `load`, for files that may also use this library's fragments. One of their own hides ours of the same name.
    pub fn load_beside(&self, files: &[(PathBuf, String)]) -> (Self, Vec<Diagnostic>) {
        let mut loader = Loader::default();
        for (file, text) in files {
            loader.read(file, text.trim_start_matches('\u{feff}'));
        }
        let mut faults = std::mem::take(&mut loader.faults);
        let own = std::mem::replace(&mut loader.fragments, self.fragments.clone());
        loader.fragments.extend(own.clone());
        // A fragment that nothing uses yet is checked all the same.
        for fragment in own.values() {
            loader.with_fragments(fragment, &mut faults);
        }
        let operations = loader
            .operations
            .iter()
            .filter_map(|(name, draft)| Some((name.clone(), Arc::new(loader.join(name, draft, &mut faults)?))))
            .collect();
        (Self { operations, fragments: loader.fragments }, faults.into_iter().collect())
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Operation>> {
        self.operations.get(name)
    }

    /// In alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.operations.keys().map(String::as_str)
    }
}

struct Draft {
    part: Arc<Part>,
    kind: Kind,
    description: Option<String>,
}

#[derive(Default)]
struct Loader<'a> {
    operations: BTreeMap<String, Draft>,
    fragments: BTreeMap<String, Arc<Part>>,
    /// The texts of files with syntax errors.
    broken: Vec<&'a str>,
    /// A set, because a fault in a shared fragment is met once for each of its users.
    faults: BTreeSet<Diagnostic>,
}

impl<'a> Loader<'a> {
    fn read(&mut self, file: &Path, text: &'a str) {
        let (document, errors) = Document::of_file(text);
        if !errors.is_empty() {
            self.broken.push(text);
        }
        let lines: Vec<&str> = syntax::lines(text).collect();
        for error in errors {
            let mut message = format!("syntax error: {}", error.message);
            let odd = lines.get(error.position.0.saturating_sub(1)).and_then(|line| look_alike(line));
            message.extend(odd.map(|odd| format!(" (the line holds {odd})")));
            self.faults.insert(Diagnostic::new(file, error.position.0, message));
        }
        for definition in &document.definitions {
            let added = Part::read(&document, definition, file).and_then(|part| {
                let description = definition.description.clone().or_else(|| comment_above(&lines, part.line));
                self.add(Arc::new(part), description)
            });
            self.faults.extend(added.err());
        }
    }

    fn add(&mut self, part: Arc<Part>, description: Option<String>) -> Result<(), Diagnostic> {
        let stem = || part.file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let name = part.outline.name.clone().unwrap_or_else(stem);
        let repeats = |what: &str, first: &Part| {
            let message = format!("{what} `{name}` is already defined at {}", first.place());
            Err(Diagnostic::new(&part.file, part.line, message))
        };
        if let Some(kind) = part.outline.kind {
            if let Some(first) = self.operations.get(&name) {
                return repeats("operation", &first.part);
            }
            self.operations.insert(name, Draft { part, kind, description });
        } else {
            let first = self.fragments.entry(name.clone()).or_insert_with(|| part.clone());
            if first.text != part.text {
                return repeats("a different fragment", first);
            }
        }
        Ok(())
    }

    fn join(&self, name: &str, draft: &Draft, faults: &mut BTreeSet<Diagnostic>) -> Option<Operation> {
        let root = &draft.part;
        let parts = self.with_fragments(root, faults)?;
        let misuses = variable_faults(name, root, &parts);
        if !misuses.is_empty() {
            faults.extend(misuses);
            return None;
        }
        // The outline has no literals, so defaults come from the tokens.
        let defaults = root.ast.as_operation_definition()?.variables.iter();
        let variables = root.outline.variables.iter().cloned().zip(defaults);
        Some(Operation {
            name: name.to_owned(),
            declared_name: root.outline.name.clone(),
            kind: draft.kind,
            variables: variables
                .map(|((name, ty), written)| Variable {
                    name,
                    ty,
                    default: written.default_value.as_deref().map(syntax::to_json),
                })
                .collect(),
            text: parts.iter().map(|part| part.text.as_str()).collect(),
            description: draft.description.clone(),
            file: root.file.clone(),
            line: root.line,
            parts,
        })
    }

    /// `root`, then the fragments that it needs.
    fn with_fragments(&self, root: &Arc<Part>, faults: &mut BTreeSet<Diagnostic>) -> Option<Vec<Arc<Part>>> {
        let links_of = |name: &str| self.fragments.get(name).map(|part| &part.outline.links);
        match syntax::link(&root.outline.links, &links_of) {
            Ok(names) => {
                let fragments = names.into_iter().map(|name| &self.fragments[name]);
                Some([root].into_iter().chain(fragments).cloned().collect())
            }
            Err(errors) => {
                faults.extend(errors.iter().filter_map(|error| self.describe(root, error)));
                None
            }
        }
    }

    fn describe(&self, root: &Part, error: &LinkError) -> Option<Diagnostic> {
        let mut message = error.message();
        if error.fault == LinkFault::Unknown {
            let name = &error.spread.name;
            // Its syntax error has been reported, and is the thing to fix.
            let heading = format!("fragment {name} ");
            if self.broken.iter().any(|text| text.contains(&heading)) {
                return None;
            }
            message += &hint(name, self.fragments.keys().map(String::as_str));
        }
        let holder = error.within.map_or(root, |name| &self.fragments[name]);
        Some(Diagnostic::new(&holder.file, error.spread.position.0, message))
    }
}

fn variable_faults(operation: &str, root: &Part, parts: &[Arc<Part>]) -> Vec<Diagnostic> {
    let mut faults = Vec::new();
    let mut declared = BTreeSet::new();
    for (name, _) in &root.outline.variables {
        if !declared.insert(name.as_str()) {
            let message = format!("operation `{operation}` declares `${name}` twice");
            faults.push(Diagnostic::new(&root.file, root.line, message));
        }
    }
    for part in parts {
        for (name, line) in &part.variable_mentions {
            if !declared.contains(name.as_str()) {
                let hint = hint(name, declared.iter().copied());
                let message = format!("operation `{operation}` does not declare `${name}`{hint}");
                faults.push(Diagnostic::new(&part.file, *line, message));
            }
        }
    }
    faults
}

fn comment_above(lines: &[&str], line: usize) -> Option<String> {
    let mut comment: Vec<&str> = lines[..line - 1]
        .iter()
        .rev()
        .map_while(|line| line.trim().strip_prefix('#'))
        // `#import "./file.graphql"` is an instruction to a bundler.
        .filter(|line| !line.starts_with("import "))
        .map(|line| line.trim_start_matches('#').trim())
        .collect();
    comment.reverse();
    Some(comment.join("\n").trim().to_owned()).filter(|text| !text.is_empty())
}
