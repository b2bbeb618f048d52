//! Sends one GraphQL request, and says whose fault it is when that fails.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use reqwest::header::{HOST, HeaderMap};
use reqwest::{Body, Certificate, ClientBuilder, Method, Request, Response, Url, redirect, retry};
use tokio::time::{Instant, timeout_at};
use tower::layer::layer_fn;
use tower::{Service, ServiceExt, service_fn};

use super::body::Watched;
use super::target::{Target, targets};
use super::{Trust, Upstream};
use crate::clock::{Micros, micros};

/// Below Node's five seconds, so that a mutation is rarely sent on a connection that the upstream is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// Leaves time to try another replica when one drops packets.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// One worker's connections to one upstream.
pub struct Client {
    pooled: reqwest::Client,
    /// For a retry: when one pooled connection is dead, the others often are too.
    fresh: reqwest::Client,
    /// One for each replica.
    targets: Vec<Target>,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Nothing was sent.
    #[error("no connection: {0}")]
    Unreachable(String),
    #[error("the connection broke: {0}")]
    Broken(String),
    #[error("no reply in time")]
    TimedOut,
    #[error("the reply is larger than `max_reply`")]
    TooLarge,
}

/// The innermost cause. reqwest's own message has the URL in it, and little else.
pub(super) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last().unwrap_or(&error).to_string()
}

pub(super) fn builder(trust: &Trust) -> Result<ClientBuilder, String> {
    let builder = reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none()).retry(retry::never());
    let builder = builder.connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_TIMEOUT);
    Ok(match trust {
        Trust::Nobody => builder.tls_certs_only([]),
        Trust::System => builder,
        Trust::Pem(pem) => {
            let certificates = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
            builder.tls_certs_only(certificates.ok_or("it holds no PEM certificate")?)
        }
    })
}

/// reqwest clones its connector several times for each call, though few calls connect. This makes that cheap.
fn shared<S: Service<R, Future: Send> + Clone + Send + Sync, R: Send>(
    connector: S,
) -> impl Service<R, Response = S::Response, Error = S::Error, Future: Send> + Clone {
    let connector = Arc::new(connector);
    service_fn(move |target| S::clone(&connector).oneshot(target))
}

impl Client {
    pub fn new(trust: &Trust, replicas: &[Url]) -> Result<Self, String> {
        let (targets, aliases) = targets(replicas);
        let aliases = Arc::new(aliases);
        let builder =
            || builder(trust).map(|builder| builder.dns_resolver(aliases.clone()).connector_layer(layer_fn(shared)));
        Ok(Self {
            targets,
            pooled: builder()?.build().map_err(cause)?,
            fresh: builder()?.pool_max_idle_per_host(0).build().map_err(cause)?,
        })
    }

    /// `headers` is called for each attempt. A call that is not `repeatable` is tried again only if it was never sent.
    pub async fn send(
        &self,
        upstream: &Upstream,
        (headers, body): (impl Fn() -> HeaderMap, &Bytes),
        repeatable: bool,
        timeout: Duration,
        now: Micros,
    ) -> Result<Reply, Failure> {
        let (order, mut position, was_sent) = (upstream.load.order(now), 0, Arc::new(AtomicBool::new(false)));
        let began = Instant::now();
        let rest = |replica: usize, cause: &str| {
            if upstream.load.note_refused(replica, now + micros(began.elapsed())) {
                let address = upstream.replicas[replica].authority();
                tracing::warn!("upstream `{}` takes no connection at {address}: {cause}", upstream.name);
            }
        };
        let exchange = async {
            let mut retried = false;
            loop {
                let replica = order[position];
                let Target { url, host } = &self.targets[replica];
                let mut request = Request::new(Method::POST, url.clone());
                let body = Body::wrap(Watched { bytes: body.clone(), was_taken: was_sent.clone() });
                (*request.headers_mut(), *request.body_mut()) = (headers(), Some(body));
                request.headers_mut().entry(HOST).or_insert_with(|| host.clone());
                match if retried { &self.fresh } else { &self.pooled }.execute(request).await {
                    Ok(response) => {
                        upstream.load.note_connected(replica);
                        return read(response, upstream.max_reply).await;
                    }
                    Err(error) if error.is_connect() => {
                        let cause = cause(error);
                        rest(replica, &cause);
                        position += 1;
                        if position == order.len() {
                            return Err(if retried { Failure::Broken(cause) } else { Failure::Unreachable(cause) });
                        }
                    }
                    Err(_) if repeatable && !retried => retried = true,
                    Err(error) => return Err(Failure::Broken(cause(error))),
                }
            }
        };
        let result = timeout_at(began + timeout, std::pin::pin!(exchange)).await;
        let result = result.unwrap_or_else(|_| {
            if was_sent.load(Relaxed) {
                return Err(Failure::TimedOut);
            }
            let cause = "none was made within the call's timeout";
            rest(order[position], cause);
            Err(Failure::Unreachable(cause.into()))
        });
        result.inspect_err(|_| _ = upstream.load.failures.fetch_add(1, Relaxed))
    }
}

pub(super) async fn read(mut response: Response, max_reply: usize) -> Result<Reply, Failure> {
    let promised = response.content_length().map(|length| length as usize);
    if promised.is_some_and(|length| length > max_reply) {
        return Err(Failure::TooLarge);
    }
    let (status, headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
    let mut body = BytesMut::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| Failure::Broken(cause(error)))? {
        if promised == Some(chunk.len()) {
            return Ok(Reply { status, headers, body: chunk });
        }
        if body.len() + chunk.len() > max_reply {
            return Err(Failure::TooLarge);
        }
        body.reserve(promised.unwrap_or(0).saturating_sub(body.len()));
        body.extend_from_slice(&chunk);
    }
    Ok(Reply { status, headers, body: body.freeze() })
}
