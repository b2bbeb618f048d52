use std::fs;

use querygate::clock::MINUTE;
use serde_json::{Value, json};

use super::{FIXTURES, SECRET_VALUE, add_new_keys, import, yaml_fixture};
use crate::init::{album, empty_folder};
use crate::support::process::run;
use crate::support::{Gateway, Upstream};

async fn import_album() -> (Gateway, String) {
    let setup = empty_folder().variable("ALBUM_ADDRESS", album());
    import(setup, &["apisix", &format!("{FIXTURES}/apisix.yaml")]).await
}

/// A public route that `changes` adds to.
fn route(upstream: &Upstream, uri: &str, changes: Value) -> Value {
    let mut route = json!({ "uri": uri, "upstream": { "nodes": { upstream.address.to_string(): 1 } } });
    route.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    if route["plugins"]["degraphql"].is_null() {
        route["plugins"]["degraphql"] = json!({ "query": "{ a }" });
    }
    route
}

async fn import_json(text: impl ToString) -> (Gateway, String) {
    import(empty_folder().file("peer.json", text.to_string()), &["apisix", "peer.json"]).await
}

/// The configuration that is written for routes with these changes, which are at `/0`, `/1` and so on.
async fn written<const N: usize>(changes: [Value; N], consumers: Value) -> Value {
    let upstream = Upstream::answering("").await;
    let routes = changes.into_iter().enumerate().map(|(index, one)| route(&upstream, &format!("/{index}"), one));
    let peer = json!({ "routes": Vec::from_iter(routes), "consumers": consumers });
    let setup = empty_folder().file("peer.json", peer.to_string());
    let output = run(&setup, &["import", "apisix", "peer.json"]).await;
    assert!(output.ok, "{}", output.stderr);
    serde_yaml::from_str(&fs::read_to_string(setup.config()).unwrap()).unwrap()
}

fn consumer(name: &str) -> Value {
    json!({ "username": name, "plugins": { "key-auth": { "key": name } } })
}

#[tokio::test]
async fn clients_keep_their_header_envelope_and_extra_keys() {
    let (gateway, _) = import_album().await;
    let expected = json!({ "data": { "user": { "id": "1", "fullName": "Ann Example" } } });
    let reply = gateway.call("POST /user").header("apikey", "mobile-key").body(r#"{"id":"1","trace":true}"#).await;
    assert_eq!(reply.json(), expected);
    assert_eq!((reply.header("X-RateLimit-Limit"), reply.header("X-RateLimit-Remaining")), (Some("2"), Some("1")));
    assert_eq!(gateway.call("GET /user?id=1&_=9").header("apikey", "mobile-key").await.json(), expected);
    assert_eq!(gateway.call("GET /user?id=1").await.status, 401);
    assert!(!fs::read_to_string(gateway.setup.config()).unwrap().contains("mobile-key"));
}

#[tokio::test]
async fn a_groups_limit_replaces_the_routes_and_paths_share_a_counter() {
    let (gateway, _) = import_album().await;
    let user = |key| move |gateway: &Gateway| gateway.call("GET /user?id=1").header("apikey", key);
    assert_eq!(gateway.statuses(3, user("mobile-key")).await, [200, 200, 429]);
    assert_eq!(gateway.statuses(2, user("printshop-key")).await, [200, 200]);
    assert_eq!(gateway.statuses(3, user("printshop-next-key")).await, [200, 200, 429]);

    assert_eq!(gateway.statuses(2, |gateway| gateway.call("GET /team")).await, [200, 200]);
    assert_eq!(gateway.statuses(2, |gateway| gateway.call("GET /v1/team")).await, [200, 429]);
    gateway.advance(MINUTE);
    assert_eq!(gateway.call("GET /team").await.status, 200);
}

#[tokio::test]
async fn restrictions_hold_and_are_listed() {
    let (gateway, printed) = import_album().await;
    let user = json!({ "user": { "fullName": "Sample", "email": "sample@example.com" } });
    let add = |key| gateway.call("POST /users").header("apikey", key).body(&user);
    assert_eq!(add("mobile-key").await.status, 403);
    assert_eq!(add("printshop-key").await.json(), json!({ "data": { "createUser": { "fullName": "Sample" } } }));
    assert_eq!(gateway.call("GET /emails").header("apikey", "mobile-key").await.status, 403);
    assert_eq!(gateway.call("GET /user?id=1").header("apikey", "office-key").await.status, 401);
    // Neither variable is in the route's `variables`.
    assert_eq!(
        gateway.call("GET /team?first=3&offset=1").await.json(),
        json!({ "data": { "users": [{ "id": "1" }] } })
    );
    for note in
        ["GET /emails is CLOSED", "`office` is left out", "`site` is left out", "`prometheus`", "ALBUM_ADDRESS="]
    {
        assert!(printed.contains(note), "{note}: {printed}");
    }
}

#[tokio::test]
async fn a_protection_that_cannot_be_carried_closes_the_route() {
    let upstream = Upstream::answering(json!({ "data": { "a": 1 } })).await;
    let protections = [
        json!({ "hosts": ["internal.example.com"] }),
        json!({ "vars": [["http_x_team", "==", "ops"]] }),
        json!({ "remote_addr": "10.0.0.1" }),
        json!({ "service_id": "internal" }),
        json!({ "service_id": "missing" }),
        json!({ "plugin_config_id": "missing" }),
        json!({ "status": 0 }),
        json!({ "plugins": { "jwt-auth": null } }),
        json!({ "plugins": { "a-plugin-of-our-own": {} } }),
        json!({ "plugins": { "limit-count": { "count": "$http_quota", "time_window": 1 } } }),
        json!({ "plugins": { "consumer-restriction": { "blacklist": ["other"] } } }),
        json!({ "plugins": { "key-auth": {}, "consumer-restriction": { "blacklist": ["app"] } } }),
        json!({ "plugins": { "key-auth": {}, "consumer-restriction": { "type": "route_id", "whitelist": ["app"] } } }),
        json!({ "plugins": { "key-auth": {}, "consumer-restriction": { "blacklist": ["$env://BANNED"] } } }),
        json!({ "plugins": { "proxy-rewrite": { "headers": { "set": { "X-Role": "$consumer_name" } } } } }),
        json!({ "plugins": { "proxy-rewrite": { "headers": { "set": { "X-Role": "$secret://vault/1/a/b" } } } } }),
        json!({ "plugins": { "proxy-rewrite": { "headers": { "set": { "X-Role": ["reader", "guest"] } } } } }),
        json!({ "plugins": { "proxy-rewrite": { "method": "PUT" } } }),
    ];
    let count = protections.len();
    let mut routes: Vec<_> =
        protections.into_iter().enumerate().map(|(index, one)| route(&upstream, &format!("/{index}"), one)).collect();
    routes.extend([format!("/{count}").as_str(), "/open"].map(|uri| route(&upstream, uri, json!({}))));
    routes.push(json!({ "uri": format!("/{count}"), "priority": 1, "plugins": { "fault-injection": {} } }));
    let services = json!([{ "id": "internal", "hosts": ["internal.example.com"] }]);
    let (gateway, _) =
        import_json(json!({ "routes": routes, "services": services, "consumers": [consumer("app")] })).await;
    for index in 0..=count {
        let call = || gateway.call(&format!("GET /{index}"));
        let statuses = [call().await.status, call().header("apikey", "app").await.status];
        assert!(matches!(statuses, [401, 403] | [404, 404]), "{index}: {statuses:?}");
    }
    assert_eq!(gateway.call("GET /open").await.status, 200);
}

#[tokio::test]
async fn replies_of_the_admin_api_are_read_with_their_global_rules() {
    let upstream = Upstream::answering(json!({ "data": { "a": 1 } })).await;
    let rewrite = json!({ "plugins": { "proxy-rewrite": { "headers": { "set": { "X-Role": "reader" }, "remove": ["Cookie"] } } } });
    let replies = [
        json!({ "total": 1, "list": [{ "key": "/apisix/routes/1", "value": route(&upstream, "/a", rewrite) }] }),
        json!({ "node": { "nodes": [{ "key": "/apisix/consumers/app", "value": consumer("app") }] } }),
        json!({ "key": "/apisix/consumers/app/credentials/2", "value": { "plugins": { "key-auth": { "key": "next" } } } }),
        json!({ "key": "/team/live/global_rules/1", "value": { "plugins": { "key-auth": { "header": "X-Token" } } } }),
        json!({ "total": 0, "list": {} }),
    ];
    let (gateway, _) = import_json(replies.map(|reply| reply.to_string()).concat()).await;
    assert_eq!(gateway.call("GET /a").await.status, 401);
    assert_eq!(gateway.call("GET /a").header("X-Token", "next").header("Cookie", "a=1").await.status, 200);
    assert_eq!((upstream.last().header("X-Role"), upstream.last().header("Cookie")), (Some("reader"), None));
}

#[tokio::test]
async fn a_peers_text_stays_text() {
    let upstream = Upstream::answering(json!({ "data": { "a": 1 } })).await;
    let text = "../x\" ${HOME}\npublic: true\u{2028}docs: false # ";
    let changes = json!({ "id": text, "desc": text, "plugins": { "key-auth": {}, "limit-count": { "count": 1, "time_window": 1 } } });
    let (gateway, _) = import_json(json!({ "routes": [route(&upstream, "/a", changes), { "id": text }] })).await;
    assert_eq!(gateway.call("GET /a").await.status, 401);
    let environment = Default::default();
    let config =
        querygate::config::Files::load(&gateway.setup.config(), &environment, &mut Default::default()).unwrap().config;
    assert_eq!((config.routes["GET /a"].summary.as_deref(), config.docs.enabled), (Some(text), true));
}

#[tokio::test]
async fn queues_counter_stores_and_origins_carry_over() {
    let upstream = Upstream::answering("").await;
    let plugins = json!({
        "cors": { "allow_origins": "https://app.example.com" },
        "limit-req": { "rate": 0.5, "burst": 2, "key_type": "var_combination", "key": "$remote_addr ${http_x_team}" },
        "limit-count": {
            "count": "${{QUOTA}}", "time_window": 3600, "key": "cookie_id",
            "policy": "redis", "redis_host": "127.0.0.1", "redis_port": 1, "redis_password": "hunter2",
        },
    });
    let peer = json!({ "routes": [route(&upstream, "/a", json!({ "methods": ["GET"], "plugins": plugins }))] });
    let setup = empty_folder().file("peer.json", peer.to_string());
    let output = run(&setup, &["import", "apisix", "peer.json"]).await;
    assert!(output.ok && output.stdout.contains("now counts all callers together"), "{}", output.stderr);
    let config: Value = serde_yaml::from_str(&fs::read_to_string(setup.config()).unwrap()).unwrap();
    let queue =
        json!({ "rate": "30/min", "algorithm": "leaky_bucket", "wait": "4000ms", "per": ["ip", "header.x-team"] });
    let limits = json!({ "route/1-req": queue, "route/1-count": { "rate": "${QUOTA}/hour", "per": ["all"] } });
    assert_eq!(config["routes"]["GET /a"]["limits"], limits);
    assert_eq!(
        config["counters"],
        json!({ "redis": "redis://:${REDIS_PASSWORD}@127.0.0.1:1/0", "on_failure": "deny" })
    );
    assert_eq!(config["cors"]["origins"], json!(["https://app.example.com"]));
}

#[tokio::test]
async fn a_setting_from_the_environment_stays_in_the_environment() {
    let plugins = json!({
        "proxy-rewrite": { "headers": { "X-Secret": "$ENV://SECRET", "X-Team": "a-${{ TEAM := b }}" } },
        "limit-count": {
            "count": "$env://QUOTA", "time_window": "${{WINDOW}}",
            "policy": "redis", "redis_host": "$env://HOST", "redis_username": "${{NAME}}", "redis_password": "a",
        },
    });
    let consumers = [("whole", "$env://KEY"), ("part", "$env://KEYS/app"), ("stored", "$secret://vault/1/a/b")];
    let consumers = consumers.map(|(name, key)| json!({ "username": name, "plugins": { "key-auth": { "key": key } } }));
    let config = written([json!({ "methods": ["GET"], "plugins": plugins })], json!(consumers)).await;
    let headers = json!({ "X-Secret": "${SECRET}", "X-Team": "a-${TEAM:-b}" });
    assert_eq!(config["upstreams"]["graphql-1"]["headers"], headers);
    assert_eq!(config["routes"]["GET /0"]["limits"]["route/1-count"]["rate"], "${QUOTA}/${WINDOW}s");
    assert_eq!(config["counters"]["redis"], "redis://${NAME}:${REDIS_PASSWORD}@${HOST}:6379/0");
    assert_eq!(config["accounts"], json!({ "whole": { "plan": "default", "keys": ["${KEY}"] } }));
}

#[tokio::test]
async fn the_last_change_to_a_header_stands() {
    let headers = json!({
        "remove": ["x-secret"],
        "set": { "X-Role": "reader", "X-Secret": "a", "Cookie": "" },
        "add": { "x-role": "admin" },
    });
    let plugins = json!({ "proxy-rewrite": { "host": "plugin.test", "headers": headers } });
    let routes = ["pass", "rewrite", "node"].map(|pass_host| {
        let upstream = json!({ "nodes": { "127.0.0.1:1": 1 }, "pass_host": pass_host, "upstream_host": "own.test" });
        json!({ "upstream": upstream, "plugins": plugins })
    });
    let upstreams = &written(routes, Value::Null).await["upstreams"];
    assert_eq!(upstreams["graphql-1"]["headers"], json!({ "X-Role": "reader", "Host": "plugin.test" }));
    assert_eq!(upstreams["graphql-2"]["headers"], json!({ "X-Role": "reader", "Host": "own.test" }));
    assert_eq!(upstreams["graphql-3"]["headers"], json!({ "X-Role": "reader" }));
    assert_eq!(upstreams["graphql-1"]["forward_headers"], json!(["Authorization", "Accept-Language"]));
}

#[tokio::test]
async fn a_rewritten_method_keeps_the_callers_own() {
    let plugins = json!({ "proxy-rewrite": { "method": "POST" }, "degraphql": { "query": "mutation { a }" } });
    let routes = [json!({ "methods": ["GET", "DELETE"], "plugins": plugins }), json!({ "methods": ["GET", "DELETE"] })];
    let config = written(routes, Value::Null).await;
    assert_eq!(Vec::from_iter(config["routes"].as_object().unwrap().keys()), ["DELETE /0", "GET /1"]);
}

#[tokio::test]
async fn origins_carry_over_if_one_list_says_the_same_for_every_route() {
    let cors = async |all: [Value; 2]| {
        written(all.map(|cors| json!({ "plugins": { "cors": cors } })), Value::Null).await["cors"].take()
    };
    let agreeing = [json!({ "allow_origins": "**" }), json!({ "max_age": 60 })];
    assert_eq!(cors(agreeing).await, json!({ "origins": ["*"], "credentials": false }));
    assert_eq!(cors([json!({}), json!({ "allow_origins": "https://a.test" })]).await, Value::Null);
    for settings in [
        json!({ "allow_origins": "**", "allow_credential": true }),
        json!({ "allow_origins": "null" }),
        json!({ "allow_origins_by_regex": ["test$"] }),
    ] {
        assert_eq!(cors([settings.clone(), settings]).await, Value::Null);
    }
}

#[tokio::test]
async fn a_bare_route_body_is_a_route() {
    let upstream = Upstream::answering(json!({ "data": { "a": 1 } })).await;
    let bodies = [route(&upstream, "/a", json!({ "plugins": { "key-auth": {} } })), consumer("app")];
    let (gateway, printed) = import_json(bodies.map(|body| body.to_string()).concat()).await;
    assert_eq!(gateway.call("GET /a").await.status, 401);
    assert_eq!(gateway.call("GET /a").header("apikey", "app").await.json(), json!({ "data": { "a": 1 } }));
    assert!(printed.contains("No global rule was given") && printed.contains("can be guessed"), "{printed}");
}

#[tokio::test]
async fn sentinels_carry_over_without_their_passwords() {
    let limit = json!({
        "count": 5, "time_window": 60, "policy": "redis-sentinel", "redis_master_name": "counts",
        "redis_sentinels": [{ "host": "127.0.0.1", "port": 1 }, { "host": "127.0.0.1", "port": 2 }],
        "redis_username": "gateway", "redis_password": "hunter2", "sentinel_password": "hunter3",
    });
    let config = written([json!({ "plugins": { "limit-count": limit } })], Value::Null).await;
    let urls = [1, 2].map(|port| format!("redis://:${{SENTINEL_PASSWORD}}@127.0.0.1:{port}"));
    let sentinel = json!({ "urls": urls, "service": "counts", "username": "gateway", "password": "${REDIS_PASSWORD}" });
    assert_eq!(config["counters"], json!({ "sentinel": sentinel, "on_failure": "deny" }));
}

#[tokio::test]
async fn each_credential_for_an_upstream_gets_a_variable() {
    let sending = |token| json!({ "plugins": { "proxy-rewrite": { "headers": { "Authorization": token } } } });
    let upstreams = &written(["Bearer a", "Bearer b", "Bearer a"].map(sending), Value::Null).await["upstreams"];
    let sent = [1, 2, 3].map(|number| &upstreams[format!("graphql-{number}")]["headers"]["Authorization"]);
    assert_eq!(sent, ["${UPSTREAM_AUTHORIZATION}", "${UPSTREAM_AUTHORIZATION_2}", "${UPSTREAM_AUTHORIZATION}"]);
}

#[tokio::test]
async fn an_unknown_value_of_a_known_key_is_reported() {
    let limit = json!({ "count": 5, "time_window": 60, "policy": "memcached", "show_limit_quota_header": false });
    let upstream = Upstream::answering("").await;
    let mut route = route(&upstream, "/a", json!({ "methods": ["GET", "PURGE"], "plugins": { "limit-count": limit } }));
    route["upstream"]["type"] = "ewma".into();
    let (_, printed) = import_json(json!({ "routes": [route], "upstreams": [{ "id": "spare", "nodes": {} }] })).await;
    for key in ["methods", "plugins.limit-count.policy", "plugins.limit-count.show_limit_quota_header", "upstream.type"]
    {
        assert!(printed.contains(&format!("`{key}` of route `/a` is not carried over")), "{key}: {printed}");
    }
    assert!(printed.contains("Nothing of upstream `spare` is carried over"), "{printed}");
}

#[tokio::test]
async fn a_new_key_is_reported_wherever_it_stands() {
    let mut peer = yaml_fixture("apisix.yaml");
    // These are left out whole, and a note says so.
    peer["routes"].as_array_mut().unwrap().retain(|route| route["id"] != "site" && route["id"] != "emails");
    peer["consumers"].as_array_mut().unwrap().retain(|consumer| consumer["username"] != "office");
    peer["routes"][1]["plugins"].as_object_mut().unwrap().remove("key-auth");
    peer["global_rules"][0]["plugins"].as_object_mut().unwrap().remove("prometheus");
    // In `plugins` a new key is a new plugin, and in `nodes` it is a new node.
    let added = add_new_keys(&mut peer, &["plugins", "nodes"]);
    assert!(added.len() > 25);

    let setup = empty_folder().file("peer.json", peer.to_string());
    let output = run(&setup, &["import", "apisix", "peer.json"]).await;
    for key in added {
        assert!(output.stdout.contains(&format!("{key}`")), "{key}: {}{}", output.stdout, output.stderr);
    }
    assert!(!output.stdout.contains(SECRET_VALUE));
}

#[tokio::test]
async fn operations_of_one_name_are_numbered_and_equal_ones_are_written_once() {
    let query = |field| json!({ "plugins": { "degraphql": { "query": format!("query Q {{ ...F }} fragment F on Query {{ {field} }}") } } });
    let config = written(["a", "b", "c", "b"].map(query), Value::Null).await;
    let names = [0, 1, 2, 3].map(|index| &config["routes"][format!("GET /{index}")]["operation"]);
    assert_eq!(names, ["Q", "Q_2", "Q_3", "Q_2"]);
}
