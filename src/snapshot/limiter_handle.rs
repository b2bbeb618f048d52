//! One thread's limiter, kept in step with the snapshot's `counters` settings.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::Snapshot;
use crate::clock::Clock;
use crate::limit::{Limiter, MemoryStore, OnFailure, RedisSettings, RedisStore};

/// A reload that leaves the Redis settings as they were keeps the limiter, and so its connections.
pub struct LimiterHandle {
    memory: Arc<MemoryStore>,
    clock: Clock,
    current: RefCell<Option<(StoreSettings, Rc<Limiter>)>>,
}

type StoreSettings = (Option<RedisSettings>, OnFailure);

impl LimiterHandle {
    /// Must run on the thread that uses the handle. It waits briefly for Redis, so that the first calls count there.
    pub async fn start(memory: Arc<MemoryStore>, clock: Clock, snapshot: &Snapshot) -> Self {
        let handle = Self { memory, clock, current: RefCell::default() };
        if let Some(redis) = handle.limiter(snapshot).redis() {
            redis.first_attempt().await;
        }
        handle
    }

    pub fn limiter(&self, snapshot: &Snapshot) -> Rc<Limiter> {
        let settings = (snapshot.redis.clone(), snapshot.config().counters.on_failure);
        let mut current = self.current.borrow_mut();
        if let Some((known, limiter)) = &*current
            && *known == settings
        {
            return limiter.clone();
        }
        let redis = settings.0.clone().map(|redis| (RedisStore::start(redis, self.clock.clone()), settings.1));
        let limiter = Limiter::new(self.memory.clone(), redis);
        *current = Some((settings, limiter.clone()));
        limiter
    }
}
