//! APISIX's resources by kind, from its standalone file or from replies of its Admin API.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;

use crate::scaffold::import::Notes;
use crate::scaffold::import::source::{self, Loose};

const CARRIED: [&str; 7] =
    ["routes", "services", "upstreams", "plugin_configs", "global_rules", "consumers", "consumer_groups"];

#[derive(Default)]
pub struct Resources {
    by_kind: IndexMap<String, OfKind>,
    is_from_admin_api: bool,
}

#[derive(Default)]
struct OfKind {
    all: Vec<Value>,
    position_by_id: HashMap<String, usize>,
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
            let (kind, id) = split_key(key);
            value.insert("id".into(), id.into());
            self.is_from_admin_api = true;
            return self.push(kind, value.into());
        }
        for (kind, list) in part.entries().filter(|(_, list)| (list.is_array() || list.is_object()) && !list.is_blank())
        {
            for item in list.items() {
                match item.get("value").or(item.get("list")) {
                    Some(_) => self.add(item),
                    None => self.push(kind, item.clone()),
                }
            }
        }
    }

    fn push(&mut self, kind: &str, resource: Value) {
        let of_kind = self.by_kind.entry(kind.into()).or_default();
        if let Some(id) = resource["id"].text() {
            of_kind.position_by_id.entry(id).or_insert(of_kind.all.len());
        }
        of_kind.all.push(resource);
    }

    pub fn all(&self, kind: &str) -> &[Value] {
        self.by_kind.get(kind).map_or(&[], |of_kind| &of_kind.all)
    }

    /// The resource that an id names. Null if there is no id.
    pub fn named(&self, kind: &str, id: &Value) -> Result<&Value, String> {
        if id.is_null() {
            return Ok(&Value::Null);
        }
        let found = self.by_kind.get(kind).and_then(|of_kind| {
            let position = of_kind.position_by_id.get(&id.text()?)?;
            Some(&of_kind.all[*position])
        });
        found.ok_or_else(|| format!("it needs {id} of `{kind}`, which was not given"))
    }
}

/// The kind and the id in a key such as `/apisix/routes/1`. The prefix is the operator's, and may have several parts.
fn split_key(key: &str) -> (&str, &str) {
    let carried = CARRIED.iter().filter_map(|kind| Some((*kind, key.split_once(&format!("/{kind}/"))?.1)));
    let other = || key.trim_start_matches('/').split_once('/')?.1.split_once('/');
    carried.max_by_key(|(kind, id)| kind.len() + id.len()).or_else(other).unwrap_or((key, ""))
}
