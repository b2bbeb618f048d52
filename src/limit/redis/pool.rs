//! Keeps a working link to each server, and knows when waiting for one is pointless.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use redis::ConnectionInfo;
use tokio::sync::{Notify, SetOnce};
use tokio::time::{Instant, sleep, timeout};

use super::link::{Context, Failure, Link};
use super::topology::Layout;
use super::{RedisSettings, Topology, batch};
use crate::clock::Clock;
use crate::limit::charge::Action;
use crate::limit::{Charge, CounterKey};

const HEARTBEAT: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
const REDIRECT_PAUSE: Duration = Duration::from_millis(20);

pub(super) struct Pool {
    context: Rc<Context>,
    layout: RefCell<Layout>,
    /// The link for each range of the layout.
    links: RefCell<Vec<Option<Rc<Link>>>>,
    /// Set by a failed reconnection or a wasted wait. Calls then stop waiting for missing links.
    in_outage: Cell<bool>,
    attempted: SetOnce<()>,
    reconnected: Cell<bool>,
    /// Slots whose release did not get through. There are no more than were in flight when Redis went away.
    unreleased: RefCell<Vec<(Action, Charge)>>,
}

impl Pool {
    pub fn new(settings: RedisSettings, clock: Clock) -> Self {
        Self {
            context: Rc::new(Context { settings, clock, link_broke: Notify::new() }),
            layout: RefCell::default(),
            links: RefCell::default(),
            in_outage: Cell::new(false),
            attempted: SetOnce::new(),
            reconnected: Cell::new(false),
            unreleased: RefCell::default(),
        }
    }

    pub fn settings(&self) -> &RedisSettings {
        &self.context.settings
    }

    /// Outside a cluster, one script can touch any key, so all count as one slot.
    pub fn slot(&self, key: CounterKey) -> u16 {
        if matches!(self.settings().topology, Topology::Cluster(_)) { batch::slot(key) } else { 0 }
    }

    pub fn link(&self, slot: u16) -> Option<Rc<Link>> {
        let index = self.layout.borrow().iter().position(|(slots, _)| slots.contains(&slot))?;
        self.links.borrow()[index].clone().filter(|link| link.works())
    }

    pub fn is_whole(&self) -> bool {
        let links = self.links.borrow();
        !links.is_empty() && links.iter().all(|link| link.as_ref().is_some_and(|link| link.works()))
    }

    pub fn is_worth_waiting_for(&self) -> bool {
        !self.in_outage.get()
    }

    pub fn note_wasted_wait(&self) {
        if !self.is_whole() {
            self.begin_outage("no connection in time");
        }
    }

    pub fn release_on_return(&self, action: Action, charge: Charge) {
        self.unreleased.borrow_mut().push((action, charge));
    }

    pub fn take_reconnected(&self) -> bool {
        self.reconnected.take()
    }

    pub async fn first_attempt(&self) {
        self.attempted.wait().await;
    }

    pub async fn keep_connected(self: Rc<Self>) {
        let mut last_break = None;
        loop {
            let repaired = self.repair().await;
            let _ = self.attempted.set(());
            self.send_releases();
            match repaired {
                Ok(()) => {
                    self.reconnected.set(true);
                    self.watch().await;
                    // A server that takes connections but fails scripts, as a full one does, is not redialled in a loop.
                    if last_break.replace(Instant::now()).is_none_or(|before| before.elapsed() > HEARTBEAT) {
                        continue;
                    }
                    let fault = self.links.borrow().iter().flatten().find_map(|link| link.fault.borrow().clone());
                    match fault {
                        Some((why, Failure::Unanswered)) => self.begin_outage(&why),
                        _ => {
                            sleep(REDIRECT_PAUSE).await;
                            continue;
                        }
                    }
                }
                Err(why) => self.begin_outage(&why),
            }
            sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Returns when a link has broken.
    async fn watch(&self) {
        if self.in_outage.replace(false) {
            tracing::info!("Redis is back; counters are shared again");
        }
        while self.is_whole() {
            if timeout(HEARTBEAT, self.context.link_broke.notified()).await.is_err() {
                self.send_releases();
                let links = self.links.borrow().clone();
                join_all(links.iter().flatten().map(|link| link.ping())).await;
            }
        }
    }

    fn begin_outage(&self, why: &str) {
        if !self.in_outage.replace(true) {
            tracing::warn!("Redis is unavailable ({why}); `counters.on_failure` applies until it is back");
        }
    }

    async fn repair(&self) -> Result<(), String> {
        let known = self.layout.borrow().clone();
        let layout = self.in_time(self.settings().discover(&known)).await?;
        let mut servers: Vec<&ConnectionInfo> = Vec::new();
        for (_, server) in &layout {
            if servers.iter().all(|listed| listed.addr() != server.addr()) {
                servers.push(server);
            }
        }
        let opened = join_all(servers.into_iter().map(|server| self.link_to(server))).await;
        let link_of =
            |server: &ConnectionInfo| opened.iter().flatten().find(|link| link.address == *server.addr()).cloned();
        self.links.replace(layout.iter().map(|(_, server)| link_of(server)).collect());
        self.layout.replace(layout);
        opened.into_iter().try_for_each(|link| link.map(drop))
    }

    async fn link_to(&self, server: &ConnectionInfo) -> Result<Rc<Link>, String> {
        let open =
            self.links.borrow().iter().flatten().find(|link| link.works() && link.address == *server.addr()).cloned();
        match open {
            Some(link) => Ok(link),
            None => self.in_time(Link::open(server, self.context.clone())).await,
        }
    }

    async fn in_time<T>(&self, attempt: impl Future<Output = redis::RedisResult<T>>) -> Result<T, String> {
        let result = timeout(self.settings().connect_timeout(), attempt).await.map_err(|_| "no answer in time")?;
        result.map_err(|error| error.to_string())
    }

    /// Runs before any new call can use a new link, so that slots freed during an outage refuse nobody.
    fn send_releases(&self) {
        self.unreleased.borrow_mut().retain(|(action, charge)| {
            let slot = self.slot(charge.key);
            self.link(slot).map(|link| link.submit(slot, *action, &[*charge])).is_none()
        });
    }
}
