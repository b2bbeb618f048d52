//! `querygate import`: import, serve, and get the replies that the peer's clients expect.

mod apisix;
mod hasura;

use serde_json::Value;

use crate::init::{empty_folder, serve};
use crate::support::process::run;
use crate::support::{Gateway, Setup};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/import/fixtures");

const SECRET_VALUE: &str = "hunter2";

fn yaml_fixture(name: &str) -> Value {
    serde_yaml::from_str(&std::fs::read_to_string(format!("{FIXTURES}/{name}")).unwrap()).unwrap()
}

/// Adds a distinct key to every map in a document, but for the maps under the `skipped` keys, and returns the new keys.
/// The document itself is under the empty key.
fn add_new_keys(document: &mut Value, skipped: &[&str]) -> Vec<String> {
    fn visit(value: &mut Value, key: &str, skipped: &[&str], added: &mut Vec<String>) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| visit(item, key, skipped, added)),
            Value::Object(entries) => {
                entries.iter_mut().for_each(|(key, entry)| visit(entry, key, skipped, added));
                if !skipped.contains(&key) {
                    let new_key = format!("new_{}", added.len());
                    entries.insert(new_key.clone(), SECRET_VALUE.into());
                    added.push(new_key);
                }
            }
            _ => {}
        }
    }
    let mut added = Vec::new();
    visit(document, "", skipped, &mut added);
    added
}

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
