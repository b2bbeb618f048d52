//! The reply cache.

use futures_util::future::join_all;
use querygate::clock::SECOND;

use crate::support::{Act, Call, Gate, Gateway, Setup, Upstream};

const DATA: &str = r#"{"data":{"a":1}}"#;
const YAML: &str = "
trusted_proxies: 127.0.0.1
max_cache: 100KiB
accounts: { ann: { keys: [hashed(ann), hashed(ann2)] }, bob: { keys: hashed(bob) } }
routes:
  GET /own: { operation: A, public: true, partial: allow, cache: { ttl: 30s } }
  GET /shared: { operation: A, public: true, cache: { ttl: 30s, shared: true } }
  GET /limited: { operation: A, public: true, cache: { ttl: 30s }, limits: { own: 2/min } }
";

async fn start() -> (Upstream, Gateway) {
    let upstream = Upstream::answering(DATA).await;
    let gateway = Setup::new(&upstream).operations("query A($id: ID) { a }").yaml(YAML).start().await;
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
    gateway.reload(YAML).await.unwrap();
    assert!(!is_hit(gateway.call("GET /own")).await);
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
        upstream.will(act);
        join_all((0..5).map(|_| gateway.call("GET /own").into_future())).await;
        assert_eq!(upstream.calls() - before, 5);
    }
}

#[tokio::test]
async fn identical_misses_make_one_upstream_call() {
    let ((upstream, gateway), gate) = (start().await, Gate::default());
    upstream.will(Act::json(DATA).after(&gate));
    let calls: Vec<_> = (0..30).map(|_| tokio::spawn(gateway.call("GET /shared").into_future())).collect();
    upstream.wait_for_calls(1).await;
    gateway.call("GET /healthz").await;
    gate.open();
    assert!(join_all(calls).await.iter().all(|reply| reply.as_ref().unwrap().text == r#"{"a":1}"#));
    assert_eq!(upstream.calls(), 1);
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
