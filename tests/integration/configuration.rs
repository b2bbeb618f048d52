//! Loading, checking and reloading the files.

mod database;

use futures_util::StreamExt;
use serde_json::json;

use crate::support::postgres::on_both_engines;
use crate::support::process::{Served, run};
use crate::support::{Setup, Upstream, eventually};

const OPERATIONS: &str = "query GetUser($id: ID!, $first: Int) { user(id: $id) { id } } mutation Save { save }";
const DATA: &str = r#"{"data":{"user":{"id":1}}}"#;

fn offline() -> Setup {
    Setup::with_upstream("http://127.0.0.1:1/", "schema: none").operations(OPERATIONS)
}

#[tokio::test]
async fn each_mistake_names_its_place_and_cause() {
    let route = |settings: &str| format!("routes:\n  GET /u/{{id}}: {{ operation: GetUser, {settings} }}");
    for (yaml, expected) in [
        ("lissen: 1".into(), ":4: lissen: unknown key; did you mean `listen`?"),
        ("plans: {}\nplans: {}".into(), ":5: plans: this key is given twice"),
        ("max_body: ${NOT_SET}".into(), "max_body: the environment variable `NOT_SET` is not set"),
        ("admin: { token: '${TOKEN:hunter2}' }".into(), "or `${NAME:-fallback}`"),
        ("max_body: 0.5".into(), "is not a size"),
        ("database: host=db password=hunter2".into(), "expected sqlite://FILE or postgres://"),
        ("database: 'sqlite://'".into(), "expected sqlite://FILE or postgres://"),
        ("keep_alive: 75".into(), "`75` needs a unit of time"),
        ("plans:\n\tfree: {}".into(), "indent with plain spaces"),
        ("admin:\n  token:\u{a0}hunter2\n  listen: 1".into(), "line 5 holds a no-break or other special space, U+00A0"),
        ("log:\n  access：no\n  format: json".into(), "line 5 holds a full-width character, U+FF1A"),
        ("limits: { a: 1\u{a0}per\u{a0}s }".into(), "(the line holds a no-break or other special space, U+00A0)"),
        ("log:\n  format:\u{a0}json".into(), "(the next line holds a no-break or other special space, U+00A0)"),
        ("log: { format: “json” }".into(), "(the line holds a curly quote, U+201C)"),
        ("log: { format: js\u{43e}n }".into(), "a Greek or Cyrillic letter among Latin ones, U+043E"),
        ("docs: maybe # “да”".into(), "expected true or false\n"),
        ("d\0o\0c\0s\0".into(), "seems to be UTF-16"),
        ("```".into(), "which are Markdown's"),
        ("admin: { token: ${TOKEN} }".into(), "put quotes round a value that holds a brace"),
        ("max_body: ${A:-${B}}".into(), "cannot hold another"),
        (route("allow_plans: ~"), "would turn a guard off"),
        (route("params: { first: { from: ~ } }"), "would turn a guard off"),
        (route("errors: { NOT_FOUND: 410, not-found: 404 }"), "given twice"),
        (route("login: { account: first, success: none }"), "paths are logged"),
        ("cors: { origins: 'https://a.example, https://b.example' }".into(), "or one origin"),
        ("admin: {}".into(), "does not start without a token"),
        (
            "routes:\n  GET /s: { operation: Save }".into(),
            ":5: routes.\"GET /s\".operation: a mutation cannot be on GET",
        ),
        ("routes:\n  GET /u/{ids}: { operation: GetUser }".into(), "has no variable `ids`; did you mean `id`?"),
        ("routes:\n  GET /u: { operation: getUsr }".into(), "unknown operation `getUsr`; did you mean `GetUser`?"),
        ("routes:\n  GET /u: {}".into(), "`operation` is required"),
        (route("") + "\n  get /u/:first/: { operation: GetUser }", "matches the same calls as `GET /u/{id}`"),
        (route("select: usr"), "did you mean `user`?"),
        (route("upstream: upp"), "unknown upstream `upp`; did you mean `up`?"),
        (route("allow_plans: pro"), "unknown plan `pro`"),
        (route("params: { first: { default: ten } }"), "params.first.default: `first`: must be an integer"),
        (route("params: { first: { default: 0, min: 1 } }"), "outside `min` and `max`"),
        (route("params: { id: { from: account } }"), "cannot be fixed or bound too"),
        (route("cache: { ttl: 1s, shared: true }, params: { first: { from: header.N } }"), "cannot bind a parameter"),
        (route("max_cost: 5"), "pricing needs a schema"),
        (route("limits: { a: { rate: 1/s, per: param.ID } }"), "did you mean `id`?"),
        (route("limits: { a: { rate: 1/s, algorithm: sliding_log, burst: 2 } }"), "only a token bucket has a `burst`"),
        (route("limits: { a: 100 }"), "a rate needs a period"),
        (route("limits: { a: 1/s }") + "\nlimits: { a: 1/s }", "another limit on the same calls has this name"),
        (route("") + "\nlimits: { a: { rate: 1/s, routes: GET /v } }", "unknown route `GET /v`"),
        ("plans: { a: { limits: { n: 1/min } }, b: { limits: { n: 1/day } } }".into(), "must agree on `algorithm`"),
        ("limits: { search: 1/s }\naccounts: { a: { overrides: { serch: 2/s } } }".into(), "did you mean `search`?"),
        (
            "networks:\n  10.0.0.1:\n    overrides: { a: 1/s }".into(),
            ":6: networks.\"10.0.0.1\".overrides.a: unknown limit",
        ),
        ("networks: { office: {} }".into(), "`office` is not an address"),
        ("plans: { free: {} }\naccounts: { a: { keys: hashed(k) } }".into(), "give the account a plan"),
        (
            "accounts: { a: { keys: hunter2-hunter2-hunter2 }, b: { keys: hunter2-hunter2-hunter2 } }".into(),
            "account `a` has the same key",
        ),
        ("accounts: { a: { keys: [sixteen-letters!, hunter2-fifteen] } }".into(), "write it as `sha256:`"),
        ("accounts: { a: { keys: $KEY } }".into(), "a variable needs braces"),
        ("admin: { token: hunter2-fifteen }".into(), "admin.token: a token of fewer than 16 characters"),
        ("counters: { redis: 'http://:hunter2@host' }".into(), "counters.redis: is not a URL"),
        ("cors: { origins: '*', credentials: true }".into(), "list the origins"),
    ] {
        let output = run(&offline().yaml(&yaml), &["check"]).await;
        assert!(
            !output.ok && output.stderr.starts_with("config/querygate.yaml:") && output.stderr.contains(expected),
            "{yaml}\n{}",
            output.stderr
        );
        assert_eq!((output.stderr.lines().count(), output.stderr.contains("hunter2")), (1, false), "{}", output.stderr);
    }
}

#[tokio::test]
async fn all_errors_are_reported_together() {
    let yaml = "ipv6_prefix: 999\nlimits: { a: 1/fortnight }\nroutes:\n  GET /a: { operation: Nope, publik: 1 }\n  POST /b: { operation: Save, select: x }";
    let output = run(&offline().yaml(yaml), &["check", "--json"]).await;
    let report: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    let lines: Vec<_> = report["problems"].as_array().unwrap().iter().map(|problem| problem["line"].clone()).collect();
    assert_eq!((output.ok, json!(lines)), (false, json!([4, 5, 7, 7, 8])), "{}", output.stderr);

    let routes: String = (0..60).map(|index| format!("\n  GET /{index}: {{ operation: GetUser }}")).collect();
    let shared = Setup::with_upstream("http://127.0.0.1:1/", "schema: none, errors: { A: 200, B: 200 }");
    let output = run(&shared.operations(OPERATIONS).yaml(&format!("routes:{routes}")), &["check"]).await;
    assert_eq!(output.stderr.lines().count(), 2, "a fault that routes share is reported once: {}", output.stderr);

    let broken = offline()
        .file("queries/more/broken.GQL", "\nquery B { ...Missing }")
        .yaml("routes: { GET /b: { operation: B } }");
    assert!(run(&broken, &["check"]).await.stderr.contains("broken.GQL:2: "));
}

#[tokio::test]
async fn files_as_people_save_them_mean_the_same() {
    let clean = "plans:\n  free:\n    limits:\n      monthly: { rate: 10000/month }\nroutes:\n  GET /users/{id}:\n    operation: GetUser\n    public: true\n    limits:\n      own: { rate: 100/min, burst: 20 }\n";
    let check = async |setup: Setup| {
        let output = run(&setup, &["check"]).await;
        assert!(output.ok, "{}", output.stderr);
        output.stdout
    };
    let expected = check(offline().yaml(clean)).await;
    assert!(expected.contains("own: 100 calls each minute, in bursts of up to 20, per account"), "{expected}");
    for (from, to) in [
        ("GET /users/{id}", "get   /users/:id/"),
        ("{id}", "<id>"),
        ("100/min", "100 per minute"),
        ("100/min, burst: 20", "'${RATE:-100/m}', burst: '${BURST}', algorithm: Token-Bucket"),
        ("{ rate: 10000/month }", "10,000/month"),
        ("true", "yes"),
        ("routes:", "accounts:\nnetworks: []\ncors:\nroutes:"),
        (
            "routes:\n  GET /users/{id}:\n    operation: GetUser",
            "x-base: &base { operation: GetUser, public: false }\nroutes:\n  GET /users/{id}:\n    <<: *base",
        ),
    ] {
        assert_eq!(check(offline().variable("BURST", 20).yaml(&clean.replace(from, to))).await, expected, "{to}");
    }
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let setup = offline().operations(&windows("# A comment\nmutation Save {\n save\n}\n"));
    let setup = setup.file("queries/GetUser.graphql", windows("query ($id: ID!) {\n user(id: $id) { id }\n}"));
    let whole = windows(&(setup.preamble.clone() + clean));
    assert_eq!(check(setup.file("config/querygate.yaml", whole)).await, expected);
}

#[tokio::test]
async fn names_and_keys_that_look_like_numbers_stay_as_written() {
    let upstream = Upstream::answering(DATA).await;
    let yaml = "accounts:\n  1.10: { keys: [100000000000000e5, 0x1F00000000000000, 123456789012345678901234567890123456789012, '$${not-a-variable}'] }\nroutes: { 'GET /u/{id}': { operation: GetUser } }";
    let gateway = Setup::new(&upstream).operations(OPERATIONS).yaml(yaml).start().await;
    for key in
        ["100000000000000e5", "0x1F00000000000000", "123456789012345678901234567890123456789012", "${not-a-variable}"]
    {
        assert_eq!(gateway.call("GET /u/1").key(key).await.status, 200, "{key}");
    }
    assert_eq!(upstream.last().header("x-querygate-account"), Some("1.10"));
    assert!(!gateway.setup.path("config/querygate.db").exists());
}

#[tokio::test]
async fn a_variable_takes_the_type_of_its_place_at_any_depth() {
    let upstream = Upstream::answering(DATA).await;
    let schema = "type Query { a(f: Filter, ns: [[Int]]): Int } scalar Big scalar Any
        input Filter { n: Int, on: Boolean, zip: String, big: Big, any: Any, or: [Filter!] }";
    let setup = Setup::with_upstream(&upstream.url(), "schema: s.graphql").file("config/s.graphql", schema);
    let setup = setup.variable("N", 5).operations("query A($f: Filter, $ns: [[Int]]) { a(f: $f, ns: $ns) }");
    let yaml = |params: &str| {
        format!("scalars: {{ Big: number }}\nroutes: {{ GET /a: {{ operation: A, public: true, params: {params} }} }}")
    };
    let params = "{ ns: { default: [['${N}', 6, null]] }, f: { value: { n: '${N}', zip: '${N}', any: ['${N}', 1.10],
        or: [{ on: '${ON:-true}', zip: 12345, big: '${N}0000000000000000000001' }] } } }";
    let gateway = setup.yaml(&yaml(params)).start().await;
    assert_eq!(gateway.call("GET /a").await.status, 200);
    let filter = r#"{"n":5,"zip":"5","any":["5",1.10],"or":[{"on":true,"zip":"12345","big":50000000000000000000001}]}"#;
    let body = upstream.last().body;
    assert!(body.ends_with(&format!(r#""variables":{{"f":{filter},"ns":[[5,6,null]]}}}}"#)), "{body}");

    let refusal = gateway.reload(&yaml("{ f: { value: { or: [{ n: 'x${N}' }] } } }")).await.unwrap_err();
    assert_eq!(refusal.0[0].message, "`f.or[0].n`: must be an integer");
}

fn with_status(status: u16) -> String {
    format!("routes: {{ 'GET /u/{{id}}': {{ operation: GetUser, public: true, status: {status} }} }}")
}

#[tokio::test]
async fn changed_files_are_picked_up_and_bad_ones_are_not() {
    let upstream = Upstream::answering(DATA).await;
    let setup = Setup::new(&upstream).operations(OPERATIONS).yaml(&with_status(200));
    let served = Served::start(&setup).await;
    let setup = setup.yaml(&with_status(201));
    eventually("a renamed file is read", async || served.call("GET /u/1").await.status == 201).await;

    std::fs::write(setup.path("queries/all.graphql"), "query GetUser($id: ID!) { renamed }").unwrap();
    eventually("an edited operation is read", async || {
        served.call("GET /u/1").await.status == 201 && upstream.last().body.contains("renamed")
    })
    .await;

    let setup = setup.yaml(&with_status(999));
    served.wait_for_log("last good configuration is still in use").await;
    assert!(served.log().contains("`999` is not") && served.call("GET /u/1").await.status == 201);
    served.process.signal("HUP");
    eventually("SIGHUP reloads", async || served.log().matches("last good").count() == 2).await;

    // As Kubernetes does it: the file is a link through a folder link that is swapped.
    let setup = setup.yaml(&with_status(202));
    let text = std::fs::read_to_string(setup.config()).unwrap();
    let setup = setup.file("config/..1/file", &text).file("config/..2/file", text.replace("202", "203"));
    for (target, link, status) in
        [("..1", "..data", 202), ("..data/file", "querygate.yaml", 202), ("..2", "..data", 203)]
    {
        std::os::unix::fs::symlink(target, setup.path("config/..new")).unwrap();
        std::fs::rename(setup.path("config/..new"), setup.path("config").join(link)).unwrap();
        eventually("the link is followed", async || served.call("GET /u/1").await.status == status).await;
    }
}

#[tokio::test]
async fn reloading_under_load_fails_no_call() {
    let upstream = Upstream::answering(DATA).await;
    let gateway =
        Setup::new(&upstream).variable("WORKERS", 2).operations(OPERATIONS).yaml(&with_status(200)).start().await;
    let replies = futures_util::stream::repeat_with(|| gateway.call("GET /u/1").into_future()).buffer_unordered(16);
    let reloads = async {
        for round in 0..30 {
            gateway.reload(&with_status(200 + round % 2)).await.unwrap();
        }
    };
    let statuses: std::collections::BTreeSet<_> = replies.take_until(reloads).map(|reply| reply.status).collect().await;
    assert_eq!(Vec::from_iter(statuses), [200, 201]);
    gateway.setup.clone().file("config/querygate.yaml", "");
    assert!(gateway.node.reload().await.is_err(), "an emptied file is a mistake");
    assert!(upstream.received().iter().filter(|seen| seen.reuse == 0).count() <= 64, "connections outlast reloads");
}

#[tokio::test]
async fn the_schema_of_an_upstream_that_is_gone_is_let_go() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let yaml =
        |name: &str| format!("upstreams: {{ {name}: {{ url: 'http://{}/graphql' }} }}", listener.local_addr().unwrap());
    let (before, after) = (yaml("old"), yaml("new"));
    std::thread::spawn(|| {
        actix_web::rt::System::new().block_on(async { querygate::demo::album::serve(listener)?.await })
    });
    let gateway = Setup::bare().yaml(&before).start().await;
    let known = || Vec::from_iter(gateway.node.schemas.known().into_keys().map(|(name, _)| name));
    eventually("the schema is read", async || known() == ["old"]).await;
    gateway.reload(&after).await.unwrap();
    eventually("only the new one is held", async || known() == ["new"]).await;
}

async fn succeed(setup: &Setup, line: &str) -> String {
    let output = run(setup, &Vec::from_iter(line.split(' '))).await;
    assert!(output.ok, "{line}: {}", output.stderr);
    output.stdout
}

#[tokio::test]
async fn only_the_edit_that_removes_a_plan_in_use_is_refused() {
    let setup = offline().yaml("plans: { free: {}, pro: {} }");
    succeed(&setup, "accounts create ann --plan pro").await;
    let gateway = setup.yaml("plans: { free: {} }").start().await;
    gateway.reload("plans: { free: {}, gold: {} }").await.unwrap();

    succeed(&gateway.setup, "accounts update ann --plan gold").await;
    gateway.node.storage.sync(&gateway.node.gateway).await;
    assert_eq!(gateway.node.gateway.snapshot().drift.0, []);
    let refusal = gateway.reload("plans: { free: {} }").await.unwrap_err();
    assert!(refusal.to_string().contains(":4: plans: accounts in the database are on the plan `gold`"), "{refusal}");

    // As when another node, with newer files, is ahead of this one.
    let ahead = "listen: 127.0.0.1:0\nupstreams: { up: { url: 'http://127.0.0.1:1/' } }\nplans: { new: {} }";
    let setup = gateway.setup.clone().file("config/ahead.yaml", ahead);
    succeed(&setup, "-c config/ahead.yaml accounts update ann --plan new").await;
    gateway.node.storage.sync(&gateway.node.gateway).await;
    gateway.reload("plans: { free: {} }").await.unwrap();
}

async fn warnings(setup: &Setup) -> Vec<String> {
    let mut printed: serde_json::Value = succeed(setup, "check --json").await.parse().unwrap();
    serde_json::from_value(printed["warnings"].take()).unwrap()
}

#[tokio::test]
async fn doubtful_settings_load_with_a_warning() {
    let key = |key: &str| format!("accounts: {{ a: {{ keys: {key} }} }}");
    let many: String = (1..=7).map(|index| format!("\n  a{index}: {{ keys: $THE_KEY_OF_ACCOUNT_{index} }}")).collect();
    for (yaml, expected) in [
        (format!("accounts:{many}"), "an API key of `a1`, `a2`, `a3`, `a4`, `a5` and 2 more is taken as written"),
        ("admin: { token: $THE_ADMIN_TOKEN_HERE }".into(), "admin.token is taken as written"),
        (key("$THE_KEY_OF_ACCOUNT_A"), "a variable needs braces"),
        (key("'hunter2-hunter2, hunter2-hunter3'"), "write several keys as [one, two]"),
        (key("“hunter2-hunter2-hunter2”"), "querygate.yaml:4: a curly quote, U+201C, is taken as part of the text"),
        (key("hunter2-hunter2-hunter2\u{200b}"), "an invisible character, U+200B"),
        ("networks: { 10.0.0.0/8: {}, 10.1.0.0/8: {} }".into(), "replaces an earlier entry, which is also 10.0.0.0/8"),
        ("plans: { Anonymous: {} }".into(), "does not limit callers with no credential"),
    ] {
        let warnings = warnings(&offline().yaml(&yaml)).await;
        assert!(matches!(&warnings[..], [one] if one.contains(expected) && !one.contains("hunter2")), "{warnings:?}");
    }
    let sound = key(&format!("[sixteen-letters!, 'sha256: {}']", "0".repeat(64))) + " # as in: “x”";
    assert_eq!(warnings(&offline().yaml(&sound)).await, [""; 0]);
}

#[tokio::test]
async fn a_warning_is_logged_at_the_start_and_on_reload() {
    let upstream = Upstream::answering(DATA).await;
    let yaml = |name: &str| format!("accounts: {{ {name}: {{ keys: hunter2 and hunter3 }} }}\n{}", with_status(200));
    let setup = Setup::new(&upstream).operations(OPERATIONS).yaml(&yaml("ann"));
    assert!(succeed(&setup, "check").await.contains("Warning: an API key of `ann` holds a space"));
    let served = Served::start(&setup).await;
    assert!(served.log().contains("WARN an API key of `ann` holds a space"), "{}", served.log());
    assert_eq!(served.call("GET /u/1").key("hunter2 and hunter3").await.status, 200);
    let _setup = setup.yaml(&yaml("bob"));
    served.wait_for_log("an API key of `bob` holds a space").await;
    assert!(!served.log().contains("hunter2"));
}

#[tokio::test]
async fn every_one_of_many_errors_has_its_line() {
    let route = |index| {
        let timeout = if index % 2 == 0 { "soon" } else { "1s" };
        format!("\n  GET /{index}: {{ operation: GetUser, timeout: {timeout} }}")
    };
    let routes: String = (0..2000).map(route).collect();
    let output = run(&offline().yaml(&format!("routes:{routes}")), &["check"]).await;
    let lines: Vec<usize> =
        output.stderr.lines().map(|line| line.split(':').nth(1).unwrap().parse().unwrap()).collect();
    assert_eq!(lines, Vec::from_iter((5..2005).step_by(2)));
}

on_both_engines! {
    database::check_warns_of_a_missing_plan_and_sets_up_no_database,
}

#[tokio::test]
async fn the_access_log_keeps_callers_text_as_text() {
    let upstream = Upstream::answering(DATA).await;
    let yaml = |format: &str| {
        format!(
            "log: {{ format: {format} }}\naccounts: {{ 'a \"b\"': {{ keys: hashed(hunter2) }} }}\n{}",
            with_status(200)
        )
    };
    let gateway = Setup::new(&upstream).operations(OPERATIONS).yaml(&yaml("text")).start().await;
    let call = || gateway.call("GET /u/%0Ax?first=5").key("hunter2").header("X-Request-Id", "r1");
    call().await;
    gateway.call("GET /healthz").await;
    gateway.reload(&yaml("json")).await.unwrap();
    call().await;
    let expected = [
        r#"2030-01-15T00:00:00.000Z r1 127.0.0.1 GET "/u/%0Ax" 200 0.000ms account="a \"b\"""#,
        r#"{"time":"2030-01-15T00:00:00.000Z","request_id":"r1","client":"127.0.0.1","method":"GET","path":"/u/%0Ax","status":200,"micros":0,"route":"GET /u/{id}","account":"a \"b\""}"#,
    ];
    assert_eq!(Vec::from_iter(gateway.access_log().lines()), expected);
}
