//! One call's charges, from admission to settlement. Dropping it frees its slots, so a caller who hangs up leaks none.

use std::rc::Rc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout, timeout_at};

use super::charge::Action;
use super::{Charge, Limiter, Outcome, Status, Verdict};
use crate::clock::Micros;

/// A slot that another node frees wakes nobody here, so the front of the queue asks this often.
const SLOT_POLL: Duration = Duration::from_millis(20);

pub struct Ticket {
    limiter: Rc<Limiter>,
    charges: Vec<Charge>,
    /// Set while slots may be held.
    lease: Option<u64>,
}

impl Ticket {
    pub fn new(limiter: Rc<Limiter>, charges: Vec<Charge>) -> Self {
        Self { limiter, charges, lease: None }
    }

    pub fn charges(&self) -> &[Charge] {
        &self.charges
    }

    /// Whether `admit` may have to wait for a slot.
    pub fn may_queue(&self) -> bool {
        self.charges.iter().any(queues_for_slot)
    }

    /// Counts every charge or none. `duration` is the longest that the call can take once it has its turn.
    pub async fn admit(&mut self, duration: Micros, queue_has_room: bool) -> Verdict {
        if self.charges.is_empty() {
            Verdict::Admitted { delay: 0 }
        } else if queue_has_room && self.may_queue() {
            Box::pin(self.admit_in_turn(duration)).await
        } else {
            self.try_admit(duration).await
        }
    }

    async fn try_admit(&mut self, duration: Micros) -> Verdict {
        let mut action = Action::Admit { lease: 0, hold: 0 };
        if self.charges.iter().any(Charge::is_slot) {
            let lease = *self.lease.insert(fastrand::u64(..));
            let queueing = self.charges.iter().map(|charge| charge.rule.wait).max().unwrap_or(0);
            action = Action::Admit { lease, hold: queueing + duration };
        }
        let verdict = self.limiter.admit(action, &mut self.charges).await;
        if !matches!(verdict, Verdict::Admitted { .. }) {
            if self.charges.iter().any(|charge| charge.is_counted() || !charge.outcome.is_seen()) {
                self.refund().await;
                self.release().await;
            }
            self.lease = None;
        }
        verdict
    }

    /// Waits at each full `concurrent` limit, behind the calls that came first.
    async fn admit_in_turn(&mut self, duration: Micros) -> Verdict {
        let (memory, arrived, fresh) = (self.limiter.memory.clone(), Instant::now(), self.charges.clone());
        let deadline = |charge: &Charge| arrived + Duration::from_micros(charge.rule.wait);
        let mut queue =
            fresh.iter().position(|charge| queues_for_slot(charge) && memory.turnstiles.is_busy(charge.key));
        loop {
            let place = queue.map(|index| memory.turnstiles.join(fresh[index].key));
            let mut front = None;
            if let Some((index, place)) = queue.zip(place.as_ref()) {
                front = timeout_at(deadline(&fresh[index]), place.front.lock()).await.ok();
            }
            loop {
                self.charges.copy_from_slice(&fresh);
                let verdict = self.try_admit(duration).await;
                let mut refusing = self.charges.iter().enumerate().filter(|(_, charge)| charge.refuses());
                let patient = refusing.clone().all(|(_, one)| queues_for_slot(one) && Instant::now() < deadline(one));
                match (refusing.next().filter(|_| patient), &place) {
                    (None, _) => return verdict,
                    (Some((index, _)), Some(place)) if queue == Some(index) && front.is_some() => {
                        let _ = timeout(SLOT_POLL, place.slot_freed.notified()).await;
                    }
                    (Some((index, _)), _) => {
                        queue = Some(index);
                        break;
                    }
                }
            }
        }
    }

    /// Gives back everything: the call was not served.
    pub async fn refund(&mut self) {
        self.settle(|_| Some(0)).await;
    }

    /// Corrects charges to what `actual` gives for their index.
    pub async fn settle(&mut self, actual: impl Fn(usize) -> Option<u64>) {
        let mut pending = Vec::new();
        for (index, charge) in self.charges.iter_mut().enumerate() {
            let is_open = |actual: &u64| *actual != charge.amount && charge.is_counted() && !charge.is_slot();
            let Some(actual) = actual(index).filter(is_open) else { continue };
            let action = if actual < charge.amount { Action::Refund } else { Action::Surcharge };
            charge.amount = actual.abs_diff(charge.amount);
            pending.extend(self.limiter.correct(action, charge).map(|corrected| (index, corrected)));
            charge.amount = actual;
            if actual == 0 {
                charge.outcome.status = Status::Within;
            }
        }
        for (index, corrected) in pending {
            if let Ok(Charge { outcome: Outcome { remaining, reset, .. }, .. }) = corrected.await {
                self.charges[index].outcome = Outcome { remaining, reset, ..self.charges[index].outcome };
            }
        }
    }

    /// Sets or renews the exemption of each charge that has one.
    pub async fn exempt(&mut self) {
        for charge in self.charges.iter().filter(|charge| charge.exemption.is_some()) {
            if let Some(marked) = self.limiter.correct(Action::Exempt, &mut { *charge }) {
                let _ = marked.await;
            }
        }
    }

    /// Frees the slots, and waits until Redis has them back: the caller's next call may go to another node.
    pub async fn release(&mut self) {
        for released in self.start_release() {
            let _ = released.await;
        }
    }

    fn start_release(&mut self) -> Vec<JoinHandle<Charge>> {
        let Some(lease) = self.lease.take() else { return Vec::new() };
        let release = |slot: &Charge| {
            let released = self.limiter.correct(Action::Release { lease }, &mut { *slot });
            if queues_for_slot(slot) && slot.is_counted() {
                self.limiter.memory.turnstiles.wake(slot.key);
            }
            // A call that has already waited for Redis in vain does not wait again.
            released.filter(|_| slot.outcome.in_redis)
        };
        self.charges.iter().filter(|charge| charge.is_slot()).filter_map(release).collect()
    }
}

fn queues_for_slot(charge: &Charge) -> bool {
    charge.is_slot() && charge.rule.wait > 0 && !charge.rule.shadow
}

impl Drop for Ticket {
    fn drop(&mut self) {
        drop(self.start_release());
    }
}
