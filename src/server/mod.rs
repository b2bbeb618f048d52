//! Listens, and stops without losing a call.

mod admin;
pub mod convert;
pub mod simple;

use std::any::Any;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use actix_service::{fn_factory_with_config, fn_service};
use actix_web::HttpServer;
use actix_web::dev::{AppConfig, ServerHandle};
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::config::Address;
use crate::gateway::{self, Worker};
use crate::node::{Node, Options, StartError, start_upkeep};

const BACKLOG: u32 = 4096;
/// actix-web sets its deadlines from a clock that it reads twice a second.
const ACTIX_CLOCK_LAG: Duration = Duration::from_millis(500);
/// How long a stop keeps trying to write usage and the log.
const LAST_WRITES: Duration = Duration::from_secs(10);

pub struct Server {
    pub node: Arc<Node>,
    pub address: SocketAddr,
    pub admin_address: Option<SocketAddr>,
    listeners: Vec<ServerHandle>,
    upkeep: JoinSet<()>,
}

impl Server {
    /// Must run in an actix system.
    pub async fn start(options: Options) -> Result<Self, StartError> {
        // Each call in flight holds two sockets, and the usual soft limit is 1024.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let node = Node::start(options).await?;
        let upkeep = start_upkeep(&node).await;
        let (listener, address) = listen(&node)?;
        let (admin, admin_address) = admin::listen(&node)?.unzip();
        let listeners = std::iter::once(listener).chain(admin).map(run).collect();
        Ok(Self { node, address, admin_address, listeners, upkeep })
    }

    pub async fn stop(mut self) {
        let gateway = &self.node.gateway;
        gateway.is_stopping.store(true, Relaxed);
        sleep(gateway.snapshot().config().shutdown.delay.0).await;
        join_all(self.listeners.iter().map(|listener| listener.stop(true))).await;
        self.upkeep.shutdown().await;
        // Calls that outlasted the grace are recorded as their workers wind up, which is after `stop` returns.
        let wind_up = async {
            while gateway.tallies.are_in_use() {
                sleep(Duration::from_millis(2)).await;
            }
        };
        let _ = timeout(Duration::from_secs(1), wind_up).await;
        let write_usage = async {
            while !self.node.storage.flush(gateway).await {
                sleep(Duration::from_millis(250)).await;
                self.node.storage.sync(gateway).await;
            }
        };
        if timeout(LAST_WRITES, write_usage).await.is_err() {
            tracing::error!("the database did not answer, so the usage since it failed is lost");
        }
        if let Some(db) = self.node.storage.db() {
            db.close().await;
        }
        let gateway = gateway.clone();
        let _ = timeout(LAST_WRITES, tokio::task::spawn_blocking(move || gateway.access_log.flush())).await;
    }
}

/// Bound, but not yet running.
type Listener = (actix_web::dev::Server, SocketAddr);

fn run(listener: actix_web::dev::Server) -> ServerHandle {
    let handle = listener.handle();
    actix_web::rt::spawn(listener);
    handle
}

fn listen(node: &Node) -> Result<Listener, StartError> {
    let (gateway, snapshot) = (node.gateway.clone(), node.gateway.snapshot());
    // Routes are ours, so calls go straight to the handler, and not through an `App` and its router.
    let app = move || {
        let gateway = gateway.clone();
        fn_factory_with_config(move |_: AppConfig| {
            let serve = |worker: Rc<Worker>| fn_service(move |request| gateway::handle(worker.clone(), request));
            Worker::start(gateway.clone()).map(serve).map(Ok::<_, Infallible>)
        })
    };
    let config = snapshot.config();
    let (Address(address), keep_alive) = (&config.listen, config.keep_alive.0);
    let server = HttpServer::new(app)
        .workers(config.workers.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)))
        .keep_alive(keep_alive)
        .client_request_timeout(config.read_timeout.0 + ACTIX_CLOCK_LAG)
        .on_connect(move |connection, _| limit_stalls(connection, keep_alive))
        .shutdown_timeout(config.shutdown.grace.0.as_secs_f64().ceil() as u64)
        .tcp_nodelay(true)
        .backlog(BACKLOG)
        .disable_signals()
        .bind(address)
        .map_err(|error| StartError::Listen(address.clone(), error))?;
    let bound = server.addrs()[0];
    Ok((server.run(), bound))
}

/// actix-web has no timer on writes, so a caller who stops reading would hold its reply in memory for good.
fn limit_stalls(connection: &dyn Any, longest: Duration) {
    #[cfg(target_os = "linux")]
    if let Some(stream) = connection.downcast_ref::<tokio::net::TcpStream>() {
        let _ = socket2::SockRef::from(stream).set_tcp_user_timeout(Some(longest.max(Duration::from_secs(1))));
    }
}

/// The signals that an operator sends. Listening starts before the server does, so an early one is not fatal.
pub struct Signals {
    terminate: tokio::signal::unix::Signal,
    interrupt: tokio::signal::unix::Signal,
    hang_up: tokio::signal::unix::Signal,
}

impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        let (terminate, interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        Ok(Self { terminate, interrupt, hang_up: signal(SignalKind::hangup())? })
    }

    /// Reloads on SIGHUP, and stops on SIGTERM or SIGINT. A second SIGINT does not wait for calls in flight.
    pub async fn run(mut self, server: Server) {
        loop {
            tokio::select! {
                _ = self.hang_up.recv() => drop(server.node.reload().await),
                _ = self.terminate.recv() => break,
                _ = self.interrupt.recv() => break,
            }
        }
        tracing::info!("stopping when the calls in flight have finished");
        tokio::select! {
            () = server.stop() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
