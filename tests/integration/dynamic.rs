//! Dynamic mode and cost budgets.

mod expose;

use serde_json::{Value, json};

use crate::support::process::run;
use crate::support::redis::Redis;
use crate::support::{Act, Call, Gateway, Setup, Upstream};

const SDL: &str = "
    type Query { items(first: Int): [Item]  me: Item  mine(owner: ID): Item  report: String }
    type Mutation { login(name: String): String  save: String }  type Subscription { tick: Int }
    interface Named { secret: String }  type Item implements Named { id: ID  secret: String  next: Item  named: Named }";
const OPERATIONS: &str =
    "query Items($n: Int = 10) { items(first: $n) { id } }  query Mine($owner: ID) { mine(owner: $owner) { id } }
    query Report { report }  mutation Login($name: String) { login(name: $name) }";
const CALLERS: &str = "
plans: { free: { limits: { points: { rate: 100/min, unit: cost } } }, pro: {} }
accounts: { ann: { plan: free, keys: hashed(free) }, bob: { plan: pro, keys: hashed(pro) } }
routes:
  GET /items: { operation: Items }
  GET /mine: { operation: Mine, params: { owner: { from: account } } }
  GET /report: { operation: Report, allow_plans: pro }
  POST /login: { operation: Login, login: { account: name, success: login } }
";
const OPEN: &str = "dynamic: { expose: all }";
const DOCUMENT: &str = "{ me { id } }";
const DOCUMENT_HASH: &str = "c53d78fa4c9c65a93967d42316fcd207fd611c7cac40a103820a866c3e5dd8f5";

async fn start(yaml: &str) -> (Upstream, Gateway) {
    let upstream = Upstream::answering(r#"{"data":{"me":null}}"#).await;
    let setup = Setup::with_upstream(&upstream.url(), "schema: schema.graphql")
        .file("config/schema.graphql", SDL)
        .operations(OPERATIONS);
    let setup = setup.file("config/map.json", json!({ "me": DOCUMENT }).to_string());
    let setup = setup.file(
        "config/manifest.json",
        json!({ "version": 1, "operations": [{ "id": "me", "body": DOCUMENT }] }).to_string(),
    );
    let gateway = setup.yaml(&format!("{yaml}{CALLERS}")).start().await;
    (upstream, gateway)
}

fn post(gateway: &Gateway, key: &str, body: Value) -> Call {
    gateway.call("POST /graphql").key(key).body(body)
}

fn ask(gateway: &Gateway, key: &str, query: &str) -> Call {
    post(gateway, key, json!({ "query": query }))
}

#[tokio::test]
async fn the_upstream_gets_exactly_what_was_priced() {
    let (upstream, gateway) = start(OPEN).await;
    let query = "query Other { items { id } } query Chosen($n: Int) { # why\n items(first: $n) { ...F } } fragment F on Item { id }";
    let body = json!({ "query": query, "operationName": "Chosen", "variables": { "n": 7, "extra": 1 }, "extensions": { "x": 1 } });
    let reply = post(&gateway, "pro", body).await;
    assert_eq!((reply.text.as_str(), reply.header("x-query-cost")), (r#"{"data":{"me":null}}"#, Some("7")));
    let sent = "query Chosen($n:Int){items(first:$n){...F}}fragment F on Item{id}";
    assert_eq!(upstream.last().json(), json!({ "query": sent, "operationName": "Chosen", "variables": { "n": 7 } }));
    let by_get =
        gateway.call("GET /graphql?query=query($n:Int){items(first:$n){id}}&variables={\"n\":9}").key("pro").await;
    assert_eq!(by_get.header("x-query-cost"), Some("9"));
}

#[tokio::test]
async fn refusals_are_graphql_errors_and_reach_no_upstream() {
    let (upstream, gateway) = start("dynamic: { expose: all, max_cost: 50, max_depth: 3, max_aliases: 2, max_tokens: 60, deny: Item.secret, plans: { pro: { max_cost: 60 } } }").await;
    let wide = format!("{{ me {{ {} }} }}", "id ".repeat(70));
    for (query, verdict) in [
        ("{ items(first: 51) { id } }", "400 COST_TOO_HIGH"),
        ("{ items(first: -5) { id } }", "400 BAD_USER_INPUT"),
        ("query ($n: Int!) { items(first: $n) { id } }", "400 BAD_USER_INPUT"),
        ("{ me { ...F } } fragment F on Item { next { next { id } } }", "400 TOO_DEEP"),
        ("{ a: me { b: id c: id } }", "400 TOO_MANY_ALIASES"),
        (&wide, "400 TOO_MANY_TOKENS"),
        ("{ me { id }", "400 GRAPHQL_PARSE_FAILED"),
        ("{ nope }", "400 GRAPHQL_VALIDATION_FAILED"),
        ("{ me { ...F } } fragment F on Item { ...F }", "400 GRAPHQL_VALIDATION_FAILED"),
        ("subscription { tick }", "400 UNSUPPORTED"),
        ("mutation { save }", "403 FORBIDDEN"),
        ("{ __schema { types { name } } }", "403 FORBIDDEN"),
        ("{ me { named { x: secret } } }", "403 FORBIDDEN"),
    ] {
        let reply = ask(&gateway, "free", query).await;
        assert_eq!(
            (reply.verdict().as_str(), reply.header("content-type")),
            (verdict, Some("application/json")),
            "{query}"
        );
    }
    let refusal = ask(&gateway, "pro", "{ me { id } items(first: 60) { id } }").await.json();
    assert_eq!(
        refusal["errors"][0]["extensions"],
        json!({ "code": "COST_TOO_HIGH", "cost": 61, "max": 60, "path": "items" })
    );
    assert_eq!(post(&gateway, "free", json!([{ "query": DOCUMENT }])).await.verdict(), "400 UNSUPPORTED");
    assert_eq!(ask(&gateway, "", DOCUMENT).await.verdict(), "401 UNAUTHENTICATED");
    let modern =
        ask(&gateway, "free", "{").header("Accept", "application/graphql-response+json,application/json;q=0.9").await;
    assert_eq!(modern.header("content-type"), Some("application/graphql-response+json"));
    let repeated = r#"{"query":"query ($n: Int) { items(first: $n) { id } }","variables":{"n":1,"n":999}}"#;
    assert_eq!(gateway.call("POST /graphql").key("free").body(repeated).await.status, 400);
    assert_eq!(
        (upstream.calls(), ask(&gateway, "free", DOCUMENT).await.header("ratelimit-remaining")),
        (0, Some("99"))
    );
}

#[tokio::test]
async fn it_is_no_way_round_a_routes_guards() {
    let guarded = [
        "mutation { x: login(name: \"ann\") }",
        "{ ...Q } fragment Q on Query { mine(owner: 1) { id } }",
        "{ report }",
    ];
    for (allow, key, statuses) in [
        ("[]", "free", [403; 3]),
        ("[]", "pro", [403, 403, 200]),
        ("[Mutation.login, Query.mine, Query.report]", "free", [403, 200, 200]),
    ] {
        let (_upstream, gateway) =
            start(&format!("dynamic: {{ expose: all, mutations: true, introspection: true, allow: {allow} }}")).await;
        for (query, status) in guarded.into_iter().zip(statuses) {
            assert_eq!(ask(&gateway, key, query).await.status, status, "{allow} {key} {query}");
        }
        assert_eq!(ask(&gateway, key, "mutation { save }").await.status, 200);
        assert_eq!(gateway.call("GET /graphql?query=mutation{save}").key(key).await.status, 405);
        assert_eq!(ask(&gateway, key, querygate::graphql::INTROSPECTION_QUERY).await.status, 200);
    }
}

#[tokio::test]
async fn shadow_reports_cost_and_shape_but_still_guards() {
    let (_upstream, gateway) =
        start("dynamic: { expose: all, shadow: true, max_cost: 1, max_depth: 1, require_slicing: true }").await;
    assert_eq!(ask(&gateway, "pro", "{ items { id } }").await.status, 200);
    assert!(gateway.access_log().contains("shadow=TOO_DEEP,SLICING_REQUIRED,COST_TOO_HIGH"));
    assert_eq!(ask(&gateway, "pro", "{ mine { id } }").await.status, 403);
}

#[tokio::test]
async fn automatic_persisted_queries() {
    let (_upstream, gateway) = start(OPEN).await;
    let extensions = json!({ "persistedQuery": { "version": 1, "sha256Hash": DOCUMENT_HASH } });
    let by_hash = || gateway.call(&format!("GET /graphql?extensions={extensions}")).key("pro");
    assert_eq!(post(&gateway, "pro", json!({ "query": "{ report }", "extensions": extensions })).await.status, 400);
    assert_eq!(by_hash().await.json()["errors"][0]["message"], "PersistedQueryNotFound");
    assert_eq!(post(&gateway, "pro", json!({ "query": DOCUMENT, "extensions": extensions })).await.verdict(), "200");
    gateway.reload(&format!("{OPEN}{CALLERS}")).await.unwrap();
    assert_eq!(by_hash().await.verdict(), "200");
}

#[tokio::test]
async fn only_listed_documents() {
    for file in ["map.json", "manifest.json"] {
        let (_upstream, gateway) =
            start(&format!("dynamic: {{ expose: all, documents: {file}, only_documents: true }}")).await;
        for (body, status) in [
            (json!({ "documentId": "me" }), 200),
            (json!({ "documentId": format!("sha256:{DOCUMENT_HASH}") }), 200),
            (json!({ "extensions": { "persistedQuery": { "sha256Hash": "me" } } }), 200),
            (json!({ "query": DOCUMENT }), 200),
            (json!({ "documentId": "other" }), 400),
            (json!({ "documentId": "me", "query": "{ report }" }), 400),
        ] {
            assert_eq!(post(&gateway, "pro", body.clone()).await.status, status, "{body}");
        }
    }
}

#[tokio::test]
async fn documents_far_past_the_limits_are_refused() {
    let (_upstream, gateway) = start(OPEN).await;
    let doubling: String = (1..=30).map(|n| format!("fragment F{n} on Item {{ ...F{0} ...F{0} }} ", n - 1)).collect();
    for (query, verdict) in [
        ("{ me ".repeat(100_000), "400 TOO_DEEP"),
        (format!("{{ items(first: {}) }}", "[".repeat(500_000)), "400 TOO_DEEP"),
        (format!("{{ me {{ {} }} }}", "id ".repeat(300_000)), "400 TOO_MANY_TOKENS"),
        (format!("{{ me {{ ...F30 }} }} fragment F0 on Item {{ id }} {doubling}"), "400 COST_TOO_HIGH"),
    ] {
        assert_eq!(ask(&gateway, "pro", &query).await.verdict(), verdict, "{query:.60}");
    }
}

async fn budgets_are_settled_against_the_reply(counters: &str) {
    let (upstream, gateway) = start(&format!("{counters}\n{OPEN}")).await;
    let items = |count: usize| json!({ "items": vec![json!({ "id": 1 }); count] });
    for (is_stored, first, reply, expected) in [
        (true, 40, json!({ "data": items(3) }), "200 40 3 97"),
        (false, 40, json!({ "data": items(7) }), "200 40 7 90"),
        (false, 40, json!({ "data": items(1), "errors": [{ "message": "x" }] }), "200 40 1 50"),
        (true, 5, json!({ "data": items(20) }), "200 5 20 30"),
        (true, 101, json!(null), "400 101 - -"),
        (false, 31, json!(null), "429 31 - 30"),
    ] {
        upstream.will(Act::json(reply));
        let stored = gateway.call(&format!("GET /items?n={first}")).key("free");
        let reply =
            if is_stored { stored } else { ask(&gateway, "free", &format!("{{ items(first: {first}) {{ id }} }}")) }
                .await;
        let figures = ["x-query-cost", "x-query-cost-actual", "ratelimit-remaining"]
            .map(|name| reply.header(name).unwrap_or("-"));
        assert_eq!(format!("{} {}", reply.status, figures.join(" ")), expected);
    }
}

#[tokio::test]
async fn budgets_in_memory() {
    budgets_are_settled_against_the_reply("").await;
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn budgets_on_redis() {
    let redis = Redis::start().await;
    budgets_are_settled_against_the_reply(&format!(
        "counters: {{ redis: '{}', timeout: 30s, on_failure: deny }}",
        redis.url()
    ))
    .await;
}

#[tokio::test]
async fn guards_hold_through_another_entry_for_the_same_server_and_through_directives() {
    let upstream = Upstream::answering(r#"{"data":{}}"#).await;
    let entry = format!("{{ url: '{}', schema: schema.graphql }}", upstream.url());
    let yaml = format!(
        "upstreams: {{ a: {entry}, b: {entry} }}\ndynamic: {{ upstream: b, expose: all, public: true, mutations: true }}\nroutes:\n  \
         POST /login: {{ operation: Login, upstream: a, login: {{ account: name, success: login }} }}\n  \
         GET /me: {{ operation: Me, upstream: a, params: {{ show: {{ value: false }} }} }}"
    );
    let operations = format!("{OPERATIONS} query Me($show: Boolean!) {{ me {{ id secret @include(if: $show) }} }}");
    let gateway = Setup::bare().file("config/schema.graphql", SDL).operations(&operations).yaml(&yaml).start().await;
    for query in ["mutation { login }", "{ me { secret } }"] {
        assert_eq!(ask(&gateway, "", query).await.status, 403, "{query}");
    }
}

#[tokio::test]
async fn a_null_size_takes_the_schemas_default_but_never_the_callers() {
    let upstream = Upstream::answering(r#"{"data":{}}"#).await;
    let setup = Setup::with_upstream(&upstream.url(), "schema: schema.graphql").yaml("dynamic: { public: true }");
    let gateway = setup.file("config/schema.graphql", SDL.replace("first: Int", "first: Int = 700")).start().await;
    for query in ["{ items(first: null) { id } }", "query ($n: Int = 1) { items(first: $n) { id } }"] {
        let reply = post(&gateway, "", json!({ "query": query, "variables": { "n": null } })).await;
        assert_eq!(reply.header("x-query-cost"), Some("700"), "{query}");
    }
}

const SEARCH_SDL: &str = r#"
    type Query {
        search(input: Search!): [Item] @listSize(slicingArguments: ["input.page.first"])
        byIds(ids: [ID!]!): [Item] @listSize(slicingArguments: ["ids"])
        items(first: Int = 700): [Item]
        item(number: Int!): Item
        tags(first: Int): [String]
    }
    input Search { page: Page }  input Page { first: Int }  type Item { id: ID  name: String  parts(first: Int): [Item] }"#;

fn search_setup(upstream: &Upstream, operations: &str, yaml: &str) -> Setup {
    let setup = Setup::with_upstream(&upstream.url(), "schema: schema.graphql");
    setup.file("config/schema.graphql", SEARCH_SDL).operations(operations).yaml(yaml)
}

#[tokio::test]
async fn sizes_are_read_inside_input_objects_and_on_lists_of_scalars() {
    let upstream = Upstream::answering(r#"{"data":{"search":[]}}"#).await;
    let query = "query Search($input: Search!) { search(input: $input) { id } }";
    let yaml =
        "dynamic: { public: true }\nroutes: { GET /search: { operation: Search, public: true, max_cost: 1000 } }";
    let gateway = search_setup(&upstream, query, yaml).start().await;
    for (first, verdict, cost) in [(7, "200", "7"), (5000, "400 COST_TOO_HIGH", "5000")] {
        for call in [
            ask(&gateway, "", &format!("{{ search(input: {{ page: {{ first: {first} }} }}) {{ id }} }}")),
            post(&gateway, "", json!({ "query": query, "variables": { "input": { "page": { "first": first } } } })),
            gateway.call(&format!("GET /search?input[page][first]={first}")),
        ] {
            let reply = call.await;
            assert_eq!((reply.verdict().as_str(), reply.header("x-query-cost")), (verdict, Some(cost)));
        }
    }
    let refusal = gateway.call("GET /search?input[page][first]=-1").await.text;
    assert!(refusal.contains("`input.page.first` must not be negative"), "{refusal}");
    assert_eq!(ask(&gateway, "", "{ tags(first: -1) }").await.verdict(), "400 BAD_USER_INPUT");
    assert_eq!(upstream.calls(), 3);
}

#[tokio::test]
async fn a_route_is_judged_at_its_defaults_unless_the_caller_must_give_a_size() {
    let upstream = Upstream::answering("{}").await;
    for (operation, is_too_costly) in [
        ("query Q($ids: [ID!]!) { byIds(ids: $ids) { id } }", false),
        ("query Q($n: Int!) { items(first: $n) { id } }", false),
        ("query Q($input: Search!) { search(input: $input) { id } }", false),
        ("query Q($n: Int) { items(first: $n) { id } }", true),
        ("query Q($number: Int!) { item(number: $number) { parts { id } } }", true),
    ] {
        let setup = search_setup(&upstream, operation, "routes: { GET /q: { operation: Q, max_cost: 50 } }");
        let checked = run(&setup, &["check"]).await;
        let outcome = (checked.ok, checked.stderr.contains("more than its `max_cost` of 50"));
        assert_eq!(outcome, (!is_too_costly, is_too_costly), "{operation}\n{}", checked.stderr);
    }
}

#[tokio::test]
async fn the_cost_command_lends_stored_fragments_to_any_file() {
    let upstream = Upstream::answering("{}").await;
    let stored =
        "query Q { items(first: 2) { ...Both } } fragment Both on Item { id ...Name } fragment Name on Item { name }";
    let setup = search_setup(&upstream, stored, "routes: { GET /q: { operation: Q } }")
        .file("queries/more.graphql", "query More { items(first: 4) { ...Both } }")
        .file("draft.graphql", "query Q { items(first: 3) { ...Both } }")
        .file("own.graphql", "{ items(first: 3) { ...Both } } fragment Both on Item { id }")
        .file("typo.graphql", "{ items {\n ...Boht } }");
    for (file, total) in [("Q", 4), ("queries/more.graphql", 8), ("draft.graphql", 6), ("own.graphql", 3)] {
        let priced = run(&setup, &["cost", file]).await;
        assert!(priced.stdout.starts_with(&format!("total: {total}\n")), "{file}: {}{}", priced.stdout, priced.stderr);
    }
    let refusal = run(&setup, &["cost", "typo.graphql"]).await.stderr;
    assert!(refusal.contains("typo.graphql:2: unknown fragment `Boht`; did you mean `Both`?"), "{refusal}");
}

#[tokio::test]
async fn a_budget_keeps_the_cost_of_arguments_when_it_is_settled() {
    let upstream = Upstream::answering(r#"{"data":{"items":[{"id":1}]}}"#).await;
    let sdl = "type Query { items(first: Int, text: String @cost(weight: 30)): [Item] }  type Item { id: ID }";
    let yaml = "dynamic: { public: true, limits: { points: { rate: 100/min, unit: cost } } }";
    let setup = Setup::with_upstream(&upstream.url(), "schema: schema.graphql").file("config/schema.graphql", sdl);
    let gateway = setup.yaml(yaml).start().await;
    let query = "query ($text: String) { items(first: 5, text: $text) { id } }";
    for (variables, expected) in [(json!({ "text": "a" }), ["35", "31"]), (json!({}), ["5", "1"])] {
        let reply = post(&gateway, "", json!({ "query": query, "variables": variables })).await;
        assert_eq!(["x-query-cost", "x-query-cost-actual"].map(|name| reply.header(name).unwrap()), expected);
    }
}
