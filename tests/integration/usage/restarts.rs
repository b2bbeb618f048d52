use std::cell::Cell;

use futures_util::future::join_all;
use querygate::clock::MINUTE;
use querygate::db::Db;
use serde_json::json;

use super::written_calls;
use crate::admin::{Admin, YAML, setup};
use crate::support::eventually;
use crate::support::process::Served;

pub async fn a_clean_stop_loses_nothing_of_any_algorithm(database: &str) {
    const ALGORITHMS: [&str; 5] = ["fixed_window", "sliding_log", "sliding_window", "token_bucket", "leaky_bucket"];
    let (_upstream, setup) = setup(database).await;
    let route = |name| {
        let limits = format!("{{ daily: {{ rate: 5/day, algorithm: {name} }} }}");
        format!("  GET /{name}: {{ operation: A, limits: {limits} }}\n")
    };
    let admin = Admin::of(&setup);
    let mut gateway =
        setup.variable("WORKERS", 2).yaml(&(YAML.to_owned() + &ALGORITHMS.map(route).concat())).start().await;
    let key = admin.sign_up("acme", "pro").await;
    // A leaky bucket spaces its calls out, so it lets only the first through.
    for (spaced, others) in [([200, 429, 429], [200; 3]), ([429; 3], [200, 200, 429])] {
        for name in ALGORITHMS {
            let statuses = gateway.statuses(3, |gateway| gateway.call(&format!("GET /{name}")).key(&key)).await;
            assert_eq!(statuses, if name == "leaky_bucket" { spaced } else { others }, "{name}");
        }
        gateway.advance(MINUTE);
        gateway = gateway.stop().await.start().await;
    }
    assert_eq!(admin.column("GET /usage", "calls").await, json!([6, 6, 6, 6, 6]));
    assert_eq!(admin.column("GET /usage", "refusals").await, json!([1, 5, 1, 1, 1]));
    assert_eq!(admin.column("GET /accounts/acme/counters?name=monthly", "remaining").await, json!([1_000_000 - 21]));
}

pub async fn a_kill_under_load_keeps_what_was_written_meanwhile(database: &str) {
    let (_upstream, setup) = setup(database).await;
    // A sliding log, because on the system's clock a calendar month could end during the test.
    let setup = setup.yaml(&YAML.replace("00/month }", "00/day, algorithm: sliding_log }"));
    let (mut served, admin, db) = (Served::start(&setup).await, Admin::of(&setup), Db::open(database).await.unwrap());
    let (key, answered, before_kill) = (admin.sign_up("acme", "pro").await, Cell::new(0), Cell::new(0));
    let callers = (0..4).map(|_| async {
        while served.call("GET /a").key(&key).try_send().await.is_ok() {
            answered.set(answered.get() + 1);
        }
    });
    tokio::join!(join_all(callers), async {
        eventually("there is load", async || answered.get() > 100).await;
        before_kill.set(answered.get());
        eventually("calls are written under load", async || written_calls(&db).await >= before_kill.get()).await;
        served.process.signal("KILL");
    });
    served.process.exit().await;

    let _again = Served::start(&setup).await;
    let written = written_calls(&db).await;
    assert!((before_kill.get()..=answered.get() + 4).contains(&written), "{written} of {answered:?}");
    let remaining = admin.column("GET /accounts/acme/counters?name=monthly", "remaining").await;
    assert_eq!(remaining, json!([1_000_000 - written]));
}
