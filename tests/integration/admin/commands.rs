use querygate::clock::{HOUR, MINUTE};
use serde_json::{Value, json};

use super::{SQLITE, column, setup, start};
use crate::call::closed_pipe;
use crate::support::process::{command, run};
use crate::support::{Setup, eventually};

async fn printed(setup: &Setup, line: &str) -> String {
    let output = run(setup, &Vec::from_iter(line.split(' '))).await;
    assert!(output.ok, "{line}: {}", output.stderr);
    output.stdout
}

async fn json_of(setup: &Setup, line: &str) -> Value {
    printed(setup, &format!("{line} --json")).await.parse().unwrap()
}

pub async fn the_commands_manage_a_running_gateway(database: &str) {
    let (upstream, gateway, admin) = start(database).await;
    let setup = &gateway.setup;
    printed(setup, "accounts create acme --plan pro --override monthly=9000/month").await;
    assert_eq!(admin.column("GET /accounts/acme/counters", "limit").await[0], 9000);
    let key = printed(setup, "keys create acme --expires 2999-01").await;
    let gives = async |status| gateway.call("GET /a").key(key.trim()).await.status == status;
    eventually("the key works", async || gives(200).await).await;
    drop(upstream);

    assert_eq!(json_of(setup, "accounts list").await, admin.call("GET /accounts").await.json());
    // The API goes first, because it saves the key's last use before it answers.
    assert_eq!(admin.call("GET /accounts/acme").await.json(), json_of(setup, "accounts show acme").await);
    assert!(printed(setup, "accounts list acm").await.ends_with("acme  pro   active  database  monthly=9000/month\n"));
    assert_eq!(json_of(setup, "accounts update acme --suspend --no-overrides").await["overrides"], json!({}));
    eventually("it is suspended", async || gives(403).await).await;
    let ids = column(&json_of(setup, "keys list acme").await, "id");
    printed(setup, &format!("keys revoke acme {}", ids[0].as_str().unwrap())).await;
    eventually("the key is revoked", async || gives(401).await).await;

    let refused = run(setup, &["accounts", "update", "acme", "--plan", "fre"]).await;
    assert!(!refused.ok && refused.stderr.contains("did you mean `free`"), "{}", refused.stderr);
    printed(setup, "accounts delete acme").await;
    assert_eq!(json_of(setup, "accounts log").await, admin.call("GET /audit").await.json());
}

pub async fn usage_is_exported_and_limits_are_proposed(database: &str) {
    let (_upstream, gateway, admin) = start(database).await;
    let setup = &gateway.setup;
    let key = admin.sign_up("=SUM(1,\"2\")", "pro").await;
    for (calls, pause) in [(7, MINUTE), (6, HOUR), (1, 0)] {
        gateway.statuses(calls, |gateway| gateway.call("GET /a").key(&key)).await;
        gateway.advance(pause);
    }
    gateway.statuses(4, |gateway| gateway.call("GET /a").key("filed-key")).await;
    gateway.call("GET /a").await;

    let csv = admin.call("GET /usage?format=csv").await.text;
    let lines = [
        "hour,account,route,calls,refusals,errors,cost,busiest_minute,billed",
        r#"2030-01-15T00:00:00Z,"'=SUM(1,""2"")",GET /a,13,0,0,0,7,13"#,
        "2030-01-15T01:00:00Z,,GET /a,1,0,1,0,1,0",
        r#"2030-01-15T01:00:00Z,"'=SUM(1,""2"")",GET /a,1,0,0,0,1,1"#,
        "2030-01-15T01:00:00Z,filed,GET /a,4,1,0,0,4,3",
    ];
    assert_eq!(csv, lines.join("\r\n") + "\r\n");
    assert_eq!(printed(setup, "usage --csv").await, csv);
    assert_eq!(admin.paged_column("/usage", 3, "calls").await, json!([13, 1, 1, 4]));
    assert_eq!(admin.column("GET /usage?to=2030-01-15T01:00", "account").await, json!(["=SUM(1,\"2\")"]));
    assert_eq!(json_of(setup, "usage filed").await, admin.call("GET /accounts/filed/usage").await.json());
    assert_eq!(json_of(setup, "usage --from 2031-01").await, json!({ "items": [], "next": null }));

    let proposed = printed(setup, "usage --suggest").await;
    let limits = &serde_yaml::from_str::<Value>(&proposed).unwrap()["plans"]["pro"]["limits"];
    assert_eq!(
        *limits,
        json!({
            "plan_per_minute": { "rate": "20/minute", "shadow": true },
            "plan_per_hour": { "rate": "30/hour", "shadow": true },
        })
    );
    setup.clone().yaml(&proposed.replace(r#""GET /a":"#, "GET /a:\n    operation: A"));
    printed(setup, "check").await;
}

#[tokio::test]
async fn a_new_key_is_printed_even_if_standard_error_is_closed() {
    let (_upstream, setup) = setup(SQLITE).await;
    printed(&setup, "accounts create acme --plan free").await;
    let output = command(&setup, &["keys", "create", "acme"]).stderr(closed_pipe()).output().unwrap();
    assert!(output.status.success() && output.stdout.starts_with(b"qg_"), "{output:?}");
}
