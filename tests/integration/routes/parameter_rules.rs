//! The rules under `params`. Where it can, each test holds the OpenAPI document to what the gateway does.

use serde_json::{Value, json};

use super::parameters::{refused, sent};
use crate::json_schema::Validator;
use crate::support::process::run;
use crate::support::{Act, Gateway, Setup, Upstream};

const SCHEMA: &str = r#"
    type Query {
      products(first: Int, order: [Order!], ids: [ID!], text: String, where: Filter, by: By, any: Json): [Product]
    }
    type Mutation { order(input: OrderInput!): Product, upload(file: Upload!): Product }
    type Product { id: ID }
    scalar Json
    scalar Upload
    enum Order { PRICE_ASC PRICE_DESC ID_ASC }
    input Filter { shop: ID, inStock: Boolean, page: Page }
    input Page { size: Int, after: String }
    input By @oneOf { id: ID, page: Page }
    input OrderInput { tenantId: ID!, channel: String, customerEmail: String!, tip: Int, lines: [Line!]! }
    input Line { sku: String!, quantity: Int!, order: Order }"#;

const OPERATIONS: &str = "
    query Products($first: Int, $order: [Order!], $ids: [ID!], $text: String, $where: Filter, $by: By, $any: Json) {
      products(first: $first, order: $order, ids: $ids, text: $text, where: $where, by: $by, any: $any) { id }
    }
    query InStock($where: Filter = { inStock: true, shop: 1 }) { products(where: $where) { id } }
    mutation Order($input: OrderInput!) { order(input: $input) { id } }
    mutation Upload($file: Upload!) { upload(file: $file) { id } }";

const ORDER_RULES: &str = "params: {
    input: { from: body },
    input.tenantId: { from: account },
    input.channel: { value: api },
    input.customerEmail: { name: email, max_length: 5 },
    input.tip: { min: 0 },
    input.lines: { name: items, max_items: 2 },
    'input.lines[].quantity': { default: 1, min: 1 },
    'input.lines[].order': { map: { cheap: PRICE_ASC } } }";

fn setup(url: &str, schema: &str, route: &str, settings: &str) -> Setup {
    let settings = settings.replace('\n', " ");
    let setup = Setup::with_upstream(url, &format!("schema: {schema}")).file("config/shop.graphql", SCHEMA);
    setup.operations(OPERATIONS).yaml(&format!(
        "plans: {{ anonymous: {{}}, free: {{}}, pro: {{}} }}
accounts: {{ acme: {{ plan: free, keys: hashed(k) }}, 7: {{ plan: pro, keys: hashed(seven) }} }}
routes: {{ '{route}': {{ {settings} }} }}"
    ))
}

async fn start_with(schema: &str, route: &str, operation: &str, settings: &str) -> (Upstream, Gateway) {
    let upstream = Upstream::answering(r#"{"data":{"a":1}}"#).await;
    let settings = format!("operation: {operation}, public: true, {settings}");
    let gateway = setup(&upstream.url(), schema, route, &settings).start().await;
    (upstream, gateway)
}

async fn start(route: &str, operation: &str, settings: &str) -> (Upstream, Gateway) {
    start_with("shop.graphql", route, operation, settings).await
}

async fn document(gateway: &Gateway) -> Value {
    gateway.call("GET /openapi.json").await.json()
}

#[tokio::test]
async fn callers_use_the_routes_names_and_words() {
    let rules = "params: {
        first: { name: limit, default: 20, max: 100, description: How many., example: 5 },
        order: { name: sort, map: { price: PRICE_ASC, -price: PRICE_DESC, id: ID_ASC }, default: ID_ASC },
        text: { name: first },
        where: { name: show, map: { available: { inStock: true } } } }";
    let (upstream, gateway) = start("GET /p/{first}", "Products", rules).await;
    let get = |query: &str| gateway.call(&format!("GET /p/tea?{query}"));
    assert_eq!(sent(&upstream, get("")).await, json!({ "first": 20, "order": "ID_ASC", "text": "tea" }));
    assert_eq!(
        sent(&upstream, get("limit=5&sort=-price,id&show=available")).await,
        json!({ "first": 5, "order": ["PRICE_DESC", "ID_ASC"], "text": "tea", "where": { "inStock": true } })
    );
    assert_eq!(refused(&upstream, get("limit=101"), "limit").await, "`limit` must be at most 100");
    assert_eq!(
        refused(&upstream, get("sort=PRICE_ASC"), "sort[0]").await,
        "`sort[0]` must be one of price, -price, id, not `PRICE_ASC`; did you mean `price`?"
    );
    assert!(refused(&upstream, get("order=price"), "order").await.ends_with("did you mean `sort`?"));
    refused(&upstream, get("show[inStock]=false"), "show").await;

    let parameters = document(&gateway).await["paths"]["/p/{first}"]["get"]["parameters"].take();
    let schema = json!({ "type": "integer", "format": "int32", "maximum": 100, "default": 20, "examples": [5] });
    assert_eq!(
        parameters[0],
        json!({ "name": "limit", "in": "query", "required": false, "example": 5, "schema": schema, "description": "How many." })
    );
    assert_eq!(
        parameters[1]["schema"],
        json!({ "type": "array", "items": { "type": "string", "enum": ["price", "-price", "id"] }, "default": ["id"] })
    );
    assert_eq!(parameters[4]["schema"], json!({ "type": "string", "enum": ["available"] }));
}

#[tokio::test]
async fn a_map_to_lists_takes_one_word() {
    let rules = "params: { order: { map: { price: [PRICE_ASC, ID_ASC], none: [], 1: ID_ASC } } }";
    let (upstream, gateway) = start("POST /p", "Products", rules).await;
    assert_eq!(sent(&upstream, gateway.call("POST /p?order=price")).await["order"], json!(["PRICE_ASC", "ID_ASC"]));
    assert_eq!(sent(&upstream, gateway.call("POST /p").body(r#"{"order":1}"#)).await["order"], json!(["ID_ASC"]));
    refused(&upstream, gateway.call("POST /p").body(r#"{"order":["price"]}"#), "order").await;
}

#[tokio::test]
async fn lists_and_strings_are_bounded() {
    let rules =
        r"params: { ids: { max_items: 2 }, 'ids[]': { pattern: '^\d+$' }, text: { min_length: 2, max_length: 3 } }";
    let (upstream, gateway) = start("POST /p", "Products", rules).await;
    let post = |body: &str| gateway.call("POST /p").body(body);
    for body in ["{}", r#"{"ids":["1",2],"text":"😀😀😀"}"#, r#"{"ids":null,"text":"\ud83d\ude00\n"}"#] {
        assert_eq!(sent(&upstream, post(body)).await, body.parse::<Value>().unwrap());
    }
    for (body, parameter, detail) in [
        (r#"{"ids":[1,2,3]}"#, "ids", "must have at most 2 items"),
        (r#"{"ids":["1","٣"]}"#, "ids[1]", r"must match ^\d+$"),
        (r#"{"ids":"1\n"}"#, "ids", r"must match ^\d+$"),
        (r#"{"text":"é"}"#, "text", "must have at least 2 characters"),
        (r#"{"text":"four"}"#, "text", "must have at most 3 characters"),
    ] {
        assert_eq!(refused(&upstream, post(body), parameter).await, format!("`{parameter}` {detail}"));
    }
    refused(&upstream, gateway.call("POST /p?ids=1,2&ids=3"), "ids").await;
}

#[tokio::test]
async fn rules_reach_inside_input_objects_with_or_without_a_schema() {
    for schema in ["shop.graphql", "none"] {
        let (upstream, gateway) = start_with(schema, "POST /orders", "Order", ORDER_RULES).await;
        let post = |body: &str| gateway.call("POST /orders").key("k").body(body);
        let body = r#"{ "email": "a@b", "items": [{"sku":"x"}, {"quantity":2.0,"sku":"y","order":"cheap"}] }"#;
        sent(&upstream, post(body)).await;
        let expected = r#"{"input":{ "customerEmail": "a@b","lines": [{"sku":"x","quantity":1}, {"quantity":2.0,"sku":"y","order":"PRICE_ASC"}] ,"tenantId":"acme","channel":"api"}}}"#;
        assert!(upstream.last().body.ends_with(expected), "{}", upstream.last().body);

        for (body, parameter) in [
            (r#"{"email":"a@b","items":[],"tenantId":"other"}"#, "tenantId"),
            (r#"{"email":"a@b","items":[],"tenant\u0049d":null}"#, "tenantId"),
            (r#"{"customerEmail":"too long for the rule","items":[]}"#, "customerEmail"),
            (r#"{"email":"a@b","email":"c@d","items":[]}"#, "email"),
            (r#"{"email":"a@b","items":{"sku":"x","quantity":0}}"#, "items.quantity"),
            (r#"{"email":"a@b","items":[{"sku":"x"},{"sku":"x","quantity":0}]}"#, "items[1].quantity"),
            ("[]", "input"),
            (r#""text""#, "input"),
        ] {
            refused(&upstream, post(body), parameter).await;
        }
        let form = post("email=a@b&items[0][sku]=x&items[0][order]=cheap");
        let form = form.header("Content-Type", "application/x-www-form-urlencoded");
        assert_eq!(
            sent(&upstream, form).await["input"]["lines"],
            json!([{ "sku": "x", "order": "PRICE_ASC", "quantity": 1 }])
        );
        assert_eq!(gateway.call("POST /orders").body(body).await.status, 401);
    }
}

#[tokio::test]
async fn the_document_and_the_gateway_agree_on_ruled_bodies() {
    let (upstream, gateway) = start("POST /orders", "Order", ORDER_RULES).await;
    let document = document(&gateway).await;
    let schema = &document["paths"]["/orders"]["post"]["requestBody"]["content"]["application/json"]["schema"];
    assert!(!schema.to_string().contains("tenantId") && !schema.to_string().contains("PRICE_ASC"), "{schema}");
    let validator = Validator::new(json!({ "allOf": [schema], "components": document["components"] }));

    let mut random = fastrand::Rng::with_seed(13);
    let mut object = |fields: &[(&str, Vec<Value>)]| {
        let given = fields.iter().filter_map(|(name, values)| {
            // The first value of each field is a good one, and the likeliest.
            let index = if random.u8(..4) > 0 { 0 } else { random.usize(..=values.len()) };
            Some((*name, values.get(index)?.clone()))
        });
        Value::from_iter(given)
    };
    let mut passed = 0;
    for round in 0..200 {
        let line = object(&[
            ("sku", vec![json!("x"), json!(null)]),
            ("quantity", vec![json!(1), json!(0), json!(null), json!("1")]),
            ("order", vec![json!("cheap"), json!("PRICE_ASC"), json!(null)]),
        ]);
        let mut body = object(&[
            ("email", vec![json!("a@b"), json!("a@b.cd"), json!(null)]),
            ("tip", vec![json!(0), json!(-1), json!(null)]),
            ("items", vec![json!([line]), json!([line, line, line]), json!([null]), json!(null)]),
        ]);
        if round % 20 == 0 {
            body["channel"] = "api".into();
        }
        let status = gateway.call("POST /orders").key("k").body(&body).await.status;
        assert_eq!(status, if validator.takes(&body) { 200 } else { 400 }, "{body}");
        passed += usize::from(status == 200);
    }
    assert!((40..160).contains(&passed), "{passed}");
    assert_eq!(
        refused(&upstream, gateway.call("POST /orders").key("k").body("{}"), "email").await,
        "`email` is required"
    );
}

#[tokio::test]
async fn an_object_with_a_bound_or_bounded_field_is_always_sent() {
    let rules = "params: { where.shop: { from: account }, where.page.size: { default: 10, max: 50 },
        any.owner: { from: account }, by.page.size: { default: 5 } }";
    let (upstream, gateway) = start("POST /p", "Products", rules).await;
    let post = |body: Value| gateway.call("POST /p").key("k").body(body);
    let made = json!({ "where": { "shop": "acme", "page": { "size": 10 } }, "any": { "owner": "acme" } });
    for body in [json!({}), json!({ "where": null, "any": null }), json!({ "where": { "page": null } })] {
        assert_eq!(sent(&upstream, post(body)).await, made);
    }
    assert_eq!(sent(&upstream, gateway.call("POST /p?where=null&any={}").key("k")).await, made);
    assert_eq!(sent(&upstream, post(json!({ "by": { "id": 1 } }))).await["by"], json!({ "id": 1 }));
    for any in [json!([]), json!("text"), json!(1)] {
        refused(&upstream, post(json!({ "any": any })), "any").await;
    }
    refused(&upstream, gateway.call("POST /p?where[shop]=other").key("k"), "where.shop").await;

    let (upstream, gateway) = start("GET /p", "InStock", "params: { where.shop: { from: account } }").await;
    let variables = sent(&upstream, gateway.call("GET /p").key("k")).await;
    assert_eq!(variables["where"], json!({ "inStock": true, "shop": "acme" }), "the operation's default is bound too");
}

#[tokio::test]
async fn a_bound_header_is_the_callers_to_mend_and_an_identity_is_not() {
    let rules = r"params: { where.shop: { from: header.X-Shop, pattern: '^\d+$', description: Your shop. },
        text: { from: header.X-Text, default: none }, first: { from: account } }";
    let (upstream, gateway) = start("GET /p", "Products", rules).await;
    let get = || gateway.call("GET /p").key("seven");
    assert_eq!(
        sent(&upstream, get().header("X-Shop", "12")).await,
        json!({ "first": 7, "text": "none", "where": { "shop": "12" } })
    );
    assert_eq!(get().await.verdict(), "400 MISSING_PARAMETER");
    assert_eq!(refused(&upstream, get(), "X-Shop").await, "the header `X-Shop` is required");
    refused(&upstream, get().header("X-Shop", "twelve"), "X-Shop").await;
    refused(&upstream, get().header("X-Shop", "12").header("X-Shop", "13"), "X-Shop").await;

    let misfit = gateway.call("GET /p").key("k").header("X-Shop", "12").await;
    assert_eq!((misfit.status, misfit.text.contains("first")), (403, false));
    assert!(gateway.access_log().contains("the value bound to `first` must be an integer"));

    let parameters = document(&gateway).await["paths"]["/p"]["get"]["parameters"].take();
    let header = |name: &str| parameters.as_array().unwrap().iter().find(|one| one["name"] == name).unwrap();
    let schema = json!({ "type": "string", "pattern": r"^\d+$" });
    assert_eq!(
        *header("X-Shop"),
        json!({ "name": "X-Shop", "in": "header", "required": true, "schema": schema, "description": "Your shop.", "example": "1234567" })
    );
    assert_eq!(header("X-Text")["required"], false);
}

#[tokio::test]
async fn dynamic_mode_is_no_way_round_a_bound_field() {
    let (_upstream, gateway) = start("GET /p", "Products", "").await;
    let yaml = |dynamic: &str| {
        format!(
            "routes: {{ GET /p: {{ operation: Products, params: {{ where.shop: {{ from: account }} }} }} }}\ndynamic: {dynamic}"
        )
    };
    assert!(gateway.reload(&yaml("{}")).await.unwrap_err().to_string().contains("`expose`"));
    gateway.reload(&yaml("{ public: true, expose: all }")).await.unwrap();
    let query = json!({ "query": "{ products(where: { shop: 2 }) { id } }" });
    assert_eq!(gateway.call("POST /graphql").header("Content-Type", "application/json").body(query).await.status, 403);
}

#[tokio::test]
async fn a_plan_can_choose_a_value() {
    let (upstream, gateway) =
        start("GET /p", "Products", "params: { first: { from: plan, map: { free: 10, pro: 100 } } }").await;
    assert_eq!(sent(&upstream, gateway.call("GET /p").key("seven")).await, json!({ "first": 100 }));
    assert_eq!(gateway.call("GET /p").await.verdict(), "403 FORBIDDEN");
}

#[tokio::test]
async fn empty_parameters_can_mean_left_out() {
    let operation = "query O($id: ID!, $text: String, $first: Int, $open: Boolean) { a }";
    let (upstream, gateway) = super::one_route(operation, "GET /a", "empty_params: omit").await;
    for query in ["id=&text=&first=&open=", "id=&text&first&open"] {
        assert_eq!(sent(&upstream, gateway.call(&format!("GET /a?{query}"))).await, json!({ "id": "", "open": true }));
    }
}

#[tokio::test]
async fn later_stages_name_parameters_as_the_caller_wrote_them() {
    let (upstream, gateway) = start("GET /p", "Products", "max_cost: 100, params: { first: { name: limit } }").await;
    assert_eq!(refused(&upstream, gateway.call("GET /p?limit=-1"), "limit").await, "`limit` must not be negative");

    let login = "login: { account: input.customerEmail, success: none },
        params: { input: { from: body }, input.customerEmail: { name: email }, input.tenantId: { value: 1 } }";
    let (upstream, gateway) = start("POST /login", "Order", login).await;
    refused(&upstream, gateway.call("POST /login").body(r#"{"email":" ","lines":[]}"#), "email").await;

    let login = "login: { account: text, success: none }, params: { text: { name: user } }";
    let (upstream, gateway) = start("POST /login/{user}", "Products", login).await;
    assert_eq!(sent(&upstream, gateway.call("POST /login/ann")).await, json!({ "text": "ann" }));
}

#[tokio::test]
async fn an_upstreams_complaint_about_a_variable_blames_whoever_gave_the_value() {
    let (upstream, gateway) = start("POST /orders", "Order", ORDER_RULES).await;
    let complain = async |path: &str| {
        let message = format!(r#"Variable "$input" got invalid value "api" at "{path}"; Expected type "Code"."#);
        upstream
            .will(Act::json(json!({ "errors": [{ "message": message, "extensions": { "code": "BAD_USER_INPUT" } }] })));
        gateway.call("POST /orders").key("k").body(r#"{"email":"a@b","items":[{"sku":"x"}]}"#).await
    };
    let callers = complain("input.lines[0].sku").await;
    assert_eq!((callers.status, &callers.json()["parameter"]), (400, &json!("items[0].sku")));
    let routes = complain("input.channel").await;
    assert_eq!((routes.status, routes.text.contains("channel")), (502, false), "{}", routes.text);
}

#[tokio::test]
async fn check_refuses_rules_that_are_wrong_and_routes_that_no_call_could_pass() {
    let products = |params: &str| format!("operation: Products, params: {{ {params} }}");
    for (settings, expected) in [
        (products("were.shop: { value: 1 }"), "has no variable `were`; did you mean `where`?"),
        (products("where.shpo: { value: 1 }"), "type `Filter` has no field `shpo`; did you mean `shop`?"),
        (products("text.size: { min: 1 }"), "type `String` has no field `size`"),
        (products("'ids[0]': { min: 1 }"), "as in `input.lines[].quantity`"),
        (products("'ids[]': { default: 1 }"), "give other rules to the list"),
        (products("'ids[]': { min: 1 }, ids: { max: 2 }"), "give them together"),
        ("operation: Order, params: { input.lines.sku: { name: a } }".into(), "write `input.lines[].sku`"),
        (products("first: { name: text }"), "two parameters have the name `text`"),
        (products("where.shop: { name: page }"), "has another field named `page`"),
        (products("first: { name: 'a[b]' }"), "a name cannot"),
        (products("first: { name: '${NAME:-n}' }"), "cannot come from the environment"),
        (products("first: { value: 1, max: 2 }"), "`value` goes with no other key"),
        (products("first: { from: account, name: n }"), "`name` would do nothing"),
        (products("where.page: { from: body }"), "only a variable can be the whole body"),
        (products("where: { value: {} }, where.shop: { value: 1 }"), "cannot have rules for its fields too"),
        (products("first: { map: { a: 1 }, max: 2 }"), "takes no bounds"),
        (products("first: { max_items: 2 }"), "are for lists, and this is `Int`"),
        (products("first: { pattern: a }"), "are for strings"),
        (products("order: { max: 2 }"), "are for numbers"),
        (products("text: { pattern: '(' }"), "not a regular expression: unclosed group"),
        (products("order: { map: { a: PRICE } }"), "map.a: `order`: must be one of PRICE_ASC"),
        (products("order: { map: { a: ID_ASC }, default: b }"), "must be one of a, not `b`"),
        (products("text: { max_length: 1, default: ab }"), "must have at most 1 character"),
        (products("first: { max: 1, example: 2 }"), "example: `first`: must be at most 1"),
        (products("where.page.size: { value: ten }"), "`where.page.size`: must be an integer"),
        (products("order: { map: {} }"), "every call would be refused"),
        (products("first: { min: 1.2, max: 1.8 }"), "no `Int` lies between"),
        (products("text: { min_length: 2, max_length: 1 }"), "`min_length` is above"),
        (products("first: { from: ip }"), "no call could pass"),
        (products("first: { from: plan }"), "no call could pass"),
        (products("text: { from: account }") + ", public: true, allow_plans: anonymous", "no call could pass"),
        (products("first: { value: -1 }") + ", max_cost: 100", "own values cannot be priced"),
        (products("first: { min: 500 }") + ", max_cost: 100", "at its smallest sizes"),
        ("operation: Products, allow_plans: anonymous".into(), "add `public: true`"),
        ("operation: Upload".into(), "is a file upload"),
    ] {
        let output = run(&setup("http://127.0.0.1:1/", "shop.graphql", "POST /p", &settings), &["check"]).await;
        assert!(!output.ok && output.stderr.contains(expected), "{settings}\n{}", output.stderr);
        assert_eq!(output.stderr.lines().count(), 1, "{settings}\n{}", output.stderr);
    }
}
