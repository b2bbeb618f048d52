//! Swaps in a new snapshot, or keeps the last good one and says why.

use std::sync::Arc;
use std::time::Duration;

use super::{Node, aside};
use crate::clock::Micros;
use crate::config::{Config, Files, Fingerprint, Report};
use crate::snapshot::{Snapshot, Surroundings};

/// A file is trusted once it has stayed the same for this long. Half of one may well be valid, with fewer routes.
const SETTLE: Duration = Duration::from_millis(25);

#[derive(Clone, Default)]
pub struct Reloads {
    pub succeeded: u64,
    pub failed: u64,
    pub last_at: Micros,
    /// Why the last one was refused. Empty if it was not.
    pub last_problems: Report,
}

impl Node {
    pub(super) async fn files_changed(&self) -> bool {
        let seen = self.seen.lock().await.clone();
        aside(move || seen.retake() != seen).await
    }

    pub async fn reload(&self) -> Result<(), Report> {
        let mut seen = self.seen.lock().await;
        let files;
        (files, *seen) = self.read_settled().await;
        let result = match files {
            Ok(files) => self.adopt(Arc::new(files)).await,
            Err(report) => Err(report),
        };
        let mut reloads = self.reloads.lock();
        (reloads.last_at, reloads.last_problems) = (self.gateway.clock.now(), result.clone().err().unwrap_or_default());
        match &result {
            Ok(()) => reloads.succeeded += 1,
            Err(report) => {
                reloads.failed += 1;
                report.0.iter().for_each(|problem| tracing::error!("{problem}"));
                tracing::error!("the files were not reloaded; the last good configuration is still in use");
            }
        }
        result
    }

    async fn read_settled(&self) -> (Result<Files, Report>, Fingerprint) {
        loop {
            let (path, environment) = (self.config.clone(), self.environment.clone());
            let attempt = aside(move || {
                let mut seen = Fingerprint::default();
                let files = Files::load(&path, &environment, &mut seen);
                std::thread::sleep(SETTLE);
                (seen.retake() == seen).then_some((files, seen))
            });
            if let Some(settled) = attempt.await {
                return settled;
            }
        }
    }

    /// Drift that was there before does not stand in the way of other edits.
    async fn adopt(&self, files: Arc<Files>) -> Result<(), Report> {
        let current = self.gateway.snapshot();
        self.schemas.fetch_briefly(&files, false).await;
        let mut snapshot = self.build(files.clone()).await?;
        // The edit may use a field that the upstream has only just gained.
        if !snapshot.drift_since(&current).0.is_empty() && self.schemas.fetch_briefly(&files, true).await {
            self.publish_rebuilt().await;
            snapshot = self.build(files).await?;
        }
        let drift = snapshot.drift_since(&self.gateway.snapshot());
        if !drift.0.is_empty() {
            return Err(drift);
        }
        for key in needing_restart(current.config(), snapshot.config()) {
            tracing::warn!("the change to `{key}` takes effect at the next start");
        }
        tracing::info!("reloaded: {} routes", snapshot.config().routes.len());
        self.gateway.publish(snapshot);
        Ok(())
    }

    /// Builds the files in use again, after a schema or the database has changed.
    pub(super) async fn rebuild(&self) {
        let _right = self.seen.lock().await;
        self.publish_rebuilt().await;
    }

    async fn publish_rebuilt(&self) {
        let current = self.gateway.snapshot();
        match self.build(current.files.clone()).await {
            Ok(snapshot) => {
                snapshot.drift_since(&current).0.iter().for_each(|problem| tracing::error!("{problem}"));
                self.gateway.publish(snapshot);
            }
            Err(report) => report.0.iter().for_each(|problem| tracing::error!("{problem}")),
        }
    }

    async fn build(&self, files: Arc<Files>) -> Result<Snapshot, Report> {
        let (gateway, schemas) = (self.gateway.clone(), self.schemas.known());
        aside(move || {
            let (plans_in_use, stats) = (gateway.directory.accounts_by_plan(), gateway.stats.clone());
            Snapshot::build(files, &Surroundings { schemas, plans_in_use, stats, previous: Some(gateway.snapshot()) })
        })
        .await
    }
}

fn needing_restart(old: &Config, new: &Config) -> impl Iterator<Item = &'static str> {
    let admin_address = |config: &Config| config.admin.as_ref().map(|admin| admin.listen.clone());
    let changed = [
        ("listen", old.listen != new.listen),
        ("workers", old.workers != new.workers),
        ("keep_alive", old.keep_alive != new.keep_alive),
        ("shutdown.grace", old.shutdown.grace != new.shutdown.grace),
        ("database", old.database != new.database),
        ("admin.listen", admin_address(old) != admin_address(new)),
    ];
    changed.into_iter().filter_map(|(key, changed)| changed.then_some(key))
}
