//! One call's charges, from admission to settlement.
//!
//! Settling corrects what the call is charged, and never touches its `concurrent` slots. The slots are freed by
//! [`Ticket::release`], or else when the ticket is dropped.

use std::pin::{Pin, pin};
use std::rc::Rc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout, timeout_at};

use super::charge::Action;
use super::{Charge, Limiter, Status, Verdict};
use crate::clock::Micros;

/// A slot that another node frees wakes nobody on this node, so the call at the front of a queue asks this often.
const SLOT_POLL: Duration = Duration::from_millis(20);

pub struct Ticket {
    limiter: Rc<Limiter>,
    charges: Vec<Charge>,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// The call holds no slot: it has not asked for one, needs none, was refused, or has given them back.
    NoSlots,
    /// The call waits for a slot of the charge with this index.
    Queued { index: usize },
    /// The store has been asked for slots under this lease, and may have granted them.
    Asking { lease: u64 },
    /// The call was admitted, and its slots are held under this lease.
    Holding { lease: u64 },
}

/// How a call's time in one queue ended.
enum QueueExit {
    Decided(Verdict),
    /// The limit of the charge with this index is full, so the call moves to that queue.
    MoveTo(usize),
    CallerGone,
}

/// What stays the same while a call goes from queue to queue.
struct Waiter {
    arrived: Instant,
    duration: Micros,
    /// The charges as they were before the first attempt.
    unasked: Vec<Charge>,
}

impl Waiter {
    fn deadline(&self, charge: &Charge) -> Instant {
        self.arrived + Duration::from_micros(charge.rule.wait)
    }
}

impl Ticket {
    pub fn new(limiter: Rc<Limiter>, charges: Vec<Charge>) -> Self {
        Self { limiter, charges, state: State::NoSlots }
    }

    pub fn charges(&self) -> &[Charge] {
        &self.charges
    }

    /// Whether admission may have to wait for a slot.
    pub fn may_queue(&self) -> bool {
        self.charges.iter().any(queues_for_slot)
    }

    /// Whether the call holds a slot of any `concurrent` limit.
    pub fn holds_slots(&self) -> bool {
        matches!(self.state, State::Holding { .. })
    }

    /// Counts every charge or none. `duration` is the longest that the call can take once it has its turn.
    ///
    /// The future must be polled to its end. On Redis Cluster, dropping it could leave some of the charges counted.
    pub async fn admit(&mut self, duration: Micros, queue_has_room: bool) -> Verdict {
        let verdict = self.admit_until(duration, queue_has_room, std::future::pending()).await;
        verdict.expect("a pending future never completes")
    }

    /// As [`Ticket::admit`], but a call that waits for a slot gives up when `gone` completes. The result is then
    /// `None`, and nothing is charged or held. A round trip to Redis is never abandoned.
    pub async fn admit_until(
        &mut self,
        duration: Micros,
        queue_has_room: bool,
        gone: impl Future<Output = ()>,
    ) -> Option<Verdict> {
        if self.charges.is_empty() {
            Some(Verdict::Admitted { delay: 0 })
        } else if queue_has_room && self.may_queue() {
            // Boxed, so that the future of a call that cannot queue stays small.
            Box::pin(self.admit_in_turn(duration, gone)).await
        } else {
            Some(self.try_admit(duration).await)
        }
    }

    async fn try_admit(&mut self, duration: Micros) -> Verdict {
        let mut action = Action::Admit { lease: 0, hold: 0 };
        if self.charges.iter().any(Charge::is_slot) {
            let lease = fastrand::u64(..);
            let longest_wait = self.charges.iter().map(|charge| charge.rule.wait).max().unwrap_or(0);
            action = Action::Admit { lease, hold: longest_wait + duration };
            self.enter(State::Asking { lease });
        }
        let verdict = self.limiter.admit(action, &mut self.charges).await;
        let is_admitted = matches!(verdict, Verdict::Admitted { .. });
        if !is_admitted {
            // The charges of one call may lie in several stores or cluster slots, and some may have been counted.
            self.refund().await;
        }
        if let State::Asking { lease } = self.state {
            if is_admitted && self.charges.iter().any(may_hold_slot) {
                self.enter(State::Holding { lease });
            } else {
                self.release().await;
            }
        }
        verdict
    }

    /// Waits at each full `concurrent` limit, behind the calls that came first.
    async fn admit_in_turn(&mut self, duration: Micros, gone: impl Future<Output = ()>) -> Option<Verdict> {
        let mut gone = pin!(gone);
        let waiter = Waiter { arrived: Instant::now(), duration, unasked: self.charges.clone() };
        let turnstiles = &self.limiter.memory.turnstiles;
        let has_queue = |charge: &Charge| queues_for_slot(charge) && turnstiles.is_busy(charge.key);
        let mut exit = match self.charges.iter().position(has_queue) {
            Some(index) => QueueExit::MoveTo(index),
            None => self.attempt(&waiter).await,
        };
        loop {
            match exit {
                QueueExit::Decided(verdict) => return Some(verdict),
                QueueExit::MoveTo(index) => exit = self.wait_in_queue(index, &waiter, gone.as_mut()).await,
                QueueExit::CallerGone => {
                    self.charges.copy_from_slice(&waiter.unasked);
                    self.enter(State::NoSlots);
                    return None;
                }
            }
        }
    }

    async fn wait_in_queue(
        &mut self,
        index: usize,
        waiter: &Waiter,
        mut gone: Pin<&mut impl Future<Output = ()>>,
    ) -> QueueExit {
        self.enter(State::Queued { index });
        let memory = self.limiter.memory.clone();
        let charge = &waiter.unasked[index];
        let place = memory.turnstiles.join(charge.key);
        // A call whose time runs out before it reaches the front makes one last attempt, which decides.
        let _front = tokio::select! {
            biased;
            () = &mut gone => return QueueExit::CallerGone,
            front = timeout_at(waiter.deadline(charge), place.front.lock()) => front,
        };
        loop {
            match self.attempt(waiter).await {
                QueueExit::MoveTo(full) if full == index => self.enter(State::Queued { index }),
                exit => return exit,
            }
            tokio::select! {
                biased;
                () = &mut gone => return QueueExit::CallerGone,
                _ = timeout(SLOT_POLL, place.slot_freed.notified()) => {}
            }
        }
    }

    /// Asks once. The call goes on waiting only if it still has time to wait at every limit that refused it.
    async fn attempt(&mut self, waiter: &Waiter) -> QueueExit {
        self.charges.copy_from_slice(&waiter.unasked);
        let verdict = self.try_admit(waiter.duration).await;
        let can_wait = |charge: &Charge| queues_for_slot(charge) && Instant::now() < waiter.deadline(charge);
        let can_wait_for_all = self.charges.iter().filter(|charge| charge.refuses()).all(can_wait);
        match self.charges.iter().position(Charge::refuses) {
            Some(index) if can_wait_for_all => QueueExit::MoveTo(index),
            _ => QueueExit::Decided(verdict),
        }
    }

    /// Gives back every charge but the slots, because the call was not served.
    pub async fn refund(&mut self) {
        self.settle(|_| Some(0)).await;
    }

    /// Corrects each charge to the amount that `actual` gives for its index. Slots are left as they are.
    pub async fn settle(&mut self, actual: impl Fn(usize) -> Option<u64>) {
        let mut in_redis = Vec::new();
        for (index, charge) in self.charges.iter_mut().enumerate() {
            if !charge.is_counted() || charge.is_slot() {
                continue;
            }
            let Some(actual) = actual(index).filter(|actual| *actual != charge.amount) else { continue };
            let action = if actual < charge.amount { Action::Refund } else { Action::Surcharge };
            charge.amount = actual.abs_diff(charge.amount);
            if let Some(correction) = self.limiter.correct(action, charge) {
                in_redis.push((index, correction));
            }
            charge.amount = actual;
            if actual == 0 {
                charge.outcome.status = Status::Within;
            }
        }
        for (index, correction) in in_redis {
            if let Ok(corrected) = correction.await {
                self.limiter.memory.ledger.note_answer(&corrected);
                let outcome = &mut self.charges[index].outcome;
                outcome.remaining = corrected.outcome.remaining;
                outcome.reset = corrected.outcome.reset;
            }
        }
    }

    /// Sets or renews the login exemption of each charge that has one.
    pub async fn exempt(&mut self) {
        for mut charge in self.charges.iter().copied().filter(|charge| charge.exemption.is_some()) {
            if let Some(in_redis) = self.limiter.correct(Action::Exempt, &mut charge) {
                let _ = in_redis.await;
            }
        }
    }

    /// Makes the leases of the held slots last for at least `hold` from now. Only leases in Redis can lapse: a slot in
    /// memory is held until it is freed.
    pub async fn renew(&mut self, hold: Micros) {
        let State::Holding { lease } = self.state else { return };
        let is_leased = |charge: &&Charge| charge.is_slot() && charge.is_counted() && charge.outcome.in_redis;
        let mut leased: Vec<Charge> = self.charges.iter().filter(is_leased).copied().collect();
        if let Some(redis) = self.limiter.redis() {
            redis.apply(Action::Renew { lease, hold }, &mut leased).await;
        }
    }

    /// Frees the slots, and waits until Redis has them back, because the caller's next call may go to another node.
    pub async fn release(&mut self) {
        for in_redis in self.start_release() {
            let _ = in_redis.await;
        }
    }

    /// Returns the releases that are worth waiting for.
    fn start_release(&mut self) -> Vec<JoinHandle<Charge>> {
        let mut releases = Vec::new();
        let (State::Asking { lease } | State::Holding { lease }) = self.state else { return releases };
        self.enter(State::NoSlots);
        for mut slot in self.charges.iter().copied().filter(may_hold_slot) {
            let release = self.limiter.correct(Action::Release { lease }, &mut slot);
            if queues_for_slot(&slot) && slot.is_counted() {
                self.limiter.memory.turnstiles.wake(slot.key);
            }
            // A call that has already waited for Redis in vain does not wait again.
            if slot.outcome.in_redis {
                releases.extend(release);
            }
        }
        releases
    }

    fn enter(&mut self, state: State) {
        tracing::debug!(from = ?self.state, to = ?state, "ticket");
        self.state = state;
    }
}

fn queues_for_slot(charge: &Charge) -> bool {
    charge.is_slot() && charge.rule.wait > 0 && !charge.rule.shadow
}

/// Redis may have granted a slot whose answer never arrived.
fn may_hold_slot(charge: &Charge) -> bool {
    let is_unanswered = charge.outcome.sent && !charge.outcome.in_redis;
    charge.is_slot() && (charge.is_counted() || is_unanswered)
}

impl Drop for Ticket {
    fn drop(&mut self) {
        drop(self.start_release());
    }
}
