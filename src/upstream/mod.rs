//! Calls to other servers. The only user of reqwest.

mod body;
mod caller;
mod client;
mod introspect;
mod load;
mod plain;
mod request;
mod target;

use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
pub use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};

pub use self::caller::LocalCaller;
pub use self::client::{Client, Failure, Reply};
pub use self::introspect::{NoSchema, introspect};
pub use self::load::{Load, Slot};
pub use self::plain::fetch;
pub use self::request::{Method, Request};
use crate::config::{Name, Source};

/// A GraphQL server, or several replicas of one.
#[derive(Clone)]
pub struct Upstream {
    pub name: String,
    pub replicas: Vec<Url>,
    pub trust: Trust,
    pub timeout: Duration,
    pub max_reply: usize,
    pub max_in_flight: usize,
    /// Sent with every call.
    pub fixed_headers: Vec<(HeaderName, HeaderValue)>,
    pub bound_headers: Vec<BoundHeader>,
    pub forward_headers: Vec<Name>,
    /// Kept from one snapshot to the next.
    pub load: Arc<Load>,
}

#[derive(Clone)]
pub struct BoundHeader {
    pub name: HeaderName,
    pub source: Source,
    pub default: Option<HeaderValue>,
}

/// Which certificates to believe.
#[derive(Clone, PartialEq, Eq)]
pub enum Trust {
    /// For plain HTTP, which then works on a machine with no certificates.
    Nobody,
    System,
    Pem(String),
}

impl Upstream {
    /// The error never repeats the URL, which may hold a secret.
    pub fn parse_url(text: &str) -> Result<Url, &'static str> {
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("expected a URL that starts with http:// or https://")?;
        if url.username().is_empty() && url.password().is_none() {
            Ok(url)
        } else {
            Err("put credentials under `headers`, not in the URL")
        }
    }

    /// Two entries may name one server, to send it different headers.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.name == other.name || self.replicas.iter().any(|url| other.replicas.contains(url))
    }

    /// What must not show in an error that the upstream wrote: its addresses, and the values that it is sent.
    pub fn secrets(&self) -> Vec<String> {
        let addresses = self.replicas.iter().flat_map(|url| {
            [Some(url.as_str()), Some(url.authority()), url.host_str().filter(|host| host.contains('.')), url.query()]
        });
        let values = self.fixed_headers.iter().filter(|(_, value)| value.is_sensitive()).filter_map(|(name, value)| {
            // Other headers hold words, such as a role, that errors may well use.
            let is_credential =
                ["auth", "secret", "token", "key", "pass", "cookie"].iter().any(|word| name.as_str().contains(word));
            value.to_str().ok()?.rsplit(' ').next().filter(|value| value.len() >= if is_credential { 4 } else { 16 })
        });
        addresses.flatten().filter(|address| address.len() >= 8).chain(values).map(str::to_owned).collect()
    }
}
