//! Everything that is wrong with the files, gathered so that one run reports it all.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde::Serialize;

use super::lines::line_of;
use crate::graphql::Diagnostic;
use crate::spelling::look_alike;

/// Finding a line reads the file again, so only this many problems get one.
const MOST_LINES: usize = 50;

/// A key path in the configuration file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ConfigPath(Vec<String>);

impl ConfigPath {
    pub fn root() -> Self {
        Self::default()
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn key(&self, key: impl ToString) -> Self {
        Self(self.0.iter().cloned().chain([key.to_string()]).collect())
    }
}

impl fmt::Display for ConfigPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, key) in self.0.iter().enumerate() {
            let dot = if index == 0 { "" } else { "." };
            let is_plain = key.chars().all(|character| character.is_alphanumeric() || "_-".contains(character));
            if is_plain { write!(f, "{dot}{key}")? } else { write!(f, "{dot}{key:?}")? }
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Found {
    at: ConfigPath,
    message: String,
    /// Set where the fault lies in another file than the configuration.
    place: Option<(PathBuf, usize)>,
    is_repeat: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Problems {
    /// A set, because each route that shares an upstream or an operation finds its faults again.
    found: IndexSet<Found>,
    /// Values that could not be read. They are left out, and what follows from leaving them out is not reported.
    left_out: BTreeSet<Vec<String>>,
}

impl Problems {
    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub fn error(&mut self, at: &ConfigPath, message: impl Into<String>) {
        self.found.insert(Found { at: at.clone(), message: message.into(), place: None, is_repeat: false });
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
        self.found.insert(Found { at: at.clone(), message, place: Some((file, line)), is_repeat: false });
    }

    pub(super) fn repeated(&mut self, at: &ConfigPath) {
        let message = "this key is given twice".into();
        self.found.insert(Found { at: at.clone(), message, place: None, is_repeat: true });
    }

    pub(super) fn unreadable(&mut self, at: &ConfigPath, message: impl Into<String>) {
        self.error(at, message);
        self.leave_out(at);
    }

    pub(super) fn leave_out(&mut self, at: &ConfigPath) {
        self.left_out.insert(at.0.clone());
    }

    pub fn is_left_out(&self, at: &ConfigPath) -> bool {
        self.left_out.contains(&at.0)
    }

    /// Whether this value, a part of it, or something that holds it was left out.
    pub fn has_left_out_within(&self, ConfigPath(path): &ConfigPath) -> bool {
        (0..path.len()).any(|length| self.left_out.contains(&path[..length]))
            || self.left_out.range(path.clone()..).next().is_some_and(|next| next.starts_with(path))
    }

    pub(super) fn report(&self, file: &Path, text: &str) -> Report {
        let locate = |(index, found): (usize, &Found)| {
            let (key, mut message) = (found.at.to_string(), found.message.clone());
            if let Some((file, line)) = &found.place {
                return Problem { file: file.clone(), line: Some(*line), key, message };
            }
            let line = (index < MOST_LINES).then(|| line_of(text, &found.at.0, found.is_repeat.into())).flatten();
            // A special space after a colon makes a nested key a plain value, which is blamed on the key above.
            let nearby = line.into_iter().flat_map(|line| text.lines().skip(line - 1)).zip(["the", "the next"]);
            let mut hints =
                nearby.filter_map(|(line, which)| Some(format!(" ({which} line holds {})", look_alike(line)?)));
            message.extend(hints.next());
            Problem { file: file.to_owned(), line, key, message }
        };
        let mut problems: Vec<_> = self.found.iter().enumerate().map(locate).collect();
        problems
            .sort_by_key(|problem| (problem.file != file, problem.file.clone(), problem.line.unwrap_or(usize::MAX)));
        Report(problems)
    }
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
    pub(super) fn single(file: &Path, line: Option<usize>, message: impl ToString) -> Self {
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
        let each = self.found.iter().map(
            |Found { at, message, .. }| {
                if at.is_root() { message.clone() } else { format!("{at}: {message}") }
            },
        );
        f.write_str(&each.collect::<Vec<_>>().join("; "))
    }
}
