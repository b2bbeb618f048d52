//! Compiles callers' queries without letting one caller's large ones hold up the rest, and remembers the texts of
//! automatic persisted queries.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::clock::{Micros, SECOND};
use crate::gateway::call::Call;
use crate::gateway::problem::{Code, Problem, field};
use crate::graphql::Refusal;
use crate::limit::{Subject, Turnstiles};
use crate::snapshot::{Compiled, Digest, QueryKey, Rules};

/// Up to this length a query nearly always compiles faster than it could be handed to another thread.
const LONGEST_INLINE: usize = 1024;
/// A caller whose short query takes longer than this has its next ones compiled aside as well, for `SLOW_FOR`.
const SLOWEST_INLINE: Duration = Duration::from_millis(1);
const SLOW_FOR: Micros = 5 * SECOND;
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const REGISTERED_BYTES: u64 = 16 << 20;

pub(in crate::gateway) struct QueryDesk {
    registered: Cache<Digest, Arc<str>, ByLength>,
    /// The start of the digest of a recent query, at a place that its next two bytes choose.
    seen: Box<[AtomicU32]>,
    slow_until: Cache<Subject, Micros>,
    /// Each caller has one query compiled at a time, so all callers take turns at the threads.
    callers: Turnstiles<Subject>,
    threads: Arc<Semaphore>,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<Digest, Arc<str>> for ByLength {
    fn weight(&self, _: &Digest, text: &Arc<str>) -> u64 {
        100 + text.len() as u64
    }
}

impl Default for QueryDesk {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            registered: Cache::with_weighter(4096, REGISTERED_BYTES, ByLength),
            seen: (0..=u16::MAX).map(|_| AtomicU32::new(0)).collect(),
            slow_until: Cache::new(4096),
            callers: Turnstiles::default(),
            threads: Arc::new(Semaphore::new(cores.div_ceil(2))),
        }
    }
}

impl QueryDesk {
    pub(super) fn register(&self, digest: Digest, text: &str) {
        self.registered.insert(digest, text.into());
    }

    pub(super) fn registered(&self, digest: &Digest) -> Option<Arc<str>> {
        self.registered.get(digest)
    }

    pub(super) async fn compile(
        &self,
        call: &Call<'_>,
        rules: &Arc<Rules>,
        text: &str,
        key: QueryKey,
    ) -> Result<Arc<Compiled>, Problem> {
        if let Some(compiled) = rules.compiled.get(&key) {
            return Ok(compiled);
        }
        let caller = call.subject();
        if text.len() > LONGEST_INLINE || self.slow_until.get(&caller).is_some_and(|until| call.started < until) {
            return Box::pin(self.compile_aside(caller, rules.clone(), text, key)).await;
        }
        let (began, keep) = (Instant::now(), self.is_seen_again(&key.0));
        let compiled = rules.compile(text, key, keep);
        if began.elapsed() > SLOWEST_INLINE {
            self.slow_until.insert(caller, call.started + SLOW_FOR);
        }
        compiled.map_err(refused)
    }

    /// A short query is kept only when it comes a second time, so those that never do push no others out.
    fn is_seen_again(&self, digest: &Digest) -> bool {
        let mark = u32::from_le_bytes([digest[0], digest[1], digest[2], digest[3]]);
        self.seen[usize::from(u16::from_le_bytes([digest[4], digest[5]]))].swap(mark, Relaxed) == mark
    }

    async fn compile_aside(
        &self,
        caller: Subject,
        rules: Arc<Rules>,
        text: &str,
        key: QueryKey,
    ) -> Result<Arc<Compiled>, Problem> {
        let busy = || Problem::new(Code::Overloaded, "too many new queries are waiting to be checked");
        let place = self.callers.join(caller);
        let turn = async { (place.front.lock().await, self.threads.clone().acquire_owned().await) };
        let (_front, thread) = tokio::time::timeout(LONGEST_WAIT, turn).await.map_err(|_| busy())?;
        if let Some(compiled) = rules.compiled.get(&key) {
            return Ok(compiled);
        }
        let text = text.to_owned();
        // The permit goes with the work, which does not stop if the caller hangs up.
        let compiled = tokio::task::spawn_blocking(move || (rules.compile(&text, key, true), thread).0).await;
        compiled.map_err(|_| busy())?.map_err(refused)
    }
}

fn refused(Refusal { code, errors }: Refusal) -> Problem {
    let mut problem = Problem::new(Code::BadRequest, "the query was refused");
    problem.code = code.into();
    problem.errors.extend(errors.into_iter().map(|(message, position)| {
        let locations = position.map(|(line, column)| field("locations", json!([{ "line": line, "column": column }])));
        [field("message", message)].into_iter().chain(locations).collect()
    }));
    problem
}
