use querygate::clock::SECOND;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::{OPERATIONS, SQLITE, keyed, order, start};
use crate::support::{Act, Call, Gate, Gateway, Setup, Upstream, eventually};

pub async fn a_repeat_gets_the_first_reply_from_any_node_and_after_a_restart(database: &str) {
    let (upstream, gateway) = start(database).await;
    let first = keyed(&gateway, "/orders", "k").key("ann").body(r#"{"n":1,"note":"a"}"#).await;
    assert_eq!((first.status, first.header("idempotent-replayed")), (201, None));

    let other_node = gateway.setup.clone().start().await;
    let restarted = gateway.stop().await.start().await;
    for node in [&other_node, &restarted] {
        let repeat = keyed(node, "/orders", "\"k\"").key("ann-too").body(r#"{ "note": "a", "n": 1 }"#);
        let repeat = repeat.header("Origin", "https://app.example.com").await;
        assert_eq!((repeat.status, &repeat.text), (201, &first.text));
        assert_eq!(
            [repeat.header("location"), repeat.header("idempotent-replayed")],
            [Some("/orders/1"), Some("true")]
        );
        assert_eq!(repeat.header("cache-control"), Some("no-store"));
        assert!(repeat.header("access-control-expose-headers").unwrap().to_lowercase().contains("idempotent-replayed"));
    }
    assert_eq!(upstream.calls(), 1);
}

pub async fn a_repeat_in_flight_is_told_to_wait_and_the_first_caller_may_hang_up(database: &str) {
    let (upstream, gateway) = start(database).await;
    let gate = Gate::default();
    upstream.will(order(7).after(&gate));
    let mut first = TcpStream::connect(gateway.address).await.unwrap();
    let head = "POST /limited HTTP/1.1\r\nHost: a\r\nX-API-Key: ann\r\nIdempotency-Key: k\r\nContent-Length: 0\r\n\r\n";
    first.write_all(head.as_bytes()).await.unwrap();
    upstream.wait_for_calls(1).await;
    socket2::SockRef::from(&first).set_linger(Some(std::time::Duration::ZERO)).unwrap();
    drop(first);

    let repeat = async || keyed(&gateway, "/limited", "k").key("ann").await;
    let early = repeat().await;
    assert_eq!((early.verdict().as_str(), early.header("retry-after")), ("409 IDEMPOTENCY_KEY_IN_USE", Some("1")));
    assert!(early.header("link").unwrap().contains("describedby"));
    gate.open();
    eventually("the first call has ended", async || gateway.access_log().lines().count() == 2).await;
    assert_eq!(repeat().await.json(), json!({ "order": { "id": 7 } }));
    assert_eq!(upstream.calls(), 1);
}

#[tokio::test]
async fn an_error_is_replayed_too() {
    let (upstream, gateway) = start(SQLITE).await;
    upstream.will(Act::json(json!({ "errors": [{ "message": "taken", "extensions": { "code": "CONFLICT" } }] })));
    let first = keyed(&gateway, "/orders", "k").await;
    let repeat = keyed(&gateway, "/orders", "k").await;
    assert_eq!((first.verdict(), &first.text), ("409 CONFLICT".into(), &repeat.text));
    assert_eq!(repeat.header("content-type"), Some("application/problem+json"));
    assert_eq!((repeat.status, repeat.header("idempotent-replayed"), upstream.calls()), (409, Some("true"), 1));
}

const RUNS: &str = "runs";
const REPLAYED: &str = "replayed";
const REUSED: &str = "422 IDEMPOTENCY_KEY_REUSED";

async fn result_of(upstream: &Upstream, call: Call) -> String {
    let calls_before = upstream.calls();
    let reply = call.await;
    match (upstream.calls() > calls_before, reply.header("idempotent-replayed")) {
        (true, _) => RUNS.to_owned(),
        (false, Some(_)) => REPLAYED.to_owned(),
        (false, None) => reply.verdict(),
    }
}

#[tokio::test]
async fn users_who_share_an_account_or_an_address_never_get_each_others_replies() {
    const SECRET: &str = "a-secret-that-is-at-least-32-bytes-long";
    let upstream = Upstream::start(|_| order(1)).await;
    let settings = "schema: none, forward_headers: [Authorization, Shop-Session, X-Correlation-Id], headers: { \
        X-Team: { from: claim.team, default: none }, \
        X-Signed: { jwt: { secret: '${SECRET}', skip_anonymous: true, claims: { role: { from: claim.role, default: none } } } } }";
    let yaml = "auth: { jwt: { secret: '${SECRET}', account_claim: org } }
routes: { POST /orders: { operation: Order, public: true, idempotency: true, params: { note: { from: claim.shop, default: none } } } }";
    let setup = Setup::with_upstream(&upstream.url(), settings).variable("SECRET", SECRET);
    let gateway = setup.operations(OPERATIONS).yaml(yaml).start().await;
    let signing_key = jsonwebtoken::EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
    for (mut claims, expected) in [
        (json!({ "sub": "alice" }), RUNS),
        (json!({ "sub": "alice", "jti": "refreshed" }), REPLAYED),
        (json!({ "sub": "bob" }), RUNS),
        (json!({ "sub": "alice", "shop": "other" }), REUSED),
        (json!({ "sub": "alice", "team": "other" }), REUSED),
        (json!({ "sub": "alice", "role": "other" }), REUSED),
        (json!({ "uid": 1 }), RUNS),
        (json!({ "uid": 1 }), REPLAYED),
        (json!({ "uid": 2 }), REUSED),
    ] {
        claims["org"] = "acme".into();
        claims["exp"] = 4_000_000_000_u64.into();
        let token = jsonwebtoken::encode(&jsonwebtoken::Header::default(), &claims, &signing_key).unwrap();
        let call = keyed(&gateway, "/orders", "k").header("Authorization", format!("Bearer {token}"));
        assert_eq!(result_of(&upstream, call).await, expected, "{claims}");
    }
    for (attempt, (session, expected)) in
        [("alice", RUNS), ("alice", REPLAYED), ("bob", REUSED)].into_iter().enumerate()
    {
        let call = keyed(&gateway, "/orders", "k").header("Shop-Session", session);
        assert_eq!(result_of(&upstream, call.header("X-Correlation-Id", attempt.to_string())).await, expected);
    }
}

#[tokio::test]
async fn a_key_belongs_to_one_caller_one_route_and_one_payload() {
    type Change = fn(Call) -> Call;
    let cases: [(&str, Change, &str); 20] = [
        ("/orders?n=1&note=a", |call| call.key("ann"), RUNS),
        ("/orders?note=%61&n=1", |call| call.key("ann").address("192.0.2.9").header("Accept-Language", "de"), REPLAYED),
        ("/orders?n=1&note=a", |call| call.key("ann").header("Cookie", "session=end-user"), REUSED),
        ("/orders?n=2&note=a", |call| call.key("ann"), REUSED),
        ("/orders?n=1&note=a", |call| call.key("ann").header("Authorization", "Bearer end-user"), REUSED),
        ("/orders?n=1&note=a", |call| call.key("bob"), RUNS),
        ("/strict", |call| call.key("ann").body(r#"{"n":1}"#), RUNS),
        ("/strict", |call| call.key("ann").body(r#"{"n":2}"#), REUSED),
        ("/noted", |call| call.key("ann").header("X-Note", "a"), RUNS),
        ("/noted", |call| call.key("ann").header("X-Note", "a"), REPLAYED),
        ("/noted", |call| call.key("ann").header("X-Note", "b"), REUSED),
        ("/orders", |call| call.address("192.0.2.1").header("Cookie", "session=1"), RUNS),
        ("/orders", |call| call.address("192.0.2.1").header("Cookie", "session=1"), REPLAYED),
        ("/orders", |call| call.address("192.0.2.1").header("Cookie", "session=2"), REUSED),
        ("/orders", |call| call.address("192.0.2.2").header("Cookie", "session=2"), RUNS),
        ("/orders", |call| call.address("192.0.2.1").header("Authorization", "Bearer one"), RUNS),
        ("/orders", |call| call.address("192.0.2.2").header("Authorization", "Bearer one"), REPLAYED),
        ("/orders", |call| call.address("192.0.2.1").header("Authorization", "Bearer two"), RUNS),
        ("/plain", |call| call.key("ann"), RUNS),
        ("/plain", |call| call.key("ann"), RUNS),
    ];
    let (upstream, gateway) = start(SQLITE).await;
    for (index, (target, change, expected)) in cases.into_iter().enumerate() {
        let found = result_of(&upstream, change(keyed(&gateway, target, "k"))).await;
        assert_eq!(found, expected, "case {index}");
    }
}

async fn refused_by(gateway: &Gateway, key: &str) -> String {
    keyed(gateway, "/limited", key).key("ann").await.json()["violated-policies"].to_string()
}

#[tokio::test]
async fn a_repeat_uses_no_quota_and_needs_none_but_short_rates_count_it() {
    let (upstream, gateway) = start(SQLITE).await;
    for key in ["a", "a", "a", "b", "b", "a"] {
        assert_eq!(keyed(&gateway, "/limited", key).key("ann").await.status, 200, "{key}");
    }
    assert_eq!(refused_by(&gateway, "c").await, r#"["quota"]"#);
    assert_eq!(gateway.statuses(3, |gateway| keyed(gateway, "/limited", "a").key("ann")).await, [200; 3]);
    assert_eq!(refused_by(&gateway, "a").await, r#"["minute"]"#);
    assert_eq!(upstream.calls(), 2);

    // What is saved of the quota leaves the repeats out too.
    for _ in 0..3 {
        keyed(&gateway, "/limited", "a").key("bob").await;
    }
    gateway.advance(60 * SECOND);
    let gateway = gateway.stop().await.start().await;
    assert_eq!(keyed(&gateway, "/limited", "b").key("bob").await.status, 200);
    assert_eq!(keyed(&gateway, "/limited", "c").key("bob").await.status, 429);
}
