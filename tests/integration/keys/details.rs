use std::io::Write;
use std::process::Stdio;

use querygate::clock::{HOUR, SECOND};
use querygate::db::hash_key;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Executor};

use super::{issue, setup, start};
use crate::admin::{Admin, column};
use crate::db::connect;
use crate::support::process::{command, run};

pub async fn a_key_has_a_name_and_a_prefix_and_is_found_from_its_text(database: &str) {
    let (_upstream, gateway, admin) = start(database).await;
    admin.call("POST /accounts").body(json!({ "name": "acme", "plan": "pro" })).await;
    let created = run(&gateway.setup, &["keys", "create", "acme", "--name", "CI", "--scope", "read,orders"]).await;
    let key = created.stdout.trim();
    let find = async |key: &str| admin.call("POST /keys/find").body(json!({ "key": key })).await;
    let found = find(&format!(" {key}\n")).await.json();
    let details = json!([found["account"], found["name"], found["prefix"], found["scopes"]]);
    assert_eq!(details, json!(["acme", "CI", &key[..11], ["orders", "read"]]));
    assert_eq!(admin.column("GET /accounts/acme/keys", "id").await, json!([found["id"]]));
    let audit = admin.call("GET /audit").await.text;
    assert!(audit.contains("scopes orders read") && !audit.contains(&key[..11]), "{audit}");

    let mut finding =
        command(&gateway.setup, &["keys", "find"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(finding.stdin.take().unwrap(), "{key}").unwrap();
    let printed = String::from_utf8(finding.wait_with_output().unwrap().stdout).unwrap();
    assert!(printed.contains("\nacme ") && printed.contains("orders,read") && !printed.contains(key), "{printed}");

    let in_yaml = find("reader").await.json();
    assert_eq!(json!([in_yaml["account"], in_yaml["name"], in_yaml["prefix"]]), json!(["filed", "Reports", null]));
    let unknown = find("qg_unknown").await;
    assert!(unknown.verdict() == "404 NOT_FOUND" && !unknown.text.contains("qg_unknown"));
}

pub async fn a_keys_last_use_is_saved_apart_from_calls(database: &str) {
    let (_upstream, gateway, admin) = start(database).await;
    admin.call("POST /accounts").body(json!({ "name": "acme", "plan": "pro" })).await;
    let issued = issue(&admin, "acme", json!({})).await;
    let last_use = async || admin.column("GET /accounts/acme/keys", "last_used_at").await[0].take();
    assert_eq!(last_use().await, Value::Null);
    gateway.call("GET /a").key(&issued.key).await;
    assert_eq!(last_use().await, "2030-01-15T00:00:00Z");

    // Within a minute of a noted use, a call leaves nothing to save.
    gateway.advance(59 * SECOND);
    gateway.call("GET /a").key(&issued.key).await;
    assert_eq!(gateway.node.gateway.key_uses.unsaved(), []);

    gateway.advance(HOUR);
    gateway.call("GET /a").key(&issued.key).await;
    gateway.call("GET /a").key("reader").await;
    let _gateway = gateway.stop().await.start().await;
    assert_eq!(last_use().await, "2030-01-15T01:00:59Z");
    let in_yaml = column(&admin.call("GET /accounts/filed/keys").await.json(), "last_used_at").to_string();
    assert!(in_yaml.contains("2030-01-15T01:00:59Z") && in_yaml.contains("null"), "{in_yaml}");
}

pub async fn a_key_from_an_earlier_release_keeps_all_its_powers(database: &str) {
    let mut connection = connect(database).await;
    sqlx::migrate!().run_to(3, &mut connection).await.unwrap();
    let rows = format!(
        "INSERT INTO accounts VALUES ('acme', 'pro', '{{}}', 0, 0, 1);
         INSERT INTO api_keys VALUES ('acme', 'old', '{}', 0, NULL)",
        hex::encode(hash_key(b"qg_old"))
    );
    connection.execute(AssertSqlSafe(rows)).await.unwrap();
    sqlx::Connection::close(connection).await.unwrap();

    let (_upstream, setup) = setup(database).await;
    let admin = Admin::of(&setup);
    let gateway = setup.start().await;
    for request in ["GET /a", "POST /orders", "GET /account/keys"] {
        assert_eq!(gateway.call(request).key("qg_old").await.status, 200, "{request}");
    }
    let found = admin.call("POST /keys/find").body(json!({ "key": "qg_old" })).await.json();
    assert_eq!(json!([found["id"], found["prefix"], found["scopes"]]), json!(["old", null, null]));
}
