//! A starting configuration from a schema.

mod login;
mod names;
mod route;
mod selection;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use apollo_compiler::ast::OperationType;

use self::route::Draft;
use super::settings::{hashed_key, header_variable, listen_beside, upstream_url};
use super::yaml::{Map, Template};
use super::{Error, Project};
use crate::config::Name;
use crate::graphql::Schema;
use crate::upstream::{HeaderValue, Load, Trust, Upstream, header, introspect};

/// For queries, and again for mutations. More would be a list to prune, not a start to build on.
const MOST_ROUTES: usize = 30;
const INTROSPECTION_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Options<'a> {
    pub url: &'a str,
    /// In place of introspection.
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
    let upstream = upstream(options)?;
    let text = match options.schema {
        Some(file) => std::fs::read_to_string(file).map_err(|error| Error::unreadable(file, error))?,
        None => introspect(&upstream).await?,
    };
    let schema = Schema::parse(&text, options.schema.unwrap_or(Path::new("introspection")))
        .map_err(|problem| Error::InvalidSchema(problem.into()))?;
    let (drafts, notes) = choose_routes(&schema, options.mutations);
    if drafts.is_empty() {
        return Err(Error::NoRoutes { notes });
    }

    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(Error::NoRandomness)?;
    let key = format!("qg_{}", hex::encode(random));
    let listen = listen_beside(&upstream.replicas[0]);
    let copy = if text.trim_start().starts_with('{') { "config/schema.json" } else { "config/schema.graphql" };
    let upstream = Map::of("url", options.url.trim())
        .with_some("schema", options.schema.and(copy.strip_prefix("config/")))
        .with("headers", Map::from_iter(options.headers.iter().map(|(name, _)| secret_header(name))));
    let config = config(listen, upstream, &key, &drafts);

    let operations: Vec<_> = drafts.iter().map(|draft| draft.operation.as_str()).collect();
    let project = Project::new("A starting point.", &config, drafts.len(), notes)
        .with_file("queries/operations.graphql", operations.join("\n"));
    let project = if options.schema.is_some() { project.with_file(copy, text) } else { project };
    let examples = drafts.iter().filter_map(|draft| draft.example.as_ref());
    let example = examples.min_by_key(|example| example.doubt).map(|one| format!("http://{listen}{}", one.target));
    Ok(Start { project, key, example })
}

fn upstream(options: &Options) -> Result<Upstream, Error> {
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

fn secret_header(name: &Name) -> (&str, Template) {
    let variable = header_variable(name.parsed.as_str());
    (&name.written, Template::default().variable(&variable, None))
}

/// The routes, and notes on the fields that got none.
fn choose_routes(schema: &Schema, mutations: bool) -> (Vec<Draft>, Vec<String>) {
    let (mut drafts, mut notes, mut taken) = (Vec::new(), Vec::new(), HashSet::new());
    for kind in [OperationType::Query, OperationType::Mutation] {
        let root = schema.inner().root_operation(kind).and_then(|name| schema.inner().get_object(name));
        let fields = root.into_iter().flat_map(|root| root.fields.values());
        let (mut room, mut passed_over) = (MOST_ROUTES, 0);
        for field in fields.filter(|field| !field.name.starts_with('_') && !field.directives.has("deprecated")) {
            let account = login::account_path(schema, field);
            if account.is_none() && (room == 0 || kind == OperationType::Mutation && !mutations) {
                passed_over += 1;
                continue;
            }
            match Draft::new(schema, kind, field, account, &mut taken) {
                Ok(draft) => {
                    drafts.push(draft);
                    room = room.saturating_sub(1);
                }
                Err(reason) => notes.push(format!("`{}` has no route: {reason}.", field.name)),
            }
        }
        match (passed_over, room) {
            (0, _) => {}
            (_, 0) => notes.push(format!("Past the first {MOST_ROUTES}, {kind} fields have no route ({passed_over}).")),
            _ => notes.push(format!("Without --mutations, mutation fields have no route ({passed_over}).")),
        }
    }
    (drafts, notes)
}

fn config(listen: &str, upstream: Map, key: &str, drafts: &[Draft]) -> Map {
    let plan = |rate| Map::of("limits", Map::of("requests", Map::of("rate", rate)));
    let flood = Map::of("rate", "50/s").with("burst", 200).with("per", "ip");
    let account = Map::of("plan", "free").with("keys", vec![hashed_key(key)]);
    let routes = drafts
        .iter()
        .fold(Map::default(), |routes, draft| routes.explained(&draft.name, draft.settings.clone(), draft.comment));
    Map::of("listen", listen)
        .with("upstreams", Map::of("api", upstream))
        .with("queries", "../queries")
        .explained(
            "limits",
            Map::of("flood", flood),
            ["Limits stack: a call must pass those here, those of its plan and those of its route."],
        )
        .with("plans", Map::of("free", plan("100/min")).with("pro", plan("1000/min")))
        .explained(
            "accounts",
            Map::of("first", account),
            ["`querygate init` showed this key once. Only its hash is here."],
        )
        .explained("routes", routes, ["A route needs a key in X-API-Key unless it says `public: true` or is a login."])
}
