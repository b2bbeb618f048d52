//! Limits as a caller meets them.

use futures_util::future::join_all;
use querygate::clock::{MINUTE, SECOND};
use serde_json::json;

use crate::support::{Act, Call, Gate, Gateway, Setup, Upstream, eventually, free_port};

const DATA: &str = r#"{"data":{"a":1}}"#;
const OPERATIONS: &str = "query A($id: ID, $input: Input) { a }";
const ACCOUNTS: &str =
    "accounts: { ann: { plan: free, keys: [hashed(ann), hashed(ann2)] }, bob: { plan: free, keys: hashed(bob) } }";

async fn start(yaml: &str) -> (Upstream, Gateway) {
    let upstream = Upstream::answering(DATA).await;
    let gateway = Setup::new(&upstream).operations(OPERATIONS).yaml(yaml).start().await;
    (upstream, gateway)
}

/// `POST /a` with one limit, for anyone, behind a trusted proxy.
async fn limited(limit: &str) -> (Upstream, Gateway) {
    let route = format!("routes: {{ POST /a: {{ operation: A, public: true, limits: {{ own: {{ {limit} }} }} }} }}");
    start(&format!("trusted_proxies: 127.0.0.1\nplans: {{ free: {{}} }}\n{ACCOUNTS}\n{route}")).await
}

#[tokio::test]
async fn limits_stack_and_the_429_says_how_long_to_wait() {
    let plans = "plans: { free: { limits: { requests: 10/min, monthly: 10000/month } } }";
    let (upstream, gateway) = start(&format!("{plans}\n{ACCOUNTS}\nroutes: {{ GET /a: {{ operation: A, limits: {{ own: 2/min }} }}, GET /b: {{ operation: A }} }}")).await;
    let figures = |reply: &crate::support::Reply| {
        ["retry-after", "ratelimit-limit", "ratelimit-remaining", "ratelimit-reset", "ratelimit"]
            .map(|name| reply.header(name).unwrap_or("-"))
            .join(" ")
    };
    assert_eq!(
        figures(&gateway.call("GET /a").key("ann").await),
        r#"- 2 1 60 "requests";r=9;t=60, "monthly";r=9999;t=1468800, "own";r=1;t=60"#
    );
    gateway.advance(30 * SECOND);
    assert_eq!(
        figures(&gateway.call("GET /a").key("ann").await),
        r#"- 2 0 60 "requests";r=8;t=60, "monthly";r=9998;t=1468770, "own";r=0;t=60"#
    );
    let refused = gateway.call("GET /a").key("ann2").await;
    assert_eq!(
        (refused.verdict(), figures(&refused)),
        (
            "429 RATE_LIMITED".into(),
            r#"30 2 0 30 "requests";r=8;t=60, "monthly";r=9998;t=1468770, "own";r=0;t=30"#.into()
        )
    );
    assert_eq!(
        refused.header("ratelimit-policy"),
        Some(r#""requests";q=10;w=60, "monthly";q=10000;w=2678400, "own";q=2;w=60"#)
    );
    assert_eq!((&refused.json()["violated-policies"], upstream.calls()), (&json!(["own"]), 2));
    assert_eq!(gateway.call("GET /b").key("ann").await.header("ratelimit-remaining"), Some("7"));

    gateway.advance(30 * SECOND - 80_000);
    assert_eq!(gateway.call("GET /a").key("ann").await.header("retry-after"), Some("1"));
    gateway.advance(80_000);
    assert_eq!(gateway.call("GET /a").key("ann").await.status, 200);
}

#[tokio::test]
async fn retry_after_is_the_longest_wait_and_header_styles_can_be_chosen() {
    let (_upstream, gateway) = start("rate_limit_headers: x\nroutes: { GET /a: { operation: A, public: true, limits: { s: 1/s, h: 1/hour, m: 1/min } } }").await;
    gateway.call("GET /a").await;
    let refused = gateway.call("GET /a").await;
    assert_eq!(
        (refused.header("retry-after"), refused.header("x-ratelimit-limit"), refused.header("ratelimit")),
        (Some("3600"), Some("1"), None)
    );
    assert_eq!(refused.json()["violated-policies"], json!(["s", "h", "m"]));
}

#[tokio::test]
async fn one_accounts_refusals_leave_a_shared_limit_alone() {
    let limits =
        "limits: { shared: { rate: 100/min, per: all } }\nplans: { free: { limits: { own: 5/min } }, open: {} }";
    let (_upstream, gateway) =
        start(&format!("{limits}\n{ACCOUNTS}\nroutes: {{ GET /a: {{ operation: A, public: true }} }}")).await;
    let replies = join_all((0..100).map(|_| gateway.call("GET /a").key("ann").into_future())).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 5);
    assert_eq!(gateway.call("GET /a").await.header("ratelimit-remaining"), Some("94"));
}

type Vary = fn(Call) -> Call;

#[tokio::test]
async fn each_per_tells_callers_apart_as_it_should() {
    // The first call, one that shares its counter, and one that does not.
    let cases: [(&str, [Vary; 3]); 10] = [
        ("account", [|c| c.key("ann"), |c| c.key("ann2").address("192.0.2.1"), |c| c.key("bob")]),
        ("account", [|c| c, |c| c, |c| c.address("192.0.2.1")]),
        ("key", [|c| c.key("ann"), |c| c.key("ann"), |c| c.key("ann2")]),
        (
            "ip",
            [
                |c| c.address("198.51.100.7:40001"),
                |c| c.address("192.0.2.1, ::ffff:198.51.100.7").key("ann"),
                |c| c.address("198.51.100.8"),
            ],
        ),
        (
            "ip",
            [
                |c| c.address("2001:db8:0:1::1"),
                |c| c.address("[2001:DB8:0:ff::2]:80"),
                |c| c.address("2001:db8:0:100::1"),
            ],
        ),
        (
            "param.id",
            [
                |c| c.body(r#"{"id":7}"#),
                |c| c.body(r#"{"id":"\u0037"}"#).address("192.0.2.1"),
                |c| c.body(r#"{"id":8}"#),
            ],
        ),
        (
            "param.input.x",
            [
                |c| c.body(r#"{"input":{"x":{"a":1,"b":2}}}"#),
                |c| c.body(r#"{"input":{"y":0,"x":{"b":2.0,"a":1}}}"#),
                |c| c,
            ],
        ),
        (
            "header.X-Team",
            [
                |c| c.header("X-Team", "a"),
                |c| c.header("x-team", "a").address("192.0.2.1"),
                |c| c.header("X-Team", "b"),
            ],
        ),
        ("header.X-Team", [|c| c, |c| c.header("X-Team", ""), |c| c.address("192.0.2.1")]),
        ("[account, ip]", [|c| c.key("ann"), |c| c.key("ann2"), |c| c.key("ann").address("192.0.2.1")]),
    ];
    for (index, (per, calls)) in cases.into_iter().enumerate() {
        let (_upstream, gateway) = limited(&format!("rate: 1/min, per: {per}")).await;
        for (vary, status) in calls.into_iter().zip([200, 429, 200]) {
            assert_eq!(vary(gateway.call("POST /a")).await.status, status, "case {index}");
        }
    }
}

#[tokio::test]
async fn an_untrusted_peers_forwarded_address_is_ignored() {
    let (_upstream, gateway) =
        start("routes: { GET /a: { operation: A, public: true, limits: { own: 1/min } } }").await;
    assert_eq!(gateway.call("GET /a").address("192.0.2.1").await.status, 200);
    assert_eq!(gateway.call("GET /a").address("192.0.2.2").await.status, 429);
}

#[tokio::test]
async fn an_account_beats_a_network_which_beats_a_plan() {
    let yaml = "
        trusted_proxies: 127.0.0.1
        plans: { free: {}, pro: {} }
        accounts:
          small: { plan: free, keys: hashed(small) }
          large: { plan: pro, keys: hashed(large) }
          vip: { plan: pro, keys: hashed(vip), overrides: { own: { rate: 40/min, burst: 7 } } }
          boundless: { plan: pro, keys: hashed(boundless), overrides: { own: unlimited } }
        networks:
          192.0.2.0/24: { overrides: { own: 30/min } }
          192.0.2.9: { overrides: { own: 1/s } }
        routes:
          GET /a: { operation: A, limits: { own: { rate: 10/min, burst: 20, plans: { pro: 20/min } } } }";
    let (_upstream, gateway) = start(yaml).await;
    for (key, address, burst) in [
        ("small", "", Some("20")),
        ("large", "", Some("40")),
        ("large", "192.0.2.1", Some("60")),
        ("large", "192.0.2.9", Some("120")),
        ("vip", "192.0.2.1", Some("7")),
        ("boundless", "192.0.2.1", None),
    ] {
        assert_eq!(
            gateway.call("GET /a").key(key).address(address).await.header("ratelimit-limit"),
            burst,
            "{key} {address}"
        );
    }
}

#[tokio::test]
async fn counters_survive_reloads_and_upgrades() {
    let yaml = |plan: &str, routes: &str| {
        let plans = "plans: { free: { limits: { monthly: 2/month } }, pro: { limits: { monthly: 3/month } } }";
        format!(
            "{plans}\naccounts: {{ ann: {{ plan: {plan}, keys: hashed(ann) }} }}\nroutes:\n  GET /b: {{ operation: A }}\n{routes}"
        )
    };
    let (_upstream, gateway) = start(&yaml("free", "  GET /a/{id}: { operation: A, limits: { own: 1/min } }")).await;
    assert_eq!(gateway.statuses(2, |gateway| gateway.call("GET /a/1").key("ann")).await, [200, 429]);
    assert_eq!(gateway.statuses(2, |gateway| gateway.call("GET /b").key("ann")).await, [200, 429]);
    let edited =
        "  GET /new: { operation: A }\n  get /a/:input: { operation: A, status: 201, limits: { own: 1 per minute } }";
    gateway.reload(&yaml("pro", edited)).await.unwrap();
    assert_eq!(gateway.call("GET /a/1").key("ann").await.json()["violated-policies"], json!(["own"]));
    assert_eq!(gateway.statuses(2, |gateway| gateway.call("GET /new").key("ann")).await, [200, 429]);
}

#[tokio::test]
async fn bad_calls_count_against_top_level_limits_by_address_only() {
    let yaml = format!(
        "limits: {{ flood: {{ rate: 5/min, per: ip }}, some: {{ rate: 1/min, per: ip, routes: [get /b] }} }}\n\
         plans: {{ free: {{ limits: {{ own: 1/hour }} }} }}\n{ACCOUNTS}\n\
         routes: {{ GET /a: {{ operation: A }}, GET /b: {{ operation: A }}, GET /c: {{ operation: A, allow_plans: [] }} }}"
    );
    let (_upstream, gateway) = start(&yaml).await;
    for (request, key, status) in [
        ("/a?x", "ann", 400),
        ("/a", "guess", 401),
        ("/c", "ann", 403),
        ("/nowhere", "", 404),
        ("/a", "", 401),
        ("/a", "guess", 429),
        ("/a", "ann", 429),
        ("/healthz", "", 200),
    ] {
        assert_eq!(gateway.call(&format!("GET {request}")).key(key).await.status, status, "{request} {key}");
    }
    let refusal = async |key| {
        let mut reply = gateway.call("GET /a").key(key).header("X-Request-Id", "same").await;
        reply.headers.remove("date");
        (reply.headers, reply.text)
    };
    assert_eq!(refusal("ann").await, refusal("guess").await, "a guess past the limit learns nothing");
    gateway.advance(MINUTE);
    assert_eq!(gateway.call("GET /b").key("ann").await.status, 200);
    assert_eq!(gateway.call("GET /b").key("bob").await.json()["violated-policies"], json!(["some"]));
}

#[tokio::test]
async fn a_call_that_found_no_connection_is_refunded_but_a_failed_one_is_not() {
    let port = free_port();
    let setup = Setup::with_upstream(&format!("http://127.0.0.1:{port}/"), "schema: none").operations(OPERATIONS);
    let gateway =
        setup.yaml("routes: { GET /a: { operation: A, public: true, limits: { own: 1/min } } }").start().await;
    for _ in 0..3 {
        let reply = gateway.call("GET /a").await;
        assert_eq!(
            (reply.verdict().as_str(), reply.header("ratelimit-remaining")),
            ("502 UPSTREAM_UNREACHABLE", Some("1"))
        );
        assert!(!reply.text.contains(&port.to_string()));
    }
    let _upstream = Upstream::start_on(port, None, |_| Act::json("<html>")).await;
    assert_eq!(gateway.statuses(2, |gateway| gateway.call("GET /a")).await, [502, 429]);
}

#[tokio::test]
async fn a_flood_of_addresses_never_locks_out_an_account() {
    let limits = "counters: { max_keys: 1 }\ntrusted_proxies: 127.0.0.1\nlimits: { flood: { rate: 1/min, per: ip } }\nplans: { free: {} }";
    let (_upstream, gateway) =
        start(&format!("{limits}\n{ACCOUNTS}\nroutes: {{ GET /a: {{ operation: A, public: true }} }}")).await;
    let mut refusals = 0;
    for address in 0..250 {
        refusals += usize::from(gateway.call("GET /a").address(format!("192.0.2.{address}")).await.status == 429);
    }
    assert!(refusals > 0, "newcomers share counters");
    assert_eq!(gateway.call("GET /a").address("192.0.2.0").await.status, 429);
    assert_eq!(
        gateway.statuses(2, |gateway| gateway.call("GET /a").address("198.51.100.1").key("ann")).await,
        [200, 429]
    );
}

#[tokio::test]
async fn a_shadow_limit_shows_only_in_the_log() {
    let (_upstream, gateway) = limited("rate: 1/min, shadow: true").await;
    gateway.call("POST /a").await;
    let reply = gateway.call("POST /a").await;
    assert_eq!((reply.status, reply.header("ratelimit-limit")), (200, None));
    assert_eq!(gateway.access_log().matches("shadow=own").count(), 1);
}

#[tokio::test]
async fn a_leaky_bucket_queues_what_fits_in_its_wait_and_the_queue_is_bounded() {
    let (upstream, gateway) = limited("rate: 1000/s, algorithm: leaky_bucket, wait: 10ms").await;
    join_all((0..15).map(|_| gateway.call("POST /a").into_future())).await;
    assert_eq!(upstream.calls(), 11);

    let (_upstream, gateway) = start("counters: { max_queued: 0 }\nroutes: { GET /a: { operation: A, public: true, limits: { own: { rate: 1/min, wait: 1min } } } }").await;
    assert_eq!(gateway.statuses(3, |gateway| gateway.call("GET /a")).await, [200, 503, 503]);
}

#[tokio::test]
async fn calls_wait_for_a_slot_in_order() {
    let ((upstream, gateway), gate) = (limited("concurrent: 1, wait: 30s").await, Gate::default());
    upstream.will(Act::json(DATA).after(&gate));
    let mut calls = Vec::new();
    for id in 0..6 {
        calls.push(tokio::spawn(gateway.call(&format!("POST /a?id={id}")).into_future()));
        let queued = || gateway.node.gateway.queued_calls();
        eventually("it is queued", async || upstream.calls() == 1 && queued() == id).await;
    }
    gate.open();
    assert!(join_all(calls).await.iter().all(|reply| reply.as_ref().unwrap().status == 200));
    assert_eq!(
        Vec::from_iter(upstream.received().iter().map(|seen| seen.variables()["id"].clone())),
        ["0", "1", "2", "3", "4", "5"]
    );
}

#[tokio::test]
async fn a_full_concurrent_limit_refuses_when_its_wait_is_over() {
    for wait in ["0s", "5ms"] {
        let ((upstream, gateway), gate) = (limited(&format!("concurrent: 1, wait: {wait}")).await, Gate::default());
        upstream.will(Act::json(DATA).after(&gate));
        let held = tokio::spawn(gateway.call("POST /a").into_future());
        upstream.wait_for_calls(1).await;
        let refused = gateway.call("POST /a").await;
        assert_eq!(
            (refused.status, refused.header("ratelimit-policy")),
            (429, Some(r#""own";q=1;qu="concurrent-requests""#))
        );
        gate.open();
        assert_eq!((held.await.unwrap().status, gateway.call("POST /a").await.status), (200, 200));
    }
}

#[tokio::test]
async fn overload_sheds_low_routes_first_and_refunds_them() {
    let gate = Gate::default();
    let (held, upstream) = (Act::json(DATA).after(&gate), Upstream::answering("").await);
    upstream.will(held);
    let routes = ["low", "normal", "critical"]
        .map(|priority| format!("  GET /{priority}: {{ operation: A, public: true, priority: {priority} }}\n"));
    let setup = Setup::with_upstream(&upstream.url(), "schema: none, max_in_flight: 10").operations(OPERATIONS);
    let gateway = setup
        .yaml(&format!("trusted_proxies: 127.0.0.1\nlimits: {{ all: 100/min }}\nroutes:\n{}", routes.concat()))
        .start()
        .await;
    let mut calls = Vec::new();
    for (priority, ceiling) in [("low", 5), ("normal", 9), ("critical", 10)] {
        let request = format!("GET /{priority}");
        calls.extend((calls.len()..ceiling).map(|_| tokio::spawn(gateway.call(&request).into_future())));
        upstream.wait_for_calls(ceiling).await;
        for shed in join_all((0..20).map(|_| gateway.call(&request).into_future())).await {
            assert_eq!((shed.verdict().as_str(), shed.header("retry-after")), ("503 OVERLOADED", Some("1")));
        }
    }
    gate.open();
    assert!(join_all(calls).await.iter().all(|reply| reply.as_ref().unwrap().status == 200));
    assert_eq!(gateway.call("GET /low").await.header("ratelimit-remaining"), Some("89"));
}

#[tokio::test]
async fn a_call_at_one_rate_wipes_out_nothing_that_was_counted_at_another() {
    for algorithm in ["sliding_log", "token_bucket", "fixed_window", "sliding_window"] {
        let in_plans =
            |rate: &str| format!("{{ limits: {{ flood: {{ rate: {rate}, per: ip, algorithm: {algorithm} }} }} }}");
        for limits in [
            format!(
                "limits: {{ flood: {{ rate: 50/s, per: ip, algorithm: {algorithm}, plans: {{ anonymous: 2/hour }} }} }}\nplans: {{ anonymous: {{}}, free: {{}} }}"
            ),
            format!("plans: {{ anonymous: {}, free: {} }}", in_plans("2/hour"), in_plans("50/s")),
        ] {
            let (_upstream, gateway) =
                start(&format!("{limits}\n{ACCOUNTS}\nroutes: {{ GET /a: {{ operation: A, public: true }} }}")).await;
            assert_eq!(gateway.statuses(3, |gateway| gateway.call("GET /a")).await, [200, 200, 429]);
            gateway.advance(3 * SECOND);
            gateway.call("GET /nowhere").await;
            assert_eq!(gateway.call("GET /a").key("ann").await.status, 200);
            gateway.advance(3 * SECOND);
            assert_eq!(gateway.call("GET /a").await.status, 429, "{limits}");
        }
    }
}
