//! Whether each replica works, and if not, why. It is for operators, and does not decide where calls go.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use reqwest::Url;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::failure::Failure;
use super::http::Reply;
use super::settings::Upstream;

const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

/// How the last call to one replica ended.
#[derive(Default)]
pub(super) struct LastCall {
    /// Spares a good call the lock.
    has_fault: AtomicBool,
    fault: Mutex<Option<Fault>>,
}

#[derive(Clone, thiserror::Error, Debug)]
enum Fault {
    #[error("the last call got no connection: {0}")]
    NoConnection(String),
    #[error("the last call failed: {0}")]
    NoReply(String),
    #[error("the last call got status {0}")]
    ServerError(u16),
}

#[derive(serde::Serialize)]
pub struct ReplicaHealth {
    /// The host and port. The rest of the URL may hold a secret.
    pub address: String,
    pub problem: Option<String>,
}

impl LastCall {
    pub fn note(&self, result: &Result<Reply, Failure>) {
        match result {
            Ok(reply) if reply.status >= 500 => self.set(Some(Fault::ServerError(reply.status))),
            Ok(_) if self.has_fault.load(Relaxed) => self.set(None),
            Err(failure @ (Failure::Broken(_) | Failure::TimedOut)) => {
                self.set(Some(Fault::NoReply(failure.to_string())));
            }
            // A failure to connect has been noted already, and the other failures are not the replica's.
            _ => {}
        }
    }

    pub fn note_no_connection(&self, cause: &str) {
        self.set(Some(Fault::NoConnection(cause.to_owned())));
    }

    fn set(&self, fault: Option<Fault>) {
        let mut slot = self.fault.lock();
        self.has_fault.store(fault.is_some(), Relaxed);
        *slot = fault;
    }
}

impl Upstream {
    /// Opens a connection to each replica, so that one that has had no call lately is judged too. Nothing is sent.
    pub async fn health(&self) -> Vec<ReplicaHealth> {
        join_all(self.replicas.iter().zip(&self.load.last_calls).map(|(url, last_call)| check(url, last_call))).await
    }
}

async fn check(url: &Url, last_call: &LastCall) -> ReplicaHealth {
    let address = format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    let problem = match timeout(PROBE_TIMEOUT, TcpStream::connect(&address)).await {
        Err(_) => Some("no connection within a second".to_owned()),
        Ok(Err(error)) => Some(format!("no connection: {error}")),
        Ok(Ok(_)) => match last_call.fault.lock().clone() {
            // With TLS the fault may be in the handshake, which the probe does not try.
            Some(Fault::NoConnection(_)) if url.scheme() == "http" => None,
            fault => fault.map(|fault| fault.to_string()),
        },
    };
    ReplicaHealth { address, problem }
}
