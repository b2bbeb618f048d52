//! The queue for a `concurrent` limit. A rate books each call's turn ahead; a slot has to be waited for.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Key;

#[derive(Default)]
pub(super) struct Turnstiles(Mutex<HashMap<Key, Arc<Turnstile>>>);

#[derive(Default)]
pub(super) struct Turnstile {
    /// Tokio's mutex is fair, so holding it is being first in the queue.
    pub front: tokio::sync::Mutex<()>,
    pub slot_freed: Notify,
}

/// A call's place at a turnstile. The last to leave removes the turnstile.
pub(super) struct Place<'a> {
    all: &'a Turnstiles,
    key: Key,
    turnstile: Option<Arc<Turnstile>>,
}

impl Turnstiles {
    pub fn join(&self, key: Key) -> Place<'_> {
        Place { all: self, key, turnstile: Some(self.0.lock().entry(key).or_default().clone()) }
    }

    pub fn is_busy(&self, key: Key) -> bool {
        self.0.lock().contains_key(&key)
    }

    pub fn wake(&self, key: Key) {
        if let Some(turnstile) = self.0.lock().get(&key) {
            turnstile.slot_freed.notify_one();
        }
    }
}

impl std::ops::Deref for Place<'_> {
    type Target = Turnstile;

    fn deref(&self) -> &Turnstile {
        self.turnstile.as_ref().expect("held until dropped")
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut all = self.all.0.lock();
        if self.turnstile.take().is_some_and(|turnstile| Arc::strong_count(&turnstile) == 2) {
            all.remove(&self.key);
        }
    }
}
