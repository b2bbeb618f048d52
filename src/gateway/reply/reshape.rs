//! Applies a route's `paginate` and `flatten` to a good reply, and removes the fields that the gateway added.

use crate::gateway::bind::{BoundRequest, Operation};
use crate::gateway::outcome::CallOutcome;
use crate::problem::{Code, Problem};

pub(super) fn reshape(request: &BoundRequest, outcome: &mut CallOutcome) {
    let Operation::Stored(route) = request.operation else { return };
    let Some(reshaping) = route.reshaping.as_ref().filter(|reshaping| reshaping.plan.changes_replies()) else { return };
    let Ok(response) = &mut outcome.reply else { return };
    // Under a `null_status` of 2xx, "nothing was found" stays null.
    if route.passes_through || response.body == "null" {
        return;
    }
    match reshaping.plan.apply(&response.body, &|name| request.variable(name)) {
        Some(reshaped) => {
            response.body = reshaped.json.into();
            outcome.next_page = reshaped.next.map(Into::into);
        }
        None => {
            let problem = Problem::new(Code::UpstreamInvalid, "the upstream's reply has an unexpected shape");
            outcome.reply = Err(problem.with_cause("the value at `select` is not the list that the operation implies"));
            outcome.had_errors = true;
        }
    }
}
