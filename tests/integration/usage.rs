//! Usage and quotas across stops, kills and outages.

mod restarts;

use querygate::clock::HOUR;
use querygate::db::{Batch, Counts, Db, MinuteUsage, UsageFilter};
use serde_json::json;

use crate::admin::{Admin, SQLITE, YAML, another_node, setup, start};
use crate::support::postgres::{Postgres, on_both_engines};
use crate::support::{START, eventually};

on_both_engines! {
    restarts::a_clean_stop_loses_nothing_of_any_algorithm,
    restarts::a_kill_under_load_keeps_what_was_written_meanwhile,
}

async fn written_calls(db: &Db) -> u64 {
    let acme = UsageFilter { account: Some("acme".into()), ..UsageFilter::default() };
    db.usage(&acme, None, 100).await.unwrap().items.iter().map(|row| row.counts.calls).sum()
}

#[tokio::test]
async fn an_export_spans_many_pages() {
    let (_upstream, gateway, admin) = start(SQLITE).await;
    let row = |calls| MinuteUsage {
        account: "acme".into(),
        route: "GET /a".into(),
        minute: START + calls * HOUR,
        counts: Counts { calls, ..Counts::default() },
    };
    let batch = Batch { usage: (0..4001).map(row).collect(), ..Batch::default() };
    gateway.node.storage.db().unwrap().write_batch("other", 1, &batch, START).await.unwrap();
    assert_eq!(admin.column("GET /usage", "calls").await, json!(Vec::from_iter(0..4001)));
    assert_eq!(admin.call("GET /usage").header("Accept", "text/csv").await.text.lines().count(), 4002);
}

#[tokio::test]
async fn cost_is_recorded() {
    let (upstream, setup) = setup(SQLITE).await;
    let yaml = YAML.replace("flood: {", "flood: { unit: cost,");
    let setup = setup.file("config/schema.graphql", "type Query { a: Int } type Mutation { login(name: String): ID }");
    let text = std::fs::read_to_string(setup.clone().yaml(&yaml).config()).unwrap();
    let admin = Admin::of(&setup);
    let gateway =
        setup.file("config/querygate.yaml", text.replace("schema: none", "schema: schema.graphql")).start().await;
    gateway.statuses(4, |gateway| gateway.call("GET /a").key("filed-key")).await;
    assert_eq!((upstream.calls(), admin.column("GET /usage", "cost").await), (3, json!([3])));
    assert!(admin.call("GET /metrics").await.text.contains("querygate_cost_total{route=\"GET /a\"} 3\n"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/run"]
async fn keys_work_while_the_database_is_down_and_usage_is_written_once() {
    let server = Postgres::launch();
    let (_upstream, gateway, admin) = start(&server.url()).await;
    let key = admin.sign_up("acme", "pro").await;
    server.stop();
    for _ in 0..2 {
        assert_eq!(gateway.statuses(5, |gateway| gateway.call("GET /a").key(&key)).await, [200; 5]);
        assert!(!gateway.node.storage.flush(&gateway.node.gateway).await);
    }
    assert_eq!(admin.call("GET /accounts").await.verdict(), "503 DATABASE_UNAVAILABLE");
    assert!(admin.call("GET /metrics").await.text.contains("querygate_database_up 0"));
    let late = another_node(&gateway.setup).start().await;
    assert_eq!(late.call("GET /a").key(&key).await.verdict(), "503 AUTH_UNAVAILABLE");

    server.start();
    eventually("the late node knows the key", async || late.call("GET /keyed").key(&key).await.status == 200).await;
    let db = Db::open(&server.url()).await.unwrap();
    eventually("the usage is written", async || written_calls(&db).await >= 11).await;
    tokio::join!(gateway.stop(), late.stop());
    assert_eq!(written_calls(&db).await, 11);
}
