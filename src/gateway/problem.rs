//! Every way that a call can fail, and the one place where a failure becomes a reply.

use std::borrow::Cow;

use actix_web::http::StatusCode;
use actix_web::http::header::{HeaderName, HeaderValue, RETRY_AFTER};
use bytes::Bytes;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::reply::Answer;
use super::scratch::Pen;

const PROBLEM_JSON: &str = "application/problem+json";

pub(super) use crate::problem::Code;

pub(super) struct Problem(Box<Details>);

#[derive(Serialize)]
pub(super) struct Details {
    pub status: u16,
    pub code: Cow<'static, str>,
    pub detail: Cow<'static, str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Error>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<RawValue>>,
    #[serde(flatten)]
    pub extensions: Map<String, Value>,
    #[serde(skip)]
    pub headers: Vec<(HeaderName, HeaderValue)>,
}

/// One of several errors: an upstream's, or those of a query that is not valid.
pub(super) type Error = IndexMap<String, Box<RawValue>>;

/// An entry of an `Error`.
pub(super) fn field(name: &str, value: impl Serialize) -> (String, Box<RawValue>) {
    (name.to_owned(), to_raw_value(&value).expect("keys are strings"))
}

impl std::ops::Deref for Problem {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl std::ops::DerefMut for Problem {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

#[derive(Serialize)]
struct Document<'a> {
    title: &'a str,
    #[serde(flatten)]
    details: &'a Details,
    request_id: &'a str,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<Cow<'static, str>>) -> Self {
        let (status, detail) = (code.status(), detail.into());
        let headers = if status == 503 { vec![(RETRY_AFTER, HeaderValue::from_static("1"))] } else { Vec::new() };
        Self(Box::new(Details {
            status,
            code: code.text().into(),
            detail,
            errors: Vec::new(),
            data: None,
            extensions: Map::new(),
            headers,
        }))
    }

    /// A fault in one parameter. `message` reads on from its name.
    pub fn parameter(code: Code, name: &str, message: &str) -> Self {
        let name: String = name.chars().take(200).collect();
        Self::new(code, format!("`{name}` {message}")).with("parameter", name)
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.extensions.insert(key.to_owned(), value.into());
        self
    }

    pub fn with_header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.headers.push((name, value));
        self
    }

    pub fn is_callers_fault(&self) -> bool {
        self.status < 500
    }

    /// Under attack this is most of what the gateway sends, so it is put together directly. Nothing in it needs escaping.
    pub fn rate_limited_json(pen: &mut Pen, violated: &[&str], request_id: &[u8]) -> Answer {
        pen.text(r#"{"title":"Too Many Requests","status":429,"code":"RATE_LIMITED","detail":"over a rate limit","#);
        for (index, name) in violated.iter().enumerate() {
            pen.text(if index == 0 { r#""violated-policies":[""# } else { r#"",""# }).text(name);
        }
        let body = pen.text(r#""],"request_id":""#).text(request_id).text(r#""}"#).cut();
        Answer { content_type: PROBLEM_JSON, ..Answer::json(429, body) }
    }

    /// <https://www.rfc-editor.org/rfc/rfc9457>
    pub fn into_problem_json(self, request_id: &str) -> Answer {
        let title =
            StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason()).unwrap_or("Error");
        let body = to_json(&Document { title, details: &self, request_id });
        Answer { status: self.status, content_type: PROBLEM_JSON, body, headers: self.0.headers }
    }

    /// <https://spec.graphql.org/October2021/#sec-Errors>
    pub fn into_graphql(self, violated: &[&str]) -> Answer {
        let Details { status, code, detail, mut errors, mut extensions, headers, .. } = *self.0;
        extensions.shift_insert(0, "code".into(), code.into());
        extensions.extend((!violated.is_empty()).then(|| ("violated-policies".into(), violated.into())));
        if errors.is_empty() {
            errors.push(Error::from([field("message", detail)]));
        }
        errors.iter_mut().for_each(|error| error.extend([field("extensions", &extensions)]));
        Answer { headers, ..Answer::json(status, to_json(&IndexMap::from([("errors", errors)]))) }
    }
}

fn to_json(value: &impl Serialize) -> Bytes {
    let mut body = Vec::with_capacity(256);
    serde_json::to_writer(&mut body, value).expect("keys are strings");
    body.into()
}
