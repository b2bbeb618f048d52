//! APISIX's resources by kind, from its standalone file or from replies of its Admin API.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;

use crate::scaffold::import::Notes;
use crate::scaffold::import::source::{self, Loose};
use crate::scaffold::yaml::Template;

const CARRIED: [&str; 7] =
    ["routes", "services", "upstreams", "plugin_configs", "global_rules", "consumers", "consumer_groups"];

#[derive(Default)]
pub struct Resources {
    by_kind: IndexMap<String, Vec<Value>>,
    is_from_admin_api: bool,
}

impl Resources {
    pub fn read(path: &Path, notes: &mut Notes) -> Result<Self, String> {
        let mut resources = Self::default();
        for file in source::files(path)? {
            for document in source::documents(&file)? {
                document.items().iter().for_each(|part| resources.add(part));
            }
        }
        for kind in resources.by_kind.keys().filter(|kind| !CARRIED.contains(&kind.as_str())) {
            notes.insert(format!("`{kind}` is not carried over."));
        }
        if resources.is_from_admin_api && resources.all("global_rules").is_empty() {
            notes.insert(
                "No global rule was given. If APISIX has any, import them too: they may guard every route.".into(),
            );
        }
        Ok(resources)
    }

    /// The Admin API wraps each resource with its key in etcd, in `list` since version 3 and in `node` before.
    fn add(&mut self, part: &Value) {
        if let Some(inner) = ["list", "node", "nodes"].iter().find_map(|key| part.get(key)) {
            return inner.items().iter().for_each(|part| self.add(part));
        }
        if let Some((key, mut value)) = part["key"].as_str().zip(part["value"].as_object().cloned()) {
            let (kind, id) = key
                .trim_start_matches('/')
                .split_once('/')
                .and_then(|(_, rest)| rest.split_once('/'))
                .unwrap_or((key, ""));
            value.insert("id".into(), id.into());
            self.is_from_admin_api = true;
            return self.by_kind.entry(kind.into()).or_default().push(value.into());
        }
        for (kind, list) in part.entries().filter(|(_, list)| (list.is_array() || list.is_object()) && !list.is_blank())
        {
            for item in list.items() {
                match item.get("value").or(item.get("list")) {
                    Some(_) => self.add(item),
                    None => self.by_kind.entry(kind.clone()).or_default().push(item.clone()),
                }
            }
        }
    }

    pub fn all(&self, kind: &str) -> &[Value] {
        self.by_kind.get(kind).map_or(&[], Vec::as_slice)
    }

    /// The resource that an id names. Null if there is no id.
    pub fn named(&self, kind: &str, id: &Value) -> Result<&Value, String> {
        if id.is_null() {
            return Ok(&Value::Null);
        }
        let found = self.all(kind).iter().find(|resource| id.text().is_some() && resource["id"].text() == id.text());
        found.ok_or_else(|| format!("it needs {id} of `{kind}`, which was not given"))
    }
}

pub fn has_variable(text: &str) -> bool {
    text.contains("${{")
}

/// Turns APISIX's `${{NAME}}` and `${{NAME:=fallback}}` into ours.
pub fn template(mut text: &str) -> Template {
    let mut template = Template::default();
    while let Some((before, (inner, rest))) =
        text.split_once("${{").and_then(|(before, rest)| Some((before, rest.split_once("}}")?)))
    {
        let (name, fallback) = inner.split_once(":=").map_or((inner, None), |(name, text)| (name, Some(text.trim())));
        let is_name = name.trim().chars().all(|one| one.is_ascii_alphanumeric() || one == '_');
        template = match template.text(before) {
            template if is_name && !inner.contains('}') => template.variable(name.trim(), fallback),
            template => template.text(&format!("${{{{{inner}}}}}")),
        };
        text = rest;
    }
    template.text(text)
}
