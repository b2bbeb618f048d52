//! What one worker thread keeps to itself: its connections, and its sums.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Gateway;
use super::rate_headers::Policies;
use super::scratch::Scratch;
use crate::limit::{Limiter, RedisStore};
use crate::snapshot::Snapshot;
use crate::telemetry::Tally;
use crate::upstream::Client;

pub struct Worker {
    pub(super) gateway: Arc<Gateway>,
    pub(super) tally: Arc<Mutex<Tally>>,
    pub(super) scratch: Scratch,
    view: RefCell<Rc<View>>,
}

/// A snapshot, with this worker's connections for it.
pub(super) struct View {
    pub snapshot: Arc<Snapshot>,
    pub limiter: Rc<Limiter>,
    pub policies: Policies,
    /// One for each backend.
    pub clients: Vec<Rc<Result<Client, String>>>,
}

impl Worker {
    /// Must be made on the thread that uses it. Waits briefly for Redis, so that the first calls are counted there.
    pub async fn start(gateway: Arc<Gateway>) -> Rc<Self> {
        let view = Rc::new(View::new(&gateway, None));
        if let Some(redis) = view.limiter.redis() {
            redis.first_attempt().await;
        }
        tokio::task::spawn_local(give_memory_back());
        Rc::new(Self {
            tally: gateway.tallies.for_worker(),
            scratch: Scratch::default(),
            view: RefCell::new(view),
            gateway,
        })
    }

    pub fn limiter(&self) -> Rc<Limiter> {
        self.view().limiter.clone()
    }

    pub(super) fn view(&self) -> Rc<View> {
        let mut view = self.view.borrow_mut();
        if !Arc::ptr_eq(&view.snapshot, &self.gateway.snapshot.load()) {
            *view = Rc::new(View::new(&self.gateway, Some(&view)));
        }
        view.clone()
    }
}

/// The allocator returns a thread's freed memory only as that thread allocates, so an idle worker would keep its peak.
async fn give_memory_back() {
    loop {
        tokio::time::sleep(Duration::from_secs(5)).await;
        mimalloc::collect(true);
    }
}

impl View {
    /// Keeps every connection whose settings have not changed.
    fn new(gateway: &Gateway, previous: Option<&Self>) -> Self {
        let snapshot = gateway.snapshot();
        let on_failure = |snapshot: &Snapshot| snapshot.config().counters.on_failure;
        let same_store = previous
            .filter(|old| old.snapshot.redis == snapshot.redis && on_failure(&old.snapshot) == on_failure(&snapshot));
        let limiter = same_store.map(|old| old.limiter.clone()).unwrap_or_else(|| {
            let redis = snapshot.redis.clone().map(|settings| RedisStore::start(settings, gateway.clock.clone()));
            Limiter::new(gateway.memory.clone(), redis.map(|redis| (redis, on_failure(&snapshot))))
        });
        let clients = snapshot.backends.iter().map(|backend| {
            let (new, mut old) =
                (&backend.upstream, previous.iter().flat_map(|old| old.snapshot.backends.iter().zip(&old.clients)));
            let same = old.find(|(old, client)| {
                (&old.upstream.name, &old.upstream.replicas, &old.upstream.trust)
                    == (&new.name, &new.replicas, &new.trust)
                    && client.is_ok()
            });
            same.map_or_else(|| Rc::new(Client::new(&new.trust, &new.replicas)), |(_, client)| client.clone())
        });
        Self { clients: clients.collect(), policies: Policies::default(), limiter, snapshot }
    }
}
