//! The errors that an endpoint can give, each as the gateway would write it.

use http::Method;
use serde_json::Value;

use super::limits::Limits;
use super::{access, cost, listing};
use crate::config::{ConfigPath, ErrorRule, ErrorStatuses};
use crate::graphql::{ErrorPlace, Kind};
use crate::problem::{Code, Problem};
use crate::snapshot::{Endpoint, Route, Snapshot};

/// What the list is made from. `operation` already has its parameters and its body.
pub(super) struct Failures<'a> {
    pub snapshot: &'a Snapshot,
    pub endpoint: &'a Endpoint,
    pub method: &'a Method,
    pub limits: &'a Limits<'a>,
    pub operation: &'a Value,
    /// Whether the value at `select` can be null.
    pub may_find_nothing: bool,
}

/// An error whose code comes from the upstream or from the configuration.
fn of_upstream(status: u16, code: &str, detail: &str) -> Problem {
    let mut problem = Problem::new(Code::UpstreamError, detail.to_owned()).with_status(status);
    problem.code = code.to_owned().into();
    problem
}

/// The errors of every call that has a credential.
pub(super) fn of_credentials() -> [Problem; 2] {
    [
        Problem::new(Code::Unauthenticated, "this API key is not known"),
        Problem::new(Code::Suspended, "this account is suspended"),
    ]
}

pub(super) fn rate_limited(limit: &str) -> Problem {
    Problem::new(Code::RateLimited, "over a rate limit").with("violated-policies", vec![limit])
}

impl Failures<'_> {
    pub fn list(&self) -> Vec<Problem> {
        let mut problems = Vec::from(of_credentials());
        if self.endpoint.allow_plans.is_some() {
            problems.push(Problem::new(Code::Forbidden, "your plan does not include this"));
        }
        let kind = if self.may_mutate() { Kind::Mutation } else { Kind::Query };
        let scopes = access::public_scopes(self.snapshot, self.endpoint, kind);
        let detail = format!("this API key needs one of these scopes: {}", scopes.join(", "));
        problems.push(Problem::new(Code::InsufficientScope, detail).with("scopes", scopes));
        problems.extend(self.limits.all().last().map(|limit| rate_limited(&limit.name)));
        match self.endpoint.route() {
            Some(route) => {
                self.add_for_idempotency(route, &mut problems);
                self.add_for_parameters(route, &mut problems);
                if !route.passes_through {
                    self.add_configured(&mut problems);
                    self.add_for_replies(route, &mut problems);
                }
            }
            None => self.add_for_dynamic_mode(&mut problems),
        }
        if self.operation.get("requestBody").is_some() {
            self.add_for_body(&mut problems);
        }
        if self.may_mutate() {
            let detail = "a mutation with cookies must come from this origin, or one that `cors` lists";
            problems.push(Problem::new(Code::CrossSite, detail));
            if !self.endpoint.passes_on_if_match() {
                let detail = "this route cannot check `If-Match`, so nothing was changed";
                problems.push(Problem::new(Code::PreconditionFailed, detail));
            }
        }
        problems.extend([
            Problem::new(Code::UpstreamUnreachable, "the upstream cannot be reached; nothing was sent"),
            Problem::new(Code::UpstreamInvalid, "the upstream's reply is not GraphQL"),
            Problem::new(Code::UpstreamTooLarge, "the upstream's reply is too large"),
            Problem::new(Code::Overloaded, "the upstream is at its capacity"),
            Problem::new(Code::UpstreamTimeout, "the upstream did not answer in time"),
        ]);
        if self.snapshot.redis.is_some() {
            problems.push(Problem::new(Code::LimiterUnavailable, "limits cannot be checked at the moment"));
        }
        problems
    }

    fn may_mutate(&self) -> bool {
        self.endpoint.route().map_or(self.method != Method::GET, |route| route.operation.kind == Kind::Mutation)
    }

    fn add_for_parameters(&self, route: &Route, problems: &mut Vec<Problem>) {
        let open = || route.params.iter().filter(|param| param.is_open());
        let is_needed = |parameter: &&Value| parameter["in"] == "header" && parameter["required"] == true;
        let header = self.operation["parameters"].as_array().into_iter().flatten().find(is_needed);
        match open().find(|param| param.is_required() && param.path_position.is_none()) {
            Some(param) if param.is_whole_body() => {
                let problem = Problem::new(Code::MissingParameter, "the body is required");
                problems.push(problem.with("parameter", param.caller_name()));
            }
            Some(param) => {
                problems.push(Problem::parameter(Code::MissingParameter, param.caller_name(), "is required"))
            }
            None => {
                if let Some(name) = header.and_then(|header| header["name"].as_str()) {
                    let problem = Problem::new(Code::MissingParameter, format!("the header `{name}` is required"));
                    problems.push(problem.with("parameter", name));
                }
            }
        }
        if let Some(param) = open().min_by_key(|param| (param.is_whole_body(), param.rules.is_list)) {
            let message =
                if param.is_whole_body() { "is the body of the request" } else { "is given two different values" };
            problems.push(Problem::parameter(Code::InvalidParameter, param.caller_name(), message));
        }
        if !route.ignores_unknown_params {
            problems.push(Problem::parameter(Code::UnknownParameter, "unheard_of", "is not a parameter of this route"));
        }
        if cost::is_limited(route, self.limits) && cost::sizes(route).next().is_some() {
            problems.push(cost_too_high());
        }
    }

    fn add_for_body(&self, problems: &mut Vec<Problem>) {
        let too_large = match self.snapshot.files.is_private(&ConfigPath::root().key("max_body")) {
            true => "the body is too large".to_owned(),
            false => format!("the body is larger than {} bytes", self.snapshot.config().max_body.0),
        };
        problems.extend([
            Problem::new(Code::InvalidBody, "the body is not UTF-8"),
            Problem::new(Code::RequestTimeout, "the body did not arrive in time"),
            Problem::new(Code::BodyTooLarge, too_large),
            Problem::new(Code::UnsupportedBody, "send the body without compression"),
        ]);
    }

    fn add_for_idempotency(&self, route: &Route, problems: &mut Vec<Problem>) {
        let Some(settings) = &route.idempotency else { return };
        if settings.is_required {
            let message = "is a required header; send a random UUID";
            problems.push(Problem::parameter(Code::MissingParameter, "Idempotency-Key", message));
        }
        let reused = "this Idempotency-Key was used with another payload; give each new call a new key";
        let unknown =
            "the first call with this Idempotency-Key left no reply, so it may have run; it will not be run again";
        problems.extend([
            Problem::new(Code::IdempotencyKeyInUse, "a call with this Idempotency-Key is still in flight"),
            Problem::new(Code::IdempotencyKeyReused, reused),
            Problem::new(Code::IdempotencyOutcomeUnknown, unknown),
        ]);
    }

    /// What the gateway makes of the upstream's replies.
    fn add_for_replies(&self, route: &Route, problems: &mut Vec<Problem>) {
        if route.login.is_some() {
            problems.push(Problem::new(Code::LoginFailed, "the login failed"));
        }
        let shows_status = !self.snapshot.files.is_private(&self.endpoint.at.key("null_status"));
        if self.may_find_nothing && route.null_status >= 400 && shows_status {
            problems.push(Problem::new(Code::NotFound, "nothing was found").with_status(route.null_status));
        }
        if route.params.iter().any(|param| param.is_open()) {
            problems.push(Problem::new(Code::BadUserInput, "The service's own words on the value that it refused."));
        }
        if !route.error_places.is_empty() && route.login.is_none() {
            let is_typed = route.error_places.iter().any(|place| matches!(place, ErrorPlace::Member { .. }));
            let detail = if is_typed { "The message of the error type." } else { "The first error's message." };
            problems.push(Problem::new(Code::Unprocessable, detail));
        }
        if self.may_mutate() {
            let detail = "the mutation ran, but a part of its result could not be read";
            problems.push(Problem::new(Code::ReplyIncomplete, detail));
            if route.login.is_none() {
                problems.push(of_upstream(409, "CONFLICT", "The service's own words on the conflict."));
            }
            if route.params.iter().any(|param| param.path_position.is_some()) {
                problems.push(Problem::new(Code::NotFound, "nothing was found"));
            }
        }
        let is_private = |at: ConfigPath| self.snapshot.files.is_private(&at.key("errors").key("default"));
        if !is_private(self.endpoint.at.clone()) && !is_private(self.upstream_path()) {
            let problem = Problem::new(Code::UpstreamError, "the upstream reported an error");
            problems.push(problem.with_status(route.error_policy.fallback()));
        }
    }

    fn upstream_path(&self) -> ConfigPath {
        ConfigPath::root().key("upstreams").key(&self.endpoint.backend.upstream.name)
    }

    /// The errors that `error_rules` and `errors` name.
    fn add_configured(&self, problems: &mut Vec<Problem>) {
        let upstream = &self.snapshot.config().upstreams[&self.endpoint.backend.upstream.name];
        if let Some(route) = listing::settings(self.snapshot, self.endpoint) {
            self.add_rules(&self.endpoint.at, &route.error_rules, &route.errors, problems);
        }
        self.add_rules(&self.upstream_path(), &upstream.error_rules, &upstream.errors, problems);
    }

    fn add_rules(&self, at: &ConfigPath, rules: &[ErrorRule], statuses: &ErrorStatuses, problems: &mut Vec<Problem>) {
        let files = &self.snapshot.files;
        let own_words = "The service's own message.";
        for (index, rule) in rules.iter().enumerate() {
            if !files.is_private(&at.key("error_rules").key(index)) {
                let code = rule.code.as_ref().or(rule.when.code.as_ref());
                let code = code.map_or(Code::UpstreamError.text(), String::as_str);
                problems.push(of_upstream(rule.status.0, code, rule.detail.as_deref().unwrap_or(own_words)));
            }
        }
        let policy = self.endpoint.route().map(|route| &route.error_policy);
        for (code, status) in statuses.iter().filter(|(code, _)| !code.eq_ignore_ascii_case("default")) {
            let is_in_force = policy.and_then(|policy| policy.configured(code)) == Some(status.0);
            if is_in_force && !files.is_private(&at.key("errors").key(code)) {
                problems.push(of_upstream(status.0, code, own_words));
            }
        }
    }

    fn add_for_dynamic_mode(&self, problems: &mut Vec<Problem>) {
        let over = |code, measure: &str| {
            let detail = format!("{measure}: the query has 1000, and the most allowed is 10");
            Problem::new(code, detail).with(measure, 1000).with("max", 10)
        };
        problems.extend([
            Problem::new(Code::BadRequest, "give a `query` or a `documentId`"),
            cost_too_high(),
            over(Code::TooDeep, "depth"),
            over(Code::TooManyAliases, "aliases"),
            Problem::new(Code::Unsupported, "subscriptions are not supported"),
            Problem::new(Code::Forbidden, "mutations are turned off"),
            Problem::new(Code::SchemaUnavailable, "no usable schema of the upstream is known yet"),
        ]);
        if self.method == Method::GET {
            problems.push(Problem::new(Code::MethodNotAllowed, "send a mutation by POST"));
        }
    }
}

fn cost_too_high() -> Problem {
    let detail = "this costs 3400, and the most allowed is 2000; the costliest part is `items`";
    Problem::new(Code::CostTooHigh, detail).with("cost", 3400).with("max", 2000).with("path", "items")
}
