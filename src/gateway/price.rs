//! The price stage: estimates what a call will cost, if `max_cost` or a budget depends on that.

use super::bind::{BoundRequest, Operation};
use super::call::Call;
use super::identify::Caller;
use crate::config::Unit;
use crate::graphql::CostError;
use crate::problem::{Code, Problem};
use crate::snapshot::{Endpoint, EndpointKind};

/// `None` if nothing needs a price, or if only shadow budgets do and there is no price to give.
pub(super) fn estimate(
    call: &Call,
    caller: &Caller,
    endpoint: &Endpoint,
    request: &BoundRequest,
) -> Result<Option<u64>, Problem> {
    let mut is_required = max_cost(caller, endpoint).is_some();
    let mut is_wanted = is_required;
    for budget in endpoint.limits(caller.plan).filter(|limit| limit.unit == Unit::Cost) {
        if call.snapshot.quota(budget, &caller.counter_owner(call, budget)).is_some() {
            is_wanted = true;
            is_required |= !budget.shadow;
        }
    }
    if !is_wanted {
        return Ok(None);
    }
    match evaluate(request) {
        Ok(cost) => Ok(Some(cost)),
        Err(problem) if is_required => Err(problem),
        Err(_) => Ok(None),
    }
}

/// The bounds on size and cost that the call breaks. In shadow mode these are only logged; otherwise the first refuses the call.
pub(super) fn violations(
    caller: &Caller,
    endpoint: &Endpoint,
    request: &BoundRequest,
    estimate: Option<u64>,
) -> Vec<Problem> {
    let mut violations = Vec::new();
    if let (EndpointKind::Dynamic(dynamic), Operation::Dynamic(compiled)) = (&endpoint.kind, &request.operation) {
        let query = &compiled.query;
        let bounds = dynamic.bounds(caller.plan_name());
        violations.extend(over_bound(Code::TooDeep, "depth", query.depth.into(), bounds.max_depth.into()));
        violations.extend(over_bound(Code::TooManyAliases, "aliases", query.aliases, bounds.max_aliases));
        if dynamic.require_slicing
            && let Some(field) = query.formula.unsliced(&|name| request.variable(name))
        {
            violations.push(Problem::new(Code::SlicingRequired, format!("give `{field}` a size")));
        }
    }
    if let Some((cost, max)) = estimate.zip(max_cost(caller, endpoint))
        && cost > max
    {
        violations.push(cost_too_high(request, cost, max, "the most allowed"));
    }
    violations
}

pub(super) fn cost_too_high(request: &BoundRequest, cost: u64, max: u64, ceiling: &str) -> Problem {
    let path = request.formula().map(|formula| formula.costliest_path(&|name| request.variable(name)));
    let path = path.unwrap_or_default();
    let detail = format!("this costs {cost}, and {ceiling} is {max}; the costliest part is `{path}`");
    Problem::new(Code::CostTooHigh, detail).with("cost", cost).with("max", max).with("path", path)
}

fn over_bound(code: Code, measure: &str, found: u64, max: u64) -> Option<Problem> {
    (found > max).then(|| {
        let detail = format!("{measure}: the query has {found}, and the most allowed is {max}");
        Problem::new(code, detail).with(measure, found).with("max", max)
    })
}

fn max_cost(caller: &Caller, endpoint: &Endpoint) -> Option<u64> {
    match &endpoint.kind {
        EndpointKind::Stored(route) => route.max_cost,
        EndpointKind::Dynamic(dynamic) => Some(dynamic.bounds(caller.plan_name()).max_cost),
    }
}

fn evaluate(request: &BoundRequest) -> Result<u64, Problem> {
    let Some(formula) = request.formula() else {
        return Err(Problem::new(
            Code::SchemaUnavailable,
            "this call needs a price, and no schema is known that gives one",
        ));
    };
    formula.estimate(&|name| request.variable(name)).map_err(|error| match (&error, &request.operation) {
        (CostError::NegativeSize { variable: Some(name), .. }, Operation::Stored(_)) => {
            match request.caller_name(name) {
                Some(name) => Problem::parameter(Code::InvalidParameter, &name, "must not be negative"),
                // `check` refuses a negative size in the route's own values, so this one was bound to the caller.
                None => Problem::new(Code::Forbidden, "you cannot use this route").with_cause(&error),
            }
        }
        _ => Problem::new(Code::BadUserInput, error.to_string()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::{Fixture, Head};

    #[tokio::test]
    async fn a_call_is_priced_only_if_something_depends_on_its_cost() {
        let fixture = Fixture::new(
            "routes:
  GET /free: { operation: List, public: true }
  GET /capped: { operation: List, public: true, max_cost: 20 }",
        );
        for (target, is_priced, violation_count) in
            [("/free?first=50", false, 0), ("/capped?first=5", true, 0), ("/capped?first=50", true, 1)]
        {
            let head = Head::new(&format!("GET {target}"));
            let call = fixture.call(&head);
            let (caller, endpoint, request) = fixture.bound(&call).await;
            let cost = estimate(&call, &caller, endpoint, &request).unwrap();
            assert_eq!(cost.is_some(), is_priced, "{target}");
            assert_eq!(violations(&caller, endpoint, &request, cost).len(), violation_count, "{target}");
        }
    }
}
