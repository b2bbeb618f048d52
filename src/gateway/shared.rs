//! What all workers share.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;

use super::bind::QueryCompiler;
use super::cache::ReplyCache;
use super::call::Call;
use super::identify::DatabaseKeys;
use crate::auth::{Directory, KeyUses};
use crate::capacity::FairShare;
use crate::clock::{Clock, HOUR};
use crate::db::Db;
use crate::limit::MemoryStore;
use crate::snapshot::{LimiterHandle, Snapshot};
use crate::telemetry::{AccessLog, Stats, Tallies};

/// Everything here but the snapshot outlasts a reload.
pub struct Gateway {
    snapshot: ArcSwap<Snapshot>,
    pub clock: Clock,
    pub memory: Arc<MemoryStore>,
    pub directory: Directory,
    pub key_uses: KeyUses,
    pub stats: Arc<Stats>,
    pub tallies: Tallies,
    pub access_log: AccessLog,
    /// Whether there is a database to write usage to, and to look for keys in.
    pub has_database: AtomicBool,
    /// Set once the database has answered. Only calls with an `Idempotency-Key` use it.
    pub database: OnceLock<Db>,
    pub is_stopping: AtomicBool,
    /// The places of calls that wait for their turn, within `counters.max_queued`.
    pub(super) queue: FairShare,
    /// The bytes of request and reply bodies, within `max_buffered`.
    pub(super) buffered: FairShare,
    pub(super) replies: ReplyCache,
    pub(super) queries: QueryCompiler,
    next_proxy_warning: AtomicU64,
}

impl Gateway {
    pub fn new(snapshot: Snapshot, stats: Arc<Stats>, clock: Clock, access_log: Box<dyn Write + Send>) -> Arc<Self> {
        Arc::new(Self {
            memory: Arc::new(MemoryStore::new(clock.clone(), snapshot.config().counters.max_keys)),
            directory: Directory::default(),
            key_uses: KeyUses::default(),
            tallies: Tallies::default(),
            access_log: AccessLog::new(access_log),
            has_database: AtomicBool::new(snapshot.database.is_needed()),
            database: OnceLock::new(),
            is_stopping: AtomicBool::new(false),
            queue: FairShare::default(),
            buffered: FairShare::default(),
            replies: ReplyCache::new(snapshot.config().max_cache.0, clock.clone()),
            queries: QueryCompiler::default(),
            next_proxy_warning: AtomicU64::new(0),
            snapshot: ArcSwap::from_pointee(snapshot),
            stats,
            clock,
        })
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.load_full()
    }

    pub(super) fn is_current(&self, snapshot: &Arc<Snapshot>) -> bool {
        Arc::ptr_eq(snapshot, &self.snapshot.load())
    }

    /// Gives the calling thread its own way to the counters.
    pub async fn limiter_handle(&self) -> LimiterHandle {
        LimiterHandle::start(self.memory.clone(), self.clock.clone(), &self.snapshot()).await
    }

    /// Makes new calls use this snapshot. Calls in flight finish on the snapshot that they began with.
    pub fn publish(&self, snapshot: Snapshot) {
        self.memory.set_max_keys(snapshot.config().counters.max_keys);
        self.replies.set_capacity(snapshot.config().max_cache.0);
        self.has_database.fetch_or(snapshot.database.is_needed(), Relaxed);
        self.snapshot.store(Arc::new(snapshot));
    }

    pub fn sweep_reply_cache(&self) {
        self.replies.sweep();
    }

    /// How many calls wait for their turn under a limit's `wait`.
    pub fn queued_calls(&self) -> usize {
        self.queue.in_use()
    }

    /// How much of `max_buffered` is in use.
    pub fn buffered_bytes(&self) -> usize {
        self.buffered.in_use()
    }

    /// How many calls wait for an identical call to fill the cache.
    pub fn calls_waiting_for_cache(&self) -> usize {
        self.replies.waiting_calls()
    }

    pub(super) fn database_keys(&self) -> DatabaseKeys<'_> {
        DatabaseKeys { directory: &self.directory, uses: &self.key_uses, is_expected: self.has_database.load(Relaxed) }
    }

    /// Warns, at most once an hour, that a forwarding header came from a peer that is not a trusted proxy.
    pub(super) fn warn_of_untrusted_proxy(&self, call: &Call) {
        let now = self.clock.steady();
        let postpone = |due| (due <= now).then_some(now + HOUR);
        if self.next_proxy_warning.fetch_update(Relaxed, Relaxed, postpone).is_ok() {
            let header = &call.snapshot.config().client_ip_header.written;
            tracing::warn!(
                "{header} from {} was not used, so all calls through it count as one client's; if that is your load \
                 balancer, list it in `trusted_proxies` and have it send an address there",
                call.peer.address
            );
        }
    }
}
