//! What is known of an upstream's state: calls in flight, and replicas that refuse connections.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use smallvec::SmallVec;

use crate::clock::{Micros, SECOND};
use crate::config::Priority;

/// How long a replica that refused a connection is tried last.
const REST: Micros = SECOND;

pub struct Load {
    in_flight: AtomicUsize,
    turn: AtomicUsize,
    /// For each replica: when to try it first again, or zero if it took its last connection.
    resting_until: Box<[AtomicU64]>,
    pub shed: AtomicU64,
    pub failures: AtomicU64,
}

/// A place among the calls in flight, given up when dropped.
pub struct Slot<'a>(&'a Load);

impl Load {
    pub fn new(replicas: usize) -> Self {
        Self {
            in_flight: AtomicUsize::new(0),
            turn: AtomicUsize::new(0),
            resting_until: (0..replicas).map(|_| AtomicU64::new(0)).collect(),
            shed: AtomicU64::new(0),
            failures: AtomicU64::new(0),
        }
    }

    /// For calls whose failure the caller reports itself: no refusal is news.
    pub(super) fn quiet(replicas: usize) -> Self {
        Self { resting_until: (0..replicas).map(|_| AtomicU64::new(1)).collect(), ..Self::new(0) }
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.load(Relaxed)
    }

    pub fn replicas_up(&self) -> usize {
        self.resting_until.iter().filter(|until| until.load(Relaxed) == 0).count()
    }

    pub fn enter(&self, priority: Priority, max_in_flight: usize) -> Option<Slot<'_>> {
        let ceiling = match priority {
            Priority::Low => max_in_flight / 2,
            Priority::Normal => max_in_flight.saturating_mul(9) / 10,
            Priority::Critical => max_in_flight,
        };
        let entered = self.in_flight.fetch_update(Relaxed, Relaxed, |now| (now < ceiling.max(1)).then_some(now + 1));
        entered.inspect_err(|_| _ = self.shed.fetch_add(1, Relaxed)).ok().map(|_| Slot(self))
    }

    /// The replicas in the order to try them: those that are up take turns, and resting ones come last.
    /// After a rest, a replica gets one of its turns, and not all: it may take seconds to fail again.
    pub(super) fn order(&self, now: Micros) -> SmallVec<[usize; 4]> {
        if self.resting_until.len() == 1 {
            return SmallVec::from_slice(&[0]);
        }
        let (mut up, resting): (SmallVec<_>, SmallVec<[_; 4]>) =
            (0..self.resting_until.len()).partition(|&replica| self.resting_until[replica].load(Relaxed) == 0);
        let turn = self.turn.fetch_add(1, Relaxed);
        let first = turn % up.len().max(1);
        up.rotate_left(first);
        for replica in resting {
            let renew = |until| (until != 0 && until <= now).then_some(now + REST);
            let is_due = turn % self.resting_until.len() == replica
                && self.resting_until[replica].fetch_update(Relaxed, Relaxed, renew).is_ok();
            up.insert(if is_due { 0 } else { up.len() }, replica);
        }
        up
    }

    /// Returns whether this is news.
    pub(super) fn note_refused(&self, replica: usize, now: Micros) -> bool {
        self.resting_until[replica].fetch_max(now + REST, Relaxed) == 0
    }

    pub(super) fn note_connected(&self, replica: usize) {
        if self.resting_until[replica].load(Relaxed) != 0 {
            self.resting_until[replica].store(0, Relaxed);
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Relaxed);
    }
}
