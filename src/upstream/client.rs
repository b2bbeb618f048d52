//! Sends one GraphQL request to an upstream, trying its replicas in turn.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{HOST, HeaderMap};
use reqwest::{Body, Method, Request, Url};
use tokio::time::{Instant, timeout_at};
use tower::layer::layer_fn;
use tower::{Service, ServiceExt, service_fn};

use super::body::WatchedBody;
use super::failure::{ClientError, Failure, root_cause};
use super::http::{Reply, Trust, builder, read};
use super::settings::Upstream;
use super::target::{Target, targets};
use crate::capacity::Share;
use crate::clock::{Micros, micros};

/// One worker's connections to one upstream.
pub struct Client {
    pooled: reqwest::Client,
    /// A retry uses a new connection, because when one pooled connection is dead the others often are too.
    unpooled: reqwest::Client,
    /// One for each replica.
    targets: Vec<Target>,
}

pub struct Attempt<'a> {
    /// Called again for each replica and retry.
    pub headers: &'a (dyn Fn() -> HeaderMap + 'a),
    pub body: &'a Bytes,
    /// A request that is not repeatable is tried again only if it was never sent.
    pub is_repeatable: bool,
    pub timeout: Duration,
}

/// reqwest clones its connector several times for each call, though few calls connect. This makes the clones cheap.
fn shared<S: Service<R, Future: Send> + Clone + Send + Sync, R: Send>(
    connector: S,
) -> impl Service<R, Response = S::Response, Error = S::Error, Future: Send> + Clone {
    let connector = Arc::new(connector);
    service_fn(move |target| S::clone(&connector).oneshot(target))
}

impl Client {
    pub fn new(trust: &Trust, replicas: &[Url]) -> Result<Self, ClientError> {
        let (targets, aliases) = targets(replicas);
        let aliases = Arc::new(aliases);
        let builder =
            || builder(trust).map(|builder| builder.dns_resolver(aliases.clone()).connector_layer(layer_fn(shared)));
        Ok(Self { targets, pooled: builder()?.build()?, unpooled: builder()?.pool_max_idle_per_host(0).build()? })
    }

    /// Sends the request, and reads the reply into `memory`.
    pub async fn send(
        &self,
        upstream: &Upstream,
        attempt: Attempt<'_>,
        now: Micros,
        memory: &mut Share<'_>,
    ) -> Result<Reply, Failure> {
        let began = Instant::now();
        let replicas = upstream.load.order(now);
        let mut position = 0;
        let was_sent = Arc::new(AtomicBool::new(false));
        let mark_down = |replica: usize, cause: &str| upstream.mark_down(replica, cause, now + micros(began.elapsed()));
        let exchange = async {
            let mut is_retry = false;
            loop {
                let replica = replicas[position];
                let client = if is_retry { &self.unpooled } else { &self.pooled };
                match client.execute(self.request(replica, &attempt, &was_sent)).await {
                    Ok(response) => {
                        upstream.load.mark_up(replica);
                        return read(response, upstream.max_reply, memory).await;
                    }
                    Err(error) if error.is_connect() => {
                        let cause = root_cause(error);
                        mark_down(replica, &cause);
                        position += 1;
                        if position == replicas.len() {
                            return Err(if is_retry { Failure::Broken(cause) } else { Failure::Unreachable(cause) });
                        }
                    }
                    Err(_) if attempt.is_repeatable && !is_retry => is_retry = true,
                    Err(error) => return Err(Failure::Broken(root_cause(error))),
                }
            }
        };
        let in_time = timeout_at(began + attempt.timeout, pin!(exchange)).await;
        let result = match in_time {
            Ok(result) => result,
            Err(_) if was_sent.load(Relaxed) => Err(Failure::TimedOut),
            Err(_) => {
                let cause = "none was made within the call's timeout";
                mark_down(replicas[position], cause);
                Err(Failure::Unreachable(cause.into()))
            }
        };
        if let Some(replica) = replicas.get(position) {
            upstream.load.last_calls[*replica].note(&result);
        }
        // A lack of memory here is not the upstream's failure.
        if result.as_ref().is_err_and(|failure| !matches!(failure, Failure::NoMemory)) {
            upstream.load.failures.fetch_add(1, Relaxed);
        }
        result
    }

    fn request(&self, replica: usize, attempt: &Attempt, was_sent: &Arc<AtomicBool>) -> Request {
        let Target { url, host } = &self.targets[replica];
        let mut request = Request::new(Method::POST, url.clone());
        *request.headers_mut() = (attempt.headers)();
        request.headers_mut().entry(HOST).or_insert_with(|| host.clone());
        *request.body_mut() =
            Some(Body::wrap(WatchedBody { bytes: attempt.body.clone(), was_taken: was_sent.clone() }));
        request
    }
}
