//! Reads Hasura's metadata, from the folder of its command line or from an export.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::scaffold::Error;
use crate::scaffold::import::setting::Setting;
use crate::scaffold::import::source;

const SECTIONS: [&str; 3] = ["rest_endpoints", "query_collections", "api_limits"];
const DEEPEST_INCLUDE: usize = 8;
const SESSION_PREFIX: &str = "x-hasura-";

pub struct Metadata {
    /// In the shape of Hasura's JSON export.
    pub sections: Setting,
    /// Every `x-hasura-*` name that the files mention, such as those that permissions use.
    pub session_variables: BTreeSet<String>,
}

impl Metadata {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let path = locate(path);
        let sections = if path.is_dir() { read_folder(&path)? } else { read_export(&path)? };
        Ok(Self { sections: sections.into(), session_variables: session_variables(&path)? })
    }
}

/// People also name a file within the metadata folder, or the project that holds that folder.
fn locate(path: &Path) -> PathBuf {
    if SECTIONS.iter().any(|section| path.ends_with(format!("{section}.yaml"))) {
        return path.with_file_name(".");
    }
    let inner = path.join("metadata");
    if inner.is_dir() { inner } else { path.to_owned() }
}

fn read_folder(folder: &Path) -> Result<Value, Error> {
    let mut sections = Map::new();
    for section in SECTIONS {
        let file = folder.join(format!("{section}.yaml"));
        let is_optional = section == "api_limits";
        if !is_optional || file.exists() {
            sections.insert(section.into(), read_document(&file, 0)?);
        }
    }
    Ok(sections.into())
}

fn read_export(file: &Path) -> Result<Value, Error> {
    let mut export = read_document(file, 0)?;
    Ok(export.get_mut("metadata").map(Value::take).unwrap_or(export))
}

fn session_variables(path: &Path) -> Result<BTreeSet<String>, Error> {
    let mut names = BTreeSet::new();
    for file in source::files(path)? {
        let text = source::read_text(&file)?.to_lowercase();
        let words = text.split(|character: char| !character.is_ascii_alphanumeric() && !"-_".contains(character));
        names.extend(words.filter(|word| word.starts_with(SESSION_PREFIX)).map(String::from));
    }
    Ok(names)
}

fn read_document(file: &Path, depth: usize) -> Result<Value, Error> {
    if depth > DEEPEST_INCLUDE {
        return Err(Error::CircularInclude(file.to_owned()));
    }
    let mut value = source::documents(file)?.into_iter().find(|document| !document.is_null()).unwrap_or_default();
    expand_includes(&mut value, file, depth)?;
    Ok(value)
}

/// Hasura's command line writes `!include FILE` as a string, and reads it as a tag too.
fn expand_includes(value: &mut Value, file: &Path, depth: usize) -> Result<(), Error> {
    let as_string = value.as_str().and_then(|text| text.strip_prefix("!include "));
    if let Some(name) = as_string.or(value["!include"].as_str()) {
        *value = read_document(&file.with_file_name(name.trim()), depth + 1)?;
        return Ok(());
    }
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| expand_includes(item, file, depth)),
        Value::Object(entries) => entries.values_mut().try_for_each(|entry| expand_includes(entry, file, depth)),
        _ => Ok(()),
    }
}
