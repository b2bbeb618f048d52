//! A quota that has been spent stays spent, whatever happens to Redis, the database, the files or the clock.

mod billing;
mod clocks;
mod invoices;
mod outages;
mod periods;
mod scope;
mod simulation;
mod upgrade;

use crate::support::postgres::on_both_engines;
use crate::support::{Gateway, Setup, Upstream};

on_both_engines! {
    invoices::an_invoice_has_a_line_for_each_account_period_and_quota,
}

/// The files of a gateway whose one operation is `A`.
async fn setup(yaml: &str) -> (Upstream, Setup) {
    let upstream = Upstream::answering(r#"{"data":{"a":1}}"#).await;
    let setup = Setup::new(&upstream).operations("query A { a }").yaml(yaml);
    (upstream, setup)
}

/// One route, with these limits, for the accounts ann and bob.
fn limited(limits: &str) -> String {
    format!(
        "accounts: {{ ann: {{ plan: free, keys: [hashed(ann)] }}, bob: {{ plan: pro, keys: [hashed(bob)] }} }}\n\
         plans: {{ free: {{}}, pro: {{}} }}\nroutes: {{ GET /a: {{ operation: A, limits: {{ {limits} }} }} }}\n"
    )
}

/// How many of `count` calls by this account are admitted. The others must be refused as over a limit.
async fn admitted(gateway: &Gateway, account: &str, count: usize) -> usize {
    let statuses = gateway.statuses(count, |gateway| gateway.call("GET /a").key(account)).await;
    assert!(statuses.iter().all(|status| matches!(status, 200 | 429)), "{statuses:?}");
    statuses.iter().filter(|status| **status == 200).count()
}

/// Does at once what the nodes do by themselves within two seconds: each saves its use, and reads the others'.
async fn exchange_usage(gateways: &[Gateway]) {
    for Gateway { node, .. } in gateways {
        assert!(node.storage.flush(&node.gateway).await);
    }
    for Gateway { node, .. } in gateways {
        node.storage.sync(&node.gateway).await;
    }
}

/// Steps the system's clock of one node to this far from the true time.
async fn set_clock_error(gateway: &Gateway, error: i64) {
    gateway.setup.clock.set_system_error(error);
    gateway.node.storage.follow_clock(&gateway.node.gateway).await;
}
