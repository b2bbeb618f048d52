//! Turns the upstream's reply into the caller's.

mod clean;
mod errors;
mod pick;
mod shape;

use actix_http::Response;
use actix_web::body::BoxBody;
use actix_web::http::StatusCode;
use actix_web::http::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, SET_COOKIE};
use bytes::Bytes;

pub(super) use self::shape::shape;
use super::call::{Call, REQUEST_ID};
use super::problem::Problem;
use super::{cors, rate_headers};

/// From this size, actix-web can write a body without copying it.
const LARGE_BODY: usize = 32 << 10;
const GRAPHQL_RESPONSE: &str = "application/graphql-response+json";

pub(super) struct Answer {
    pub status: u16,
    pub content_type: &'static str,
    pub body: Bytes,
    pub headers: Vec<(HeaderName, HeaderValue)>,
}

impl Answer {
    pub fn json(status: u16, body: Bytes) -> Self {
        Self { status, content_type: "application/json", body, headers: Vec::new() }
    }
}

/// actix-web still copies a large body that is cut from a larger buffer, to free the rest, unless that has an owner.
fn body_of(body: Bytes) -> BoxBody {
    BoxBody::new(if body.len() < LARGE_BODY { body } else { Bytes::from_owner(body) })
}

/// Adds what every reply carries, errors included.
pub(super) fn finish(call: &mut Call, outcome: Result<Answer, Problem>) -> Response<BoxBody> {
    let is_dynamic = call.endpoint.is_some_and(|endpoint| endpoint.route().is_none());
    let mut answer = outcome.unwrap_or_else(|problem| {
        call.fate.code = Some(problem.code.clone());
        match &call.limits_over(false)[..] {
            violated if is_dynamic => problem.into_graphql(violated),
            [] => problem.into_problem_json(str::from_utf8(&call.id).unwrap_or_default()),
            violated => Problem::rate_limited_json(&mut call.worker.scratch.pen(), violated, &call.id),
        }
    });
    // Under any other type, a client takes an error status for a proxy's, and does not read the errors.
    let accepts = |accept| memchr::memmem::find(accept, GRAPHQL_RESPONSE.as_bytes()).is_some();
    if is_dynamic && answer.status >= 400 && call.header(ACCEPT).is_some_and(accepts) {
        answer.content_type = GRAPHQL_RESPONSE;
    }
    call.fate.status = Some(answer.status);
    let has_body = !matches!(answer.status, 204 | 205 | 304);
    let body = if has_body { body_of(answer.body) } else { BoxBody::new(()) };
    let mut response =
        Response::with_body(StatusCode::from_u16(answer.status).unwrap_or(StatusCode::BAD_GATEWAY), body);
    let headers = response.headers_mut();
    if has_body {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(answer.content_type));
    }
    headers.insert(REQUEST_ID.clone(), HeaderValue::from_maybe_shared(call.id.clone()).expect("an id is plain"));
    rate_headers::add(call, headers);
    cors::add_headers(call, headers);
    answer.headers.into_iter().for_each(|(name, value)| headers.append(name, value));
    call.cookies.drain(..).for_each(|cookie| headers.append(SET_COOKIE, cookie));
    response
}
