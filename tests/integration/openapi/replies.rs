use serde_json::{Value, json};

use super::Api;
use crate::support::Act;

async fn selecting(operation: &str, select: &str) -> Api {
    Api::new(operation, &format!("routes: {{ GET /it: {{ operation: It, select: {select} }} }}")).await
}

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[tokio::test]
async fn fields_follow_aliases_fragments_merges_and_conditions() {
    let operation = "query It($id: ID!, $full: Boolean!) { item(id: $id) {
            label: name  title  size  added @skip(if: true)  price @include(if: $full)  ...Place
            shop @include(if: $full) { city }
            next @include(if: $full) { id }
        } }
        fragment Place on Item { shop { id } }";
    let api = selecting(operation, "item").await;
    let (item, fields) = (api.reply("get /it"), &api.reply("get /it")["properties"]);
    assert_eq!(keys(fields), ["label", "title", "size", "price", "shop", "next"]);
    assert_eq!(item["required"], json!(["label", "title", "size", "shop"]));
    assert_eq!(item["description"], "Something for sale.");
    assert_eq!(fields["label"], json!({ "type": "string", "description": "What it is called." }));
    assert_eq!(
        fields["title"],
        json!({ "type": ["string", "null"], "deprecated": true, "description": "Deprecated: Use `name`." })
    );
    let [shop, next] = ["shop", "next"].map(|key| api.resolve(&fields[key]["anyOf"][0]));
    assert_eq!((keys(&shop["properties"]), &shop["required"]), (vec!["id", "city"], &json!(["id"])));
    assert_eq!(next["required"], json!(["id"]));
    assert_eq!(api.parameter("get /it", "id")["description"], "The item's number.");
    assert!(api.operation("get /it")["description"].as_str().unwrap().starts_with("One item.\n"));
}

#[tokio::test]
async fn an_abstract_type_has_a_variant_for_each_set_of_fields() {
    let api = selecting("query It { node(id: 1) { kind: __typename id ... on Item { name } } }", "node").await;
    let node = api.validator(api.reply("get /it"));
    assert_eq!(api.reply("get /it")["anyOf"].as_array().unwrap().len(), 2);
    assert!(node.takes(&json!({ "kind": "Item", "id": "1", "name": "x" })));
    assert!(node.takes(&json!({ "kind": "Clerk", "id": "1" })));
    assert!(!node.takes(&json!({ "kind": "Item", "id": "1" })));
    assert!(!node.takes(&Value::Null));
}

#[tokio::test]
async fn select_reaches_through_lists_unions_and_scalars() {
    let search =
        "query It { search(by: { id: 1 }) { ... on Item { x: shop { city } extra } ... on Shop { y: city } } }";
    let api = selecting(search, "search.0.x").await;
    assert_eq!(api.reply("get /it")["required"], json!(["city"]));
    assert_eq!(*selecting(search, "search.0.y").await.reply("get /it"), json!({ "type": "string" }));
    assert_eq!(*selecting(search, "search.0.extra.0").await.reply("get /it"), json!({}));
}

#[tokio::test]
async fn without_a_schema_keys_and_built_in_types_are_still_known() {
    let operation = "query It($first: Int!, $size: Size) { a(first: $first, size: $size) { b ... on C { c } } }";
    let api = Api::with_schema("none", operation, "routes: { GET /it: { operation: It } }").await;
    assert_eq!(api.parameter("get /it", "first")["schema"]["type"], "integer");
    assert_eq!(api.parameter("get /it", "size")["schema"]["type"], "string");
    let data = api.validator(api.reply("get /it"));
    for a in [json!(null), json!({ "b": 1 }), json!([{ "b": [], "c": 2 }, null]), json!([[{ "b": 1 }]])] {
        assert!(data.takes(&json!({ "a": a })), "{a}");
    }
    assert!(!data.takes(&json!({ "a": { "c": 1 } })));
}

#[tokio::test]
async fn real_replies_are_as_the_document_says() {
    let operations = "query Item { item(id: 1) { name size } } mutation Add { add(item: { name: \"x\" }) { item { id } errors { message } } }";
    let yaml = "
        routes:
          GET /plain: { operation: Item, public: true, select: item, errors: { GONE: 410 } }
          GET /null: { operation: Item, public: true, select: item, null_status: 200 }
          GET /partial: { operation: Item, public: true, partial: allow }
          GET /raw: { operation: Item, public: true, response: graphql }
          GET /cached: { operation: Item, public: true, cache: { ttl: 1min }, limits: { few: { rate: 2/min } } }
          GET /private: { operation: Item, response: graphql }
          POST /add: { operation: Add, public: true, status: 204, errors_at: add.errors }
          POST /made:
            operation: Add
            public: true
            status: 201
            select: add.item
            reply_headers: { Location: '/items/{id}' }
            error_rules: [{ when: { message: sold }, status: 402 }]
        dynamic: { public: true }";
    let api = Api::new(operations, yaml).await;
    let (item, none) = (json!({ "item": { "name": "x", "size": null } }), json!({ "item": null }));
    let errors = json!([{ "message": "gone", "path": ["item", 0], "extensions": { "code": "GONE" } }]);
    let cases = [
        ("GET /plain", json!({ "data": item }), 200, Some("ETag")),
        ("GET /plain", json!({ "data": none }), 404, None),
        ("GET /plain", json!({ "data": none, "errors": errors }), 410, None),
        ("GET /plain", json!("not GraphQL"), 502, None),
        ("GET /null", json!({ "data": none }), 200, None),
        ("GET /partial", json!({ "data": item, "errors": errors }), 200, Some("GraphQL-Errors")),
        ("GET /raw", json!({ "data": null, "errors": errors }), 200, None),
        ("GET /cached", json!({ "data": item }), 304, Some("ETag")),
        ("GET /cached", json!({ "data": item }), 304, Some("RateLimit-Remaining")),
        ("GET /cached", json!({ "data": item }), 429, Some("Retry-After")),
        ("GET /private", json!({}), 401, Some("WWW-Authenticate")),
        ("POST /add", json!({ "data": { "add": { "errors": [] } } }), 204, None),
        ("POST /add", json!({ "data": { "add": { "errors": [{ "message": null }] } } }), 422, None),
        ("POST /graphql", json!({}), 400, None),
        ("GET /plain", json!({ "data": item }), 304, Some("Cache-Control")),
        ("GET /graphql?query={__typename}", json!({ "data": { "__typename": "Query" } }), 304, Some("ETag")),
        ("POST /made", json!({ "data": { "add": { "item": { "id": "1" } } } }), 201, Some("Location")),
        ("POST /made", json!({ "errors": [{ "message": "sold" }] }), 402, Some("Cache-Control")),
        ("POST /made", json!({ "errors": [{ "message": "", "path": ["add", "item"] }] }), 424, None),
        (
            "POST /made",
            json!({ "errors": [{ "extensions": { "code": "UNAUTHENTICATED" } }] }),
            401,
            Some("WWW-Authenticate"),
        ),
        ("POST /made", json!({}), 412, None),
    ];
    for (request, upstream_reply, status, header) in cases {
        api.upstream.will(Act::json(upstream_reply));
        let reply = match status {
            304 => api.gateway.call(request).header("If-None-Match", "*").await,
            412 => api.gateway.call(request).header("If-Match", r#""stale""#).await,
            _ => api.gateway.call(request).await,
        };
        assert_eq!(reply.status, status, "{request}: {}", reply.text);
        let response = api.response(&request.split('?').next().unwrap().to_lowercase(), status);
        assert!(header.is_none_or(|name| reply.header(name).is_some() && response["headers"][name].is_object()));
        match reply.header("Content-Type") {
            Some(kind) => {
                assert!(api.validator(&response["content"][kind]["schema"]).takes(&reply.json()), "{request}")
            }
            None => assert!(response.is_object() && response.get("content").is_none(), "{request}"),
        }
    }

    let kind = "application/graphql-response+json";
    let reply = api.gateway.call("POST /graphql").header("Accept", kind).await;
    assert_eq!(reply.header("Content-Type"), Some(kind));
    assert!(api.validator(&api.response("post /graphql", 400)["content"][kind]["schema"]).takes(&reply.json()));

    let with_data = json!({ "title": "", "status": 502, "code": "", "detail": "", "request_id": "", "data": {} });
    let takes_data = |status| {
        let schema = &api.response("get /plain", status)["content"]["application/problem+json"]["schema"];
        api.validator(schema).takes(&with_data)
    };
    assert_eq!([takes_data(403), takes_data(502)], [true, false]);
}

#[tokio::test]
async fn a_deprecated_route_says_so_in_every_reply_and_in_the_document() {
    let yaml = r#"
        cors: { origins: "https://*.example.com" }
        routes:
          GET /old:
            operation: It
            public: true
            deprecated: { since: 2030-01-01, sunset: "2030-06-01T02:00:00+02:00", link: "https://example.com/v2 é" }
          GET /short: { operation: It, deprecated: 2030-01-01 }"#;
    let api = Api::new("query It { items { id } }", yaml).await;
    for (request, status) in [("GET /old", 200), ("GET /old?unknown=1", 400)] {
        let reply = api.gateway.call(request).header("Origin", "https://app.example.com").await;
        assert_eq!(
            (reply.status, ["Deprecation", "Sunset", "Link"].map(|name| reply.header(name).unwrap())),
            (
                status,
                [
                    "@1893456000",
                    "Sat, 01 Jun 2030 00:00:00 GMT",
                    r#"<https://example.com/v2%20%C3%A9>; rel="deprecation""#
                ]
            )
        );
        assert!(reply.header("Access-Control-Expose-Headers").unwrap().contains("sunset"));
    }
    let short = api.gateway.call("GET /short").await;
    assert_eq!((short.status, short.header("Deprecation"), short.header("Sunset")), (401, Some("@1893456000"), None));

    let operation = api.operation("get /old");
    assert_eq!((&operation["deprecated"], &operation["x-sunset"]), (&json!(true), &json!("2030-06-01")));
    assert!(operation["description"].as_str().unwrap().starts_with("**Deprecated** as of 2030-01-01."));
    assert!(api.response("get /old", 200)["headers"]["Sunset"].is_object());

    for (from, to, expected) in [
        ("2030-06-01T", "2029-06-01T", "earlier than `since`"),
        ("+02:00", "", "is not a date"),
        ("deprecated: 2030-01-01", "deprecated: true", "is not a date"),
        ("https://example.com/v2", "example.com/v2", "must start with https://"),
    ] {
        let refusal = api.gateway.reload(&yaml.replace(from, to)).await.unwrap_err();
        assert!(refusal.to_string().contains(expected), "{refusal}");
    }
}

#[tokio::test]
async fn a_member_that_is_an_error_is_no_part_of_a_good_reply() {
    let yaml = "
        routes:
          GET /strict: { operation: It, error_rules: [{ when: { type: Clerk }, status: 451 }] }
          GET /open: { operation: It }";
    let api = Api::new("query It { node(id: 1) { __typename ... on Item { name } } }", yaml).await;
    let takes =
        |route: &str, name: &str| api.validator(api.reply(route)).takes(&json!({ "node": { "__typename": name } }));
    assert_eq!(
        [takes("get /strict", "Shop"), takes("get /strict", "Clerk"), takes("get /open", "Clerk")],
        [true, false, true]
    );
    assert!(api.response("get /strict", 451).is_object() && api.response("get /strict", 422).is_object());
}
