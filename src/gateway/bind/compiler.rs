//! Compiles callers' queries without letting one caller's large queries hold up the others, and remembers the texts
//! of automatic persisted queries and the operations that `?fields=` has pruned.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde_json::json;
use tokio::sync::Semaphore;

use super::fields::PrunedOperations;
use crate::graphql::Refusal;
use crate::limit::{Subject, Turnstiles};
use crate::problem::{Code, Problem, field};
use crate::snapshot::{Compiled, Digest, QueryKey, Rules};

/// Up to this length, a query nearly always compiles faster than it could be handed to another thread.
const LONGEST_INLINE: usize = 1024;
/// If a short query takes longer than this, its caller's next queries go to another thread too, for `SLOW_FOR`.
const SLOWEST_INLINE: Duration = Duration::from_millis(1);
const SLOW_FOR: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const REGISTERED_BYTES: u64 = 16 << 20;

pub(in crate::gateway) struct QueryCompiler {
    pub(super) pruned: PrunedOperations,
    registered: Cache<Digest, Arc<str>, ByLength>,
    /// Recent queries hash into 65,536 slots. Each slot stores a fingerprint of the last query that used it.
    recently_seen: Box<[AtomicU32]>,
    slow_callers: Cache<Subject, Instant>,
    /// Each caller has one query compiled at a time, so all callers take turns at the threads.
    callers: Turnstiles<Subject>,
    threads: Semaphore,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<Digest, Arc<str>> for ByLength {
    fn weight(&self, _: &Digest, text: &Arc<str>) -> u64 {
        100 + text.len() as u64
    }
}

impl Default for QueryCompiler {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            pruned: PrunedOperations::default(),
            registered: Cache::with_weighter(4096, REGISTERED_BYTES, ByLength),
            recently_seen: (0..=u16::MAX).map(|_| AtomicU32::new(0)).collect(),
            slow_callers: Cache::new(4096),
            callers: Turnstiles::default(),
            threads: Semaphore::new(cores.div_ceil(2)),
        }
    }
}

impl QueryCompiler {
    pub(super) fn register(&self, digest: Digest, text: &str) {
        self.registered.insert(digest, text.into());
    }

    pub(super) fn registered(&self, digest: &Digest) -> Option<Arc<str>> {
        self.registered.get(digest)
    }

    pub(super) async fn compile(
        &self,
        caller: Subject,
        rules: &Arc<Rules>,
        text: &str,
        key: QueryKey,
    ) -> Result<Arc<Compiled>, Problem> {
        if let Some(compiled) = rules.compiled.get(&key) {
            return Ok(compiled);
        }
        let began = Instant::now();
        let is_slow_caller = self.slow_callers.get(&caller).is_some_and(|until| began < until);
        if text.len() > LONGEST_INLINE || is_slow_caller {
            return Box::pin(self.compile_off_thread(caller, rules.clone(), text, key)).await;
        }
        let is_worth_keeping = self.is_seen_again(&key.0);
        let compiled = rules.compile(text, key, is_worth_keeping);
        if began.elapsed() > SLOWEST_INLINE {
            self.slow_callers.insert(caller, began + SLOW_FOR);
        }
        compiled.map_err(refused)
    }

    /// A short query is kept only when it comes a second time, so that one-off queries push no others out.
    fn is_seen_again(&self, digest: &Digest) -> bool {
        let fingerprint = u32::from_le_bytes([digest[0], digest[1], digest[2], digest[3]]);
        let slot = u16::from_le_bytes([digest[4], digest[5]]);
        self.recently_seen[usize::from(slot)].swap(fingerprint, Relaxed) == fingerprint
    }

    async fn compile_off_thread(
        &self,
        caller: Subject,
        rules: Arc<Rules>,
        text: &str,
        key: QueryKey,
    ) -> Result<Arc<Compiled>, Problem> {
        let text = text.to_owned();
        // An identical query may be compiled while this one waits for its turn.
        let compile = move || rules.compiled.get(&key).map_or_else(|| rules.compile(&text, key, true), Ok);
        self.run_off_thread(caller, compile).await?.map_err(refused)
    }

    /// Runs slow work on another thread, once it is this caller's turn.
    pub async fn run_off_thread<T: Send + 'static>(
        &self,
        caller: Subject,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let busy = || Problem::new(Code::Overloaded, "too many new queries are waiting to be checked");
        let place = self.callers.join(caller);
        let turn = async { (place.front.lock().await, self.threads.acquire().await) };
        let _turn = tokio::time::timeout(LONGEST_WAIT, turn).await.map_err(|_| busy())?;
        tokio::task::spawn_blocking(work).await.map_err(|_| busy())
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
