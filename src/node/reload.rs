//! Swaps in a new snapshot, or keeps the last good one and says why.

use std::sync::Arc;
use std::time::Duration;

use super::{Node, log_problems, run_blocking};
use crate::clock::Micros;
use crate::config::{Config, ConfigPath, Files, Fingerprint, Problems, Report};
use crate::snapshot::{BuildContext, Snapshot};
use crate::telemetry::apply_log_level;

/// A file is trusted once it has stayed the same for this long. Half of one may well be valid, with fewer routes.
const SETTLE: Duration = Duration::from_millis(25);
const MOST_READS: usize = 80;

#[derive(Clone, Default)]
pub struct Reloads {
    pub succeeded: u64,
    pub failed: u64,
    pub last_at: Micros,
    /// Why the last reload was refused. It is empty after one that succeeded.
    pub last_problems: Report,
}

impl Node {
    pub(super) async fn files_changed(&self) -> bool {
        let last_read = self.reload_lock.lock().await.clone();
        run_blocking(move || last_read.retake() != last_read).await
    }

    pub async fn reload(&self) -> Result<(), Report> {
        let mut last_read = self.reload_lock.lock().await;
        let result = match self.read_settled(&mut last_read).await {
            Ok(files) => self.adopt(Arc::new(files)).await,
            Err(report) => Err(report),
        };
        let mut reloads = self.reloads.lock();
        reloads.last_at = self.gateway.clock.now();
        reloads.last_problems = result.clone().err().unwrap_or_default();
        if let Err(report) = &result {
            reloads.failed += 1;
            log_problems(report);
            tracing::error!("the files were not reloaded; the last good configuration is still in use");
        } else {
            reloads.succeeded += 1;
        }
        result
    }

    /// Reads the files until they have stayed the same for `SETTLE`. If they never do, `last_read` stays as it was, so
    /// the watcher tries again.
    async fn read_settled(&self, last_read: &mut Fingerprint) -> Result<Files, Report> {
        for _ in 0..MOST_READS {
            let path = self.config.clone();
            let environment = self.environment.clone();
            let read = run_blocking(move || {
                let mut fingerprint = Fingerprint::default();
                let files = Files::load(&path, &environment, &mut fingerprint);
                std::thread::sleep(SETTLE);
                (fingerprint.retake() == fingerprint).then_some((files, fingerprint))
            });
            if let Some((files, fingerprint)) = read.await {
                *last_read = fingerprint;
                return files;
            }
        }
        Err(Report::single(&self.config, None, "this file, or one that it names, keeps changing"))
    }

    /// Publishes the files, unless they disagree with an upstream's schema in a new way. Drift that was there before
    /// does not stand in the way of other edits.
    async fn adopt(&self, files: Arc<Files>) -> Result<(), Report> {
        let current = self.gateway.snapshot();
        self.schemas.fetch_new(&files).await;
        let mut snapshot = self.build(files.clone()).await?;
        // The edit may use a field that the upstream has only just gained.
        if !snapshot.drift_since(&current).0.is_empty() && self.schemas.fetch_again(&files).await {
            self.publish_rebuilt().await;
            snapshot = self.build(files).await?;
        }
        let mut problems = snapshot.drift_since(&self.gateway.snapshot());
        problems.0.extend(self.plans_lost(&current, &snapshot).0);
        if !problems.0.is_empty() {
            return Err(problems);
        }
        apply_log_level(snapshot.config().log.level);
        for key in needing_restart(current.config(), snapshot.config()) {
            tracing::warn!("the change to `{key}` takes full effect at the next start");
        }
        for warning in snapshot.warnings.iter().filter(|warning| !current.warnings.contains(warning)) {
            tracing::warn!("{warning}");
        }
        self.storage.prepare_for(&snapshot, &self.gateway).await;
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
        let _reloading = self.reload_lock.lock().await;
        self.publish_rebuilt().await;
    }

    async fn publish_rebuilt(&self) {
        let current = self.gateway.snapshot();
        match self.build(current.files.clone()).await {
            Ok(snapshot) => {
                log_problems(&snapshot.drift_since(&current));
                self.gateway.publish(snapshot);
            }
            Err(report) => log_problems(&report),
        }
    }

    async fn build(&self, files: Arc<Files>) -> Result<Snapshot, Report> {
        let context = BuildContext {
            schemas: self.schemas.known(),
            stats: self.gateway.stats.clone(),
            previous: Some(self.gateway.snapshot()),
        };
        run_blocking(move || Snapshot::build(files, &context)).await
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
