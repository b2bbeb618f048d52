//! Takes a call's charges to the servers that hold their counters. A command is sent again only if Redis has said that
//! it did not run it, so nothing is charged twice.

use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use redis::{Cmd, Value};
use tokio::time::{Instant, sleep, timeout};

use super::failure::Failure;
use super::link::Link;
use super::pool::Pool;
use super::topology::redirected;
use crate::limit::charge::Action;
use crate::limit::limiter::Part;
use crate::limit::{Charge, CounterKey};

const RETRY_PAUSE: Duration = Duration::from_millis(2);

/// Sets the outcome of each charge that Redis answers for.
pub(super) async fn apply(pool: &Pool, action: Action, charges: &mut [Charge]) {
    let Some(first) = charges.first().map(|charge| pool.slot(charge.key)) else { return };
    if charges.iter().all(|charge| pool.slot(charge.key) == first) {
        return apply_in_slot(pool, first, action, charges).await;
    }
    let mut slots: Vec<u16> = charges.iter().map(|charge| pool.slot(charge.key)).collect();
    slots.sort_unstable();
    slots.dedup();
    let parts = slots.into_iter().map(|slot| {
        let mut part = Part::of(charges, |charge| pool.slot(charge.key) == slot);
        async move {
            apply_in_slot(pool, slot, action, &mut part.charges).await;
            part
        }
    });
    for part in join_all(parts).await {
        part.write_back(charges);
    }
}

async fn apply_in_slot(pool: &Pool, slot: u16, action: Action, charges: &mut [Charge]) {
    let mut attempts = Attempts::new(pool, slot);
    while let Some(link) = attempts.next_link().await {
        for charge in charges.iter_mut() {
            charge.outcome.sent = true;
        }
        match link.submit(slot, action, charges).await {
            Ok(Ok(reply)) => return reply.write_outcomes(charges),
            Ok(Err(Failure::NotRun(_))) => {}
            Ok(Err(Failure::SlotMoving { .. })) => {
                // Some keys may be on the old server and some on the new, so each goes by itself.
                join_all(charges.iter_mut().map(|charge| apply_alone(pool, action, charge))).await;
                return;
            }
            Ok(Err(_)) | Err(_) => return,
        }
    }
}

/// Applies one charge with commands that each name one key.
async fn apply_alone(pool: &Pool, action: Action, charge: &mut Charge) {
    let mut alone = *charge;
    if matches!(action, Action::Admit { .. }) && charge.exemption.is_some() {
        if run_alone(pool, Action::FindExemption, &mut alone).await.is_err() {
            return;
        }
        if !alone.outcome.is_seen() {
            charge.outcome = alone.outcome;
            return;
        }
        alone = Charge { exemption: None, ..*charge };
    }
    if run_alone(pool, action, &mut alone).await.is_ok() {
        charge.outcome = alone.outcome;
    }
}

async fn run_alone(pool: &Pool, action: Action, charge: &mut Charge) -> Result<(), Failure> {
    let batch = pool.context.batch_of(action, charge);
    let value = run_command(pool, charge.key, &pool.context.command(&batch)).await?;
    batch.read_reply(value)?.write_outcomes(std::slice::from_mut(charge));
    Ok(())
}

/// Runs a command on one key in the slot of `key`, on whichever server has that key.
pub(super) async fn run_command(pool: &Pool, key: CounterKey, command: &Cmd) -> Result<Value, Failure> {
    let mut attempts = Attempts::new(pool, pool.slot(key));
    while let Some(link) = attempts.next_link().await {
        let mut reply = link.exchange(command).await;
        if let Err(Failure::SlotMoving { ask: Some(address) }) = &reply {
            let server = redirected(&link.server, address).ok_or(Failure::UnexpectedReply)?;
            let opening = timeout(pool.settings().timeout, pool.redirect_link(&server));
            let target = opening.await.map_err(|_| Failure::NoConnection)??;
            reply = target.exchange_asking(command).await;
        }
        if !matches!(reply, Err(Failure::NotRun(_) | Failure::SlotMoving { .. })) {
            return reply;
        }
    }
    Err(Failure::NoConnection)
}

/// The tries at sending one command. All but the first must start within the timeout.
struct Attempts<'a> {
    pool: &'a Pool,
    slot: u16,
    is_first: bool,
    /// It is set when the first try fails, so a call that succeeds at once does not read the time.
    deadline: Option<Instant>,
}

impl<'a> Attempts<'a> {
    fn new(pool: &'a Pool, slot: u16) -> Self {
        Self { pool, slot, is_first: true, deadline: None }
    }

    /// The link for the next try, or `None` to give up.
    async fn next_link(&mut self) -> Option<Rc<Link>> {
        loop {
            if !std::mem::take(&mut self.is_first) {
                let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + self.pool.settings().timeout);
                if Instant::now() >= deadline {
                    self.pool.note_wasted_wait();
                    return None;
                }
                sleep(RETRY_PAUSE).await;
            }
            let link = self.pool.link(self.slot);
            if link.is_some() || !self.pool.is_worth_waiting_for() {
                return link;
            }
        }
    }
}
