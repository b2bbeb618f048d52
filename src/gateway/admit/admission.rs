//! A call's charges, from the moment that they are counted until they are settled.

use std::rc::Rc;
use std::time::Duration;

use smallvec::SmallVec;

use super::charges::Charges;
use super::login::LoginName;
use crate::capacity::Share;
use crate::clock::{Micros, micros};
use crate::gateway::transport::Transport;
use crate::limit::{Charge, Limiter, Status, Ticket, Verdict};
use crate::problem::{Code, Problem};
use crate::snapshot::Limit;

pub(in crate::gateway) struct Admission<'a> {
    /// It holds the call's `concurrent` slots.
    pub ticket: Ticket,
    /// The limit of each of the ticket's charges.
    pub limits: SmallVec<[&'a Limit; 6]>,
    /// Set on a login route.
    pub login_name: Option<Box<LoginName>>,
    duration: Micros,
}

impl<'a> Admission<'a> {
    pub fn new(limiter: Rc<Limiter>, charges: Charges<'a>) -> Self {
        Self {
            ticket: Ticket::new(limiter, charges.charges),
            limits: charges.limits,
            login_name: charges.login_name,
            duration: micros(charges.duration),
        }
    }

    /// Counts the charges, and waits for the call's turn if a limit has a `wait`. `place` is an empty share of the
    /// queue. After an error, the call must be refunded.
    pub async fn take_turn(&mut self, mut place: Share<'_>, transport: &impl Transport) -> Result<(), Problem> {
        let has_place = self.ticket.may_queue() && place.grow(1).is_ok();
        let verdict = self.ticket.admit_until(self.duration, has_place, transport.closed()).await;
        let delay = self.delay_of(verdict.ok_or_else(caller_gone)?)?;
        if delay > 0 {
            if !has_place && place.grow(1).is_err() {
                return Err(Problem::new(Code::Overloaded, "too many calls are queueing"));
            }
            let closed = Box::pin(tokio::time::timeout(Duration::from_micros(delay), transport.closed()));
            if closed.await.is_ok() {
                return Err(caller_gone());
            }
        }
        if transport.is_broken() { Err(caller_gone()) } else { Ok(()) }
    }

    /// Counts the charges, and does not wait for a turn.
    pub async fn count(&mut self) -> Result<(), Problem> {
        let verdict = self.ticket.admit(self.duration, false).await;
        self.delay_of(verdict).map(drop)
    }

    pub fn charges(&self) -> impl Iterator<Item = (&Limit, &Charge)> + Clone {
        self.limits.iter().map(|limit| &**limit).zip(self.ticket.charges())
    }

    /// The limits that the call was over, including those in shadow mode.
    pub fn limits_exceeded(&self) -> impl Iterator<Item = &Limit> + Clone {
        self.charges().filter(|(_, charge)| charge.outcome.status == Status::Over).map(|(limit, _)| limit)
    }

    fn delay_of(&self, verdict: Verdict) -> Result<Micros, Problem> {
        match verdict {
            Verdict::Admitted { delay } => Ok(delay),
            Verdict::Refused => {
                let refusing = self.limits_exceeded().filter(|limit| !limit.shadow);
                let names: Vec<_> = refusing.map(|limit| limit.name.as_str()).collect();
                Err(Problem::new(Code::RateLimited, "over a rate limit").with("violated-policies", names))
            }
            Verdict::Unavailable => {
                Err(Problem::new(Code::LimiterUnavailable, "limits cannot be checked at the moment"))
            }
        }
    }
}

fn caller_gone() -> Problem {
    Problem::new(Code::CallerGone, "the connection was closed before the call was sent")
}

#[cfg(test)]
mod tests {
    use crate::capacity::FairShare;
    use crate::gateway::testing::{Fixture, Head, ScriptedTransport};

    #[tokio::test(start_paused = true)]
    async fn a_call_waits_for_its_turn_unless_the_queue_is_full_or_its_caller_has_gone() {
        let fixture = Fixture::new(
            "routes: { GET /a: { operation: Q, public: true, limits: { own: { rate: 1/s, wait: 3s } } } }",
        );
        let head = Head::new("GET /a");
        let call = fixture.call(&head);
        let queue = FairShare::default();
        for (places, is_closed, expected) in [
            (0, true, "admitted"),
            (1, false, "admitted"),
            (0, false, "OVERLOADED"),
            (1, true, "CALLER_GONE"),
            (1, false, "RATE_LIMITED"),
        ] {
            let transport = ScriptedTransport { is_closed, ..ScriptedTransport::default() };
            let turn = fixture.admission(&call, None).await.take_turn(queue.share(None, places), &transport).await;
            assert_eq!(turn.map_or_else(|problem| problem.code.to_string(), |()| "admitted".into()), expected);
            assert_eq!(queue.in_use(), 0);
        }
    }
}
