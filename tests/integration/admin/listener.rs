use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{SQLITE, TOKEN, YAML, setup, start};

#[tokio::test]
async fn all_data_needs_the_current_token() {
    let (_upstream, gateway, admin) = start(SQLITE).await;
    for path in ["accounts", "accounts/filed/counters", "usage", "audit", "routes", "status", "stats", "metrics"] {
        let request = format!("GET /{path}");
        for wrong in ["", "Bearer ", "Bearer sample", TOKEN, "Bearer filed-key"] {
            let reply = admin.without_token(&request).header("Authorization", wrong).await;
            assert_eq!(reply.verdict(), "401 UNAUTHENTICATED", "{path} {wrong}");
        }
        assert_eq!(admin.call(&request).await.status, 200, "{path}");
        assert_eq!(gateway.call(&request).header("Authorization", format!("Bearer {TOKEN}")).await.status, 404);
    }
    let shell = admin.without_token("GET /").await;
    assert!(shell.status == 200 && shell.header("content-security-policy").unwrap().starts_with("default-src 'none'"));

    let with_new_token =
        async || admin.without_token("GET /status").header("Authorization", "bearer another-admin-token").await.status;
    gateway.reload(&YAML.replace("${ADMIN_TOKEN}", "another-admin-token")).await.unwrap();
    assert_eq!([admin.call("GET /status").await.status, with_new_token().await], [401, 200]);
    gateway.reload(&YAML.replace("admin:", "#")).await.unwrap();
    assert_eq!(with_new_token().await, 401);
}

#[tokio::test]
async fn it_does_not_start_without_a_token() {
    let (_upstream, setup) = setup(SQLITE).await;
    let refusal = setup.variable("ADMIN_TOKEN", " ").try_start().await.err().unwrap();
    assert!(refusal.contains("admin.token"), "{refusal}");
}

#[tokio::test]
async fn the_loaded_routes_are_listed() {
    let (_upstream, _gateway, admin) = start(SQLITE).await;
    let routes = admin.paged_column("/routes", 3, "route").await;
    assert_eq!(routes, json!(["GET /a", "GET /open", "GET /keyed", "POST /login"]));
    let plans = admin.column("GET /routes", "plans").await;
    assert_eq!(plans[0][0]["limits"]["requests"], "3 calls in any minute, per account");
}

#[tokio::test]
async fn metrics_count_calls_and_hold_no_callers_text() {
    let (_upstream, gateway, admin) = start(SQLITE).await;
    let key = admin.sign_up("telltale", "free").await;
    assert_eq!(gateway.statuses(4, |gateway| gateway.call("GET /a").key(&key)).await, [200, 200, 200, 429]);
    gateway.call("GET /telltale").await;
    let issued = admin.call("POST /accounts/telltale/keys").await.json();
    admin.call("PATCH /accounts/telltale").body(json!({ "plan": "pro" })).await;
    for key in [&key, issued["key"].as_str().unwrap()] {
        assert_eq!(gateway.call("GET /keyed").key(key).await.status, 200);
    }
    gateway.reload("routes: 7").await.unwrap_err();

    let metrics = admin.call("GET /metrics").await.text;
    for sample in [
        r#"calls_total{route="GET /a",status="200"} 3"#,
        r#"calls_total{route="GET /a",status="429"} 1"#,
        r#"calls_total{route="(no route)",status="404"} 1"#,
        r#"call_duration_seconds_count{route="GET /a"} 4"#,
        r#"call_duration_seconds_bucket{le="+Inf",route="GET /a"} 4"#,
        r#"refusals_total{limit="requests",plan="free",shadow="false"} 1"#,
        r#"refusals_total{limit="watch",plan="pro",shadow="true"} 1"#,
        r#"cost_total{route="GET /a"} 0"#,
        r#"upstream_replicas_up{upstream="up"} 1"#,
        r#"reloads_total{result="ok"} 0"#,
        "last_reload_ok 0",
        "database_up 1",
        "queued_calls 0",
        "buffered_bytes 0",
    ] {
        assert!(metrics.contains(&format!("\nquerygate_{sample}\n")), "{sample} is not in\n{metrics}");
    }
    assert!(!metrics.contains("telltale") && metrics.ends_with("# EOF\n"));
    let most_refused = json!([{ "caller": "telltale", "refusals": 1, "limit": "requests" }]);
    assert_eq!(admin.call("GET /stats").await.json()["most_refused"], most_refused);
}

#[tokio::test]
async fn only_static_files_may_be_stored_and_a_401_names_its_scheme() {
    let (_upstream, _gateway, admin) = start(SQLITE).await;
    admin.sign_up("acme", "free").await;
    for request in ["GET /status", "GET /usage?format=csv", "GET /nothing", "PUT /usage", "DELETE /accounts/acme"] {
        assert_eq!(admin.call(request).await.header("cache-control"), Some("no-store"), "{request}");
        let refusal = admin.without_token(request).await;
        assert_eq!(refusal.header("cache-control"), Some("no-store"), "{request}");
        assert_eq!(Vec::from_iter(refusal.headers.get_all("www-authenticate")), ["Bearer"], "{request}");
    }
    let script = admin.without_token("GET /dashboard/main.js").await;
    assert_eq!(script.header("cache-control"), Some("no-cache"));
    for (path, status) in [("main.js", 304), ("api.js", 200)] {
        let call = admin.without_token(&format!("GET /dashboard/{path}"));
        assert_eq!(call.header("If-None-Match", script.header("etag").unwrap()).await.status, status);
    }
}

#[tokio::test]
async fn a_wrong_token_is_refused_without_waiting_for_the_body() {
    let (_upstream, _gateway, admin) = start(SQLITE).await;
    let mut connection = TcpStream::connect(&admin.address).await.unwrap();
    let head = "POST /accounts HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer wrong\r\nContent-Length: 60000\r\n\r\n";
    connection.write_all(head.as_bytes()).await.unwrap();
    let mut status_line = String::new();
    BufReader::new(connection).read_line(&mut status_line).await.unwrap();
    assert_eq!(status_line, "HTTP/1.1 401 Unauthorized\r\n");
}

#[tokio::test]
async fn the_read_token_reads_everything_and_changes_nothing() {
    const READ_TOKEN: &str = "sample-read-token";
    let (_upstream, gateway, admin) = start(SQLITE).await;
    let key = admin.sign_up("acme", "free").await;
    let with_read_token = |token: &str| YAML.replace("token:", &format!("read_token: '{token}', token:"));
    gateway.reload(&with_read_token(READ_TOKEN)).await.unwrap();
    let audit = admin.call("GET /audit").await.text;
    let call = |request| admin.without_token(request).header("Authorization", format!("Bearer {READ_TOKEN}"));
    for request in ["GET /metrics", "GET /accounts/acme", "GET /accounts/acme/counters", "HEAD /usage"] {
        assert_eq!(call(request).await.status, 200, "{request}");
    }
    assert_eq!(call("GET /status").await.json()["read_only"], true);
    assert_eq!(admin.call("GET /status").await.json()["read_only"], false);
    assert_eq!(call("POST /keys/find").body(json!({ "key": key })).await.json()["account"], "acme");
    for request in
        ["POST /accounts/acme/keys", "PATCH /accounts/acme", "DELETE /accounts/acme", "DELETE /accounts/acme/counters"]
    {
        assert_eq!(call(request).await.verdict(), "403 FORBIDDEN", "{request}");
    }
    assert_eq!(admin.call("GET /audit").await.text, audit);
    for token in ["", "short", TOKEN] {
        assert!(gateway.reload(&with_read_token(token)).await.unwrap_err().to_string().contains("admin.read_token"));
    }
}
