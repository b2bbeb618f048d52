//! How a client should treat the gateway. `docs/clients.md` says the same in words.

mod policy;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use self::policy::pace;
use self::policy::{full_jitter, may_repeat, retry_after};
use crate::clock::Clock;
use crate::upstream::{Failure, Reply};

pub type Outcome = Result<Reply, Failure>;

pub struct Backoff {
    /// The most attempts at one call, the first included.
    pub attempts: u32,
    /// The most that one call's waits may add up to.
    pub max_wait: Duration,
    /// Whether it does no harm if the call runs twice.
    pub is_idempotent: bool,
    pub random: fastrand::Rng,
    pub clock: Clock,
}

/// Why there was no further attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The call succeeded, or failed in a way that waiting does not mend.
    Answered,
    MayHaveRun,
    OutOfAttempts,
    /// This wait would have gone past `max_wait`.
    TooLong(Duration),
}

impl Backoff {
    /// Sends until there is a reason to stop. `pause` is told what went wrong, and waits.
    pub async fn call(
        &mut self,
        mut send: impl AsyncFnMut() -> Outcome,
        mut pause: impl AsyncFnMut(&Outcome, Duration),
    ) -> (Outcome, Stop) {
        let mut attempt = 1;
        let mut allowance = self.max_wait;
        loop {
            let outcome = send().await;
            match self.next_wait(&outcome, attempt, allowance) {
                Ok(wait) => {
                    pause(&outcome, wait).await;
                    attempt += 1;
                    allowance -= wait;
                }
                Err(stop) => return (outcome, stop),
            }
        }
    }

    fn next_wait(&mut self, outcome: &Outcome, attempt: u32, allowance: Duration) -> Result<Duration, Stop> {
        may_repeat(outcome, self.is_idempotent)?;
        if attempt >= self.attempts {
            return Err(Stop::OutOfAttempts);
        }
        let asked = outcome.as_ref().ok().and_then(|reply| retry_after(&reply.headers, self.clock.now()));
        // Jitter goes on top, or all who were told the same time would come back together.
        let wait = asked.unwrap_or_default().saturating_add(full_jitter(attempt, self.random.f64()));
        let least = asked.unwrap_or(wait);
        if least > allowance { Err(Stop::TooLong(least)) } else { Ok(wait.min(allowance)) }
    }
}
