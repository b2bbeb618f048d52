//! Values from the environment work, but callers are never shown them.

use serde_json::json;

use crate::support::{Act, Gateway, Setup, Upstream};

/// Every variable holds one of these.
const CANARIES: [&str; 3] = ["canary", "31337", "2077"];

const OPERATIONS: &str = "
    # TODO: this canary is a comment
    query Items($first: Int, $sizes: [Size!], $tags: [String!], $where: Filter, $owner: String) {
      items(first: $first, sizes: $sizes, tags: $tags, where: $where, owner: $owner) { id }
    }";

const YAML: &str = r#"
    auth: { key_header: "X-${WORD}", jwt: { secret: "${WORD}${WORD}${WORD}", default_plan: free } }
    docs:
      title: "${WORD}"
      version: "${YEAR}"
      description: "${WORD}"
      contact: { name: "${WORD}", email: "${WORD}@example.com", url: "https://example.com/${WORD}" }
    max_body: "${NUMBER}"
    limits:
      flood: { rate: 50/s, burst: "${NUMBER}", per: ip }
      short: "${NUMBER}/min"
      open: { rate: 7/min, plans: { pro: "${NUMBER}/min" }, shadow: "${SHADOW:-false}" }
    plans:
      free: { limits: { each: { rate: 5000/s, per: "header.X-${WORD}-Tenant" } } }
      pro: { limits: { slots: { concurrent: "${NUMBER}" } } }
    routes:
      POST /items:
        operation: Items
        public: true
        summary: "Ask ${WORD}"
        description: "See ${WORD}"
        tags: ["${WORD}"]
        scopes: ["${WORD}"]
        error_rules: [{ when: { message: never }, status: 409, code: "${WORD}", detail: "${WORD}" }]
        max_cost: "${NUMBER}0"
        deprecated: { since: "${YEAR}-01-01", sunset: "${YEAR}-02-01", link: "https://example.com/${WORD}" }
        params:
          first: { min: "-${NUMBER}", max: "${NUMBER}", default: "${YEAR}", example: "${NUMBER}" }
          owner: { default: "${WORD}", pattern: "^${WORD}", max_length: "${YEAR}", description: "${WORD}" }
          tags: { max_items: "${YEAR}", map: { a: "${WORD}" }, default: a }
          where: { default: { name: "${WORD}" } }
      GET /bound:
        operation: Items
        public: true
        params: { owner: { from: "header.X-${WORD}-Owner" }, where.name: { default: "${WORD}" } }
      GET /claimed: { operation: Items, public: true, params: { owner: { from: "claim.${WORD}" } } }
      GET /priced: { operation: Items, public: true, max_cost: "${NUMBER}" }
      GET /keyed: { operation: Items }
      POST /login: { operation: Items, login: { account: owner, success: none, per_ip: "${NUMBER}/min" } }
    dynamic: { public: true, max_tokens: "${YEAR}", max_cost: "${NUMBER}", plans: { pro: { max_depth: "${YEAR}" } }, expose: all }"#;

async fn start(upstream: &Upstream, yaml: &str) -> Gateway {
    let setup = Setup::with_upstream(&upstream.url(), "schema: shop.graphql");
    let setup = setup.variable("WORD", "canary-secret").variable("NUMBER", 31337).variable("YEAR", 2077);
    setup.file("config/shop.graphql", include_str!("shop.graphql")).operations(OPERATIONS).yaml(yaml).start().await
}

fn assert_has_no_canary(text: &str) {
    let text = text.to_lowercase();
    for canary in CANARIES {
        let found = text.find(canary).map(|start| &text[start.saturating_sub(100)..start + canary.len()]);
        assert_eq!(found, None);
    }
}

#[tokio::test]
async fn the_document_has_no_value_from_the_environment_and_no_comment() {
    let upstream = Upstream::answering("").await;
    let gateway = start(&upstream, YAML).await;
    assert_has_no_canary(&gateway.call("GET /docs?outline").await.text);
    let reply = gateway.call("GET /openapi.json").await;
    assert_has_no_canary(&reply.text);
    let operation = &reply.json()["paths"]["/items"]["post"];
    assert_eq!(operation["summary"], "Items");
    assert_eq!(operation["requestBody"]["required"], false, "a private default still makes a parameter optional");
    let open = |plan: usize| &operation["x-rate-limits"][plan]["limits"][2];
    assert_eq!(
        (&open(0)["count"], open(1)),
        (&json!(7), &json!({ "name": "open" })),
        "only what is private is left out"
    );

    let hidden_path = YAML.replace("dynamic: {", r#"dynamic: { path: "/${WORD}","#);
    assert_has_no_canary(&start(&upstream, &hidden_path).await.call("GET /openapi.json").await.text);
}

#[tokio::test]
async fn refusals_have_no_value_from_the_environment() {
    let upstream = Upstream::answering(r#"{"data":{"items":[]}}"#).await;
    let gateway = start(&upstream, YAML).await;
    let post = |body: serde_json::Value| gateway.call("POST /items").body(body).header("X-Request-Id", "r");
    assert_eq!(post(json!({})).await.status, 200);
    let secret = "canary-secret";
    assert_eq!(
        upstream.last().variables(),
        json!({ "first": 2077, "tags": secret, "where": { "name": secret }, "owner": secret })
    );

    let get = |path: &str| gateway.call(&format!("GET {path}")).header("X-Request-Id", "r");
    let echo = json!({ "errors": [{ "message": "no owner canary-secret", "extensions": { "code": "NOT_FOUND" } }] });
    upstream.will(Act::json(echo));
    for (call, status) in [
        (post(json!({ "first": 40000 })), 400),
        (post(json!({ "first": -40000 })), 400),
        (post(json!({ "owner": "ann" })), 400),
        (post(json!({ "owner": "a".repeat(3000) })), 400),
        (post(json!({ "tags": vec!["a"; 3000] })), 400),
        (post(json!({ "tags": ["b"] })), 400),
        (post(json!({})), 404),
        (get("/bound"), 400),
        (get("/claimed"), 401),
        (get("/keyed"), 401),
        (post(json!({ "owner": "a".repeat(40_000) })), 413),
        (get("/priced?first=90000"), 400),
        (gateway.call("POST /graphql").body(json!({ "query": format!("{{ {} }}", "a ".repeat(3000)) })), 400),
    ] {
        let reply = call.await;
        assert_eq!(reply.status, status, "{}", reply.text);
        assert_has_no_canary(&reply.text);
    }
}

#[tokio::test]
async fn no_cost_is_worked_out_from_a_private_value() {
    let upstream = Upstream::answering("").await;
    let yaml = r#"
        cost: { leaf: LEAF }
        plans: { free: { limits: { points: { rate: BUDGET, unit: cost } } } }
        routes: { GET /items: { operation: Items, params: { first: { default: SIZE } } } }"#;
    for (leaf, budget, size, shows_cost, shows_sizes) in [
        ("1", "9000/min", "5", true, true),
        ("'${YEAR}'", "9000/min", "1", false, false),
        ("1", "9000/min", "'${YEAR}'", false, false),
        ("1", "'${NUMBER}/min'", "5", true, false),
    ] {
        let yaml = yaml.replace("LEAF", leaf).replace("BUDGET", budget).replace("SIZE", size);
        let text = start(&upstream, &yaml).await.call("GET /openapi.json").await.text;
        assert_has_no_canary(&text);
        assert_eq!([text.contains("costs up to"), text.contains("first up to")], [shows_cost, shows_sizes], "{yaml}");
    }
}
