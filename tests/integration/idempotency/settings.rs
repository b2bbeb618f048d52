use super::{OPERATIONS, SQLITE, keyed, start};
use crate::support::process::run;
use crate::support::{Setup, Upstream};

#[tokio::test]
async fn a_key_that_is_missing_or_malformed_is_refused_before_anything_is_sent() {
    let (upstream, gateway) = start(SQLITE).await;
    let missing = gateway.call("POST /strict").key("ann").await;
    assert_eq!(
        (missing.verdict(), &missing.json()["parameter"]),
        ("400 MISSING_PARAMETER".into(), &"Idempotency-Key".into())
    );
    assert_eq!(missing.header("link"), Some(r#"</docs>; rel="describedby"; type="text/html""#));
    for key in ["", "\"\"", "a\tb", &"k".repeat(256)] {
        assert_eq!(keyed(&gateway, "/orders", key).await.verdict(), "400 INVALID_PARAMETER", "{key}");
    }
    assert_eq!(keyed(&gateway, "/orders", "a").header("Idempotency-Key", "b").await.verdict(), "400 INVALID_PARAMETER");
    assert_eq!(upstream.calls(), 0);

    assert_eq!(keyed(&gateway, "/orders", &"k".repeat(255)).await.status, 201);
    assert_eq!(gateway.statuses(2, |gateway| gateway.call("POST /orders")).await, [201, 201]);
    assert_eq!(upstream.calls(), 3);
}

#[tokio::test]
async fn the_setting_alone_gives_the_gateway_a_database() {
    let upstream = Upstream::answering(r#"{"data":{"order":{"id":1}}}"#).await;
    let yaml = "routes: { POST /a: { operation: Order, public: true, idempotency: true } }";
    let gateway = Setup::new(&upstream).operations(OPERATIONS).yaml(yaml).start().await;
    assert_eq!(gateway.statuses(2, |gateway| keyed(gateway, "/a", "k")).await, [200, 200]);
    assert_eq!(upstream.calls(), 1);
}

#[tokio::test]
async fn check_describes_the_setting_and_refuses_it_where_it_is_wrong() {
    for (route, is_valid, expected) in [
        ("operation: Order, idempotency: true", true, "takes an Idempotency-Key, and keeps it for 1 day"),
        (
            "operation: Order, idempotency: { required: true, keep: 90min }",
            true,
            "needs an Idempotency-Key, and keeps it for 90 minutes",
        ),
        ("operation: Ping, idempotency: true", false, "a query is already safe to repeat"),
        ("operation: Order, idempotency: true, login: { account: note, success: order.id }", false, "holds a session"),
        ("operation: Order, idempotency: { keep: 0s }", false, "idempotency.keep"),
        ("operation: Order, idempotency: { kep: 1h }", false, "did you mean `keep`"),
        ("operation: Order, idempotency: ~", false, "this is empty"),
    ] {
        let setup = Setup::with_upstream("http://127.0.0.1:1", "schema: none").operations(OPERATIONS);
        let output = run(&setup.yaml(&format!("routes: {{ POST /a: {{ {route} }} }}")), &["check"]).await;
        let printed = output.stdout + &output.stderr;
        assert!(output.ok == is_valid && printed.contains(expected), "{route}: {printed}");
    }
}

#[tokio::test]
async fn check_warns_if_nodes_share_counters_but_not_records() {
    let routes = "routes: { POST /a: { operation: Order, idempotency: true } }";
    for (settings, warns) in [("", false), ("counters: { redis: 'redis://127.0.0.1:1' }", true)] {
        let setup = Setup::with_upstream("http://127.0.0.1:1", "schema: none").operations(OPERATIONS);
        let output = run(&setup.yaml(&format!("{routes}\n{settings}")), &["check"]).await;
        assert!(output.ok && output.stdout.contains("set `database` to PostgreSQL") == warns, "{}", output.stdout);
    }
}

#[tokio::test]
async fn the_api_reference_describes_the_header_and_its_statuses() {
    let (_upstream, gateway) = start(SQLITE).await;
    let document = gateway.call("GET /openapi.json").await.json();
    let key_of = |path: &str| {
        let parameters = document["paths"][path]["post"]["parameters"].as_array()?;
        parameters.iter().find(|parameter| parameter["name"] == "Idempotency-Key")
    };
    assert_eq!([&key_of("/orders").unwrap()["required"], &key_of("/strict").unwrap()["required"]], [false, true]);
    assert!(key_of("/strict").unwrap()["description"].as_str().unwrap().contains("For 1 week"));
    assert_eq!(key_of("/plain"), None);
    let responses = &document["paths"]["/orders"]["post"]["responses"];
    assert!(["409", "422", "424"].iter().all(|status| responses[status].is_object()), "{responses}");
    assert!(responses["201"]["headers"]["Idempotent-Replayed"].is_object());
}
