//! What every HTTP client of the program has in common: its settings, and how it reads a reply.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Certificate, ClientBuilder, Response, redirect, retry};

use super::failure::{ClientError, Failure, root_cause};
use crate::capacity::{BodyBuffer, FairShare, Share};

/// This is below Node's five seconds, so that a mutation is rarely sent on a connection that the upstream is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// This leaves time to try another replica when one drops packets.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// Which certificates to believe.
#[derive(Clone, PartialEq, Eq)]
pub enum Trust {
    /// For plain HTTP, which then works on a machine with no certificates.
    Nobody,
    System,
    Pem(String),
}

impl Trust {
    pub fn for_url(url: &str) -> Self {
        if url.starts_with("http:") { Self::Nobody } else { Self::System }
    }
}

pub(super) fn builder(trust: &Trust) -> Result<ClientBuilder, ClientError> {
    let builder = reqwest::Client::builder()
        .no_proxy()
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT);
    Ok(match trust {
        Trust::Nobody => builder.tls_certs_only([]),
        Trust::System => builder,
        Trust::Pem(pem) => {
            let certificates = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
            builder.tls_certs_only(certificates.ok_or(ClientError::NoCertificate)?)
        }
    })
}

/// Reads a whole reply into the caller's share of memory.
pub(super) async fn read(mut response: Response, max_length: usize, memory: &mut Share<'_>) -> Result<Reply, Failure> {
    let declared = response.content_length().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
    let mut body = BodyBuffer::new(declared, max_length, memory)?;
    body.reserve_declared()?;
    let status = response.status().as_u16();
    let headers = std::mem::take(response.headers_mut());
    while let Some(chunk) = response.chunk().await.map_err(|error| Failure::Broken(root_cause(error)))? {
        body.push(chunk)?;
        if declared == Some(body.received()) {
            break;
        }
    }
    Ok(Reply { status, headers, body: body.finish() })
}

/// Reads a reply that no caller asked for, and that therefore does not count against `max_buffered`.
pub(super) async fn read_unbudgeted(response: Response, max_length: usize) -> Result<Reply, Failure> {
    read(response, max_length, &mut FairShare::default().share(None, usize::MAX)).await
}
