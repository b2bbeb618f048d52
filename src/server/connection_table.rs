//! Bounds a set of connections. An address gets a fair share of the places, and idle connections are closed first.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use futures_util::future::AbortHandle;
use indexmap::IndexMap;
use parking_lot::Mutex;

use crate::capacity::{FairShare, Share};
use crate::limit::Subject;

#[derive(Clone, Copy)]
enum State {
    /// No call is in progress, and none was since the table last looked.
    Idle,
    /// No call is in progress, but the connection is new or has just had one.
    RecentlyUsed,
    Busy,
    Closing,
}

/// What every thread may know of one connection.
pub(super) struct Activity {
    /// `None` for a trusted proxy.
    pub address: Option<Subject>,
    state: AtomicU8,
    close: AbortHandle,
}

impl Activity {
    pub fn new(address: Option<Subject>, close: AbortHandle) -> Arc<Self> {
        Arc::new(Self { address, state: AtomicU8::new(State::RecentlyUsed as u8), close })
    }

    /// Returns false if the connection is already being closed, in which case the call must not start.
    pub fn become_busy(&self) -> bool {
        let unless_closing = |state| (state != State::Closing as u8).then_some(State::Busy as u8);
        self.state.fetch_update(Relaxed, Relaxed, unless_closing).is_ok()
    }

    pub fn become_idle(&self) {
        self.change(State::Busy, State::RecentlyUsed);
    }

    fn change(&self, from: State, to: State) -> bool {
        self.state.compare_exchange(from as u8, to as u8, Relaxed, Relaxed).is_ok()
    }
}

pub(super) struct ConnectionTable {
    capacity: usize,
    places: FairShare,
    ring: Mutex<Ring>,
}

/// The connections, for the clock algorithm of page replacement, which finds one that has been idle for long.
#[derive(Default)]
struct Ring {
    /// The key is the address of the value in memory.
    connections: IndexMap<usize, Arc<Activity>>,
    hand: usize,
}

/// A connection's place in a table. Dropping it frees the place.
pub(super) struct Place<'a> {
    table: &'a ConnectionTable,
    key: usize,
    _share: Share<'a>,
}

impl ConnectionTable {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, places: FairShare::default(), ring: Mutex::default() }
    }

    /// Finds a place, if need be by closing an idle connection. Returns `None` if there is none to close.
    pub fn enter(&self, activity: &Arc<Activity>) -> Option<Place<'_>> {
        let mut share = self.places.share(activity.address, self.capacity);
        let mut ring = self.ring.lock();
        if share.grow(1).is_err() {
            // An address that holds a quarter of the places makes room only among its own connections.
            let only_of = activity.address.filter(|address| self.places.held_by(*address) >= self.capacity / 4);
            ring.close_one_idle(only_of)?;
            share.force_one();
        }
        let key = Arc::as_ptr(activity).addr();
        ring.connections.insert(key, activity.clone());
        Some(Place { table: self, key, _share: share })
    }
}

impl Ring {
    /// Goes round at most twice: the first round may only mark recently used connections as idle.
    fn close_one_idle(&mut self, only_of: Option<Subject>) -> Option<()> {
        for _ in 0..2 * self.connections.len() {
            self.hand = (self.hand + 1) % self.connections.len();
            let candidate = &self.connections[self.hand];
            if only_of.is_some() && candidate.address != only_of {
                continue;
            }
            if candidate.change(State::Idle, State::Closing) {
                tracing::debug!("an idle connection is closed to make room for a new one");
                candidate.close.abort();
                return Some(());
            }
            candidate.change(State::RecentlyUsed, State::Idle);
        }
        None
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.table.ring.lock().connections.swap_remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from(address: u8) -> Arc<Activity> {
        Activity::new(Some(Subject::new("ip", &[address])), AbortHandle::new_pair().0)
    }

    fn closed(connections: &[Arc<Activity>]) -> usize {
        connections.iter().filter(|connection| connection.close.is_aborted()).count()
    }

    #[test]
    fn an_address_over_its_share_loses_only_its_own_idle_connections() {
        let table = ConnectionTable::new(8);
        let greedy: Vec<_> = (0..6).map(|_| from(1)).collect();
        let mut places: Vec<_> = greedy.iter().map(|connection| table.enter(connection).unwrap()).collect();
        let modest = from(2);
        places.push(table.enter(&modest).unwrap());
        assert!(greedy.iter().all(|connection| connection.become_busy()));
        assert!(table.enter(&from(1)).is_none());

        greedy[3].become_idle();
        assert!(table.enter(&from(1)).is_some());
        assert_eq!((closed(&greedy), closed(&[modest])), (1, 0));
        assert!(!greedy[3].become_busy());
    }

    #[test]
    fn a_full_table_closes_an_idle_connection_for_a_newcomer_and_never_a_busy_one() {
        let table = ConnectionTable::new(8);
        let others: Vec<_> = (0..8).map(from).collect();
        let _places: Vec<_> = others.iter().map(|connection| table.enter(connection).unwrap()).collect();
        assert!(others[1..].iter().all(|connection| connection.become_busy()));
        assert!(table.enter(&from(99)).is_some());
        assert!(table.enter(&from(98)).is_none());
        assert_eq!((closed(&others[..1]), closed(&others[1..])), (1, 0));
    }
}
