//! Login routes, in memory and on Redis.

use futures_util::future::join_all;
use querygate::clock::{DAY, MINUTE};
use serde_json::{Value, json};

use crate::support::redis::Redis;
use crate::support::{Act, Call, Gate, Gateway, Received, Setup, Upstream};

const YAML: &str = "
trusted_proxies: 127.0.0.1
routes:
  POST /login: { operation: Login, login: { account: input.email, success: login.token } }
  POST /v2/login: { operation: Login, select: login, login: { account: input.email, success: login.token } }
  POST /reset: { operation: Login, login: { account: input.email, success: none, per_account_and_ip: 2/hour } }
";

struct Scene {
    upstream: Upstream,
    gateway: Gateway,
}

fn check_password(seen: &Received) -> Act {
    let token = if seen.variables()["input"]["password"] == "right" { json!("t") } else { json!(null) };
    Act::json(json!({ "data": { "login": { "token": token } } }))
}

impl Scene {
    async fn new(yaml: &str) -> Self {
        let upstream = Upstream::start(check_password).await;
        let setup =
            Setup::new(&upstream).operations("mutation Login($input: Input) { login(input: $input) { token } }");
        Self { gateway: setup.yaml(yaml).start().await, upstream }
    }

    fn attempt(&self, email: impl Into<Value>, password: &str, address: u8) -> Call {
        let body = json!({ "input": { "email": email.into(), "password": password } });
        self.gateway.call("POST /login").address(format!("192.0.2.{address}")).body(body)
    }

    /// How many wrong guesses reached the upstream.
    async fn guesses(&self, guesses: impl Iterator<Item = (String, u8)>) -> usize {
        let before = self.upstream.calls();
        for (email, address) in guesses {
            assert!(matches!(self.attempt(email, "wrong", address).await.status, 401 | 429));
        }
        self.upstream.calls() - before
    }
}

macro_rules! suite {
    ($($name:ident)*) => {$(
        mod $name {
            #[tokio::test]
            async fn in_memory() {
                super::$name(super::Scene::new(super::YAML).await).await;
            }

            #[tokio::test]
            #[ignore = "needs Redis: run tests/run"]
            async fn on_redis() {
                let redis = super::Redis::start().await;
                let yaml = format!("counters: {{ redis: '{}', timeout: 30s, on_failure: deny }}{}", redis.url(), super::YAML);
                super::$name(super::Scene::new(&yaml).await).await;
            }
        }
    )*};
}

suite! {
    parallel_guesses_cannot_slip_through
    guesses_are_stopped_by_account_and_by_address
    spellings_of_a_name_share_a_counter
    success_refunds_only_its_own_attempt
    the_owner_is_not_locked_out_at_their_usual_address
    a_look_alike_account_earns_nothing
}

async fn parallel_guesses_cannot_slip_through(scene: Scene) {
    let gate = Gate::default();
    scene.upstream.will(Act::json(r#"{"data":{"login":{"token":null}}}"#).after(&gate));
    let mut calls: futures_util::stream::FuturesUnordered<_> =
        (0..50).map(|_| scene.attempt("ann", "wrong", 1).into_future()).collect();
    for _ in 0..45 {
        assert_eq!(futures_util::StreamExt::next(&mut calls).await.unwrap().status, 429);
    }
    gate.open();
    assert!(
        join_all(calls)
            .await
            .iter()
            .all(|reply| reply.verdict() == "401 LOGIN_FAILED" && reply.json()["data"].is_object())
    );
    assert_eq!(scene.upstream.calls(), 5);
}

async fn guesses_are_stopped_by_account_and_by_address(scene: Scene) {
    assert_eq!(scene.guesses((1..50).map(|address| ("ann".into(), address))).await, 20);
    assert_eq!(scene.guesses((1..50).map(|number| (format!("user{number}"), 99))).await, 30);
    scene.gateway.advance(15 * MINUTE);
    assert_eq!(scene.attempt("ann", "right", 99).await.status, 200);
}

async fn spellings_of_a_name_share_a_counter(scene: Scene) {
    let spellings = [
        "Ann@Example.com",
        " ann@example.com",
        "ANN@EXAMPLE.COM\n",
        "ａnn@example.com",
        "ánn@example.com",
        "ann@example.com",
    ];
    assert_eq!(scene.guesses(spellings.into_iter().map(|email| (email.into(), 1))).await, 5);
    let other_route =
        scene.gateway.call("POST /v2/login").address("192.0.2.1").body(json!({ "input": { "email": spellings[0] } }));
    assert_eq!(other_route.await.status, 429);
}

async fn success_refunds_only_its_own_attempt(scene: Scene) {
    assert_eq!(scene.guesses((0..4).map(|_| ("ann".into(), 1))).await, 4);
    for _ in 0..40 {
        assert_eq!(scene.attempt("ann", "right", 1).await.status, 200);
    }
    assert_eq!(scene.guesses((0..4).map(|_| ("ann".into(), 1))).await, 1);
}

async fn the_owner_is_not_locked_out_at_their_usual_address(scene: Scene) {
    assert_eq!(scene.attempt("ann", "right", 1).await.status, 200);
    for (days, usual) in [(29, 200), (29, 200), (31, 429)] {
        scene.gateway.advance(days * DAY);
        assert_eq!(scene.guesses((10..40).map(|address| ("ann".into(), address))).await, 20);
        assert_eq!(
            (scene.attempt("ann", "right", 1).await.status, scene.attempt("ann", "right", 2).await.status),
            (usual, 429)
        );
    }
}

async fn a_look_alike_account_earns_nothing(scene: Scene) {
    let mut reached = 0;
    for address in (1..=8).flat_map(|address| [address; 6]) {
        scene.attempt("ánn", "right", address).await;
        reached += scene.guesses(std::iter::once(("ann".into(), address))).await;
    }
    assert_eq!(reached, 20);
}

#[tokio::test]
async fn a_name_must_be_a_string_or_a_number_and_no_password_is_logged() {
    let scene = Scene::new(YAML).await;
    for email in [json!(null), json!(" "), json!(["ann"]), json!({ "$ne": "" }), json!(true), json!("a".repeat(2000))] {
        for address in 1..=30 {
            assert_eq!(scene.attempt(email.clone(), "hunter2", address).await.json()["parameter"], "input.email");
        }
    }
    assert_eq!((scene.upstream.calls(), scene.attempt(7, "right", 1).await.status), (0, 200));
    scene.gateway.call("POST /login?input[email]=ann&input[password]=hunter2").await;
    assert!(!scene.gateway.access_log().contains("hunter2"));
}

#[tokio::test]
async fn with_no_success_every_attempt_counts() {
    let scene = Scene::new(YAML).await;
    let reset = |gateway: &Gateway| gateway.call("POST /reset?input[email]=ann&input[password]=right");
    assert_eq!(scene.gateway.statuses(3, reset).await, [200, 200, 429]);
}

#[tokio::test]
async fn a_forgotten_proxy_earns_no_exemption() {
    let scene = Scene::new("routes: { POST /login: { operation: Login, login: { account: input.email, success: login.token, per_account: 2/min } } }").await;
    assert_eq!(scene.attempt("ann", "right", 1).await.status, 200);
    assert_eq!(scene.guesses((1..=4).map(|address| ("ann".into(), address))).await, 2);
}

#[tokio::test]
async fn editing_routes_or_rates_forgets_no_guess() {
    let route = |path: &str, rate: &str| {
        format!(
            "  POST /{path}: {{ operation: Login, login: {{ account: input.email, success: login.token, {rate} }} }}\n"
        )
    };
    let scene = Scene::new(&format!("routes:\n{}", route("login", ""))).await;
    assert_eq!(scene.guesses((0..9).map(|_| ("ann".into(), 1))).await, 5);
    for routes in [
        route("new", "") + &route("login", ""),
        route("other", "per_ip: 1/s") + &route("login", ""),
        route("login", "per_ip: 40/15min"),
    ] {
        scene.gateway.reload(&format!("routes:\n{routes}")).await.unwrap();
        assert_eq!(scene.attempt("ann", "wrong", 1).await.status, 429, "{routes}");
    }
}

#[tokio::test]
async fn spellings_earn_few_exemptions_and_zero_is_no_success() {
    let scene = Scene::new(YAML).await;
    for spaces in 0..600 {
        scene.attempt(format!("eve{}", " ".repeat(spaces)), "right", 1).await;
    }
    assert!(scene.gateway.node.gateway.memory.keys() <= 256 + 3);
    scene.upstream.will(Act::json(r#"{"data":{"login":{"token":0}}}"#));
    assert_eq!(scene.guesses((0..9).map(|_| ("ann".into(), 1))).await, 5);
}
