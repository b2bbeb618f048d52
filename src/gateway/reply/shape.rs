//! Decides what a GraphQL reply means in HTTP.

use std::sync::LazyLock;

use actix_web::http::header::{self as outgoing, HeaderName, HeaderValue};
use bytes::Bytes;
use memchr::memmem::Finder;
use serde_json::value::RawValue;

use super::Answer;
use super::errors::Errors;
use super::pick::{Path, pick};
use crate::config::{DottedPath, Unit};
use crate::gateway::bind::Request;
use crate::gateway::call::Call;
use crate::gateway::problem::{Code, Problem};
use crate::snapshot::{Endpoint, Route, Statuses};
use crate::upstream::{Reply, header};

static ERROR_COUNT: HeaderName = HeaderName::from_static("graphql-errors");
static ERRORS_KEY: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"errors\""));
/// A reply that is passed through is read only if it is shorter than this, or may have errors to clean.
const LONGEST_ALWAYS_READ: usize = 16 << 10;
const DATA: Path = ("data", &[]);

/// The parts of a reply that the route cares about. Null counts as absent.
struct Envelope<'a> {
    text: &'a [u8],
    /// `data`, or the part at `select`.
    selected: Option<&'a [u8]>,
    /// As the upstream wrote them, and cleaned.
    errors: Option<(&'a [u8], Errors)>,
    errors_as_data: Option<Errors>,
    is_success: bool,
}

pub(in crate::gateway) fn shape(
    call: &mut Call,
    endpoint: &Endpoint,
    request: &Request,
    reply: Reply,
) -> Result<Answer, Problem> {
    let convert = |value: &header::HeaderValue| HeaderValue::from_bytes(value.as_bytes()).ok();
    call.cookies.extend(reply.headers.get_all(header::SET_COOKIE).iter().filter_map(convert));
    let mut outcome = read(call, endpoint, request, &reply);
    if matches!(reply.status, 401 | 403 | 429) {
        let headers = match &mut outcome {
            Ok(answer) => &mut answer.headers,
            Err(problem) => &mut problem.headers,
        };
        for (theirs, ours) in
            [(header::RETRY_AFTER, outgoing::RETRY_AFTER), (header::WWW_AUTHENTICATE, outgoing::WWW_AUTHENTICATE)]
        {
            headers.extend(reply.headers.get_all(theirs).iter().filter_map(convert).map(|value| (ours.clone(), value)));
        }
    }
    outcome
}

fn read(call: &mut Call, endpoint: &Endpoint, request: &Request, reply: &Reply) -> Result<Answer, Problem> {
    let (route, body) = (endpoint.route(), reply.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&reply.body));
    let is_ok = (200..300).contains(&reply.status);
    // A cached reply may serve a caller who has a budget, so it is measured for anyone.
    let is_measured =
        call.limits.iter().any(|limit| limit.unit == Unit::Cost) || route.is_some_and(|route| route.cache.is_some());
    let actual = request.formula().filter(|_| is_measured).and_then(|formula| formula.actual(body));
    call.cost.actual = actual.map(|actual| actual.cost);

    let shaping = route.filter(|route| !route.passes_through);
    let only_relays = shaping.is_none() && route.is_none_or(|route| route.login.is_none() && route.cache.is_none());
    if is_ok && only_relays && actual.map_or_else(|| is_plainly_data(body), |actual| !actual.has_errors) {
        return Ok(Answer::json(reply.status, reply.body.slice_ref(body)));
    }

    if let Some(route) = shaping.filter(|_| is_ok)
        && let Some(selected) = route.plain_reply.as_ref().and_then(|plain| plain.selected(body))
    {
        return Ok(Answer::json(route.status, reply.body.slice_ref(selected)));
    }

    let envelope =
        (is_ok || reply.status >= 400).then(|| Envelope::read(body, route, &endpoint.backend.secrets)).flatten();
    let envelope = envelope.filter(|envelope| is_ok || envelope.errors.is_some());
    let refusal = match reply.status {
        401 => Some(Code::Unauthenticated),
        403 => Some(Code::Forbidden),
        429 => Some(Code::RateLimited),
        _ => None,
    };
    call.fate.had_errors = refusal.is_some() || envelope.as_ref().is_none_or(|envelope| envelope.errors.is_some());
    call.fate.logged_in = !call.fate.had_errors && envelope.as_ref().is_some_and(|envelope| envelope.is_success);
    match (envelope, shaping, refusal) {
        (Some(envelope), None, _) => Ok(Answer::json(reply.status, envelope.relayed(&reply.body))),
        (Some(envelope), Some(route), None) => envelope.answer(route, reply),
        (envelope, _, Some(code)) => {
            let errors = envelope
                .and_then(|envelope| envelope.errors)
                .map(|(_, errors)| errors.into_problem(&Statuses::default(), reply.status));
            let mut problem = Problem::new(code, "the upstream refused the call");
            if let Some(mut errors) = errors {
                (problem.errors, problem.detail) = (std::mem::take(&mut errors.errors), errors.detail.clone());
            }
            Err(problem)
        }
        (None, _, None) => {
            call.fate.cause = Some(format!("status {} with no GraphQL reply", reply.status));
            Err(Problem::new(Code::UpstreamInvalid, "the upstream's reply is not GraphQL"))
        }
    }
}

/// A search is forty times as fast as a parse, and can prove that there are no errors.
fn is_plainly_data(body: &[u8]) -> bool {
    let starts_well =
        body.trim_ascii().strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"data\""));
    body.len() > LONGEST_ALWAYS_READ
        && starts_well
        && body.trim_ascii_end().ends_with(b"}")
        && ERRORS_KEY.find(body).is_none()
}

fn is_empty(json: &[u8]) -> bool {
    match json {
        [b'[' | b'{', inside @ .., _] => inside.trim_ascii().is_empty(),
        _ => matches!(json, b"null" | b"false" | b"\"\""),
    }
}

impl<'a> Envelope<'a> {
    /// `None` if this is not a GraphQL reply.
    fn read(text: &'a [u8], route: Option<&Route>, secrets: &[String]) -> Option<Self> {
        fn in_data(path: Option<&DottedPath>) -> Option<Path<'_>> {
            path.map(|path| ("data", &path.0[..]))
        }
        let select = in_data(route.and_then(|route| route.select.as_ref()));
        let errors_at = in_data(route.and_then(|route| route.errors_at.as_ref()));
        let success = in_data(route.and_then(|route| route.login.as_ref()?.success.as_ref()));
        let [selected, errors, errors_at, success] =
            pick(text, [select.or(Some(DATA)), Some(("errors", &[])), errors_at, success])?;
        let parse = |json: Option<&'a [u8]>| match json.filter(|json| !is_empty(json)) {
            Some(json) => Errors::parse(json, secrets).map(|errors| Some((json, errors))),
            None => Some(None),
        };
        let errors_as_data = parse(errors_at)?.map(|(_, errors)| errors);
        let envelope = Self {
            text,
            selected: selected.filter(|json| if select.is_some() { *json != b"null" } else { json.starts_with(b"{") }),
            errors: parse(errors)?,
            is_success: errors_as_data.is_none() && success.is_some_and(|json| !is_empty(json) && json != b"0"),
            errors_as_data,
        };
        (envelope.selected.is_some() || envelope.errors.is_some() || envelope.data().is_some()).then_some(envelope)
    }

    /// A second pass, which only replies that went wrong need.
    fn data(&self) -> Option<Box<RawValue>> {
        let [data] = pick(self.text, [Some(DATA)])?;
        serde_json::from_slice(data.filter(|json| json.starts_with(b"{"))?).ok()
    }

    fn relayed(self, whole: &Bytes) -> Bytes {
        match &self.errors {
            Some((written, errors)) if errors.was_cleaned => {
                let start = written.as_ptr().addr() - self.text.as_ptr().addr();
                [&self.text[..start], errors.to_json().as_bytes(), &self.text[start + written.len()..]].concat().into()
            }
            _ => whole.slice_ref(self.text),
        }
    }

    fn answer(mut self, route: &Route, reply: &Reply) -> Result<Answer, Problem> {
        let is_guarded = route.login.as_ref().is_some_and(|login| login.success.is_some());
        let is_tolerable = route.allows_partial && self.selected.is_some() && !is_guarded;
        let hides_data = self.errors_as_data.as_ref().is_some_and(|errors| errors.was_cleaned);
        let error_count = self.errors.as_ref().map(|(_, errors)| (ERROR_COUNT.clone(), errors.count().into()));
        let mut problem =
            match (self.errors.take().filter(|_| !is_tolerable), self.errors_as_data.take(), self.selected) {
                (Some((_, errors)), ..) => errors.into_problem(&route.statuses, reply.status),
                (None, Some(errors), _) => errors.into_data_problem(&route.statuses),
                _ if is_guarded && !self.is_success => Problem::new(Code::LoginFailed, "the login failed"),
                (None, None, Some(json)) => {
                    return Ok(Answer {
                        headers: error_count.into_iter().collect(),
                        ..Answer::json(route.status, reply.body.slice_ref(json))
                    });
                }
                (None, None, None) if route.null_status < 300 => {
                    return Ok(Answer::json(route.null_status, Bytes::from_static(b"null")));
                }
                (None, None, None) => {
                    let mut problem = Problem::new(Code::NotFound, "nothing was found");
                    problem.status = route.null_status;
                    return Err(problem);
                }
            };
        problem.data = self.data().filter(|_| !hides_data);
        Err(problem)
    }
}
