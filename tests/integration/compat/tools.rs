//! Tools that others wrote, run on the gateway's OpenAPI document.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use super::server::installed;
use super::{Api, BOOKS};
use crate::support::process::run;

/// `line` is a program and its arguments, with a space between each two.
async fn execute(folder: &Path, line: &str) -> Output {
    let mut words = line.split(' ');
    let program = match words.next().unwrap() {
        "node" => "node".into(),
        tool => installed("node/node_modules/.bin").join(tool),
    };
    let mut command = Command::new(program);
    command.args(words).current_dir(folder);
    tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap()
}

/// Returns what it printed.
async fn succeed(folder: &Path, line: &str) -> String {
    let output = execute(folder, line).await;
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{line}:\n{printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

/// A folder from which Node.js finds the installed packages.
fn scratch_folder() -> tempfile::TempDir {
    tempfile::tempdir_in(installed("node")).unwrap()
}

pub async fn a_generated_client_pages_through_a_list(api: &Api) {
    let scratch = scratch_folder();
    let folder = scratch.path();
    fs::write(folder.join("openapi.json"), api.gateway.call("GET /openapi.json").await.text).unwrap();
    fs::copy(installed("node/client.ts"), folder.join("client.ts")).unwrap();
    succeed(folder, "openapi-typescript openapi.json --output api.ts").await;
    succeed(folder, "tsc --strict --skipLibCheck --module nodenext --types node client.ts").await;

    let printed = succeed(folder, &format!("node client.js http://{} {}", api.gateway.address, api.key)).await;
    let titles: Vec<String> = serde_json::from_str(&printed).unwrap();
    // The books with odd numbers are the longer ones.
    let longest_first = (1..=BOOKS).step_by(2).chain((2..=BOOKS).step_by(2));
    assert_eq!(titles, Vec::from_iter(longest_first.map(|number| format!("Book {number}"))));
}

pub async fn a_diff_of_the_documents_finds_a_breaking_change(api: &Api) {
    let scratch = scratch_folder();
    let folder = scratch.path();
    let setup = &api.gateway.setup;
    let config = fs::read_to_string(setup.config()).unwrap();
    for (name, old, new) in [
        ("old", "", ""),
        ("wider", "max: 100", "max: 200"),
        ("narrower", "max: 100", "max: 50"),
        ("moved", "POST /sign-in", "POST /sessions"),
    ] {
        fs::write(setup.path("config/changed.yaml"), config.replace(old, new)).unwrap();
        let document = run(setup, &["openapi", "--config", "config/changed.yaml"]).await;
        assert!(document.ok, "{}", document.stderr);
        fs::write(folder.join(name), document.stdout).unwrap();
    }
    succeed(folder, "node ../breaking-changes.js old wider").await;
    for (name, finding) in [("narrower", "maximum"), ("moved", "remove paths /sign-in")] {
        let output = execute(folder, &format!("node ../breaking-changes.js old {name}")).await;
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.code() == Some(1) && printed.contains(finding), "{name}: {printed}");
    }
}
