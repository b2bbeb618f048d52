//! Holds README.md and docs/ to the product: every YAML example loads, and every relative link leads somewhere.

mod examples;
mod links;

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser};

struct Page {
    path: PathBuf,
    text: String,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    /// The page's Markdown events, each with the line that it starts on.
    fn events(&self) -> impl Iterator<Item = (usize, Event<'_>)> {
        let line_at = |offset| 1 + self.text[..offset].matches('\n').count();
        let events = Parser::new_ext(&self.text, Options::ENABLE_TABLES).into_offset_iter();
        events.map(move |(event, range)| (line_at(range.start), event))
    }

    fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.path.strip_prefix(project()).unwrap().display())
    }
}

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(project().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.filter(|path| path.extension().is_some_and(|own| own == extension)).collect();
    files.sort();
    files
}

fn pages() -> Vec<Page> {
    let mut paths = files_in("docs", "md");
    paths.push(project().join("README.md"));
    paths.into_iter().map(Page::read).collect()
}
