//! The settle stage: corrects a served call's charges, now that its real cost and its login's result are known.

use smallvec::SmallVec;

use super::admit::Admission;
use super::outcome::CallOutcome;
use crate::config::Unit;
use crate::snapshot::Place;

/// Returns the cost that the call is billed. It frees no slot: `Exchange::deliver` does that.
pub(super) async fn settle(admission: &mut Admission<'_>, estimate: Option<u64>, outcome: &CallOutcome) -> u64 {
    let billed = billed_cost(estimate, outcome);
    let limits = &admission.limits;
    let corrected_amount = |index: usize| match (limits[index].place, limits[index].unit) {
        // Login limits count only failures.
        (Place::Login(_), _) => outcome.logged_in.then_some(0),
        (_, Unit::Cost) => Some(billed),
        (_, Unit::Requests) => None,
    };
    if outcome.logged_in || estimate.is_some_and(|estimate| estimate != billed) {
        admission.ticket.settle(corrected_amount).await;
    }
    if outcome.logged_in {
        admission.ticket.exempt().await;
    }
    billed
}

/// A caller who already had the reply, or whom the service failed, does not pay for the call.
pub(super) fn uses_quota(status: u16) -> bool {
    status != 304 && status < 500
}

/// Gives the call back to its quotas. Other limits still count it, because they protect the upstream.
pub(super) async fn refund_quotas(admission: &mut Admission<'_>) {
    let is_quota: SmallVec<[bool; 6]> =
        admission.charges().map(|(limit, charge)| limit.is_quota(&charge.rule)).collect();
    admission.ticket.settle(|index| is_quota[index].then_some(0)).await;
}

fn billed_cost(estimate: Option<u64>, outcome: &CallOutcome) -> u64 {
    match (estimate, outcome.actual_cost) {
        (None, _) => 0,
        (Some(estimate), None) => estimate,
        // A reply with errors may be short only because the upstream threw work away.
        (Some(estimate), Some(actual)) if outcome.had_errors => estimate.max(actual),
        (Some(_), Some(actual)) => actual,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::{Fixture, Head};
    use crate::message::Response;

    #[tokio::test]
    async fn a_budget_pays_the_actual_cost_but_errors_earn_no_refund() {
        for (actual_cost, had_errors, billed) in
            [(Some(4), false, 4), (Some(4), true, 10), (Some(15), true, 15), (None, false, 10)]
        {
            let fixture = Fixture::new(
                "routes: { GET /a: { operation: List, public: true, limits: { own: { rate: 100/hour, unit: cost } } } }",
            );
            let head = Head::new("GET /a?first=9");
            let call = fixture.call(&head);
            let mut admission = fixture.admission(&call, Some(10)).await;
            admission.count().await.unwrap();
            let outcome = CallOutcome { actual_cost, had_errors, ..CallOutcome::new(Ok(Response::json(200, "{}"))) };
            assert_eq!(settle(&mut admission, Some(10), &outcome).await, billed);
            assert_eq!(admission.ticket.charges()[0].outcome.remaining, 100 - billed);
        }
    }
}
