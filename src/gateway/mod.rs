//! The request path, a file for each stage. `pipeline.rs` shows the whole of it.

mod admit;
mod bind;
mod body;
mod built_in;
mod cache;
mod call;
mod cors;
mod forward;
mod identify;
mod json;
mod pipeline;
mod price;
mod problem;
mod rate_headers;
mod record;
mod reply;
mod scratch;
mod settle;
mod worker;

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use arc_swap::ArcSwap;

use self::bind::QueryDesk;
use self::cache::ReplyCache;
pub use self::pipeline::handle;
pub use self::worker::Worker;
use crate::auth::Directory;
use crate::clock::Clock;
use crate::limit::MemoryStore;
use crate::snapshot::{LimiterHandle, Snapshot};
use crate::telemetry::{AccessLog, Stats, Tallies};

/// What all workers share. All but the snapshot outlasts a reload.
pub struct Gateway {
    snapshot: ArcSwap<Snapshot>,
    pub clock: Clock,
    pub memory: Arc<MemoryStore>,
    pub directory: Directory,
    pub stats: Arc<Stats>,
    pub tallies: Tallies,
    pub access_log: AccessLog,
    /// Whether there is a database to write usage to, and to look for keys in.
    pub has_database: AtomicBool,
    pub is_stopping: AtomicBool,
    /// Calls that are waiting for their turn.
    pub queued: AtomicUsize,
    replies: ReplyCache,
    queries: QueryDesk,
    next_proxy_warning: AtomicU64,
}

impl Gateway {
    pub fn new(snapshot: Snapshot, stats: Arc<Stats>, clock: Clock, access_log: Box<dyn Write + Send>) -> Arc<Self> {
        Arc::new(Self {
            memory: Arc::new(MemoryStore::new(clock.clone(), snapshot.config().counters.max_keys)),
            directory: Directory::default(),
            tallies: Tallies::default(),
            access_log: AccessLog::new(access_log),
            has_database: AtomicBool::new(snapshot.database.is_needed()),
            is_stopping: AtomicBool::new(false),
            queued: AtomicUsize::new(0),
            replies: ReplyCache::new(snapshot.config().max_cache.0),
            queries: QueryDesk::default(),
            next_proxy_warning: AtomicU64::new(0),
            snapshot: ArcSwap::from_pointee(snapshot),
            stats,
            clock,
        })
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.load_full()
    }

    /// Gives the calling thread its own way to the counters.
    pub async fn limiter_handle(&self) -> LimiterHandle {
        LimiterHandle::start(self.memory.clone(), self.clock.clone(), &self.snapshot()).await
    }

    /// Calls in flight finish on the snapshot that they began with.
    pub fn publish(&self, snapshot: Snapshot) {
        self.memory.set_max_keys(snapshot.config().counters.max_keys);
        self.replies.start_over(snapshot.config().max_cache.0);
        self.has_database.fetch_or(snapshot.database.is_needed(), Relaxed);
        self.snapshot.store(Arc::new(snapshot));
    }
}
