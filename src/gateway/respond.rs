//! The respond stage: turns a call's outcome into a response, and adds the headers that every response carries.

use http::Method;

use super::call::Call;
use super::next_link::next_link;
use super::outcome::CallOutcome;
use super::{conditional, cors, private_bounds};
use crate::message::Response;
use crate::snapshot::{Endpoint, is_caching_header};

const GRAPHQL_RESPONSE: &str = "application/graphql-response+json";
/// Room for the headers that this stage and `rate_headers` add.
const USUAL_HEADER_COUNT: usize = 10;

/// The only status that this stage decides is 304.
pub(super) fn respond(call: &Call, endpoint: Option<&Endpoint>, mut outcome: CallOutcome) -> Response {
    outcome.headers_mut().reserve(USUAL_HEADER_COUNT);
    let is_get = matches!(*call.request.method, Method::GET | Method::HEAD);
    let mut cache_control = "no-store";
    // Whatever `reply_headers` say, no shared cache may keep a partial reply, or one with a caller's own cookie or headers.
    if outcome.had_errors || outcome.is_personal {
        outcome.headers_mut().retain(|name| !is_caching_header(name));
    }
    if is_get && let Some(response) = outcome.good_response() {
        // A client may keep the reply, but must ask before each use. No shared cache may keep it, because only the
        // gateway knows whose it is.
        cache_control = "private, no-cache";
        conditional::add_etag(response);
        if conditional::is_not_modified(&call.request, response) {
            response.status = 304;
        }
    }
    if let (Err(problem), Some(endpoint)) = (&mut outcome.reply, endpoint) {
        private_bounds::conceal(problem, endpoint, &call.snapshot.files);
    }
    if let Some(next) = outcome.next_page.take()
        && let Some(parameter) = endpoint.and_then(|endpoint| endpoint.route()?.reshaping.as_ref()?.link_parameter())
    {
        let link = next_link(&call.request, call.snapshot.config().public_url.as_deref(), parameter, &next);
        outcome.headers_mut().add("link", link);
    }
    let is_dynamic = endpoint.is_some_and(|endpoint| endpoint.route().is_none());
    let mut response = match outcome.reply {
        Ok(response) => response,
        Err(problem) if is_dynamic => problem.into_graphql_response(),
        Err(problem) => problem.into_response(Some(call.id_text())),
    };
    if is_dynamic && accepts_graphql_response(call) {
        response.content_type = GRAPHQL_RESPONSE;
    }
    if let Some(deprecation) = endpoint.and_then(Endpoint::route).and_then(|route| route.deprecation.as_ref()) {
        for (name, value) in &deprecation.headers {
            response.headers.add(*name, value.clone());
        }
    }
    cors::add_headers(call, &mut response.headers);
    if response.headers.get("cache-control").is_none() {
        response.headers.add("cache-control", cache_control);
    }
    // HTTP requires a challenge with every 401, and Java's client throws an exception without one.
    if response.status == 401 && response.headers.get("www-authenticate").is_none() {
        let scheme = if call.snapshot.callers.tokens.is_some() { "Bearer" } else { "ApiKey" };
        response.headers.add("www-authenticate", scheme);
    }
    response.headers.add("x-request-id", call.id.clone());
    response
}

/// Whether `Accept` names the GraphQL response type, and does not rank plain JSON above it:
/// <https://graphql.github.io/graphql-over-http/draft/#sec-Accept>
fn accepts_graphql_response(call: &Call) -> bool {
    let Some(accept) = call.request.header("accept").and_then(|accept| str::from_utf8(accept).ok()) else {
        return false;
    };
    let quality_of = |wanted: &str| {
        accept.split(',').find_map(|range| {
            let mut parts = range.split(';').map(str::trim);
            parts.next().filter(|media_type| media_type.eq_ignore_ascii_case(wanted))?;
            Some(parts.find_map(|parameter| parameter.strip_prefix("q=")?.parse::<f32>().ok()).unwrap_or(1.0))
        })
    };
    quality_of(GRAPHQL_RESPONSE).is_some_and(|own| own > 0.0 && own >= quality_of("application/json").unwrap_or(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::{Fixture, Head};
    use crate::problem::{Code, Problem};

    #[test]
    fn only_a_good_get_may_be_kept_and_only_by_its_client() {
        let fixture = Fixture::new("");
        let good = || CallOutcome::new(Ok(Response::json(200, "{}")));
        for (line, outcome, expected) in [
            ("GET /", good(), "private, no-cache"),
            ("HEAD /", good(), "private, no-cache"),
            ("POST /", good(), "no-store"),
            ("GET /", CallOutcome { had_errors: true, ..good() }, "no-store"),
            ("GET /", CallOutcome::new(Err(Problem::new(Code::LoginFailed, "no"))), "no-store"),
        ] {
            let response = respond(&fixture.call(&Head::new(line)), None, outcome);
            assert_eq!(response.headers.get("cache-control").unwrap(), expected, "{line}");
            assert_eq!(response.headers.get("etag").is_some(), expected != "no-store");
            assert_eq!(response.headers.get("www-authenticate").is_some(), response.status == 401);
        }
    }

    #[test]
    fn the_graphql_response_type_is_used_unless_plain_json_ranks_higher() {
        let fixture = Fixture::new("");
        for (accept, expected) in [
            ("application/graphql-response+json, application/json;q=0.9", true),
            ("application/json, Application/GraphQL-Response+JSON; charset=utf-8", true),
            ("application/json, application/graphql-response+json; q=0.5", false),
            ("application/graphql-response+json;q=0", false),
            ("*/*", false),
        ] {
            let head = Head::new("POST /").with("accept", accept);
            assert_eq!(accepts_graphql_response(&fixture.call(&head)), expected, "{accept}");
        }
    }
}
