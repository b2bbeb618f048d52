//! The send stage: makes the upstream call.

use bytes::Bytes;

use super::bind::BoundRequest;
use super::call::Call;
use super::header_buffer::header_value;
use super::identify::Caller;
use super::outcome::CallOutcome;
use super::worker::SnapshotView;
use crate::capacity::Share;
use crate::clock::Clock;
use crate::graphql::Kind;
use crate::problem::{Code, Problem};
use crate::snapshot::Endpoint;
use crate::upstream::{Attempt, Failure, HeaderMap, HeaderName, HeaderValue, Reply};

const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
const TRACESTATE: HeaderName = HeaderName::from_static("tracestate");
const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const ACCOUNT: HeaderName = HeaderName::from_static("x-querygate-account");
const PLAN: HeaderName = HeaderName::from_static("x-querygate-plan");

/// The call counts against the upstream's `max_in_flight` until the reply has been read, or the timeout has passed.
pub(super) async fn send(
    call: &Call<'_>,
    caller: &Caller<'_>,
    endpoint: &Endpoint,
    request: &BoundRequest<'_>,
    view: &SnapshotView,
    memory: &mut Share<'_>,
) -> Result<Reply, Failure> {
    let upstream = &endpoint.backend.upstream;
    let client =
        view.clients[endpoint.backend_index].as_ref().map_err(|error| Failure::Unreachable(error.to_string()))?;
    let _in_flight = upstream.load.enter(caller.fair_share_holder(call), endpoint.priority, upstream.max_in_flight)?;
    let attempt = Attempt {
        headers: &|| headers(call, caller, endpoint, request, &view.clock),
        body: request.body(),
        is_repeatable: request.kind == Kind::Query,
        timeout: endpoint.timeout,
    };
    let sent = client.send(upstream, attempt, view.clock.steady(), memory).await;
    match &sent {
        Ok(reply) => tracing::debug!(request_id = call.id_text(), status = reply.status, "the upstream answered"),
        Err(failure) => tracing::debug!(request_id = call.id_text(), "the upstream call failed: {failure}"),
    }
    sent
}

/// What a failure means for the call. `Err` says that nothing was sent, so the call is refunded.
pub(super) fn outcome_of(failure: Failure, kind: Kind) -> Result<CallOutcome, Problem> {
    let (code, detail) = match failure {
        Failure::AtCapacity => (Code::Overloaded, "the upstream is at its capacity"),
        Failure::Unreachable(_) => (Code::UpstreamUnreachable, "the upstream cannot be reached; nothing was sent"),
        Failure::Broken(_) => (Code::UpstreamInvalid, "the connection to the upstream broke"),
        Failure::TimedOut => (Code::UpstreamTimeout, "the upstream did not answer in time"),
        Failure::TooLarge => (Code::UpstreamTooLarge, "the upstream's reply is too large"),
        // Clients repeat a call that was `OVERLOADED`, which is safe only for a query.
        Failure::NoMemory if kind == Kind::Query => (Code::Overloaded, "there is no memory free for the reply"),
        Failure::NoMemory => {
            (Code::UpstreamTooLarge, "the mutation was sent, but there is no memory free for its reply")
        }
    };
    let problem = Problem::new(code, detail).with_cause(&failure);
    match failure {
        Failure::AtCapacity | Failure::Unreachable(_) => Err(problem),
        _ => Ok(CallOutcome::new(Err(problem))),
    }
}

fn headers(call: &Call, caller: &Caller, endpoint: &Endpoint, request: &BoundRequest, clock: &Clock) -> HeaderMap {
    let upstream = &endpoint.backend.upstream;
    let mut headers = HeaderMap::with_capacity(10);
    for (name, value) in upstream.fixed_headers.iter().chain(&request.bound_headers) {
        headers.append(name, value.clone());
    }
    for (header, claims) in endpoint.backend.signed_headers.iter().zip(&request.claims) {
        if let Some(claims) = claims {
            // The call may have queued since it started, so the token's times come from the clock.
            headers.append(&header.name, header.signer.header_value(claims, clock.now()));
        }
    }
    append(&mut headers, REQUEST_ID, call.id.clone());
    // The gateway starts no trace of its own: that would override the upstream's choice of what to sample.
    if let Some(parent) = call.request.header("traceparent").filter(|parent| is_valid_traceparent(parent)) {
        append(&mut headers, TRACEPARENT, Bytes::copy_from_slice(parent));
        for state in call.request.header_lines("tracestate") {
            append(&mut headers, TRACESTATE, Bytes::copy_from_slice(state));
        }
    }
    // A reply for a shared cache entry must not depend on who asked first.
    if endpoint.route().and_then(|route| route.cache).is_some_and(|cache| cache.shared) {
        return headers;
    }
    append(&mut headers, FORWARDED_FOR, header_value(|value| value.address(call.peer.address)));
    for name in &upstream.forward_headers {
        for value in call.request.header_lines(name.parsed.as_str()) {
            append(&mut headers, name.parsed.clone(), header_value(|copy| copy.text(value)));
        }
    }
    if let Some(account) = &caller.account {
        headers.append(ACCOUNT, account.header.clone());
    }
    if let Some(plan) = caller.plan {
        headers.append(PLAN, plan.header.clone());
    }
    headers
}

fn append(headers: &mut HeaderMap, name: HeaderName, value: Bytes) {
    if let Ok(value) = HeaderValue::from_maybe_shared(value) {
        headers.append(name, value);
    }
}

/// <https://www.w3.org/TR/trace-context/#traceparent-header>
fn is_valid_traceparent(text: &[u8]) -> bool {
    let mut fields = text.split(|byte| *byte == b'-');
    let mut next_hex = |length: usize| {
        let is_hex = |field: &&[u8]| field.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        fields.next().filter(|field| field.len() == length).filter(is_hex)
    };
    let [Some(version), Some(trace_id), Some(parent_id), Some(_flags)] = [2, 32, 16, 2].map(&mut next_hex) else {
        return false;
    };
    let is_zero = |id: &[u8]| id.iter().all(|digit| *digit == b'0');
    // Later versions may add fields.
    let ends_rightly = version != b"00" || fields.next().is_none();
    version != b"ff" && !is_zero(trace_id) && !is_zero(parent_id) && ends_rightly
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::{Fixture, Head};

    const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

    #[tokio::test]
    async fn only_a_valid_trace_goes_upstream_and_its_state_goes_with_it() {
        let fixture = Fixture::new("routes: { GET /a: { operation: Q, public: true } }");
        for (parent, is_valid) in [
            (TRACE.to_owned(), true),
            (TRACE.replacen("00", "01", 1) + "-later", true),
            (String::new(), false),
            (TRACE.to_owned() + "-later", false),
            (TRACE.to_uppercase(), false),
            (TRACE.replacen("00", "ff", 1), false),
            (TRACE.replace("b7ad6b7169203331", "0000000000000000"), false),
        ] {
            let head = Head::new("GET /a").with("traceparent", &parent).with("tracestate", "a=1");
            let call = fixture.call(&head);
            let (caller, endpoint, request) = fixture.bound(&call).await;
            let sent = headers(&call, &caller, endpoint, &request, &fixture.clock);
            assert_eq!([sent.contains_key(TRACEPARENT), sent.contains_key(TRACESTATE)], [is_valid; 2], "{parent}");
        }
    }

    #[test]
    fn only_a_call_that_was_never_sent_is_refunded_and_no_sent_mutation_invites_a_retry() {
        assert_eq!(outcome_of(Failure::AtCapacity, Kind::Mutation).unwrap_err().status, 503);
        assert_eq!(outcome_of(Failure::TimedOut, Kind::Query).unwrap().status(), 504);
        assert_eq!(outcome_of(Failure::NoMemory, Kind::Query).unwrap().status(), 503);
        assert_eq!(outcome_of(Failure::NoMemory, Kind::Mutation).unwrap().status(), 502);
    }
}
