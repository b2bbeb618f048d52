//! Counters shared through Redis. Each worker has its own store, so that a call never waits for another thread.

mod batch;
mod dispatch;
mod failure;
mod link;
mod names;
mod outages;
mod pool;
mod topology;

use std::rc::Rc;
use std::sync::Arc;

use bytes::BufMut;
use redis::Value;
use tokio::task::{JoinHandle, spawn_local};

use self::failure::Failure;
use self::names::KeyNames;
pub(super) use self::outages::Outages;
use self::pool::Pool;
pub use self::topology::{RedisSettings, Topology};
use super::charge::Action;
use super::history::History;
use super::{Charge, CounterKey, MemoryStore};
use crate::clock::{Clock, Micros};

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

    /// Makes the store tell the node of outages, and of Redis's time.
    pub(super) fn report_to(&self, node: Arc<MemoryStore>) {
        self.pool.report_to(node);
    }

    /// Waits for the first attempt to connect to end, well or badly.
    pub async fn first_attempt(&self) {
        self.pool.first_attempt().await;
    }

    /// Whether every worker of this node can count in Redis.
    pub fn is_up(&self) -> bool {
        self.pool.outage().is_none()
    }

    /// Why counting in Redis does not work, or `None` if it does.
    pub fn outage(&self) -> Option<String> {
        self.pool.outage().map(|cause| cause.to_string())
    }

    /// Sets the outcome of each charge that Redis answers for.
    pub(super) async fn apply(&self, action: Action, charges: &mut [Charge]) {
        dispatch::apply(&self.pool, action, charges).await;
    }

    /// As `apply`, but it runs to its end whether or not anyone waits for it.
    pub(super) fn spawn(&self, action: Action, mut charge: Charge) -> JoinHandle<Charge> {
        let pool = self.pool.clone();
        spawn_local(async move {
            charge.outcome.in_redis = false;
            dispatch::apply(&pool, action, std::slice::from_mut(&mut charge)).await;
            if matches!(action, Action::Release { .. }) && !charge.outcome.in_redis {
                pool.release_on_return(action, charge);
            }
            charge
        })
    }

    /// Raises a counter to its history. Doing so twice changes nothing. Returns `false`, and does nothing, if the counter
    /// was reset after the database's revision `last_reset`.
    pub(super) async fn restore(
        &self,
        key: CounterKey,
        history: &History,
        last_reset: u64,
        now: Micros,
    ) -> Result<bool, Failure> {
        let slices = history.slices();
        let mut packed = Vec::new();
        packed.put_f64_le(-((8 + 16 * slices.len()) as f64));
        for slice in slices {
            packed.put_f64_le(slice.at as f64);
            packed.put_f64_le(slice.amount as f64);
        }
        let lifetime = slices.iter().map(|slice| slice.expires.saturating_sub(now)).max().unwrap_or(0);
        let mut command = redis::cmd("EVAL");
        command.arg(include_str!("restore.lua")).arg(1).arg(KeyNames::new(&self.pool.settings().prefix).of(key));
        command.arg(&packed[..]).arg(lifetime / 1000 + 1).arg(last_reset);
        Ok(dispatch::run_command(&self.pool, key, &command).await? == Value::Int(1))
    }
}

impl Drop for RedisStore {
    fn drop(&mut self) {
        self.upkeep.abort();
    }
}
