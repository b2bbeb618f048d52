use serde_json::{Value, json};

use super::one_route;
use crate::support::{Act, Setup, Upstream};

const GENERAL_MESSAGE: &str = "the upstream reported an error";
const USER: &str = "query O { user { id name errors { message code } } }";

fn failing(extensions: Value) -> Act {
    Act::json(
        json!({ "errors": [{ "message": "no", "path": ["user"], "extensions": extensions }, { "message": "also" }] }),
    )
}

#[tokio::test]
async fn data_comes_back_byte_for_byte_and_null_is_not_found() {
    let (upstream, gateway) = one_route(USER, "GET /a", "select: user, status: 201").await;
    for (reply, verdict, text) in [
        (
            r#"{"extensions":{"user":1},"data":{"user":{ "id" : "\u00e9" }},"errors":[]}"#,
            "201",
            Some(r#"{ "id" : "\u00e9" }"#),
        ),
        ("\u{feff}{\"errors\":null,\"data\":{\"user\":[]}}\n", "201", Some("[]")),
        (r#"{"data":{"user":"a \"b\""}}"#, "201", Some(r#""a \"b\"""#)),
        (r#"{"data":{"user":null}}"#, "404 NOT_FOUND", None),
        (r#"{"data":{"user":{"id":1}}}"#, "201", Some(r#"{"id":1}"#)),
        (r#"{"data":{"user":{"id":1},"other":{}}}"#, "201", Some(r#"{"id":1}"#)),
        (r#"{"data":{"user":{}},"errors":[{"message":"x"}],"extensions":{"a":{}}}"#, "502 UPSTREAM_ERROR", None),
        (r#"{"data":{}}"#, "404 NOT_FOUND", None),
    ] {
        upstream.will(Act::json(reply));
        let reply = gateway.call("GET /a").await;
        assert_eq!(reply.verdict(), verdict);
        assert_eq!(
            reply.header("content-type"),
            Some(if text.is_some() { "application/json" } else { "application/problem+json" })
        );
        assert!(text.is_none_or(|text| text == reply.text), "{reply:?}");
    }
}

#[tokio::test]
async fn the_first_error_decides_the_status() {
    let upstream = Upstream::answering("").await;
    let yaml = "routes:\n  GET /a: { operation: O, public: true, errors: { OUT_OF_STOCK: 410, NOT_FOUND: 418 } }"
        .to_owned()
        + "\n  GET /b: { operation: O, public: true, errors: { default: 422 } }";
    let setup = Setup::with_upstream(&upstream.url(), "schema: none, errors: { OUT_OF_STOCK: 409 }");
    let gateway = setup.operations(USER).yaml(&yaml).start().await;
    for (extensions, on_a, on_b) in [
        (json!({ "code": "out_of_stock", "http": { "status": 400 } }), 410, 409),
        (json!({ "code": "FORBIDDEN", "http": { "status": 451 } }), 451, 451),
        (json!({ "code": "BAD_USER_INPUT", "http": { "status": 200 } }), 400, 400),
        (json!({ "code": "Unauthenticated" }), 401, 401),
        (json!({ "code": "not-found" }), 418, 404),
        (json!({ "code": "constraint-violation" }), 409, 409),
        (json!({ "exception": { "code": "FORBIDDEN" } }), 403, 403),
        (json!({ "code": "INTERNAL_SERVER_ERROR" }), 502, 422),
        (json!(null), 502, 422),
    ] {
        upstream.will(failing(extensions.clone()));
        assert_eq!(
            (gateway.call("GET /a").await.status, gateway.call("GET /b").await.status),
            (on_a, on_b),
            "{extensions}"
        );
    }
    upstream.will(failing(json!({ "code": "CONFLICT", "stacktrace": ["at secret.js"] })));
    let problem = gateway.call("GET /a").await.json();
    assert_eq!(
        (&problem["status"], &problem["code"], &problem["detail"]),
        (&json!(409), &json!("CONFLICT"), &json!("no"))
    );
    assert_eq!(
        problem["errors"],
        json!([{ "message": "no", "path": ["user"], "code": "CONFLICT" }, { "message": GENERAL_MESSAGE }])
    );
}

#[tokio::test]
async fn an_error_beside_data_is_never_dropped() {
    let partial = json!({ "data": { "user": { "id": 1, "name": null } }, "errors": [{ "message": "no name" }] });
    let (upstream, gateway) = one_route(USER, "GET /a", "select: user").await;
    upstream.will(Act::json(&partial));
    let reply = gateway.call("GET /a").await;
    assert_eq!((reply.status, reply.json().get("data")), (502, None));
    assert_eq!(reply.json()["errors"], json!([{ "message": GENERAL_MESSAGE }]));

    let (upstream, gateway) = one_route(USER, "GET /a", "select: user, partial: allow").await;
    upstream.will(Act::json(&partial));
    let reply = gateway.call("GET /a").await;
    assert_eq!(
        (reply.status, reply.header("graphql-errors"), &reply.json()),
        (200, Some("1"), &partial["data"]["user"])
    );
    upstream.will(Act::json(json!({ "data": { "user": null }, "errors": partial["errors"] })));
    assert_eq!(gateway.call("GET /a").await.status, 502);
}

#[tokio::test]
async fn errors_returned_as_data() {
    let (upstream, gateway) =
        one_route(USER, "GET /a", "select: user, errors_at: user.errors, errors: { TAKEN: 409 }").await;
    for (errors, verdict) in [
        (json!([]), "200"),
        (json!(null), "200"),
        (json!([{ "message": "too short" }]), "422 UNPROCESSABLE"),
        (json!([{ "message": "taken", "code": "TAKEN" }]), "409 TAKEN"),
        (json!(["plain text"]), "422 UNPROCESSABLE"),
    ] {
        upstream.will(Act::json(json!({ "data": { "user": { "errors": errors } } })));
        assert_eq!(gateway.call("GET /a").await.verdict(), verdict, "{errors}");
    }
    upstream.will(Act::json(json!({ "data": { "user": { "errors": [{ "message": upstream.url() }] } } })));
    assert!(!gateway.call("GET /a").await.text.contains("127.0.0.1"));
}

#[tokio::test]
async fn numbers_in_errors_keep_every_digit() {
    let (kept, trace) = (r#"{"message":"no","limit":12345678901234567890123.10"#, r#","stack":"at secret.js""#);
    for (settings, reply) in [
        ("response: graphql", format!(r#"{{"errors":[{kept}{trace}}}]}}"#)),
        ("errors_at: user.errors", format!(r#"{{"data":{{"user":{{"errors":[{kept}{trace}}}]}}}}}}"#)),
    ] {
        let (upstream, gateway) = one_route(USER, "GET /a", settings).await;
        upstream.will(Act::json(reply));
        let text = gateway.call("GET /a").await.text;
        assert!(text.contains(&format!(r#""errors":[{kept}}}]"#)) && !text.contains("secret"), "{text}");
    }
}

#[tokio::test]
async fn the_upstreams_own_status() {
    let (upstream, gateway) = one_route(USER, "GET /a", "").await;
    let (data, coded) =
        (r#"{"data":{"user":1}}"#, r#"{"errors":[{"message":"x","extensions":{"code":"BAD_USER_INPUT"}}]}"#);
    for (status, body, verdict) in [
        (202, data, "200"),
        (500, coded, "400 BAD_USER_INPUT"),
        (409, r#"{"errors":[{"message":"x","path":["user"]}],"data":null}"#, "409 UPSTREAM_ERROR"),
        (400, r#"{"errors":[{"message":"x","path":null}]}"#, "400 UPSTREAM_ERROR"),
        (400, r#"{"errors":[{"message":"Variable \"$role\" got invalid value"}]}"#, "400 UPSTREAM_ERROR"),
        (400, r#"{"errors":[{"message":"Cannot query field"}]}"#, "502 UPSTREAM_ERROR"),
        (401, coded, "401 UNAUTHENTICATED"),
        (403, "<html>", "403 FORBIDDEN"),
        (429, "", "429 RATE_LIMITED"),
        (404, r#"{"message":"no such path"}"#, "502 UPSTREAM_INVALID_REPLY"),
        (200, r#"{"data":null}"#, "502 UPSTREAM_INVALID_REPLY"),
        (503, r#"{"message":"down","data":{}}"#, "502 UPSTREAM_INVALID_REPLY"),
        (200, r#"{"errors":[{"message":"cut \ud83d","extensions":{"code":"CONFLICT"}}]}"#, "409 CONFLICT"),
        (200, "[]", "502 UPSTREAM_INVALID_REPLY"),
    ] {
        upstream.will(Act::Reply(status, "Retry-After: 7\r\nWWW-Authenticate: Basic\r\n".into(), body.into()));
        let reply = gateway.call("GET /a").await;
        assert_eq!(reply.verdict(), verdict);
        let is_refusal = matches!(status, 401 | 403 | 429);
        assert_eq!(reply.header("www-authenticate"), is_refusal.then_some("Basic"));
        assert_eq!(reply.header("retry-after"), (is_refusal || reply.status >= 500).then_some("7"));
    }
}

#[tokio::test]
async fn an_envelope_passes_through_without_traces_or_secrets() {
    let upstream = Upstream::answering("").await;
    let setup =
        Setup::with_upstream(&upstream.url(), "schema: none, headers: { Authorization: Bearer hunter2hunter2 }");
    let gateway = setup
        .operations(USER)
        .yaml("routes: { GET /a: { operation: O, public: true, response: graphql } }")
        .start()
        .await;
    for padding in [0, 100_000] {
        let data = format!(r#""data": {{"n": 1.10, "p": "{}"}}"#, "x".repeat(padding));
        upstream.will(Act::json(format!("{{{data}}}")));
        assert_eq!(gateway.call("GET /a").await.text, format!("{{{data}}}"));

        upstream
            .will(Act::json(format!(r#"{{{data},"extensions":{{"stack":["a.js"],"sent":"Bearer hunter2hunter2"}}}}"#)));
        assert_eq!(
            gateway.call("GET /a").await.text,
            format!(r#"{{{data},"extensions":{{"sent":"Bearer [hidden]"}}}}"#)
        );

        let extensions = json!({ "code": "X", "stacktrace": ["a.js"], "internal": { "sql": "select" }, "exception": { "stacktrace": [] } });
        let errors =
            json!([{ "message": format!("hunter2hunter2 at {}", upstream.address), "extensions": extensions }]);
        upstream.will(Act::Reply(400, String::new(), format!(r#"{{{data},"errors":{errors}}}"#)));
        let reply = gateway.call("GET /a").await;
        let cleaned = r#"[{"message":"[hidden] at [hidden]","extensions":{"code":"X","exception":{}}}]"#;
        assert_eq!((reply.status, reply.text), (400, format!(r#"{{{data},"errors":{cleaned}}}"#)));
    }
}
