//! A starting configuration from a schema. Names are all that a schema says of intent, so each choice is a guess.
//!
//! `catalogue` chooses the root fields and their paths. For each, `query` or `mutation` makes a `Draft` out of the
//! variables that callers set (`variables`) and the fields that they get (`selection`).

mod catalogue;
mod draft;
mod filters;
mod list;
mod login;
mod messages;
mod mutation;
mod names;
mod outcome;
mod paths;
mod place;
mod query;
mod selection;
mod sorting;
mod types;
mod variables;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use self::catalogue::{Catalogue, Route};
use self::messages::ErrorRules;
use self::types::Types;
use super::settings::{hashed_key, header_variable, listen_beside, upstream_url};
use super::yaml::{Map, Template};
use super::{Error, Project};
use crate::config::Name;
use crate::graphql::Schema;
use crate::upstream::{HeaderValue, Load, Trust, Upstream, header, introspect};

const INTROSPECTION_TIMEOUT: Duration = Duration::from_secs(60);
const DATABASE_COMMENT: &str = "This holds usage, long quotas, and what `querygate accounts` and `keys` create.";
const LIMITS_COMMENT: &str = "Limits stack: a call must pass those here, those of its plan and those of its route.";
const ACCOUNTS_COMMENT: &str = "`querygate init` showed this key once. Only its hash is here.";
const ROUTES_COMMENT: &str = "A route needs a key in X-API-Key unless it says `public: true` or is a login.";

pub struct Options<'a> {
    pub url: &'a str,
    /// A file to read in place of introspection.
    pub schema: Option<&'a Path>,
    pub headers: &'a [(Name, HeaderValue)],
    pub mutations: bool,
}

pub struct Start {
    pub project: Project,
    /// The first account's API key. The files hold only its hash.
    pub key: String,
    /// The URL of a GET route, if possible one that needs no parameter.
    pub example: Option<String>,
}

pub async fn start(options: &Options<'_>) -> Result<Start, Error> {
    let listen = listen_beside(&upstream_url(options.url)?);
    let schema_text = match options.schema {
        Some(file) => std::fs::read_to_string(file).map_err(|error| Error::unreadable(file, error))?,
        None => introspect(&upstream_to_introspect(options)?).await?,
    };
    let schema = Schema::parse(&schema_text, options.schema.unwrap_or(Path::new("introspection")))
        .map_err(|problem| Error::InvalidSchema(problem.into()))?;
    let Catalogue { routes, mut notes, example } = Catalogue::new(Types(&schema), options.mutations);
    if routes.is_empty() {
        return Err(Error::NoRoutes { notes });
    }
    for (name, _) in options.headers {
        let header = &name.written;
        notes.push(format!("Every call carries `{header}`, so each caller can do all that it allows on these routes."));
    }

    let key = new_key()?;
    let is_json = schema_text.trim_start_matches('\u{feff}').trim_start().starts_with('{');
    let schema_copy = if is_json { "config/schema.json" } else { "config/schema.graphql" };
    let config = config(listen, upstream_settings(options, Types(&schema), schema_copy), &key, &routes);
    let operations: Vec<_> = routes.iter().map(|route| route.operation.as_str()).collect();
    let mut project = Project::new("A starting point.", &config, routes.len(), notes)
        .with_file("queries/operations.graphql", operations.join("\n"));
    if options.schema.is_some() {
        project = project.with_file(schema_copy, schema_text);
    }
    let example = example.map(|target| format!("http://{listen}{target}"));
    Ok(Start { project, key, example })
}

fn new_key() -> Result<String, Error> {
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(Error::NoRandomness)?;
    Ok(format!("qg_{}", hex::encode(random)))
}

fn upstream_to_introspect(options: &Options) -> Result<Upstream, Error> {
    let url = upstream_url(options.url)?;
    let json = [header::CONTENT_TYPE, header::ACCEPT].map(|name| (name, HeaderValue::from_static("application/json")));
    let own = options.headers.iter().map(|(name, value)| (name.parsed.clone(), value.clone()));
    Ok(Upstream {
        name: "api".into(),
        trust: Trust::for_url(url.as_str()),
        replicas: vec![url],
        timeout: INTROSPECTION_TIMEOUT,
        max_reply: 0,
        max_in_flight: 1,
        fixed_headers: json.into_iter().chain(own).collect(),
        bound_headers: Vec::new(),
        forward_headers: Vec::new(),
        load: Arc::new(Load::new(1)),
    })
}

fn upstream_settings(options: &Options, types: Types, schema_copy: &str) -> Map {
    let mut upstream = Map::of("url", options.url.trim());
    if options.schema.is_some() {
        upstream.insert("schema", schema_copy.trim_start_matches("config/"));
    }
    let mut headers = Map::default();
    for (name, _) in options.headers {
        headers.insert(&name.written, Template::default().variable(&header_variable(&name.written), None));
    }
    upstream = upstream.with("headers", headers);
    if let Some(ErrorRules { server, rules }) = messages::error_rules(types) {
        let comment = format!("The schema looks like one from {server}, whose errors often have no code.");
        upstream = upstream.explained("error_rules", rules, [comment]);
    }
    upstream
}

fn config(listen: &str, upstream: Map, key: &str, routes: &[Route]) -> Map {
    let plan = |rate| Map::of("limits", Map::of("requests", Map::of("rate", rate)));
    let flood = Map::of("rate", "50/s").with("burst", 200).with("per", "ip");
    let account = Map::of("plan", "free").with("keys", vec![hashed_key(key)]);
    let mut scalars = Map::default();
    let mut route_settings = Map::default();
    for route in routes {
        for name in &route.number_scalars {
            scalars.insert(name, "number");
        }
        route_settings = route_settings.explained(&route.name.to_string(), route.settings.clone(), route.comment);
    }
    Map::of("listen", listen)
        .with("upstreams", Map::of("api", upstream))
        .with("queries", "../queries")
        .explained("database", "sqlite://querygate.db", [DATABASE_COMMENT])
        .with("scalars", scalars)
        .explained("limits", Map::of("flood", flood), [LIMITS_COMMENT])
        .with("plans", Map::of("free", plan("100/min")).with("pro", plan("1000/min")))
        .explained("accounts", Map::of("first", account), [ACCOUNTS_COMMENT])
        .explained("routes", route_settings, [ROUTES_COMMENT])
}
