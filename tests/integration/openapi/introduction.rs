//! What the document says in words, and what it leaves out.

use serde_json::json;

use super::Api;

const OPERATIONS: &str = r#"
    query Items($first: Int = 5) { items(first: $first) { id name } }
    "One item, or null if there is none. A null name is kept."
    query Item($id: ID!) { item(id: $id) { id } }
    query Unlisted { items { shop { city } } }"#;

fn description<'a>(api: &'a Api, route: &str) -> &'a str {
    api.operation(route)["description"].as_str().unwrap()
}

#[tokio::test]
async fn the_introduction_follows_the_configuration() {
    let plain = Api::new(OPERATIONS, "docs: true\nroutes: { GET /items: { operation: Items } }").await;
    assert_eq!([&plain.document["info"]["title"], &plain.document["info"]["version"]], ["REST API", "1"]);
    let full = Api::new(
        OPERATIONS,
        "
        docs:
          title: Shop
          version: 2.10
          description: Sells **things**.
          contact: { name: Support, email: api@example.com, url: 'https://example.com/help' }
        auth: { key_header: Shop-Key }
        rate_limit_headers: x
        cost: { leaf: 3 }
        plans: { free: { limits: { points: { rate: 900/min, unit: cost } } } }
        routes: { GET /items: { operation: Items, public: true } }",
    )
    .await;
    let info = &full.document["info"];
    assert_eq!([&info["title"], &info["version"]], ["Shop", "2.10"]);
    assert_eq!(
        info["contact"],
        json!({ "name": "Support", "email": "api@example.com", "url": "https://example.com/help" })
    );
    for words in [
        "Sells **things**.",
        "Shop-Key: YOUR_KEY",
        "Public routes need no key",
        "| free | points | 900 cost points",
        "X-RateLimit-Remaining",
        "Each value counts 3.",
    ] {
        assert!(info["description"].as_str().unwrap().contains(words), "{words}: {info}");
        assert!(!plain.document["info"]["description"].as_str().unwrap().contains(words), "{words}");
    }
}

#[tokio::test]
async fn a_bad_setting_is_named() {
    let api = Api::new(OPERATIONS, "routes: { GET /items: { operation: Items } }").await;
    let yaml = "
        docs: { title: '', contact: { email: nobody, url: 'javascript:alert(1)' } }
        routes: { GET /items: { operation: Items, tags: [' '] } }";
    let report = api.gateway.reload(yaml).await.unwrap_err().to_string();
    for words in ["this is empty", "expected an address", "expected a URL", "a tag cannot be empty"] {
        assert!(report.contains(words), "{words}: {report}");
    }
}

#[tokio::test]
async fn hidden_routes_and_plans_work_but_are_not_listed() {
    let api = Api::new(
        OPERATIONS,
        "
        plans: { free: , unlisted: { hidden: true, limits: { unlisted-rate: 9/min } } }
        accounts: { ann: { plan: unlisted, keys: hashed(ann) } }
        dynamic: { expose: all, plans: { unlisted: { max_cost: 9 } } }
        routes:
          GET /items: { operation: Items, tags: [Stock, Sales], allow_plans: [free, unlisted] }
          GET /special: { operation: Items, allow_plans: unlisted }
          GET /unlisted: { operation: Unlisted, hidden: true, tags: unlisted }",
    )
    .await;
    let text = api.document.to_string().to_lowercase();
    assert!(!text.contains("unlisted") && !text.contains(r#""city""#), "{text}");
    assert_eq!(api.operation("get /items")["tags"], json!(["Stock", "Sales"]));
    assert!(description(&api, "get /special").contains("None of the listed plans"));
    assert_eq!(api.gateway.call("GET /unlisted").key("ann").await.status, 200);
}

#[tokio::test]
async fn a_description_says_what_the_route_makes_of_null() {
    let yaml = "
        routes:
          GET /a/{id}: { operation: Item, select: item }
          GET /b/{id}: { operation: Item, select: item, null_status: 200 }
          GET /c/{id}: { operation: Item }";
    let api = Api::new(OPERATIONS, yaml).await;
    assert!(description(&api, "get /a/{id}").starts_with("One item, or 404 if there is none. A null name is kept."));
    for route in ["get /b/{id}", "get /c/{id}"] {
        assert!(description(&api, route).starts_with("One item, or null if"));
    }
}

#[tokio::test]
async fn the_largest_size_that_a_plan_is_promised_is_the_largest_that_passes() {
    let api = Api::new(
        OPERATIONS,
        "
        plans:
          free: { limits: { points: { rate: 75/min, unit: cost } } }
          pro: { limits: { points: { rate: 200/min, unit: cost } } }
        accounts: { ann: { plan: free, keys: hashed(ann) } }
        routes: { GET /items: { operation: Items, params: { first: { name: limit, max: 100 } } } }",
    )
    .await;
    let text = description(&api, "get /items");
    assert!(text.contains("With the defaults, a call costs up to 10 points. The cost grows with `limit`."), "{text}");
    assert!(text.contains("| free | 75 points | limit up to 37 |") && !text.contains("| pro | 200 points"), "{text}");
    assert_eq!(api.gateway.call("GET /items?limit=38").key("ann").await.verdict(), "400 COST_TOO_HIGH");
    assert_eq!(api.gateway.call("GET /items?limit=37").key("ann").await.status, 200);
}
