//! Values that are written as a piece of text.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use ipnet::IpNet;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use super::{Moment, Overage, RoutePattern};
use crate::limit::{MAX_COUNT, Rate, Zone, parse_count, parse_span};
use crate::spelling::hint;

/// What callers are shown in place of a name that is written with `${NAME}`.
const CONCEALED: &str = "(undisclosed)";

/// Says why a value cannot be used, in words for the person who wrote it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(String);

impl InvalidValue {
    pub fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }

    /// `expected` is such as "a header name".
    fn is_not(text: &str, expected: &str) -> Self {
        Self(format!("`{text}` is not {expected}"))
    }

    fn unknown(text: &str, known: &[&str]) -> Self {
        Self(format!("unknown value `{text}`{}", hint(text, known)))
    }
}

/// Reads each type through `FromStr`, and describes it to editors by its examples.
macro_rules! from_text {
    ($($name:ident: $examples:tt;)*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.trim().parse().map_err(serde::de::Error::custom)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": ["string", "integer"], "examples": $examples })
            }
        }
    )*};
}

from_text! {
    Span: ["500ms", "10s", "15min"];
    Size: ["512KiB", "1MiB"];
    Status: [200, 404];
    Network: ["10.0.0.0/8", "203.0.113.7"];
    Address: ["127.0.0.1:8080", "0.0.0.0:8080"];
    Name: ["Authorization"];
    DottedPath: ["createUser.user"];
    Overage: ["50%", 1000, "unlimited"];
    Zone: ["UTC", "Europe/Paris", "America/New_York"];
    Allowance: ["100/min", "10000/month", "unlimited"];
    Per: ["account", "key", "ip", "all", "param.id", "header.X-Tenant", "claim.org"];
    Source: ["account", "account.tenant", "plan", "ip", "body", "header.X-Tenant", "claim.sub"];
    Moment: ["2030-01-01", "2030-01-01T09:00:00Z"];
    RoutePattern: ["GET /users/{id}", "GET /v1/*", "* /admin/*"];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(pub Duration);

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl FromStr for Span {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let micros = parse_span(text).map_err(InvalidValue::new)?;
        Ok(Self(Duration::from_micros(micros)))
    }
}

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let scale = match unit.to_lowercase().as_str() {
            "" | "b" | "bytes" => Some(1),
            "kb" => Some(1000),
            "mb" => Some(1_000_000),
            "gb" => Some(1_000_000_000),
            "k" | "ki" | "kib" => Some(1 << 10),
            "m" | "mi" | "mib" => Some(1 << 20),
            "g" | "gi" | "gib" => Some(1 << 30),
            _ => None,
        };
        let number = parse_count(number).map(|count| count as f64).or_else(|_| number.trim().parse());
        match (number, scale) {
            (Ok(number), Some(scale)) if number * f64::from(scale) >= 1.0 => {
                Ok(Self((number * f64::from(scale)) as usize))
            }
            _ => Err(InvalidValue::is_not(text, "a size such as 512KiB or 1MiB")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u16);

impl FromStr for Status {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let status = text.parse().ok().filter(|status| matches!(status, 200..300 | 400..600));
        status.map(Self).ok_or_else(|| InvalidValue::is_not(text, "a 2xx, 4xx or 5xx status"))
    }
}

/// A network, or one address. IPv4 mapped into IPv6 is held as IPv4, as callers' addresses are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Network(pub IpNet);

impl FromStr for Network {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let network = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        let network = network.map_err(|_| InvalidValue::is_not(text, "an address or a network such as 10.0.0.0/8"))?;
        let network = network.trunc();
        let address = network.addr().to_canonical();
        if address == network.addr() {
            return Ok(Self(network));
        }
        // The first 96 bits of a mapped address only say that it is IPv4.
        Ok(Self(IpNet::new_assert(address, network.prefix_len() - 96)))
    }
}

/// Where to listen: `host:port`, `:port` for every interface, or a port alone for this machine only.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(pub String);

impl FromStr for Address {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let (host, port) = text.rsplit_once(':').unwrap_or(("127.0.0.1", text));
        if port.parse::<u16>().is_err() || host.contains('/') {
            return Err(InvalidValue::is_not(text, "an address such as 127.0.0.1:8080"));
        }
        let host = if host.is_empty() { "0.0.0.0" } else { host };
        Ok(Self(format!("{host}:{port}")))
    }
}

/// A header's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub parsed: http::HeaderName,
    /// The name in the letter case that the file uses, for messages. A private name is concealed here.
    pub written: String,
}

impl Name {
    pub(super) fn conceal(&mut self) {
        self.written = CONCEALED.to_owned();
    }

    pub fn is_concealed(&self) -> bool {
        self.written == CONCEALED
    }
}

impl FromStr for Name {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let parsed = text.parse().map_err(|_| InvalidValue::is_not(text, "a header name"))?;
        Ok(Self { parsed, written: text.to_owned() })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DottedPath(pub Vec<String>);

impl FromStr for DottedPath {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let dotted = text.trim_start_matches('$').replace('[', ".").replace(']', "");
        let keys: Vec<_> = dotted.split('.').map(|key| key.trim().to_owned()).collect();
        if keys.iter().any(String::is_empty) {
            Err(InvalidValue::is_not(text, "a path such as a.b.c"))
        } else {
            Ok(Self(keys))
        }
    }
}

impl fmt::Display for DottedPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// A rate, a number of calls in flight, or `unlimited`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    Rate(Rate),
    Slots(u64),
    Unlimited,
}

impl Allowance {
    pub fn is_lasting(self) -> bool {
        matches!(self, Self::Rate(rate) if rate.is_lasting())
    }
}

impl FromStr for Allowance {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match parse_count(text) {
            Ok(slots @ 1..=MAX_COUNT) => Ok(Self::Slots(slots)),
            Ok(_) => Err(InvalidValue(format!("`{text}` must be from 1 to {MAX_COUNT}"))),
            Err(_) if text.eq_ignore_ascii_case("unlimited") => Ok(Self::Unlimited),
            Err(_) => text.parse().map(Self::Rate).map_err(InvalidValue::new),
        }
    }
}

/// Splits `header.X-Tenant` into its kind, in lower case, and its name.
fn kind_and_name(text: &str) -> (String, &str) {
    let (kind, name) = text.split_once('.').unwrap_or((text, ""));
    (kind.to_lowercase(), name)
}

/// Whom a limit counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Per {
    Account,
    Key,
    Ip,
    All,
    Param(DottedPath),
    Header(Name),
    /// The path of a claim in the caller's token.
    Claim(String),
}

impl FromStr for Per {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let (kind, name) = kind_and_name(text);
        match (kind.as_str(), name) {
            ("account", "") => Ok(Self::Account),
            ("key", "") => Ok(Self::Key),
            ("ip", "") => Ok(Self::Ip),
            ("all", "") => Ok(Self::All),
            ("param", name) if !name.is_empty() => name.parse().map(Self::Param),
            ("header", name) if !name.is_empty() => name.parse().map(Self::Header),
            ("claim", name) if !name.is_empty() => Ok(Self::Claim(name.to_owned())),
            _ => Err(InvalidValue::unknown(
                text,
                &["account", "key", "ip", "all", "param.NAME", "header.NAME", "claim.NAME"],
            )),
        }
    }
}

/// Part of a counter's identity, so it must not change.
impl fmt::Display for Per {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Account => f.write_str("account"),
            Self::Key => f.write_str("key"),
            Self::Ip => f.write_str("ip"),
            Self::All => f.write_str("all"),
            Self::Param(path) => write!(f, "param.{path}"),
            Self::Header(name) => write!(f, "header.{}", name.parsed),
            Self::Claim(path) => write!(f, "claim.{path}"),
        }
    }
}

/// Where a bound parameter or an upstream header gets its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Account,
    /// One of the account's `attributes`.
    Attribute(String),
    Plan,
    Ip,
    Body,
    Header(Name),
    Claim(Claim),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub path: String,
    /// The path, for messages. A private path is concealed here.
    pub written: String,
}

impl Source {
    pub(super) fn conceal(&mut self) {
        match self {
            Self::Header(name) => name.conceal(),
            Self::Claim(claim) => claim.written = CONCEALED.to_owned(),
            Self::Account | Self::Attribute(_) | Self::Plan | Self::Ip | Self::Body => {}
        }
    }
}

impl FromStr for Source {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let (kind, name) = kind_and_name(text);
        match (kind.as_str(), name) {
            ("account", "") => Ok(Self::Account),
            ("account", name) => Ok(Self::Attribute(name.to_owned())),
            ("plan", "") => Ok(Self::Plan),
            ("ip", "") => Ok(Self::Ip),
            ("body", "") => Ok(Self::Body),
            ("header", name) if !name.is_empty() => name.parse().map(Self::Header),
            ("claim", name) if !name.is_empty() => {
                Ok(Self::Claim(Claim { path: name.to_owned(), written: name.to_owned() }))
            }
            _ => Err(InvalidValue::unknown(
                text,
                &["account", "account.NAME", "plan", "ip", "body", "header.NAME", "claim.NAME"],
            )),
        }
    }
}
