//! An upstream as the configuration describes it.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

use super::http::Trust;
use super::load::Load;
use crate::clock::Micros;
use crate::config::{Name, Source};

/// A header whose name has one of these words in it holds a credential.
const CREDENTIAL_WORDS: [&str; 6] = ["auth", "secret", "token", "key", "pass", "cookie"];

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

    /// What must not show in text that the upstream wrote: its addresses, and the secret values that it is sent.
    pub fn secrets(&self) -> Vec<String> {
        let addresses = self.replicas.iter().flat_map(|url| {
            [Some(url.as_str()), Some(url.authority()), url.host_str().filter(|host| host.contains('.')), url.query()]
        });
        let addresses = addresses.flatten().filter(|address| address.len() >= 8);
        let header_values = self.fixed_headers.iter().filter_map(|(name, value)| secret_in(name, value));
        addresses.chain(header_values).map(str::to_owned).collect()
    }

    /// Records that a replica took no connection, and logs it if the replica was up until now.
    pub(super) fn mark_down(&self, replica: usize, cause: &str, now: Micros) {
        self.load.last_calls[replica].note_no_connection(cause);
        if self.load.mark_down(replica, now) {
            let address = self.replicas[replica].authority();
            tracing::warn!("upstream `{}` takes no connection at {address}: {cause}", self.name);
        }
    }
}

/// The last word of a configured header, as in `Bearer WORD`, if it is a secret.
fn secret_in<'a>(name: &HeaderName, value: &'a HeaderValue) -> Option<&'a str> {
    let last_word = value.to_str().ok().filter(|_| value.is_sensitive())?.rsplit(' ').next()?;
    // Other headers hold short words, such as a role, that errors may well use.
    let is_credential = CREDENTIAL_WORDS.iter().any(|word| name.as_str().contains(word));
    let shortest = if is_credential { 4 } else { 16 };
    (last_word.len() >= shortest).then_some(last_word)
}
