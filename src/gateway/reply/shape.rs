//! The shape stage: decides the status and the body that the caller gets for an upstream's reply.

use serde_json::value::RawValue;

use super::decode::{Content, Decoded, Envelope};
use super::errors::Errors;
use super::reshape::reshape;
use super::{headers, problems, retry};
use crate::clock::Micros;
use crate::gateway::bind::BoundRequest;
use crate::gateway::outcome::CallOutcome;
use crate::json;
use crate::message::Response;
use crate::problem::{Code, Problem};
use crate::snapshot::{Endpoint, Route};
use crate::upstream::Reply;

pub(in crate::gateway) fn shape(
    reply: &Reply,
    decoded: Decoded,
    endpoint: &Endpoint,
    request: &BoundRequest,
    now: Micros,
) -> CallOutcome {
    let shaping_route = endpoint.route().filter(|route| !route.passes_through);
    let (result, envelope) = match &decoded.content {
        Content::OnlyData(text) => (Ok(Response::json(reply.status, reply.body.slice_ref(text))), None),
        Content::NotGraphql => (Err(not_graphql(reply.status)), None),
        Content::Envelope(envelope) => match shaping_route {
            Some(route) => (for_route(route, reply, envelope), Some(envelope)),
            None => {
                let body = envelope.cleaned(&reply.body, &endpoint.backend.secrets);
                (Ok(Response::json(reply.status, body)), Some(envelope))
            }
        },
    };
    let mut outcome = CallOutcome { actual_cost: decoded.actual_cost, ..CallOutcome::new(result) };
    if let Some(envelope) = envelope {
        outcome.had_errors = envelope.errors.is_some();
        outcome.logged_in = envelope.has_login_success && !outcome.had_errors && envelope.errors_as_data.is_none();
    }
    // A 2xx with errors in it is good only where the route allows partial replies.
    if let Some((route, selected)) = endpoint.route().zip(envelope.and_then(|envelope| envelope.selected))
        && (!outcome.had_errors || route.allows_partial)
        && let Ok(response) = &mut outcome.reply
    {
        headers::add_templates(&route.reply_headers, selected, &mut response.headers);
    }
    reshape(request, &mut outcome);
    request.assign_blame(&mut outcome.reply);
    headers::pass_back(reply, endpoint, &mut outcome);
    // A 424 says that the mutation ran, so it must not invite a retry.
    let is_retryable = matches!(outcome.status(), 429 | 500..) || is_refusal(reply.status) && outcome.status() != 424;
    if is_retryable && let Some(advice) = retry::advice(reply, envelope, now) {
        outcome.headers_mut().add("retry-after", advice);
    }
    outcome
}

/// The reply of a stored route, or its problem.
fn for_route(route: &Route, reply: &Reply, envelope: &Envelope) -> Result<Response, Problem> {
    let needs_login_success = route.login.as_ref().is_some_and(|login| login.success.is_some());
    let tolerates_errors =
        route.allows_partial && envelope.selected.is_some() && !needs_login_success && !is_refusal(reply.status);
    let mut problem = if let Some(errors) = envelope.errors.as_ref().filter(|_| !tolerates_errors) {
        for_errors(route, reply.status, envelope, errors)
    } else if let Some(errors) = &envelope.errors_as_data {
        problems::of_errors_as_data(errors, route, route.login.as_ref().map(|_| login_failed()))
    } else if needs_login_success && !envelope.has_login_success {
        login_failed()
    } else {
        return for_data(route, reply, envelope);
    };
    // Errors as data that had a secret in them would still have it in `data`.
    let may_hold_secret = envelope.errors_as_data.as_ref().is_some_and(|errors| errors.were_changed);
    if problem.status < 500 && !may_hold_secret {
        problem.data = selected_in_place(route, envelope);
    }
    Err(problem)
}

fn for_data(route: &Route, reply: &Reply, envelope: &Envelope) -> Result<Response, Problem> {
    // A 204 has no body in which the caller could see that nothing was deleted.
    let is_hidden_failure = |json: &&[u8]| route.status == 204 && matches!(*json, b"false" | b"0");
    let Some(selected) = envelope.selected.filter(|json| !is_hidden_failure(json)) else {
        return match route.null_status {
            status @ ..300 => Ok(Response::json(status, "null")),
            status => Err(Problem::new(Code::NotFound, "nothing was found").with_status(status)),
        };
    };
    let mut response = Response::json(route.status, reply.body.slice_ref(selected));
    if let Some(errors) = &envelope.errors {
        response.headers.add("graphql-errors", errors.iter().count().to_string());
    }
    Ok(response)
}

fn for_errors(route: &Route, http_status: u16, envelope: &Envelope, errors: &Errors) -> Problem {
    // Many servers give a wrong password no code. A status over 500 says that the server is down instead.
    let is_from_login_field = route.login.is_some() && errors.first().path().len() == login_depth(route);
    let without_status = (is_from_login_field && http_status <= 500).then(login_failed);
    let mut problem = problems::of_errors(errors, route, http_status, without_status);
    if let Some(code) = refusal_code(http_status) {
        problem = problem.recoded(code);
    }
    if has_mutation_run(route, envelope, errors, problem.status) {
        let detail = "the mutation ran, but a part of its result could not be read";
        problem = problem.recoded(Code::ReplyIncomplete).with_detail(detail);
    }
    problem
}

/// `status` is what the errors would give otherwise.
fn has_mutation_run(route: &Route, envelope: &Envelope, errors: &Errors, status: u16) -> bool {
    if errors.iter().any(|error| route.mutation_fields.is_below(&error.path())) {
        return true;
    }
    let data = envelope.data.and_then(|data| str::from_utf8(data).ok()).unwrap_or("{}");
    let mut with_result = route.mutation_fields.paths().filter(|path| json::at(data, path).is_some());
    // Some servers put an empty payload beside an error that rejects the input, so a result alone proves little.
    // It is enough to rule out a status that would make clients run the mutation again.
    if matches!(status, 429 | 500..) {
        return envelope.errors_as_data.is_none() && with_result.next().is_some();
    }
    let has_failed = |path: &[String]| errors.iter().any(|error| error.path() == path);
    route.mutation_fields.paths().count() > 1 && with_result.any(|path| !has_failed(path))
}

/// How many steps lead to the login's own field: one, unless it is a namespaced mutation.
fn login_depth(route: &Route) -> usize {
    route.mutation_fields.paths().next().map_or(1, <[String]>::len)
}

/// The upstream's `data` with everything outside `select` left out.
fn selected_in_place(route: &Route, envelope: &Envelope) -> Option<Box<RawValue>> {
    let mut json = str::from_utf8(envelope.selected?).ok()?.to_owned();
    for step in route.select.iter().flat_map(|select| select.0.iter().rev()) {
        json = match step.parse::<usize>() {
            Ok(index) => format!("[{}{json}]", "null,".repeat(index)),
            Err(_) => format!("{{\"{step}\":{json}}}"),
        };
    }
    RawValue::from_string(json).ok()
}

fn login_failed() -> Problem {
    Problem::new(Code::LoginFailed, "the login failed")
}

fn not_graphql(http_status: u16) -> Problem {
    match refusal_code(http_status) {
        Some(code) => Problem::new(code, "the upstream refused the call"),
        None => Problem::new(Code::UpstreamInvalid, "the upstream's reply is not GraphQL")
            .with_cause(format_args!("status {http_status} with no GraphQL reply")),
    }
}

/// The upstream's own statuses that the caller gets as they are.
fn refusal_code(http_status: u16) -> Option<Code> {
    match http_status {
        401 => Some(Code::Unauthenticated),
        403 => Some(Code::Forbidden),
        429 => Some(Code::RateLimited),
        _ => None,
    }
}

fn is_refusal(http_status: u16) -> bool {
    refusal_code(http_status).is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::gateway::reply::decode;
    use crate::gateway::testing::{Fixture, Head, upstream_reply};

    /// The status and the body that a route with these settings gives for an upstream's reply.
    async fn shaped(settings: &str, body: Value) -> (u16, Value) {
        let fixture = Fixture::new(&format!("routes: {{ POST /a: {{ public: true, {settings} }} }}"));
        let head = Head::new("POST /a?id=1");
        let call = fixture.call(&head);
        let (caller, endpoint, request) = fixture.bound(&call).await;
        let reply = upstream_reply(200, &[], &body.to_string());
        let outcome = shape(&reply, decode(&reply, &caller, endpoint, &request), endpoint, &request, 0);
        let response = outcome.reply.unwrap_or_else(|problem| problem.into_response(None));
        (response.status, serde_json::from_slice(&response.body).unwrap())
    }

    fn error(code: &str, path: &[&str]) -> Value {
        json!([{ "message": "secret_table", "path": path, "extensions": { "code": code } }])
    }

    #[tokio::test]
    async fn a_problem_has_only_selected_data_and_a_5xx_has_none() {
        let data = json!({ "item": { "id": 1, "name": "private" } });
        let settings = "operation: Q, select: item.id";
        let (status, body) = shaped(settings, json!({ "data": data, "errors": error("FORBIDDEN", &["item"]) })).await;
        assert_eq!((status, &body["data"]), (403, &json!({ "item": { "id": 1 } })));
        let (status, body) = shaped(settings, json!({ "data": data, "errors": error("OOPS", &["item"]) })).await;
        assert_eq!((status, body.get("data")), (502, None));
        assert!(!body.to_string().contains("secret_table"));
    }

    #[tokio::test]
    async fn a_mutation_that_ran_never_gets_a_status_that_invites_a_retry() {
        for (settings, data, path, status) in [
            ("operation: M", json!({ "save": null }), &["save"][..], 429),
            ("operation: M", json!({ "save": { "name": null } }), &["save", "name"], 424),
            ("operation: M", json!(null), &["save", "id"], 424),
            ("operation: M", json!({ "save": { "id": 1 } }), &[], 424),
            ("operation: M, partial: allow", json!({ "save": { "name": null } }), &["save", "name"], 200),
            ("operation: Twice", json!({ "one": { "id": 1 }, "two": null }), &["two"], 424),
            ("operation: Twice", json!({ "one": null, "two": null }), &["one"], 429),
            ("operation: Q", json!({ "item": { "name": null } }), &["item", "name"], 429),
        ] {
            let reply = json!({ "data": data, "errors": error("RATE_LIMITED", path) });
            assert_eq!(shaped(settings, reply).await.0, status, "{settings} {path:?}");
        }
    }

    #[tokio::test]
    async fn an_unclaimed_error_from_the_login_field_is_a_failed_login() {
        let settings = "operation: M, login: { account: id, success: save.name }";
        for (errors, status) in [
            (error("INTERNAL_SERVER_ERROR", &["save"]), 401),
            (error("FORBIDDEN", &["save"]), 403),
            (error("X", &[]), 502),
        ] {
            assert_eq!(shaped(settings, json!({ "errors": errors })).await.0, status, "{errors}");
        }
    }
}
