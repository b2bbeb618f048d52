//! `querygate import`: import, serve, and get the replies that the peer's clients expect.

mod apisix;
mod hasura;

use crate::init::{empty_folder, serve};
use crate::support::process::run;
use crate::support::{Gateway, Setup};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/import/fixtures");

/// The running gateway, and what the importer printed.
async fn import(setup: Setup, arguments: &[&str]) -> (Gateway, String) {
    let output = run(&setup, &[&["import"], arguments].concat()).await;
    assert!(output.ok, "{}", output.stderr);
    (serve(setup).await, output.stdout)
}

#[tokio::test]
async fn a_file_with_nothing_to_carry_writes_nothing() {
    let setup = empty_folder().file("peer.yaml", "routes: [{ id: site, uri: /a }]").file("broken.yaml", "a: [");
    for (peer, file, message) in [
        ("apisix", "peer.yaml", "`site` is left out: it has no `degraphql`"),
        ("apisix", "broken.yaml", "broken.yaml: "),
        ("hasura", "peer.yaml", "no REST endpoint"),
        ("hasura", ".", "rest_endpoints.yaml"),
    ] {
        let output = run(&setup, &["import", peer, file]).await;
        assert!(!output.ok && output.stderr.contains(message), "{}", output.stderr);
    }
    assert!(!setup.path("config").exists());
}
