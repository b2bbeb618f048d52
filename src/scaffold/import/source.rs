//! Reads a peer's YAML or JSON, loosely typed: an importer must see every key, to list those that it does not know.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

pub fn read_text(path: &Path) -> Result<String, String> {
    let text = fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Each document in the file. A value with a tag becomes a map from the tag to the value.
pub fn documents(path: &Path) -> Result<Vec<Value>, String> {
    let text = read_text(path)?;
    let documents = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>().map_err(Into::into)
    } else {
        serde_yaml::Deserializer::from_str(&text).map(from_yaml).collect()
    };
    documents.map_err(|error| format!("{}: {error}", path.display()))
}

fn from_yaml(document: serde_yaml::Deserializer) -> Result<Value, Box<dyn std::error::Error>> {
    let mut value = serde_yaml::Value::deserialize(document)?;
    // Each pass undoes one level of merges that themselves merge.
    loop {
        let before = value.clone();
        value.apply_merge()?;
        if value == before {
            return Ok(serde_json::to_value(value)?);
        }
    }
}

/// The file itself, or the YAML and JSON files in a folder and below it.
pub fn files(path: &Path) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(|error| format!("{}: {error}", path.display()))?;
    entries.retain(|entry| {
        let name = entry.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        !name.starts_with('.') && (entry.is_dir() || [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end)))
    });
    entries.sort();
    Ok(entries.iter().map(|entry| files(entry)).collect::<Result<Vec<_>, _>>()?.concat())
}

pub trait Loose {
    /// A string, or a number that stands for one, as an id may.
    fn text(&self) -> Option<String>;
    /// A list's items. Any other value but null is a list of one.
    fn items(&self) -> &[Value];
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// Whether it is null or empty.
    fn is_blank(&self) -> bool;
}

impl Loose for Value {
    fn text(&self) -> Option<String> {
        self.as_str().map(str::to_owned).or_else(|| self.as_number().map(ToString::to_string))
    }

    fn items(&self) -> &[Value] {
        match self {
            Self::Array(items) => items,
            _ if self.is_blank() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn is_blank(&self) -> bool {
        match self {
            Self::Null => true,
            Self::String(text) => text.is_empty(),
            Self::Array(items) => items.is_empty(),
            Self::Object(entries) => entries.is_empty(),
            Self::Bool(_) | Self::Number(_) => false,
        }
    }
}
