//! A `config/` and `queries/` that are yet to be written.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Error;
use super::yaml::{Map, Variables, one_line};
use crate::config::{Environment, Files, Fingerprint, Report};
use crate::snapshot::{BuildContext, Snapshot};

const CONFIG: &str = "config/querygate.yaml";

pub struct Project {
    files: Vec<(&'static str, String)>,
    /// The environment variables that the configuration needs.
    pub variables: Variables,
    pub route_count: usize,
    /// What was left out, or works differently.
    pub notes: Vec<String>,
}

impl Project {
    /// The notes also go at the top of the configuration, where they outlast the terminal.
    pub(super) fn new(title: &str, config: &Map, route_count: usize, notes: impl IntoIterator<Item = String>) -> Self {
        let notes: Vec<_> = notes.into_iter().map(|note| one_line(&note)).collect();
        let mut heading = vec![format!("{title} `querygate check` says what this file means in plain words.")];
        heading.extend(notes.iter().map(|note| format!("- {note}")));
        Self { files: vec![(CONFIG, config.to_document(&heading))], variables: config.variables(), route_count, notes }
    }

    pub(super) fn with_file(mut self, path: &'static str, text: String) -> Self {
        self.files.push((path, text));
        self
    }

    /// Writes the files, unless anything is in the way, and then loads them. Returns the configuration's path.
    pub fn write(&self, folder: &Path) -> Result<PathBuf, Error> {
        let folder = folder.strip_prefix(".").unwrap_or(folder);
        if let Some(path) = self.obstacle(folder) {
            return Err(Error::InTheWay(path));
        }
        for (name, text) in &self.files {
            let path = folder.join(name);
            create(&path, text).map_err(|source| Error::Unwritable { path, source })?;
        }
        let config = folder.join(CONFIG);
        self.load(&config).map_err(Error::NeedsMending)?;
        Ok(config)
    }

    fn obstacle(&self, folder: &Path) -> Option<PathBuf> {
        let exists = |path: &PathBuf| path.symlink_metadata().is_ok();
        if let Some(file) = self.files.iter().map(|(name, _)| folder.join(name)).find(exists) {
            return Some(file);
        }
        let queries = folder.join("queries");
        for path in [&folder.join("config"), &queries] {
            if exists(path) && !path.is_dir() {
                return Some(path.clone());
            }
        }
        // The gateway would load any other operations along with ours.
        let other_file = fs::read_dir(queries).ok()?.next()?.ok()?;
        Some(other_file.path())
    }

    /// Loads the files as `check` would, but calls no upstream. A distinct number stands in for each environment
    /// variable, since a number passes for a host, a port, a count or a key.
    fn load(&self, config: &Path) -> Result<(), Report> {
        let mut environment = Environment::default();
        for (index, name) in self.variables.iter().enumerate() {
            // A key needs 16 characters, and a host with a leading zero is read as octal.
            environment.0.insert(name.clone(), format!("{:016o}", index + 1));
        }
        let files = Files::load(config, &environment, &mut Fingerprint::default())?;
        Snapshot::build(Arc::new(files), &BuildContext::default())?;
        Ok(())
    }
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::File::create_new(path)?.write_all(text.as_bytes())
}
