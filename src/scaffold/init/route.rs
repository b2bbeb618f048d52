//! The operation and the route for one root field.

use std::collections::HashSet;

use apollo_compiler::ast::{FieldDefinition, InputValueDefinition, OperationType};
use heck::ToUpperCamelCase;

use super::login::is_token;
use super::names::{self, Shape, folded, identifies, looks_secret};
use super::selection::{Pick, Selector, is_error_list, token_path};
use crate::config::RouteName;
use crate::graphql::{Library, Schema};
use crate::scaffold::yaml::{Map, one_line};

/// In order of preference. Only one is offered to callers, so that no other can get round its cap.
const PAGE_SIZES: [&str; 9] = ["first", "limit", "take", "pagesize", "perpage", "size", "top", "count", "last"];
const DEFAULT_PAGE: u64 = 20;
const LARGEST_PAGE: u64 = 100;
const MOST_OPTIONAL_ARGUMENTS: usize = 8;

pub struct Draft {
    pub name: String,
    pub settings: Map,
    pub comment: Option<&'static str>,
    pub operation: String,
    pub example: Option<Example>,
}

/// A call to a GET route.
pub struct Example {
    pub target: String,
    /// Lower for a call that is likelier to find something.
    pub doubt: usize,
}

struct Root<'a> {
    selector: Selector<'a>,
    kind: OperationType,
    field: &'a FieldDefinition,
}

impl Draft {
    /// `account` is given for a login. `taken` holds the routes and the operations so far, and gains these.
    pub fn new(
        schema: &Schema,
        kind: OperationType,
        field: &FieldDefinition,
        account: Option<String>,
        taken: &mut HashSet<String>,
    ) -> Result<Self, String> {
        let root = Root { selector: Selector { schema, is_login: account.is_some() }, kind, field };
        let (picks, arguments) = (root.picks()?, root.arguments());
        let shape = root.shape(&arguments);
        let (name, route) = names::routes(&field.name, shape)
            .into_iter()
            .filter_map(|name| name.parse::<RouteName>().ok().map(|route| (name, route)))
            .find(|(_, route)| taken.insert(format!("{} {}", route.method, route.pattern())))
            .ok_or("another field has its path")?;
        let camel = field.name.to_upper_camel_case();
        let mut operation_names = [camel.clone()].into_iter().chain((2..).map(|number| format!("{camel}{number}")));
        let operation_name = operation_names.find(|name| taken.insert(name.clone())).expect("numbers never run out");

        let is_created = shape.is_mutation && account.is_none() && field.name.starts_with("create");
        let success = root.success(&picks);
        let login = account.map(|account| Map::of("account", account).with("success", success));
        let settings = Map::of("operation", operation_name.as_str())
            .with_some("summary", root.summary())
            .with_some("status", is_created.then_some(201))
            .with("select", field.name.as_str())
            .with_some("errors_at", root.errors_at(&picks))
            .with("params", root.params(&arguments, &route))
            .with_some("login", login);
        let operation = root.operation(&operation_name, &arguments, picks);
        validate(schema, &operation_name, &operation)?;
        let example = name.starts_with("GET").then(|| root.example(&route, &arguments));
        Ok(Self { name, settings, comment: root.comment(), operation, example })
    }
}

fn validate(schema: &Schema, name: &str, text: &str) -> Result<(), String> {
    let (library, faults) = Library::load(&[("operation".into(), text.to_owned())]);
    let faults = library.get(name).map_or(faults, |operation| schema.validate(operation).err().unwrap_or_default());
    faults.into_iter().next().map_or(Ok(()), |fault| Err(fault.message))
}

impl<'a> Root<'a> {
    fn picks(&self) -> Result<Vec<Pick>, &'static str> {
        let (picks, ty) = (self.selector.select(&self.field.ty), self.field.ty.inner_named_type());
        let gives_secret =
            self.kind == OperationType::Query || self.selector.is_leaf(&self.field.ty) && ty != "Boolean";
        if gives_secret && looks_secret(&self.field.name) && !self.selector.is_login {
            Err("it looks as if it gives a secret")
        } else if self.selector.schema.inner().root_operation(OperationType::Query) == Some(ty) {
            Err("it leads back to the root")
        } else if picks.is_empty() && !self.selector.is_leaf(&self.field.ty) {
            Err("it has no plain field to select")
        } else {
            Ok(picks)
        }
    }

    fn page_size(&self) -> Option<&'a InputValueDefinition> {
        let sizes = self.field.arguments.iter().filter_map(|argument| Some((size_rank(argument)?, &**argument)));
        let is_paged =
            self.kind == OperationType::Query && !self.selector.is_leaf(&self.field.ty) || self.field.ty.is_list();
        sizes.min_by_key(|(rank, _)| *rank).map(|(_, argument)| argument).filter(|_| is_paged)
    }

    /// A query's optional input objects are left out: they are mostly filters, which can probe fields not selected.
    fn arguments(&self) -> Vec<&'a InputValueDefinition> {
        let (page_size, mut room) = (self.page_size(), 0..MOST_OPTIONAL_ARGUMENTS);
        let takes_all = self.kind == OperationType::Mutation || self.selector.is_login;
        let mut is_offered = |argument: &InputValueDefinition| match page_size {
            _ if argument.is_required() => true,
            Some(size) if size.name == argument.name => true,
            Some(size) if size_rank(argument).is_some() || size.name == "first" && argument.name == "before" => false,
            _ if takes_all => true,
            _ => self.selector.is_leaf(&argument.ty) && !argument.directives.has("deprecated") && room.next().is_some(),
        };
        self.field.arguments.iter().map(|argument| &**argument).filter(|argument| is_offered(argument)).collect()
    }

    fn shape(&self, arguments: &[&'a InputValueDefinition]) -> Shape<'a> {
        let is_mutation = self.kind == OperationType::Mutation;
        let mut required =
            arguments.iter().filter(|argument| argument.is_required() && self.selector.is_leaf(&argument.ty));
        let only = required.next().filter(|_| is_mutation || required.next().is_none() && !self.gives_many());
        let identifier = only.filter(|one| identifies(&one.name) && !one.ty.is_list() && !looks_secret(&one.name));
        Shape {
            is_mutation,
            needs_body: arguments
                .iter()
                .any(|one| !self.selector.is_leaf(&one.ty) || one.is_required() && looks_secret(&one.name))
                || self.selector.is_login,
            identifier: identifier.map(|argument| argument.name.as_str()),
        }
    }

    fn gives_many(&self) -> bool {
        self.field.ty.is_list() || self.selector.is_connection(self.field.ty.inner_named_type())
    }

    fn params(&self, arguments: &[&InputValueDefinition], route: &RouteName) -> Map {
        let outside_path: Vec<_> =
            arguments.iter().filter(|one| route.parameters().all(|name| one.name != name)).collect();
        match (self.page_size(), &outside_path[..]) {
            (Some(size), _) => {
                let own = size.default_value.as_ref().and_then(|value| u64::try_from(value.to_i32()?).ok());
                let default = own.filter(|own| (1..=LARGEST_PAGE).contains(own)).unwrap_or(DEFAULT_PAGE);
                Map::of(&size.name, Map::of("default", default).with("min", 1).with("max", LARGEST_PAGE))
            }
            (None, [only]) if !self.selector.is_leaf(&only.ty) => Map::of(&only.name, Map::of("from", "body")),
            _ => Map::default(),
        }
    }

    fn errors_at(&self, picks: &[Pick]) -> Option<String> {
        let mut selected =
            picks.iter().filter_map(|pick| self.selector.field(self.field.ty.inner_named_type(), &pick.head));
        let errors = selected.find(|field| is_error_list(field)).filter(|_| self.kind == OperationType::Mutation)?;
        (!self.field.ty.is_list()).then(|| format!("{}.{}", self.field.name, errors.name))
    }

    /// Where a login shows that it succeeded. With `none`, every attempt counts.
    fn success(&self, picks: &[Pick]) -> String {
        let (name, ty) = (&self.field.name, self.field.ty.inner_named_type());
        match token_path(picks) {
            Some(path) => format!("{name}.{path}"),
            // A plain string is not enough: it may be a message that says the password is wrong.
            None if ty == "Boolean" || self.selector.is_leaf(&self.field.ty) && is_token(ty) => name.to_string(),
            None => "none".into(),
        }
    }

    /// The first sentence of its description.
    fn summary(&self) -> Option<String> {
        let words: Vec<_> = self.field.description.as_ref()?.split_whitespace().collect();
        let sentence = one_line(words.join(" ").split(". ").next()?.trim_end_matches('.'));
        Some(sentence).filter(|sentence| (1..=100).contains(&sentence.len()))
    }

    fn comment(&self) -> Option<&'static str> {
        if self.selector.is_login {
            Some("Open to all. Guesses are limited by address and by account.")
        } else {
            (self.gives_many() && self.page_size().is_none()).then_some("This list has no page size to cap.")
        }
    }

    fn operation(&self, name: &str, arguments: &[&InputValueDefinition], within: Vec<Pick>) -> String {
        let list = |item: fn(&InputValueDefinition) -> String| match arguments {
            [] => String::new(),
            _ => format!("({})", arguments.iter().map(|argument| item(argument)).collect::<Vec<_>>().join(", ")),
        };
        // A variable that is left out lets the argument's own default apply.
        let variables = list(|one| match one.default_value {
            Some(_) => format!("${}: {}", one.name, (*one.ty).clone().nullable()),
            None => format!("${}: {}", one.name, one.ty),
        });
        let head = format!("{}{}", self.field.name, list(|one| format!("{0}: ${0}", one.name)));
        Pick { head: format!("{} {name}{variables}", self.kind), within: vec![Pick { head, within }] }.to_text(0)
    }

    fn example(&self, route: &RouteName, arguments: &[&InputValueDefinition]) -> Example {
        let needed = arguments
            .iter()
            .filter(|one| one.is_required() && self.page_size().is_none_or(|size| size.name != one.name));
        let (in_path, in_query): (Vec<&&InputValueDefinition>, Vec<_>) =
            needed.partition(|one| route.parameters().any(|name| one.name == name));
        let path = in_path.iter().fold(route.path(), |path, one| path.replace(&format!("{{{}}}", one.name), "1"));
        let query: Vec<_> = in_query.iter().map(|one| format!("{}=1", one.name)).collect();
        let target = if query.is_empty() { path } else { format!("{path}?{}", query.join("&")) };
        // Without a session, `me` and the like are null. A list answers whoever asks.
        Example { target, doubt: 2 * (in_path.len() + query.len()) + usize::from(!self.gives_many()) }
    }
}

fn size_rank(argument: &InputValueDefinition) -> Option<usize> {
    let is_number =
        !argument.ty.is_list() && ["Int", "Float"].iter().any(|name| argument.ty.inner_named_type().ends_with(name));
    PAGE_SIZES.iter().position(|name| *name == folded(&argument.name)).filter(|_| is_number)
}
