use serde_json::json;

use super::Api;

const ITEMS: &str =
    "query Items($first: Int, $sizes: [Size!] = LARGE, $tags: [String!], $where: Filter, $grid: [[Int]]) {
    items(first: $first, sizes: $sizes, tags: $tags, where: $where, grid: $grid) { id } }";

#[tokio::test]
async fn a_path_parameter_is_required_and_an_enum_lists_its_values() {
    let operation = "query Sized($size: Size = SMALL) { sized(size: $size) { id } }";
    let api = Api::new(operation, r#"routes: { "GET /sized/{size}": { operation: Sized } }"#).await;
    let size = api.parameter("get /sized/{size}", "size");
    assert_eq!((&size["in"], &size["required"]), (&json!("path"), &json!(true)));
    let values = api.resolve(&size["schema"]);
    assert_eq!(values["enum"], json!(["SMALL", "LARGE", "HUGE"]));
    assert_eq!(
        values["description"],
        "| Value | Meaning |\n|---|---|\n| SMALL | Fits &#124; in \\<b\\>a\\</b\\> pocket |\n| HUGE | Deprecated: Sold out. |"
    );
}

#[tokio::test]
async fn a_query_string_has_plain_values_lists_and_json() {
    let total =
        "query Total($above: BigInt, $since: Date, $hint: JSON) { total(above: $above, since: $since, hint: $hint) }";
    let yaml = "
        scalars: { BigInt: number, JSON: json }
        routes:
          GET /items: { operation: Items, params: { first: { default: 10, min: 1, max: 100 } } }
          GET /total: { operation: Total }";
    let api = Api::new(&format!("{ITEMS} {total}"), yaml).await;
    let schema = |route, name| &api.parameter(route, name)["schema"];
    assert_eq!(
        *schema("get /items", "first"),
        json!({ "type": "integer", "format": "int32", "minimum": 1, "maximum": 100, "default": 10 })
    );
    assert_eq!(schema("get /items", "sizes")["default"], json!(["LARGE"]));
    assert_eq!(*schema("get /items", "tags"), json!({ "type": "array", "items": { "type": "string" } }));
    assert_eq!(schema("get /total", "above")["type"], "number");
    assert_eq!(
        *schema("get /total", "since"),
        json!({ "type": "string", "examples": ["2030-01-15"], "description": "A day, such as 2030-01-15." })
    );
    for (route, name) in [("get /items", "where"), ("get /items", "grid"), ("get /total", "hint")] {
        assert!(api.parameter(route, name)["content"]["application/json"].is_object(), "{name}");
    }
    assert_eq!(api.operation("get /total")["deprecated"], true);
}

#[tokio::test]
async fn the_document_and_the_gateway_agree_on_bodies() {
    let operations = "query Search($by: Lookup!) { search(by: $by) { __typename } }
        query Login($name: String) { items(owner: $name) { id } }
        mutation Add($item: NewItem!, $notify: Boolean) { add(item: $item, notify: $notify) { item { id } } }";
    let yaml = "
        routes:
          POST /items: { operation: Items, params: { first: { min: 1, max: 5 } } }
          POST /page: { operation: Items, params: { first: { max: 5, default: 2 } } }
          POST /login: { operation: Login, login: { account: name, success: none } }
          POST /search: { operation: Search, unknown_params: ignore }
          POST /add: { operation: Add, params: { item: { from: body } } }";
    let api = Api::new(&format!("{ITEMS} {operations}"), yaml).await;
    assert_eq!(api.parameter("post /add", "notify")["in"], "query");
    let cases = [
        ("/items", json!({ "first": 5, "tags": null, "grid": [[1, null], null] }), true),
        ("/items", json!({ "first": 1, "where": { "not": { "any": [{ "sizes": ["HUGE"] }] } } }), true),
        ("/items", json!({ "first": 1, "where": { "not": { "any": [{ "sizes": ["TINY"] }] } } }), false),
        ("/items", json!({ "first": 1, "where": { "colour": "red" } }), false),
        ("/items", json!({ "first": 6 }), false),
        ("/items", json!({ "first": null }), false),
        ("/items", json!({}), false),
        ("/items", json!({ "first": 1, "other": 1 }), false),
        ("/search", json!({ "by": { "id": 7 }, "other": 1 }), true),
        ("/search", json!({ "by": { "id": 7, "name": "x" } }), false),
        ("/search", json!({ "by": { "id": null } }), false),
        ("/search", json!({ "by": {} }), false),
        ("/page", json!({ "first": null }), true),
        ("/login", json!({ "name": "ann" }), true),
        ("/login", json!({ "name": "" }), false),
        ("/login", json!({}), false),
        ("/add", json!({ "name": "x", "extra": [{}] }), true),
        ("/add", json!({ "name": "x", "price": null }), false),
        ("/add", json!({ "item": { "name": "x" } }), false),
    ];
    let public = yaml.replace("operation:", "public: true, operation:");
    api.gateway.reload(&public).await.unwrap();
    for (path, body, is_valid) in cases {
        let schema = &api.operation(&format!("post {path}"))["requestBody"]["content"]["application/json"]["schema"];
        assert_eq!(api.validator(schema).takes(&body), is_valid, "the document, on {body}");
        let status = api.gateway.call(&format!("POST {path}")).body(&body).await.status;
        assert_eq!(status, if is_valid { 200 } else { 400 }, "the gateway, on {body}");
    }
}
