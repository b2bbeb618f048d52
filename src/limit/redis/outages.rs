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
    /// How many pools it has reached.
    pools: usize,
}

impl Outages {
    pub(super) fn join(&self, settings: &RedisSettings, cause: &Failure) {
        let mut outages = self.0.lock();
        match outages.iter_mut().find(|outage| outage.settings == *settings) {
            Some(outage) => outage.pools += 1,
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

    /// Returns whether this was the last pool in the outage.
    pub(super) fn leave(&self, settings: &RedisSettings) -> bool {
        let mut outages = self.0.lock();
        let Some(index) = outages.iter().position(|outage| outage.settings == *settings) else { return false };
        outages[index].pools -= 1;
        let is_over = outages[index].pools == 0;
        if is_over {
            outages.swap_remove(index);
        }
        is_over
    }

    pub(super) fn cause(&self, settings: &RedisSettings) -> Option<Failure> {
        self.0.lock().iter().find(|outage| outage.settings == *settings).map(|outage| outage.cause.clone())
    }
}
