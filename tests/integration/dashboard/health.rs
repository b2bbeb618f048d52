//! What the page says is true now: through outages, and when the files change.

use serde_json::json;

use super::{Dashboard, signed_in};
use crate::admin::{Admin, TOKEN, YAML, setup};
use crate::support::postgres::Postgres;
use crate::support::redis::Redis;
use crate::support::{Act, free_port};

#[tokio::test]
#[ignore = "needs Chromium, PostgreSQL and Redis: run tests/run"]
async fn each_server_turns_red_with_its_address_and_cause_and_then_recovers() {
    let postgres = Postgres::launch();
    let mut redis = Redis::start().await;
    let (upstream, setup) = setup(&postgres.url()).await;
    let admin = Admin::of(&setup);
    let gateway = setup.yaml(&format!("{YAML}counters: {{ redis: '{}', timeout: 5s }}", redis.url())).start().await;
    let page = Dashboard::at(&format!("http://{}/#token={TOKEN}", admin.address)).await;

    upstream.will(Act::Reply(503, String::new(), String::new()));
    gateway.call("GET /a").key("filed-key").await;
    postgres.stop();
    redis.kill();
    page.wait_for(".banner", "Upstream up, Database, Redis").await;
    page.wait_for("#health", &format!("Failing\n{}\n\nthe last call got status 503", upstream.address)).await;
    page.wait_for("#health", &format!("Redis\nFailing\n127.0.0.1:{}", redis.port)).await;
    page.wait_for("#health", "the database is unavailable").await;
    page.open("accounts").await;
    page.wait_for("#accounts", "database is unavailable").await;

    postgres.start();
    redis.restart().await;
    upstream.will(Act::json(json!({ "data": { "a": 1 } })));
    page.wait_for("#accounts", "filed").await;
    gateway.call("GET /a").key("filed-key").await;
    page.wait_for_none(".banner").await;
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn a_stopped_gateway_is_plainly_stale_wherever_the_page_is_scrolled() {
    let (_upstream, gateway, _admin, page) = signed_in().await;
    page.resize(390, 500).await;
    let setup = gateway.stop().await;
    page.wait_for(".banner", "does not answer").await;
    assert!(!page.text("#health").await.contains("Working"));
    assert_eq!(page.text("#live dd").await, "–");
    let top = "scrollTo(0, 600); return [scrollY, document.querySelector('.banner').getBoundingClientRect().top]";
    assert_eq!(page.eval(top).await, json!([600, 0]));
    let _gateway = setup.start().await;
    page.wait_for("#health", "Working").await;
    assert!(!page.has(".banner").await);
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn it_follows_changes_to_the_files() {
    const NEW_TOKEN: &str = "another-admin-token";
    let (_upstream, gateway, _admin, page) = signed_in().await;
    gateway.reload("routes: <b>").await.unwrap_err();
    page.wait_for("#health", "Not reloaded").await;

    page.open("accounts").await;
    page.click("[data-action='Create an account']").await;
    let without_plans = format!("{}routes: {{ GET /a: {{ operation: A }} }}", YAML.split("plans:").next().unwrap());
    gateway.reload(&without_plans.replace("${ADMIN_TOKEN}", NEW_TOKEN)).await.unwrap();
    page.wait_for("#sign-in", "token has changed").await;
    assert!(!page.has("dialog").await);
    page.type_into("#token", "wrong\n").await;
    page.wait_for("#sign-in", "not this gateway's admin token").await;
    page.type_into("#token", &format!("{NEW_TOKEN}\n")).await;
    page.wait_for(".notice", "Add one under plans").await;
    assert!(!page.has("[data-action], .banner").await);
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn an_upstream_that_hangs_resets_or_was_never_there_is_red() {
    let (upstream, gateway, _admin, page) = signed_in().await;
    gateway.reload(&format!("{YAML}  POST /try: {{ operation: Login, public: true, timeout: 300ms }}")).await.unwrap();
    for (act, cause) in [(Act::HangAfter(String::new()), "no reply in time"), (Act::CloseAfter(String::new()), "broke")]
    {
        upstream.will(act);
        gateway.call("POST /try").body(json!({ "name": "a" })).await;
        page.wait_for("#health .error", cause).await;
    }

    let absent = format!("127.0.0.1:{}", free_port());
    let _gateway = gateway.stop().await.variable("UPSTREAM", format!("http://{absent}")).start().await;
    page.wait_for("#health", &format!("Failing\n{absent}\n\nno connection")).await;
}
