//! The paths that list, search and sum, and health with its causes.

use querygate::clock::{DAY, HOUR, SECOND};
use serde_json::{Value, json};

use super::{Admin, SQLITE, TOKEN, YAML, another_node, start};
use crate::support::{Act, Setup, free_port};

pub async fn search_ignores_case_in_any_script(database: &str) {
    let (_upstream, _gateway, admin) = start(database).await;
    for name in ["Москва Телеком", "Οδός", "a*b[c]", "a.b", "ÉCOLE"] {
        admin.sign_up(name, "free").await;
    }
    for (search, found) in [
        ("москва", json!(["Москва Телеком"])),
        ("ΟΔΌΣ", json!(["Οδός"])),
        ("école", json!(["ÉCOLE"])),
        ("FILE", json!(["filed"])),
        ("*B[c]", json!(["a*b[c]"])),
        ("a.b", json!(["a.b"])),
        ("a?b", json!([])),
        ("(\\", json!([])),
    ] {
        let encoded: String = form_urlencoded::byte_serialize(search.as_bytes()).collect();
        assert_eq!(admin.column(&format!("GET /accounts?search={encoded}"), "name").await, found, "{search}");
    }
}

pub async fn usage_is_summed_and_limits_are_suggested(database: &str) {
    let (_upstream, gateway, admin) = start(database).await;
    let key = admin.sign_up("acme", "free").await;
    gateway.statuses(4, |gateway| gateway.call("GET /a").key(&key)).await;
    gateway.advance(HOUR);
    gateway.call("GET /keyed").key("filed-key").await;
    gateway.advance(DAY);
    gateway.call("GET /a").key(&key).await;

    let calls = async |query: &str| admin.column(&format!("GET /usage/totals?{query}"), "calls").await;
    assert_eq!(calls("by=hour").await, json!([4, 1, 1]));
    assert_eq!(calls("by=day").await, json!([5, 1]));
    assert_eq!(calls("account=filed").await, json!([1]));
    assert_eq!(calls("route=GET+/a&to=2030-01-16").await, json!([4]));
    assert_eq!(admin.column("GET /usage/totals?by=route", "route").await, json!(["GET /a", "GET /keyed"]));
    let busiest = admin.call("GET /usage/totals?by=account&limit=1").await.json();
    assert_eq!(busiest["items"], json!([{ "account": "acme", "calls": 5, "refusals": 1, "errors": 0, "cost": 0 }]));
    assert_eq!(admin.call("GET /usage/totals?by=week").await.verdict(), "400 INVALID_PARAMETER");

    let suggestions = admin.call("GET /suggestions").await.json();
    assert_eq!(suggestions["limits"][0]["busiest_account"], "acme");
    assert!(suggestions["yaml"].as_str().unwrap().contains("any_per_minute: { rate: 10/minute, shadow: true }"));
    assert_eq!(admin.column("GET /audit?subject=acme", "subject").await, json!(["acme", "acme"]));
    assert_eq!(admin.column("GET /audit?subject=filed", "subject").await, json!([]));
}

#[tokio::test]
async fn refusals_are_listed_latest_first_and_can_be_searched() {
    let (_upstream, gateway, admin) = start(SQLITE).await;
    gateway.statuses(5, |gateway| gateway.call("GET /a").key("filed-key")).await;
    gateway.advance(SECOND);
    gateway.statuses(3, |gateway| gateway.call("GET /open").address("192.0.2.7")).await;
    gateway.advance(SECOND);
    gateway.statuses(3, |gateway| gateway.call("POST /login").body(json!({ "name": "Ann" }))).await;

    assert_eq!(admin.paged_column("/refusals", 2, "counts_by").await, json!(["login", "address", "account"]));
    assert_eq!(admin.column("GET /refusals?search=ANN", "limit").await, json!(["login_per_account_and_ip"]));
    assert_eq!(admin.column("GET /refusals?search=2.7", "route").await, json!(["GET /open"]));
    assert_eq!(admin.column("GET /refusals?account=filed", "count").await, json!([2]));
    assert_eq!(admin.column("GET /refusals?route=GET+/keyed", "count").await, json!([]));
}

#[tokio::test]
async fn lists_carry_counters_and_traffic() {
    let (_upstream, gateway, admin) = start(SQLITE).await;
    gateway.call("GET /keyed").key("filed-key").await;
    let counters = &admin.column("GET /accounts?counters=true", "counters").await[0];
    let left: Vec<_> = counters.as_array().unwrap().iter().map(|one| (&one["name"], &one["remaining"])).collect();
    assert_eq!(json!(left), json!([["requests", 2], ["monthly", 49]]));
    assert_eq!(admin.column("GET /routes?search=KEYED", "traffic").await[0]["calls"], 1);
    assert_eq!(admin.column("GET /routes?route=GET+/a", "route").await, json!(["GET /a"]));
    let brief = admin.call("GET /stats?brief=true").await.json();
    assert_eq!((&brief["total"]["calls"], &brief["routes"]), (&json!(1), &Value::Null));
}

async fn upstream_problem(admin: &Admin) -> String {
    let upstream = admin.call("GET /status").await.json()["upstreams"][0].take();
    let problem = upstream["health"][0]["problem"].as_str().unwrap_or_default();
    let count_up = usize::from(problem.is_empty());
    assert_eq!(upstream["replicas_up"], count_up);
    let metrics = admin.call("GET /metrics").await.text;
    assert!(metrics.contains(&format!("upstream_replicas_up{{upstream=\"up\"}} {count_up}")), "{metrics}");
    problem.to_owned()
}

#[tokio::test]
async fn an_upstream_that_fails_is_down_with_its_cause() {
    let (upstream, gateway, admin) = start(SQLITE).await;
    gateway.reload(&format!("{YAML}  POST /try: {{ operation: Login, public: true, timeout: 300ms }}")).await.unwrap();
    for (act, cause) in [
        (Act::Reply(503, String::new(), String::new()), "status 503"),
        (Act::HangAfter(String::new()), "no reply in time"),
        (Act::CloseAfter(String::new()), "the connection broke"),
    ] {
        upstream.will(act);
        gateway.call("POST /try").body(json!({ "name": "a" })).await;
        let problem = upstream_problem(&admin).await;
        assert!(problem.contains(cause), "{problem}");
        upstream.will(Act::json(json!({ "data": { "a": 1 } })));
        gateway.call("GET /a").key("filed-key").await;
        assert_eq!(upstream_problem(&admin).await, "");
    }
}

#[tokio::test]
async fn servers_that_are_down_at_the_start_are_named_without_their_passwords() {
    let address = format!("127.0.0.1:{}", free_port());
    let setup = Setup::with_upstream(&format!("http://{address}/graphql"), "")
        .variable("DATABASE", format!("postgres://ann:telltale@{address}/db"))
        .variable("ADMIN_TOKEN", TOKEN);
    let setup = another_node(&setup).operations("query A { a } mutation Login($name: String!) { login(name: $name) }");
    let admin = Admin::of(&setup);
    let _gateway = setup.yaml(&format!("{YAML}counters: {{ redis: 'redis://:telltale@{address}' }}")).start().await;
    assert!(upstream_problem(&admin).await.contains("no connection"));
    let reply = admin.call("GET /status").await;
    let status = reply.json();
    assert_eq!(status["upstreams"][0]["health"][0]["address"], address);
    for part in ["database", "redis"] {
        assert_eq!(status[format!("{part}_address")], address);
        assert!(status[format!("{part}_problem")].is_string(), "{status}");
    }
    assert!(!reply.text.contains("telltale"));
}
