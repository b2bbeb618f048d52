use querygate::clock::DAY;
use serde_json::{Value, json};
use sqlx::Executor;

use super::{YAML, issue, setup, start};
use crate::admin::{SQLITE, another_node, column};
use crate::db::connect;
use crate::json_schema::Validator;
use crate::support::postgres::Postgres;
use crate::support::redis::Redis;

fn limit_named<'a>(account: &'a Value, name: &str) -> &'a Value {
    account["limits"].as_array().unwrap().iter().find(|limit| limit["name"] == name).unwrap_or(&Value::Null)
}

pub async fn a_caller_sees_its_own_limits_and_usage_though_its_quota_is_spent(database: &str) {
    let (upstream, gateway, admin) = start(database).await;
    let key = admin.sign_up("acme", "free").await;
    let reader = issue(&admin, "acme", json!({ "scopes": ["read"] })).await.key;
    admin.call("PATCH /accounts/acme").body(json!({ "overrides": { "monthly": "2/month" } })).await;
    assert_eq!(gateway.statuses(5, |gateway| gateway.call("GET /account").key(&key)).await, [200; 5]);
    assert_eq!(gateway.statuses(3, |gateway| gateway.call("GET /a").key(&key)).await, [200, 200, 429]);

    let reply = gateway.call("GET /account/").key(&key).await;
    assert_eq!(reply.header("cache-control"), Some("private, no-cache"));
    let account = reply.json();
    assert_eq!(json!([account["name"], account["plan"]]), json!(["acme", "free"]));
    let monthly = limit_named(&account, "monthly");
    assert_eq!(json!([monthly["limit"], monthly["remaining"], monthly["reset"]]), json!([2, 0, 17 * DAY / 1_000_000]));
    assert_eq!(limit_named(&account, "each_key")["remaining"], 48);
    assert_eq!(limit_named(&account, "watch"), &Value::Null);
    assert_eq!(limit_named(&gateway.call("GET /account").key(&reader).await.json(), "each_key")["remaining"], 50);

    for query in ["", "?by=period", "?format=csv", "?limit=1", "?from=2030-01&to=2030-02"] {
        let operators = admin.call(&format!("GET /accounts/acme/usage{query}")).await;
        let own = gateway.call(&format!("GET /account/usage{query}")).key(&reader).await;
        assert_eq!((own.status, &own.text), (200, &operators.text), "{query}");
        assert_eq!(own.header("content-type"), operators.header("content-type"));
    }
    assert_eq!(column(&gateway.call("GET /account/usage").key(&key).await.json(), "billed"), json!([2]));
    assert_eq!(upstream.calls(), 2);
}

#[tokio::test]
async fn it_needs_an_active_account_and_has_a_limit_of_its_own() {
    let (_upstream, gateway, admin) = start(SQLITE).await;
    let key = admin.sign_up("acme", "pro").await;
    gateway.reload(&YAML.replace("keys: true, max_keys: 3, rate: 1000/min", "rate: 2/min")).await.unwrap();
    for (request, verdict) in [
        ("GET /account/keys", "404 ROUTE_NOT_FOUND"),
        ("PUT /account", "405 METHOD_NOT_ALLOWED"),
        ("GET /account?typo=1", "400 UNKNOWN_PARAMETER"),
        ("GET /account", "200"),
        ("GET /account/usage", "429 RATE_LIMITED"),
        ("GET /account/profile", "200"),
    ] {
        assert_eq!(gateway.call(request).key(&key).await.verdict(), verdict, "{request}");
    }
    assert_eq!(gateway.call("GET /account").key("filed").await.json()["name"], "filed");
    assert_eq!(gateway.call("GET /account").await.verdict(), "401 UNAUTHENTICATED");
    admin.call("PATCH /accounts/acme").body(json!({ "suspended": true })).await;
    assert_eq!(gateway.call("GET /account").key(&key).await.verdict(), "403 ACCOUNT_SUSPENDED");
}

#[tokio::test]
async fn it_is_off_unless_asked_for_and_its_settings_are_checked() {
    let (_upstream, gateway, _admin) = start(SQLITE).await;
    let with = |settings: &str| YAML.replace("keys: true, max_keys: 3, rate: 1000/min", settings);
    for (settings, reason) in [
        ("path: /orders", "`self_service` answers at this path"),
        ("path: /docs", "a page of its own"),
        ("path: account", "expected a path"),
        ("path: /", "expected a path"),
        ("rate: 5/month", "less than a day"),
        ("max_keys: 0", "at least 1"),
    ] {
        let refusal = gateway.reload(&with(settings)).await.unwrap_err().to_string();
        assert!(refusal.contains(reason), "{settings}: {refusal}");
    }
    let status_of = async |request| gateway.call(request).key("filed").await.status;
    gateway.reload(&with("path: /v1/me/")).await.unwrap();
    assert_eq!([status_of("GET /v1/me").await, status_of("GET /account").await], [200, 404]);
    gateway.reload(&YAML.replace("self_service:", "#")).await.unwrap();
    assert_eq!(status_of("GET /account").await, 404);
}

#[tokio::test]
async fn each_reply_matches_the_api_reference() {
    let (_upstream, gateway, admin) = start(SQLITE).await;
    let key = admin.sign_up("acme", "free").await;
    gateway.call("GET /a").key(&key).await;
    admin.call("GET /usage").await;
    let document = gateway.call("GET /openapi.json").await.json();
    for request in [
        "GET /account",
        "GET /account/usage",
        "GET /account/usage?by=period",
        "POST /account/keys",
        "GET /account/keys",
    ] {
        let reply = gateway.call(request).key(&key).await;
        let (method, target) = request.split_once(' ').unwrap();
        let operation = &document["paths"][target.split('?').next().unwrap()][method.to_lowercase()];
        let schema = &operation["responses"][reply.status.to_string()]["content"]["application/json"]["schema"];
        assert!(schema.is_object() && reply.json()["items"] != json!([]), "{request}");
        assert!(Validator::new(schema.clone()).takes(&reply.json()), "{request}: {}", reply.text);
    }
    assert!(document["paths"]["/account/keys/{id}"]["delete"]["responses"]["204"].is_object());
}

#[tokio::test]
async fn usage_too_large_for_one_reply_is_refused_whole_and_can_be_paged() {
    let (_upstream, gateway, _admin) = start(SQLITE).await;
    let seed = "
        WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 5000)
        INSERT INTO usage_hours
            (hour, account, route, month, calls, refusals, errors, cost, busiest_minute, account_busiest_minute)
        SELECT 1894665600000000, 'filed', n || hex(zeroblob(500)), 203001, 1, 0, 0, 0, 1, 1 FROM numbers";
    let file = gateway.setup.path("config/querygate.db");
    connect(&format!("sqlite://{}", file.display())).await.execute(seed).await.unwrap();
    let refusal = gateway.call("GET /account/usage").key("filed").await;
    assert!(refusal.status == 400 && refusal.text.contains("ask for pages"), "{}", refusal.status);
    assert!(gateway.call("GET /account/usage?limit=10").key("filed").await.json()["next"].is_string());
    assert_eq!(gateway.node.gateway.buffered_bytes(), 0);
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn with_redis_any_node_says_what_is_left_and_they_share_its_limit() {
    let redis = Redis::start().await;
    let (_upstream, setup) = setup(SQLITE).await;
    let yaml = format!("{YAML}counters: {{ redis: '{}', timeout: 5s }}", redis.url());
    let setup = setup.yaml(&yaml.replace("1000/min", "1/min").replace("plan: pro", "plan: free"));
    let second = another_node(&setup).start().await;
    let first = setup.start().await;
    first.call("GET /a").key("filed").await;
    let account = second.call("GET /account").key("filed").await.json();
    assert_eq!(
        [&limit_named(&account, "monthly")["remaining"], &limit_named(&account, "each_key")["remaining"]],
        [2, 49]
    );
    assert_eq!(first.call("GET /account").key("filed").await.status, 429);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/run"]
async fn without_the_database_limits_can_be_read_and_its_errors_stay_in_the_log() {
    let postgres = Postgres::launch();
    let (_upstream, gateway, admin) = start(&postgres.url()).await;
    let key = admin.sign_up("acme", "free").await;
    postgres.stop();
    assert_eq!(gateway.call("GET /account").key(&key).await.status, 200);
    let refusal = gateway.call("GET /account/keys").key(&key).await;
    assert_eq!(refusal.verdict(), "503 DATABASE_UNAVAILABLE");
    assert_eq!(refusal.json()["detail"], "your account cannot be read or changed at the moment");
    postgres.start();
}
