//! Values that more than one kind of project writes.

use heck::ToShoutySnakeCase;

use super::Error;
use crate::db::hash_key;
use crate::upstream::{Upstream, Url};

/// Reads the `--upstream` option.
pub fn upstream_url(text: &str) -> Result<Url, Error> {
    Upstream::parse_url(text).map_err(|problem| Error::UpstreamUrl(problem.into()))
}

/// The usual address to listen on, unless the upstream has its port: the two may be on one host.
pub fn listen_beside(upstream: &Url) -> &'static str {
    if upstream.port() == Some(8080) { "127.0.0.1:8081" } else { "127.0.0.1:8080" }
}

/// An API key in the form that can be committed.
pub fn hashed_key(key: &str) -> String {
    format!("sha256:{}", hex::encode(hash_key(key.as_bytes())))
}

/// The environment variable that holds the secret value of an upstream's header.
pub fn header_variable(header: &str) -> String {
    format!("UPSTREAM_{}", header.to_shouty_snake_case())
}
