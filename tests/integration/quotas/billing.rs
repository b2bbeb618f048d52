//! Which calls use up a quota, and the `billed` column that counts the same calls.

use querygate::db::UsageFilter;
use serde_json::json;

use super::exchange_usage;
use crate::support::{Act, Gateway, Reply, Setup, Upstream};

const YAML: &str = "
plans: { free: { limits: { monthly: 1000/month, pace: 2000/hour } } }
accounts: { ann: { plan: free, keys: [hashed(ann)] } }
routes:
  GET /a: { operation: A, select: a }
";

/// The upstream answers as the variable `n` says.
pub async fn scripted_setup(yaml: &str) -> (Upstream, Setup) {
    let upstream = Upstream::start(|received| match received.variables()["n"].as_u64() {
        Some(404) => Act::json(json!({ "data": { "a": null } })),
        Some(502) => Act::json(json!({ "errors": [{ "message": "broken" }] })),
        _ => Act::json(json!({ "data": { "a": 1, "b": 1 } })),
    })
    .await;
    let operations = "query A($n: Int) { a(n: $n) } mutation B { b }";
    let setup = Setup::new(&upstream).operations(operations).yaml(yaml);
    (upstream, setup)
}

pub async fn call_that_ends_in(gateway: &Gateway, status: u16) -> Reply {
    let reply = match status {
        304 => gateway.call("GET /a").header("If-None-Match", "*"),
        400 => gateway.call("GET /a?n=many"),
        _ => gateway.call(&format!("GET /a?n={status}")),
    };
    let reply = reply.key("ann").await;
    assert_eq!(reply.status, status);
    reply
}

async fn billed(Gateway { node, .. }: &Gateway) -> u64 {
    let usage = node.storage.db().unwrap().usage(&UsageFilter::default(), None, 1000).await.unwrap();
    usage.items.iter().map(|row| row.counts.billed.unwrap()).sum()
}

#[tokio::test]
async fn a_304_or_a_5xx_uses_no_quota_but_counts_against_shorter_limits() {
    let (_upstream, setup) = scripted_setup(YAML).await;
    let gateway = setup.start().await;
    for (status, remaining) in
        [(200, Some("999")), (304, Some("999")), (400, None), (404, Some("998")), (502, Some("998"))]
    {
        assert_eq!(call_that_ends_in(&gateway, status).await.header("ratelimit-remaining"), remaining, "{status}");
    }
    gateway.reload(&YAML.replace("2000/hour", "5/hour")).await.unwrap();
    assert_eq!(gateway.statuses(2, |gateway| gateway.call("GET /a").key("ann")).await, [200, 429]);
    exchange_usage(std::slice::from_ref(&gateway)).await;
    assert_eq!(billed(&gateway).await, 3);
}
