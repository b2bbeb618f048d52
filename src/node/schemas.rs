//! The schemas that upstreams have given by introspection. The last good one stays while an upstream is down.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::run_blocking;
use crate::config::Files;
use crate::graphql::Schema;
use crate::snapshot::{Backend, Digest, SchemaKey, digest, upstreams};
use crate::upstream::{NoSchema, introspect};

/// The longest that a start or a reload waits for a schema.
const BRIEFLY: Duration = Duration::from_secs(2);
/// How soon to ask again an upstream that has never been reached.
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Schemas(Mutex<HashMap<SchemaKey, Asked>>);

struct Asked {
    at: Instant,
    schema: Option<(Digest, Arc<Schema>)>,
    problem: Option<NoSchema>,
}

impl Schemas {
    pub fn known(&self) -> HashMap<SchemaKey, Arc<Schema>> {
        self.0.lock().iter().filter_map(|(key, asked)| Some((key.clone(), asked.schema.clone()?.1))).collect()
    }

    /// Why the last introspection failed, if it did.
    pub fn problem(&self, backend: &Backend) -> Option<NoSchema> {
        self.0.lock().get(backend.schema_key.as_ref()?)?.problem.clone()
    }

    /// Asks every upstream, for as long as its timeout allows. Returns whether any schema changed.
    pub async fn fetch_all(&self, files: &Files) -> bool {
        self.fetch_each(upstreams(files).iter(), Duration::MAX).await
    }

    /// Forgets upstreams that the files no longer name, or that have moved.
    pub(super) fn keep_only(&self, backends: &[Arc<Backend>]) {
        self.0.lock().retain(|key, _| backends.iter().any(|backend| backend.schema_key.as_ref() == Some(key)));
    }

    pub(super) async fn fetch_briefly(&self, files: &Files, again: bool) -> bool {
        let is_wanted = |key: &SchemaKey| again || !self.0.lock().contains_key(key);
        self.fetch_each(upstreams(files).iter().filter(|backend| backend.schema_key.iter().any(is_wanted)), BRIEFLY)
            .await
    }

    pub(super) async fn fetch_due(&self, backends: &[Arc<Backend>]) -> bool {
        let is_due = |backend: &&Arc<Backend>| {
            backend.schema_key.as_ref().is_some_and(|key| {
                self.0.lock().get(key).is_none_or(|asked| {
                    let is_awaited = asked.schema.is_none() && matches!(asked.problem, Some(NoSchema::Unreachable(_)));
                    asked.at.elapsed()
                        >= if is_awaited { RETRY.min(backend.schema_refresh) } else { backend.schema_refresh }
                })
            })
        };
        self.fetch_each(backends.iter().filter(is_due), Duration::MAX).await
    }

    async fn fetch_each(&self, backends: impl Iterator<Item = &Arc<Backend>>, patience: Duration) -> bool {
        join_all(backends.map(|backend| self.fetch(backend, patience))).await.contains(&true)
    }

    async fn fetch(&self, backend: &Backend, patience: Duration) -> bool {
        let Some(key) = &backend.schema_key else { return false };
        let known = self.0.lock().get(key).and_then(|asked| Some(asked.schema.as_ref()?.0));
        let answer = timeout(patience, introspect(&backend.upstream)).await;
        let parsed = match answer.unwrap_or_else(|_| Err(NoSchema::Unreachable("no reply in time".into()))) {
            Ok(json) => run_blocking(move || parse_if_new(&json, known)).await,
            Err(problem) => Err(problem),
        };
        let mut all = self.0.lock();
        let asked = all.entry(key.clone()).or_insert(Asked { at: Instant::now(), schema: None, problem: None });
        let (name, problem) = (&backend.upstream.name, parsed.as_ref().err().cloned());
        if let Some(problem) = problem.as_ref().filter(|_| asked.problem.is_none()) {
            let then = if known.is_some() { "its last one stays in use" } else { "calls that need a price get 503" };
            tracing::warn!("no schema from upstream `{name}`, so {then}: {problem}");
        }
        (asked.at, asked.problem) = (Instant::now(), problem);
        let Ok(Some(schema)) = parsed else { return false };
        tracing::info!(
            "{} the schema of upstream `{name}`",
            if known.is_some() { "found a change in" } else { "read" }
        );
        asked.schema = Some(schema);
        true
    }
}

fn parse_if_new(json: &str, known: Option<Digest>) -> Result<Option<(Digest, Arc<Schema>)>, NoSchema> {
    let digest = digest(json);
    if known == Some(digest) {
        return Ok(None);
    }
    let schema = Schema::parse(json, Path::new("introspection")).map_err(NoSchema::Refused)?;
    Ok(Some((digest, Arc::new(schema))))
}
