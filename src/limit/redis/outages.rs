//! Whether counting in Redis works, for the node as a whole. Each worker has its own connections, but an outage is
//! logged once.

use parking_lot::Mutex;

use super::RedisSettings;
use super::failure::Failure;

/// After a reload, an idle worker may still be connected to the Redis of the old settings, so outages are kept apart by
/// their settings.
#[derive(Default)]
pub(in crate::limit) struct Outages(Mutex<Vec<Outage>>);

struct Outage {
    settings: RedisSettings,
    cause: Failure,
    /// How many pools are in it. With none, it is remembered until one connects, so that the next does not log it again.
    pools: usize,
}

impl Outages {
    pub(super) fn join(&self, settings: &RedisSettings, cause: &Failure) {
        let mut outages = self.0.lock();
        match outages.iter_mut().find(|outage| outage.settings == *settings) {
            Some(outage) => {
                outage.pools += 1;
                outage.cause = cause.clone();
            }
            None => {
                tracing::warn!("Redis is unavailable ({cause}); `counters.on_failure` applies until it is back");
                outages.push(Outage { settings: settings.clone(), cause: cause.clone(), pools: 1 });
            }
        }
    }

    /// An outage can change its cause, as when a server that was down comes back as a replica.
    pub(super) fn update_cause(&self, settings: &RedisSettings, cause: &Failure) {
        if let Some(outage) = self.0.lock().iter_mut().find(|outage| outage.settings == *settings) {
            outage.cause = cause.clone();
        }
    }

    pub(super) fn leave(&self, settings: &RedisSettings) {
        if let Some(outage) = self.0.lock().iter_mut().find(|outage| outage.settings == *settings) {
            outage.pools -= 1;
        }
    }

    /// A pool can count. That ends the outage, unless other pools are still in it.
    pub(super) fn note_up(&self, settings: &RedisSettings) {
        let mut outages = self.0.lock();
        if let Some(index) = outages.iter().position(|outage| outage.settings == *settings && outage.pools == 0) {
            outages.swap_remove(index);
            tracing::info!("Redis is back; counters are shared again");
        }
    }

    pub(super) fn cause(&self, settings: &RedisSettings) -> Option<Failure> {
        let outages = self.0.lock();
        let current = outages.iter().find(|outage| outage.settings == *settings && outage.pools > 0);
        current.map(|outage| outage.cause.clone())
    }
}
