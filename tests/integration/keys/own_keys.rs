use futures_util::future::join_all;
use querygate::clock::DAY;
use serde_json::{Value, json};

use super::{Issued, YAML, issue, start};
use crate::admin::{SQLITE, another_node, column};
use crate::support::{Gateway, Reply};

async fn create(gateway: &Gateway, key: &str, settings: Value) -> Reply {
    gateway.call("POST /account/keys").key(key).body(settings).await
}

pub async fn a_caller_rotates_its_key(database: &str) {
    let (_upstream, gateway, admin) = start(database).await;
    admin.call("POST /accounts").body(json!({ "name": "acme", "plan": "pro" })).await;
    let old = issue(&admin, "acme", json!({})).await;
    gateway.advance(1);
    let reply = create(&gateway, &old.key, json!({ "name": "new" })).await;
    assert_eq!((reply.status, reply.header("cache-control")), (201, Some("no-store")));
    let new = Issued::from(reply.json());
    let listed = gateway.call("GET /account/keys").key(&new.key).await;
    assert_eq!(column(&listed.json(), "name"), json!([null, "new"]));
    assert!(!listed.text.contains(&new.key));

    assert_eq!(gateway.call(&format!("DELETE /account/keys/{}", old.id)).key(&new.key).await.status, 204);
    assert_eq!(gateway.call("GET /a").key(&old.key).await.status, 401);
    assert_eq!(gateway.call("GET /a").key(&new.key).await.status, 200);
    assert_eq!(admin.column("GET /audit?limit=2", "action").await, json!(["key.revoke", "key.create"]));
    let actors = json!([format!("key {}", new.id), format!("key {}", old.id)]);
    assert_eq!(admin.column("GET /audit?limit=2", "actor").await, actors);
}

pub async fn no_call_reaches_another_account(database: &str) {
    let (_upstream, gateway, admin) = start(database).await;
    let own = admin.sign_up("acme", "pro").await;
    admin.call("POST /accounts").body(json!({ "name": "rival", "plan": "pro" })).await;
    let rival = issue(&admin, "rival", json!({})).await;
    for request in ["GET /a", "GET /orders"] {
        gateway.call(request).key(&rival.key).await;
    }
    let rivals_cursor = admin.call("GET /accounts/rival/usage?limit=1").await.json()["next"].take();
    let audit = admin.call("GET /audit").await.text;

    for (request, body, verdict) in [
        (format!("DELETE /account/keys/{}", rival.id), "", "404 NOT_FOUND"),
        (format!("DELETE /account/keys/{}?account=rival", rival.id), "", "400 UNKNOWN_PARAMETER"),
        ("POST /account/keys".into(), r#"{"account":"rival"}"#, "400 UNKNOWN_PARAMETER"),
        ("GET /account/usage?account=rival".into(), "", "400 UNKNOWN_PARAMETER"),
        (format!("GET /account/usage?cursor={}", rivals_cursor.as_str().unwrap()), "", "200"),
        ("GET /account/usage".into(), "", "200"),
        ("GET /account/usage?by=period".into(), "", "200"),
        ("GET /account/keys".into(), "", "200"),
        ("GET /account".into(), "", "200"),
    ] {
        let reply = gateway.call(&request).key(&own).header("X-Querygate-Account", "rival").body(body).await;
        assert_eq!(reply.verdict(), verdict, "{request}");
        assert!(!reply.text.contains("rival") && !reply.text.contains(&rival.id), "{request}: {}", reply.text);
    }
    assert_eq!(admin.call("GET /audit").await.text, audit);
    assert_eq!(gateway.call("GET /a").key(&rival.key).await.status, 200);
}

pub async fn no_call_gains_a_scope_or_a_lifetime(database: &str) {
    let (_upstream, gateway, admin) = start(database).await;
    admin.call("POST /accounts").body(json!({ "name": "acme", "plan": "pro" })).await;
    let scoped = issue(&admin, "acme", json!({ "scopes": ["read", "write"] })).await;
    let brief = issue(&admin, "acme", json!({ "expires_at": "2030-01-16" })).await;
    for request in ["GET /account/keys", "POST /account/keys", &format!("DELETE /account/keys/{}", brief.id)] {
        assert_eq!(gateway.call(request).key(&scoped.key).await.verdict(), "403 INSUFFICIENT_SCOPE", "{request}");
    }
    assert_eq!(create(&gateway, "filed", json!({})).await.verdict(), "409 READ_ONLY");

    for expiry in ["2days", "2030-01-16T00:00:01Z"] {
        let refusal = create(&gateway, &brief.key, json!({ "expires_at": expiry })).await;
        assert!(refusal.status == 400 && refusal.text.contains("your own key expires"), "{}", refusal.text);
    }
    let child = create(&gateway, &brief.key, json!({ "expires_at": null })).await.json();
    assert_eq!(child["expires_at"], "2030-01-16T00:00:00Z");
    gateway.advance(DAY);
    assert_eq!(create(&gateway, &Issued::from(child).key, json!({})).await.verdict(), "401 UNAUTHENTICATED");
}

pub async fn keys_made_at_once_on_two_nodes_stay_within_the_bound(database: &str) {
    let (_upstream, first, admin) = start(database).await;
    admin.call("POST /accounts").body(json!({ "name": "acme", "plan": "pro" })).await;
    let maker = issue(&admin, "acme", json!({})).await;
    let second = another_node(&first.setup).start().await;
    let replies =
        join_all([&first, &second].repeat(4).into_iter().map(|node| create(node, &maker.key, json!({})))).await;
    let mut verdicts = Vec::from_iter(replies.iter().map(Reply::verdict));
    verdicts.sort();
    assert_eq!(verdicts, [vec!["201"; 2], vec!["409 TOO_MANY_KEYS"; 6]].concat());

    // The second node may not have heard of the revocation yet, but the database has.
    admin.call(&format!("DELETE /accounts/acme/keys/{}", maker.id)).await;
    assert_eq!(create(&second, &maker.key, json!({})).await.verdict(), "401 UNAUTHENTICATED");
}

#[tokio::test]
async fn a_token_sees_its_account_but_cannot_make_a_key() {
    const SECRET: &str = "a-secret-that-is-at-least-32-bytes-long";
    let (_upstream, gateway, _admin) = start(SQLITE).await;
    gateway.reload(&format!("{YAML}auth: {{ jwt: {{ secret: {SECRET}, default_plan: free }} }}")).await.unwrap();
    let claims = json!({ "sub": "ann", "exp": 4_000_000_000_u64 });
    let key = jsonwebtoken::EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
    let token = jsonwebtoken::encode(&jsonwebtoken::Header::default(), &claims, &key).unwrap();
    let call = |request| gateway.call(request).header("Authorization", format!("Bearer {token}"));
    let account = call("GET /account").await.json();
    assert_eq!(json!([account["name"], account["plan"]]), json!(["jwt:ann", "free"]));
    assert_eq!(call("GET /account/usage").await.status, 200);
    assert_eq!(call("POST /account/keys").await.verdict(), "403 INSUFFICIENT_SCOPE");
}
