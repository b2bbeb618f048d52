//! Every status that an endpoint answers with.

use std::collections::BTreeMap;

use http::Method;
use serde_json::{Value, json};

use super::errors::{self, Format, GRAPHQL_RESPONSE};
use super::failures::Failures;
use super::headers::Header;
use super::limits::Limits;
use super::markdown::plain;
use super::parameters::add_parameter;
use super::schema_parts::{json_content, nullable};
use super::{Builder, headers, listing};
use crate::config::{ConfigPath, Unit};
use crate::snapshot::{Endpoint, Route};

struct Success {
    status: u16,
    description: &'static str,
    schema: Value,
}

impl Builder<'_> {
    pub(super) fn add_responses(
        &mut self,
        operation: &mut Value,
        endpoint: &Endpoint,
        method: &Method,
        limits: &Limits,
    ) {
        let is_get = method == Method::GET;
        let headers = self.success_headers(endpoint, is_get, limits);
        let mut responses = BTreeMap::new();
        for Success { status, description, schema } in self.successes(endpoint) {
            let mut response = json!({ "description": description, "headers": headers });
            if !matches!(status, 204 | 205) {
                response["content"] = json_content(schema.clone());
            }
            if endpoint.route().is_none() {
                response["content"][GRAPHQL_RESPONSE]["schema"] = schema;
            }
            responses.insert(status.to_string(), response);
        }
        if is_get {
            responses.insert("304".into(), self.not_modified());
            add_parameter(operation, self.components.shared("parameters", "If-None-Match", |_| if_none_match()));
        }

        let format = match endpoint.route() {
            None => Format::GraphQL,
            Some(route) if route.passes_through => Format::ProblemOrGraphQL,
            Some(_) => Format::Problem,
        };
        let may_find_nothing = endpoint.route().is_some_and(|route| self.may_select_null(endpoint, route));
        let failures = Failures { snapshot: self.snapshot, endpoint, method, limits, operation, may_find_nothing };
        responses.extend(self.errors(failures.list(), format));
        responses.insert("default".into(), self.other_errors(format));
        operation["responses"] = Value::from_iter(responses);
    }

    fn successes(&mut self, endpoint: &Endpoint) -> Vec<Success> {
        let graphql =
            |schema| vec![Success { status: 200, description: "A GraphQL reply, which may hold errors.", schema }];
        let Some(route) = endpoint.route() else { return graphql(errors::any_envelope(&mut self.components)) };
        let selected = self.selected(endpoint, route);
        if route.passes_through {
            return graphql(errors::envelope(nullable(selected), &mut self.components));
        }
        let status = route.status;
        if route.null_status == status {
            return vec![Success {
                status,
                description: "Success, or null if nothing was found.",
                schema: nullable(selected),
            }];
        }
        let mut successes = vec![Success { status, description: "Success.", schema: selected }];
        if route.null_status < 300 {
            let schema = json!({ "type": "null" });
            successes.push(Success { status: route.null_status, description: "Nothing was found.", schema });
        }
        successes
    }

    /// All operations share this, so it lists every header that a limit can add.
    fn not_modified(&mut self) -> Value {
        let own = headers::of_limits(self.snapshot.config()).chain([headers::ETAG]);
        self.components.shared("responses", "NotModified", |components| {
            json!({ "description": "The reply has not changed.", "headers": headers::refer(own, components) })
        })
    }

    fn success_headers(&mut self, endpoint: &Endpoint, is_get: bool, limits: &Limits) -> Value {
        let route = endpoint.route();
        let mut own = Vec::new();
        if limits.all().next().is_some() {
            own.extend(headers::of_limits(self.snapshot.config()));
        }
        if route.is_none_or(|route| route.max_cost.is_some()) || limits.all().any(|limit| limit.unit == Unit::Cost) {
            own.extend(headers::COST);
        }
        if is_get {
            own.push(headers::ETAG);
        }
        if let Some(route) = route {
            own.extend(route_headers(route));
        }
        let mut headers = headers::refer(own, &mut self.components);
        for (name, description) in self.configured_headers(endpoint) {
            let listed = headers.as_object().expect("headers are an object");
            if !listed.keys().any(|listed| listed.eq_ignore_ascii_case(&name)) {
                headers[name] = json!({ "description": description, "schema": { "type": "string" } });
            }
        }
        headers
    }

    /// The names and descriptions of `reply_headers` and `return_headers`.
    fn configured_headers(&self, endpoint: &Endpoint) -> Vec<(String, String)> {
        let files = &self.snapshot.files;
        let mut configured = Vec::new();
        let route_settings = listing::settings(self.snapshot, endpoint);
        for (name, template) in route_settings.iter().flat_map(|settings| &settings.reply_headers) {
            let is_private = files.is_private(&endpoint.at.key("reply_headers").key(&name.written));
            let description =
                if is_private { "Set by the route.".into() } else { format!("Of the form {}", plain(template)) };
            configured.push((name.written.clone(), description));
        }
        let upstream = &endpoint.backend.upstream.name;
        let at = ConfigPath::root().key("upstreams").key(upstream).key("return_headers");
        for (index, name) in files.config.upstreams[upstream].return_headers.iter().enumerate() {
            if !files.is_private(&at.key(index)) {
                configured.push((name.written.clone(), "Passed back from the service.".into()));
            }
        }
        configured
    }
}

fn route_headers(route: &Route) -> Vec<Header> {
    let mut own = Vec::new();
    if route.cache.is_some() {
        own.push(headers::CACHE);
    }
    if route.reshaping.as_ref().is_some_and(|reshaping| reshaping.link_parameter().is_some()) {
        own.push(headers::LINK);
    }
    if route.allows_partial {
        own.push(headers::ERROR_COUNT);
    }
    if let Some(deprecation) = &route.deprecation {
        own.push(headers::DEPRECATION);
        own.extend(deprecation.settings.sunset.map(|_| headers::SUNSET));
        own.extend(deprecation.settings.link.as_ref().map(|_| headers::LINK));
    }
    own
}

fn if_none_match() -> Value {
    json!({
        "name": "If-None-Match",
        "in": "header",
        "description": "The `ETag` of a reply that the caller has kept.",
        "schema": { "type": "string" },
    })
}
