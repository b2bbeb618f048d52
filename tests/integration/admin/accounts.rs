use querygate::clock::DAY;
use serde_json::json;

use super::{Admin, YAML, another_node, setup, start};
use crate::support::eventually;
use crate::support::process::run;

pub async fn each_change_is_in_force_when_it_is_answered(database: &str) {
    let (_upstream, gateway, admin) = start(database).await;
    let key = admin.sign_up("acme", "free").await;
    assert_eq!(gateway.statuses(4, |gateway| gateway.call("GET /a").key(&key)).await, [200, 200, 200, 429]);
    for (change, verdicts) in [
        (json!({ "overrides": { "requests": "4/min" } }), ["200", "429 RATE_LIMITED"]),
        (json!({ "plan": "pro", "overrides": {} }), ["200"; 2]),
        (json!({ "suspended": true }), ["403 ACCOUNT_SUSPENDED"; 2]),
        (json!({ "suspended": false }), ["200"; 2]),
    ] {
        let account = admin.call("PATCH /accounts/acme").body(&change).await.json();
        assert!(change.as_object().unwrap().iter().all(|(field, value)| account[field] == *value), "{account}");
        for verdict in verdicts {
            assert_eq!(gateway.call("GET /a").key(&key).await.verdict(), verdict, "{change}");
        }
    }
    assert_eq!(admin.call("DELETE /accounts/acme").await.status, 204);
    assert_eq!(gateway.call("GET /a").key(&key).await.status, 401);
    assert_eq!(admin.call("GET /accounts/acme").await.verdict(), "404 NOT_FOUND");
    assert_eq!(admin.column("GET /accounts/acme/usage", "calls").await, json!([12]));

    let actions = [&["account.delete"][..], &["account.update"; 4], &["key.create", "account.create"]].concat();
    assert_eq!(admin.paged_column("/audit", 3, "action").await, json!(actions));
    assert_eq!(admin.column("GET /audit?limit=1", "actor").await, json!(["api 127.0.0.1"]));
}

pub async fn an_account_has_a_start_and_attributes_wherever_it_is_kept(database: &str) {
    let (_upstream, gateway, admin) = start(database).await;
    let details = async |name: &str| {
        let account = admin.call(&format!("GET /accounts/{name}")).await.json();
        json!([account["starts"], account["attributes"]])
    };
    admin
        .call("POST /accounts")
        .body(json!({ "name": "acme", "plan": "free", "attributes": { "a": 1, "b": "2" } }))
        .await;
    assert_eq!(details("acme").await, json!(["2030-01-15", { "a": 1, "b": "2" }]));
    admin.call("PATCH /accounts/acme").body(json!({ "attributes": { "a": null, "c": [true] } })).await;
    let update =
        ["accounts", "update", "acme", "--starts", "2030-01-31", "--attribute", "d=04", "--remove-attribute", "b"];
    let printed = run(&gateway.setup, &update).await;
    assert!(printed.stdout.contains("2030-01-31") && printed.stdout.contains("d=04"), "{}", printed.stderr);
    assert_eq!(details("acme").await, json!(["2030-01-31", { "c": [true], "d": "04" }]));
    let too_much = json!({ "attributes": { "e": "e".repeat(4090) } });
    assert_eq!(admin.call("PATCH /accounts/acme").body(too_much).await.status, 400);

    let in_yaml = |keys: &str| YAML.replace("filed: { ", &format!("filed: {{ {keys}, "));
    gateway.reload(&in_yaml("starts: 2030-01-31, attributes: { tenant: '42' }")).await.unwrap();
    assert_eq!(details("filed").await, json!(["2030-01-31", { "tenant": "42" }]));
    for (keys, reason) in [("starts: soon", "a date"), ("attributes: { a: { b: 1 } }", "must be a string")] {
        assert!(gateway.reload(&in_yaml(keys)).await.unwrap_err().to_string().contains(reason), "{keys}");
    }
}

pub async fn keys_rotate_and_expire(database: &str) {
    let (_upstream, gateway, admin) = start(database).await;
    let old = admin.sign_up("acme", "pro").await;
    gateway.advance(1);
    let issued = admin.call("POST /accounts/acme/keys").body(json!({ "expires_at": "2030-01-16" })).await.json();
    let new = issued["key"].as_str().unwrap();
    let statuses =
        async || [gateway.call("GET /a").key(&old).await.status, gateway.call("GET /a").key(new).await.status];
    assert_eq!(statuses().await, [200, 200]);
    for request in ["GET /accounts/acme", "GET /accounts/acme/keys", "GET /audit"] {
        let text = admin.call(request).await.text;
        assert!(text.contains(issued["id"].as_str().unwrap()) && !text.contains(&new[..12]), "{text}");
        assert!(!text.contains(&old[..12]), "{text}");
    }

    let ids = admin.column("GET /accounts/acme/keys", "id").await;
    let revoke = format!("DELETE /accounts/acme/keys/{}", ids[0].as_str().unwrap());
    assert_eq!([admin.call(&revoke).await.status, admin.call(&revoke).await.status], [204, 404]);
    assert_eq!(statuses().await, [401, 200]);
    gateway.advance(DAY);
    assert_eq!(statuses().await, [401, 401]);
    assert_eq!(admin.column("GET /accounts/acme/keys", "expired").await, json!([true]));
}

pub async fn any_name_works_and_lists_are_paged(database: &str) {
    let (_upstream, gateway, admin) = start(database).await;
    gateway.reload(&YAML.replace("accounts:", "accounts:\n  zed: { plan: pro }")).await.unwrap();
    for name in ["a%2Fb", "a/b c+d?#", "b_", "москва"] {
        let key = admin.sign_up(name, "free").await;
        assert_eq!(gateway.call("GET /a").key(key).await.status, 200);
    }
    assert_eq!(admin.call("GET /accounts/a%252Fb").await.json()["name"], "a%2Fb");
    assert_eq!(admin.call("GET /accounts/a%2Fb%20c+d%3F%23/").await.json()["name"], "a/b c+d?#");
    for size in 1..=7 {
        let names = admin.paged_column("/accounts", size, "name").await;
        assert_eq!(names, json!(["filed", "zed", "a%2Fb", "a/b c+d?#", "b_", "москва"]), "pages of {size}");
    }
    assert_eq!(admin.column("GET /accounts?search=D", "source").await, json!(["yaml", "yaml", "database"]));
    assert_eq!(admin.column("GET /accounts?search=_", "name").await, json!(["b_"]));
    assert_eq!(admin.call("GET /accounts/filed").await.json()["overrides"], json!({ "monthly": "50/month" }));
}

pub async fn bad_input_changes_nothing(database: &str) {
    let (_upstream, _gateway, admin) = start(database).await;
    admin.sign_up("acme", "free").await;
    let cases = r#"
        POST /accounts | {"name":"acme","plan":"pro"} | 409 ACCOUNT_EXISTS | exists
        POST /accounts | {"name":"filed","plan":"pro"} | 409 ACCOUNT_EXISTS | YAML
        POST /accounts | {"name":"..","plan":"pro"} | 400 INVALID_PARAMETER | URL
        POST /accounts | {"name":"a","plan":"fre"} | 400 INVALID_PARAMETER | did you mean `free`
        POST /accounts | {"name":"a","paln":"pro"} | 400 UNKNOWN_PARAMETER | did you mean `plan`
        POST /accounts | {"name":[],"plan":"pro"} | 400 INVALID_PARAMETER | `name`
        POST /accounts | {"name":"a"} | 400 MISSING_PARAMETER | `plan`
        POST /accounts | name=a | 400 INVALID_BODY | JSON
        PATCH /accounts/acme | {} | 400 MISSING_PARAMETER | plan
        PATCH /accounts/acme | {"suspended":"yes"} | 400 INVALID_PARAMETER | `suspended`
        PATCH /accounts/acme | {"overrides":{"montly":"1/day"}} | 400 INVALID_PARAMETER | did you mean `monthly`
        PATCH /accounts/acme | {"overrides":{"monthly":"lots"}} | 400 INVALID_PARAMETER | monthly
        PATCH /accounts/acme | {"starts":"2030-02-30"} | 400 INVALID_PARAMETER | a date
        PATCH /accounts/acme | {"starts":"2030-02-03T09:00"} | 400 INVALID_PARAMETER | a date
        PATCH /accounts/acme | {"attributes":{"a":1.5}} | 400 INVALID_PARAMETER | every digit
        PATCH /accounts/acme | {"attributes":{"a":"b\nc"}} | 400 INVALID_PARAMETER | control character
        PATCH /accounts/acme | {"attributes":{"a.b":1}} | 400 INVALID_PARAMETER | a dot
        PATCH /accounts/filed | {"plan":"pro"} | 409 READ_ONLY | YAML
        DELETE /accounts/filed | | 409 READ_ONLY | YAML
        DELETE /accounts/acme?dry_run=1 | | 400 UNKNOWN_PARAMETER | dry_run
        POST /accounts/filed/keys | | 409 READ_ONLY | YAML
        POST /accounts/nobody/keys | | 404 NOT_FOUND | nobody
        POST /accounts/acme/keys | {"expires_at":"2020-01-01"} | 400 INVALID_PARAMETER | future
        GET /accounts/%00 | | 404 NOT_FOUND | account
        GET /accounts/%FF | | 400 INVALID_PARAMETER | UTF-8
        GET /accounts?limit=0 | | 400 INVALID_PARAMETER | `limit`
        GET /accounts?cursor=x | | 400 INVALID_PARAMETER | `cursor`
        GET /accounts/nobody/usage | | 404 NOT_FOUND | nobody
        GET /usage?from=yesterday | | 400 INVALID_PARAMETER | `from`
        GET /usage?from=2030-01&to=2030-01 | | 400 INVALID_PARAMETER | later
        DELETE /accounts/acme/counters?name=montly | | 400 INVALID_PARAMETER | did you mean `monthly`
        DELETE /addresses/nowhere/counters | | 400 INVALID_PARAMETER | IPv4
        PUT /accounts/acme | | 405 METHOD_NOT_ALLOWED | PATCH
        GET /account | | 404 ROUTE_NOT_FOUND | /accounts"#;
    for case in cases.trim().lines() {
        let [request, body, verdict, detail] = Vec::from_iter(case.split('|').map(str::trim))[..] else { panic!() };
        let reply = admin.call(request).body(body).await;
        assert_eq!(reply.header("content-type"), Some("application/problem+json"), "{case}");
        assert!(reply.verdict() == verdict && reply.text.contains(detail), "{case}: {}", reply.text);
    }
    assert_eq!(admin.call("POST /accounts").body(" ".repeat(65_537)).await.verdict(), "413 BODY_TOO_LARGE");
    assert_eq!(admin.column("GET /audit", "action").await, json!(["key.create", "account.create"]));
}

pub async fn changes_reach_a_second_node(database: &str) {
    let (_upstream, setup) = setup(database).await;
    let admin = Admin::of(&setup);
    let (second, _first) = tokio::join!(another_node(&setup).start(), setup.start());
    let key = admin.sign_up("acme", "pro").await;
    let gives = async |status| second.call("GET /a").key(&key).await.status == status;
    eventually("the key works", async || gives(200).await).await;
    admin.call("PATCH /accounts/acme").body(json!({ "suspended": true })).await;
    eventually("it is suspended", async || gives(403).await).await;
    admin.call("DELETE /accounts/acme").await;
    eventually("it is gone", async || gives(401).await).await;
}

pub async fn a_plan_in_use_cannot_vanish_unnoticed(database: &str) {
    let (_upstream, gateway, admin) = start(database).await;
    let key = admin.sign_up("acme", "pro").await;
    let refusal = gateway.reload(&YAML.replace("pro:", "gold:")).await.unwrap_err();
    assert!(refusal.to_string().contains("`pro`"), "{refusal}");
    let reload = admin.call("GET /status").await.json()["reload"].take();
    assert_eq!((&reload["ok"], &reload["problems"][0]["key"]), (&json!(false), &json!("plans")));
    assert_eq!(gateway.call("GET /a").key(&key).await.status, 200);

    let gateway = gateway.stop().await.start().await;
    assert_eq!(gateway.call("GET /a").key(&key).await.verdict(), "503 AUTH_UNAVAILABLE");
    assert_eq!(admin.call("GET /status").await.json()["missing_plans"], json!({ "pro": 1 }));
    admin.call("PATCH /accounts/acme").body(json!({ "plan": "gold" })).await;
    assert_eq!(gateway.call("GET /a").key(&key).await.status, 200);
    let status = admin.call("GET /status").await.json();
    assert_eq!((&status["missing_plans"], &status["drift"]), (&json!({}), &json!([])));
}
