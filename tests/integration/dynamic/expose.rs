//! Dynamic mode is no way round a route.

use std::path::Path;

use querygate::graphql::{INTROSPECTION_QUERIES, Schema};
use querygate::snapshot::EndpointKind;
use serde_json::json;

use super::{ask, post};
use crate::support::process::run;
use crate::support::{Setup, Upstream};

const SHOP: &str = "
    type Query { orders(owner: ID): [Order]  node(id: ID): Node  user: User  products(by: Pick): [Product]  report: Report }
    type Mutation {
        deleteOrderById(id: ID): Boolean  deleteOrder(nodeId: ID): Boolean  verify(code: String): Boolean
        cards: Cards  rename(name: String): User
    }
    type Cards { redeem(code: String): Boolean  label(text: String): Boolean }
    interface Node { id: ID }
    type Order implements Node { id: ID  total: Int }
    type User implements Node { id: ID  name: String  orders: [Order] }
    type Product { name: String  margin: Float }
    type Report { revenue: Int }
    directive @oneOf on INPUT_OBJECT
    input Pick @oneOf { id: ID  name: String }";
const OPERATIONS: &str = "
    query Orders($owner: ID) { orders(owner: $owner) { id } }
    query Report { report { revenue } }
    mutation Delete($id: ID) { deleteOrderById(id: $id) }
    mutation Verify($code: String) { verify(code: $code) }
    mutation Redeem($code: String) { cards { redeem(code: $code) } }";
const CALLERS: &str = "
plans: { free: {}, pro: {} }
accounts: { ann: { plan: free, keys: hashed(free) }, bob: { plan: pro, keys: hashed(pro) } }";
const RESTRICTING_ROUTES: &str = "
routes:
  GET /orders: { operation: Orders, params: { owner: { from: account } } }
  GET /report: { operation: Report, allow_plans: pro }
  DELETE /orders/{id}: { operation: Delete, allow_plans: pro }";
const EXPOSING: &str = "
dynamic:
  introspection: true
  plans: { pro: { mutations: true } }
  deny: [Product.margin]
  expose: [Query.user, Query.products, Query.report, Mutation.rename, User.id, User.name]";

fn shop(upstream: &Upstream, yaml: &str) -> Setup {
    let setup = Setup::with_upstream(&upstream.url(), "schema: schema.graphql").file("config/schema.graphql", SHOP);
    setup.operations(OPERATIONS).yaml(&format!("{yaml}{CALLERS}"))
}

#[tokio::test]
async fn only_what_is_exposed_reaches_the_upstream() {
    let upstream = Upstream::answering(r#"{"data":{}}"#).await;
    let gateway = shop(&upstream, &format!("{EXPOSING}{RESTRICTING_ROUTES}")).start().await;
    for query in [
        "{ node(id: 1) { ... on Order { total } } }",
        "{ user { orders { total } } }",
        "mutation { deleteOrder(nodeId: 1) }",
        "mutation { rename { ...F } } fragment F on User { name: orders { id } }",
        "{ products { margin } }",
    ] {
        assert_eq!(ask(&gateway, "pro", query).await.verdict(), "403 FORBIDDEN", "{query}");
    }
    assert_eq!(ask(&gateway, "free", "{ report { revenue } }").await.verdict(), "403 FORBIDDEN");
    assert_eq!(upstream.calls(), 0);
    for query in ["{ __typename user { id name } products { name } report { revenue } }", "mutation { rename { id } }"]
    {
        assert_eq!(ask(&gateway, "pro", query).await.verdict(), "200", "{query}");
    }
}

#[tokio::test]
async fn introspection_shows_each_plan_only_what_it_can_use() {
    let upstream = Upstream::answering(r#"{"data":{}}"#).await;
    let gateway = shop(&upstream, &format!("{EXPOSING}{RESTRICTING_ROUTES}")).start().await;
    for (key, expected) in [
        ("free", "Query(user products) Node(id) User(id name) Product(name)"),
        ("pro", "Query(user products report) Mutation(rename) Node(id) User(id name) Product(name) Report(revenue)"),
    ] {
        let reply = ask(&gateway, key, INTROSPECTION_QUERIES[0]).await;
        assert_eq!((reply.status, reply.json().get("errors")), (200, None));
        let schema = Schema::parse(&reply.text, Path::new("reply")).unwrap();
        assert!(schema.inner().types["Pick"].directives().has("oneOf"));
        let mut types = Vec::new();
        for ty in reply.json()["data"]["__schema"]["types"].as_array().unwrap() {
            let name = ty["name"].as_str().unwrap();
            if let Some(fields) = ty["fields"].as_array().filter(|_| !name.starts_with("__")) {
                let fields: Vec<_> = fields.iter().map(|field| field["name"].as_str().unwrap()).collect();
                types.push(format!("{name}({})", fields.join(" ")));
            }
        }
        assert_eq!(types.join(" "), expected);
    }
    let query = "query ($name: String!) { __typename __type(name: $name) { name } }";
    for (name, expected) in [("User", json!({ "name": "User" })), ("Order", json!(null))] {
        let reply = post(&gateway, "free", json!({ "query": query, "variables": { "name": name } })).await;
        assert_eq!(reply.json(), json!({ "data": { "__typename": "Query", "__type": expected } }));
    }
    let mixed = ask(&gateway, "free", "{ user { id } __type(name: \"Order\") { name } }").await;
    assert_eq!((mixed.verdict().as_str(), upstream.calls()), ("403 FORBIDDEN", 0));
}

#[tokio::test]
async fn a_route_that_restricts_its_callers_needs_expose() {
    let upstream = Upstream::answering("{}").await;
    for (route, dynamic, expected) in [
        ("{ operation: Orders, params: { owner: { from: account } } }", "{}", "`GET /a` sets its `owner`, and a query"),
        ("{ operation: Orders, params: { owner: { value: 1 } } }", "{}", "Add `expose` with"),
        ("{ operation: Report, allow_plans: pro }", "{}", "`GET /a` is for some plans only, and a query"),
        ("{ operation: Report }", "{ expose: [Usr.id] }", "did you mean `User`?"),
        ("{ operation: Report }", "{ expose: [all, User.id] }", "`all` is not of the form `Type.field`"),
        ("{ operation: Report }", "{ expose: }", "dynamic.expose"),
    ] {
        let checked =
            run(&shop(&upstream, &format!("dynamic: {dynamic}\nroutes: {{ GET /a: {route} }}")), &["check"]).await;
        assert!(!checked.ok && checked.stderr.contains(expected), "{route} {dynamic}: {}", checked.stderr);
    }
    let unrestricted = shop(&upstream, "dynamic: {}\nroutes: { GET /a: { operation: Orders } }");
    assert!(run(&unrestricted, &["check"]).await.ok);
}

#[tokio::test]
async fn a_mutation_that_a_route_limits_is_refused_unless_it_is_allowed() {
    let upstream = Upstream::answering(r#"{"data":{}}"#).await;
    let routes = "
limits: { guesses: { rate: 3/15min, routes: [POST /redeem] } }
routes:
  POST /verify: { operation: Verify, limits: { codes: 3/15min } }
  POST /redeem: { operation: Redeem }
  DELETE /orders/{id}: { operation: Delete }";
    let guesses: String = (0..30).map(|code| format!("g{code}: verify(code: \"{code}\") ")).collect();
    let mutations = [&guesses, "cards { redeem(code: \"1\") }", "cards { label }", "deleteOrderById(id: 1)"];
    for (allow, expected) in [("[]", [403, 403, 200, 200]), ("[Mutation.verify, Cards.redeem]", [200; 4])] {
        let gateway = shop(&upstream, &format!("dynamic: {{ mutations: true, allow: {allow} }}{routes}")).start().await;
        for (mutation, status) in mutations.into_iter().zip(expected) {
            let reply = ask(&gateway, "pro", &format!("mutation {{ {mutation} }}")).await;
            assert_eq!(reply.status, status, "{allow} {mutation}");
        }
    }
}

#[tokio::test]
async fn a_reload_keeps_compiled_queries_only_while_they_are_still_right() {
    let upstream = Upstream::answering(r#"{"data":{}}"#).await;
    let gateway = shop(&upstream, "dynamic: {}").start().await;
    let query = "{ user { id name } }";
    for (yaml, is_kept, expected) in [
        ("dynamic: { max_cost: 50 }\nroutes: { GET /a: { operation: Report } }", true, "200 2"),
        ("dynamic: {}\ncost: { leaf: 3 }", false, "200 6"),
        ("dynamic: {}", false, "200 2"),
        ("dynamic: { deny: User.name }", false, "403 FORBIDDEN -"),
        ("dynamic: { expose: [Query.user] }", false, "200 2"),
        ("dynamic: { expose: [Query.user, User.id] }", false, "403 FORBIDDEN -"),
    ] {
        // A short query is kept when it comes a second time.
        ask(&gateway, "pro", query).await;
        ask(&gateway, "pro", query).await;
        gateway.reload(&format!("{yaml}{CALLERS}")).await.unwrap();
        let snapshot = gateway.node.gateway.snapshot();
        let EndpointKind::Dynamic(dynamic) = &snapshot.endpoints.last().unwrap().kind else { panic!("{yaml}") };
        assert_eq!(dynamic.rules.as_ref().unwrap().compiled.len(), usize::from(is_kept), "{yaml}");
        let reply = ask(&gateway, "pro", query).await;
        assert_eq!(format!("{} {}", reply.verdict(), reply.header("x-query-cost").unwrap_or("-")), expected);
    }
}

#[tokio::test]
async fn nothing_is_open_while_the_live_schema_lacks_a_type_that_is_listed() {
    let renamed = Schema::parse(&SHOP.replace("User", "Person"), Path::new("shop")).unwrap();
    let upstream = Upstream::answering(renamed.introspect(INTROSPECTION_QUERIES[0], "{}")).await;
    for (expose, verdict) in [("User.id", "503 SCHEMA_UNAVAILABLE"), ("Person.id", "403 FORBIDDEN")] {
        let yaml = format!("dynamic: {{ public: true, expose: [Query.user, {expose}] }}");
        let gateway = Setup::with_upstream(&upstream.url(), "schema: introspect").yaml(&yaml).start().await;
        assert_eq!(ask(&gateway, "", "{ user { name } }").await.verdict(), verdict);
    }
}
