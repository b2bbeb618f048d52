//! The facts of a call that are known when its head arrives, and never change.

use std::cell::OnceCell;

use bytes::Bytes;

use super::header_buffer::header_value;
use crate::auth::{Peer, address_subject, resolve_address};
use crate::clock::Micros;
use crate::limit::Subject;
use crate::message::Request;
use crate::snapshot::Snapshot;

const LONGEST_REQUEST_ID: usize = 128;

pub(super) struct Call<'a> {
    pub snapshot: &'a Snapshot,
    pub request: Request<'a>,
    pub started: Micros,
    /// The caller's own `X-Request-Id` if it is safe to log, or else a random one.
    pub id: Bytes,
    /// The client's address, behind any trusted proxies.
    pub peer: Peer,
    /// Hashed only for a call that needs it.
    network: OnceCell<Subject>,
}

impl<'a> Call<'a> {
    pub fn new(snapshot: &'a Snapshot, request: Request<'a>, started: Micros) -> Self {
        let config = snapshot.config();
        let forwarded_for = request.header_lines(config.client_ip_header.parsed.as_str());
        Self {
            snapshot,
            request,
            started,
            id: request_id(request.header("x-request-id")),
            peer: resolve_address(request.peer, forwarded_for, &config.trusted_proxies),
            network: OnceCell::new(),
        }
    }

    pub fn id_text(&self) -> &str {
        str::from_utf8(&self.id).expect("a request id is ASCII")
    }

    /// The subject of the client's address, or of its network for IPv6.
    pub fn network(&self) -> Subject {
        *self.network.get_or_init(|| address_subject(self.peer.address, self.snapshot.config().ipv6_prefix))
    }
}

fn request_id(given: Option<&[u8]>) -> Bytes {
    let is_safe = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.:=+/".contains(byte);
    header_value(|value| match given.filter(|id| id.len() <= LONGEST_REQUEST_ID && id.iter().all(is_safe)) {
        Some(id) => value.text(id),
        None => value.hex(&fastrand::u128(..).to_be_bytes()),
    })
}

#[cfg(test)]
mod tests {
    use super::request_id;

    #[test]
    fn a_callers_request_id_is_kept_only_if_it_is_safe_to_log() {
        assert_eq!(request_id(Some(b"abc-1")), "abc-1");
        for unsafe_id in [&b"a \"b\""[..], &[b'a'; 129]] {
            assert_eq!(request_id(Some(unsafe_id)).len(), 32);
        }
        assert_ne!(request_id(None), request_id(None));
    }
}
