//! Tokens whose accounts are in the database.

use serde_json::json;

use super::{DATA, managed, with_token};
use crate::admin::Admin;
use crate::support::Upstream;

pub async fn a_tokens_account_can_be_moved_and_suspended(database: &str) {
    let upstream = Upstream::answering(DATA).await;
    let setup = managed(&upstream, database, "");
    let admin = Admin::of(&setup);
    let gateway = setup.start().await;
    let call = |path| with_token(&gateway, path, json!({ "sub": "auth0|ann", "plan": "free" }));
    let quota = async || {
        let reply = call("/a").await;
        ["RateLimit-Limit", "RateLimit-Remaining"].map(|name| reply.header(name).unwrap().to_owned())
    };
    assert_eq!(quota().await, ["3", "2"]);

    let account = json!({ "name": "jwt:auth0|ann", "plan": "pro" });
    assert_eq!(admin.call("POST /accounts").body(account).await.status, 201);
    assert_eq!(quota().await, ["100", "98"], "the entry beats a token that is remembered, and the count carries over");
    let no_plan = with_token(&gateway, "/a", json!({ "sub": "auth0|ann" }));
    assert_eq!(no_plan.await.status, 200, "the entry gives the plan that the token lacks");

    admin.call("PATCH /accounts/jwt:auth0%7Cann").body(json!({ "suspended": true })).await;
    assert_eq!([call("/a").await.verdict(), call("/open").await.verdict()], ["403 ACCOUNT_SUSPENDED"; 2]);
    admin.call("DELETE /accounts/jwt:auth0%7Cann").await;
    assert_eq!(call("/a").await.verdict(), "429 RATE_LIMITED");

    let in_file = with_token(&gateway, "/a", json!({ "sub": "filed" })).await;
    assert_eq!(in_file.header("RateLimit-Limit"), Some("9"));
    let longest = json!({ "name": format!("jwt:{}", "a".repeat(512)), "plan": "pro" });
    assert_eq!(admin.call("POST /accounts").body(longest).await.status, 201);
}

pub async fn a_linked_account_is_one_for_its_keys_and_its_tokens(database: &str) {
    let upstream = Upstream::answering(DATA).await;
    let setup = managed(&upstream, database, "accounts: linked");
    let admin = Admin::of(&setup);
    let gateway = setup.start().await;
    let by_token = || with_token(&gateway, "/a", json!({ "sub": "acme", "plan": "pro" }));
    assert_eq!(by_token().await.verdict(), "401 UNAUTHENTICATED");

    let key = admin.sign_up("acme", "free").await;
    let by_key = || gateway.call("GET /a").key(&key);
    assert_eq!([by_key().await.status, by_token().await.status], [200, 200]);
    assert_eq!(upstream.last().header("x-querygate-account"), Some("acme"));
    assert_eq!([by_key().await.status, by_token().await.status], [200, 429]);

    admin.call("PATCH /accounts/acme").body(json!({ "suspended": true })).await;
    assert_eq!([by_key().await.verdict(), by_token().await.verdict()], ["403 ACCOUNT_SUSPENDED"; 2]);
    admin.call("DELETE /accounts/acme").await;
    assert_eq!(by_token().await.status, 401);
}
