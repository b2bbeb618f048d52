use serde_json::json;

use super::{YAML, issue, start};
use crate::admin::SQLITE;
use crate::support::process::run;

pub async fn a_key_with_scopes_reaches_only_what_they_allow(database: &str) {
    let (upstream, gateway, admin) = start(database).await;
    let mut keys = vec![(admin.sign_up("acme", "pro").await, "yyyyy"), ("reader".into(), "yy-y-")];
    for (scopes, expected) in [
        (json!(["read"]), "yy-y-"),
        (json!(["write"]), "--y-y"),
        (json!(["orders"]), "-yy--"),
        (json!(["billing", "write"]), "-yy-y"),
    ] {
        keys.push((issue(&admin, "acme", json!({ "scopes": scopes })).await.key, expected));
    }
    let calls = [
        ("GET /a", ""),
        ("GET /orders", ""),
        ("POST /orders", ""),
        ("POST /graphql", r#"{"query":"{ orders }"}"#),
        ("POST /graphql", r#"{"query":"query A { a } mutation B { order }","operationName":"B"}"#),
    ];
    for (key, expected) in keys {
        for ((request, body), letter) in calls.into_iter().zip(expected.chars()) {
            let sent_before = upstream.calls();
            let verdict = gateway.call(request).key(&key).body(body).await.verdict();
            let wanted = if letter == 'y' { ("200", 1) } else { ("403 INSUFFICIENT_SCOPE", 0) };
            assert_eq!((verdict.as_str(), upstream.calls() - sent_before), wanted, "{expected}: {request} {body}");
        }
    }
    assert_eq!(gateway.call("POST /orders").key("reader").await.json()["scopes"], json!(["orders", "write"]));
}

#[tokio::test]
async fn scopes_that_would_mislead_are_refused() {
    let (_upstream, gateway, admin) = start(SQLITE).await;
    admin.sign_up("acme", "pro").await;
    for (settings, reason) in [
        (json!({ "scopes": ["order"] }), "did you mean `orders`"),
        (json!({ "scopes": [] }), "at least one scope"),
        (json!({ "name": "a\nb" }), "control characters"),
    ] {
        let refusal = admin.call("POST /accounts/acme/keys").body(settings).await;
        assert!(refusal.status == 400 && refusal.text.contains(reason), "{}", refusal.text);
    }
    for (old, new, reason) in [
        ("scopes: read", "scopes: raed", "did you mean `read`"),
        ("scopes: read", "scopes: ~", "this is empty"),
        ("scopes: read", "scopes: []", "at least one scope"),
        ("hashed(filed)", "hashed(reader)", "different scopes"),
        ("scopes: orders", "scopes: orders billing", "write several as a list"),
    ] {
        let refusal = gateway.reload(&YAML.replace(old, new)).await.unwrap_err().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[tokio::test]
async fn check_and_the_api_reference_name_a_routes_scopes() {
    let (_upstream, gateway, _admin) = start(SQLITE).await;
    let checked = run(&gateway.setup, &["check"]).await.stdout;
    assert!(checked.contains("a key with scopes needs orders or billing or read"), "{checked}");
    let document = gateway.call("GET /openapi.json").await.json();
    assert!(document["paths"]["/orders"]["post"]["description"].as_str().unwrap().contains("`orders`, `write`"));
}
