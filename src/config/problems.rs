//! Everything that is wrong with the files, gathered so that one run reports it all.

use std::fmt;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde::Serialize;

use super::ConfigPath;
use super::lines::KeyLines;
use super::path::PathSet;
use crate::graphql::Diagnostic;
use crate::spelling::look_alike;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Found {
    at: ConfigPath,
    message: String,
    place: Place,
}

/// Where a problem's line comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Place {
    Key,
    /// The second use of a key that is given twice.
    RepeatedKey,
    OtherFile(PathBuf, usize),
}

#[derive(Clone, Debug, Default)]
pub struct Problems {
    /// A set, because each route that shares an upstream or an operation finds its faults again.
    found: IndexSet<Found>,
    /// Values that could not be read. They are left out, and what follows from leaving them out is not reported.
    left_out: PathSet,
}

impl Problems {
    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub fn error(&mut self, at: &ConfigPath, message: impl Into<String>) {
        self.found.insert(Found { at: at.clone(), message: message.into(), place: Place::Key });
    }

    /// An error that says something is missing. It is dropped if that is because a value there could not be read.
    pub fn missing(&mut self, at: &ConfigPath, message: impl Into<String>) {
        if !self.has_left_out_within(at) {
            self.error(at, message);
        }
    }

    /// Passes a value on, or notes its error.
    pub fn check<T>(&mut self, at: &ConfigPath, result: Result<T, impl ToString>) -> Option<T> {
        result.map_err(|problem| self.error(at, problem.to_string())).ok()
    }

    pub fn diagnostic(&mut self, at: &ConfigPath, Diagnostic { file, line, message }: Diagnostic) {
        self.found.insert(Found { at: at.clone(), message, place: Place::OtherFile(file, line) });
    }

    pub(super) fn repeated(&mut self, at: &ConfigPath) {
        let message = "this key is given twice".into();
        self.found.insert(Found { at: at.clone(), message, place: Place::RepeatedKey });
    }

    pub(super) fn unreadable(&mut self, at: &ConfigPath, message: impl Into<String>) {
        self.error(at, message);
        self.leave_out(at);
    }

    pub(super) fn leave_out(&mut self, at: &ConfigPath) {
        self.left_out.insert(at);
    }

    pub fn is_left_out(&self, at: &ConfigPath) -> bool {
        self.left_out.contains(at)
    }

    /// Whether this value, a part of it, or something that holds it was left out.
    pub fn has_left_out_within(&self, at: &ConfigPath) -> bool {
        self.left_out.overlaps(at)
    }

    /// Gives each problem its file and line. Those of the configuration come first.
    pub(super) fn report(&self, file: &Path, text: &str) -> Report {
        if self.is_empty() {
            return Report::default();
        }
        let keys = KeyLines::of(text);
        let lines: Vec<&str> = text.lines().collect();
        let mut problems = Vec::new();
        for Found { at, message, place } in &self.found {
            let mut problem =
                Problem { file: file.to_owned(), line: None, key: at.to_string(), message: message.clone() };
            match place {
                Place::Key => problem.line = keys.line(at),
                Place::RepeatedKey => problem.line = keys.repeat_line(at),
                Place::OtherFile(other, line) => {
                    problem.file = other.clone();
                    problem.line = Some(*line);
                }
            }
            if problem.file == file {
                problem.message.extend(problem.line.and_then(|line| look_alike_hint(&lines, line)));
            }
            problems.push(problem);
        }
        problems
            .sort_by_key(|problem| (problem.file != file, problem.file.clone(), problem.line.unwrap_or(usize::MAX)));
        Report(problems)
    }
}

/// The next line is searched too. A special space after a colon turns a nested key into a plain value, and that is
/// blamed on the key above it.
fn look_alike_hint(lines: &[&str], line_number: usize) -> Option<String> {
    if let Some(character) = look_alike(lines.get(line_number - 1)?) {
        return Some(format!(" (the line holds {character})"));
    }
    let character = look_alike(lines.get(line_number)?)?;
    Some(format!(" (the next line holds {character})"))
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub key: String,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if !self.key.is_empty() {
            write!(f, ": {}", self.key)?;
        }
        write!(f, ": {}", self.message)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report(pub Vec<Problem>);

impl Report {
    pub fn single(file: &Path, line: Option<usize>, message: impl ToString) -> Self {
        Self(vec![Problem { file: file.to_owned(), line, key: String::new(), message: message.to_string() }])
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Report {}

/// On one line and without positions, for values that came from no file.
impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Found { at, message, .. }) in self.found.iter().enumerate() {
            if index > 0 {
                f.write_str("; ")?;
            }
            if !at.is_root() {
                write!(f, "{at}: ")?;
            }
            f.write_str(message)?;
        }
        Ok(())
    }
}
