//! Counters shared through Redis. Each worker has its own store, so that a call never waits for another thread.

mod batch;
mod link;
mod pool;
mod restore;
mod topology;

use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{Instant, sleep};

use self::link::Failure;
use self::pool::Pool;
pub use self::topology::{RedisSettings, Topology};
use super::Charge;
use super::charge::Action;
use crate::clock::Clock;

const RETRY_PAUSE: Duration = Duration::from_millis(2);

pub struct RedisStore {
    pool: Rc<Pool>,
    upkeep: JoinHandle<()>,
}

impl RedisStore {
    /// Connects in the background. With a manual clock, the script takes its time from that clock.
    pub fn start(settings: RedisSettings, clock: Clock) -> Self {
        let pool = Rc::new(Pool::new(settings, clock));
        Self { upkeep: spawn_local(pool.clone().keep_connected()), pool }
    }

    /// Waits for the first attempt to connect to end, well or badly.
    pub async fn first_attempt(&self) {
        self.pool.first_attempt().await;
    }

    pub fn is_up(&self) -> bool {
        self.pool.is_whole()
    }

    /// Sets the outcome of each charge that Redis answers for.
    pub(super) async fn apply(&self, action: Action, charges: &mut [Charge]) {
        apply(&self.pool, action, charges).await;
    }

    /// As `apply`, but it runs to its end whether or not anyone waits for it.
    pub(super) fn spawn(&self, action: Action, mut charge: Charge) -> JoinHandle<Charge> {
        let pool = self.pool.clone();
        spawn_local(async move {
            charge.outcome.in_redis = false;
            apply_in_slot(&pool, pool.slot(charge.key), action, std::slice::from_mut(&mut charge)).await;
            if matches!(action, Action::Release { .. }) && !charge.outcome.in_redis {
                pool.release_on_return(action, charge);
            }
            charge
        })
    }
}

impl Drop for RedisStore {
    fn drop(&mut self) {
        self.upkeep.abort();
    }
}

async fn apply(pool: &Pool, action: Action, charges: &mut [Charge]) {
    let Some(first) = charges.first().map(|charge| pool.slot(charge.key)) else { return };
    if charges.iter().all(|charge| pool.slot(charge.key) == first) {
        return apply_in_slot(pool, first, action, charges).await;
    }
    let mut slots: Vec<_> = charges.iter().map(|charge| pool.slot(charge.key)).collect();
    slots.sort_unstable();
    slots.dedup();
    let parts = slots.into_iter().map(|slot| {
        let (indexes, mut part): (Vec<usize>, Vec<Charge>) =
            charges.iter().copied().enumerate().filter(|(_, charge)| pool.slot(charge.key) == slot).unzip();
        async move {
            apply_in_slot(pool, slot, action, &mut part).await;
            indexes.into_iter().zip(part)
        }
    });
    let parts = join_all(parts);
    // Set before the wait, in case the caller hangs up during it and its slots must be released.
    charges.iter_mut().for_each(|charge| charge.outcome.sent = pool.link(pool.slot(charge.key)).is_some());
    for (index, charge) in parts.await.into_iter().flatten() {
        charges[index] = charge;
    }
}

async fn apply_in_slot(pool: &Pool, slot: u16, action: Action, charges: &mut [Charge]) {
    let mut deadline = None;
    loop {
        if let Some(link) = pool.link(slot) {
            charges.iter_mut().for_each(|charge| charge.outcome.sent = true);
            match link.submit(slot, action, charges).await {
                Ok(Ok(reply)) => return batch::read_outcomes(reply, charges),
                Ok(Err(Failure::NotRun)) => {}
                Ok(Err(Failure::Unanswered)) | Err(_) => return,
            }
        } else if !pool.is_worth_waiting_for() {
            return;
        }
        if Instant::now() >= *deadline.get_or_insert_with(|| Instant::now() + pool.settings().timeout) {
            return pool.note_wasted_wait();
        }
        sleep(RETRY_PAUSE).await;
    }
}
