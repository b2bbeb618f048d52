//! `querygate call`, and its backoff against a real gateway.

use std::time::Duration;

use querygate::backoff::{Backoff, Stop, pace};
use querygate::clock::micros;
use querygate::upstream::{HeaderMap, Method, Request};
use serde_json::json;

use crate::support::process::{command, run};
use crate::support::{Act, Gateway, PATIENCE, Setup, Upstream};

/// Every write to it fails.
pub fn closed_pipe() -> std::io::PipeWriter {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    writer
}

async fn gateway(rate: &str) -> (Gateway, Upstream, String) {
    let upstream = Upstream::answering(json!({ "data": { "add": 1 } })).await;
    let yaml = format!(
        "accounts: {{ app: {{ keys: [hashed(app-key)] }} }}
routes: {{ POST /add: {{ operation: Add, public: true, limits: {{ adds: {{ rate: {rate} }} }} }} }}"
    );
    let gateway = Setup::new(&upstream).operations("mutation Add($n: Int) { add(n: $n) }").yaml(&yaml).start().await;
    let url = format!("http://{}/add", gateway.address);
    (gateway, upstream, url)
}

#[tokio::test]
async fn a_refused_mutation_waits_once_and_runs_once() {
    let (gateway, upstream, url) = gateway("1/min").await;
    gateway.call("POST /add").await;
    let request = Request::new(Method::POST, &url, HeaderMap::new(), None).unwrap();
    let random = fastrand::Rng::with_seed(1);
    let clock = gateway.setup.clock.clone();
    let mut backoff = Backoff { attempts: 2, max_wait: Duration::MAX, is_idempotent: false, random, clock };
    let (outcome, stop) =
        backoff.call(async || request.send(PATIENCE).await, async |_, wait| gateway.advance(micros(wait))).await;
    assert_eq!((outcome.unwrap().status, stop, upstream.calls()), (200, Stop::Answered, 2));
}

#[tokio::test]
async fn a_paced_client_is_never_refused() {
    let (gateway, _upstream, url) = gateway("10/min").await;
    let request = Request::new(Method::POST, &url, HeaderMap::new(), None).unwrap();
    for _ in 0..50 {
        let reply = request.send(PATIENCE).await.unwrap();
        assert_eq!(reply.status, 200);
        gateway.advance(micros(pace(&reply.headers)));
    }
}

#[tokio::test]
async fn the_command_sends_what_it_is_given() {
    let (gateway, upstream, url) = gateway("100/min").await;
    let setup = gateway.setup.clone().file("body.json", r#"{"n":2}"#);
    let options = ["-d", "@body.json", "--key", "app-key", "-H", "Accept-Language: de", "-i", "--repeat", "3"];
    let output = run(&setup, &[&["call", "post", &url][..], &options].concat()).await;
    assert!(output.ok && output.stdout.starts_with("HTTP 200\n"), "{}", output.stderr);
    assert_eq!(output.stdout.matches("\n\n{\"add\":1}\n").count(), 3);
    let sent = upstream.last();
    assert_eq!(sent.variables(), json!({ "n": 2 }));
    assert_eq!((sent.header("X-Querygate-Account"), sent.header("Accept-Language")), (Some("app"), Some("de")));
}

#[tokio::test]
async fn the_command_fails_and_says_why_it_gave_up() {
    let (gateway, upstream, url) = gateway("1/hour").await;
    upstream.will(Act::CloseAfter(String::new()));
    for (body, reason) in [("UPSTREAM_INVALID_REPLY", "may have run"), ("RATE_LIMITED", "past --max-wait")] {
        let output = run(&gateway.setup, &["call", "POST", &url]).await;
        assert!(!output.ok && output.stdout.contains(body) && output.stderr.contains(reason), "{}", output.stderr);
    }
    assert_eq!(upstream.calls(), 1);
}

#[tokio::test]
async fn the_exit_status_is_the_calls_even_if_nobody_reads_the_output() {
    let (gateway, _upstream, url) = gateway("1/hour").await;
    for is_admitted in [true, false] {
        let mut call = command(&gateway.setup, &["call", "POST", &url]);
        let output = tokio::task::spawn_blocking(move || call.stdout(closed_pipe()).output().unwrap()).await.unwrap();
        assert_eq!(output.status.success(), is_admitted);
    }
}
