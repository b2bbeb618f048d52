use serde_json::json;

use super::Api;

const ITEMS: &str = "query Items($hiddenOwner: String, $hiddenTags: [String!] = [\"hidden\"], $first: Int = 5) {
    items(owner: $hiddenOwner, tags: $hiddenTags, first: $first) { id } }";

const YAML: &str = r#"
    auth: { key_header: apikey, jwt: { secret: hidden-hidden-hidden-hidden-hidden, default_plan: "a|*b*" } }
    limits:
      flood: { rate: 50/s, burst: 200, per: ip }
      hidden-trial: { rate: 1/s, shadow: true }
    plans:
      anonymous:
      "a|*b*": { limits: { points: { rate: 9000/month, unit: cost } } }
      pro:
    accounts:
      hidden-account: { plan: pro, keys: [hidden-hidden-key], overrides: { flood: 31337/s } }
    networks:
      203.0.113.0/24: { overrides: { flood: 31337/s } }
    routes:
      GET /open:
        operation: Open
        public: true
        limits: { busy: { concurrent: 2, plans: { pro: unlimited } } }
      GET /mine:
        operation: Items
        public: true
        params: { hiddenOwner: { from: account }, hiddenTags: { value: [hidden-tag] } }
        limits: { mine: { rate: 5/min, per: [param.hiddenOwner, param.first] } }
      POST /claimed:
        operation: Items
        allow_plans: [pro]
        params: { hiddenOwner: { from: claim.hidden }, hiddenTags: { from: header.X-Tags } }
    dynamic: { expose: all, max_cost: 100, plans: { pro: { max_cost: 500, mutations: true } } }"#;

async fn api() -> Api {
    Api::new(&format!("{ITEMS} query Open {{ item(id: 1) {{ id }} }}"), YAML).await
}

#[tokio::test]
async fn nothing_secret_is_shown() {
    let api = api().await;
    let text = api.document.to_string().to_lowercase();
    for secret in ["hidden", "31337", "203.0.113", "127.0.0.1", &api.upstream.address.port().to_string()] {
        assert!(!text.contains(secret), "{secret}");
    }
    assert_eq!(api.operation("get /mine")["x-rate-limits"][1]["limits"][1]["per"], json!(["caller", "param.first"]));
}

#[tokio::test]
async fn security_lists_the_ways_in() {
    let api = api().await;
    let (key, bearer) = (json!({ "apiKey": [] }), json!({ "bearer": [] }));
    assert_eq!(api.document["components"]["securitySchemes"]["apiKey"]["name"], "apikey");
    assert_eq!(api.operation("get /open")["security"], json!([key, bearer, {}]));
    assert_eq!(api.operation("get /mine")["security"], json!([key, bearer]));
    assert_eq!(api.operation("post /claimed")["security"], json!([bearer]));
}

#[tokio::test]
async fn limits_are_listed_for_each_plan_that_may_call() {
    let api = api().await;
    let description = api.operation("get /open")["description"].as_str().unwrap();
    assert_eq!(
        description.lines().skip_while(|line| !line.starts_with("|---")).skip(1).collect::<Vec<_>>(),
        [
            "| anonymous | flood | 50 calls each second, in bursts of up to 200, per ip |",
            "| anonymous | busy | 2 calls at once, per ip |",
            r"| a&#124;\*b\* | flood | 50 calls each second, in bursts of up to 200, per ip |",
            r"| a&#124;\*b\* | points | 9000 cost points each month of the UTC calendar, per account |",
            r"| a&#124;\*b\* | busy | 2 calls at once, per account |",
            "| pro | flood | 50 calls each second, in bursts of up to 200, per ip |",
        ]
    );
    let flood = json!({
        "name": "flood", "count": 50, "unit": "requests", "algorithm": "token_bucket", "per": ["ip"],
        "period": "s", "periodSeconds": 1.0, "burst": 200,
    });
    assert_eq!(api.operation("post /claimed")["x-rate-limits"], json!([{ "plan": "pro", "limits": [flood] }]));
    let bounds = &api.operation("post /graphql")["x-query-bounds"];
    assert_eq!([&bounds[0]["maxCost"], &bounds[1]["maxCost"]], [100, 500]);
}
