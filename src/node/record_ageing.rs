//! Advances the clock by which idempotency records expire.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::Node;
use crate::db::{Db, DbError, RECORD_CLOCK_STEP};

const STEP: Duration = Duration::from_micros(RECORD_CLOCK_STEP);

/// Runs for as long as the node does.
pub(super) async fn age_idempotency_records(node: Arc<Node>) {
    loop {
        let Some(db) = node.storage.db() else {
            sleep(STEP).await;
            continue;
        };
        if let Err(error) = step(db).await {
            tracing::debug!("idempotency records were not aged, so they are kept a little longer: {error}");
            sleep(STEP).await;
        }
    }
}

/// Reads the clock, waits, and moves the clock on by the wait. So it can run slow, but never fast.
async fn step(db: &Db) -> Result<(), DbError> {
    let reading = db.idempotency_clock().await?;
    sleep(STEP).await;
    match reading {
        Some(reading) => db.age_idempotency_records(reading, RECORD_CLOCK_STEP).await,
        None => Ok(()),
    }
}
