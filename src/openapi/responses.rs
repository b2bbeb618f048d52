//! Every status that an endpoint answers with.

use std::collections::{BTreeMap, BTreeSet};

use http::Method;
use serde_json::{Value, json};

use super::errors::{self, Format};
use super::limits::Limits;
use super::parameters::json_content;
use super::types::nullable;
use super::{Builder, headers};
use crate::config::Unit;
use crate::snapshot::{Endpoint, Route};

/// The gateway's own, and those that it gives to the usual codes of GraphQL errors.
const EVERYWHERE: [u16; 7] = [400, 401, 403, 429, 502, 503, 504];
const FOR_CODES: [u16; 2] = [404, 409];
const WITH_BODY: [u16; 3] = [408, 413, 415];

/// A status, its description and its schema.
type Success = (u16, &'static str, Value);

impl Builder<'_> {
    pub(super) fn add_responses(&mut self, operation: &mut Value, endpoint: &Endpoint, limits: &Limits) {
        let (route, has_body) = (endpoint.route(), operation.get("requestBody").is_some());
        let mut statuses: BTreeSet<_> =
            EVERYWHERE.into_iter().chain(WITH_BODY.into_iter().filter(|_| has_body)).collect();
        let (successes, format) = match route {
            None => {
                statuses.extend((!has_body).then_some(405));
                (vec![graphql_success(errors::any_envelope(&mut self.components))], Format::GraphQL)
            }
            Some(route) if route.passes_through => {
                let data = nullable(self.selected(endpoint, route));
                (vec![graphql_success(errors::envelope(data, &mut self.components))], Format::ProblemOrGraphQL)
            }
            Some(route) => {
                statuses.extend(FOR_CODES.into_iter().chain(route.error_policy.all_configured()));
                statuses.extend(route.errors_at.as_ref().map(|_| 422));
                statuses.extend(Some(route.null_status).filter(|status| *status >= 400));
                (successes(route, self.selected(endpoint, route)), Format::Problem)
            }
        };
        let headers = self.success_headers(endpoint, limits);
        let mut responses = BTreeMap::new();
        for (status, description, schema) in successes {
            let mut response = json!({ "description": description, "headers": headers });
            if !matches!(status, 204 | 205) {
                response["content"] = json_content(schema);
            }
            responses.insert(status.to_string(), response);
        }
        if route.is_some_and(|route| route.cache.is_some()) && endpoint.name.method == Method::GET {
            responses.insert("304".into(), json!({ "description": "The reply has not changed.", "headers": headers }));
            let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
            parameters.push(self.components.shared("parameters", "If-None-Match", |_| if_none_match()));
            operation["parameters"] = parameters.into();
        }
        responses.extend(statuses.into_iter().map(Some).chain([None]).map(|status| self.error(status, format)));
        operation["responses"] = Value::from_iter(responses);
    }

    fn success_headers(&mut self, endpoint: &Endpoint, limits: &Limits) -> Value {
        let (route, mut own) = (endpoint.route(), Vec::new());
        if limits.all().next().is_some() {
            own.extend(headers::of_limits(self.snapshot.config()));
        }
        if route.is_none_or(|route| route.max_cost.is_some()) || limits.all().any(|limit| limit.unit == Unit::Cost) {
            own.extend(headers::COST);
        }
        if route.is_some_and(|route| route.cache.is_some()) {
            own.extend(headers::CACHE);
        }
        own.extend(route.filter(|route| route.allows_partial).map(|_| headers::ERROR_COUNT));
        headers::refer(own, &mut self.components)
    }
}

fn graphql_success(envelope: Value) -> Success {
    (200, "A GraphQL reply, which may hold errors.", envelope)
}

fn successes(route: &Route, selected: Value) -> Vec<Success> {
    match route.null_status {
        300.. => vec![(route.status, "Success.", selected)],
        same if same == route.status => vec![(same, "Success, or null if nothing was found.", nullable(selected))],
        other => vec![(route.status, "Success.", selected), (other, "Nothing was found.", json!({ "type": "null" }))],
    }
}

fn if_none_match() -> Value {
    json!({
        "name": "If-None-Match",
        "in": "header",
        "description": "The `ETag` of a reply that the caller has kept.",
        "schema": { "type": "string" },
    })
}
