//! Which calls use up a quota, and the `billed` column that counts the same calls.

use fastrand::Rng;
use querygate::clock::{DAY, HOUR};
use querygate::db::UsageFilter;
use querygate::limit::Period;
use serde_json::json;

use super::exchange_usage;
use crate::support::redis::Redis;
use crate::support::{Act, Gateway, Reply, Setup, Upstream};

const YAML: &str = "
plans: { free: { limits: { monthly: 1000/month, pace: 2000/hour } } }
accounts: { ann: { plan: free, keys: [hashed(ann)] } }
routes:
  GET /a: { operation: A, select: a }
  POST /b: { operation: B, select: b, idempotency: true }
";

/// The upstream answers as the variable `n` says.
async fn setup(counters: &str) -> (Upstream, Setup) {
    let upstream = Upstream::start(|received| match received.variables()["n"].as_u64() {
        Some(404) => Act::json(json!({ "data": { "a": null } })),
        Some(502) => Act::json(json!({ "errors": [{ "message": "broken" }] })),
        _ => Act::json(json!({ "data": { "a": 1, "b": 1 } })),
    })
    .await;
    let operations = "query A($n: Int) { a(n: $n) } mutation B { b }";
    let setup = Setup::new(&upstream).operations(operations).yaml(&format!("{YAML}{counters}"));
    (upstream, setup)
}

async fn call_that_ends_in(gateway: &Gateway, status: u16) -> Reply {
    let reply = match status {
        304 => gateway.call("GET /a").header("If-None-Match", "*"),
        400 => gateway.call("GET /a?n=many"),
        _ => gateway.call(&format!("GET /a?n={status}")),
    };
    let reply = reply.key("ann").await;
    assert_eq!(reply.status, status);
    reply
}

async fn billed(Gateway { node, .. }: &Gateway, from: u64) -> u64 {
    let filter = UsageFilter { from: Some(from), ..UsageFilter::default() };
    let usage = node.storage.db().unwrap().usage(&filter, None, 1000).await.unwrap();
    usage.items.iter().map(|row| row.counts.billed.unwrap()).sum()
}

#[tokio::test]
async fn a_304_or_a_5xx_uses_no_quota_but_counts_against_shorter_limits() {
    let (_upstream, setup) = setup("").await;
    let gateway = setup.start().await;
    for (status, remaining) in
        [(200, Some("999")), (304, Some("999")), (400, None), (404, Some("998")), (502, Some("998"))]
    {
        assert_eq!(call_that_ends_in(&gateway, status).await.header("ratelimit-remaining"), remaining, "{status}");
    }
    gateway.reload(&YAML.replace("2000/hour", "5/hour")).await.unwrap();
    assert_eq!(gateway.statuses(2, |gateway| gateway.call("GET /a").key("ann")).await, [200, 429]);
    exchange_usage(std::slice::from_ref(&gateway)).await;
    assert_eq!(billed(&gateway, 0).await, 3);
}

async fn billed_and_the_quota_agree_with_a_ledger(counters: &str) {
    let random = &mut Rng::with_seed(1);
    let (_upstream, setup) = setup(counters).await;
    let clock = setup.clock.clone();
    let mut gateways = vec![setup.clone().start().await, setup.start().await];
    let mut times_billed = Vec::new();
    for round in 0..30 {
        for _ in 0..8 {
            let gateway = &gateways[random.usize(..2)];
            let is_billed = match random.choice([200, 304, 400, 404, 502, 0, 0]).unwrap() {
                0 => {
                    let key = format!("key-{round}-{}", random.u8(..2));
                    let reply = gateway.call("POST /b").key("ann").header("Idempotency-Key", key).await;
                    reply.header("idempotent-replayed").is_none()
                }
                status => matches!(call_that_ends_in(gateway, status).await.status, 200 | 404),
            };
            times_billed.extend(is_billed.then(|| clock.now()));
        }
        if random.u8(..5) == 0 {
            let setup = gateways.remove(0).stop().await;
            gateways.push(setup.start().await);
        }
        exchange_usage(&gateways).await;
        let (month, _) = Period::Months(1).window(clock.now());
        let expected = times_billed.iter().filter(|at| **at >= month).count() as u64;
        assert_eq!(billed(&gateways[0], month).await, expected, "round {round}");
        for gateway in &gateways {
            let reply = call_that_ends_in(gateway, 304).await;
            assert_eq!(reply.header("ratelimit-remaining").unwrap(), (1000 - expected).to_string(), "round {round}");
        }
        clock.advance(random.choice([HOUR, DAY, 9 * DAY]).unwrap());
    }
}

#[tokio::test]
async fn billed_and_the_quota_agree_in_memory() {
    billed_and_the_quota_agree_with_a_ledger("").await;
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn billed_and_the_quota_agree_on_redis() {
    let redis = Redis::start().await;
    billed_and_the_quota_agree_with_a_ledger(&format!("counters: {{ redis: '{}', timeout: 30s }}", redis.url())).await;
}
