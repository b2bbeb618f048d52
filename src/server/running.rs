//! Starts a node with its listeners, and stops it without losing a call.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use actix_server::ServerHandle;
use futures_util::future::join_all;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::{admin, listener};
use crate::node::{Node, Options, StartError, start_upkeep};

/// How long a stop keeps trying to write usage, and then the log.
const LAST_WRITES: Duration = Duration::from_secs(10);
const USUAL_OPEN_FILES: u64 = 1024;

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
        let open_files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(USUAL_OPEN_FILES);
        let node = Node::start(options).await?;
        let upkeep = start_upkeep(&node);
        let cannot_listen = |error| StartError::Listen(node.gateway.snapshot().config().listen.0.clone(), error);
        let (callers, address) = listener::listen(&node.gateway, open_files).map_err(cannot_listen)?;
        let (admin, admin_address) = admin::listen(&node)?.unzip();
        let listeners = std::iter::once(callers).chain(admin).map(run).collect();
        Ok(Self { node, address, admin_address, listeners, upkeep })
    }

    pub async fn stop(mut self) {
        let gateway = self.node.gateway.clone();
        gateway.is_stopping.store(true, Relaxed);
        sleep(gateway.snapshot().config().shutdown.delay.0).await;
        join_all(self.listeners.iter().map(|listener| listener.stop(true))).await;
        self.upkeep.shutdown().await;
        let _ = timeout(Duration::from_secs(1), self.wait_for_workers()).await;
        if timeout(LAST_WRITES, self.write_usage()).await.is_err() {
            tracing::error!("the database did not answer, so the usage since it failed is lost");
        }
        if let Some(db) = self.node.storage.db() {
            let _ = timeout(Duration::from_secs(1), self.node.save_key_uses()).await;
            db.close().await;
        }
        let _ = timeout(LAST_WRITES, tokio::task::spawn_blocking(move || gateway.access_log.flush())).await;
    }

    /// Calls that outlast the grace period are recorded as their workers end, which is after the listener has stopped.
    async fn wait_for_workers(&self) {
        while self.node.gateway.tallies.are_in_use() {
            sleep(Duration::from_millis(2)).await;
        }
    }

    async fn write_usage(&self) {
        let Node { gateway, storage, .. } = &*self.node;
        while !storage.flush(gateway).await {
            sleep(Duration::from_millis(250)).await;
            storage.sync(gateway).await;
        }
    }
}

fn run(listener: actix_server::Server) -> ServerHandle {
    let handle = listener.handle();
    actix_web::rt::spawn(listener);
    handle
}
