//! An operation's variables, and where each stands among a field's arguments.

use apollo_compiler::ast::{FieldDefinition, InputValueDefinition, Type};
use heck::ToTrainCase;
use indexmap::IndexMap;

use super::names::{folded, looks_secret};
use super::types::Types;
use crate::scaffold::yaml::Map;

const MOST_LIST_ITEMS: u64 = 100;
/// An argument whose name ends so is the user's session, as in Shopify's `customerAccessToken`.
const SESSION_ENDINGS: [&str; 3] = ["accesstoken", "authtoken", "sessiontoken"];

/// An argument, or a field of an input object within one.
#[derive(Clone)]
pub struct Input<'a> {
    /// From the argument's name down to its own.
    pub path: Vec<&'a str>,
    pub definition: &'a InputValueDefinition,
}

impl<'a> Input<'a> {
    pub fn arguments_of(field: &'a FieldDefinition) -> Vec<Self> {
        Self::below(&[], field.arguments.iter().map(|argument| &**argument))
    }

    /// The fields of an input object. It is `None` for any other type.
    pub fn fields(&self, types: Types<'a>) -> Option<Vec<Self>> {
        Some(Self::below(&self.path, types.input_fields(self.ty())?.into_iter()))
    }

    fn below(parent: &[&'a str], definitions: impl Iterator<Item = &'a InputValueDefinition>) -> Vec<Self> {
        let current = definitions.filter(|input| input.is_required() || !input.directives.has("deprecated"));
        current.map(|definition| Self { path: [parent, &[definition.name.as_str()]].concat(), definition }).collect()
    }

    pub fn name(&self) -> &'a str {
        &self.definition.name
    }

    pub fn ty(&self) -> &'a Type {
        &self.definition.ty
    }

    pub fn is_required(&self) -> bool {
        self.definition.is_required()
    }

    /// Whether callers must give a secret here. A session does not count, since it comes in a header.
    pub fn is_required_secret(&self) -> bool {
        self.is_required() && looks_secret(self.name()) && !self.is_session()
    }

    pub fn is_session(&self) -> bool {
        let name = folded(self.name());
        let is_text = !self.ty().is_list() && self.ty().inner_named_type() == "String";
        self.is_required() && is_text && SESSION_ENDINGS.iter().any(|ending| name.ends_with(ending))
    }
}

pub struct Variable {
    pub ty: Type,
    /// Its entry under the route's `params`.
    pub rules: Map,
    /// Whether a call must give it.
    pub is_required: bool,
}

/// One field's arguments. Each is a variable, or an object that has variables in it.
#[derive(Default)]
pub struct Arguments(IndexMap<String, Argument>);

enum Argument {
    Variable(String),
    Object(Arguments),
}

impl Arguments {
    /// Writes the input object at this path, even if no variable is put in it.
    pub fn open(&mut self, path: &[&str]) -> &mut Self {
        let Some((first, rest)) = path.split_first() else { return self };
        match self.0.entry(first.to_string()).or_insert_with(|| Argument::Object(Self::default())) {
            Argument::Object(inner) => inner.open(rest),
            Argument::Variable(_) => unreachable!("an input is offered either whole or field by field"),
        }
    }

    /// A field's name with these arguments.
    pub fn after(&self, field: &str) -> String {
        if self.0.is_empty() { field.to_owned() } else { format!("{field}({})", self.to_text()) }
    }

    fn to_text(&self) -> String {
        let entries = self.0.iter().map(|(name, argument)| match argument {
            Argument::Variable(variable) => format!("{name}: ${variable}"),
            Argument::Object(inner) => format!("{name}: {{{}}}", inner.to_text()),
        });
        entries.collect::<Vec<_>>().join(", ")
    }
}

#[derive(Default)]
pub struct Variables {
    pub all: IndexMap<String, Variable>,
    /// The names that callers use for them.
    public_names: Vec<String>,
    /// Those of the field that is being written.
    pub arguments: Arguments,
}

impl Variables {
    pub fn is_free(&self, name: &str) -> bool {
        !self.all.contains_key(name) && !self.public_names.iter().any(|taken| taken == name)
    }

    /// Offers the input under its own name. Returns the variable's name, which has a number if that was taken.
    pub fn offer(&mut self, input: &Input, rules: Map) -> String {
        // Where the variable is left out, the input's own default applies.
        let ty = if input.is_required() { input.ty().clone() } else { input.ty().clone().nullable() };
        self.declare(input, input.name(), Variable { ty, rules, is_required: input.is_required() })
    }

    /// Offers an input that callers give in the URL.
    pub fn offer_in_url(&mut self, input: &Input) {
        let rules = if input.ty().is_list() { Map::of("max_items", MOST_LIST_ITEMS) } else { Map::default() };
        self.offer(input, rules);
    }

    /// Offers the input under the name that it has on every route, such as `limit`, unless another has that name.
    pub fn offer_as(&mut self, input: &Input, public_name: &str, rules: Map) {
        let is_renamed = input.name() != public_name && self.is_free(public_name);
        let name_rule = if is_renamed { Map::of("name", public_name) } else { Map::default() };
        let variable = self.offer(input, name_rule.then(rules));
        self.all[&variable].is_required = false;
        self.public_names.push(public_name.to_owned());
    }

    /// Offers the input as a parameter of the path. Call it before any other, so that the name is free.
    pub fn offer_in_path(&mut self, input: &Input, name: &str) {
        self.declare(
            input,
            name,
            Variable { ty: input.ty().clone().non_null(), rules: Map::default(), is_required: true },
        );
    }

    /// Reads a session's token from a header, which keeps it out of URLs and so out of logs.
    pub fn bind_to_header(&mut self, input: &Input) -> String {
        self.offer(input, Map::of("from", format!("header.{}", input.name().to_train_case())))
    }

    fn declare(&mut self, input: &Input, name: &str, variable: Variable) -> String {
        let name = numbered(name, |name| self.is_free(name));
        let parent = self.arguments.open(&input.path[..input.path.len() - 1]);
        parent.0.insert(input.name().to_owned(), Argument::Variable(name.clone()));
        self.all.insert(name.clone(), variable);
        name
    }

    /// The declarations that follow the operation's name.
    pub fn declarations(&self) -> String {
        let each: Vec<_> = self.all.iter().map(|(name, variable)| format!("${name}: {}", variable.ty)).collect();
        if each.is_empty() { String::new() } else { format!("({})", each.join(", ")) }
    }

    /// The route's `params`.
    pub fn params(&self) -> Map {
        self.all.iter().fold(Map::default(), |params, (name, variable)| params.with(name, variable.rules.clone()))
    }
}

/// The name itself if it is free, or else with the lowest number after it that makes it so.
pub fn numbered(name: &str, is_free: impl Fn(&str) -> bool) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1;
    while !is_free(&candidate) {
        number += 1;
        candidate = format!("{name}{number}");
    }
    candidate
}
