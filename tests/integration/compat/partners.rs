//! Partners who hold only API keys, in front of a PostGraphile that takes identity from a JWT.

use std::fs;

use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

use super::server::Server;
use crate::init::{empty_folder, init, key};
use crate::support::postgres::Postgres;
use crate::support::process::{Served, run};
use crate::support::{Call, Setup, eventually};

const YEAR_2100: u64 = 4_102_444_800;
const SHOP_SECRET: &str = "the-secret-that-postgraphile-verifies";
const PROVIDER_SECRET: &str = "the-secret-of-the-identity-provider";

/// Adds the settings of the recipe in docs/servers.md to what `init` wrote.
fn add_identity(setup: &Setup) {
    let mut config: Value = serde_yaml::from_str(&fs::read_to_string(setup.config()).unwrap()).unwrap();
    let claims = json!({ "aud": "postgraphile", "role": "partner", "tenant": { "from": "account.tenant" } });
    config["upstreams"]["api"]["headers"]["Authorization"] =
        json!({ "jwt": { "secret": SHOP_SECRET, "claims": claims } });
    config["auth"]["jwt"] = json!({ "secret": PROVIDER_SECRET, "accounts": "linked" });
    config["listen"] = "127.0.0.1:0".into();
    fs::write(setup.config(), serde_yaml::to_string(&config).unwrap()).unwrap();
}

/// Runs a command whose arguments hold no space, and returns what it printed.
async fn command(setup: &Setup, line: &str) -> String {
    let output = run(setup, &Vec::from_iter(line.split(' '))).await;
    assert!(output.ok, "{line}: {}", output.stderr);
    output.stdout.trim().to_owned()
}

/// Returns the new account's key.
async fn add_partner(setup: &Setup, name: &str) -> String {
    command(setup, &format!("accounts create {name} --plan pro --attribute tenant={name}")).await;
    command(setup, &format!("keys create {name}")).await
}

fn bearer(secret: &str, mut claims: Value) -> String {
    claims["exp"] = YEAR_2100.into();
    let key = EncodingKey::from_secret(secret.as_bytes()).unwrap();
    format!("Bearer {}", jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap())
}

async fn items(call: Call) -> Vec<String> {
    let reply = call.await;
    assert_eq!(reply.status, 200, "{}", reply.text);
    let page = reply.json();
    page["items"].as_array().unwrap().iter().map(|order| order["item"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Node.js packages: run tests/run"]
async fn each_partner_sees_only_its_own_rows_until_it_is_suspended() {
    let database = Postgres::launch();
    let options = json!({ "jwtSecret": SHOP_SECRET, "pgDefaultRole": "visitor" });
    let server = Server::postgraphile(&database, "shop", options).await;
    let setup = empty_folder();
    let key_without_tenant = key(&init(&setup, &server.url, &["--mutations"]).await).to_owned();
    add_identity(&setup);
    let north = add_partner(&setup, "north").await;
    let south = add_partner(&setup, "south").await;
    // PostGraphile judges a token's times by the system's clock, so the gateway runs on that too.
    let gateway = Served::start(&setup).await;
    let orders = || gateway.call("GET /orders");

    assert_eq!(items(orders().key(&north)).await, ["Skis", "Gloves"]);
    assert_eq!(items(orders().key(&south)).await, ["Parasol"]);
    assert_eq!(gateway.call("POST /orders").key(&south).body(json!({ "item": "Towel" })).await.status, 201);
    assert_eq!(items(orders().key(&south)).await, ["Parasol", "Towel"]);

    south_cannot_reach_norths_rows(&gateway, &south).await;
    assert_eq!(items(orders().key(&north)).await, ["Skis", "Gloves"]);
    assert_eq!(orders().key(&key_without_tenant).await.status, 403);

    let token = bearer(PROVIDER_SECRET, json!({ "sub": "north" }));
    assert_eq!(items(orders().header("Authorization", &token)).await, ["Skis", "Gloves"]);
    command(&setup, "accounts update north --suspend").await;
    eventually("the key is refused", async || orders().key(&north).await.verdict() == "403 ACCOUNT_SUSPENDED").await;
    assert_eq!(orders().header("Authorization", &token).await.verdict(), "403 ACCOUNT_SUSPENDED");
    assert_eq!(items(orders().key(&south)).await, ["Parasol", "Towel"]);
}

async fn south_cannot_reach_norths_rows(gateway: &Served, south: &str) {
    let call = |request: &str| gateway.call(request).key(south);
    assert_eq!(call("GET /orders/1").await.status, 404);
    assert_eq!(call("PATCH /orders/1").body(json!({ "item": "Sand" })).await.status, 404);
    assert_eq!(call("DELETE /orders/1").await.status, 404);
    assert_eq!(call("POST /orders").body(json!({ "item": "Sand", "tenant": "north" })).await.status, 403);
    assert!(items(call("GET /orders?tenant=north")).await.is_empty());

    // The gateway's token replaces the caller's, even one that PostGraphile would accept.
    let as_north = bearer(SHOP_SECRET, json!({ "aud": "postgraphile", "role": "partner", "tenant": "north" }));
    assert_eq!(items(call("GET /orders").header("Authorization", as_north)).await, ["Parasol", "Towel"]);
}
