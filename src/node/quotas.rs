//! Usage and lasting quotas on their way out of a node, and other nodes' use of those quotas on its way in.

use std::collections::VecDeque;

use foldhash::HashSet;
use tokio::sync::Mutex;

use crate::clock::Micros;
use crate::db::{Backlog, Batch, Db, DbError, QuotaChanges, QuotaCursor, QuotaRow, Reset};
use crate::gateway::Gateway;
use crate::limit::{CounterKey, Slice};

/// After a long outage, all that was held could not be written within one deadline.
const MOST_ROWS_IN_A_BATCH: usize = 20_000;

/// Locks are taken in the order of these fields.
pub(super) struct QuotaSync {
    /// Names this run of the process. With a batch's sequence number, it lets the database apply a batch once, however
    /// often it is sent.
    run: String,
    started: Micros,
    reader: Mutex<Reader>,
    outbox: Mutex<Outbox>,
    backlog: parking_lot::Mutex<Backlog>,
}

#[derive(Default)]
struct Reader {
    /// `None` until the quotas have been loaded.
    cursor: Option<QuotaCursor>,
    /// Set when the ledger lacks totals that the feed will not bring again.
    must_reload: bool,
    /// Whether the ledger was keeping totals at the last load.
    has_totals: bool,
}

#[derive(Default)]
struct Outbox {
    /// Batches that may or may not have been written. The first has the number `sequence`.
    unconfirmed: VecDeque<Batch>,
    sequence: u64,
}

fn slices(rows: &[QuotaRow]) -> impl Iterator<Item = (CounterKey, Slice)> {
    rows.iter().map(|row| (CounterKey(row.counter), Slice { at: row.at, amount: row.amount, expires: row.expires }))
}

impl QuotaSync {
    pub fn new(started: Micros) -> Self {
        Self {
            run: format!("{:032x}", fastrand::u128(..)),
            started,
            reader: Mutex::default(),
            outbox: Mutex::default(),
            backlog: parking_lot::Mutex::default(),
        }
    }

    /// Moves what the workers have counted to the backlog and the ledger. It needs no database.
    pub fn gather(&self, gateway: &Gateway) {
        let mut backlog = self.backlog.lock();
        let batch = gateway.tallies.take();
        gateway.memory.ledger.add_own(slices(&batch.quotas));
        backlog.add(batch, gateway.memory.now());
    }

    /// Writes all that has been counted. If that fails, nothing is lost.
    pub async fn flush(&self, db: &Db, gateway: &Gateway) -> Result<(), DbError> {
        let mut outbox = self.outbox.lock().await;
        // While this fails, calls stay in the backlog, where they can be merged.
        self.write(&mut outbox, db, gateway).await?;
        self.gather(gateway);
        let batch = self.backlog.lock().take();
        outbox.unconfirmed.extend(batch.split(MOST_ROWS_IN_A_BATCH));
        self.write(&mut outbox, db, gateway).await
    }

    async fn write(&self, outbox: &mut Outbox, db: &Db, gateway: &Gateway) -> Result<(), DbError> {
        while let Some(batch) = outbox.unconfirmed.front() {
            db.write_batch(&self.run, outbox.sequence, batch, gateway.clock.now()).await?;
            outbox.unconfirmed.pop_front();
            outbox.sequence += 1;
        }
        Ok(())
    }

    /// Brings in resets and other nodes' charges. It can be cancelled at any await.
    pub async fn sync(&self, db: &Db, gateway: &Gateway) -> Result<(), DbError> {
        let mut reader = self.reader.lock().await;
        reader.must_reload |= gateway.memory.take_time_stepped();
        reader.must_reload |= gateway.memory.ledger.keeps_totals() && !reader.has_totals;
        if let Some(cursor) = reader.cursor.filter(|_| !reader.must_reload)
            && let Some(changes) = db.quotas_since(cursor, &self.run).await?
        {
            self.apply_resets(&mut reader, &changes, gateway);
            gateway.memory.ledger.add_foreign(slices(&changes.rows));
            return Ok(());
        }
        self.reload(&mut reader, db, gateway, gateway.memory.now(), || {}).await
    }

    /// Loads the quotas that have not expired by `then`, calls `step_clock`, and applies them at once. No call can then
    /// meet a period that has come back without its counts.
    pub async fn reload_around(
        &self,
        db: &Db,
        gateway: &Gateway,
        then: Micros,
        step_clock: impl FnOnce(),
    ) -> Result<(), DbError> {
        self.reload(&mut *self.reader.lock().await, db, gateway, then, step_clock).await
    }

    async fn reload(
        &self,
        reader: &mut Reader,
        db: &Db,
        gateway: &Gateway,
        now: Micros,
        before_applying: impl FnOnce(),
    ) -> Result<(), DbError> {
        // While no batch is being written, no charge is both in the database's totals and in the backlog.
        let _outbox = self.outbox.lock().await;
        let ledger = &gateway.memory.ledger;
        let has_totals = ledger.keeps_totals();
        let mut changes = db.all_quotas(now).await?;
        before_applying();
        self.apply_resets(reader, &changes, gateway);
        self.gather(gateway);
        let backlog = self.backlog.lock();
        changes.rows.extend(backlog.quotas());
        ledger.load(slices(&changes.rows));
        reader.must_reload = false;
        reader.has_totals = has_totals;
        Ok(())
    }

    fn apply_resets(&self, reader: &mut Reader, changes: &QuotaChanges, gateway: &Gateway) {
        let is_new = |reset: &&Reset| match reader.cursor {
            Some(seen) => reset.revision > seen.revision,
            // The node may have been counting since before the database first answered.
            None => reset.at >= self.started,
        };
        let counters: HashSet<u128> = changes.resets.iter().filter(is_new).map(|reset| reset.counter).collect();
        let mut backlog = self.backlog.lock();
        gateway.tallies.forget_quotas(&counters);
        backlog.note_resets(&counters, changes.cursor.revision);
        for counter in counters {
            gateway.memory.forget(CounterKey(counter));
        }
        for reset in &changes.resets {
            gateway.memory.ledger.note_reset(CounterKey(reset.counter), reset.revision);
        }
        reader.cursor = Some(changes.cursor);
    }
}
