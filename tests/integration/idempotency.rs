//! `Idempotency-Key`, from a caller's side. What touches the database runs on both engines.

mod failures;
mod repeats;
mod settings;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::json;

use crate::support::postgres::on_both_engines;
use crate::support::{Act, Call, Gateway, Setup, Upstream};

const SQLITE: &str = "sqlite://querygate.db";
const OPERATIONS: &str = "mutation Order($n: Int, $note: String) { order(n: $n, note: $note) { id } } query Ping { a }";
const YAML: &str = r#"
database: "${DATABASE}"
trusted_proxies: [127.0.0.1]
cors: { origins: ["https://app.example.com"] }
accounts:
  ann: { keys: [hashed(ann), hashed(ann-too)] }
  bob: { keys: [hashed(bob)] }
routes:
  POST /orders:
    operation: Order
    public: true
    status: 201
    select: order
    timeout: ${TIMEOUT:-20s}
    reply_headers: { Location: "/orders/{id}" }
    idempotency: true
  POST /strict: { operation: Order, idempotency: { required: true, keep: 7days } }
  POST /plain: { operation: Order, idempotency: false }
  POST /noted: { operation: Order, params: { note: { from: header.X-Note } }, idempotency: true }
  POST /limited:
    operation: Order
    idempotency: true
    limits: { minute: 10/min, quota: 2/month, slots: { concurrent: 1 } }
"#;

fn order(id: u64) -> Act {
    Act::json(json!({ "data": { "order": { "id": id } } }))
}

/// Its upstream numbers the orders that it makes, from 1.
async fn setup(database: &str) -> (Upstream, Setup) {
    let made = AtomicU64::new(0);
    let upstream = Upstream::start(move |_| order(made.fetch_add(1, Relaxed) + 1)).await;
    let setup = Setup::new(&upstream).variable("DATABASE", database).operations(OPERATIONS).yaml(YAML);
    (upstream, setup)
}

async fn start(database: &str) -> (Upstream, Gateway) {
    let (upstream, setup) = setup(database).await;
    (upstream, setup.start().await)
}

fn keyed(gateway: &Gateway, path: &str, key: &str) -> Call {
    gateway.call(&format!("POST {path}")).header("Idempotency-Key", key)
}

on_both_engines! {
    repeats::a_repeat_gets_the_first_reply_from_any_node_and_after_a_restart,
    repeats::a_repeat_in_flight_is_told_to_wait_and_the_first_caller_may_hang_up,
    failures::a_call_that_got_no_answer_is_never_run_again,
    failures::a_call_that_was_never_sent_leaves_no_record,
    failures::a_wrong_clock_neither_ends_a_record_nor_writes_a_short_one,
    failures::a_hundred_retries_over_two_nodes_run_once_though_one_is_killed,
}
