//! APISIX's resources by kind, from its standalone file, from replies of its Admin API, or from bodies sent to that.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;

use super::obstacle::Obstacle;
use crate::scaffold::Error;
use crate::scaffold::import::setting::{ABSENT, Setting, report_unread};
use crate::scaffold::import::{Notes, source};

const CARRIED_KINDS: [&str; 7] =
    ["routes", "services", "upstreams", "plugin_configs", "global_rules", "consumers", "consumer_groups"];
/// APISIX keeps these about each resource. They have no effect on calls.
pub const BOOKKEEPING: [&str; 3] = ["create_time", "update_time", "modifiedIndex"];

#[derive(Default)]
pub struct Resources {
    by_kind: IndexMap<String, OfKind>,
    /// A standalone file holds all of a configuration. What comes from the Admin API may be only a part.
    may_be_partial: bool,
}

#[derive(Default)]
struct OfKind {
    all: Vec<Setting>,
    position_by_id: HashMap<String, usize>,
}

impl Resources {
    pub fn read(path: &Path, notes: &mut Notes) -> Result<Self, Error> {
        let mut resources = Self::default();
        for file in source::files(path)? {
            for document in source::documents(&file)? {
                resources.add(document);
            }
        }
        for kind in resources.by_kind.keys().filter(|kind| !CARRIED_KINDS.contains(&kind.as_str())) {
            notes.insert(format!("`{kind}` is not carried over."));
        }
        if resources.may_be_partial && resources.all("global_rules").is_empty() {
            let advice = "If APISIX has any, import them too: they may guard every route.";
            notes.insert(format!("No global rule was given. {advice}"));
        }
        Ok(resources)
    }

    fn add(&mut self, mut part: Value) {
        // The Admin API lists resources in `list` since version 3, and in `node` and `nodes` before.
        if let Some(key) = ["list", "node", "nodes"].into_iter().find(|key| part.get(key).is_some()) {
            return self.add(part[key].take());
        }
        if let Some(key) = part["key"].as_str().map(str::to_owned)
            && part["value"].is_object()
        {
            let (kind, id) = split_etcd_key(&key);
            part["value"]["id"] = id.into();
            self.may_be_partial = true;
            return self.push(kind, part["value"].take());
        }
        if let Some(kind) = kind_of_bare_body(&part) {
            self.may_be_partial = true;
            return self.push(kind, part);
        }
        match part {
            Value::Array(parts) => parts.into_iter().for_each(|part| self.add(part)),
            Value::Object(sections) => sections.into_iter().for_each(|(kind, list)| self.add_section(&kind, list)),
            _ => {}
        }
    }

    /// A section holds resources of one kind, or replies of the Admin API.
    fn add_section(&mut self, kind: &str, section: Value) {
        match section {
            Value::Null => {}
            Value::Object(entries) if entries.is_empty() => {}
            Value::Array(items) => items.into_iter().for_each(|item| self.add_section(kind, item)),
            reply if reply.get("value").is_some() || reply.get("list").is_some() => self.add(reply),
            resource => self.push(kind, resource),
        }
    }

    fn push(&mut self, kind: &str, resource: Value) {
        let resource = Setting::from(resource);
        let of_kind = self.by_kind.entry(kind.into()).or_default();
        if let Some(id) = resource["id"].peek_text() {
            of_kind.position_by_id.entry(id).or_insert(of_kind.all.len());
        }
        of_kind.all.push(resource);
    }

    pub fn all(&self, kind: &str) -> &[Setting] {
        self.by_kind.get(kind).map_or(&[], |of_kind| &of_kind.all)
    }

    /// The resource that an id names. It is null if there is no id.
    pub fn named(&self, kind: &'static str, id: &Setting) -> Result<&Setting, Obstacle> {
        if id.is_null() {
            return Ok(&ABSENT);
        }
        let id = id.text().unwrap_or_default();
        let position = self.by_kind.get(kind).and_then(|of_kind| of_kind.position_by_id.get(&id));
        let resource = &self.all(kind)[*position.ok_or(Obstacle::MissingResource { kind, id })?];
        resource["id"].mark_read();
        Ok(resource)
    }

    /// Lists every setting that the import has not read. Call it last.
    pub fn report_unread(&self, notes: &mut Notes) {
        let mut labelled = Vec::new();
        for kind in CARRIED_KINDS {
            let singular = kind.trim_end_matches('s').replace('_', " ");
            for resource in self.all(kind) {
                if resource.has_read_part() {
                    resource["id"].mark_read();
                    BOOKKEEPING.iter().for_each(|key| resource[key].mark_read());
                }
                labelled.push((format!("{singular} `{}`", label(resource)), resource));
            }
        }
        report_unread(labelled, notes);
    }
}

/// How notes refer to a resource.
pub fn label(resource: &Setting) -> String {
    let mut names = ["name", "username", "id", "uri", "uris"].iter().flat_map(|key| resource[key].items());
    names.find_map(Setting::peek_text).unwrap_or_default()
}

/// The body of a `PUT` to the Admin API does not say its kind, but routes and consumers have keys of their own.
fn kind_of_bare_body(body: &Value) -> Option<&'static str> {
    if body.get("uri").is_some() || body.get("uris").is_some() {
        Some("routes")
    } else {
        body.get("username").map(|_| "consumers")
    }
}

/// The kind and the id in a key such as `/apisix/routes/1`. The prefix is the operator's, and may have several parts.
fn split_etcd_key(key: &str) -> (&str, &str) {
    let carried = CARRIED_KINDS.iter().filter_map(|kind| {
        let (prefix, id) = key.split_once(&format!("/{kind}/"))?;
        Some((prefix.len(), *kind, id))
    });
    // An id may itself hold the name of a kind, so the earliest match is the right one.
    if let Some((_, kind, id)) = carried.min() {
        return (kind, id);
    }
    let after_prefix = key.trim_start_matches('/').split_once('/').map(|(_, rest)| rest);
    after_prefix.and_then(|rest| rest.split_once('/')).unwrap_or((key, ""))
}
