//! Reads another gateway's YAML or JSON files.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::scaffold::Error;

pub fn read_text(path: &Path) -> Result<String, Error> {
    let text = fs::read_to_string(path).map_err(|error| Error::unreadable(path, error))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Each document in the file. A YAML value with a tag becomes a map from the tag to the value.
pub fn documents(path: &Path) -> Result<Vec<Value>, Error> {
    let text = read_text(path)?;
    if has_extension(path, "json") {
        let documents: Result<_, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
        documents.map_err(|error| Error::unreadable(path, error))
    } else {
        let documents: Result<_, _> = serde_yaml::Deserializer::from_str(&text).map(from_yaml).collect();
        documents.map_err(|error| Error::unreadable(path, error))
    }
}

fn from_yaml(document: serde_yaml::Deserializer) -> Result<Value, Box<dyn std::error::Error>> {
    let mut value = serde_yaml::Value::deserialize(document)?;
    // A map that is merged in with `<<` may have a `<<` of its own, and each pass resolves only one level.
    loop {
        let before = value.clone();
        value.apply_merge()?;
        if value == before {
            return Ok(serde_json::to_value(value)?);
        }
    }
}

/// The file itself, or the YAML and JSON files in a folder and below it, in order of name.
pub fn files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(path).map_err(|error| Error::unreadable(path, error))? {
        let entry = entry.map_err(|error| Error::unreadable(path, error))?;
        let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
        let inner = entry.path();
        let is_data = ["yaml", "yml", "json"].iter().any(|extension| has_extension(&inner, extension));
        if !is_hidden && (is_data || inner.is_dir()) {
            found.extend(files(&inner)?);
        }
    }
    found.sort();
    Ok(found)
}

fn has_extension(path: &Path, expected: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(expected))
}
