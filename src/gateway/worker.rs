//! What one worker thread keeps to itself: its connections, and its sums.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Gateway;
use super::rate_headers::Policies;
use super::scratch::Scratch;
use crate::limit::Limiter;
use crate::snapshot::{LimiterHandle, Snapshot};
use crate::telemetry::Tally;
use crate::upstream::Client;

pub struct Worker {
    pub(super) gateway: Arc<Gateway>,
    pub(super) tally: Arc<Mutex<Tally>>,
    pub(super) scratch: Scratch,
    limiters: LimiterHandle,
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
        let limiters = gateway.limiter_handle().await;
        let view = Rc::new(View::new(&gateway, &limiters, None));
        tokio::task::spawn_local(give_memory_back());
        Rc::new(Self {
            tally: gateway.tallies.for_worker(),
            scratch: Scratch::default(),
            view: RefCell::new(view),
            limiters,
            gateway,
        })
    }

    pub(super) fn view(&self) -> Rc<View> {
        let mut view = self.view.borrow_mut();
        if !Arc::ptr_eq(&view.snapshot, &self.gateway.snapshot.load()) {
            *view = Rc::new(View::new(&self.gateway, &self.limiters, Some(&view)));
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
    fn new(gateway: &Gateway, limiters: &LimiterHandle, previous: Option<&Self>) -> Self {
        let snapshot = gateway.snapshot();
        let limiter = limiters.limiter(&snapshot);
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
