//! Calls from pages on other origins: <https://fetch.spec.whatwg.org/#http-cors-protocol>

use actix_web::http::Method;
use actix_web::http::header::{self, HeaderMap, HeaderValue};
use bytes::Bytes;

use super::bind::Request;
use super::call::Call;
use super::problem::{Code, Problem};
use super::reply::Answer;
use crate::graphql::Kind;

const EXPOSED: &str = "Retry-After, RateLimit, RateLimit-Policy, RateLimit-Limit, RateLimit-Remaining, RateLimit-Reset, \
    X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset, X-Request-Id, X-Query-Cost, X-Query-Cost-Actual, \
    GraphQL-Errors, ETag, WWW-Authenticate";

/// Answers a preflight, which uses up no limit; any other method gets 405.
pub(super) fn answer_other_method(call: &Call, methods: &[&str]) -> Result<Answer, Problem> {
    let list = methods.join(", ");
    let allowed = HeaderValue::from_str(&list).expect("methods are tokens");
    if call.head.method != Method::OPTIONS {
        return Err(
            Problem::new(Code::MethodNotAllowed, format!("this path takes {list}")).with_header(header::ALLOW, allowed)
        );
    }
    let mut headers = vec![(header::ALLOW, allowed.clone())];
    if allowed_origin(call).is_some() {
        let asked = call.head.headers.get_all(header::ACCESS_CONTROL_REQUEST_HEADERS);
        headers.extend(asked.map(|names| (header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone())));
        headers.push((header::ACCESS_CONTROL_ALLOW_METHODS, allowed));
        headers.push((header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600")));
    }
    Ok(Answer { headers, ..Answer::json(204, Bytes::new()) })
}

fn allowed_origin(call: &Call) -> Option<HeaderValue> {
    let cors = call.snapshot.cors.as_ref()?;
    let origin = call.head.headers.get(header::ORIGIN)?;
    if cors.allows_any {
        Some(HeaderValue::from_static("*"))
    } else {
        cors.lists(origin.as_bytes()).then(|| origin.clone())
    }
}

pub(super) fn add_headers(call: &Call, headers: &mut HeaderMap) {
    let Some(cors) = &call.snapshot.cors else { return };
    headers.append(header::VARY, HeaderValue::from_static("Origin"));
    if let Some(origin) = allowed_origin(call) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(EXPOSED));
        if cors.credentials {
            headers.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
        }
    }
}

/// Upstreams take a JSON body as proof that the browser asked first. The gateway turns a plain form post into JSON,
/// so it has to make that check itself.
pub(super) fn refuse_forgery(call: &Call, request: &Request) -> Result<(), Problem> {
    if request.kind != Kind::Mutation || call.header(header::COOKIE).is_none() {
        return Ok(());
    }
    let origin = call.header(header::ORIGIN);
    let is_own = match (call.header("sec-fetch-site"), origin) {
        (Some(site), _) => site.eq_ignore_ascii_case(b"same-origin") || site.eq_ignore_ascii_case(b"none"),
        (None, Some(origin)) => {
            let host = origin.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
            call.header(header::HOST).is_some_and(|own| own.eq_ignore_ascii_case(host))
        }
        (None, None) => true,
    };
    if is_own || origin.zip(call.snapshot.cors.as_ref()).is_some_and(|(origin, cors)| cors.lists(origin)) {
        return Ok(());
    }
    Err(Problem::new(Code::CrossSite, "a mutation with cookies must come from this origin, or one that `cors` lists"))
}
