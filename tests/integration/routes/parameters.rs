use serde_json::{Value, json};

use super::one_route;
use crate::support::{Call, Setup, Upstream};

pub(super) async fn sent(upstream: &Upstream, call: Call) -> Value {
    let reply = call.await;
    assert_eq!(reply.status, 200, "{reply:?}");
    upstream.last().variables()
}

/// The detail of a 400 that named `parameter` and reached no upstream.
pub(super) async fn refused(upstream: &Upstream, call: Call, parameter: &str) -> String {
    let (before, reply) = (upstream.calls(), call.await);
    assert_eq!(
        (reply.status, reply.json()["parameter"].as_str(), upstream.calls()),
        (400, Some(parameter), before),
        "{reply:?}"
    );
    reply.json()["detail"].as_str().unwrap().to_owned()
}

const TYPED: &str =
    "query O($ids: [Int!], $tags: [String], $size: Int, $id: ID, $on: Boolean, $where: Filter, $ratio: Float) { a }";

#[tokio::test]
async fn the_declared_type_decides_how_url_text_is_read() {
    let (upstream, gateway) = one_route(TYPED, "GET /a", "").await;
    for (query, variables) in [
        ("", json!({})),
        ("ids=2,4", json!({ "ids": [2, 4] })),
        ("ids=2&ids=4", json!({ "ids": [2, 4] })),
        ("ids[]=2&ids%5B%5D=4", json!({ "ids": [2, 4] })),
        ("tags=a,b", json!({ "tags": ["a,b"] })),
        ("size=20&id=20", json!({ "size": 20, "id": "20" })),
        ("size=20&size=20", json!({ "size": 20 })),
        ("on&ratio=0.5", json!({ "on": true, "ratio": 0.5 })),
        ("where[name]=x+y%2B", json!({ "where": { "name": "x y+" } })),
        ("where={\"n\":1}", json!({ "where": { "n": 1 } })),
        ("id=%22%7D%2C%5C%0A%D0%AF", json!({ "id": "\"},\\\nЯ" })),
    ] {
        assert_eq!(sent(&upstream, gateway.call(&format!("GET /a?{query}"))).await, variables, "{query}");
    }
    for (query, parameter) in [
        ("size=abc", "size"),
        ("size=1.5", "size"),
        ("size=2147483648", "size"),
        ("size=1&size=2", "size"),
        ("id=%FF", "id"),
    ] {
        refused(&upstream, gateway.call(&format!("GET /a?{query}")), parameter).await;
    }
    assert!(refused(&upstream, gateway.call("GET /a?sise=1"), "sise").await.contains("did you mean `size`"));
}

#[tokio::test]
async fn every_digit_survives_both_ways() {
    let (upstream, gateway) = one_route("query O($id: BigInt) { a }", "POST /a", "select: a").await;
    for number in ["9007199254740993", "1.10", "123456789012345678901234567890.000", "1e999"] {
        upstream.will(crate::support::Act::json(format!(r#"{{"data":{{"a": {number} }}}}"#)));
        assert_eq!(gateway.call("POST /a").body(format!(r#"{{"id": {number}}}"#)).await.text, number);
        assert!(upstream.last().body.ends_with(&format!(r#""variables":{{"id":{number}}}}}"#)));
    }
}

#[tokio::test]
async fn absent_is_not_null_and_a_given_value_beats_a_default() {
    for kind in ["query", "mutation"] {
        let operation = format!(r#"{kind} O($city: String = "Oslo", $owner: ID, $land: String) {{ a }}"#);
        let (upstream, gateway) = one_route(&operation, "POST /a", "params: { land: { default: Peru } }").await;
        assert_eq!(sent(&upstream, gateway.call("POST /a")).await, json!({ "land": "Peru" }));
        let body = json!({ "city": "Lima", "owner": null, "land": null });
        assert_eq!(sent(&upstream, gateway.call("POST /a").body(&body)).await, body);
    }
}

#[tokio::test]
async fn path_query_and_body_mix_but_must_agree() {
    let (upstream, gateway) =
        one_route("mutation O($id: ID!, $name: String!, $n: Int) { a }", "PUT /users/{id}", "").await;
    let put = |target: &str, body: &str| gateway.call(&format!("PUT /users/{target}")).body(body);
    assert_eq!(sent(&upstream, put("7?n=1", r#"{"name":"x"}"#)).await, json!({ "id": "7", "name": "x", "n": 1 }));
    assert_eq!(sent(&upstream, put("7", r#"{"id":7,"name":"x"}"#)).await["id"], 7);
    refused(&upstream, put("7", r#"{"id":8,"name":"x"}"#), "id").await;
    refused(&upstream, put("7?id=8", r#"{"name":"x"}"#), "id").await;
    refused(&upstream, put("7", r#"{"name":"x","n\u0061me":"y"}"#), "name").await;
    refused(&upstream, put("7", r#"{"name":null}"#), "name").await;
    refused(&upstream, put("7", r#"{"name":5}"#), "name").await;
    assert_eq!(refused(&upstream, put("7", ""), "name").await, "`name` is required");
}

#[tokio::test]
async fn a_body_is_json_whatever_its_type_says_or_else_a_form() {
    let (upstream, gateway) = one_route("mutation O($name: String, $n: Int, $any: Json) { a }", "POST /a", "").await;
    let form = "application/x-www-form-urlencoded";
    for (kind, body) in [
        (form, r#"{"name":"a=b&c","n":1}"#),
        ("text/plain", "\u{feff}\r\n{ \"name\" : \"a=b&c\",\r\n\t\"n\": 1 }\n"),
        (form, "name=a%3Db%26c&n=1\n"),
    ] {
        assert_eq!(
            sent(&upstream, gateway.call("POST /a").header("Content-Type", kind).body(body)).await,
            json!({ "name": "a=b&c", "n": 1 })
        );
    }
    for body in ["{name: 1}", "[1]", "{\"n\":1", "{} {}", "n=1"] {
        assert_eq!(gateway.call("POST /a").body(body).await.verdict(), "400 INVALID_BODY", "{body}");
    }
    let nested = |depth| format!("{{\"any\":{}{}}}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(gateway.call("POST /a").body(nested(60)).await.status, 200);
    for body in [nested(70), nested(400_000), r#"{"any":[{"x":1,"x":2}]}"#.into()] {
        assert_eq!(gateway.call("POST /a").body(body).await.verdict(), "400 INVALID_PARAMETER");
    }
}

#[tokio::test]
async fn a_bounded_parameter_always_has_a_value() {
    let params = "params: { first: { default: 10, min: 1, max: 100 }, last: { max: 5 }, skip: { min: 0 } }";
    let (upstream, gateway) =
        one_route("query O($first: Int, $last: Int = 3, $skip: Int) { a }", "POST /a", params).await;
    let post = |body: Value| gateway.call("POST /a").body(body);
    assert_eq!(
        sent(&upstream, post(json!({ "first": null, "last": null, "skip": 0 }))).await,
        json!({ "first": 10, "last": 3, "skip": 0 })
    );
    assert_eq!(
        refused(&upstream, post(json!({ "first": 101, "skip": 0 })), "first").await,
        "`first` must be at most 100"
    );
    refused(&upstream, post(json!({ "skip": -1 })), "skip").await;
    refused(&upstream, post(json!({ "skip": null })), "skip").await;
}

#[tokio::test]
async fn callers_cannot_set_what_the_route_fixes_or_binds() {
    let upstream = Upstream::answering(r#"{"data":{"a":1}}"#).await;
    let yaml = "
        plans: { free: }
        accounts: { acme: { plan: free, keys: hashed(k) } }
        routes:
          POST /a:
            operation: O
            public: true
            unknown_params: ignore
            params:
              who: { from: account }
              plan: { from: plan }
              ip: { from: ip }
              shop: { from: header.X-Shop, default: 1 }
              kind: { value: PUBLIC }
              input: { from: body }";
    let operation = "mutation O($who: ID, $plan: String, $ip: String, $shop: Int, $kind: Kind, $input: Input!) { a }";
    let gateway = Setup::new(&upstream).operations(operation).yaml(yaml).start().await;
    let post = |query: &str| gateway.call(&format!("POST /a?{query}")).body(r#"{"who":"other"}"#);
    assert_eq!(
        sent(&upstream, post("extra=1").key("k").header("X-Shop", "7")).await,
        json!({ "who": "acme", "plan": "free", "ip": "127.0.0.1", "shop": 7, "kind": "PUBLIC", "input": { "who": "other" } })
    );
    for name in ["who", "kind", "shop"] {
        refused(&upstream, post(&format!("{name}=1")).key("k"), name).await;
    }
    assert_eq!(post("").await.verdict(), "401 UNAUTHENTICATED");
}

#[tokio::test]
async fn a_literal_beats_a_parameter_and_each_segment_is_decoded_once() {
    let upstream = Upstream::answering(r#"{"data":{"a":1}}"#).await;
    let mut routes =
        ["  GET /r/{day}: { operation: Day, public: true }", "  GET /r/summary: { operation: Summary, public: true }"];
    for _ in 0..2 {
        routes.reverse();
        let yaml = format!("routes:\n{}\n  POST /r/café: {{ operation: Summary, public: true }}", routes.join("\n"));
        let gateway = Setup::new(&upstream)
            .operations("query Day($day: String!) { a } query Summary { a }")
            .yaml(&yaml)
            .start()
            .await;
        for request in ["GET /r/summary", "GET /r/%73ummary", "GET /r/summary/", "POST /r/caf%C3%A9"] {
            assert_eq!(sent(&upstream, gateway.call(request)).await, json!({}), "{request}");
        }
        for (segment, day) in
            [("a%2Fb", "a/b"), ("%252F", "%2F"), ("a+b%20c", "a+b c"), ("café", "café"), ("100%", "100%")]
        {
            assert_eq!(sent(&upstream, gateway.call(&format!("GET /r/{segment}"))).await, json!({ "day": day }));
        }
        assert_eq!(gateway.call("GET /r/a/b").await.verdict(), "404 ROUTE_NOT_FOUND");
        let other = gateway.call("DELETE /r/café").await;
        assert_eq!((other.status, other.header("allow")), (405, Some("GET, HEAD, POST")));
        let head = gateway.call("HEAD /r/summary").await;
        assert_eq!((head.status, head.header("content-length"), head.text.as_str()), (200, Some("7"), ""));
    }
}

#[tokio::test]
async fn a_large_operation_goes_upstream_with_only_its_own_fragments() {
    let fields: String = (0..2000).map(|number| format!("field{number} ")).collect();
    let text = format!(
        "query O {{ a {{ ...Used }} }} query Other {{ ...Unused }} fragment Unused on Q {{ b }} fragment Used on A {{ {fields} }}"
    );
    assert!(text.len() > 18_000);
    let (upstream, gateway) = one_route(&text, "GET /a", "").await;
    sent(&upstream, gateway.call("GET /a")).await;
    let body = upstream.last().body;
    assert!(body.contains("field1999") && !body.contains("Unused") && !body.contains("Other"));
}

#[tokio::test]
async fn configured_values_keep_their_digits() {
    let params = "params: { a: { value: 1.10 }, b: { value: 0x1F }, c: { default: +49301 }, d: { value: { n: 99999999999999999999.0 } } }";
    let (upstream, gateway) =
        one_route("query O($a: String, $b: String, $c: ID, $d: Json) { a }", "GET /a", params).await;
    gateway.call("GET /a").await;
    assert!(
        upstream.last().body.ends_with(r#"{"a":"1.10","b":"0x1F","c":"+49301","d":{"n":99999999999999999999.0}}}"#)
    );
}

#[tokio::test]
async fn a_built_in_path_yields_only_to_a_literal_route() {
    for (name, calls) in [("GET /{id}", 0), ("POST /{id}", 0), ("GET /healthz", 1)] {
        let (upstream, gateway) = one_route("query O($id: ID) { a }", name, "").await;
        assert_eq!((gateway.call("GET /healthz").await.status, upstream.calls()), (200, calls), "{name}");
    }
}
