//! Calls from pages on other origins: <https://fetch.spec.whatwg.org/#http-cors-protocol>

use bytes::Bytes;

use super::call::Call;
use crate::graphql::Kind;
use crate::message::{Headers, Response};
use crate::problem::{Code, Problem};

const ALWAYS_EXPOSED: &str = "Retry-After, RateLimit, RateLimit-Policy, RateLimit-Limit, RateLimit-Remaining, \
    RateLimit-Reset, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset, X-Request-Id, X-Query-Cost, \
    X-Query-Cost-Actual, GraphQL-Errors, ETag, WWW-Authenticate";

/// A preflight uses up no limit. A browser would hide a refused preflight from the page, and with it the real 429.
pub(super) fn preflight(call: &Call, allowed_methods: String) -> Response {
    let mut response = Response::json(204, "");
    response.headers.add("allow", allowed_methods.clone());
    if allowed_origin(call).is_some() {
        for names in call.request.header_lines("access-control-request-headers") {
            response.headers.add("access-control-allow-headers", Bytes::copy_from_slice(names));
        }
        response.headers.add("access-control-allow-methods", allowed_methods);
        response.headers.add("access-control-max-age", "600");
    }
    response
}

/// Lets a listed origin read the response, with the gateway's usual headers and those that the response has so far.
pub(super) fn add_headers(call: &Call, headers: &mut Headers) {
    let Some(cors) = &call.snapshot.cors else { return };
    if let Some(origin) = allowed_origin(call) {
        let own = headers.names().filter(|name| !name.starts_with("access-control-") && *name != "set-cookie");
        let exposed: Vec<&str> = std::iter::once(ALWAYS_EXPOSED).chain(own).collect();
        headers.add("access-control-expose-headers", exposed.join(", "));
        headers.add("access-control-allow-origin", origin);
        if cors.credentials {
            headers.add("access-control-allow-credentials", "true");
        }
    }
    headers.add("vary", "Origin");
}

fn allowed_origin(call: &Call) -> Option<Bytes> {
    let cors = call.snapshot.cors.as_ref()?;
    let origin = call.request.header("origin")?;
    if cors.allows_any { Some("*".into()) } else { cors.lists(origin).then(|| Bytes::copy_from_slice(origin)) }
}

/// Guards against cross-site request forgery. Upstreams take a JSON body as proof that the browser made a preflight.
/// The gateway turns a plain form post into JSON, so it has to make that check itself.
pub(super) fn refuse_forgery(call: &Call, kind: Kind) -> Result<(), Problem> {
    if kind != Kind::Mutation || call.request.header("cookie").is_none() || is_same_origin(call) {
        return Ok(());
    }
    let origin = call.request.header("origin");
    if origin.zip(call.snapshot.cors.as_ref()).is_some_and(|(origin, cors)| cors.lists(origin)) {
        return Ok(());
    }
    Err(Problem::new(Code::CrossSite, "a mutation with cookies must come from this origin, or one that `cors` lists"))
}

/// A call that names no origin is not from a browser's page, and counts as the gateway's own.
fn is_same_origin(call: &Call) -> bool {
    match (call.request.header("sec-fetch-site"), call.request.header("origin")) {
        (Some(site), _) => site.eq_ignore_ascii_case(b"same-origin") || site.eq_ignore_ascii_case(b"none"),
        (None, Some(origin)) => {
            let host = origin.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
            call.request.header("host").is_some_and(|own| own.eq_ignore_ascii_case(host))
        }
        (None, None) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::{Fixture, Head};

    #[test]
    fn a_listed_origin_may_read_the_routes_own_headers_and_send_cookies() {
        let fixture = Fixture::new("cors: { origins: ['https://app.example.com'] }");
        for (origin, is_listed) in [("https://app.example.com", true), ("https://other.example.com", false)] {
            let head = Head::new("POST /").with("origin", origin).with("cookie", "a=1");
            let call = fixture.call(&head);
            let mut headers = Headers::default();
            headers.add("location", "/orders/1");
            add_headers(&call, &mut headers);
            let exposed = headers.get("access-control-expose-headers");
            assert_eq!(exposed.is_some_and(|names| names.ends_with(b", location")), is_listed);
            assert_eq!(refuse_forgery(&call, Kind::Mutation).is_ok(), is_listed);
            assert!(refuse_forgery(&call, Kind::Query).is_ok());
        }
    }
}
