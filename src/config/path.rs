//! Places in the configuration file.

use std::collections::BTreeSet;
use std::fmt;

/// The keys and list indexes that lead to a value, such as `routes."GET /users".params`.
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
        let mut keys = Vec::with_capacity(self.0.len() + 1);
        keys.extend_from_slice(&self.0);
        keys.push(key.to_string());
        Self(keys)
    }

    pub fn last_key(&self) -> Option<&str> {
        self.0.last().map(String::as_str)
    }

    pub(super) fn keys(&self) -> &[String] {
        &self.0
    }
}

impl fmt::Display for ConfigPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, key) in self.0.iter().enumerate() {
            if index > 0 {
                f.write_str(".")?;
            }
            let is_plain = key.chars().all(|character| character.is_alphanumeric() || "_-".contains(character));
            if is_plain { f.write_str(key)? } else { write!(f, "{key:?}")? }
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct PathSet(BTreeSet<Vec<String>>);

impl PathSet {
    pub fn insert(&mut self, path: &ConfigPath) {
        self.0.insert(path.0.clone());
    }

    pub fn contains(&self, path: &ConfigPath) -> bool {
        self.0.contains(&path.0)
    }

    /// Whether the set has this value, a part of it, or something that holds it.
    pub fn overlaps(&self, ConfigPath(path): &ConfigPath) -> bool {
        let has_ancestor = (0..path.len()).any(|length| self.0.contains(&path[..length]));
        // In sorted order, a path's descendants come straight after it.
        has_ancestor || self.0.range(path.clone()..).next().is_some_and(|next| next.starts_with(path))
    }
}
