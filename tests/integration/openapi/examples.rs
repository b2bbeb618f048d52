//! Examples are valid, and hold nothing optional.

use std::process::Stdio;

use serde_json::{Value, json};

use super::{Api, check_references};
use crate::init::{album, empty_folder, init, key, serve};
use crate::json_schema::Validator;
use crate::support::process::{Process, command};
use crate::support::{Call, Setup, eventually, free_port};

/// Sends each operation's examples, after checking them against their schemas. Returns those that did not succeed.
pub async fn failing_examples(address: &str, key: &str) -> Vec<String> {
    let client = Call::client();
    let document = Call::new(&client, address, "GET /openapi.json").await.json();
    check_references(&document, &document);
    let example_of = |holder: &Value| {
        let validator = Validator::new(json!({ "allOf": [holder["schema"]], "components": document["components"] }));
        assert!(holder.get("example").is_some_and(|example| validator.takes(example)), "{holder}");
        holder["example"].clone()
    };
    let mut operations = Vec::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        operations.extend(item.as_object().unwrap().iter().map(|(method, operation)| (method, path, operation)));
    }
    assert!(operations.len() > 3);
    // The other examples may need what these remove.
    operations.sort_by_key(|(method, ..)| *method == "delete");

    let mut failing = Vec::new();
    for (method, path, operation) in operations {
        let mut target = path.clone();
        let mut pairs = Vec::new();
        let is_sent = |parameter: &&Value| parameter["required"] == true || parameter["x-send-example"] == true;
        for parameter in operation["parameters"].as_array().into_iter().flatten().filter(is_sent) {
            let name = parameter["name"].as_str().unwrap();
            let example = example_of(parameter.pointer("/content/application~1json").unwrap_or(parameter));
            let text = example.as_str().map_or(example.to_string(), str::to_owned);
            let text = percent_encoding::utf8_percent_encode(&text, percent_encoding::NON_ALPHANUMERIC).to_string();
            match parameter["in"].as_str().unwrap() {
                "path" => target = target.replace(&format!("{{{name}}}"), &text),
                _ => pairs.push(format!("{name}={text}")),
            }
        }
        let method = method.to_uppercase();
        let mut call = Call::new(&client, address, &format!("{method} {target}?{}", pairs.join("&"))).key(key);
        if let Some(content) = operation.pointer("/requestBody/content/application~1json") {
            call = call.body(example_of(content));
        }
        let reply = call.await;
        if reply.status >= 300 {
            failing.push(format!("{method} {path}: {}", reply.verdict()));
        }
    }
    failing
}

/// Returns the demo's process and its address. Its files go in the setup's folder.
pub async fn start_demo(setup: &Setup) -> (Process, String) {
    let port = free_port().to_string();
    let mut demo = command(setup, &["demo", "--port", &port]);
    let demo = Process(demo.env("TMPDIR", setup.path("")).stdout(Stdio::null()).spawn().unwrap());
    let address = format!("127.0.0.1:{port}");
    let client = Call::client();
    eventually("the demo listens", async || Call::new(&client, &address, "GET /healthz").try_send().await.is_ok())
        .await;
    (demo, address)
}

#[tokio::test]
async fn the_demos_examples_succeed() {
    let setup = Setup::bare();
    let (_demo, address) = start_demo(&setup).await;
    // `/me` needs the cookie of a login, and the keys of the demo's accounts are in its YAML.
    let expected = [
        "GET /me: 401 UNAUTHENTICATED",
        "POST /account/keys: 409 READ_ONLY",
        "DELETE /account/keys/{id}: 409 READ_ONLY",
    ];
    assert_eq!(failing_examples(&address, "demo-pro-plan-key").await, expected);
}

#[tokio::test]
async fn the_examples_from_init_succeed() {
    let setup = empty_folder();
    let output = init(&setup, &format!("http://{}/graphql", album()), &["--mutations"]).await;
    let gateway = serve(setup).await;
    let mut failing = failing_examples(&gateway.address.to_string(), key(&output)).await;
    // `init` cannot know anybody's password.
    failing.retain(|failure| {
        !matches!(failure.as_str(), "GET /me: 401 UNAUTHENTICATED" | "POST /login: 401 LOGIN_FAILED")
    });
    assert_eq!(failing, [""; 0]);
}

#[tokio::test]
async fn an_example_has_only_what_is_required_and_keeps_to_the_bounds() {
    let api = Api::new(
        "query Items($first: Int!, $owner: String!, $tags: [String!], $where: Filter) {
           items(first: $first, owner: $owner, tags: $tags, where: $where) { id } }",
        "
        routes:
          POST /items: { operation: Items, params: { first: { min: 5 }, owner: { pattern: '^[A-Z]{3}$', max_length: 3 } } }
          GET /items: { operation: Items, params: { owner: { pattern: '^x-y$' } } }",
    )
    .await;
    let body = &api.operation("post /items")["requestBody"]["content"]["application/json"];
    assert_eq!(body["example"], json!({ "first": 5, "owner": "EXA" }));
    assert_eq!(api.parameter("get /items", "first")["example"], 1);
    assert!(api.parameter("get /items", "owner").get("example").is_none(), "no valid value is known");
    assert!(api.parameter("get /items", "where")["content"]["application/json"].get("example").is_none());
}
