//! Errors in a reply's envelope, as the servers in wide use write them.

use serde_json::{Value, json};

use super::one_route;
use crate::support::{Act, Setup, Upstream};

const CREATE: &str = "mutation O($user: UserInput) { createUser(input: $user) { id posts { id } } }";

fn failing(mut error: Value) -> Act {
    error["message"] = error.get("message").cloned().unwrap_or("the upstream's own words".into());
    Act::json(json!({ "errors": [error], "data": null }))
}

#[tokio::test]
async fn each_servers_code_gives_a_status_with_no_settings() {
    let (upstream, gateway) = one_route(CREATE, "POST /a", "").await;
    for (server, error, verdict) in [
        ("Spring GraphQL", json!({ "extensions": { "classification": "NOT_FOUND" } }), "404 NOT_FOUND"),
        (
            "graphql-java",
            json!({ "extensions": { "classification": { "type": "ExtendedValidationError" } } }),
            "400 ExtendedValidationError",
        ),
        (
            "graphql-java",
            json!({ "extensions": { "classification": "DataFetchingException" } }),
            "502 DataFetchingException",
        ),
        (
            "DGS",
            json!({ "extensions": { "errorType": "UNAVAILABLE", "errorDetail": "ENHANCE_YOUR_CALM" } }),
            "429 ENHANCE_YOUR_CALM",
        ),
        (
            "AppSync",
            json!({ "errorType": "DynamoDB:ConditionalCheckFailedException" }),
            "409 DynamoDB:ConditionalCheckFailedException",
        ),
        ("GitHub", json!({ "type": "FORBIDDEN" }), "403 FORBIDDEN"),
        (
            "NestJS",
            json!({ "extensions": { "code": "INTERNAL_SERVER_ERROR", "status": 404 } }),
            "404 INTERNAL_SERVER_ERROR",
        ),
        ("Absinthe", json!({ "code": 409 }), "409 409"),
        ("Lighthouse", json!({ "extensions": { "category": "authentication" } }), "401 authentication"),
        ("Hasura", json!({ "extensions": { "code": "constraint-violation" } }), "409 constraint-violation"),
        ("Directus", json!({ "extensions": { "code": "RECORD_NOT_UNIQUE" } }), "409 RECORD_NOT_UNIQUE"),
        ("Strapi", json!({ "extensions": { "code": "STRAPI_NOT_FOUND_ERROR" } }), "404 STRAPI_NOT_FOUND_ERROR"),
        ("Vendure", json!({ "extensions": { "code": "ENTITY_NOT_FOUND" } }), "404 ENTITY_NOT_FOUND"),
        ("Saleor", json!({ "extensions": { "exception": { "code": "PermissionDenied" } } }), "403 PermissionDenied"),
        ("Hot Chocolate", json!({ "extensions": { "code": "AUTH_NOT_AUTHORIZED" } }), "403 AUTH_NOT_AUTHORIZED"),
        ("Shopify", json!({ "extensions": { "code": "THROTTLED" } }), "429 THROTTLED"),
        ("PostGraphile", json!({ "errcode": "23505" }), "409 23505"),
    ] {
        upstream.will(failing(error));
        let reply = gateway.call("POST /a").await;
        assert_eq!(reply.verdict(), verdict, "{server}");
        // A database's own message names tables and constraints.
        assert_eq!(reply.text.contains("own words"), reply.status < 500 && server != "PostGraphile", "{server}");
        assert_eq!(reply.header("www-authenticate").is_some(), reply.status == 401);
    }
}

#[tokio::test]
async fn an_unclaimed_message_goes_to_the_log_unless_it_is_exposed() {
    let upstream = Upstream::answering("").await;
    upstream.will(failing(json!({ "message": "violates \"users_email_key\"" })));
    let routes = "routes:
  POST /usual: { operation: O, public: true }
  POST /shown: { operation: O, public: true, expose_errors: true }
  POST /hidden: { operation: O, public: true, expose_errors: false, errors: { default: 422 } }";
    for (settings, is_usual_shown) in [("schema: none", false), ("schema: none, expose_errors: true", true)] {
        let gateway = Setup::with_upstream(&upstream.url(), settings).operations(CREATE).yaml(routes).start().await;
        for (path, is_shown) in [("usual", is_usual_shown), ("shown", true), ("hidden", false)] {
            let reply = gateway.call(&format!("POST /{path}")).await;
            assert_eq!(reply.text.contains("users_email_key"), is_shown, "{settings} {path}");
            let id = reply.json()["request_id"].as_str().unwrap().to_owned();
            assert!(
                is_shown
                    || gateway.access_log().lines().any(|line| line.contains(&id) && line.contains("users_email_key"))
            );
        }
    }
}

#[tokio::test]
async fn the_first_matching_rule_wins_and_a_routes_rules_come_first() {
    let upstream = Upstream::answering("").await;
    let settings = "schema: none, error_code_at: extensions.kind, errors: { GONE: 410, LOCKED: 423 }, error_rules: [
        { when: { message: '^No values were' }, status: 404, code: ORDER_NOT_FOUND, detail: There is no such order },
        { when: { code: gone, message: forever }, status: 451 } ]";
    let route = "operation: O, public: true, error_rules: [{ when: { message: deleted }, status: 409 }]";
    let setup = Setup::with_upstream(&upstream.url(), settings).operations(CREATE);
    let gateway = setup.yaml(&format!("routes: {{ POST /a: {{ {route} }} }}")).start().await;
    for (error, verdict, detail) in [
        (json!({ "message": "No values were updated in 'orders'" }), "404 ORDER_NOT_FOUND", "There is no such order"),
        (json!({ "message": "No values were deleted" }), "409 UPSTREAM_ERROR", "No values were deleted"),
        (json!({ "message": "forever", "extensions": { "code": "GONE" } }), "451 GONE", "forever"),
        (json!({ "message": "for now", "extensions": { "code": "GONE" } }), "410 GONE", "for now"),
        (json!({ "message": "x", "extensions": { "code": "FORBIDDEN", "kind": "LOCKED" } }), "423 LOCKED", "x"),
    ] {
        upstream.will(failing(error));
        let reply = gateway.call("POST /a").await;
        assert_eq!((reply.verdict().as_str(), &reply.json()["detail"]), (verdict, &json!(detail)));
        assert!(!reply.text.contains("'orders'"));
    }
}

#[tokio::test]
async fn a_rule_that_cannot_work_does_not_load() {
    let upstream = Upstream::answering("").await;
    for (rule, message) in [
        ("when: {}, status: 404", "give a `message`"),
        ("when: { message: '(' }, status: 404", "unclosed group"),
        ("when: { code: X }, status: 200", "4xx or 5xx"),
    ] {
        let yaml = format!("routes: {{ POST /a: {{ operation: O, error_rules: [{{ {rule} }}] }} }}");
        let problem = Setup::new(&upstream).operations(CREATE).yaml(&yaml).try_start().await.err();
        assert!(problem.as_ref().is_some_and(|problem| problem.contains(message)), "{rule}: {problem:?}");
    }
}

#[tokio::test]
async fn a_4xx_keeps_the_message_for_each_field_under_the_callers_name() {
    let (upstream, gateway) = one_route(CREATE, "POST /a", "params: { user: { from: body } }").await;
    for (extensions, parameter) in [
        (json!({ "validation": { "input.email": ["is taken"] } }), json!("email")),
        (json!({ "fieldErrors": { "email": "is taken" } }), json!("email")),
        (json!({ "issues": [{ "path": ["input", "tags", 0], "message": "is taken" }] }), json!("tags[0]")),
        (json!({ "problems": [{ "path": ["email"], "explanation": "is taken" }], "value": "private" }), json!("email")),
        (json!({ "originalError": { "message": ["is taken"], "stack": "private" } }), Value::Null),
    ] {
        let mut error = json!({ "extensions": extensions });
        error["extensions"]["code"] = "BAD_USER_INPUT".into();
        upstream.will(failing(error));
        let reply = gateway.call("POST /a").body("{}").await;
        let entry = &reply.json()["errors"][1];
        assert_eq!(
            (reply.status, &entry["message"], &entry["parameter"]),
            (400, &json!("is taken"), &parameter),
            "{extensions}"
        );
        assert!(!reply.text.contains("private"));
    }
}

#[tokio::test]
async fn an_outage_behind_a_login_is_not_a_wrong_password() {
    let login = "mutation O($name: String) { login(name: $name) { token } }";
    let (upstream, gateway) = one_route(login, "POST /a", "login: { account: name, success: login.token }").await;
    for (http_status, verdict) in [(200, "401 LOGIN_FAILED"), (503, "502 UPSTREAM_ERROR")] {
        upstream.will(Act::Reply(
            http_status,
            String::new(),
            r#"{"errors":[{"message":"x","path":["login"]}]}"#.into(),
        ));
        assert_eq!(gateway.call("POST /a?name=ann").await.verdict(), verdict);
    }
}

#[tokio::test]
async fn a_mutation_that_ran_gets_424_and_no_advice_to_retry() {
    let namespaced = "mutation O($user: UserInput) { users { createUser(input: $user) { id posts { id } } } }";
    for (operation, path, http_status, verdict) in [
        (CREATE, json!(["createUser", "posts"]), 200, "424 REPLY_INCOMPLETE"),
        (CREATE, json!(["createUser", "posts", 0, "id"]), 429, "424 REPLY_INCOMPLETE"),
        (CREATE, json!(["createUser"]), 200, "429 RATE_LIMITED"),
        (namespaced, json!(["users", "createUser"]), 200, "429 RATE_LIMITED"),
        (namespaced, json!(["users", "createUser", "posts"]), 200, "424 REPLY_INCOMPLETE"),
    ] {
        let (upstream, gateway) = one_route(operation, "POST /a", "").await;
        let error =
            json!({ "message": "slow down", "path": path, "extensions": { "code": "RATE_LIMITED", "retryAfter": 30 } });
        upstream.will(Act::Reply(http_status, String::new(), json!({ "errors": [error] }).to_string()));
        let reply = gateway.call("POST /a").await;
        assert_eq!(
            (reply.verdict().as_str(), reply.header("retry-after")),
            (verdict, (reply.status == 429).then_some("30")),
            "{path}"
        );
    }
}
