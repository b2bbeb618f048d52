//! What knowing the upstream's schema adds to stored routes.

use apollo_compiler::{ExecutableDocument, Schema, introspection};
use serde_json::{Value, json};

use crate::support::process::{Served, run};
use crate::support::{Act, Setup, Upstream, eventually, free_port};

const SDL: &str = "type Query { user(role: Role, where: Filter): User  users(first: Int): [User]  tags: [User] }
    type User { id: ID  email: String }  enum Role { ADMIN GUEST }  input Filter { name: String!  age: Int }";
const OPERATIONS: &str = "query User($role: Role, $where: Filter) { user(role: $role, where: $where) { id } }
    query Mail { user {\n email } }  query Users($first: Int = 10) { users(first: $first) { id } }  query Tags { tags { id } }";
const ROUTES: &str = "routes:
  GET /user: { operation: User, public: true }
  GET /mail: { operation: Mail, public: true }
  GET /users: { operation: Users, public: true, max_cost: 50 }
";

/// An answer to introspection, which also passes for a reply to any other query.
fn introspected(sdl: &str) -> Act {
    let schema = Schema::parse_and_validate(sdl, "schema").unwrap();
    let query =
        ExecutableDocument::parse_and_validate(&schema, querygate::graphql::INTROSPECTION_QUERY, "query").unwrap();
    let operation = query.operations.get(None).unwrap();
    let variables = apollo_compiler::request::coerce_variable_values(&schema, operation, &Default::default()).unwrap();
    Act::json(json!(
        introspection::partial_execute(&schema, &schema.implementers_map(), &query, operation, &variables).unwrap()
    ))
}

async fn serving(sdl: &str) -> (Upstream, Setup) {
    let upstream = Upstream::answering("").await;
    upstream.will(introspected(sdl));
    let setup = Setup::with_upstream(&upstream.url(), "schema_refresh: 1ms").operations(OPERATIONS).yaml(ROUTES);
    (upstream, setup)
}

#[tokio::test]
async fn calls_are_checked_against_enums_input_objects_and_max_cost() {
    let gateway = serving(SDL).await;
    let (_upstream, gateway) = (gateway.0, gateway.1.start().await);
    for (request, parameter) in [
        ("user?role=ADMN", "role"),
        ("user?where[age]=1", "where.name"),
        ("user?where[name]=a&where[age]=x", "where.age"),
        ("users?first=-5", "first"),
    ] {
        let reply = gateway.call(&format!("GET /{request}")).await;
        assert_eq!((reply.status, &reply.json()["parameter"]), (400, &json!(parameter)), "{reply:?}");
    }
    assert_eq!(gateway.call("GET /user?role=ADMIN&where[name]=7&where[age]=7").await.header("x-query-cost"), None);
    assert_eq!(gateway.call("GET /users?first=50").await.header("x-query-cost"), Some("50"));
    assert_eq!(gateway.call("GET /users?first=51").await.verdict(), "400 COST_TOO_HIGH");
}

#[tokio::test]
async fn a_lost_field_is_reported_with_its_route_and_the_others_keep_serving() {
    let (upstream, setup) = serving(SDL).await;
    let served = Served::start(&setup).await;
    upstream.will(introspected(&SDL.replace("email: String", "")));
    let names_it = |text: &str| {
        text.lines().any(|line| ["all.graphql:3", "GET /mail", "email"].iter().all(|part| line.contains(part)))
    };
    eventually("the log names the route and the field", async || names_it(&served.log())).await;
    assert_eq!(served.call("GET /users").await.status, 200);
    let checked = run(&setup, &["check"]).await;
    assert!(!checked.ok && names_it(&checked.stderr), "{}", checked.stderr);

    let setup = setup.yaml(&format!("{ROUTES}  GET /new: {{ operation: User, public: true }}"));
    eventually("old drift blocks no other edit", async || served.call("GET /new").await.status == 200).await;
    setup.clone().yaml(&format!("{ROUTES}  GET /newer: {{ operation: Mail, public: true }}"));
    served.wait_for_log("not reloaded").await;
    upstream.will(introspected(SDL));
    eventually("the edit is taken once the field is back", async || served.call("GET /newer").await.status == 200)
        .await;
}

#[tokio::test]
async fn only_priced_routes_wait_for_a_schema() {
    let port = free_port();
    let setup = Setup::with_upstream(&format!("http://127.0.0.1:{port}/"), "schema_refresh: 1ms")
        .operations(OPERATIONS)
        .yaml(&format!("{ROUTES}dynamic: {{ public: true }}"));
    let checked = run(&setup, &["check"]).await;
    assert!(checked.ok && checked.stdout.contains("were not checked against upstream `up`"), "{}", checked.stderr);

    let gateway = setup.clone().start().await;
    let upstream = Upstream::start_on(port, None, |seen| match seen.body.contains("__schema") {
        true => Act::json(r#"{"errors":[{"message":"introspection is off"}]}"#),
        false => Act::json(r#"{"data":{}}"#),
    })
    .await;
    assert_eq!(gateway.call("GET /user").await.status, 200);
    for request in ["GET /users", "GET /graphql?query={__typename}"] {
        assert_eq!(gateway.call(request).await.verdict(), "503 SCHEMA_UNAVAILABLE");
    }
    assert!(run(&setup, &["check"]).await.stderr.contains("needs a price, and so a schema"));
    upstream.will(introspected(SDL));
    eventually("the schema arrives", async || gateway.call("GET /users").await.status == 200).await;
}

#[tokio::test]
async fn check_and_cost_explain_prices() {
    let setup = Setup::with_upstream("http://127.0.0.1:1/", "schema: schema.graphql")
        .file("config/schema.graphql", SDL)
        .operations(OPERATIONS);
    let setup = setup
        .yaml("routes: { GET /tags: { operation: Tags } }")
        .file("q.graphql", "query ($n: Int) { users(first: $n) { id email } }");
    let checked = run(&setup, &["check"]).await.stdout;
    assert!(checked.contains("costs 100") && checked.contains("set `cost.fields`: Query.tags"), "{checked}");

    let setup = setup.file("reply.json", r#"{"data":{"users":[{"id":1,"email":null},null]}}"#);
    let priced =
        run(&setup, &["cost", "q.graphql", "--variables", r#"{"n":7}"#, "--reply", "reply.json", "--json"]).await;
    let priced: Value = serde_json::from_str(&priced.stdout).unwrap();
    assert_eq!((&priced["cost"], &priced["actual"]), (&json!(14), &json!(2)));
    assert!(run(&setup, &["cost", "Users"]).await.stdout.contains("users: 10 = 10 × 1"));

    for (yaml, expected) in [
        (
            "limits: { points: { rate: 99/min, unit: cost } }\nroutes: { GET /tags: { operation: Tags } }",
            "costs 100, more than all 99 of `points`",
        ),
        ("routes: { GET /tags: { operation: Tags, select: tags.id } }", "`tags` is a list"),
        ("routes: { GET /u: { operation: User, params: { role: { value: ROOT } } } }", "params.role.value"),
        (
            "routes: { POST /u: { operation: User, login: { account: where.nam, success: user.id } } }",
            "did you mean `name`?",
        ),
        ("cost: { fields: { Query.tag: { size: 1 } } }", "did you mean `tags`?"),
    ] {
        let output = run(&setup.clone().yaml(yaml), &["check"]).await;
        assert!(!output.ok && output.stderr.contains(expected), "{yaml}\n{}", output.stderr);
    }
}

#[tokio::test]
async fn a_budget_in_shadow_needs_no_schema() {
    let upstream = Upstream::answering(r#"{"data":{}}"#).await;
    let yaml = format!("limits: {{ points: {{ rate: 1/min, unit: cost, shadow: true }} }}\n{ROUTES}");
    let gateway = Setup::with_upstream(&upstream.url(), "").operations(OPERATIONS).yaml(&yaml).start().await;
    assert_eq!(gateway.call("GET /user").await.status, 200);
}
