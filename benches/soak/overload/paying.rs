//! A caller who behaves, and who uses a little of every shared resource.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::{Client, RequestBuilder};

pub const KEY: &str = "the-paying-callers-key";

#[derive(Default)]
pub struct Calls {
    pub succeeded: usize,
    /// How often each call failed in each way.
    pub failures: BTreeMap<String, usize>,
}

/// One client keeps its connections, and the other makes a new one for each call.
pub async fn keep_calling(port: u16, length: Duration) -> Calls {
    let builder = || Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(10));
    let clients = [builder(), builder().pool_max_idle_per_host(0)].map(|builder| builder.build().unwrap());
    let began = Instant::now();
    let mut calls = Calls::default();
    while began.elapsed() < length {
        for result in join_all(clients.iter().flat_map(|client| requests(client, port)).map(send)).await {
            match result {
                Ok(()) => calls.succeeded += 1,
                Err(failure) => *calls.failures.entry(failure).or_default() += 1,
            }
        }
    }
    calls
}

fn requests(client: &Client, port: u16) -> [(&'static str, RequestBuilder); 4] {
    let url = |path: &str| format!("http://127.0.0.1:{port}{path}");
    [
        ("a new counter", client.get(url(&format!("/small?x={}", fastrand::u64(..))))),
        ("a 100 KB reply", client.get(url("/medium"))),
        ("a queued call", client.get(url("/paced"))),
        ("a 100 KB body", client.post(url("/save")).body(format!(r#"{{"note":"{}"}}"#, "x".repeat(100_000)))),
    ]
}

async fn send((name, request): (&str, RequestBuilder)) -> Result<(), String> {
    let reply = async { request.header("X-API-Key", KEY).send().await?.error_for_status()?.bytes().await };
    reply.await.map(drop).map_err(|error| format!("{name}: {:?}", error.without_url()))
}
