//! Why `init` or an importer could not finish.

use std::io;
use std::path::{Path, PathBuf};

use super::yaml::one_line;
use crate::config::Report;
use crate::upstream::NoSchema;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Unreadable { path: PathBuf, source: Box<dyn std::error::Error> },
    #[error("{}: its includes go round in a circle", .0.display())]
    CircularInclude(PathBuf),
    #[error("--upstream: {0}")]
    UpstreamUrl(Box<dyn std::error::Error>),
    #[error("No schema from the upstream: {0}. Give --header if it needs a secret, or --schema FILE.")]
    NoSchema(#[from] NoSchema),
    #[error("{0}")]
    InvalidSchema(Box<dyn std::error::Error>),
    #[error("The schema has no field that makes a route.{}", bullets(.notes))]
    NoRoutes { notes: Vec<String> },
    #[error("The plugins of a global rule are not a map, so nothing was written.")]
    MalformedGlobalRule,
    #[error("There is no {what} that can be carried over, so nothing was written.{}", bullets(.notes))]
    NothingToImport { what: &'static str, notes: Vec<String> },
    #[error("The system gave no random numbers for an API key: {0}")]
    NoRandomness(getrandom::Error),
    #[error("{} is in the way, so nothing was written; give another folder", .0.display())]
    InTheWay(PathBuf),
    #[error("{} cannot be written: {source}", path.display())]
    Unwritable { path: PathBuf, source: io::Error },
    #[error("The files were written, but need mending:\n{0}")]
    NeedsMending(Report),
}

impl Error {
    pub(super) fn unreadable(path: &Path, source: impl Into<Box<dyn std::error::Error>>) -> Self {
        Self::Unreadable { path: path.to_owned(), source: source.into() }
    }
}

fn bullets(notes: &[String]) -> String {
    notes.iter().map(|note| format!("\n  - {}", one_line(note))).collect()
}
