//! Chooses which fields get routes, and gives each route and operation a name of its own.

use std::collections::{HashMap, HashSet};

use apollo_compiler::ast::{FieldDefinition, OperationType};
use indexmap::IndexMap;

use super::draft::{Draft, NoRoute};
use super::paths::Action;
use super::types::{Types, is_number};
use super::variables::numbered;
use super::{login, mutation, query};
use crate::config::{RouteName, Segment};
use crate::graphql::Library;
use crate::scaffold::yaml::Map;

/// For queries, and again for mutations. More would be a list to prune, not a start to build on.
const MOST_FIELDS: usize = 100;
/// A note names this many fields, and counts the rest.
const MOST_NAMED_FIELDS: usize = 8;

pub struct Catalogue {
    pub routes: Vec<Route>,
    /// Which fields have no route, and why.
    pub notes: Vec<String>,
    /// The path and query of the GET call that is likeliest to find something.
    pub example: Option<String>,
}

pub struct Route {
    pub name: RouteName,
    pub settings: Map,
    pub comment: Option<&'static str>,
    pub operation: String,
    /// Custom scalars of its variables, which a URL would otherwise give as strings.
    pub number_scalars: Vec<String>,
}

/// A call to a GET route.
struct Example {
    target: String,
    /// How much of it is guessed. The call with the least is the likeliest to find something.
    guesses: usize,
}

/// The drafts for one root field, of which the first is the field's own.
struct Candidate<'a> {
    field: &'a FieldDefinition,
    is_login: bool,
    drafts: Vec<Draft<'a>>,
}

struct Builder<'a> {
    types: Types<'a>,
    routes: Vec<Route>,
    examples: Vec<Example>,
    /// Each route's method and pattern.
    taken_routes: HashSet<String>,
    /// OpenAPI does not allow two paths that differ only in the names of their parameters.
    path_by_pattern: HashMap<String, String>,
    operation_names: HashSet<String>,
    /// The routes that read one thing, by the name of its type.
    readers: HashMap<&'a str, Vec<RouteName>>,
    fields_by_reason: IndexMap<String, Vec<&'a str>>,
}

impl Catalogue {
    pub fn new(types: Types, with_mutations: bool) -> Self {
        let mut builder = Builder {
            types,
            routes: Vec::new(),
            examples: Vec::new(),
            taken_routes: HashSet::new(),
            path_by_pattern: HashMap::new(),
            operation_names: HashSet::new(),
            readers: HashMap::new(),
            fields_by_reason: IndexMap::new(),
        };
        builder.add_root(OperationType::Query, true);
        builder.add_root(OperationType::Mutation, with_mutations);
        let mut routes = builder.routes;
        routes.sort_by_cached_key(|route| reading_order(&route.name));
        let notes = builder.fields_by_reason.iter().map(|(reason, fields)| note(reason, fields)).collect();
        let best_example = builder.examples.into_iter().min_by_key(|example| example.guesses);
        Self { routes, notes, example: best_example.map(|example| example.target) }
    }
}

/// Routes are listed by path, segment by segment, and then by method.
fn reading_order(name: &RouteName) -> (Vec<String>, Option<usize>) {
    let segments = name.path().split('/').map(String::from).collect();
    (segments, ["GET", "POST", "PATCH", "DELETE"].iter().position(|method| name.method == *method))
}

fn note(reason: &str, fields: &[&str]) -> String {
    let (named, others) = fields.split_at(fields.len().min(MOST_NAMED_FIELDS));
    let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    format!("These fields have no route, because {reason}: `{}`{more}.", named.join("`, `"))
}

impl<'a> Builder<'a> {
    /// A login gets a route even where `is_wanted` is false.
    fn add_root(&mut self, kind: OperationType, is_wanted: bool) {
        let mut candidates = Vec::new();
        for field in self.types.root_fields(kind) {
            let is_login = login::is_login(self.types, field);
            let drafts = match kind {
                _ if is_login => login::draft(self.types, kind, field).map(|draft| vec![draft]),
                _ if !is_wanted => Err(NoRoute::MutationsAreOff),
                OperationType::Query => query::drafts(self.types, field),
                _ => mutation::draft(self.types, field).map(|draft| vec![draft]),
            };
            match drafts {
                Ok(drafts) => candidates.push(Candidate { field, is_login, drafts }),
                Err(reason) => self.pass_over(field, &reason),
            }
        }
        candidates.sort_by_cached_key(|candidate| self.rank(candidate));

        let mut count = 0;
        for Candidate { field, drafts, .. } in candidates {
            let added = if count < MOST_FIELDS { self.add_field(drafts) } else { Err(NoRoute::TooMany(MOST_FIELDS)) };
            match added {
                Ok(()) => count += 1,
                Err(reason) => self.pass_over(field, &reason),
            }
        }
    }

    /// Lower ranks get their paths first, and are kept when there are too many fields.
    fn rank(&self, candidate: &Candidate) -> usize {
        let draft = &candidate.drafts[0];
        let path = draft.route.split_once(' ').map_or("", |(_, path)| path);
        let collection = path.trim_end_matches("/{id}");
        let has_path = |pattern: &str| self.path_by_pattern.contains_key(pattern);
        let is_readable = has_path(collection) || has_path(&format!("{collection}/{{p}}"));
        match draft.action {
            _ if candidate.is_login => 0,
            Action::Other => 4,
            // `bookById` should get its path before `book(nodeId:)` does.
            _ if path.contains('{') && !path.contains("{id}") => 3,
            Action::Read => 1,
            // `createUser` should get `POST /users` before `createUsers` does.
            _ if candidate.field.ty.is_list() => 3,
            _ if is_readable => 1,
            _ => 2,
        }
    }

    fn pass_over(&mut self, field: &'a FieldDefinition, reason: &NoRoute) {
        self.fields_by_reason.entry(reason.to_string()).or_default().push(&field.name);
    }

    fn add_field(&mut self, drafts: Vec<Draft<'a>>) -> Result<(), NoRoute> {
        for (index, draft) in drafts.into_iter().enumerate() {
            let added = self.add(draft);
            // The field has its route even if one of its nested lists cannot have one.
            if index == 0 {
                added?;
            }
        }
        Ok(())
    }

    fn add(&mut self, draft: Draft<'a>) -> Result<(), NoRoute> {
        let name = self.free_route(&draft).ok_or(NoRoute::Duplicate)?;
        let operation_name = numbered(&draft.operation_name, |name| !self.operation_names.contains(name));
        let operation = draft.operation_text(&operation_name);
        self.validate(&operation_name, &operation)?;

        let settings = Map::of("operation", operation_name.as_str())
            .with_some("summary", draft.summary())
            .then(draft.settings.clone())
            .with_some("reply_headers", self.location(&draft).map(|path| Map::of("Location", path)))
            .with("params", draft.variables.params());
        self.taken_routes.insert(format!("{} {}", name.method, name.pattern()));
        self.path_by_pattern.insert(name.pattern(), name.path());
        self.operation_names.insert(operation_name);
        if let Some(thing) = draft.thing.as_ref().filter(|_| name.method == "GET") {
            self.readers.entry(thing.type_name).or_default().push(name.clone());
        }
        if name.method == "GET" {
            self.examples.push(self.example(&name, &draft));
        }
        self.routes.push(Route {
            name,
            settings,
            comment: draft.comment,
            operation,
            number_scalars: number_scalars(&draft),
        });
        Ok(())
    }

    fn free_route(&self, draft: &Draft) -> Option<RouteName> {
        let written = std::iter::once(&draft.route).chain(&draft.fallback_route);
        written.filter_map(|route| route.parse().ok()).find(|name| self.is_free(name, draft.kind))
    }

    fn is_free(&self, name: &RouteName, kind: OperationType) -> bool {
        let has_route = |pattern: &str| self.taken_routes.contains(&format!("{} {pattern}", name.method));
        let path = name.path();
        // `updateBookByIsbn` adds nothing to `updateBookById`.
        if let Some((collection, _)) = path.split_once("/by-")
            && kind == OperationType::Mutation
            && has_route(&format!("{collection}/{{p}}"))
        {
            return false;
        }
        let is_spelled_alike = self.path_by_pattern.get(&name.pattern()).is_none_or(|other| *other == path);
        !has_route(&name.pattern()) && is_spelled_alike && !is_built_in(name)
    }

    fn validate(&self, name: &str, text: &str) -> Result<(), NoRoute> {
        let (library, mut faults) = Library::load(&[("operation".into(), text.to_owned())]);
        if let Some(operation) = library.get(name) {
            faults = self.types.0.validate(operation).err().unwrap_or_default();
        }
        faults.into_iter().next().map_or(Ok(()), |fault| Err(NoRoute::Invalid(fault.message)))
    }

    /// The path where a thing that this route creates can be read.
    fn location(&self, draft: &Draft) -> Option<String> {
        let thing = draft.thing.as_ref().filter(|_| draft.action == Action::Create)?;
        let is_selected = |parameter: &str| thing.leaves.iter().any(|leaf| leaf == parameter);
        let mut readers = self.readers.get(thing.type_name)?.iter();
        readers.find(|reader| reader.parameters().all(is_selected)).map(RouteName::path)
    }

    fn example(&self, name: &RouteName, draft: &Draft) -> Example {
        let mut target = name.path();
        let mut query = Vec::new();
        let mut guesses = 0;
        for (variable, _) in draft.variables.all.iter().filter(|(_, variable)| variable.is_required) {
            guesses += 2;
            if name.parameters().any(|parameter| parameter == variable) {
                target = target.replace(&format!("{{{variable}}}"), "1");
            } else {
                query.push(format!("{variable}=1"));
            }
        }
        if !query.is_empty() {
            target += &format!("?{}", query.join("&"));
        }
        // Without a session, `me` and its lists are null. A root list answers whoever asks.
        let is_root_list = draft.action == Action::Read && self.types.page(&draft.field.ty).is_some();
        Example { target, guesses: guesses + usize::from(!is_root_list) }
    }
}

/// A route would hide the gateway's own page of that name.
fn is_built_in(name: &RouteName) -> bool {
    matches!(&name.segments[..], [Segment::Literal(only)] if ["docs", "healthz", "readyz"].contains(&only.as_str()))
}

fn number_scalars(draft: &Draft) -> Vec<String> {
    let numbers = draft.variables.all.values().filter(|variable| is_number(&variable.ty));
    let names = numbers.map(|variable| variable.ty.inner_named_type().to_string());
    names.filter(|name| name != "Int" && name != "Float").collect()
}
