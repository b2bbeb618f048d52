//! One operation or fragment of a file, ready to be joined with others.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use apollo_compiler::ast;
use apollo_parser::TokenKind;
use similar::{Algorithm, DiffOp};

use super::normalise::mark_descriptions;
use super::parse::parse_definition;
use crate::graphql::syntax::{self, Links, Position, Token};

/// A file of operations.
#[derive(Debug)]
pub struct SourceFile {
    pub path: PathBuf,
    /// The files that its `#import` comments name.
    imports: Vec<PathBuf>,
}

#[derive(Debug)]
pub struct Part {
    pub file: Arc<SourceFile>,
    pub line: usize,
    /// Minified.
    pub text: String,
    pub ast: ast::Definition,
    pub(super) links: Links,
    /// Each `$name`, with its line.
    pub(super) variable_mentions: Vec<(String, usize)>,
    /// The descriptions of an operation's variables, by name.
    pub(super) variable_descriptions: HashMap<String, String>,
    /// Whether it differs from what the file says.
    pub(super) is_edited: bool,
    /// Where each token starts in `text`, and where it stood in the file.
    origins: Vec<(usize, Position)>,
}

impl SourceFile {
    /// Reads both `#import "./a.graphql"` and `# import A from "./a.graphql"`.
    pub(super) fn new(path: &Path, text: &str) -> Self {
        let folder = path.parent().unwrap_or(path);
        let mut imports = Vec::new();
        for line in syntax::lines(text) {
            let comment = line.trim_start().strip_prefix('#').unwrap_or_default();
            if comment.trim_start().starts_with("import ")
                && let Some(imported) = comment.split(['"', '\'']).nth(1)
            {
                imports.push(without_dots(&folder.join(imported)));
            }
        }
        Self { path: path.to_owned(), imports }
    }

    pub(super) fn imports(&self, other: &Self) -> bool {
        self.imports.contains(&without_dots(&other.path))
    }
}

/// Resolves `.` and `..` without asking the file system.
fn without_dots(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if resolved.file_name().is_some() => _ = resolved.pop(),
            _ => resolved.push(component),
        }
    }
    resolved
}

impl Part {
    /// `None` if the tokens are not one valid definition.
    pub(super) fn read(tokens: &[Token], file: &Arc<SourceFile>) -> Option<Self> {
        let mut tokens = tokens.to_vec();
        mark_descriptions(&mut tokens);
        let parsed = parse_definition(&tokens)?;
        let mut text = String::new();
        let mut origins = Vec::new();
        syntax::minify(tokens.iter().copied(), &mut text, |offset, position| origins.push((offset, position)));
        let mentions = syntax::variable_mentions(&tokens);
        Some(Self {
            file: file.clone(),
            line: tokens[0].position.0,
            text,
            ast: parsed.ast,
            links: parsed.links,
            variable_mentions: mentions.map(|name| (name.text.to_owned(), name.position.0)).collect(),
            variable_descriptions: variable_descriptions(&tokens),
            is_edited: false,
            origins,
        })
    }

    /// This part with another syntax tree. `None` if that tree nests too deep.
    pub(super) fn edited(self: &Arc<Self>, ast: &ast::Definition) -> Option<Arc<Self>> {
        if *ast == self.ast {
            return Some(self.clone());
        }
        let printed = ast.serialize().no_indent().to_string();
        let mut tokens = syntax::tokenize(&printed, usize::MAX).ok()?;
        tokens.pop_if(|token| token.kind == TokenKind::Eof);
        self.copy_positions_to(&mut tokens);
        let part = Self::read(&tokens, &self.file)?;
        Some(Arc::new(Self { is_edited: true, variable_descriptions: self.variable_descriptions.clone(), ..part }))
    }

    /// Gives the tokens of an edited text the positions that they had in the file, so that errors name the right line.
    fn copy_positions_to(&self, tokens: &mut [Token]) {
        let ends = self.origins.iter().skip(1).map(|(start, _)| *start).chain([self.text.len()]);
        let old: Vec<&str> =
            self.origins.iter().zip(ends).map(|((start, _), end)| self.text[*start..end].trim_end()).collect();
        let new: Vec<&str> = tokens.iter().map(|token| token.text).collect();
        for change in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
            for (step, token) in tokens[change.new_range()].iter_mut().enumerate() {
                let step = if matches!(change, DiffOp::Equal { .. }) { step } else { 0 };
                let old_index = (change.old_range().start + step).min(old.len() - 1);
                token.position = self.origins[old_index].1;
            }
        }
    }

    /// `None` for an operation without a name.
    pub(super) fn name(&self) -> Option<&str> {
        self.ast.name().map(|name| name.as_str())
    }

    pub(super) fn is_fragment(&self) -> bool {
        self.ast.as_fragment_definition().is_some()
    }

    /// The line of the file that an offset in `text` came from.
    pub fn line_at(&self, offset: usize) -> usize {
        syntax::position_at(&self.origins, offset).map_or(self.line, |(line, _)| line)
    }

    pub(super) fn place(&self) -> String {
        format!("{}:{}", self.file.path.display(), self.line)
    }
}

fn variable_descriptions(tokens: &[Token]) -> HashMap<String, String> {
    let mut descriptions = HashMap::new();
    for window in tokens.windows(3) {
        if let [description, _dollar, name] = window
            && description.is_description
            && let Some(ast::Value::String(text)) = syntax::literal(*description)
        {
            descriptions.insert(name.text.to_owned(), text);
        }
    }
    descriptions
}
