//! Sends the request upstream.

use std::net::IpAddr;
use std::time::Duration;

use actix_web::http::header::HeaderName as IncomingName;
use bytes::Bytes;

use super::bind::Request;
use super::call::Call;
use super::problem::{Code, Problem};
use super::reply::{self, Answer};
use super::scratch::Pen;
use crate::graphql::Kind;
use crate::snapshot::Endpoint;
use crate::upstream::{Failure, HeaderMap, HeaderName, HeaderValue, Upstream};

static INCOMING_TRACE: IncomingName = IncomingName::from_static("traceparent");
const TRACE: HeaderName = HeaderName::from_static("traceparent");
const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const ACCOUNT: HeaderName = HeaderName::from_static("x-querygate-account");
const PLAN: HeaderName = HeaderName::from_static("x-querygate-plan");

pub(super) async fn forward(
    call: &mut Call<'_>,
    endpoint: &Endpoint,
    request: &Request<'_>,
    timeout: Duration,
) -> Result<Answer, Problem> {
    let upstream = &endpoint.backend.upstream;
    let Some(slot) = upstream.load.enter(endpoint.priority, upstream.max_in_flight) else {
        call.fate.unserved = true;
        return Err(Problem::new(Code::Overloaded, "the upstream is at its capacity"));
    };
    let is_for_nobody = endpoint.route().and_then(|route| route.cache).is_some_and(|cache| cache.shared);
    let message = (|| headers(call, upstream, request, is_for_nobody), &request.body);
    let reply = match &*call.view.clients[endpoint.backend_index] {
        Ok(client) => client.send(upstream, message, request.kind == Kind::Query, timeout, call.started).await,
        Err(cause) => Err(Failure::Unreachable(cause.clone())),
    };
    drop(slot);
    match reply {
        Ok(reply) => reply::shape(call, endpoint, request, reply),
        Err(failure) => Err(failed(call, &failure)),
    }
}

fn failed(call: &mut Call, failure: &Failure) -> Problem {
    call.fate.cause = Some(failure.to_string());
    call.fate.unserved = matches!(failure, Failure::Unreachable(_));
    match failure {
        Failure::Unreachable(_) => {
            Problem::new(Code::UpstreamUnreachable, "the upstream cannot be reached; nothing was sent")
        }
        Failure::Broken(_) => Problem::new(Code::UpstreamInvalid, "the connection to the upstream broke"),
        Failure::TimedOut => Problem::new(Code::UpstreamTimeout, "the upstream did not answer in time"),
        Failure::TooLarge => Problem::new(Code::UpstreamTooLarge, "the upstream's reply is too large"),
    }
}

fn headers(call: &Call, upstream: &Upstream, request: &Request, is_for_nobody: bool) -> HeaderMap {
    let (mut headers, mut pen) = (HeaderMap::with_capacity(10), call.worker.scratch.pen());
    for (name, value) in upstream.fixed_headers.iter().chain(&request.bound_headers) {
        headers.append(name, value.clone());
    }
    let mut add = |name: HeaderName, value: Bytes| {
        _ = HeaderValue::from_maybe_shared(value).map(|value| headers.append(name, value))
    };
    add(REQUEST_ID, call.id.clone());
    let own_trace = call.header(&INCOMING_TRACE).filter(|trace| is_trace(trace));
    match own_trace {
        Some(trace) => pen.text(trace),
        // https://www.w3.org/TR/trace-context/#traceparent-header
        None => {
            pen.text("00-").hex(call.trace.to_be_bytes()).text("-").hex((call.trace as u64).to_be_bytes()).text("-01")
        }
    };
    add(TRACE, pen.cut());
    if is_for_nobody {
        return headers;
    }
    add(FORWARDED_FOR, address_text(&mut pen, call.peer.address));
    for name in &upstream.forward_headers {
        for value in call.head.headers.get_all(name.parsed.as_str()) {
            add(name.parsed.clone(), pen.text(value).cut());
        }
    }
    if let Some(account) = &call.caller.account {
        headers.append(ACCOUNT, account.header.clone());
    }
    if let Some(plan) = call.caller.plan {
        headers.append(PLAN, plan.header.clone());
    }
    headers
}

fn is_trace(text: &[u8]) -> bool {
    let is_dash = |index| matches!(index, 2 | 35 | 52);
    text.len() == 55
        && text
            .iter()
            .enumerate()
            .all(|(index, byte)| if is_dash(index) { *byte == b'-' } else { byte.is_ascii_hexdigit() })
}

/// `Display` takes several times as long.
fn address_text(pen: &mut Pen, address: IpAddr) -> Bytes {
    let IpAddr::V4(address) = address else { return address.to_string().into() };
    let [first, rest @ ..] = address.octets();
    rest.into_iter().fold(pen.number(first), |pen, octet| pen.text(".").number(octet)).cut()
}
