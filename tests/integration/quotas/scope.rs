//! Limits on the routes that match a pattern, and limits by a token's claim.

use jsonwebtoken::{EncodingKey, Header};
use querygate::clock::SECOND;
use serde_json::{Value, json};

use super::setup;
use crate::support::START;
use crate::support::process::run;

const ROUTES: &str = "
routes:
  GET /v1/a: { operation: A, public: true }
  GET /v1/b/c: { operation: A, public: true }
  GET /v1/status: { operation: A, public: true }
  POST /v1/a: { operation: A, public: true }
  GET /v2/a: { operation: A, public: true }
";

#[tokio::test]
async fn a_limit_applies_to_the_routes_that_its_patterns_match() {
    let calls = ["GET /v1/a", "GET /v1/b/c", "GET /v1/status", "POST /v1/a", "GET /v2/a"];
    for (narrowing, expected) in [
        ("routes: ['GET /v1/*'], except: [GET /v1/status]", [true, true, false, false, false]),
        ("routes: ['* /*/a']", [true, false, false, true, true]),
        ("except: ['* /v1/*']", [false, false, false, false, true]),
    ] {
        for place in ["limits: { NAMED }", "plans: { anonymous: { limits: { NAMED } } }"] {
            let limit = place.replace("NAMED", &format!("reads: {{ rate: 9/min, {narrowing} }}"));
            let (_upstream, setup) = setup(&(limit + ROUTES)).await;
            let gateway = setup.start().await;
            let document = gateway.call("GET /openapi.json").await.json();
            let mut remaining = 9;
            for (call, is_limited) in calls.into_iter().zip(expected) {
                remaining -= usize::from(is_limited);
                let reply = gateway.call(call).await;
                assert_eq!(
                    reply.header("ratelimit-remaining"),
                    is_limited.then_some(remaining.to_string().as_str()),
                    "{call}"
                );
                let (method, path) = call.split_once(' ').unwrap();
                assert_eq!(document["paths"][path][method.to_lowercase()].to_string().contains("reads"), is_limited);
            }
        }
    }
}

#[tokio::test]
async fn check_refuses_patterns_and_claims_that_can_do_nothing() {
    for (limit, cause) in [
        ("routes: ['GET /v3/*']", "limits.reads.routes: no route matches `GET /v3/*`"),
        ("except: [GET /v1/statsu]", "did you mean `GET /v1/status`"),
        ("routes: [GET /v2/a], except: ['* /v2/*']", "leaves out every route"),
        ("routes: ['GET /v*']", "a `*` is a whole segment"),
        ("per: claim.org", "claims need `auth.jwt`"),
    ] {
        let (_upstream, setup) = setup(&format!("limits: {{ reads: {{ rate: 9/min, {limit} }} }}{ROUTES}")).await;
        let checked = run(&setup, &["check"]).await;
        assert!(!checked.ok && checked.stderr.contains(cause), "{}", checked.stderr);
    }
}

#[tokio::test]
async fn callers_with_one_claim_share_a_count() {
    const SECRET: &str = "a sample secret of thirty-two bytes or more";
    let (_upstream, setup) = setup(&format!(
        "auth: {{ jwt: {{ secret: {SECRET}, default_plan: free }} }}
plans: {{ free: {{ limits: {{ tenant: {{ rate: 2/min, per: claim.org.id }} }} }} }}
routes: {{ GET /a: {{ operation: A }} }}"
    ))
    .await;
    let gateway = setup.start().await;
    for (account, org, status) in [
        ("ann", json!(42), 200),
        ("bob", json!("42"), 200),
        ("cy", json!(42), 429),
        ("cy", json!(43), 200),
        ("ann", Value::Null, 200),
        ("ann", json!(""), 200),
        ("ann", Value::Null, 429),
        ("bob", Value::Null, 200),
    ] {
        let claims = json!({ "sub": account, "org": { "id": org }, "exp": START / SECOND + 60 });
        let key = EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
        let token = jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap();
        let reply = gateway.call("GET /a").header("Authorization", format!("Bearer {token}")).await;
        assert_eq!(reply.status, status, "{account} of {org}");
    }
    assert!(gateway.call("GET /openapi.json").await.text.contains("per claim.org.id"));
}
