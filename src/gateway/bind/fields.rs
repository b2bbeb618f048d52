//! `?fields=`: sends the upstream only the fields that the caller wants.

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::url;
use crate::problem::{Code, Problem};
use crate::snapshot::{FIELDS_PARAMETER, PrunedOperation, Route};

const CACHE_BYTES: u64 = 16 << 20;

/// A route's pruner id, and the sorted names with commas between them.
type Key = (u128, String);

/// The operations that have been pruned, for all routes.
pub(super) struct PrunedOperations {
    cache: Cache<Key, Arc<PrunedOperation>, BySize>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Key, Arc<PrunedOperation>> for BySize {
    fn weight(&self, (_, names): &Key, pruned: &Arc<PrunedOperation>) -> u64 {
        (size_of::<Key>() + names.len() + pruned.weight()) as u64
    }
}

impl Default for PrunedOperations {
    fn default() -> Self {
        Self::with_capacity(CACHE_BYTES)
    }
}

impl PrunedOperations {
    fn with_capacity(bytes: u64) -> Self {
        Self { cache: Cache::with_weighter(1024, bytes, BySize) }
    }

    /// `None` if the route has no `fields`, or if the query string does not use it.
    pub(super) fn for_call(&self, route: &Route, query: &str) -> Result<Option<Arc<PrunedOperation>>, Problem> {
        let Some((reshaping, pruner)) = route.reshaping.as_ref().zip(route.pruner()) else { return Ok(None) };
        let mut pairs = url::parse(query)?;
        pairs.retain(|pair| pair.name() == FIELDS_PARAMETER);
        if pairs.is_empty() {
            return Ok(None);
        }
        let lists = pairs.iter().filter_map(|pair| pair.value.as_deref());
        let mut names: Vec<&str> = lists.flat_map(|list| list.split(',')).map(str::trim).collect();
        names.retain(|name| !name.is_empty());
        names.sort_unstable();
        names.dedup();
        let invalid = |message: &str| Problem::parameter(Code::InvalidParameter, FIELDS_PARAMETER, message);
        if names.is_empty() {
            return Err(invalid("must name at least one field"));
        }
        let key = (pruner.id, names.join(","));
        if let Some(pruned) = self.cache.get(&key) {
            return Ok(Some(pruned));
        }
        let pruned = pruner.prune(route, &reshaping.plan, &names).map_err(|unknown| invalid(&unknown.to_string()))?;
        let pruned = Arc::new(pruned);
        self.cache.insert(key, pruned.clone());
        Ok(Some(pruned))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::Fixture;

    #[test]
    fn one_entry_serves_every_spelling_and_the_cache_is_bounded() {
        let yaml = "routes: { GET /a: { operation: Q, select: item, fields: true } }";
        let fixtures: Vec<_> = (0..40).map(|_| Fixture::new(yaml)).collect();
        let operations = PrunedOperations::with_capacity(4096);
        for fixture in &fixtures {
            let route = fixture.snapshot.endpoints[0].route().unwrap();
            operations.for_call(route, "fields=id,name").unwrap().unwrap();
        }
        assert!(operations.cache.weight() <= 4096 && operations.cache.len() < fixtures.len());

        let operations = PrunedOperations::default();
        let route = fixtures[0].snapshot.endpoints[0].route().unwrap();
        for query in ["fields=id,name", "fields=name%2C+id,id,", "fields[]=name&id=1&fields[]=id"] {
            operations.for_call(route, query).unwrap().unwrap();
        }
        assert_eq!(operations.cache.len(), 1);
    }
}
