//! Gathers the keys of `params`, such as `input.lines[].quantity`, into a tree for each variable.

use indexmap::IndexMap;

use crate::config::{self, ConfigPath, Problems};
use crate::graphql::input::MAX_DEPTH;

/// What the file says about one variable or field.
pub(super) struct Draft {
    pub name: String,
    /// Where problems are reported: its own entry, or else the first entry for something inside it.
    pub at: ConfigPath,
    /// Its own entry, together with any entry for its items.
    pub config: config::Param,
    /// Whether some key has `[]` after this name.
    pub is_written_as_list: bool,
    pub fields: IndexMap<String, Draft>,
    /// The entries that `config` is made of.
    entries: Vec<ConfigPath>,
}

/// One part of a key, between dots.
struct Step<'a> {
    name: &'a str,
    is_list: bool,
}

pub(super) fn gather(
    at: &ConfigPath,
    params: &IndexMap<String, config::Param>,
    problems: &mut Problems,
) -> IndexMap<String, Draft> {
    let mut variables = IndexMap::new();
    for (key, config) in params {
        let at = at.key(key);
        match parse_key(key) {
            Some(steps) => add(&mut variables, &steps, &at, config, problems),
            None => problems.error(&at, "expected a variable or a field inside one, as in `input.lines[].quantity`"),
        }
    }
    variables
}

fn parse_key(key: &str) -> Option<Vec<Step<'_>>> {
    let mut steps = Vec::new();
    for part in key.split('.') {
        let name = part.trim_end_matches("[]");
        if name.is_empty() || name.contains(['[', ']']) || steps.len() == MAX_DEPTH {
            return None;
        }
        steps.push(Step { name, is_list: name != part });
    }
    Some(steps)
}

fn add(
    siblings: &mut IndexMap<String, Draft>,
    steps: &[Step],
    at: &ConfigPath,
    config: &config::Param,
    problems: &mut Problems,
) {
    let step = &steps[0];
    let draft = siblings.entry(step.name.to_owned()).or_insert_with(|| Draft::new(step.name, at.clone()));
    draft.is_written_as_list |= step.is_list;
    if steps.len() > 1 {
        return add(&mut draft.fields, &steps[1..], at, config, problems);
    }
    if step.is_list && has_rules_for_whole(config) {
        let message = "items take only `map`, `min`, `max`, `min_length`, `max_length` and `pattern`; \
            give other rules to the list, without `[]`";
        return problems.error(at, message);
    }
    let earlier = &draft.config;
    if has_rules_for_items(earlier) && has_rules_for_items(config)
        || has_rules_for_whole(earlier) && has_rules_for_whole(config)
    {
        return problems.error(at, "another key has rules for the same value; give them together");
    }
    draft.merge(at, config);
}

pub(super) fn has_bounds_for_items(config: &config::Param) -> bool {
    let has_length = config.min_length.is_some() || config.max_length.is_some();
    config.min.is_some() || config.max.is_some() || has_length || config.pattern.is_some()
}

pub(super) fn has_rules_for_items(config: &config::Param) -> bool {
    config.map.is_some() || has_bounds_for_items(config)
}

fn has_rules_for_whole(config: &config::Param) -> bool {
    let has_supply = config.value.is_some() || config.from.is_some() || config.default.is_some();
    let has_reference = config.description.is_some() || config.example.is_some();
    config.name.is_some() || config.max_items.is_some() || has_supply || has_reference
}

impl Draft {
    pub fn new(name: &str, at: ConfigPath) -> Self {
        Self {
            name: name.to_owned(),
            at,
            config: config::Param::default(),
            is_written_as_list: false,
            fields: IndexMap::new(),
            entries: Vec::new(),
        }
    }

    /// Whether the rule with this key is written with `${NAME}`.
    pub fn is_private(&self, key: &str, files: &config::Files) -> bool {
        self.entries.iter().any(|entry| files.is_private(&entry.key(key)))
    }

    fn merge(&mut self, at: &ConfigPath, config: &config::Param) {
        let old = std::mem::take(&mut self.config);
        let new = config.clone();
        if self.entries.is_empty() || has_rules_for_whole(&new) {
            self.at = at.clone();
        }
        self.entries.push(at.clone());
        self.config = config::Param {
            name: new.name.or(old.name),
            value: new.value.or(old.value),
            from: new.from.or(old.from),
            default: new.default.or(old.default),
            map: new.map.or(old.map),
            min: new.min.or(old.min),
            max: new.max.or(old.max),
            min_length: new.min_length.or(old.min_length),
            max_length: new.max_length.or(old.max_length),
            pattern: new.pattern.or(old.pattern),
            max_items: new.max_items.or(old.max_items),
            description: new.description.or(old.description),
            example: new.example.or(old.example),
        };
    }
}
