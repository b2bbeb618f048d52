//! The `dynamic` section.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Limit, Priority, Span};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Dynamic {
    pub path: String,
    /// Needed only with several upstreams.
    pub upstream: Option<String>,
    /// Whether callers with no credential are served.
    pub public: bool,
    /// Callers on other plans get 403.
    pub allow_plans: Option<Vec<String>>,
    pub priority: Priority,
    /// Default: the upstream's.
    pub timeout: Option<Span>,
    pub max_cost: u64,
    /// `{ a { b } }` is 2.
    pub max_depth: u32,
    pub max_aliases: u64,
    pub max_tokens: usize,
    pub mutations: bool,
    pub introspection: bool,
    /// Refuse a list that could be given a size and was not.
    pub require_slicing: bool,
    /// Report what would be refused for its cost or shape, and let it through.
    pub shadow: bool,
    /// Other bounds for some plans.
    pub plans: IndexMap<String, DynamicPlan>,
    /// What callers may select: `all`, or a list of `Type.field` and `Type.*`. A list closes the other fields of the
    /// root types and of each type that it names. Required if a route fixes or binds a parameter or has `allow_plans`.
    pub expose: Option<Vec<String>>,
    /// Fields that no query may select, as `Type.field`.
    pub deny: Vec<String>,
    /// Fields that queries may select although a route guards them.
    pub allow: Vec<String>,
    pub limits: IndexMap<String, Limit>,
    /// An Apollo manifest, or a JSON map of id to text.
    pub documents: Option<PathBuf>,
    /// Run nothing but `documents`.
    pub only_documents: bool,
}

impl Default for Dynamic {
    fn default() -> Self {
        Self {
            path: "/graphql".into(),
            upstream: None,
            public: false,
            allow_plans: None,
            priority: Priority::Normal,
            timeout: None,
            max_cost: 1000,
            max_depth: 12,
            max_aliases: 30,
            max_tokens: 15_000,
            mutations: false,
            introspection: false,
            require_slicing: false,
            shadow: false,
            plans: IndexMap::new(),
            expose: None,
            deny: Vec::new(),
            allow: Vec::new(),
            limits: IndexMap::new(),
            documents: None,
            only_documents: false,
        }
    }
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DynamicPlan {
    pub max_cost: Option<u64>,
    pub max_depth: Option<u32>,
    pub max_aliases: Option<u64>,
    pub mutations: Option<bool>,
    pub introspection: Option<bool>,
}
