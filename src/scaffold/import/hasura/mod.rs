//! Hasura's REST endpoints. Hasura stays behind the gateway, and still decides who may do what.

mod metadata;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use self::metadata::Metadata;
use super::Notes;
use super::operations::{Operations, Source, Unusable};
use super::setting::{Setting, report_unread};
use crate::config::RouteName;
use crate::graphql::{Kind, Operation};
use crate::scaffold::settings::{listen_beside, upstream_url};
use crate::scaffold::yaml::Map;
use crate::scaffold::{Error, Project};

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
const DIFFERENCES: [&str; 4] = [
    "All other metadata, and each API limit that is listed here, stays Hasura's to enforce.",
    "Errors are problem+json: `code` is Hasura's, but its `error` is in `detail`, and the status may be more exact.",
    "Hasura sees only the headers in `forward_headers`. Add any that your auth webhook or actions read.",
    "CORS is not in the metadata. If browsers call these routes, set `cors`.",
];
const ROUTES_COMMENT: [&str; 2] = [
    "`public` means that the gateway asks for no key: Hasura checks each caller's token and role, as before.",
    "So never put the admin secret under the upstream's `headers`. It would make every caller an admin.",
];

/// Why an endpoint, or one of its methods, gets no route.
#[derive(Debug, thiserror::Error)]
enum LeftOut {
    #[error("it has no `{0}`")]
    Missing(&'static str),
    #[error("its query is in no collection")]
    UnknownQuery,
    #[error(transparent)]
    Query(#[from] Unusable),
    #[error("{0}")]
    InvalidPath(Box<dyn std::error::Error>),
    #[error("its query has no `${0}`")]
    UnknownVariable(String),
    #[error("a mutation cannot be on GET")]
    MutationOnGet,
    #[error("another endpoint matches the same calls")]
    Duplicate,
}

#[derive(Default)]
struct Import {
    /// The text of each query, by the names of its collection and of itself.
    queries: HashMap<(String, String), String>,
    operations: Operations,
    routes: Map,
    /// Each route's method and pattern.
    taken: HashSet<String>,
    scalars: BTreeSet<(&'static str, &'static str)>,
    notes: Notes,
}

pub fn convert(path: &Path, url: &str) -> Result<Project, Error> {
    let listen = listen_beside(&upstream_url(url)?);
    let Metadata { sections, session_variables } = Metadata::read(path)?;
    let mut import = Import { queries: queries(&sections["query_collections"]), ..Import::default() };
    import.add_endpoints(sections["rest_endpoints"].items());
    let Import { operations, routes, taken, scalars, mut notes, .. } = import;
    if taken.is_empty() {
        return Err(Error::NothingToImport { what: "REST endpoint", notes: Vec::from_iter(notes) });
    }
    let limits = limits(&sections["api_limits"], &mut notes);
    notes.extend(DIFFERENCES.map(String::from));

    let config = Map::of("listen", listen)
        .with("upstreams", Map::of("hasura", upstream(url, session_variables)))
        .with("queries", "../queries")
        .with("scalars", Map::from_iter(scalars))
        .with("limits", limits)
        .explained("routes", routes, ROUTES_COMMENT);
    let project = Project::new("Imported from Hasura.", &config, taken.len(), notes);
    Ok(project.with_file("queries/hasura.graphql", operations.into_text()))
}

fn upstream(url: &str, session_variables: BTreeSet<String>) -> Map {
    let mut forwarded = session_variables;
    forwarded.extend(ALWAYS_FORWARDED.map(String::from));
    Map::of("url", url.trim())
        .explained("schema", "none", ["Hasura shows each role another schema. For checks and types, name a file here."])
        .with("timeout", "60s")
        .explained("forward_headers", Vec::from_iter(forwarded), ["The caller's own. The gateway adds no secret."])
        .with("errors", Map::of("default", 400).with("unexpected", 500))
        .explained("expose_errors", true, ["Hasura showed these callers each message, and hides its own internals."])
}

fn queries(collections: &Setting) -> HashMap<(String, String), String> {
    let mut queries = HashMap::new();
    for collection in collections.items() {
        for query in collection["definition"]["queries"].items() {
            let Some(names) = collection["name"].text().zip(query["name"].text()) else { continue };
            if let Some(text) = query["query"].text() {
                queries.entry(names).or_insert(text);
            }
        }
    }
    queries
}

impl Import {
    fn add_endpoints(&mut self, endpoints: &[Setting]) {
        let mut carried = Vec::new();
        for endpoint in endpoints {
            let label = endpoint["name"].text().unwrap_or_default();
            if let Err(reason) = self.add_endpoint(&label, endpoint) {
                self.notes.insert(format!("Endpoint `{label}` is left out: {reason}."));
            } else {
                carried.push((format!("endpoint `{label}`"), endpoint));
            }
        }
        report_unread(carried, &mut self.notes);
    }

    fn add_endpoint(&mut self, label: &str, endpoint: &Setting) -> Result<(), LeftOut> {
        let path = endpoint["url"].text().ok_or(LeftOut::Missing("url"))?;
        if endpoint["methods"].is_blank() {
            return Err(LeftOut::Missing("methods"));
        }
        let operation = self.add_operation(label, &endpoint["definition"]["query"])?;
        let settings = Map::of("operation", operation.name.as_str())
            .with_some("summary", endpoint["comment"].text().filter(|comment| !comment.is_empty()))
            .with("public", true)
            .with("empty_params", "omit");
        for method in endpoint["methods"].items().iter().filter_map(Setting::text) {
            if let Err(reason) = self.add_route(&format!("{method} /api/rest/{path}"), &operation, &settings) {
                self.notes.insert(format!("{method} of endpoint `{label}` is left out: {reason}."));
            }
        }
        let is_used = |name: &str| operation.variables.iter().any(|variable| variable.ty.inner_named_type() == name);
        self.scalars.extend(SCALARS.iter().filter(|(name, _)| is_used(name)));
        Ok(())
    }

    fn add_operation(&mut self, label: &str, reference: &Setting) -> Result<Arc<Operation>, LeftOut> {
        let names = reference["collection_name"].text().zip(reference["query_name"].text());
        let text = names.and_then(|names| self.queries.get(&names)).ok_or(LeftOut::UnknownQuery)?;
        let operation = self.operations.add(&Source { text, operation: None, label, settable: None })?;
        let name = &operation.name;
        if !text.contains(name) {
            let advice = "Update Hasura's allow list, if it is on.";
            self.notes.insert(format!("The operation of `{label}` is now `{name}`. {advice}"));
        }
        Ok(operation)
    }

    fn add_route(&mut self, written: &str, operation: &Operation, settings: &Map) -> Result<(), LeftOut> {
        let route = written.parse::<RouteName>().map_err(|problem| LeftOut::InvalidPath(problem.into()))?;
        for parameter in route.parameters() {
            if operation.variables.iter().all(|variable| variable.name != parameter) {
                return Err(LeftOut::UnknownVariable(parameter.to_owned()));
            }
        }
        if operation.kind == Kind::Mutation && route.method == "GET" {
            return Err(LeftOut::MutationOnGet);
        }
        if !self.taken.insert(format!("{} {}", route.method, route.pattern())) {
            return Err(LeftOut::Duplicate);
        }
        self.routes.insert(&route.to_string(), settings.clone());
        Ok(())
    }
}

/// Carries over only a rate by address that holds for every role: the gateway cannot tell a caller's role or session.
fn limits(api_limits: &Setting, notes: &mut Notes) -> Map {
    let mut limits = Map::default();
    if api_limits["disabled"].is_on() {
        return limits;
    }
    let rates = &api_limits["rate_limit"];
    if rates["per_role"].is_blank()
        && rates["global"]["unique_params"].is("IP")
        && let Some(count) = rates["global"]["max_reqs_per_min"].number()
    {
        if count >= 1.0 {
            limits.insert("requests", Map::of("rate", format!("{}/min", count.floor())).with("per", "ip"));
        } else {
            notes.insert("A `rate_limit` of no calls is not carried over.".into());
        }
    }
    let each_limit = api_limits.entries().map(|(name, limit)| (format!("the API limit `{name}`"), limit));
    report_unread(each_limit, notes);
    limits
}
