//! Swaps in a new snapshot, or keeps the last good one and says why.

use std::sync::Arc;
use std::time::Duration;

use super::{Node, run_blocking};
use crate::clock::Micros;
use crate::config::{Config, ConfigPath, Files, Fingerprint, Problems, Report};
use crate::snapshot::{BuildContext, Snapshot};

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
        run_blocking(move || seen.retake() != seen).await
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
            let attempt = run_blocking(move || {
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
        let problems =
            [snapshot.drift_since(&self.gateway.snapshot()).0, self.plans_lost(&current, &snapshot).0].concat();
        if !problems.is_empty() {
            return Err(Report(problems));
        }
        for key in needing_restart(current.config(), snapshot.config()) {
            tracing::warn!("the change to `{key}` takes full effect at the next start");
        }
        for warning in snapshot.warnings.iter().filter(|warning| !current.warnings.contains(warning)) {
            tracing::warn!("{warning}");
        }
        tracing::info!("reloaded: {} routes", snapshot.config().routes.len());
        self.gateway.publish(snapshot);
        self.schemas.keep_only(&self.gateway.snapshot().backends);
        Ok(())
    }

    /// The plans that `new` would take from accounts in the database. This is no part of a snapshot, because accounts
    /// move without one being built. A plan that is missing already does not stand in the way of other edits.
    fn plans_lost(&self, old: &Snapshot, new: &Snapshot) -> Report {
        let is_removed = |plan: &String| old.limits.plans.contains_key(plan) && !new.limits.plans.contains_key(plan);
        let mut problems = Problems::default();
        for plan in self.gateway.directory.accounts_by_plan().into_keys().filter(is_removed) {
            let message =
                format!("accounts in the database are on the plan `{plan}`, and get 503 without it; move them first");
            problems.error(&ConfigPath::root().key("plans"), message);
        }
        new.files.report(&problems)
    }

    /// Builds the files in use again, after a schema has changed.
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
        run_blocking(move || {
            let (stats, previous) = (gateway.stats.clone(), Some(gateway.snapshot()));
            Snapshot::build(files, &BuildContext { schemas, stats, previous })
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
        ("read_timeout", old.read_timeout != new.read_timeout),
        ("log.format", old.log.format != new.log.format),
        ("database", old.database != new.database),
        ("admin.listen", admin_address(old) != admin_address(new)),
    ];
    changed.into_iter().filter_map(|(key, changed)| changed.then_some(key))
}
