//! Listens, and stops without losing a call.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use actix_web::dev::{ServerHandle, fn_factory, fn_service};
use actix_web::{App, HttpServer};
use futures_util::FutureExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::config::Address;
use crate::gateway::{self, Worker};
use crate::node::{Node, Options, StartError, start_upkeep};

const BACKLOG: u32 = 4096;
/// How long a stop keeps trying to write usage and the log.
const LAST_WRITES: Duration = Duration::from_secs(10);

pub struct Server {
    pub node: Arc<Node>,
    pub address: SocketAddr,
    listener: ServerHandle,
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
        Ok(Self { node, address, listener, upkeep })
    }

    pub async fn stop(mut self) {
        let gateway = &self.node.gateway;
        gateway.is_stopping.store(true, Relaxed);
        sleep(gateway.snapshot().config().shutdown.delay.0).await;
        self.listener.stop(true).await;
        self.upkeep.shutdown().await;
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

fn listen(node: &Node) -> Result<(ServerHandle, SocketAddr), StartError> {
    let (gateway, snapshot) = (node.gateway.clone(), node.gateway.snapshot());
    let app = move || {
        let gateway = gateway.clone();
        App::new().default_service(fn_factory(move || {
            Worker::start(gateway.clone()).map(|worker| {
                Ok::<_, Infallible>(fn_service(move |request| gateway::handle(worker.clone(), request).map(Ok)))
            })
        }))
    };
    let config = snapshot.config();
    let Address(address) = &config.listen;
    let server = HttpServer::new(app)
        .workers(config.workers.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)))
        .keep_alive(config.keep_alive.0)
        .client_request_timeout(config.read_timeout.0)
        .shutdown_timeout(config.shutdown.grace.0.as_secs_f64().ceil() as u64)
        .tcp_nodelay(true)
        .backlog(BACKLOG)
        .disable_signals()
        .bind(address)
        .map_err(|error| StartError::Listen(address.clone(), error))?;
    let bound = server.addrs()[0];
    let server = server.run();
    let handle = server.handle();
    actix_web::rt::spawn(server);
    Ok((handle, bound))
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
