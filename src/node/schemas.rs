//! The schemas that upstreams have given by introspection. The last good one stays while an upstream is down.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::run_blocking;
use crate::clock::Clock;
use crate::config::Files;
use crate::graphql::Schema;
use crate::snapshot::{Backend, Digest, SchemaKey, digest, upstreams};
use crate::upstream::{NoSchema, introspect};

/// The longest that a start or a reload waits for a schema.
const BRIEFLY: Duration = Duration::from_secs(2);
/// How soon to ask again an upstream that has never been reached.
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Schemas(Mutex<HashMap<SchemaKey, Introspection>>);

/// What is known from asking one upstream.
struct Introspection {
    asked_at: Instant,
    /// The last good schema, with the digest of its text.
    schema: Option<(Digest, Arc<Schema>)>,
    /// Why the last attempt failed, if it did.
    problem: Option<NoSchema>,
}

impl Introspection {
    fn is_due(&self, refresh: Duration) -> bool {
        let was_never_reached = self.schema.is_none() && matches!(self.problem, Some(NoSchema::Unreachable(_)));
        let pause = if was_never_reached { RETRY.min(refresh) } else { refresh };
        self.asked_at.elapsed() >= pause
    }
}

/// Each `fetch` method returns whether any schema changed.
impl Schemas {
    pub fn known(&self) -> HashMap<SchemaKey, Arc<Schema>> {
        self.0.lock().iter().filter_map(|(key, known)| Some((key.clone(), known.schema.clone()?.1))).collect()
    }

    /// Why the last introspection failed, if it did.
    pub fn problem(&self, backend: &Backend) -> Option<NoSchema> {
        self.0.lock().get(backend.schema_key.as_ref()?)?.problem.clone()
    }

    /// Forgets upstreams that the files no longer name, or that have moved.
    pub(super) fn keep_only(&self, backends: &[Arc<Backend>]) {
        self.0.lock().retain(|key, _| backends.iter().any(|backend| backend.schema_key.as_ref() == Some(key)));
    }

    /// Asks every upstream, for as long as its timeout allows.
    pub async fn fetch_all(&self, files: &Files) -> bool {
        self.fetch_each(upstreams(files).iter(), Duration::MAX).await
    }

    /// Briefly asks the upstreams that have never been asked.
    pub(super) async fn fetch_new(&self, files: &Files) -> bool {
        let is_new = |backend: &&Arc<Backend>| backend.schema_key.iter().any(|key| !self.0.lock().contains_key(key));
        self.fetch_each(upstreams(files).iter().filter(is_new), BRIEFLY).await
    }

    /// Briefly asks every upstream.
    pub(super) async fn fetch_again(&self, files: &Files) -> bool {
        self.fetch_each(upstreams(files).iter(), BRIEFLY).await
    }

    /// Asks the upstreams whose `schema_refresh` has passed.
    pub(super) async fn fetch_due(&self, backends: &[Arc<Backend>]) -> bool {
        let is_due = |backend: &&Arc<Backend>| {
            let Some(key) = &backend.schema_key else { return false };
            self.0.lock().get(key).is_none_or(|known| known.is_due(backend.schema_refresh))
        };
        self.fetch_each(backends.iter().filter(is_due), Duration::MAX).await
    }

    async fn fetch_each(&self, backends: impl Iterator<Item = &Arc<Backend>>, longest_wait: Duration) -> bool {
        join_all(backends.map(|backend| self.fetch(backend, longest_wait))).await.contains(&true)
    }

    async fn fetch(&self, backend: &Backend, longest_wait: Duration) -> bool {
        let Some(key) = &backend.schema_key else { return false };
        let old_digest = self.0.lock().get(key).and_then(|known| Some(known.schema.as_ref()?.0));
        // The upstream judges a token by the real time, whatever clock this node runs on.
        let upstream = backend.for_introspection(Clock::system().now());
        let parsed = match timeout(longest_wait, introspect(&upstream)).await {
            Ok(Ok(json)) => run_blocking(move || parse_if_new(&json, old_digest)).await,
            Ok(Err(problem)) => Err(problem),
            Err(_) => Err(NoSchema::Unreachable("no reply in time".into())),
        };
        let name = &backend.upstream.name;
        let mut all = self.0.lock();
        let known =
            all.entry(key.clone()).or_insert(Introspection { asked_at: Instant::now(), schema: None, problem: None });
        known.asked_at = Instant::now();
        let was_failing = known.problem.take().is_some();
        match parsed {
            Ok(None) => false,
            Ok(Some(schema)) => {
                let event = if old_digest.is_some() { "found a change in" } else { "read" };
                tracing::info!("{event} the schema of upstream `{name}`");
                known.schema = Some(schema);
                true
            }
            Err(problem) => {
                if !was_failing {
                    let result = if old_digest.is_some() {
                        "its last one stays in use"
                    } else {
                        "calls that need a price get 503"
                    };
                    tracing::warn!("no schema from upstream `{name}`, so {result}: {problem}");
                }
                known.problem = Some(problem);
                false
            }
        }
    }
}

fn parse_if_new(json: &str, old_digest: Option<Digest>) -> Result<Option<(Digest, Arc<Schema>)>, NoSchema> {
    let digest = digest(json);
    if old_digest == Some(digest) {
        return Ok(None);
    }
    let schema =
        Schema::parse(json, Path::new("introspection")).map_err(|error| NoSchema::Refused(error.to_string()))?;
    Ok(Some((digest, Arc::new(schema))))
}
