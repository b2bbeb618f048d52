//! What one worker thread keeps to itself: its connections to upstreams and Redis, and its sums of usage.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::shared::Gateway;
use crate::clock::Clock;
use crate::limit::Limiter;
use crate::snapshot::{LimiterHandle, Snapshot};
use crate::telemetry::Tally;
use crate::upstream::{Client, ClientError, Upstream};

const RETURN_MEMORY_EVERY: Duration = Duration::from_secs(5);

pub struct Worker {
    pub(super) gateway: Arc<Gateway>,
    pub(super) tally: Arc<Mutex<Tally>>,
    limiters: LimiterHandle,
    view: RefCell<Rc<SnapshotView>>,
}

/// A snapshot, together with this worker's connections for it.
pub(super) struct SnapshotView {
    pub snapshot: Arc<Snapshot>,
    pub clock: Clock,
    pub limiter: Rc<Limiter>,
    /// One client for each backend, in the snapshot's order.
    pub clients: Vec<Result<Rc<Client>, ClientError>>,
}

impl Worker {
    /// Must run on the thread that uses the worker. It waits briefly for Redis, so that the first calls count there.
    pub async fn start(gateway: Arc<Gateway>) -> Rc<Self> {
        let limiters = gateway.limiter_handle().await;
        let view = SnapshotView::new(&gateway, &limiters, None);
        tokio::task::spawn_local(return_freed_memory());
        Rc::new(Self { tally: gateway.tallies.for_worker(), view: RefCell::new(Rc::new(view)), limiters, gateway })
    }

    /// The view of the current snapshot. The first call after a reload makes it.
    pub(super) fn view(&self) -> Rc<SnapshotView> {
        let mut view = self.view.borrow_mut();
        if !self.gateway.is_current(&view.snapshot) {
            *view = Rc::new(SnapshotView::new(&self.gateway, &self.limiters, Some(&view)));
        }
        view.clone()
    }
}

/// The allocator returns a thread's freed memory only as that thread allocates, so an idle worker would keep its peak.
async fn return_freed_memory() {
    loop {
        tokio::time::sleep(RETURN_MEMORY_EVERY).await;
        mimalloc::collect(true);
    }
}

impl SnapshotView {
    /// Keeps every connection of `previous` whose settings have not changed.
    fn new(gateway: &Gateway, limiters: &LimiterHandle, previous: Option<&Self>) -> Self {
        let snapshot = gateway.snapshot();
        let client_for = |upstream: &Upstream| match previous.and_then(|previous| previous.client_like(upstream)) {
            Some(kept) => Ok(kept),
            None => Client::new(&upstream.trust, &upstream.replicas).map(Rc::new),
        };
        let clients = snapshot.backends.iter().map(|backend| client_for(&backend.upstream)).collect();
        Self { clients, clock: gateway.clock.clone(), limiter: limiters.limiter(&snapshot), snapshot }
    }

    fn client_like(&self, wanted: &Upstream) -> Option<Rc<Client>> {
        let is_alike =
            |own: &Upstream| own.name == wanted.name && own.replicas == wanted.replicas && own.trust == wanted.trust;
        let index = self.snapshot.backends.iter().position(|backend| is_alike(&backend.upstream))?;
        self.clients[index].clone().ok()
    }
}
