//! Reads a request's path, query and body. A name that nothing would read is refused, so that no typo passes in silence.

use std::time::Duration;

use actix_web::web::Payload;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::admin::error::{Code, Error, Result};
use crate::db::MAX_PAGE_SIZE;
use crate::spelling::hint;

const MAX_BODY: usize = 64 << 10;
const BODY_DEADLINE: Duration = Duration::from_secs(10);
const DEFAULT_PAGE_SIZE: usize = 100;

/// The path is split first, so an escaped slash stays inside its name.
pub(super) fn segments(path: &str) -> Result<Vec<String>> {
    let decode = |segment| percent_decode_str(segment).decode_utf8().map(String::from);
    let segments = path.trim_matches('/').split('/').map(decode).collect::<std::result::Result<_, _>>();
    segments.map_err(|_| Code::InvalidParameter.because("the path is not UTF-8"))
}

/// The named values of a query string or a JSON object.
pub(super) struct Fields(Map<String, Value>);

impl Fields {
    pub fn of_query(query: &str, known: &[&str]) -> Result<Self> {
        let mut fields = Map::new();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            if fields.insert(name.to_string(), value.into()).is_some() {
                return Err(Error::invalid(&name, "is given twice"));
            }
        }
        Self::checked(fields, known)
    }

    /// The body is JSON whatever its type is said to be, so that `curl -d` works. No body is an empty object.
    pub async fn of_body(payload: Payload, known: &[&str]) -> Result<Self> {
        let body = tokio::time::timeout(BODY_DEADLINE, payload.to_bytes_limited(MAX_BODY))
            .await
            .map_err(|_| Code::RequestTimeout.because("the body did not arrive in time"))?
            .map_err(|_| Code::BodyTooLarge.because(format!("the body is larger than {MAX_BODY} bytes")))?
            .map_err(|_| Code::InvalidBody.because("the body was cut short"))?;
        let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii();
        let fields = serde_json::from_slice(if json.is_empty() { b"{}" } else { json });
        let not_an_object = |error| Code::InvalidBody.because(format!("the body must be a JSON object: {error}"));
        Self::checked(fields.map_err(not_an_object)?, known)
    }

    fn checked(fields: Map<String, Value>, known: &[&str]) -> Result<Self> {
        match fields.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => {
                Err(Code::UnknownParameter.because(format!("{name:?} is not known here{}", hint(name, known))))
            }
            None => Ok(Self(fields)),
        }
    }

    /// Null counts as absent.
    pub fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Option::<T>::deserialize(self.0.get(name).unwrap_or(&Value::Null)).map_err(|error| Error::invalid(name, error))
    }

    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Code::MissingParameter.because(format!("`{name}` is required")))
    }

    /// For a query string, where every value is text.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub fn parsed<T>(&self, name: &str, parse: impl Fn(&str) -> std::result::Result<T, String>) -> Result<Option<T>> {
        let text = self.optional::<String>(name)?;
        text.map(|text| parse(&text).map_err(|problem| Error::invalid(name, problem))).transpose()
    }

    /// The `cursor` and the `limit` of a list.
    pub fn page(&self) -> Result<(Option<&str>, usize)> {
        let size = self.parsed("limit", |text| {
            let size = text.parse().ok().filter(|size| (1..=MAX_PAGE_SIZE).contains(size));
            size.ok_or(format!("must be from 1 to {MAX_PAGE_SIZE}"))
        })?;
        Ok((self.text("cursor"), size.unwrap_or(DEFAULT_PAGE_SIZE)))
    }
}
