//! First-come, first-served queues by key, as for a `concurrent` limit. A rate needs no queue, because it can tell each
//! call its turn in advance. Nobody knows when a slot will come free.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub struct Turnstiles<K>(Mutex<HashMap<K, Arc<Turnstile>>>);

impl<K> Default for Turnstiles<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

#[derive(Default)]
pub struct Turnstile {
    /// Tokio's mutex is fair, so holding it is being first in the queue.
    pub front: tokio::sync::Mutex<()>,
    pub slot_freed: Notify,
}

/// A call's place at a turnstile. The last to leave removes the turnstile.
pub struct Place<'a, K: Copy + Eq + Hash> {
    all: &'a Turnstiles<K>,
    key: K,
    turnstile: Option<Arc<Turnstile>>,
}

impl<K: Copy + Eq + Hash> Turnstiles<K> {
    pub fn join(&self, key: K) -> Place<'_, K> {
        Place { all: self, key, turnstile: Some(self.0.lock().entry(key).or_default().clone()) }
    }

    pub fn is_busy(&self, key: K) -> bool {
        self.0.lock().contains_key(&key)
    }

    pub fn wake(&self, key: K) {
        if let Some(turnstile) = self.0.lock().get(&key) {
            turnstile.slot_freed.notify_one();
        }
    }
}

impl<K: Copy + Eq + Hash> std::ops::Deref for Place<'_, K> {
    type Target = Turnstile;

    fn deref(&self) -> &Turnstile {
        self.turnstile.as_ref().expect("held until dropped")
    }
}

impl<K: Copy + Eq + Hash> Drop for Place<'_, K> {
    fn drop(&mut self) {
        let mut all = self.all.0.lock();
        // The map holds one reference and this place the other.
        if self.turnstile.take().is_some_and(|turnstile| Arc::strong_count(&turnstile) == 2) {
            all.remove(&self.key);
        }
    }
}
