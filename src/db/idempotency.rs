//! The records that let a mutation run only once for each `Idempotency-Key`, across nodes and restarts.
//!
//! A record that expired early would let a retry run the mutation again, so no node's time of day is trusted. Deadlines
//! are on a clock in the database, which nodes advance by the time that they measure while they run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Db;
use super::error::{DbError, Result};
use super::sql::{Columns, sql};
use crate::clock::{Micros, SECOND};

/// How far a node advances the clock at once. The clock can lag by this much when a record is written, so every
/// deadline is set this much later.
pub const RECORD_CLOCK_STEP: Micros = SECOND;
/// Keeps each deletion short, because it holds SQLite's one write lock.
const MOST_DELETED_AT_ONCE: u64 = 5000;
const WRITE_RETRIES: usize = 30;
const WRITE_RETRY_PAUSE: Duration = Duration::from_secs(1);

/// One attempt to use a key.
#[derive(Clone, Copy, Debug)]
pub struct KeyAttempt {
    /// Identifies the caller, the route and the key.
    pub id: [u8; 32],
    /// Identifies the request's payload.
    pub fingerprint: [u8; 32],
    /// A random number, by which the attempt knows its own record.
    pub token: u128,
    /// How long the call can take.
    pub timeout: Micros,
    /// How long the record is kept after the call has ended.
    pub keep: Micros,
}

/// What an earlier attempt with the same key left behind.
#[derive(Clone, Debug, PartialEq)]
pub enum KeyRecord {
    OtherPayload,
    InFlight,
    /// The earlier call was sent, or may have been, and no reply was stored in time.
    OutcomeUnknown,
    Answered(StoredReply),
}

/// Stored in postcard's format, so the fields must stay as they are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredReply {
    pub status: u16,
    pub content_type: String,
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
}

/// How a call that claimed a key ended.
#[derive(Clone, Debug)]
pub enum AttemptEnd {
    NotSent,
    NoAnswer,
    Answered(StoredReply),
}

impl Db {
    /// Claims the key for this attempt and returns `None`, or else returns the record that already holds the key.
    pub async fn claim_key(&self, attempt: &KeyAttempt) -> Result<Option<KeyRecord>> {
        let answer_within = attempt.timeout.saturating_add(RECORD_CLOCK_STEP);
        let keep_for = answer_within.saturating_add(attempt.keep);
        let insert = sql(
            // Without a WHERE, SQLite would read ON as the start of a join.
            "INSERT INTO idempotency_records (id, fingerprint, attempt, answer_by, expires_at)
             SELECT $1, $2, $3, elapsed + $4, elapsed + $5 FROM idempotency_clock WHERE TRUE
             ON CONFLICT (id) DO NOTHING",
            &[&hex::encode(attempt.id), &hex::encode(attempt.fingerprint), &attempt.token, &answer_within, &keep_for],
        );
        let inserted = self.connect_for_call().await?.execute(insert).await;
        // A write that fails may still have been committed, and this call will not be sent.
        if inserted.inspect_err(|_| self.retry_in_background(*attempt, AttemptEnd::NotSent))? == 1 {
            return Ok(None);
        }
        // If the record went between the two statements, the caller's next retry will find the key free.
        Ok(Some(self.key_record(attempt).await?.unwrap_or(KeyRecord::InFlight)))
    }

    pub async fn key_record(&self, attempt: &KeyAttempt) -> Result<Option<KeyRecord>> {
        let select = sql(
            "SELECT fingerprint, answer_by, elapsed, reply FROM idempotency_records, idempotency_clock WHERE id = $1",
            &[&hex::encode(attempt.id)],
        );
        let found = self.connect_for_call().await?.rows(select, read_record).await?.pop();
        Ok(found.map(
            |(fingerprint, record)| if fingerprint == attempt.fingerprint { record } else { KeyRecord::OtherPayload },
        ))
    }

    /// Records how a claimed call ended, unless the attempt does not hold the key. If the database does not answer,
    /// this goes on trying in the background for a while. A record that is never ended reads as an unknown outcome.
    pub async fn end_attempt(&self, attempt: &KeyAttempt, end: AttemptEnd) -> Result<()> {
        let written = self.write_end(attempt, &end).await;
        written.inspect_err(|_| self.retry_in_background(*attempt, end))
    }

    fn retry_in_background(&self, attempt: KeyAttempt, end: AttemptEnd) {
        let db = self.clone();
        tokio::spawn(async move {
            for _ in 0..WRITE_RETRIES {
                tokio::time::sleep(WRITE_RETRY_PAUSE).await;
                if db.write_end(&attempt, &end).await.is_ok() {
                    return;
                }
            }
            tracing::warn!("the end of a call with an Idempotency-Key was not saved, so its outcome stays unknown");
        });
    }

    async fn write_end(&self, attempt: &KeyAttempt, end: &AttemptEnd) -> Result<()> {
        // The connection comes first, so that calls that queue for one do not each hold another copy of their reply.
        let mut connection = self.connect_for_call().await?;
        let id = hex::encode(attempt.id);
        let keep_for = attempt.keep.saturating_add(RECORD_CLOCK_STEP);
        // A claim must outlast a power cut, but an end need not: without it, repeats are told that the outcome is
        // unknown. Waiting for the disk only once halves the time that a key adds to a call.
        let on_own_record =
            |change: &str| self.engine.without_waiting_for_disk(&format!("{change} WHERE id = $1 AND attempt = $2"));
        let statement = match end {
            AttemptEnd::NotSent => sql(on_own_record("DELETE FROM idempotency_records"), &[&id, &attempt.token]),
            AttemptEnd::NoAnswer => {
                sql(on_own_record("UPDATE idempotency_records SET answer_by = 0"), &[&id, &attempt.token])
            }
            AttemptEnd::Answered(reply) => {
                let store = "UPDATE idempotency_records SET expires_at = (SELECT elapsed FROM idempotency_clock) + $3, reply = $4";
                let reply = postcard::to_allocvec(reply).map_err(DbError::unavailable)?;
                sql(on_own_record(store), &[&id, &attempt.token, &keep_for]).bind(reply)
            }
        };
        connection.execute(statement).await?;
        Ok(())
    }

    /// Reads the records' clock. Returns `None` if there is no record, so that an idle node writes nothing.
    pub async fn idempotency_clock(&self) -> Result<Option<Micros>> {
        let select = sql("SELECT elapsed FROM idempotency_clock WHERE EXISTS (SELECT 1 FROM idempotency_records)", &[]);
        Ok(self.connect().await?.rows(select, Columns::number).await?.pop())
    }

    /// Moves the records' clock to `step` after an earlier `reading`, and deletes the records that have expired. The
    /// clock stays if another node has moved it further, so it runs no faster with more nodes.
    pub async fn age_idempotency_records(&self, reading: Micros, step: Micros) -> Result<()> {
        let elapsed = reading.saturating_add(step);
        let advance = sql("UPDATE idempotency_clock SET elapsed = $1 WHERE elapsed < $1", &[&elapsed]);
        // The outer test spares a key that was claimed again after the inner one chose it.
        let delete = sql(
            "DELETE FROM idempotency_records WHERE expires_at <= (SELECT elapsed FROM idempotency_clock) AND id IN (
                 SELECT id FROM idempotency_records WHERE expires_at <= (SELECT elapsed FROM idempotency_clock) LIMIT $1)",
            &[&MOST_DELETED_AT_ONCE],
        );
        let mut transaction = self.begin_write().await?;
        transaction.execute(advance).await?;
        transaction.execute(delete).await?;
        transaction.commit().await
    }
}

/// Reads a record with the fingerprint of the request that made it.
fn read_record(row: &mut Columns) -> Result<([u8; 32], KeyRecord)> {
    let fingerprint = row.hex()?;
    let answer_by = row.number()?;
    let now = row.number()?;
    let record = match row.get::<Option<Vec<u8>>>()? {
        Some(reply) => KeyRecord::Answered(postcard::from_bytes(&reply).map_err(DbError::unavailable)?),
        None if now < answer_by => KeyRecord::InFlight,
        None => KeyRecord::OutcomeUnknown,
    };
    Ok((fingerprint, record))
}
