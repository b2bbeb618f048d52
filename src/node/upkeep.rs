//! The node's recurring jobs. Each has its own task, so that a slow one delays no other.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::record_ageing::age_idempotency_records;
use super::{Node, run_blocking};

const WATCH_FILES: Duration = Duration::from_millis(100);
/// Bounds how much a killed process loses, and how long another node takes to see a change.
const DATABASE: Duration = Duration::from_millis(400);
const FOLD_JOURNAL: Duration = Duration::from_secs(30);
const SAVE_KEY_USES: Duration = Duration::from_secs(5);
const FLUSH_LOG: Duration = Duration::from_millis(100);
const SWEEP: Duration = Duration::from_secs(5);
const PRUNE: Duration = Duration::from_secs(600);
const SECOND: Duration = Duration::from_secs(1);

/// The jobs stop when the set is dropped.
pub fn start_upkeep(node: &Arc<Node>) -> JoinSet<()> {
    let mut jobs = JoinSet::new();
    jobs.spawn_local(every(WATCH_FILES, node.clone(), watch_files));
    jobs.spawn_local(every(SECOND / 4, node.clone(), refresh_schemas));
    jobs.spawn_local(every(SECOND, node.clone(), refresh_token_keys));
    jobs.spawn_local(every(FLUSH_LOG, node.clone(), flush_log));
    jobs.spawn_local(every(SWEEP, node.clone(), sweep));
    jobs.spawn_local(every(SAVE_KEY_USES, node.clone(), async |node| node.save_key_uses().await));
    jobs.spawn_local(age_idempotency_records(node.clone()));
    jobs.spawn_local(every(DATABASE, node.clone(), async |node| node.storage.sync(&node.gateway).await));
    jobs.spawn_local(every(DATABASE, node.clone(), async |node| _ = node.storage.flush(&node.gateway).await));
    jobs.spawn_local(every(DATABASE, node.clone(), gather_usage));
    jobs.spawn_local(every(SECOND / 4, node.clone(), async |node| node.storage.follow_clock(&node.gateway).await));
    jobs.spawn_local(every(FOLD_JOURNAL, node.clone(), async |node| node.storage.fold_journal().await));
    jobs.spawn_local(every(PRUNE, node.clone(), async |node| node.storage.prune(&node.gateway).await));
    jobs
}

async fn every(pause: Duration, node: Arc<Node>, mut job: impl AsyncFnMut(&Arc<Node>)) {
    loop {
        job(&node).await;
        sleep(pause).await;
    }
}

async fn watch_files(node: &Arc<Node>) {
    let began = Instant::now();
    if node.files_changed().await {
        let _ = node.reload().await;
    } else {
        // With thousands of files, look less often, so that it stays near one percent of a core.
        sleep((began.elapsed() * 100).saturating_sub(WATCH_FILES).min(SECOND)).await;
    }
}

async fn refresh_schemas(node: &Arc<Node>) {
    let backends = node.gateway.snapshot().backends.clone();
    let changed = node.schemas.fetch_due(&backends).await;
    if changed {
        node.rebuild().await;
    }
    // The files may have been refused only because they were ahead of the upstream.
    if changed && !node.reloads.lock().last_problems.0.is_empty() {
        let _ = node.reload().await;
    }
}

async fn refresh_token_keys(node: &Arc<Node>) {
    let verifier = node.gateway.snapshot().callers.tokens.as_ref().map(|tokens| tokens.verifier.clone());
    if let Some(verifier) = verifier {
        verifier.refresh_if_stale(node.gateway.clock.now()).await;
    }
}

/// In an outage this merges a large backlog now and then, which takes too long for the thread that runs the timers.
async fn gather_usage(node: &Arc<Node>) {
    let node = node.clone();
    run_blocking(move || node.storage.gather(&node.gateway)).await;
}

async fn flush_log(node: &Arc<Node>) {
    let gateway = node.gateway.clone();
    if gateway.access_log.has_lines() {
        run_blocking(move || gateway.access_log.flush()).await;
    }
}

async fn sweep(node: &Arc<Node>) {
    let gateway = node.gateway.clone();
    if let overflowed @ 1.. = gateway.memory.take_overflowed() {
        tracing::warn!(
            "`counters.max_keys` or a caller's share of it is reached: {overflowed} charges went to overflow counters"
        );
    }
    if let lost @ 1.. = gateway.access_log.take_lost() {
        tracing::warn!("{lost} lines of the access log could not be written");
    }
    gateway.stats.forget_unused();
    run_blocking(move || {
        gateway.memory.sweep();
        gateway.sweep_reply_cache();
        mimalloc::collect(true);
    })
    .await;
}
