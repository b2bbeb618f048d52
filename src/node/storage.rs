//! A node's dealings with the database: accounts come in, and usage and quotas go out.

use std::collections::{BTreeSet, VecDeque};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use tokio::sync::Mutex;

use super::StartError;
use crate::clock::micros;
use crate::db::{Batch, Db, DbError, QuotaRow, Stamp};
use crate::gateway::Gateway;
use crate::limit::{CounterKey, History, RedisStore};

/// After a long outage, all that was held could not be written within one deadline.
const MOST_ROWS_IN_A_BATCH: usize = 20_000;

#[derive(Default)]
pub struct Storage {
    db: OnceLock<Db>,
    /// A bit for each `Job` whose last attempt failed.
    failing: AtomicU8,
    /// `None` until accounts and quotas have been loaded.
    revision: Mutex<Option<u64>>,
    outbox: Mutex<Outbox>,
}

/// One can fail while the others work: a full disk can still be read.
#[derive(Clone, Copy)]
enum Job {
    Sync = 1,
    Flush = 2,
    Restore = 4,
}

struct Outbox {
    /// With `sequence`, this lets the database apply a batch once, however often it is sent.
    run: String,
    sequence: u64,
    /// The first has the number `sequence`.
    unconfirmed: VecDeque<Batch>,
    /// The tallies hold no call from before a reset up to this revision.
    revision: u64,
}

impl Default for Outbox {
    fn default() -> Self {
        Self { run: format!("{:032x}", fastrand::u128(..)), sequence: 0, unconfirmed: VecDeque::new(), revision: 0 }
    }
}

impl Outbox {
    async fn write(&mut self, db: &Db, gateway: &Gateway) -> Result<(), DbError> {
        while let Some(batch) = self.unconfirmed.front() {
            db.write_batch(&self.run, self.sequence, batch, gateway.clock.now()).await?;
            self.unconfirmed.pop_front();
            self.sequence += 1;
        }
        Ok(())
    }
}

impl Storage {
    /// A file that cannot be opened is a mistake, as is a newer format; a server that does not answer is an outage.
    pub(super) async fn start(gateway: &Gateway) -> Result<Self, StartError> {
        let storage = Self::default();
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

    /// Brings in what has changed, on this node or another.
    pub async fn sync(&self, gateway: &Gateway) {
        self.note(Job::Sync, self.try_sync(gateway).await);
    }

    async fn try_sync(&self, gateway: &Gateway) -> Result<(), DbError> {
        let (mut revision, snapshot) = (self.revision.lock().await, gateway.snapshot());
        let db = match self.db() {
            Some(db) => db.clone(),
            None if snapshot.database.is_needed() => {
                gateway.has_database.store(true, Relaxed);
                Db::open(&snapshot.database.url).await?
            }
            None => return Ok(()),
        };
        let changes = db.changes_since(revision.unwrap_or(0)).await?;
        if changes.complete || !changes.resets.is_empty() {
            let mut outbox = self.outbox.lock().await;
            gateway.tallies.forget_quotas(&changes.resets);
            gateway.memory.forget(changes.resets.iter().copied().map(CounterKey));
            outbox.revision = changes.revision;
        }
        // Not sooner, or a batch could be written before the outbox has a revision.
        let db = self.db.get_or_init(|| db);
        gateway.database.get_or_init(|| db.clone());
        if revision.is_none() {
            gateway.memory.restore(self.histories(db, gateway).await?);
        }
        let plans = changes.accounts.iter().map(|changed| &changed.account.plan);
        for plan in BTreeSet::from_iter(plans.filter(|plan| !snapshot.limits.plans.contains_key(*plan))) {
            tracing::error!("accounts in the database are on the plan {plan:?}, which this node lacks; they get 503");
        }
        // Last, so that changes are fetched again if this future is dropped before it has applied them.
        *revision = Some(changes.revision);
        gateway.directory.apply(changes);
        Ok(())
    }

    /// Writes all that has been counted. Returns whether that worked; if not, nothing is lost.
    pub async fn flush(&self, gateway: &Gateway) -> bool {
        match self.db() {
            Some(db) => self.note(Job::Flush, self.try_flush(db, gateway).await).is_some(),
            None => !gateway.has_database.load(Relaxed),
        }
    }

    async fn try_flush(&self, db: &Db, gateway: &Gateway) -> Result<(), DbError> {
        let mut outbox = self.outbox.lock().await;
        // While this fails, calls stay in the tallies, where they add up and take less room.
        outbox.write(db, gateway).await?;
        let batch = Batch { revision: outbox.revision, ..gateway.tallies.take() };
        outbox.unconfirmed.extend(batch.split(MOST_ROWS_IN_A_BATCH));
        outbox.write(db, gateway).await
    }

    /// Clears these counters in the database and in every node's memory: in this node's before it returns.
    pub async fn reset(
        &self,
        gateway: &Gateway,
        counters: &[u128],
        (subject, detail): (&str, &str),
        stamp: Stamp<'_>,
    ) -> Result<(), DbError> {
        self.reached()?.publish_reset(counters, subject, detail, stamp).await?;
        self.sync(gateway).await;
        Ok(())
    }

    /// Returns whether Redis, or else memory, now has every saved quota.
    pub(super) async fn restore_to(&self, redis: Option<&RedisStore>, gateway: &Gateway) -> bool {
        let Some(db) = self.db().filter(|_| redis.is_none_or(RedisStore::is_up)) else {
            // It is not the database that this waits for.
            self.note(Job::Restore, Ok(()));
            return false;
        };
        let Some(histories) = self.note(Job::Restore, self.histories(db, gateway).await) else { return false };
        match redis {
            Some(redis) => return redis.restore(&histories, gateway.clock.now()).await,
            None => gateway.memory.restore(histories),
        }
        true
    }

    async fn histories(&self, db: &Db, gateway: &Gateway) -> Result<Vec<History>, DbError> {
        self.try_flush(db, gateway).await?;
        let history = |rows: &[QuotaRow]| History {
            key: CounterKey(rows[0].counter),
            amounts: rows.iter().map(|row| (row.at, row.amount)).collect(),
            expires: rows.iter().map(|row| row.expires).max().unwrap_or(0),
        };
        Ok(db
            .load_quotas(gateway.clock.now())
            .await?
            .chunk_by(|one, next| one.counter == next.counter)
            .map(history)
            .collect())
    }

    pub(super) async fn fold_journal(&self) {
        if let Some(db) = self.db() {
            self.note_chore(db.fold_journal().await);
        }
    }

    pub(super) async fn prune(&self, gateway: &Gateway) {
        if let Some(db) = self.db() {
            self.note_chore(db.prune(gateway.clock.now(), micros(gateway.snapshot().config().usage.keep.0)).await);
        }
    }

    /// Logs the start and the end of an outage.
    fn note<T>(&self, job: Job, result: Result<T, DbError>) -> Option<T> {
        let bit = job as u8;
        match &result {
            Err(error) if self.failing.fetch_or(bit, Relaxed) == 0 => {
                tracing::warn!("{error}; known keys keep working, and usage is held")
            }
            Ok(_) if self.failing.fetch_and(!bit, Relaxed) == bit => tracing::info!("the database is back"),
            _ => {}
        }
        result.ok()
    }

    /// For work that can wait for its next turn.
    fn note_chore(&self, result: Result<(), DbError>) {
        if let Some(error) = result.err().filter(|_| self.is_up()) {
            tracing::warn!("{error}; tidying it is put off");
        }
    }
}
