//! Values that more than one kind of project writes.

use crate::db::hash_key;

/// The usual address, unless an upstream that may be on this host has its port.
pub fn listen_beside(upstream_port: Option<u16>) -> &'static str {
    if upstream_port == Some(8080) { "127.0.0.1:8081" } else { "127.0.0.1:8080" }
}

/// An API key in the form that can be committed.
pub fn hashed_key(key: &str) -> String {
    format!("sha256:{}", hex::encode(hash_key(key.as_bytes())))
}
