//! Hasura's REST endpoints. Hasura stays behind the gateway, and still decides who may do what.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::operations::{Operations, Source};
use super::source::{self, Loose};
use super::{Notes, nothing_to_import};
use crate::config::RouteName;
use crate::graphql::{Kind, Operation};
use crate::scaffold::Project;
use crate::scaffold::settings::listen_beside;
use crate::scaffold::yaml::Map;
use crate::upstream::Upstream;

const SECTIONS: [&str; 3] = ["rest_endpoints", "query_collections", "api_limits"];
const DEEPEST_INCLUDE: usize = 8;
const SESSION_PREFIX: &str = "x-hasura-";
const ALWAYS_FORWARDED: [&str; 7] = [
    "accept-language",
    "authorization",
    "cookie",
    "x-hasura-admin-secret",
    "x-hasura-role",
    "x-hasura-use-backend-only-permissions",
    "x-hasura-user-id",
];
/// The custom scalars that Hasura does not read from a URL as strings.
const SCALARS: [(&str, &str); 5] =
    [("numeric", "number"), ("float8", "number"), ("Number", "number"), ("Double", "number"), ("Bool", "boolean")];
const DIFFERENCES: [&str; 3] = [
    "Errors are problem+json: `code` is Hasura's, but its `error` is in `detail`, and the status may be more exact.",
    "Hasura sees only the headers in `forward_headers`. Add any that your auth webhook or actions read.",
    "CORS is not in the metadata. If browsers call these routes, set `cors`.",
];

#[derive(Default)]
struct Import {
    operations: Operations,
    routes: Map,
    /// Each route's method and pattern.
    taken: HashSet<String>,
    scalars: BTreeSet<(&'static str, &'static str)>,
    notes: Notes,
}

pub fn convert(path: &Path, url: &str) -> Result<Project, String> {
    let port = Upstream::parse_url(url).map_err(|problem| format!("--upstream: {problem}"))?.port();
    let (metadata, headers) = read(path)?;
    let mut import = Import::default();
    for endpoint in metadata["rest_endpoints"].items() {
        let label = endpoint["name"].text().unwrap_or_default();
        if let Err(reason) = import.add(&label, endpoint, &metadata["query_collections"]) {
            import.notes.insert(format!("Endpoint `{label}` is left out: {reason}."));
        }
    }
    let Import { operations, routes, taken, scalars, mut notes } = import;
    if taken.is_empty() {
        return Err(nothing_to_import("REST endpoint", &notes));
    }
    let limits = limits(&metadata["api_limits"], &mut notes);
    notes.extend(DIFFERENCES.map(String::from));

    let upstream = Map::of("url", url.trim())
        .explained("schema", "none", ["Hasura shows each role another schema. For checks and types, name a file here."])
        .with("timeout", "60s")
        .explained("forward_headers", Vec::from_iter(headers), ["The caller's own. The gateway adds no secret."])
        .with("errors", Map::of("default", 400).with("unexpected", 500));
    let config = Map::of("listen", listen_beside(port))
        .with("upstreams", Map::of("hasura", upstream))
        .with("queries", "../queries")
        .with("scalars", Map::from_iter(scalars))
        .with("limits", limits)
        .explained("routes", routes, [
            "`public` means that the gateway asks for no key: Hasura checks each caller's token and role, as before.",
            "So never put the admin secret under the upstream's `headers`. It would make every caller an admin.",
        ]);
    let project = Project::new("Imported from Hasura.", &config, taken.len(), notes);
    Ok(project.with_file("queries/hasura.graphql", operations.into_text()))
}

/// The metadata in the shape of its JSON export, and the headers to forward.
fn read(path: &Path) -> Result<(Value, BTreeSet<String>), String> {
    let is_section = SECTIONS.iter().any(|section| path.ends_with(format!("{section}.yaml")));
    let path = if is_section { path.with_file_name(".") } else { path.to_owned() };
    let path = Some(path.join("metadata")).filter(|inner| inner.is_dir()).unwrap_or(path);
    let metadata = if path.is_dir() {
        let sections = SECTIONS.iter().map(|section| (section, path.join(format!("{section}.yaml"))));
        let sections = sections.filter(|(section, file)| **section != "api_limits" || file.exists());
        sections.map(|(section, file)| Ok((*section, document(&file, 0)?))).collect::<Result<_, String>>()?
    } else {
        let export = document(&path, 0)?;
        export.get("metadata").cloned().unwrap_or(export)
    };
    // Headers are forwarded by name, so look for the session variables that permissions use.
    let mut headers = BTreeSet::from(ALWAYS_FORWARDED.map(String::from));
    for file in source::files(&path)? {
        let text = source::read_text(&file)?.to_lowercase();
        let words = text.split(|one: char| !one.is_ascii_alphanumeric() && !"-_".contains(one));
        headers.extend(words.filter(|word| word.starts_with(SESSION_PREFIX)).map(String::from));
    }
    Ok((metadata, headers))
}

fn document(file: &Path, depth: usize) -> Result<Value, String> {
    if depth > DEEPEST_INCLUDE {
        return Err(format!("{}: its includes go round in a circle", file.display()));
    }
    let mut value = source::documents(file)?.into_iter().find(|one| !one.is_null()).unwrap_or_default();
    include(&mut value, file, depth)?;
    Ok(value)
}

/// Hasura's command line writes `!include FILE` as a string, and reads it as a tag too.
fn include(value: &mut Value, file: &Path, depth: usize) -> Result<(), String> {
    let named = value.as_str().and_then(|text| text.strip_prefix("!include ")).or(value["!include"].as_str());
    if let Some(name) = named {
        *value = document(&file.with_file_name(name.trim()), depth + 1)?;
        return Ok(());
    }
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| include(item, file, depth)),
        Value::Object(entries) => entries.values_mut().try_for_each(|entry| include(entry, file, depth)),
        _ => Ok(()),
    }
}

impl Import {
    fn add(&mut self, label: &str, endpoint: &Value, collections: &Value) -> Result<(), String> {
        let operation = self.operation(label, &endpoint["definition"]["query"], collections)?;
        let path = endpoint["url"].text().ok_or("it has no `url`")?;
        let settings = Map::of("operation", operation.name.as_str())
            .with_some("summary", endpoint["comment"].text().filter(|comment| !comment.is_empty()))
            .with("public", true);
        let methods = Some(endpoint["methods"].items()).filter(|all| !all.is_empty()).ok_or("it has no `methods`")?;
        for method in methods.iter().filter_map(Value::text) {
            match self.claim(&format!("{method} /api/rest/{path}"), &operation) {
                Ok(name) => self.routes = std::mem::take(&mut self.routes).with(&name, settings.clone()),
                Err(reason) => _ = self.notes.insert(format!("{method} of endpoint `{label}` is left out: {reason}.")),
            }
        }
        let is_used = |name: &str| operation.variables.iter().any(|variable| variable.ty.inner_named_type() == name);
        self.scalars.extend(SCALARS.iter().filter(|(name, _)| is_used(name)));
        Ok(())
    }

    fn operation(&mut self, label: &str, reference: &Value, collections: &Value) -> Result<Arc<Operation>, String> {
        fn named<'a>(list: &'a Value, name: &Value) -> Option<&'a Value> {
            list.items().iter().find(|item| item["name"].text() == name.text())
        }
        let query = named(collections, &reference["collection_name"])
            .and_then(|collection| named(&collection["definition"]["queries"], &reference["query_name"]));
        let text = query.and_then(|query| query["query"].as_str()).ok_or("its query is in no collection")?;
        let operation = self.operations.add(&Source { text, operation: None, label, settable: None })?;
        if !text.contains(&operation.name) {
            let name = &operation.name;
            self.notes.insert(format!(
                "The operation of `{label}` is now `{name}`. Update Hasura's allow list, if it is on."
            ));
        }
        Ok(operation)
    }

    fn claim(&mut self, written: &str, operation: &Operation) -> Result<String, String> {
        let route: RouteName = written.parse()?;
        if let Some(name) = route.parameters().find(|name| operation.variables.iter().all(|one| one.name != *name)) {
            return Err(format!("its query has no `${name}`"));
        }
        if operation.kind == Kind::Mutation && route.method == "GET" {
            return Err("a mutation cannot be on GET".into());
        }
        let is_new = self.taken.insert(format!("{} {}", route.method, route.pattern()));
        if is_new { Ok(route.to_string()) } else { Err("another endpoint matches the same calls".into()) }
    }
}

/// Only a rate by address that holds for every role: the gateway cannot tell a caller's role or session.
fn limits(settings: &Value, notes: &mut Notes) -> Map {
    let (rates, is_on) = (&settings["rate_limit"], settings["disabled"] != true);
    let is_simple = is_on && rates["global"]["unique_params"] == "IP" && rates["per_role"].is_blank();
    let rate = rates["global"]["max_reqs_per_min"].as_u64().filter(|count| is_simple && *count > 0);
    for (name, _) in settings.entries().filter(|(name, value)| is_on && *name != "disabled" && !value.is_blank()) {
        if name != "rate_limit" || rate.is_none() {
            notes.insert(format!("The API limit `{name}` is not carried over. It stays Hasura's to enforce."));
        }
    }
    Map::default().with_some("requests", rate.map(|count| Map::of("rate", format!("{count}/min")).with("per", "ip")))
}
