//! Estimates what a call will cost, where anything depends on that.

use super::bind::{Operation, Request};
use super::call::Call;
use super::problem::{Code, Problem};
use crate::graphql::{CostError, Formula};
use crate::snapshot::{Endpoint, EndpointKind};

pub(super) fn price(call: &mut Call, endpoint: &Endpoint, request: &Request) -> Result<(), Problem> {
    let (max_cost, shadow) = match &endpoint.kind {
        EndpointKind::Stored(route) => (route.max_cost, false),
        EndpointKind::Dynamic(dynamic) => (Some(dynamic.bounds(call.caller.plan_name()).max_cost), dynamic.shadow),
    };
    let Some(max) = max_cost else { return Ok(()) };
    let (formula, cost) = estimate(call, request)?;
    if let EndpointKind::Dynamic(dynamic) = &endpoint.kind
        && dynamic.require_slicing
        && let Some(field) = formula.unsliced(&|name| request.variable(name))
    {
        refuse_unless_shadow(call, shadow, Code::SlicingRequired, |code| {
            Problem::new(code, format!("give `{field}` a size"))
        })?;
    }
    if cost > max {
        refuse_unless_shadow(call, shadow, Code::CostTooHigh, |_| {
            cost_too_high(request, cost, max, "the most allowed")
        })?;
    }
    Ok(())
}

pub(super) fn estimate<'r>(call: &mut Call, request: &'r Request) -> Result<(&'r Formula, u64), Problem> {
    let no_schema =
        || Problem::new(Code::SchemaUnavailable, "this call needs a price, and no schema is known that gives one");
    let formula = request.formula().ok_or_else(no_schema)?;
    let estimate = match call.cost.estimate {
        Some(estimate) => estimate,
        None => {
            formula.estimate(&|name| request.variable(name)).map_err(|error| match (&error, &request.operation) {
                (CostError::NegativeSize { variable: Some(name), .. }, Operation::Stored(_)) => {
                    Problem::parameter(Code::InvalidParameter, name, "must not be negative")
                }
                _ => Problem::new(Code::BadUserInput, error.to_string()),
            })?
        }
    };
    call.cost.estimate = Some(estimate);
    Ok((formula, estimate))
}

pub(super) fn cost_too_high(request: &Request, cost: u64, max: u64, ceiling: &str) -> Problem {
    let path =
        request.formula().map(|formula| formula.dearest_path(&|name| request.variable(name))).unwrap_or_default();
    let detail = format!("this costs {cost}, and {ceiling} is {max}; the dearest part is `{path}`");
    Problem::new(Code::CostTooHigh, detail).with("cost", cost).with("max", max).with("path", path)
}

pub(super) fn refuse_unless_shadow(
    call: &mut Call,
    shadow: bool,
    code: Code,
    problem: impl FnOnce(Code) -> Problem,
) -> Result<(), Problem> {
    if !shadow {
        return Err(problem(code));
    }
    call.fate.shadow_codes.push(code.text());
    Ok(())
}
