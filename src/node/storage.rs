//! A node's dealings with the database: accounts come in, usage goes out, and quotas go both ways.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use tokio::time::timeout;

use super::StartError;
use super::quotas::QuotaSync;
use crate::clock::{SMALL_STEP, Step, micros};
use crate::db::{Db, DbError, Stamp};
use crate::gateway::Gateway;
use crate::snapshot::Snapshot;

/// How long a reload or a step of the clock waits for the quotas that it needs. After that they follow when they can.
const QUOTA_PATIENCE: Duration = Duration::from_secs(2);

pub struct Storage {
    db: OnceLock<Db>,
    /// A bit for each `Job` whose last attempt failed.
    failing: AtomicU8,
    last_error: parking_lot::Mutex<DbError>,
    /// The revision of the accounts in memory, or 0 before they have been loaded.
    revision: Mutex<u64>,
    quotas: QuotaSync,
    last_pruned: parking_lot::Mutex<Instant>,
}

/// One job can fail while the other works: a full disk can still be read.
#[derive(Clone, Copy)]
enum Job {
    Sync = 1,
    Flush = 2,
}

impl Storage {
    /// A file that cannot be opened is a mistake, as is a newer format; a server that does not answer is an outage.
    pub(super) async fn start(gateway: &Gateway) -> Result<Self, StartError> {
        let storage = Self {
            db: OnceLock::new(),
            failing: AtomicU8::new(0),
            last_error: parking_lot::Mutex::new(DbError::not_reached()),
            revision: Mutex::new(0),
            quotas: QuotaSync::new(gateway.clock.now()),
            last_pruned: parking_lot::Mutex::new(Instant::now()),
        };
        if gateway.snapshot().has_own_calendars() {
            gateway.memory.ledger.keep_totals();
        }
        // Where Redis is in use, its clock decides which saved quotas are current, so the node asks it first.
        drop(gateway.limiter_handle().await);
        match (storage.try_sync(gateway).await, &gateway.snapshot().database.file) {
            (Err(DbError::Invalid(cause)), _) => return Err(StartError::WrongDatabase(cause)),
            (Err(error), Some(file)) => return Err(StartError::Database(file.display().to_string(), error)),
            (result, _) => _ = storage.note(Job::Sync, result),
        }
        Ok(storage)
    }

    /// `None` if nothing needs one, or it has not been reached yet.
    pub fn db(&self) -> Option<&Db> {
        self.db.get()
    }

    pub fn reached(&self) -> Result<&Db, DbError> {
        self.db().ok_or_else(DbError::not_reached)
    }

    pub fn is_up(&self) -> bool {
        self.db().is_some() && self.failing.load(Relaxed) == 0
    }

    /// Why the database is not up.
    pub fn problem(&self) -> Option<DbError> {
        (!self.is_up()).then(|| self.last_error.lock().clone())
    }

    /// Brings in what has changed, on this node or another.
    pub async fn sync(&self, gateway: &Gateway) {
        self.note(Job::Sync, self.try_sync(gateway).await);
    }

    async fn try_sync(&self, gateway: &Gateway) -> Result<(), DbError> {
        let mut revision = self.revision.lock().await;
        let snapshot = gateway.snapshot();
        let db = match self.db() {
            Some(db) => db.clone(),
            None if snapshot.database.is_needed() => {
                gateway.has_database.store(true, Relaxed);
                Db::open(&snapshot.database.url).await?
            }
            None => return Ok(()),
        };
        // Quotas come first. No account is known before its counts are, and no batch is written before the resets are.
        self.quotas.sync(&db, gateway).await?;
        let db = self.db.get_or_init(|| db);
        gateway.database.get_or_init(|| db.clone());
        let changes = db.changes_since(*revision).await?;
        let plans: BTreeSet<&String> = changes.accounts.iter().map(|changed| &changed.account.plan).collect();
        for plan in plans.into_iter().filter(|plan| !snapshot.limits.plans.contains_key(*plan)) {
            tracing::error!("accounts in the database are on the plan {plan:?}, which this node lacks; they get 503");
        }
        if !changes.accounts.is_empty() {
            // An account may be moving to another calendar, and the ledger must know which window it is in.
            self.gather(gateway);
        }
        *revision = changes.revision;
        gateway.directory.apply(changes);
        Ok(())
    }

    /// Collects what the workers have counted, even while a write waits for the database.
    pub(super) fn gather(&self, gateway: &Gateway) {
        self.quotas.gather(gateway);
    }

    /// Writes all that has been counted. Returns whether that worked; if not, nothing is lost.
    pub async fn flush(&self, gateway: &Gateway) -> bool {
        match self.db() {
            Some(db) => self.note(Job::Flush, self.quotas.flush(db, gateway).await),
            None => !gateway.has_database.load(Relaxed),
        }
    }

    /// Clears these counters in the database and in every node's memory: in this node's before it returns.
    pub async fn reset(
        &self,
        gateway: &Gateway,
        counters: &[u128],
        (subject, detail): (&str, &str),
        stamp: Stamp<'_>,
    ) -> Result<(), DbError> {
        let db = self.reached()?;
        db.publish_reset(counters, subject, detail, stamp).await?;
        self.quotas.sync(db, gateway).await
    }

    /// Runs before a reload takes effect. If the reload moves counters to Redis, to another algorithm or to another
    /// calendar, they go on from the saved totals, so those must be at hand.
    pub(super) async fn prepare_for(&self, next: &Snapshot, gateway: &Gateway) {
        let ledger = &gateway.memory.ledger;
        if ledger.keeps_totals() {
            self.gather(gateway);
        } else if next.redis.is_some() || next.has_own_calendars() || next.changes_an_algorithm_of(&gateway.snapshot())
        {
            ledger.keep_totals();
            let _ = timeout(QUOTA_PATIENCE, self.sync(gateway)).await;
        }
    }

    /// Follows the system's clock if it has stepped. A correction may return to a period whose counters have been dropped.
    pub async fn follow_clock(&self, gateway: &Gateway) {
        let catch_up = || {
            gateway.clock.catch_up();
            gateway.memory.follow_clock();
        };
        let earlier_time = match gateway.clock.pending_step() {
            Some(Step::Back(size)) => Some(gateway.memory.now().saturating_sub(size)),
            Some(Step::Forward(size)) if size > SMALL_STEP => Some(gateway.memory.now()),
            _ => None,
        };
        if let (Some(then), Some(db)) = (earlier_time, self.db()) {
            let _ = timeout(QUOTA_PATIENCE, self.quotas.reload_around(db, gateway, then, catch_up)).await;
        }
        catch_up();
    }

    pub(super) async fn fold_journal(&self) {
        if let Some(db) = self.db() {
            self.note_chore(db.fold_journal().await);
        }
    }

    /// Deletes old usage and expired quotas.
    pub async fn prune(&self, gateway: &Gateway) {
        let Some(db) = self.db() else { return };
        let elapsed = std::mem::replace(&mut *self.last_pruned.lock(), Instant::now()).elapsed();
        let keep = micros(gateway.snapshot().config().usage.keep.0);
        self.note_chore(match db.retention_time(gateway.clock.now(), micros(elapsed)).await {
            Ok(now) => db.prune(now, keep).await,
            Err(error) => Err(error),
        });
    }

    /// Logs the start and the end of an outage. Returns whether the job worked.
    fn note(&self, job: Job, result: Result<(), DbError>) -> bool {
        let bit = job as u8;
        if let Err(error) = &result {
            *self.last_error.lock() = error.clone();
        }
        match &result {
            Err(error) if self.failing.fetch_or(bit, Relaxed) == 0 => {
                tracing::warn!("{error}; known keys keep working, and usage is held")
            }
            Ok(()) if self.failing.fetch_and(!bit, Relaxed) == bit => tracing::info!("the database is back"),
            _ => {}
        }
        result.is_ok()
    }

    /// For work that can wait for its next turn.
    fn note_chore(&self, result: Result<(), DbError>) {
        if let Some(error) = result.err().filter(|_| self.is_up()) {
            tracing::warn!("{error}; tidying it is put off");
        }
    }
}
