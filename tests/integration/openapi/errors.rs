//! The errors that an operation lists, and their examples.

use serde_json::{Value, json};

use super::Api;
use crate::support::Act;

const OPERATIONS: &str = "
    query Item($id: ID!) { item(id: $id) { id } }
    query Items($first: Int!) { items(first: $first) { id } }
    query All { items { id } }
    mutation Remove($id: ID!) { remove(id: $id) }";

const YAML: &str = "
    plans: { free: , pro: }
    accounts: { ann: { plan: free, keys: hashed(ann) } }
    routes:
      GET /all: { operation: All, select: items, public: true }
      GET /item: { operation: Item, select: item, public: true }
      GET /items: { operation: Items, select: items, max_cost: 10 }
      GET /pro: { operation: All, allow_plans: pro }
      GET /once: { operation: All, limits: { once: 1/day } }
      POST /remove:
        operation: Remove
        idempotency: { required: true }
        error_rules: [{ when: { message: locked }, status: 423, code: ITEM_LOCKED, detail: Unlock it first }]";

fn examples<'a>(api: &'a Api, route: &str, status: u16) -> &'a Value {
    &api.response(route, status)["content"]["application/problem+json"]["examples"]
}

fn statuses(api: &Api, route: &str) -> String {
    Vec::from_iter(api.operation(route)["responses"].as_object().unwrap().keys().cloned()).join(" ")
}

#[tokio::test]
async fn a_route_lists_only_the_errors_that_it_can_give() {
    let api = Api::new(OPERATIONS, YAML).await;
    assert_eq!(statuses(&api, "get /all"), "200 304 400 401 403 502 503 504 default");
    assert_eq!(statuses(&api, "get /item"), "200 304 400 401 403 404 502 503 504 default");
    assert_eq!(statuses(&api, "get /once"), "200 304 400 401 403 429 502 503 504 default");
    let codes = |route| Vec::from_iter(examples(&api, route, 400).as_object().unwrap().keys().cloned()).join(" ");
    assert_eq!(codes("get /all"), "UNKNOWN_PARAMETER");
    assert_eq!(
        codes("get /items"),
        "MISSING_PARAMETER INVALID_PARAMETER UNKNOWN_PARAMETER COST_TOO_HIGH BAD_USER_INPUT"
    );

    for response in api.document["components"]["responses"].as_object().unwrap().values() {
        let content = &response["content"]["application/problem+json"];
        for (code, example) in content["examples"].as_object().into_iter().flatten() {
            assert_eq!(example["value"]["code"], *code);
            assert!(api.validator(&content["schema"]).takes(&example["value"]), "{example}");
        }
    }
}

#[tokio::test]
async fn an_example_is_what_the_gateway_sends() {
    let api = Api::new(OPERATIONS, YAML).await;
    let call = |request: &str| api.gateway.call(request).key("ann");
    assert_eq!(call("GET /once").await.status, 200);
    let remove = |key: &str| call("POST /remove").header("Idempotency-Key", key).body(json!({ "id": 1 }));
    let nothing = json!({ "data": { "item": null } });
    let cases = [
        ("get /item", call("GET /item"), &nothing),
        ("get /item", call("GET /item?id=1&id=2"), &nothing),
        ("get /item", call("GET /item?id=1"), &nothing),
        ("get /all", call("GET /all?unheard_of=1"), &nothing),
        ("get /all", api.gateway.call("GET /all").key("wrong"), &nothing),
        ("get /all", call("GET /all"), &json!("not GraphQL")),
        ("get /all", call("GET /all"), &json!({ "errors": [{ "message": "table x is full" }] })),
        ("get /pro", call("GET /pro"), &nothing),
        ("get /once", call("GET /once"), &nothing),
        ("post /remove", call("POST /remove").body(json!({ "id": 1 })), &nothing),
        ("post /remove", remove("a").header("If-Match", r#""stale""#), &nothing),
        ("post /remove", remove("b").header("Content-Encoding", "gzip"), &nothing),
        ("post /remove", remove("c"), &json!({ "errors": [{ "message": "locked" }] })),
    ];
    for (route, call, upstream_reply) in cases {
        api.upstream.will(Act::json(upstream_reply.clone()));
        let reply = call.await;
        let mut sent = reply.json();
        let example = &examples(&api, route, reply.status)[sent["code"].as_str().unwrap()]["value"];
        sent["request_id"] = example["request_id"].clone();
        sent.as_object_mut().unwrap().shift_remove("errors");
        assert_eq!(&sent, example, "{route}");
    }
}
