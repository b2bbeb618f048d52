//! The reply cache.

use futures_util::future::join_all;
use querygate::clock::SECOND;

use crate::support::{Act, Call, Gate, Gateway, Reply, Setup, Upstream, eventually};

const DATA: &str = r#"{"data":{"a":1}}"#;
const OPERATIONS: &str = "query A($id: ID) { a } mutation Save { a }";
const YAML: &str = "
trusted_proxies: 127.0.0.1
max_cache: 100KiB
accounts: { ann: { keys: [hashed(ann), hashed(ann2)] }, bob: { keys: hashed(bob) } }
routes:
  GET /own: { operation: A, public: true, partial: allow, cache: { ttl: 30s } }
  GET /shared: { operation: A, public: true, cache: { ttl: 30s, shared: true } }
  GET /hasty: { operation: A, public: true, select: a, timeout: 1s, cache: { ttl: 30s } }
  GET /item: { operation: A, public: true, select: a, cache: { ttl: 30s } }
  POST /save: { operation: Save, public: true }
  GET /limited: { operation: A, public: true, cache: { ttl: 30s }, limits: { own: 2/min } }
";

async fn start() -> (Upstream, Gateway) {
    let upstream = Upstream::answering(DATA).await;
    let gateway = Setup::new(&upstream).operations(OPERATIONS).yaml(YAML).start().await;
    (upstream, gateway)
}

async fn is_hit(call: Call) -> bool {
    call.await.header("x-cache") == Some("hit")
}

#[tokio::test]
async fn an_entry_belongs_to_one_caller_with_their_credentials() {
    let (upstream, gateway) = start().await;
    let own = || gateway.call("GET /own");
    let distinct = || {
        let ann = || own().key("ann");
        [
            own(),
            own().address("192.0.2.1"),
            ann(),
            own().key("bob"),
            ann().header("Cookie", "a"),
            ann().header("Cookie", "b"),
            ann().header("Authorization", "a"),
            gateway.call("GET /own?id=1"),
        ]
    };
    for expected in [false, true] {
        for (index, call) in distinct().into_iter().enumerate() {
            assert_eq!(is_hit(call).await, expected, "call {index}");
        }
    }
    assert!(is_hit(own().key("ann2").address("192.0.2.7")).await);
    assert_eq!(upstream.calls(), 8);
}

#[tokio::test]
async fn a_shared_entry_is_fetched_for_nobody() {
    let (upstream, gateway) = start().await;
    gateway.call("GET /shared").key("ann").header("Cookie", "a").header("Authorization", "b").await;
    for name in ["cookie", "authorization", "x-querygate-account", "x-forwarded-for"] {
        assert_eq!(upstream.last().header(name), None);
    }
    assert!(is_hit(gateway.call("GET /shared").key("bob")).await);
}

#[tokio::test]
async fn entries_expire_and_revalidate_and_hits_are_limited() {
    let (upstream, gateway) = start().await;
    let tag = gateway.call("GET /own").await.header("etag").unwrap().to_owned();
    let revalidate = || gateway.call("GET /own").header("If-None-Match", format!("\"other\", W/{tag}"));
    upstream.will(Act::json(r#"{"data":{"a":2}}"#));
    gateway.advance(30 * SECOND - 1);
    let same = revalidate().await;
    assert_eq!((same.status, same.header("etag"), same.text.as_str()), (304, Some(&*tag), ""));
    gateway.advance(1);
    assert_eq!(revalidate().await.text, r#"{"a":2}"#);
    assert_eq!(gateway.statuses(3, |gateway| gateway.call("GET /limited")).await, [200, 200, 429]);
}

#[tokio::test]
async fn a_reload_keeps_the_entries_of_routes_that_did_not_change() {
    let (_upstream, gateway) = start().await;
    let hits = async || [is_hit(gateway.call("GET /own")).await, is_hit(gateway.call("GET /shared")).await];
    assert_eq!(hits().await, [false, false]);
    gateway.reload(&format!("{YAML}  GET /new: {{ operation: A }}")).await.unwrap();
    assert_eq!(hits().await, [true, true]);
    let edited = YAML.replace("partial: allow", "select: a");
    gateway.reload(&edited).await.unwrap();
    assert_eq!(hits().await, [false, true]);
    gateway.setup.clone().operations(&OPERATIONS.replace("ID) { a }", "ID) { a b }"));
    gateway.reload(&edited).await.unwrap();
    assert_eq!(hits().await, [false, false]);
    let mut setup = gateway.setup.clone();
    setup.preamble = setup.preamble.replace("schema: none", "schema: none, headers: { X-Role: other }");
    setup.yaml(&edited);
    gateway.node.reload().await.unwrap();
    assert_eq!(hits().await, [false, false]);
}

#[tokio::test]
async fn a_caller_reads_what_it_wrote() {
    let (_upstream, gateway) = start().await;
    let hits =
        async || [is_hit(gateway.call("GET /own").key("ann")).await, is_hit(gateway.call("GET /own").key("bob")).await];
    assert_eq!([hits().await, hits().await], [[false, false], [true, true]]);
    gateway.call("POST /save").key("ann2").await;
    assert_eq!([hits().await, hits().await], [[false, true], [true, true]]);
}

/// Makes `count` identical calls, and lets the upstream answer the first only when all the others wait for it.
async fn call_at_once(upstream: &Upstream, gateway: &Gateway, request: &str, count: usize, act: Act) -> Vec<Reply> {
    let gate = Gate::default();
    upstream.will(act.after(&gate));
    let calls: Vec<_> = (0..count).map(|_| tokio::spawn(gateway.call(request).into_future())).collect();
    eventually("the others wait", async || gateway.node.gateway.calls_waiting_for_cache() == count - 1).await;
    gate.open();
    join_all(calls).await.into_iter().map(Result::unwrap).collect()
}

#[tokio::test]
async fn errors_and_cookies_are_never_cached_or_shared_with_waiting_calls() {
    let (upstream, gateway) = start().await;
    for act in [
        Act::json(r#"{"data":{"a":1},"errors":[{"message":"partly"}]}"#),
        Act::json(r#"{"errors":[{"message":"no"}]}"#),
        Act::Reply(200, "Set-Cookie: s=1\r\n".into(), DATA.into()),
    ] {
        let before = upstream.calls();
        call_at_once(&upstream, &gateway, "GET /own", 5, act).await;
        assert_eq!(upstream.calls() - before, 5);
    }
}

#[tokio::test]
async fn identical_misses_make_one_upstream_call() {
    let (upstream, gateway) = start().await;
    let replies = call_at_once(&upstream, &gateway, "GET /shared", 30, Act::json(DATA)).await;
    assert!(replies.iter().all(|reply| reply.text == r#"{"a":1}"#));
    assert_eq!(upstream.calls(), 1);
}

#[tokio::test]
async fn waiting_calls_share_a_not_found_which_is_not_stored() {
    let (upstream, gateway) = start().await;
    let by_code = r#"{"errors":[{"message":"no","extensions":{"code":"NOT_FOUND"}}]}"#;
    for (round, reply) in [r#"{"data":{"a":null}}"#, by_code].into_iter().enumerate() {
        let replies = call_at_once(&upstream, &gateway, "GET /item", 6, Act::json(reply)).await;
        assert_eq!(replies.iter().map(|reply| reply.status).collect::<Vec<_>>(), [404; 6]);
        assert_eq!(upstream.calls(), round + 1);
    }
}

#[tokio::test]
async fn when_the_first_call_fails_one_waiting_call_takes_over() {
    let (upstream, gateway) = start().await;
    let gate = Gate::default();
    upstream.will(Act::CloseAfter("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n".into()).after(&gate));
    let calls: Vec<_> = (0..6).map(|_| tokio::spawn(gateway.call("GET /item").into_future())).collect();
    upstream.wait_for_calls(1).await;
    eventually("the others wait", async || gateway.node.gateway.calls_waiting_for_cache() == 5).await;
    upstream.will(Act::json(DATA));
    gate.open();
    let mut statuses: Vec<_> = join_all(calls).await.into_iter().map(|reply| reply.unwrap().status).collect();
    statuses.sort_unstable();
    assert_eq!((statuses, upstream.calls()), (vec![200, 200, 200, 200, 200, 502], 2));
}

#[tokio::test]
async fn a_timeout_causes_no_stampede_and_no_false_outage() {
    let (upstream, gateway) = start().await;
    let replies = call_at_once(&upstream, &gateway, "GET /hasty", 6, Act::HangAfter(String::new())).await;
    assert!(replies.iter().all(|reply| reply.verdict() == "504 UPSTREAM_TIMEOUT"));
    assert!(upstream.calls() <= 2);
    assert_eq!(gateway.node.gateway.snapshot().backends[0].upstream.load.replicas_up(), 1);
}

#[tokio::test]
async fn the_cache_holds_no_more_than_its_size() {
    let (upstream, gateway) = start().await;
    upstream.will(Act::json(format!(r#"{{"data":{{"a":"{}"}}}}"#, "x".repeat(10_000))));
    for _ in 0..2 {
        for id in 0..40 {
            gateway.call(&format!("GET /own?id={id}")).await;
        }
    }
    assert!(upstream.calls() >= 70);
}
