//! Every way that a call to the gateway or the admin API can fail, and how a failure is written as a response.

mod code;

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use http::StatusCode;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

pub use self::code::Code;
use crate::message::{Headers, Response};

pub const PROBLEM_JSON: &str = "application/problem+json";
const LONGEST_PARAMETER_NAME: usize = 200;

/// Why a call failed. The details are boxed so that a `Result` with a `Problem` stays small.
#[derive(Clone, Debug)]
pub struct Problem(Box<Details>);

#[derive(Clone, Debug, Serialize)]
pub struct Details {
    pub status: u16,
    pub code: Cow<'static, str>,
    pub detail: Cow<'static, str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<ErrorEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<RawValue>>,
    #[serde(flatten)]
    pub extensions: Map<String, Value>,
    #[serde(skip)]
    pub headers: Headers,
    /// What the log says about the failure. The caller never sees it.
    #[serde(skip)]
    pub cause: Option<String>,
}

/// One of several errors: an upstream's, or those of a query that is not valid. Values keep their JSON text.
pub type ErrorEntry = IndexMap<String, Box<RawValue>>;

/// Makes one member of an `ErrorEntry`.
pub fn field(name: &str, value: impl Serialize) -> (String, Box<RawValue>) {
    (name.to_owned(), to_raw_value(&value).expect("keys are strings"))
}

#[derive(Serialize)]
struct Document<'a> {
    title: &'a str,
    #[serde(flatten)]
    details: &'a Details,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_id: Option<&'a str>,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<Cow<'static, str>>) -> Self {
        let mut headers = Headers::default();
        if code.status() == 503 {
            headers.add("retry-after", "1");
        }
        Self(Box::new(Details {
            status: code.status(),
            code: code.text().into(),
            detail: detail.into(),
            errors: Vec::new(),
            data: None,
            extensions: Map::new(),
            headers,
            cause: None,
        }))
    }

    /// A fault in one parameter. `message` continues the sentence that the name begins, as in "is required".
    pub fn parameter(code: Code, name: &str, message: &str) -> Self {
        let name: String = name.chars().take(LONGEST_PARAMETER_NAME).collect();
        Self::new(code, format!("`{name}` {message}")).with("parameter", name)
    }

    pub fn is(&self, code: Code) -> bool {
        self.code == code.text()
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.extensions.insert(key.to_owned(), value.into());
        self
    }

    /// Changes the code, and with it the status.
    pub fn recoded(mut self, code: Code) -> Self {
        self.code = code.text().into();
        self.with_status(code.status())
    }

    pub fn with_detail(mut self, detail: &'static str) -> Self {
        self.detail = detail.into();
        self
    }

    pub fn with_status(mut self, status: u16) -> Self {
        self.status = status;
        self
    }

    pub fn with_header(mut self, name: &'static str, value: impl Into<Bytes>) -> Self {
        self.headers.add(name, value);
        self
    }

    pub fn with_cause(mut self, cause: impl fmt::Display) -> Self {
        self.cause = Some(cause.to_string());
        self
    }

    /// Writes the problem as <https://www.rfc-editor.org/rfc/rfc9457> describes.
    pub fn into_response(self, request_id: Option<&str>) -> Response {
        let reason = StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason());
        let body = to_json(&Document { title: reason.unwrap_or("Error"), details: &self, request_id });
        Response { status: self.status, content_type: PROBLEM_JSON, body, headers: self.0.headers }
    }

    /// Writes the problem as GraphQL errors: <https://spec.graphql.org/October2021/#sec-Errors>
    pub fn into_graphql_response(self) -> Response {
        let Details { status, code, detail, mut errors, mut extensions, headers, .. } = *self.0;
        extensions.shift_insert(0, "code".into(), code.into());
        if errors.is_empty() {
            errors.push(ErrorEntry::from([field("message", detail)]));
        }
        for error in &mut errors {
            error.extend([field("extensions", &extensions)]);
        }
        let body = to_json(&IndexMap::from([("errors", errors)]));
        Response { headers, ..Response::json(status, body) }
    }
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

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Problem {}

fn to_json(value: &impl Serialize) -> Bytes {
    let mut body = Vec::with_capacity(256);
    serde_json::to_writer(&mut body, value).expect("keys are strings");
    body.into()
}
