//! The signals that an operator sends.

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::running::Server;

/// Listening starts before the server does, so that an early signal is not fatal.
pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hang_up: Signal,
}

impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hang_up: signal(SignalKind::hangup())?,
        })
    }

    /// Reloads on SIGHUP. Stops on SIGTERM or SIGINT, even in the middle of a reload. A second SIGINT does not wait
    /// for the calls in flight.
    pub async fn run(mut self, server: Server) {
        let reload_on_hang_up = async {
            while self.hang_up.recv().await.is_some() {
                // The reload logs its own result.
                let _ = server.node.reload().await;
            }
        };
        tokio::select! {
            () = reload_on_hang_up => {}
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
        tracing::info!("stopping when the calls in flight have finished");
        tokio::select! {
            () = server.stop() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
