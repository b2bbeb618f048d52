mod client;
mod gateway;
mod upstream;

pub mod browser;
pub mod nginx;
pub mod postgres;
pub mod process;
pub mod raw;
pub mod redis;
pub mod tls;

use std::time::Duration;

pub use client::{Call, Reply};
pub use gateway::{Gateway, START, Setup};
pub use upstream::{Act, Gate, Received, Upstream};

/// Only a test that is about to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Waits for something that another thread or process does in its own time, and that gives no signal.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let mut polls = tokio::time::interval(Duration::from_millis(10));
    let wait = async {
        while !holds().await {
            polls.tick().await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.unwrap_or_else(|_| panic!("never happened: {what}"));
}

/// A port that is free now and that the system gives to nobody by itself, so a server can stop and start on it.
pub fn free_port() -> u16 {
    use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 40) as u16 * 500;
    let mut ports = std::iter::repeat_with(|| first + TAKEN.fetch_add(1, Relaxed));
    ports.find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}
