use futures_util::future::join_all;
use querygate::clock::{Clock, DAY};

use super::{OPERATIONS, YAML, keyed, order, setup, start};
use crate::db::idempotency::let_time_pass;
use crate::support::postgres::Postgres;
use crate::support::process::Served;
use crate::support::{Act, Gate, START, Setup, Upstream, eventually, free_port};

const IN_USE: &str = "409 IDEMPOTENCY_KEY_IN_USE";
const UNKNOWN: &str = "424 IDEMPOTENCY_OUTCOME_UNKNOWN";

pub async fn a_call_that_got_no_answer_is_never_run_again(database: &str) {
    let (upstream, setup) = setup(database).await;
    let gateway = setup.variable("TIMEOUT", "1s").start().await;
    for (key, act, verdict) in [
        ("broken", Act::CloseAfter(String::new()), "502 UPSTREAM_INVALID_REPLY"),
        ("from a proxy", Act::Reply(504, String::new(), "<html>".into()), "502 UPSTREAM_INVALID_REPLY"),
        ("silent", Act::HangAfter(String::new()), "504 UPSTREAM_TIMEOUT"),
    ] {
        upstream.will(act);
        assert_eq!(keyed(&gateway, "/orders", key).await.verdict(), verdict);
        upstream.will(order(1));
        assert_eq!(keyed(&gateway, "/orders", key).await.verdict(), UNKNOWN, "{key}");
    }
    assert_eq!(upstream.calls(), 3);
}

pub async fn a_call_that_was_never_sent_leaves_no_record(database: &str) {
    let port = free_port();
    let setup = Setup::with_upstream(&format!("http://127.0.0.1:{port}"), "schema: none");
    let gateway = setup.variable("DATABASE", database).operations(OPERATIONS).yaml(YAML).start().await;
    assert_eq!(keyed(&gateway, "/orders?n=x", "k").await.verdict(), "400 INVALID_PARAMETER");
    assert_eq!(keyed(&gateway, "/orders?n=1", "k").await.verdict(), "502 UPSTREAM_UNREACHABLE");
    let _upstream = Upstream::start_on(port, None, |_| order(1)).await;
    let reply = keyed(&gateway, "/orders?n=2", "k").await;
    assert_eq!((reply.status, reply.header("idempotent-replayed")), (201, None));
}

pub async fn a_wrong_clock_neither_ends_a_record_nor_writes_a_short_one(database: &str) {
    let (upstream, setup) = setup(database).await;
    let with_clock = |now| Setup { clock: Clock::manual(now), ..setup.clone() }.start();
    let behind = with_clock(START - 730 * DAY).await;
    keyed(&behind, "/orders", "k").await;
    let ahead = with_clock(START + 730 * DAY).await;
    let db = ahead.node.storage.db().unwrap();
    let reading = db.idempotency_clock().await.unwrap();
    eventually("the records have aged", async || db.idempotency_clock().await.unwrap() != reading).await;
    assert_eq!(keyed(&ahead, "/orders", "k").await.header("idempotent-replayed"), Some("true"));

    let_time_pass(db, 2 * DAY).await;
    assert_eq!(keyed(&ahead, "/orders", "k").await.header("location"), Some("/orders/2"));
    assert_eq!(upstream.calls(), 2);
}

/// Sends one call a hundred times at once, to each node in turn. A call that gets no reply has the verdict `none`.
async fn retry_storm(nodes: &[Served; 2], key: &str) -> Vec<String> {
    let send = async |node: &Served| {
        let sent = node.call("POST /orders").key("ann").header("Idempotency-Key", key).try_send().await;
        sent.map_or("none".to_owned(), |reply| reply.verdict())
    };
    join_all(nodes.iter().cycle().take(100).map(send)).await
}

pub async fn a_hundred_retries_over_two_nodes_run_once_though_one_is_killed(database: &str) {
    let upstream = Upstream::answering("").await;
    let setup = Setup::with_upstream(&upstream.url(), "schema: none, headers: { X-Node: '${NODE}' }");
    let setup = setup.variable("DATABASE", database).operations(OPERATIONS).yaml(YAML);
    let start_node = async |number: usize| Served::start(&setup.clone().variable("NODE", number)).await;
    let mut nodes = [start_node(0).await, start_node(1).await];
    let all_among = |verdicts: &[String], allowed: &[&str]| {
        assert!(verdicts.iter().all(|verdict| allowed.contains(&verdict.as_str())), "{verdicts:?}");
    };

    // The node that is killed is whichever wins the key. It dies while the upstream works and retries still arrive.
    let gate = Gate::default();
    upstream.will(order(1).after(&gate));
    let kill_the_sender = async {
        upstream.wait_for_calls(1).await;
        let sender = upstream.last().header("x-node").unwrap().parse::<usize>().unwrap();
        nodes[sender].process.signal("KILL");
        sender
    };
    let (verdicts, killed) = tokio::join!(retry_storm(&nodes, "k"), kill_the_sender);
    all_among(&verdicts, &[IN_USE, "none"]);
    assert!(verdicts.contains(&"none".to_owned()) && verdicts.contains(&IN_USE.to_owned()), "{verdicts:?}");
    gate.open();

    // Neither node runs it again, even once its time is up.
    nodes[killed] = start_node(killed).await;
    all_among(&retry_storm(&nodes, "k").await, &[IN_USE, UNKNOWN]);
    let db = querygate::db::Db::open(database).await.unwrap();
    let_time_pass(&db, DAY / 2).await;
    all_among(&retry_storm(&nodes, "k").await, &[UNKNOWN]);
    assert_eq!(upstream.calls(), 1);

    // With no node killed, every retry gets the one reply in the end.
    all_among(&retry_storm(&nodes, "other").await, &["201", IN_USE]);
    all_among(&retry_storm(&nodes, "other").await, &["201"]);
    assert_eq!(upstream.calls(), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/run"]
async fn without_its_database_a_node_sends_no_keyed_call_and_saves_a_reply_late() {
    let postgres = Postgres::launch();
    let (upstream, gateway) = start(&postgres.url()).await;
    let gate = Gate::default();
    upstream.will(order(1).after(&gate));
    let first = tokio::spawn(keyed(&gateway, "/orders", "first").into_future());
    upstream.wait_for_calls(1).await;
    postgres.stop();
    gate.open();
    let (first, second) = tokio::join!(first, keyed(&gateway, "/orders", "second"));
    assert_eq!([first.unwrap().verdict(), second.verdict()], ["201", "503 DATABASE_UNAVAILABLE"]);
    assert_eq!(upstream.calls(), 1);
    assert_eq!(gateway.call("POST /orders").await.status, 201);

    postgres.start();
    eventually("the reply is saved", async || keyed(&gateway, "/orders", "first").await.status == 201).await;
    assert_eq!(upstream.calls(), 2);
    assert_eq!(keyed(&gateway, "/orders", "second").await.status, 201);
}
