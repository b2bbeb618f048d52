//! Reads a request's query string and body. An unknown name is refused, so that a typo is never ignored.

use std::fmt;
use std::net::IpAddr;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::error::AccountError;
use super::time::parse_expiry;
use crate::clock::Micros;
use crate::db::{KeySettings, MAX_PAGE_SIZE};
use crate::problem::{Code, Problem};
use crate::spelling::hint;

const DEFAULT_PAGE_SIZE: usize = 100;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn parse_address(text: &str) -> Result<IpAddr, Problem> {
    text.trim_matches(['[', ']']).parse().map_err(|_| invalid("address", "expected an IPv4 or IPv6 address"))
}

pub fn invalid(parameter: &str, reason: impl fmt::Display) -> Problem {
    AccountError::invalid(parameter, reason).into()
}

/// The named values of a query string or a JSON object.
pub struct Fields(Map<String, Value>);

impl Fields {
    pub fn of_query(query: &str, known: &[&str]) -> Result<Self, Problem> {
        let mut fields = Map::new();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            if fields.insert(name.to_string(), value.into()).is_some() {
                return Err(invalid(&name, "is given twice"));
            }
        }
        Self::checked(fields, known)
    }

    /// Reads JSON whatever the `Content-Type` says, so that `curl -d` works. An empty body is an empty object.
    pub fn of_body(body: &[u8], known: &[&str]) -> Result<Self, Problem> {
        let json = body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body).trim_ascii();
        if json.is_empty() {
            return Ok(Self(Map::new()));
        }
        match serde_json::from_slice(json) {
            Ok(fields) => Self::checked(fields, known),
            Err(error) => Err(Problem::new(Code::InvalidBody, format!("the body must be a JSON object: {error}"))),
        }
    }

    /// Reads the body of a request for a new key.
    pub fn key_settings(body: &[u8], now: Micros) -> Result<KeySettings, Problem> {
        let body = Self::of_body(body, &["name", "scopes", "expires_at"])?;
        Ok(KeySettings {
            name: body.optional("name")?,
            scopes: body.optional("scopes")?,
            expires_at: body.parsed("expires_at", |text| parse_expiry(text, now))?,
        })
    }

    fn checked(fields: Map<String, Value>, known: &[&str]) -> Result<Self, Problem> {
        if let Some(name) = fields.keys().find(|name| !known.contains(&name.as_str())) {
            return Err(Problem::new(
                Code::UnknownParameter,
                format!("{name:?} is not known here{}", hint(name, known)),
            ));
        }
        Ok(Self(fields))
    }

    /// A null counts as absent.
    pub fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Problem> {
        let value = self.0.get(name).unwrap_or(&Value::Null);
        Option::<T>::deserialize(value).map_err(|error| invalid(name, error))
    }

    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T, Problem> {
        self.optional(name)?.ok_or_else(|| Problem::parameter(Code::MissingParameter, name, "is required"))
    }

    /// For a query string, where every value is text.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub fn parsed<T, E: fmt::Display>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Problem> {
        let Some(text) = self.optional::<String>(name)? else { return Ok(None) };
        parse(&text).map(Some).map_err(|reason| invalid(name, reason))
    }

    pub fn address(&self) -> Result<Option<IpAddr>, Problem> {
        self.text("address").map(parse_address).transpose()
    }

    pub fn cursor(&self) -> Option<&str> {
        self.text("cursor")
    }

    pub fn page_size(&self) -> Result<usize, Problem> {
        match self.text("limit").map(str::parse) {
            None => Ok(DEFAULT_PAGE_SIZE),
            Some(Ok(size @ 1..=MAX_PAGE_SIZE)) => Ok(size),
            Some(_) => Err(invalid("limit", format_args!("must be from 1 to {MAX_PAGE_SIZE}"))),
        }
    }
}
