use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{Admin, SQLITE, YAML, another_node, setup, start};
use crate::support::process::Process;
use crate::support::{Gateway, eventually, free_port};

/// What is left of each counter, by the name of its limit.
async fn remaining(admin: &Admin, request: &str) -> Value {
    let page = admin.call(request).await.json();
    let counters = page["items"].as_array().unwrap_or_else(|| panic!("{page}")).iter();
    counters.map(|counter| (counter["name"].as_str().unwrap(), counter["remaining"].clone())).collect()
}

async fn reset_an_account(gateway: &Gateway, admin: &Admin) {
    let key = admin.sign_up("acme", "free").await;
    let call = |gateway: &Gateway| gateway.call("GET /a").key(&key);
    assert_eq!(gateway.call("GET /keyed").key(&key).await.status, 200);
    gateway.node.storage.flush(&gateway.node.gateway).await;
    assert_eq!(gateway.statuses(3, call).await, [200, 200, 429]);
    let used = json!({ "requests": 0, "monthly": 97, "each_key": 0, "watch": 0 });
    assert_eq!(remaining(admin, "GET /accounts/acme/counters").await, used);
    let id = admin.column("GET /accounts/acme/keys", "id").await;
    assert_eq!(admin.column("GET /accounts/acme/counters?name=each_key", "key").await, id);

    assert_eq!(remaining(admin, "DELETE /accounts/acme/counters?name=requests").await, json!({ "requests": 3 }));
    assert_eq!(remaining(admin, "GET /accounts/acme/counters").await["monthly"], 97);
    let whole = json!({ "requests": 3, "monthly": 100, "each_key": 1, "watch": 1 });
    assert_eq!(remaining(admin, "DELETE /accounts/acme/counters").await, whole);
    assert_eq!(gateway.call("GET /keyed").key(&key).await.status, 200);
    assert_eq!(admin.column("GET /audit?limit=2", "detail").await, json!(["all limits", "requests"]));
}

async fn reset_an_address(gateway: &Gateway, admin: &Admin) {
    let call = |gateway: &Gateway| gateway.call("GET /open").address("2001:db8::1");
    assert_eq!(gateway.statuses(3, call).await, [200, 200, 429]);
    let left = remaining(admin, "GET /addresses/2001:DB8::2/counters").await;
    assert_eq!(left, json!({ "flood": 999_998, "requests": 0, "login_per_ip": 30 }));
    admin.call("DELETE /addresses/2001:db8::1/counters").await;
    assert_eq!(call(gateway).await.status, 200);
}

async fn unlock_a_login(gateway: &Gateway, admin: &Admin) {
    let guess =
        async |address| gateway.call("POST /login").address(address).body(json!({ "name": "Ann" })).await.status;
    let (home, away, other) = ("192.0.2.1", "192.0.2.2", "192.0.2.3");
    assert_eq!([guess(home).await, guess(home).await, guess(away).await, guess(other).await], [401, 401, 401, 429]);
    assert_eq!(remaining(admin, "GET /logins/ANN/counters").await["login_per_account"], 0);
    admin.call("DELETE /logins/ann/counters?address=192.0.2.2").await;
    assert_eq!([guess(other).await, guess(home).await], [401, 429]);
    // With no address, the reset reaches every address that the name was tried from.
    admin.call("DELETE /logins/ann/counters").await;
    assert_eq!(guess(home).await, 401);
}

pub async fn an_accounts_counters_are_read_and_reset_for_good(database: &str) {
    let (_upstream, gateway, admin) = start(database).await;
    reset_an_account(&gateway, &admin).await;
    let _gateway = gateway.stop().await.start().await;
    assert_eq!(remaining(&admin, "GET /accounts/acme/counters").await["monthly"], 99);
}

pub async fn a_reset_reaches_a_second_node(database: &str) {
    let (_upstream, first, admin) = start(database).await;
    let second = another_node(&first.setup).start().await;
    let call = |gateway: &Gateway| gateway.call("GET /a").key("filed-key");
    assert_eq!(second.statuses(4, call).await, [200, 200, 200, 429]);
    admin.call("DELETE /accounts/filed/counters").await;
    eventually("the second node admits it", async || call(&second).await.status == 200).await;
}

#[tokio::test]
async fn an_address_is_reset_and_a_login_unlocked() {
    let (_upstream, gateway, admin) = start(SQLITE).await;
    reset_an_address(&gateway, &admin).await;
    unlock_a_login(&gateway, &admin).await;
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn counters_in_redis_are_read_and_reset() {
    let (_upstream, setup) = setup(SQLITE).await;
    let port = free_port().to_string();
    let mut command = Command::new("redis-server");
    command.args(["--bind", "127.0.0.1", "--port", &port, "--save", ""]).current_dir(setup.folder.path());
    let redis = Process(command.stdout(Stdio::null()).spawn().expect("Redis is not installed: run tests/run"));
    eventually("Redis listens", async || std::net::TcpStream::connect(format!("127.0.0.1:{port}")).is_ok()).await;
    let admin = Admin::of(&setup);
    let gateway =
        setup.yaml(&format!("{YAML}counters: {{ redis: 'redis://127.0.0.1:{port}', timeout: 5s }}")).start().await;
    reset_an_account(&gateway, &admin).await;
    reset_an_address(&gateway, &admin).await;
    unlock_a_login(&gateway, &admin).await;
    assert!(admin.call("GET /metrics").await.text.contains("querygate_redis_up 1"));

    drop(redis);
    let audit = admin.call("GET /audit").await.text;
    assert_eq!(admin.call("DELETE /accounts/acme/counters").await.verdict(), "503 LIMITER_UNAVAILABLE");
    assert_eq!(admin.call("GET /audit").await.text, audit);
    eventually("it shows", async || admin.call("GET /metrics").await.text.contains("querygate_redis_up 0")).await;
}
