//! Names that stay apart in generated code, where letter case and underscores are changed.

use std::collections::HashMap;

/// The names that are taken, folded, each with the last number that was put after it.
#[derive(Default)]
pub(super) struct Names(HashMap<String, usize>);

fn fold(name: &str) -> String {
    name.replace('_', "").to_ascii_lowercase()
}

impl Names {
    pub fn is_taken(&self, name: &str) -> bool {
        self.0.contains_key(&fold(name))
    }

    /// The preferred name, with a number after it if it is taken.
    pub fn take(&mut self, preferred: &str) -> String {
        let preferred = preferred.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let mut name = preferred.clone();
        while self.is_taken(&name) {
            let number = self.0.entry(fold(&preferred)).and_modify(|number| *number += 1).or_default();
            name = format!("{preferred}{number}");
        }
        self.0.insert(fold(&name), 1);
        name
    }
}
