//! An upstream's state: its calls in flight, and a passive health check of its replicas.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use smallvec::SmallVec;

use super::failure::Failure;
use super::health::LastCall;
use crate::capacity::{FairShare, Share};
use crate::clock::{Micros, SECOND};
use crate::config::Priority;
use crate::limit::Subject;

/// How long a replica that took no connection is tried last.
const DOWN_FOR: Micros = SECOND;
const UP: Micros = 0;

pub struct Load {
    in_flight: FairShare,
    /// Counts calls, for round robin.
    turn: AtomicUsize,
    /// For each replica: `UP`, or the time at which to probe it again.
    down_until: Box<[AtomicU64]>,
    /// One for each replica.
    pub(super) last_calls: Box<[LastCall]>,
    pub shed: AtomicU64,
    pub failures: AtomicU64,
}

impl Load {
    pub fn new(replicas: usize) -> Self {
        Self {
            in_flight: FairShare::default(),
            turn: AtomicUsize::new(0),
            down_until: (0..replicas).map(|_| AtomicU64::new(UP)).collect(),
            last_calls: (0..replicas).map(|_| LastCall::default()).collect(),
            shed: AtomicU64::new(0),
            failures: AtomicU64::new(0),
        }
    }

    /// For calls that report their own failure. Every replica starts as down, so none is logged for going down.
    pub(super) fn unlogged(replicas: usize) -> Self {
        Self { down_until: (0..replicas).map(|_| AtomicU64::new(UP + 1)).collect(), ..Self::new(replicas) }
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.in_use()
    }

    pub fn replicas_up(&self) -> usize {
        self.down_until.iter().filter(|until| until.load(Relaxed) == UP).count()
    }

    /// Takes a place among the calls in flight, from the caller's fair share of what its priority may fill.
    pub fn enter(
        &self,
        caller: Option<Subject>,
        priority: Priority,
        max_in_flight: usize,
    ) -> Result<Share<'_>, Failure> {
        let ceiling = match priority {
            Priority::Low => max_in_flight / 2,
            Priority::Normal => max_in_flight.saturating_mul(9) / 10,
            Priority::Critical => max_in_flight,
        };
        let ceiling = ceiling.max(1);
        // One caller's calls of a higher priority must not take the last quarter of this priority's part either.
        let despite_greedy_callers = |_| {
            let excess = self.in_flight.excess_over(ceiling - ceiling / 4);
            self.in_flight.take(caller, max_in_flight.min(ceiling + excess))
        };
        self.in_flight.take(caller, ceiling).or_else(despite_greedy_callers).map_err(|_| {
            self.shed.fetch_add(1, Relaxed);
            Failure::AtCapacity
        })
    }

    /// The replicas in the order to try them. Those that are up take turns, and those that are down come last. Once a
    /// replica's time is over, one call probes it first. Only one does, because it may take seconds to fail again.
    pub(super) fn order(&self, now: Micros) -> SmallVec<[usize; 4]> {
        let count = self.down_until.len();
        if count == 1 {
            return SmallVec::from_slice(&[0]);
        }
        let (mut order, down): (SmallVec<_>, SmallVec<[_; 4]>) =
            (0..count).partition(|&replica| self.down_until[replica].load(Relaxed) == UP);
        let turn = self.turn.fetch_add(1, Relaxed);
        let first = turn % order.len().max(1);
        order.rotate_left(first);
        for replica in down {
            if turn % count == replica && self.claim_probe(replica, now) {
                order.insert(0, replica);
            } else {
                order.push(replica);
            }
        }
        order
    }

    fn claim_probe(&self, replica: usize, now: Micros) -> bool {
        let postpone = |until| (until != UP && until <= now).then_some(now + DOWN_FOR);
        self.down_until[replica].fetch_update(Relaxed, Relaxed, postpone).is_ok()
    }

    /// Returns whether the replica was up until now.
    pub(super) fn mark_down(&self, replica: usize, now: Micros) -> bool {
        self.down_until[replica].fetch_max(now + DOWN_FOR, Relaxed) == UP
    }

    pub(super) fn mark_up(&self, replica: usize) {
        // Reading first keeps workers from writing to one cache line on every call.
        if self.down_until[replica].load(Relaxed) != UP {
            self.down_until[replica].store(UP, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_caller_cannot_shut_others_out_of_a_lower_priority() {
        let load = Load::new(1);
        let [greedy, modest] = [b"a", b"b"].map(|name| Some(Subject::new("test", name)));
        let held: Vec<_> = std::iter::from_fn(|| load.enter(greedy, Priority::Normal, 20).ok()).collect();
        assert_eq!(held.len(), 14);
        assert!(load.enter(greedy, Priority::Low, 20).is_err() && load.enter(modest, Priority::Low, 20).is_ok());
    }
}
