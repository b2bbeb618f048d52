//! Calls to other servers. The only user of reqwest.

mod caller;
mod client;
mod introspect;
mod load;
mod plain;
mod request;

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

    /// What must not show in an error that the upstream wrote: its addresses, and the values that it is sent.
    pub fn secrets(&self) -> Vec<String> {
        // A shorter value is more likely a word, such as a role, than a secret.
        const SHORTEST_SECRET: usize = 8;
        let addresses = self.replicas.iter().flat_map(|url| [url.as_str(), url.authority(), url.query().unwrap_or("")]);
        let values = self.fixed_headers.iter().filter(|(_, value)| value.is_sensitive());
        let values = values.filter_map(|(_, value)| value.to_str().ok()?.rsplit(' ').next());
        addresses.chain(values).filter(|secret| secret.len() >= SHORTEST_SECRET).map(str::to_owned).collect()
    }
}
