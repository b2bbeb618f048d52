//! Admits a call that may have an `Idempotency-Key`. Limits come first, so that they protect the database too.

use super::admit::Charges;
use super::exchange::Exchange;
use super::idempotency::{self, Claim, add_docs_link, counts_repeats};
use super::outcome::CallOutcome;
use super::transport::Transport;
use crate::db::KeyAttempt;
use crate::problem::Problem;

impl<'a> Exchange<'a> {
    /// Admits the call and claims its key. If the key has been used before, returns the answer to the repeat.
    pub async fn admit_unless_repeat(
        &mut self,
        charges: Charges<'a>,
        key: Option<Box<KeyAttempt>>,
        transport: &impl Transport,
    ) -> Result<Option<CallOutcome>, Problem> {
        match key {
            Some(key) => Box::pin(self.admit_with_key(charges, *key, transport)).await,
            None => self.admit(charges, transport).await.map(|()| None),
        }
    }

    async fn admit_with_key(
        &mut self,
        charges: Charges<'a>,
        key: KeyAttempt,
        transport: &impl Transport,
    ) -> Result<Option<CallOutcome>, Problem> {
        let charges_of_repeat = charges.only(counts_repeats);
        let mut repeat = match self.admit(charges, transport).await {
            Ok(()) => match idempotency::claim(self.worker.gateway.database.get(), key).await? {
                Claim::First(claimed) => {
                    self.claimed_key = Some(claimed);
                    return Ok(None);
                }
                Claim::Repeat(repeat) => repeat,
            },
            Err(refusal) if self.is_over_a_limit_that_ignores_repeats() => {
                self.admit_if_repeat(charges_of_repeat, key, transport).await?.ok_or(refusal)?
            }
            Err(refusal) => return Err(refusal),
        };
        repeat.reply = repeat.reply.map_err(|problem| add_docs_link(problem, self.call.snapshot));
        self.charge_as_repeat().await;
        self.hold_reply(repeat).map(Some)
    }

    fn is_over_a_limit_that_ignores_repeats(&self) -> bool {
        let mut charges = self.admission.iter().flat_map(|admission| admission.charges());
        charges.any(|(limit, charge)| charge.refuses() && !counts_repeats(limit, charge))
    }

    /// Gives a refused call a second chance, because the call that it repeats may be the one that used the limit up.
    async fn admit_if_repeat(
        &mut self,
        charges: Charges<'a>,
        key: KeyAttempt,
        transport: &impl Transport,
    ) -> Result<Option<CallOutcome>, Problem> {
        let refused = self.admission.take();
        self.admit(charges, transport).await?;
        let repeat = idempotency::find_repeat(self.worker.gateway.database.get(), key).await?;
        if repeat.is_none() {
            // The headers and the log describe the refusal. The charges for the look-up stay counted.
            self.admission = refused;
        }
        Ok(repeat)
    }

    /// Gives back the charges that a repeat does not pay.
    async fn charge_as_repeat(&mut self) {
        self.record.estimate = None;
        self.record.is_billed = false;
        let Some(admission) = &mut self.admission else { return };
        let is_waived = Vec::from_iter(admission.charges().map(|(limit, charge)| !counts_repeats(limit, charge)));
        admission.ticket.settle(|index| is_waived[index].then_some(0)).await;
    }
}
