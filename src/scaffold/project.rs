//! A `config/` and `queries/` that are yet to be written.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::yaml::{Map, one_line};
use crate::config::{Environment, Files, Fingerprint};
use crate::snapshot::{BuildContext, Snapshot};

const CONFIG: &str = "config/querygate.yaml";

pub struct Project {
    files: Vec<(&'static str, String)>,
    pub route_count: usize,
    /// What was left out, or works differently.
    pub notes: Vec<String>,
    /// The environment variables that the configuration needs.
    pub variables: BTreeSet<String>,
}

impl Project {
    /// The notes also go at the top of the configuration, where they outlast the terminal.
    pub(super) fn new(
        heading: &str,
        config: &Map,
        route_count: usize,
        notes: impl IntoIterator<Item = String>,
    ) -> Self {
        let notes: Vec<_> = notes.into_iter().map(|note| one_line(&note)).collect();
        let heading = format!("{heading} `querygate check` says what this file means in plain words.");
        let heading: Vec<_> = [heading].into_iter().chain(notes.iter().map(|note| format!("- {note}"))).collect();
        Self { files: vec![(CONFIG, config.to_document(&heading))], route_count, notes, variables: config.variables() }
    }

    pub(super) fn with_file(mut self, path: &'static str, text: String) -> Self {
        self.files.push((path, text));
        self
    }

    /// Writes nothing if anything is in the way, and then loads what it wrote. Returns the configuration's path.
    pub fn write(&self, folder: &Path) -> Result<PathBuf, String> {
        let folder = folder.strip_prefix(".").unwrap_or(folder);
        if let Some(path) = self.obstacle(folder) {
            return Err(format!("{} is in the way, so nothing was written; give another folder", path.display()));
        }
        for (name, text) in &self.files {
            let path = folder.join(name);
            create(&path, text).map_err(|error| format!("{} cannot be written: {error}", path.display()))?;
        }
        let config = folder.join(CONFIG);
        self.load(&config).map_err(|report| format!("The files were written, but need mending:\n{report}"))?;
        Ok(config)
    }

    fn obstacle(&self, folder: &Path) -> Option<PathBuf> {
        let exists = |path: &PathBuf| path.symlink_metadata().is_ok();
        let taken = self.files.iter().map(|(name, _)| folder.join(name)).find(exists);
        let not_a_folder = ["config", "queries"].map(|name| folder.join(name));
        let not_a_folder = not_a_folder.into_iter().find(|path| exists(path) && !path.is_dir());
        // The gateway would load whatever else is there along with ours.
        let other_queries = || Some(fs::read_dir(folder.join("queries")).ok()?.next()?.ok()?.path());
        taken.or(not_a_folder).or_else(other_queries)
    }

    /// As `check` would, but calling no upstream. Distinct numbers stand in for the variables: they pass for a host,
    /// a port, a count or a key. A key needs 16 characters, and a host with a leading zero is read as octal.
    fn load(&self, config: &Path) -> Result<(), crate::config::Report> {
        let stand_ins =
            self.variables.iter().zip(1..).map(|(name, number): (_, u32)| (name.clone(), format!("{number:016o}")));
        let files = Files::load(config, &Environment(stand_ins.collect()), &mut Fingerprint::default())?;
        Snapshot::build(Arc::new(files), &BuildContext::default()).map(drop)
    }
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::File::create_new(path)?.write_all(text.as_bytes())
}
