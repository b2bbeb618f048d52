//! Every stage of a call, in order. `docs/architecture.md` explains each.

use super::cache::Lookup;
use super::call::Call;
use super::exchange::Exchange;
use super::introspect::Introspection;
use super::outcome::CallOutcome;
use super::route::Target;
use super::transport::Transport;
use super::worker::Worker;
use super::{admit, bind, conditional, cors, idempotency, identify, price, reply, route, self_service, send};
use crate::message::Request;
use crate::problem::Problem;

/// `serve` runs the stages from match to shape. This function runs the rest: settle, respond and deliver.
pub async fn handle(worker: &Worker, request: Request<'_>, transport: &mut impl Transport) {
    let view = worker.view();
    let call = Call::new(&view.snapshot, request, worker.gateway.clock.now());
    let mut exchange = Exchange::new(&call, worker, &view);
    let outcome = match serve(&mut exchange, transport).await {
        Ok(outcome) => exchange.settle(outcome).await,
        Err(problem) => exchange.refuse(problem, transport).await,
    };
    let response = exchange.respond(outcome).await;
    exchange.deliver(response, transport).await;
}

/// `Err` means that nothing was sent upstream. A call that was sent gives `Ok`, however it ended.
async fn serve(exchange: &mut Exchange<'_>, transport: &mut impl Transport) -> Result<CallOutcome, Problem> {
    let call = exchange.call;
    let gateway = &exchange.worker.gateway;
    // Match and identify.
    let (endpoint, path_values) = match route::find(call)? {
        Target::Endpoint(endpoint, path_values) => (endpoint, path_values),
        Target::BuiltIn(page) => return Box::pin(exchange.serve_page(page, transport)).await,
        Target::OwnAccount(resource) => return Box::pin(self_service::serve(exchange, resource, transport)).await,
        Target::Preflight(methods) => return Ok(CallOutcome::new(Ok(cors::preflight(call, methods)))),
    };
    exchange.record.endpoint = Some(endpoint);
    exchange.record.caller = identify::authenticate(call, endpoint.public, gateway.database_keys()).await?;
    identify::authorize(call, &exchange.record.caller, endpoint)?;
    // Read and bind.
    let body = exchange.read_body(endpoint, transport).await?;
    let attempt = idempotency::attempt_of(call, &exchange.record.caller, endpoint, &body)?;
    let request = bind::bind(call, &exchange.record.caller, endpoint, &path_values, body, &gateway.queries).await?;
    cors::refuse_forgery(call, request.kind)?;
    conditional::refuse_unchecked_condition(&call.request, endpoint, request.kind)?;
    // Price and admit.
    let estimate = price::estimate(call, &exchange.record.caller, endpoint, &request)?;
    exchange.record.estimate = estimate;
    exchange.enforce(price::violations(&exchange.record.caller, endpoint, &request, estimate))?;
    let charges = admit::for_call(call, &exchange.record.caller, endpoint, &request, estimate)?;
    if let Some(answer_to_repeat) = exchange.admit_unless_repeat(charges, attempt, transport).await? {
        return Ok(answer_to_repeat);
    }
    // Look up.
    let caller = &exchange.record.caller;
    if let Some(introspection) = Introspection::of(caller, endpoint, &request) {
        let outcome = Box::pin(introspection.answer(call, caller, &gateway.queries)).await?;
        return exchange.hold_reply(outcome);
    }
    let miss = match gateway.replies.look_up(call, caller, endpoint, &request).await? {
        Lookup::Hit(outcome) => return exchange.hold_reply(outcome),
        Lookup::Miss(miss) => miss,
    };
    // Send, decode, shape and store.
    let sent = send::send(call, caller, endpoint, &request, exchange.view, &mut exchange.memory).await;
    gateway.replies.forget_after_mutation(call, caller, request.kind);
    let reply = match sent {
        Ok(reply) => reply,
        Err(failure) => return send::outcome_of(failure, request.kind),
    };
    let decoded = reply::decode(&reply, caller, endpoint, &request);
    let outcome = reply::shape(&reply, decoded, endpoint, &request, call.started);
    Ok(miss.store(outcome))
}

#[cfg(test)]
mod tests;
