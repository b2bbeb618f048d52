//! `querygate init`

mod conventions;

use std::net::{SocketAddr, TcpListener};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::support::process::{Output, run};
use crate::support::{Act, Gateway, Setup, Upstream};

const SHOP: &str = include_str!("init/shop.graphql");

pub fn empty_folder() -> Setup {
    let setup = Setup::bare();
    fs::remove_dir_all(setup.path("queries")).unwrap();
    setup
}

/// The demo's GraphQL server, until the tests end.
pub fn album() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(|| actix_web::rt::System::new().block_on(async { querygate::demo::album::serve(listener)?.await }));
    address
}

/// Checks the files that a command wrote, and serves them on a free port.
pub async fn serve(setup: Setup) -> Gateway {
    let checked = run(&setup, &["check"]).await;
    let written = fs::read_to_string(setup.config()).unwrap();
    assert!(checked.ok, "{}\n{written}", checked.stderr);
    let rest: Vec<_> = written.lines().filter(|line| !line.starts_with("listen:")).collect();
    setup.yaml(&rest.join("\n")).start().await
}

pub async fn init(setup: &Setup, url: &str, more: &[&str]) -> Output {
    run(setup, &[&["init", "--upstream", url], more].concat()).await
}

pub fn key(output: &Output) -> &str {
    assert!(output.ok, "{}", output.stderr);
    output.stdout.split_whitespace().last().unwrap()
}

async fn route_names(setup: &Setup) -> Vec<Value> {
    let checked: Value = serde_json::from_str(&run(setup, &["check", "--json"]).await.stdout).unwrap();
    checked["routes"].as_array().unwrap().iter().map(|route| route["route"].clone()).collect()
}

#[tokio::test]
async fn the_album_is_served_at_once() {
    let setup = empty_folder();
    let output = init(&setup, &format!("http://{}/graphql", album()), &["--mutations"]).await;
    let key = key(&output);
    assert!(!fs::read_to_string(setup.config()).unwrap().contains(key));
    assert!(output.stdout.contains(&format!("curl -H 'X-API-Key: {key}' 'http://127.0.0.1:8080/users'")));

    let gateway = serve(setup).await;
    let call = |request| gateway.call(request).key(key);
    assert_eq!(gateway.call("GET /users").await.status, 401);
    assert_eq!(call("GET /users").await.json()["items"][0]["fullName"], "Ann Example");
    assert_eq!(call("GET /users?limit=101").await.status, 400);
    assert_eq!(call("GET /photos/search?text=a").await.status, 200);
    let created = call("POST /users").body(json!({ "fullName": "Sample", "email": "sample@example.com" })).await;
    assert_eq!(created.status, 201);
    assert_eq!(created.header("Location").unwrap(), format!("/users/{}", created.json()["id"].as_str().unwrap()));
    assert_eq!(call("PATCH /users/2").body(json!({ "fullName": "Renamed" })).await.json()["fullName"], "Renamed");
    assert_eq!(call("DELETE /users/2").await.status, 200);
    assert_eq!(call("GET /users/2").await.status, 404);

    let login =
        |password| gateway.call("POST /login").body(json!({ "email": "ann@example.com", "password": password }));
    assert!(login("correct horse").await.json()["token"].is_string());
    assert_eq!(gateway.statuses(6, |_| login("guess")).await, [401, 401, 401, 401, 401, 429]);
}

#[tokio::test]
async fn a_schema_file_gives_bounded_operations_with_no_secrets() {
    let (setup, shop) = (empty_folder().file("shop.graphql", SHOP), Upstream::answering("").await);
    let output = init(&setup, &shop.url(), &["--schema", "shop.graphql", "--mutations"]).await;
    let key = key(&output);
    let categories = ["GET /categories", "GET /categories/{slug}"];
    let products = ["GET /products", "POST /products", "GET /products/{id}", "DELETE /products/{id}"];
    let others = ["GET /search", "POST /sign-in", "GET /viewer"];
    assert_eq!(route_names(&setup).await, [&categories[..], &products, &others].concat());
    let operations = fs::read_to_string(setup.path("queries/operations.graphql")).unwrap();
    for absent in ["passwordHash", "apiToken", "resetToken", "price", "related", "$last", "$where"] {
        assert!(!operations.contains(absent), "{absent}: {operations}");
    }

    let gateway = serve(setup).await;
    gateway.call("GET /categories").key(key).await;
    assert_eq!(shop.last().variables(), json!({ "limit": 20 }));
    shop.will(Act::json(json!({ "data": { "createProduct": { "userErrors": [{ "message": "taken" }] } } })));
    assert_eq!(gateway.call("POST /products").key(key).body(json!({ "name": "a" })).await.status, 422);
    for (result, status) in [
        (json!({ "__typename": "UserError", "message": "no" }), 401),
        (json!({ "__typename": "Session", "accessToken": "t" }), 200),
    ] {
        shop.will(Act::json(json!({ "data": { "signIn": result } })));
        assert_eq!(
            gateway.call("POST /sign-in").body(json!({ "username": "a", "password": "b" })).await.status,
            status
        );
    }
}

#[tokio::test]
async fn the_only_mutation_that_is_not_asked_for_is_a_login() {
    let setup = empty_folder().file("shop.graphql", SHOP);
    key(&init(&setup, &Upstream::answering("").await.url(), &["--schema", "shop.graphql"]).await);
    let mut routes = route_names(&setup).await;
    routes.retain(|route| !route.as_str().unwrap().starts_with("GET"));
    assert_eq!(routes, ["POST /sign-in"]);
}

#[tokio::test]
async fn a_secret_header_is_sent_but_not_written() {
    let (setup, upstream) = (empty_folder().file("shop.graphql", SHOP), Upstream::answering("{}").await);
    let refused = init(&setup, &upstream.url(), &["--header", "X-Secret: hunter2"]).await;
    assert_eq!(upstream.last().header("X-Secret"), Some("hunter2"));
    assert!(!refused.ok && refused.stderr.contains("--schema") && !setup.config().exists(), "{}", refused.stderr);

    let output = init(&setup, &upstream.url(), &["--header", "X-Secret: hunter2", "--schema", "shop.graphql"]).await;
    assert!(output.stdout.contains("export UPSTREAM_X_SECRET="), "{}", output.stderr);
    assert!(!(fs::read_to_string(setup.config()).unwrap() + &output.stdout).contains("hunter2"));
    serve(setup.variable("UPSTREAM_X_SECRET", "later")).await.call("GET /viewer").key(key(&output)).await;
    assert_eq!(upstream.last().header("X-Secret"), Some("later"));
}

#[tokio::test]
async fn nothing_is_written_if_anything_is_in_the_way() {
    let url = format!("http://{}/graphql", album());
    for obstacle in ["config/querygate.yaml", "config", "queries/mine.graphql", "queries"] {
        let setup = empty_folder().file(obstacle, "mine");
        let output = init(&setup, &url, &[]).await;
        assert!(!output.ok && output.stderr.starts_with(&format!("{obstacle} is in the way")), "{}", output.stderr);
        assert_eq!(fs::read_to_string(setup.path(obstacle)).unwrap(), "mine");
        assert_eq!(fs::read_dir(setup.folder.path()).unwrap().count(), 1);
    }
}

#[tokio::test]
async fn the_compose_example_passes_check() {
    let album = format!("http://{}/graphql", album());
    let setup = [
        ("UPSTREAM_URL", album.as_str()),
        ("API_KEY", "a-long-enough-key"),
        ("ADMIN_TOKEN", "a-long-enough-token"),
        ("POSTGRES_PASSWORD", "pw"),
    ]
    .into_iter()
    .fold(empty_folder(), |setup, (name, value)| setup.variable(name, value));
    let output =
        run(&setup, &["check", "-c", concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/config/querygate.yaml")]).await;
    assert!(output.ok, "{}", output.stderr);
}
