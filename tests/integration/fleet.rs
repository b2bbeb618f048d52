//! Several gateways on one Redis, and what happens when it fails.

use futures_util::StreamExt;
use querygate::clock::{Clock, SECOND};

use crate::support::process::Served;
use crate::support::redis::{Redis, SlotMove};
use crate::support::tls::Certificates;
use crate::support::{Act, Call, Gate, Gateway, Setup, Upstream, eventually, free_port};

const OPERATIONS: &str = "query A { a } mutation Login($name: String!) { token(name: $name) }";

fn setup(upstream: &Upstream, counters: &str, rest: &str) -> Setup {
    Setup::new(upstream)
        .operations(OPERATIONS)
        .yaml(&format!("counters: {{ {counters} }}\nlog: {{ access: false }}\n{rest}"))
}

fn limited(limits: &str) -> String {
    format!("routes: {{ GET /a: {{ operation: A, public: true, limits: {{ {limits} }} }} }}")
}

fn on(redis: &Redis) -> String {
    format!("redis: '{}', timeout: 30s", redis.url())
}

async fn remaining(gateway: &Gateway, request: &str) -> u64 {
    gateway.call(request).await.header("ratelimit-remaining").unwrap().parse().unwrap()
}

/// Sends 10,000 calls, 300 at a time, over three gateways. Returns how many passed, and how many another limit counted.
async fn race(counters: &str, algorithm: &str) -> (usize, u64) {
    let upstream = Upstream::answering(r#"{"data":{"a":1}}"#).await;
    let yaml = format!(
        "limits: {{ other-{algorithm}: {{ rate: 1000000/hour, per: all }} }}\nroutes:\n  GET /b: {{ operation: A, public: true }}\n  \
         GET /a: {{ operation: A, public: true, limits: {{ daily: {{ rate: 1000/day, algorithm: {algorithm} }} }} }}"
    );
    let start = || setup(&upstream, counters, &yaml).start();
    let gateways = [start().await, start().await, start().await];
    let calls = futures_util::stream::iter(0..10_000).map(|index| gateways[index % 3].call("GET /a").into_future());
    let statuses: Vec<_> = calls.buffer_unordered(300).map(|reply| reply.status).collect().await;
    assert!(statuses.iter().all(|status| matches!(status, 200 | 429)));
    assert_eq!(statuses.iter().filter(|status| **status == 200).count(), upstream.calls());
    (upstream.calls(), 1_000_000 - 1 - remaining(&gateways[0], "GET /b").await)
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn three_gateways_admit_exactly_the_limit() {
    let redis = Redis::start().await;
    for algorithm in ["sliding_log", "token_bucket", "fixed_window", "sliding_window"] {
        assert_eq!(race(&on(&redis), algorithm).await, (1000, 1000), "{algorithm}");
    }
    // Its pace is one call in 86 seconds, whichever gateway gets it.
    assert_eq!(race(&on(&redis), "leaky_bucket").await, (1, 1));
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn a_cluster_spreads_counters_follows_moved_slots_and_never_admits_more() {
    let nodes = Redis::cluster().await;
    let counters = format!("cluster: ['redis://127.0.0.1:{}', '{}'], timeout: 30s", free_port(), nodes[0].url());
    assert_eq!(race(&counters, "sliding_log").await, (1000, 1000));

    let upstream = Upstream::answering(r#"{"data":{"a":1}}"#).await;
    let gateway =
        setup(&upstream, &(counters + ", prefix: moved"), &limited("each: { rate: 2/min, per: header.X-Who }"))
            .start()
            .await;
    let call_each = async || {
        let calls = (0..30).map(|who| gateway.call("GET /a").header("X-Who", who.to_string()).into_future());
        futures_util::future::join_all(calls).await.iter().filter(|reply| reply.status == 200).count()
    };
    assert_eq!(call_each().await, 30);
    let keys: Vec<String> = nodes[0].ask("KEYS moved:*").await;
    assert!((1..30).contains(&keys.len()));
    for number in 0..10 {
        SlotMove::begin(&nodes, number).await.unwrap().finish().await;
    }
    assert_eq!((call_each().await, call_each().await), (30, 0));
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn every_key_expires_when_parallel_calls_cross_the_end_of_a_window() {
    let (redis, upstream) = (Redis::start().await, Upstream::answering(r#"{"data":{"a":1}}"#).await);
    let limits = "a: { rate: 9/5ms, algorithm: fixed_window }, b: { rate: 99/5ms, algorithm: sliding_window }, c: 9000/hour, \
                  d: { rate: 1/s, burst: 9000 }, e: { concurrent: 99 }";
    let served = Served::start(&setup(&upstream, &on(&redis), &limited(limits))).await;
    let mut replies =
        futures_util::stream::iter(0..300).map(|_| served.call("GET /a").into_future()).buffer_unordered(50);
    while replies.next().await.is_some() {
        for key in redis.keys().await.into_iter().take(1) {
            assert_ne!(redis.ask::<i64>(&format!("PTTL {key}")).await, -1);
        }
    }
    let keyspace: String = redis.ask("INFO keyspace").await;
    let count = |name: &str| keyspace.split(name).nth(1).unwrap().split(',').next().unwrap().to_owned();
    assert_eq!(count("keys="), count("expires="));
}

/// Two gateways share again once one sees what the other counted.
async fn wait_until_shared(gateways: &[Gateway; 2]) {
    eventually("counting is shared", async || {
        let before = remaining(&gateways[0], "GET /a").await;
        let (other, after) = (remaining(&gateways[1], "GET /a").await, remaining(&gateways[0], "GET /a").await);
        (other + 1, after + 2) == (before, before)
    })
    .await;
}

/// Runs `fault` while calls flow. Every call must pass: the limits are far away.
async fn under_load(gateways: &[Gateway; 2], fault: impl Future<Output = ()>) {
    let (mut calls, mut fault) = (0, std::pin::pin!(fault));
    let mut replies = futures_util::stream::iter(0..)
        .map(|index| gateways[index % 2].call("GET /a").into_future())
        .buffer_unordered(8);
    let mut left = None;
    while left != Some(0) {
        tokio::select! {
            () = &mut fault, if left.is_none() && calls > 20 => left = Some(100),
            reply = replies.next() => {
                assert_eq!(reply.unwrap().verdict(), "200");
                (calls, left) = (calls + 1, left.map(|left| left - 1));
            }
        }
    }
}

async fn pair(upstream: &Upstream, counters: &str) -> [Gateway; 2] {
    let yaml = limited("wide: 1000000/hour");
    [setup(upstream, counters, &yaml).start().await, setup(upstream, counters, &yaml).start().await]
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn calls_go_on_and_counting_resumes_when_redis_is_killed_frozen_or_restarted() {
    let (mut redis, upstream) = (Redis::start().await, Upstream::answering(r#"{"data":{"a":1}}"#).await);
    redis.kill();
    let gateways = pair(&upstream, &format!("redis: '{}'", redis.url())).await;
    under_load(&gateways, redis.restart()).await;
    wait_until_shared(&gateways).await;

    under_load(&gateways, async { redis.signal("STOP") }).await;
    under_load(&gateways, async { redis.signal("CONT") }).await;
    wait_until_shared(&gateways).await;

    under_load(&gateways, redis.ask("SCRIPT FLUSH")).await;
    under_load(&gateways, async { redis.kill() }).await;
    under_load(&gateways, redis.restart()).await;
    wait_until_shared(&gateways).await;
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn sentinel_fails_over_to_a_replica() {
    let mut master = Redis::configured("requirepass swordfish\nrepl-diskless-sync-delay 0").await;
    let replica =
        Redis::configured(&format!("requirepass swordfish\nmasterauth swordfish\nreplicaof 127.0.0.1 {}", master.port))
            .await;
    eventually("the replica has synced", async || {
        replica.ask::<String>("INFO replication").await.contains("link_status:up")
    })
    .await;
    let watch = format!(
        "sentinel monitor main 127.0.0.1 {} 1\nsentinel auth-pass main swordfish\nsentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 3000",
        master.port
    );
    let sentinel = Redis::configured(&watch).await;
    eventually("the sentinel knows the replica", async || {
        sentinel.ask::<String>("INFO sentinel").await.contains("slaves=1")
    })
    .await;

    let upstream = Upstream::answering(r#"{"data":{"a":1}}"#).await;
    let urls = format!("['redis://127.0.0.1:{}', '{}']", free_port(), sentinel.url());
    let gateways = pair(&upstream, &format!("sentinel: {{ urls: {urls}, service: main, password: swordfish }}")).await;
    wait_until_shared(&gateways).await;
    under_load(&gateways, async { master.kill() }).await;
    wait_until_shared(&gateways).await;
    assert!(replica.ask::<String>("INFO replication").await.contains("role:master"));
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn tls_and_passwords() {
    let (certificates, port, files) = (Certificates::generate(), free_port(), Setup::bare());
    let files = files.file("certificate", &certificates.certificate).file("key", &certificates.key);
    let (certificate, key) = (files.path("certificate"), files.path("key"));
    let settings = format!(
        "requirepass swordfish\ntls-port {port}\ntls-auth-clients no\ntls-cert-file {}\ntls-key-file {}",
        certificate.display(),
        key.display()
    );
    let (_redis, upstream) = (Redis::configured(&settings).await, Upstream::answering(r#"{"data":{"a":1}}"#).await);
    for (password, authority, verdict) in [
        ("swordfish", &certificates.authority, "200"),
        ("wrong", &certificates.authority, "503 LIMITER_UNAVAILABLE"),
        ("swordfish", &Certificates::generate().authority, "503 LIMITER_UNAVAILABLE"),
    ] {
        let counters =
            format!("redis: 'rediss://:{password}@127.0.0.1:{port}', ca_file: ca.pem, on_failure: deny, timeout: 30s");
        let gateway = setup(&upstream, &counters, &limited("a: 5/min")).file("config/ca.pem", authority).start().await;
        assert_eq!(gateway.call("GET /a").await.verdict(), verdict);
    }
}

#[tokio::test]
async fn each_policy_for_a_redis_that_accepts_and_never_answers() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let upstream = Upstream::answering(r#"{"data":{"a":1,"token":null}}"#).await;
    let routes = "routes:\n  GET /a: { operation: A, public: true, limits: { a: 2/min } }\n  \
                  POST /login: { operation: Login, login: { account: name, success: token, per_ip: 2/min } }";
    for (policy, calls, logins) in [
        ("local", [200, 200, 429], [401, 401, 429]),
        ("allow", [200; 3], [401, 401, 429]),
        ("deny", [503; 3], [503; 3]),
    ] {
        let counters = format!("redis: 'redis://{}', on_failure: {policy}", silent.local_addr().unwrap());
        let gateway = setup(&upstream, &counters, routes).start().await;
        assert_eq!(gateway.statuses(3, |gateway| gateway.call("GET /a")).await, calls, "{policy}");
        assert_eq!(gateway.statuses(3, |gateway| gateway.call("POST /login?name=ann")).await, logins, "{policy}");
    }
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn slots_of_a_dead_node_lapse_and_those_freed_in_an_outage_refuse_nobody() {
    let (redis, gate) = (Redis::start().await, Gate::default());
    let upstream = Upstream::start(|_| Act::HangAfter(String::new())).await;
    let (yaml, counters) = (limited("one: { concurrent: 1 }"), format!("redis: '{}', timeout: 1s", redis.url()));
    let mut dying = Served::start(&setup(&upstream, &counters, &yaml)).await;
    tokio::spawn(Call::try_send(dying.call("GET /a")));
    upstream.wait_for_calls(1).await;
    dying.process.0.kill().unwrap();
    let gateway =
        Setup { clock: Clock::manual(Clock::system().now()), ..setup(&upstream, &counters, &yaml) }.start().await;
    assert_eq!(gateway.call("GET /a").await.status, 429);

    gateway.advance(12 * SECOND);
    upstream.will(Act::json(r#"{"data":{"a":1}}"#).after(&gate));
    let held = tokio::spawn(gateway.call("GET /a").into_future());
    upstream.wait_for_calls(2).await;
    redis.signal("STOP");
    gate.open();
    assert_eq!(held.await.unwrap().status, 200);
    redis.signal("CONT");
    assert_eq!(gateway.statuses(50, |gateway| gateway.call("GET /a")).await, [200; 50]);
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn quotas_are_restored_when_redis_comes_back_empty() {
    let (mut redis, upstream) = (Redis::start().await, Upstream::answering(r#"{"data":{"a":1}}"#).await);
    let gateway = setup(&upstream, &(on(&redis) + ", on_failure: deny"), &limited("monthly: 3/month")).start().await;
    assert_eq!(gateway.statuses(2, |gateway| gateway.call("GET /a")).await, [200, 200]);
    redis.restart().await;
    eventually("a call passes", async || gateway.call("GET /a").await.status == 200).await;
    assert_eq!(gateway.call("GET /a").await.status, 429);

    redis.ask::<()>("FLUSHALL").await;
    assert_eq!(gateway.call("GET /a").await.status, 429);
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn a_quota_follows_its_counters_out_of_redis() {
    let (redis, upstream) = (Redis::start().await, Upstream::answering(r#"{"data":{"a":1}}"#).await);
    let gateway = setup(&upstream, &on(&redis), &limited("monthly: 5000/month")).start().await;
    gateway.statuses(1000, |gateway| gateway.call("GET /a")).await;
    gateway.reload(&limited("monthly: 5000/month")).await.unwrap();
    let mut calls = 0;
    eventually("the count is back", async || {
        calls += 1;
        remaining(&gateway, "GET /a").await < 4500 - calls
    })
    .await;
}

/// Released keys and values must keep their meaning: after a change here, what was stored must still be found.
#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn the_format_of_keys_and_values_is_pinned() {
    let (redis, upstream) = (Redis::start().await, Upstream::answering(r#"{"data":{"a":1}}"#).await);
    let limits = "log: 5/min, bucket: { rate: 1/s, burst: 2, per: all }, window: { rate: 5/hour, algorithm: fixed_window, per: ip }";
    setup(&upstream, &on(&redis), &limited(limits)).start().await.call("GET /a").await;
    let mut stored = Vec::new();
    for key in redis.keys().await {
        stored.push(format!("{key} {}", hex::encode(redis.ask::<Vec<u8>>(&format!("GET {key}")).await)));
    }
    stored.sort();
    assert_eq!(
        stored,
        [
            "querygate:1:{0000}4f97286d41f3853dc14390fef945 008976d8c0ec1a430000000080842e410000000000000000008039d8c0ec1a43",
            "querygate:1:{c899}150c4b5d406f5b19e3d3d62009dd 009c87e6c0ec1a43000000000000f03f008039d8c0ec1a4301000000",
            "querygate:1:{c899}c53c15c0aa06fe091bc4118e15e6 00108832c4ec1a43008039d8c0ec1a430100000000000000"
        ]
    );
}
