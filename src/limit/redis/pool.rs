//! Keeps a working link to each server, and knows when waiting for one is pointless.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use redis::{ConnectionInfo, RedisResult};
use tokio::sync::SetOnce;
use tokio::time::{Instant, sleep, timeout};

use super::failure::Failure;
use super::link::{Context, Link};
use super::topology::Layout;
use super::{RedisSettings, Topology, names};
use crate::clock::{Clock, SMALL_STEP, micros};
use crate::limit::charge::Action;
use crate::limit::{Charge, CounterKey, MemoryStore, Rule};

const HEARTBEAT: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
const REDIRECT_PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// Links are being opened, at the start or after one broke. Calls wait for them, up to the timeout.
    Connecting,
    Up,
    /// Reconnecting has failed. Calls use the links that work, and do not wait for the others.
    Down,
    /// The links work again, and calls use them. The outage ends when they have worked for a whole heartbeat, so a
    /// server that passes the probe but fails real calls is one outage, and not several a second.
    Recovering,
}

impl State {
    fn is_outage(self) -> bool {
        matches!(self, Self::Down | Self::Recovering)
    }
}

pub(super) struct Pool {
    pub context: Rc<Context>,
    state: Cell<State>,
    layout: RefCell<Layout>,
    /// The link for each range of the layout.
    links: RefCell<Vec<Option<Rc<Link>>>>,
    /// Links to the servers that slots are moving to. Such a server may own no slot yet.
    redirect_links: RefCell<Vec<Rc<Link>>>,
    /// Held while one of those is opened, so that a crowd of calls opens only one.
    opening_redirect: tokio::sync::Mutex<()>,
    attempted: SetOnce<()>,
    /// The node's shared state, which is told of outages and of Redis's time.
    node: OnceCell<Arc<MemoryStore>>,
    /// Slots whose release did not get through. There are no more than were in flight when Redis went away.
    unreleased: RefCell<Vec<(Action, Charge)>>,
}

impl Pool {
    pub fn new(settings: RedisSettings, clock: Clock) -> Self {
        Self {
            context: Rc::new(Context::new(settings, clock)),
            state: Cell::new(State::Connecting),
            layout: RefCell::default(),
            links: RefCell::default(),
            redirect_links: RefCell::default(),
            opening_redirect: tokio::sync::Mutex::default(),
            attempted: SetOnce::new(),
            node: OnceCell::new(),
            unreleased: RefCell::default(),
        }
    }

    pub fn report_to(&self, node: Arc<MemoryStore>) {
        if self.state.get().is_outage() {
            node.redis_outages.join(self.settings(), &Failure::NoConnection);
        }
        let _ = self.node.set(node);
    }

    pub fn settings(&self) -> &RedisSettings {
        &self.context.settings
    }

    /// Outside a cluster, one script can touch any key, so all keys count as one slot.
    pub fn slot(&self, key: CounterKey) -> u16 {
        if matches!(self.settings().topology, Topology::Cluster(_)) { names::slot(key) } else { 0 }
    }

    pub fn link(&self, slot: u16) -> Option<Rc<Link>> {
        let index = self.layout.borrow().iter().position(|(slots, _)| slots.contains(&slot))?;
        self.links.borrow()[index].clone().filter(|link| link.works())
    }

    /// A link to the server that an `ASK` reply has named.
    pub async fn redirect_link(&self, server: &ConnectionInfo) -> Result<Rc<Link>, Failure> {
        let _turn = self.opening_redirect.lock().await;
        if let Some(link) = self.working_link_to(server) {
            return Ok(link);
        }
        let link = Link::open(server, self.context.clone()).await?;
        let mut links = self.redirect_links.borrow_mut();
        links.retain(|link| link.works());
        links.push(link.clone());
        Ok(link)
    }

    /// Why counting in Redis does not work, on this worker or on another of the node.
    pub fn outage(&self) -> Option<Failure> {
        let of_node = self.node.get().and_then(|node| node.redis_outages.cause(self.settings()));
        of_node.or_else(|| (!self.is_whole()).then(|| self.fault()))
    }

    pub fn is_worth_waiting_for(&self) -> bool {
        self.state.get() != State::Down
    }

    /// A call has waited for a link in vain, so later calls should not.
    pub fn note_wasted_wait(&self) {
        if !self.is_whole() {
            self.go_down(&self.fault());
        }
    }

    pub fn release_on_return(&self, action: Action, charge: Charge) {
        self.unreleased.borrow_mut().push((action, charge));
    }

    pub async fn first_attempt(&self) {
        self.attempted.wait().await;
    }

    pub async fn keep_connected(self: Rc<Self>) {
        let mut last_break: Option<Instant> = None;
        loop {
            let connected = self.connect().await;
            let _ = self.attempted.set(());
            self.send_releases();
            if let Err(failure) = connected {
                self.go_down(&failure);
                sleep(RECONNECT_PAUSE).await;
                continue;
            }
            self.watch().await;
            let broke_lately = last_break.is_some_and(|at| at.elapsed() < HEARTBEAT);
            last_break = Some(Instant::now());
            if self.state.get() == State::Up {
                self.enter(State::Connecting);
            }
            match self.fault() {
                // The first break is repaired at once. A server that keeps failing is not redialled in a tight loop.
                _ if !broke_lately => {}
                Failure::NotRun(_) => sleep(REDIRECT_PAUSE).await,
                failure => {
                    self.go_down(&failure);
                    sleep(RECONNECT_PAUSE).await;
                }
            }
        }
    }

    /// Returns when a link has broken.
    async fn watch(&self) {
        self.enter(if self.state.get().is_outage() { State::Recovering } else { State::Up });
        while self.is_whole() {
            if timeout(HEARTBEAT, self.context.link_broke.notified()).await.is_ok() {
                continue;
            }
            self.send_releases();
            let links = self.links.borrow().clone();
            let layout = self.layout.borrow().clone();
            let probes = distinct_servers(&layout).into_iter().filter_map(|index| {
                let link = links[index].as_ref()?;
                Some(self.probe(link, &layout, index))
            });
            if join_all(probes).await.iter().all(Result::is_ok) && self.is_whole() {
                self.enter(State::Up);
            }
        }
    }

    fn go_down(&self, cause: &Failure) {
        if let Some(node) = self.node.get() {
            if self.state.get().is_outage() {
                node.redis_outages.update_cause(self.settings(), cause);
            } else {
                node.redis_outages.join(self.settings(), cause);
            }
        }
        self.enter(State::Down);
    }

    fn enter(&self, state: State) {
        let before = self.state.replace(state);
        if before == state {
            return;
        }
        tracing::debug!(from = ?before, to = ?state, "Redis pool");
        if state == State::Up
            && let Some(node) = self.node.get()
        {
            if before.is_outage() {
                node.redis_outages.leave(self.settings());
            }
            node.redis_outages.note_up(self.settings());
        }
    }

    fn is_whole(&self) -> bool {
        let links = self.links.borrow();
        !links.is_empty() && links.iter().all(|link| link.as_ref().is_some_and(|link| link.works()))
    }

    /// Why the pool is not whole.
    fn fault(&self) -> Failure {
        let links = self.links.borrow();
        links.iter().flatten().find_map(|link| link.fault.get().cloned()).unwrap_or(Failure::NoConnection)
    }

    /// Finds the servers, and opens a link to each that has no working one. Those that open are used even if others fail.
    async fn connect(&self) -> Result<(), Failure> {
        let known = self.layout.borrow().clone();
        let layout = self.in_time(self.settings().discover(&known)).await?;
        let opened = join_all(distinct_servers(&layout).into_iter().map(|index| self.link_for(&layout, index))).await;
        let link_to =
            |server: &ConnectionInfo| opened.iter().flatten().find(|link| link.server.addr() == server.addr()).cloned();
        self.links.replace(layout.iter().map(|(_, server)| link_to(server)).collect());
        self.layout.replace(layout);
        self.redirect_links.borrow_mut().clear();
        opened.into_iter().try_for_each(|link| link.map(drop))
    }

    /// A link to the server of one range of the layout. A new link is used only if it can count.
    async fn link_for(&self, layout: &Layout, index: usize) -> Result<Rc<Link>, Failure> {
        let (_, server) = &layout[index];
        if let Some(link) = self.working_link_to(server) {
            return Ok(link);
        }
        let link = self.in_time(Link::open(server, self.context.clone())).await?;
        self.probe(&link, layout, index).await?;
        Ok(link)
    }

    fn working_link_to(&self, server: &ConnectionInfo) -> Option<Rc<Link>> {
        let links = self.links.borrow();
        let redirect_links = self.redirect_links.borrow();
        let mut all = links.iter().flatten().chain(redirect_links.iter());
        all.find(|link| link.works() && link.server.addr() == server.addr()).cloned()
    }

    /// Has the script read the time and write a key, as a call would. A server can answer `PING` and still be unable to
    /// count: it may be full, or a replica, or its ACL may forbid a command. The probe also keeps an idle link open.
    async fn probe(&self, link: &Link, layout: &Layout, index: usize) -> Result<(), Failure> {
        let (slots, _) = &layout[index];
        let mut keys = (0..=u16::MAX).map(CounterKey::first_of_group);
        let Some(key) = keys.find(|key| slots.contains(&self.slot(*key))) else { return Ok(()) };
        let batch = self.context.batch_of(Action::Probe, &Charge::new(Rule::concurrent(1), key, 0));
        let sent = Instant::now();
        let reply = match link.run(&batch).await {
            Err(Failure::SlotMoving { .. }) => return Ok(()),
            reply => reply?,
        };
        // The servers of a cluster have a clock each, so only the first is followed. A slow reply's time is stale.
        let is_good_reading = index == 0 && micros(sent.elapsed()) < SMALL_STEP / 2;
        if is_good_reading
            && !self.context.has_manual_clock()
            && let Some(node) = self.node.get()
        {
            node.clock.follow_redis(reply.now);
            node.follow_clock();
        }
        Ok(())
    }

    async fn in_time<T>(&self, attempt: impl Future<Output = RedisResult<T>>) -> Result<T, Failure> {
        Ok(timeout(self.settings().connect_timeout(), attempt).await.map_err(|_| Failure::TimedOut)??)
    }

    /// Runs before any new call can use a new link, so that slots freed during an outage refuse nobody.
    fn send_releases(&self) {
        self.unreleased.borrow_mut().retain(|(action, charge)| {
            let slot = self.slot(charge.key);
            let Some(link) = self.link(slot) else { return true };
            drop(link.submit(slot, *action, &[*charge]));
            false
        });
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(node) = self.node.get().filter(|_| self.state.get().is_outage()) {
            node.redis_outages.leave(self.settings());
        }
    }
}

/// The index of the first range of each server.
fn distinct_servers(layout: &Layout) -> Vec<usize> {
    let mut firsts: Vec<usize> = Vec::new();
    for (index, (_, server)) in layout.iter().enumerate() {
        if firsts.iter().all(|first| layout[*first].1.addr() != server.addr()) {
            firsts.push(index);
        }
    }
    firsts
}
