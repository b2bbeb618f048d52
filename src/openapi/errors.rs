//! Replies to calls that fail.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};
use twox_hash::XxHash3_64;

use super::components::Components;
use super::{Builder, headers};
use crate::problem::{PROBLEM_JSON, Problem};

const PROBLEM: &str = "Problem";
const GRAPHQL_ERROR: &str = "GraphQLError";
const GRAPHQL_REPLY: &str = "GraphQLReply";
pub(super) const SCHEMA_NAMES: [&str; 3] = [PROBLEM, GRAPHQL_ERROR, GRAPHQL_REPLY];

const EXAMPLE_REQUEST_ID: &str = "6f1c2b9e04d7a8535be0c41d97f2a6e8";

/// Dynamic mode answers with this type when `Accept` asks for it.
pub(super) const GRAPHQL_RESPONSE: &str = "application/graphql-response+json";

/// What the body of an endpoint's errors is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Problem,
    GraphQL,
    /// The gateway's own errors are problems, and the upstream's pass through.
    ProblemOrGraphQL,
}

fn meaning(status: Option<u16>) -> &'static str {
    match status {
        Some(400) => "The request is not valid.",
        Some(401) => "A credential is missing or wrong.",
        Some(403) => "The caller may not do this.",
        Some(404) => "Nothing was found.",
        Some(405) => "A mutation must be sent by POST.",
        Some(408) => "The body did not arrive in time.",
        Some(409) => "The call conflicts with what exists.",
        Some(412) => "The call has an `If-Match` that this route cannot check, so it did not run.",
        Some(413) => "The body is too large.",
        Some(415) => "The body is compressed or multipart.",
        Some(422) => "The service refused the values.",
        Some(424) => "The change was made, or may have been, but its result could not be read. Do not repeat it.",
        Some(429) => "The call is over a limit.",
        Some(502) => "The service failed, or could not be reached.",
        Some(503) => "The call cannot be served at the moment. Try again later.",
        Some(504) => "The service did not answer in time. It may have run the call.",
        Some(_) => "The service reported an error.",
        None => "Any other error, such as one with a status that the service chose.",
    }
}

/// The body that the gateway writes for a problem.
pub(super) fn as_problem(problem: Problem) -> Value {
    serde_json::from_slice(&problem.into_response(Some(EXAMPLE_REQUEST_ID)).body).expect("a problem is JSON")
}

fn as_graphql(problem: Problem) -> Value {
    serde_json::from_slice(&problem.into_graphql_response().body).expect("a problem is JSON")
}

impl Builder<'_> {
    /// A response for each status among the problems, with the first problem of each code as an example.
    pub(super) fn errors(&mut self, problems: Vec<Problem>, format: Format) -> Vec<(String, Value)> {
        let mut by_status: BTreeMap<u16, IndexMap<String, Problem>> = BTreeMap::new();
        for problem in problems {
            by_status.entry(problem.status).or_default().entry(problem.code.to_string()).or_insert(problem);
        }
        let mut responses = Vec::new();
        for (status, by_code) in by_status {
            responses.push((status.to_string(), self.error_with_examples(Some(status), format, by_code)));
        }
        responses
    }

    /// The `default` response.
    pub(super) fn other_errors(&mut self, format: Format) -> Value {
        self.error_with_examples(None, format, IndexMap::new())
    }

    fn error_with_examples(
        &mut self,
        status: Option<u16>,
        format: Format,
        by_code: IndexMap<String, Problem>,
    ) -> Value {
        let config = self.snapshot.config();
        self.components.shared("responses", &response_name(status, format, &by_code), |components| {
            let own = match status {
                Some(401) => vec![headers::CHALLENGE],
                Some(429) => headers::of_limits(config).chain([headers::RETRY_AFTER]).collect(),
                Some(500..) => vec![headers::RETRY_AFTER],
                _ => Vec::new(),
            };
            let mut response = json!({ "description": meaning(status), "headers": headers::refer(own, components) });
            if format != Format::GraphQL {
                let mut schema = problem(components);
                if matches!(status, Some(500..)) {
                    schema["not"] = json!({ "required": ["data"] });
                }
                response["content"][PROBLEM_JSON]["schema"] = schema;
            }
            if format != Format::Problem {
                response["content"]["application/json"]["schema"] = any_envelope(components);
            }
            if format == Format::GraphQL {
                response["content"][GRAPHQL_RESPONSE]["schema"] = any_envelope(components);
            }
            let mut examples = Map::new();
            for (code, problem) in by_code {
                let value = if format == Format::GraphQL { as_graphql(problem) } else { as_problem(problem) };
                examples.insert(code, json!({ "value": value }));
            }
            if !examples.is_empty() {
                let media_type = if format == Format::GraphQL { "application/json" } else { PROBLEM_JSON };
                response["content"][media_type]["examples"] = examples.into();
            }
            response
        })
    }
}

/// Operations share a response if they have the same examples for its status.
fn response_name(status: Option<u16>, format: Format, by_code: &IndexMap<String, Problem>) -> String {
    let Some(status) = status else { return format!("{format:?}.default") };
    let details: Vec<_> = by_code.values().map(|problem| &**problem).collect();
    let hash = XxHash3_64::oneshot(&serde_json::to_vec(&details).expect("keys are strings"));
    format!("{format:?}.{status}.{:010x}", hash >> 24)
}

fn problem(components: &mut Components) -> Value {
    let text = |description| json!({ "type": "string", "description": description });
    let number = |description| json!({ "type": "integer", "description": description });
    let list = |ty, description| json!({ "type": "array", "items": { "type": ty }, "description": description });
    components.shared("schemas", PROBLEM, |_| {
        json!({
            "type": "object",
            "description": "An error, in the form of RFC 9457.",
            "properties": {
                "title": text("The status, in words."),
                "status": number("The HTTP status."),
                "code": text("A stable name for the error, such as `RATE_LIMITED`, or the service's own code."),
                "detail": text("What went wrong."),
                "request_id": text("Identifies the call in logs."),
                "parameter": text("The parameter or header at fault, by the name that the caller uses."),
                "violated-policies": list("string", "The limits that refused the call."),
                "cost": number("What the call would cost, if that is too much."),
                "max": number("The most that it may cost."),
                "path": text("The part of it that costs most."),
                "errors": list("object", "The service's errors, usually with `message`, `path` and `code`."),
                "data": { "type": "object", "description": "The part of the usual reply that came beside the errors. Never in a 5xx." },
            },
            "required": ["title", "status", "code", "detail", "request_id"],
        })
    })
}

/// A GraphQL reply whose data can be anything.
pub(super) fn any_envelope(components: &mut Components) -> Value {
    components
        .shared("schemas", GRAPHQL_REPLY, |components| envelope(json!({ "type": ["object", "null"] }), components))
}

/// <https://spec.graphql.org/October2021/#sec-Response-Format>
pub(super) fn envelope(data: Value, components: &mut Components) -> Value {
    let list = |items: Value| json!({ "type": ["array", "null"], "items": items });
    let extensions = json!({ "type": ["object", "null"] });
    let error = components.shared("schemas", GRAPHQL_ERROR, |_| {
        json!({
            "type": "object",
            "properties": {
                "message": { "type": "string" },
                "path": list(json!({ "type": ["string", "integer"] })),
                "locations": list(json!({ "type": "object" })),
                "extensions": extensions,
            },
        })
    });
    json!({ "type": "object", "properties": { "data": data, "errors": list(error), "extensions": extensions } })
}
