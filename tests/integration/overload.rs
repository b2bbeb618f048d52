//! No caller can take more memory, slots or connections than its share, or hold them for less time than it uses them.

use std::process::Command;

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::process::Served;
use crate::support::raw::{open, peek_status, reset, rest};
use crate::support::{Act, Gate, Gateway, Setup, Upstream, eventually};

const DATA: &str = r#"{"data":{"a":1}}"#;
const OPERATIONS: &str = "query Q { a } mutation M($text: String) { a }";
const YAML: &str = "
trusted_proxies: 127.0.0.1
accounts: { ann: { keys: hashed(ann) }, bob: { keys: hashed(bob) } }
routes:
  GET /q: { operation: Q, public: true }
  GET /cached: { operation: Q, cache: { ttl: 1hour } }
  GET /slot: { operation: Q, limits: { slots: { concurrent: 2 } } }
  POST /m: { operation: M }
  POST /paced: { operation: M, limits: { pace: { rate: 1/min, wait: 1hour }, total: 100/hour } }
  POST /in-turn: { operation: M, limits: { turn: { concurrent: 1, wait: 1hour }, total: 100/hour } }
";

async fn start(settings: &str, upstream_settings: &str) -> (Upstream, Gateway) {
    let upstream = Upstream::answering(DATA).await;
    let setup = Setup::with_upstream(&upstream.url(), &format!("schema: none, {upstream_settings}"));
    (upstream, setup.operations(OPERATIONS).yaml(&format!("{settings}{YAML}")).start().await)
}

/// The head of a request by `ann`, with more header lines if need be.
fn head(line: &str, more: &str) -> String {
    format!("{line} HTTP/1.1\r\nHost: x\r\nX-API-Key: ann\r\n{more}\r\n")
}

fn reply_of(length: usize) -> Act {
    Act::json(format!(r#"{{"data":{{"a":"{}"}}}}"#, "x".repeat(length)))
}

#[tokio::test]
async fn a_refused_call_is_answered_without_its_body() {
    let (_upstream, gateway) = start("read_timeout: 1hour", "").await;
    for (request, status) in [("POST /nowhere", 404), ("POST /m", 401)] {
        let mut stream =
            open(gateway.address, &format!("{request} HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000\r\n\r\n")).await;
        stream.write_all(&[b' '; 999_999]).await.unwrap();
        assert_eq!((peek_status(&stream).await, gateway.node.gateway.buffered_bytes()), (status, 0));
    }
}

#[tokio::test]
async fn a_refusal_of_a_small_body_keeps_the_connection() {
    let (_upstream, gateway) = start("", "").await;
    let refused = "POST /m HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\n{}";
    let replies =
        rest(open(gateway.address, &format!("{refused}{}", head("GET /q", "Connection: close\r\n"))).await).await;
    assert!(replies.starts_with("HTTP/1.1 401") && replies.ends_with(r#"{"a":1}"#), "{replies}");
}

#[tokio::test]
async fn a_large_body_is_charged_once_to_its_address() {
    let (_upstream, gateway) = start("limits: { flood: { rate: 2/hour, per: ip } }", "").await;
    let body = format!(r#"{{"text":"{}"}}"#, "x".repeat(500_000));
    assert_eq!(gateway.statuses(3, |gateway| gateway.call("POST /m").key("ann").body(&body)).await, [200, 200, 429]);
}

#[tokio::test]
async fn a_slot_is_held_until_the_reply_is_written() {
    let (upstream, gateway) = start("", "").await;
    upstream.will(reply_of(4 << 20));
    let mut readers = Vec::new();
    for _ in 0..2 {
        let stream = open(gateway.address, &head("GET /slot", "Connection: close\r\n")).await;
        assert_eq!(peek_status(&stream).await, 200);
        readers.push(stream);
    }
    assert_eq!(gateway.call("GET /slot").key("ann").await.status, 429);
    assert!(rest(readers.remove(0)).await.ends_with("xx\"}"));
    assert_eq!(gateway.statuses(3, |gateway| gateway.call("GET /slot").key("ann")).await, [200; 3]);
    let only_head = gateway.call("HEAD /slot").key("ann").await;
    assert_eq!((only_head.header("content-length"), only_head.text.as_str()), (Some("4194312"), ""));
    reset(readers.remove(0));
    eventually("all memory is back", async || gateway.node.gateway.buffered_bytes() == 0).await;
}

#[tokio::test]
async fn a_caller_who_reads_too_slowly_is_cut_off() {
    let (upstream, gateway) = start("keep_alive: 200ms", "").await;
    upstream.will(reply_of(4 << 20));
    let mut stream = open(gateway.address, &head("GET /slot", "")).await;
    assert_eq!(peek_status(&stream).await, 200);
    let mut byte = [0];
    eventually("the call ends", async || {
        stream.read(&mut byte).await.is_err() || gateway.node.gateway.buffered_bytes() == 0
    })
    .await;
    assert!(rest(stream).await.len() < 4 << 20);
}

#[tokio::test]
async fn replies_share_one_budget_of_which_no_caller_takes_the_last_quarter() {
    let (upstream, gateway) = start("max_buffered: 16MiB", "").await;
    upstream.will(reply_of(2_000_000));
    for path in ["GET /q", "GET /cached"] {
        let mut held = Vec::new();
        for _ in 0..6 {
            held.push(open(gateway.address, &head(path, "")).await);
            assert_eq!(peek_status(&held[held.len() - 1]).await, 200);
        }
        assert_eq!(gateway.call(path).key("ann").await.verdict(), "503 OVERLOADED");
        assert_eq!(gateway.call("POST /m").key("ann").await.verdict(), "502 UPSTREAM_REPLY_TOO_LARGE");
        assert_eq!(gateway.call(path).key("bob").await.status, 200);
        held.into_iter().for_each(reset);
        eventually("all memory is back", async || gateway.node.gateway.buffered_bytes() == 0).await;
    }
}

#[tokio::test]
async fn request_bodies_count_against_the_budget() {
    let (upstream, gateway) = start("max_buffered: 1MiB\nread_timeout: 1hour", "").await;
    assert!(gateway.node.gateway.snapshot().warnings.iter().any(|warning| warning.contains("raise `max_buffered`")));
    let mut stalled = open(gateway.address, &head("POST /m", "Content-Length: 700000\r\n")).await;
    stalled.write_all(&[b' '; 699_999]).await.unwrap();
    eventually("it is buffered", async || gateway.node.gateway.buffered_bytes() == 700_000).await;
    let post = |key, length| gateway.call("POST /m").key(key).body(" ".repeat(length));
    assert_eq!(post("ann", 200_000).await.verdict(), "503 OVERLOADED");
    assert_eq!((post("bob", 200_000).await.status, post("ann", 100).await.status, upstream.calls()), (200, 200, 2));
}

#[tokio::test]
async fn a_call_whose_caller_resets_keeps_its_slot_and_is_recorded_as_it_ended() {
    let (upstream, gateway) = start("", "").await;
    let gate = Gate::default();
    upstream.will(reply_of(100_000).after(&gate));
    for calls in 1..=2 {
        let stream = open(gateway.address, &head("GET /slot", "")).await;
        upstream.wait_for_calls(calls).await;
        reset(stream);
    }
    assert_eq!(gateway.statuses(5, |gateway| gateway.call("GET /slot").key("ann")).await, [429; 5]);
    gate.open();
    eventually("both are logged", async || gateway.access_log().matches("\"/slot\" 200 ").count() == 2).await;
    assert_eq!(gateway.call("GET /slot").key("ann").await.status, 200);
}

#[tokio::test]
async fn a_caller_who_leaves_the_queue_is_refunded_and_nothing_is_sent() {
    for (path, is_reset) in
        [("POST /paced", false), ("POST /paced", true), ("POST /in-turn", false), ("POST /in-turn", true)]
    {
        let (upstream, gateway) = start("", "").await;
        let gate = Gate::default();
        upstream.will(Act::json(DATA).after(&gate));
        let first = tokio::spawn(gateway.call(path).key("ann").into_future());
        upstream.wait_for_calls(1).await;
        let queued = open(gateway.address, &head(path, "")).await;
        eventually("it is queued", async || gateway.node.gateway.queued_calls() == 1).await;
        if is_reset {
            reset(queued)
        } else {
            drop(queued)
        }
        eventually("it has left", async || gateway.access_log().contains(" 499 ")).await;
        gate.open();
        assert_eq!(first.await.unwrap().status, 200);

        gateway.reload(&YAML.replace("1/min", "1000/s").replace("concurrent: 1", "concurrent: 1000")).await.unwrap();
        gateway.advance(querygate::clock::MINUTE);
        let next = gateway.call(path).key("ann").await;
        assert_eq!((next.header("ratelimit-remaining"), upstream.calls()), (Some("98"), 2), "{path}");
    }
}

#[tokio::test]
async fn a_caller_who_only_closes_its_sending_side_gets_its_reply() {
    let (_upstream, gateway) = start("", "").await;
    let mut stream = open(gateway.address, &head("POST /m", "")).await;
    stream.shutdown().await.unwrap();
    assert!(rest(stream).await.ends_with(r#"{"a":1}"#));
}

#[tokio::test]
async fn no_caller_takes_the_last_quarter_of_the_queue() {
    let (_upstream, gateway) = start("counters: { max_queued: 8 }", "").await;
    for key in ["ann", "bob"] {
        assert_eq!(gateway.call("POST /paced").key(key).await.status, 200);
    }
    let _queued = join_all((0..6).map(async |_| open(gateway.address, &head("POST /paced", "")).await)).await;
    eventually("they are queued", async || gateway.node.gateway.queued_calls() == 6).await;
    assert_eq!(gateway.call("POST /paced").key("ann").await.verdict(), "503 OVERLOADED");
    let _other = open(gateway.address, &head("POST /paced", "").replace("ann", "bob")).await;
    eventually("the other account is queued", async || gateway.node.gateway.queued_calls() == 7).await;
}

#[tokio::test]
async fn no_caller_takes_the_last_quarter_of_max_in_flight_but_a_proxy_is_not_one_caller() {
    let (upstream, gateway) = start("", "max_in_flight: 9").await;
    let gate = Gate::default();
    upstream.will(Act::json(DATA).after(&gate));
    let from = |address: &str| gateway.call("GET /q").address(address);
    let mut calls: Vec<_> = (0..6).map(|_| tokio::spawn(from("192.0.2.1").into_future())).collect();
    upstream.wait_for_calls(6).await;
    assert_eq!(from("192.0.2.1").await.verdict(), "503 OVERLOADED");
    calls.extend([from("192.0.2.1").key("ann"), from("")].map(|call| tokio::spawn(call.into_future())));
    upstream.wait_for_calls(8).await;
    gate.open();
    assert!(join_all(calls).await.into_iter().all(|reply| reply.unwrap().status == 200));
}

#[tokio::test]
async fn idle_connections_never_use_up_the_file_descriptors() {
    let upstream = Upstream::answering(DATA).await;
    let setup = Setup::new(&upstream).operations(OPERATIONS).yaml("routes: { GET /q: { operation: Q, public: true } }");
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -n 64 && exec \"$0\" serve >/dev/null", env!("CARGO_BIN_EXE_querygate")]);
    let served = Served::spawn(command.current_dir(setup.folder.path()).envs(&setup.environment.0)).await;
    let mut idle = Vec::new();
    for _ in 0..200 {
        idle.push(open(&served.address, "").await);
    }
    assert_eq!(served.call("GET /q").await.status, 200);
    assert!(!served.log().contains("Too many open files"), "{}", served.log());
}

#[tokio::test]
async fn limits_by_address_cover_the_api_reference_but_not_health_checks() {
    let (_upstream, gateway) = start("limits: { flood: { rate: 2/hour, per: ip } }", "").await;
    for (path, status) in
        [("/openapi.json", 200), ("/docs", 200), ("/openapi.json", 429), ("/docs?x", 429), ("/readyz", 200)]
    {
        assert_eq!(gateway.call(&format!("GET {path}")).await.status, status, "{path}");
    }
}
