//! Compiles callers' queries against one schema, and says which of their fields a plan may not select.

use std::sync::Arc;

use apollo_compiler::Name;
use apollo_compiler::ast::OperationType;
use bytes::Bytes;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::{BoundsByPlan, Guard};
use crate::graphql::{Bounds, Coordinate, ExposeEntry, Pricing, Query, Refusal, Schema, WatchedFields};
use crate::snapshot::{Digest, digest, request_prefix};

const COMPILED_QUERY_BYTES: u64 = 32 << 20;
const INTROSPECTION_REPLY_BYTES: u64 = 32 << 20;
const RESTRICTED_SCHEMAS: usize = 32;

pub struct Rules {
    pub pricing: Arc<Pricing>,
    /// Indexed by `Query::touched`.
    pub guards: Vec<Guard>,
    /// Shared with earlier snapshots that compiled queries in the same way.
    pub compiled: Arc<Cache<QueryKey, Arc<Compiled>, BySize>>,
    watched: WatchedFields,
    syntax_bounds: Bounds,
    bounds: BoundsByPlan,
    /// The schema as each plan sees it.
    restricted_schemas: Cache<Option<String>, Arc<Schema>>,
    /// By the digest of the plan, the query and the variables.
    introspection_replies: Cache<Digest, Bytes, BySize>,
}

/// The digest of a document, and the operation chosen from it.
pub type QueryKey = (Digest, Option<Box<str>>);

pub struct Compiled {
    pub query: Query,
    pub request_prefix: String,
}

#[derive(Clone)]
pub struct BySize;

impl Weighter<QueryKey, Arc<Compiled>> for BySize {
    fn weight(&self, _: &QueryKey, compiled: &Arc<Compiled>) -> u64 {
        (compiled.query.weight() + compiled.request_prefix.len()) as u64
    }
}

impl Weighter<Digest, Bytes> for BySize {
    fn weight(&self, _: &Digest, reply: &Bytes) -> u64 {
        (size_of::<(Digest, Bytes)>() + reply.len()) as u64
    }
}

impl Rules {
    pub(super) fn new(
        pricing: Arc<Pricing>,
        guards: Vec<Guard>,
        exposed: Option<&[ExposeEntry]>,
        syntax_bounds: Bounds,
        bounds: BoundsByPlan,
    ) -> Self {
        let guarded: Vec<_> = guards.iter().map(|guard| guard.field.clone()).collect();
        Self {
            watched: WatchedFields::new(pricing.schema(), &guarded, exposed),
            pricing,
            guards,
            compiled: Arc::new(Cache::with_weighter(4096, COMPILED_QUERY_BYTES, BySize)),
            syntax_bounds,
            bounds,
            restricted_schemas: Cache::new(RESTRICTED_SCHEMAS),
            // A small count keeps the cache in one shard, so that a reply of several megabytes fits.
            introspection_replies: Cache::with_weighter(16, INTROSPECTION_REPLY_BYTES, BySize),
        }
    }

    /// Takes over the previous snapshot's compiled queries, if nothing that `compile` reads has changed.
    pub(super) fn reuse_compiled_queries(&mut self, previous: &Self) {
        if self.pricing.is_same_as(&previous.pricing)
            && self.syntax_bounds == previous.syntax_bounds
            && self.watched == previous.watched
        {
            self.compiled = previous.compiled.clone();
        }
    }

    pub fn compile(&self, text: &str, key: QueryKey, keep: bool) -> Result<Arc<Compiled>, Refusal> {
        let query = Query::compile(text, key.1.as_deref(), &self.pricing, &self.syntax_bounds, &self.watched)?;
        let request_prefix = request_prefix(&query.text, query.name.as_deref());
        let compiled = Arc::new(Compiled { query, request_prefix });
        if keep {
            self.compiled.insert(key, compiled.clone());
        }
        Ok(compiled)
    }

    /// A field of the query that a caller on this plan may not select.
    pub fn forbidden_field<'a>(&'a self, query: &'a Query, plan: Option<&str>) -> Option<&'a Coordinate> {
        let mut guards = query.touched.iter().map(|index| &self.guards[*index]);
        query.closed_field.as_ref().or_else(|| Some(&guards.find(|guard| guard.stops(plan))?.field))
    }

    /// Whether the query is introspection, and the upstream's answer would show fields that this plan cannot use.
    pub fn answers_locally(&self, query: &Query, plan: Option<&str>) -> bool {
        if !query.introspects {
            return false;
        }
        let has_mutations = self.pricing.schema().inner().root_operation(OperationType::Mutation).is_some();
        let hides_mutations = has_mutations && !self.bounds.of(plan).mutations;
        hides_mutations || self.watched.has_closed_fields() || self.guards.iter().any(|guard| guard.stops(plan))
    }

    /// The GraphQL reply to an introspection query, showing only what is open to this plan. `variables` is a JSON
    /// object. For a large schema this takes long enough to keep off a thread that serves calls.
    pub fn introspect(&self, query: &Query, plan: Option<&str>, variables: &str) -> Bytes {
        let key = digest(&format!("{:?}", (plan, &query.text, variables)));
        if let Some(reply) = self.introspection_replies.get(&key) {
            return reply;
        }
        let reply = self.restricted_schema(plan).introspect(&query.text, variables);
        let reply = Bytes::from(reply.to_string().into_boxed_str().into_boxed_bytes());
        self.introspection_replies.insert(key, reply.clone());
        reply
    }

    fn restricted_schema(&self, plan: Option<&str>) -> Arc<Schema> {
        let key = plan.map(str::to_owned);
        if let Some(schema) = self.restricted_schemas.get(&key) {
            return schema;
        }
        let is_open = |parent: &Name, field: &Name| {
            let is_guarded = self.watched.matches(parent, field).any(|index| self.guards[index].stops(plan));
            !is_guarded && !self.watched.is_closed(parent, field)
        };
        let schema = Arc::new(self.pricing.schema().restricted(self.bounds.of(plan).mutations, is_open));
        self.restricted_schemas.insert(key, schema.clone());
        schema
    }
}
