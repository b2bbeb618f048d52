//! Errors that come as a union's member or in a payload's list are errors by default.

use serde_json::{Value, json};

use crate::support::{Act, Gateway, Setup, Upstream};

const SCHEMA: &str = "
    type Query { order(id: ID): OrderResult, lastError: Failure, report: Report }
    type Mutation { place(id: ID): OrderResult, save(input: OrderInput): SavePayload, login(id: ID): LoginResult }
    union OrderResult = Order | OrderNotFoundError | OutOfStock | TooLate
    union LoginResult = Session | LoginError
    interface Failure { message: String }
    interface ErrorResult { errorCode: String }
    input OrderInput { email: String }
    type Order { id: ID }
    type Session { token: String }
    type LoginError implements Failure { message: String }
    type OrderNotFoundError implements Failure { message: String }
    type TooLate implements ErrorResult { errorCode: String }
    type OutOfStock { left: Int }
    type Report { errors: [String] }
    type SavePayload { order: Order, oldErrors: [String] @deprecated, userErrors: [UserError!]! }
    type UserError { field: [String!], message: String!, code: String }";
const OPERATIONS: &str = "
    query Get { order { ... on Order { id } } }
    query LastError { lastError { message } }
    query Report { report { errors } }
    mutation Place { place { ... on Order { id } ... on Failure { message } ... on ErrorResult { errorCode } } }
    mutation Save($order: OrderInput) { save(input: $order) { order { id } problems: userErrors { field message code } } }
    mutation Careless { save { order { id } } }
    mutation Login($id: ID) { login(id: $id) { ... on Session { token } } }";

async fn start(route: &str) -> (Upstream, Gateway) {
    let upstream = Upstream::answering("").await;
    let setup = Setup::with_upstream(&upstream.url(), "schema: schema.graphql").file("config/schema.graphql", SCHEMA);
    let yaml = format!("routes: {{ POST /a: {{ public: true, {route} }} }}");
    (upstream, setup.operations(OPERATIONS).yaml(&yaml).start().await)
}

async fn verdict(route: &str, data: Value) -> String {
    let (upstream, gateway) = start(route).await;
    upstream.will(Act::json(json!({ "data": data })));
    gateway.call("POST /a").await.verdict()
}

#[tokio::test]
async fn a_member_is_an_error_by_its_name_its_interface_or_a_rule() {
    let member = |name: &str| json!({ "place": { "__typename": name } });
    let plain = "operation: Place, status: 201";
    let with_rule = "operation: Place, error_rules: [{ when: { type: OutOfStock }, status: 409, code: OUT_OF_STOCK }]";
    for (route, data, expected) in [
        (plain, member("Order"), "201"),
        (plain, member("OrderNotFoundError"), "404 OrderNotFoundError"),
        (plain, member("TooLate"), "422 TooLate"),
        (plain, json!({ "place": { "__typename": "TooLate", "errorCode": "FORBIDDEN" } }), "403 FORBIDDEN"),
        (plain, member("OutOfStock"), "201"),
        (with_rule, member("OutOfStock"), "409 OUT_OF_STOCK"),
        ("operation: Place, errors: { TooLate: 410 }", member("TooLate"), "410 TooLate"),
        ("operation: Place, errors_at: none", member("OrderNotFoundError"), "200"),
        (
            "operation: Get, select: order",
            json!({ "order": { "__typename": "OrderNotFoundError" } }),
            "404 OrderNotFoundError",
        ),
        ("operation: Report", json!({ "report": { "errors": ["a query's list is data"] } }), "200"),
        ("operation: LastError", json!({ "lastError": { "__typename": "LoginError" } }), "200"),
    ] {
        assert_eq!(verdict(route, data.clone()).await, expected, "{route}: {data}");
    }
}

#[tokio::test]
async fn a_payloads_list_is_found_under_an_alias_and_outside_select() {
    let (upstream, gateway) = start("operation: Save, select: save.order, params: { order: { from: body } }").await;
    let reply_with =
        |problems: Value| Act::json(json!({ "data": { "save": { "order": { "id": "1" }, "problems": problems } } }));
    upstream.will(reply_with(json!([])));
    assert_eq!(gateway.call("POST /a").await.text, r#"{"id":"1"}"#);
    upstream.will(reply_with(json!([{ "field": ["input", "email"], "message": "is taken", "code": "TAKEN" }])));
    let reply = gateway.call("POST /a").await;
    assert_eq!((reply.verdict().as_str(), &reply.json()["errors"][0]["parameter"]), ("409 TAKEN", &json!("email")));
}

#[tokio::test]
async fn the_gateway_asks_for_what_it_needs_to_see_errors() {
    for (route, added) in
        [("operation: Place", "__typename"), ("operation: Careless", "userErrors{message code field}")]
    {
        for (more, is_added) in [("", true), (", errors_at: none", false), (", response: graphql", false)] {
            let (upstream, gateway) = start(&format!("{route}{more}")).await;
            gateway.call("POST /a").await;
            assert_eq!(upstream.last().body.contains(added), is_added, "{}", upstream.last().body);
        }
    }
    let failed = json!({ "save": { "order": null, "userErrors": [{ "message": "no" }] } });
    assert_eq!(verdict("operation: Careless", failed).await, "422 UNPROCESSABLE");
}

#[tokio::test]
async fn a_good_reply_does_not_show_what_the_gateway_added() {
    for (route, data, expected) in [
        ("operation: Place", json!({ "place": { "id": 1, "__typename": "Order" } }), r#"{"place":{"id":1}}"#),
        ("operation: Careless, select: save", json!({ "save": { "userErrors": [], "order": 1 } }), r#"{"order":1}"#),
    ] {
        let (upstream, gateway) = start(route).await;
        upstream.will(Act::json(json!({ "data": data })));
        assert_eq!(gateway.call("POST /a").await.text, expected);
    }
}

#[tokio::test]
async fn fields_cannot_remove_what_describes_an_error() {
    for (route, fields, kept) in [
        ("operation: Place, select: place", "id", "...on Failure{message}...on ErrorResult{errorCode}__typename"),
        ("operation: Save, select: save", "order.id", "problems:userErrors{field message code}"),
        ("operation: Careless", "save.order", "userErrors{message code field}"),
    ] {
        let (upstream, gateway) = start(&format!("{route}, fields: true")).await;
        gateway.call(&format!("POST /a?fields={fields}")).await;
        assert!(upstream.last().body.contains(kept), "{}", upstream.last().body);
    }
}

#[tokio::test]
async fn an_error_from_a_login_is_a_401() {
    let (upstream, gateway) = start("operation: Login, login: { account: id, success: login.token }").await;
    upstream.will(Act::json(json!({ "data": { "login": { "__typename": "LoginError" } } })));
    let reply = gateway.call("POST /a?id=ann").await;
    assert_eq!((reply.verdict().as_str(), reply.header("www-authenticate")), ("401 LOGIN_FAILED", Some("ApiKey")));
}
