//! One operation or fragment of a file, ready to be joined with others.

use std::path::{Path, PathBuf};

use apollo_compiler::ast;

use super::Diagnostic;
use super::outline::Outline;
use crate::graphql::syntax::{Definition, Document, Position, minify, position_at};

#[derive(Debug)]
pub struct Part {
    pub file: PathBuf,
    pub line: usize,
    /// Minified.
    pub text: String,
    pub ast: ast::Definition,
    pub(super) outline: Outline,
    /// Each `$name`, with its line.
    pub(super) variable_mentions: Vec<(String, usize)>,
    /// Where each token starts in `text`, and where it stood in the file.
    origins: Vec<(usize, Position)>,
}

impl Part {
    pub(super) fn read(document: &Document, definition: &Definition, file: &Path) -> Result<Self, Diagnostic> {
        let tokens = || document.tokens(definition);
        let line = definition.position.0;
        let outline = Outline::read(tokens(), line).map_err(|message| Diagnostic::new(file, line, message))?;
        let (mut text, mut origins) = (String::new(), Vec::new());
        minify(tokens(), &mut text, |offset, position| origins.push((offset, position)));
        let variable_mentions =
            document.variable_mentions(definition).map(|name| (name.text.to_owned(), name.position.0)).collect();
        Ok(Self { file: file.to_owned(), line, text, ast: definition.ast.clone(), outline, variable_mentions, origins })
    }

    /// The line of the file that an offset in `text` came from.
    pub fn line_at(&self, offset: usize) -> usize {
        position_at(&self.origins, offset).map_or(self.line, |(line, _)| line)
    }

    pub(super) fn place(&self) -> String {
        format!("{}:{}", self.file.display(), self.line)
    }
}
