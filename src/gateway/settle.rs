//! Corrects a call's charges once it is known how it went.

use super::call::Call;
use crate::config::Unit;
use crate::snapshot::Place;

pub(super) async fn settle(call: &mut Call<'_>) {
    let Call { ticket: Some(ticket), limits, cost, fate, .. } = call else { return };
    if fate.unserved {
        cost.charged = 0;
        ticket.refund().await;
    } else if cost.estimate.and(cost.actual).is_some() || fate.logged_in {
        // A reply with errors may be short only because work was thrown away.
        cost.charged =
            cost.actual.map_or(cost.charged, |actual| if fate.had_errors { actual.max(cost.charged) } else { actual });
        let actual = |index: usize| match (limits[index].place, limits[index].unit) {
            (Place::Login(_), _) => fate.logged_in.then_some(0),
            (_, Unit::Cost) => Some(cost.charged),
            (_, Unit::Requests) => None,
        };
        ticket.settle(actual).await;
        if fate.logged_in {
            ticket.exempt().await;
        }
    }
    ticket.release().await;
}
