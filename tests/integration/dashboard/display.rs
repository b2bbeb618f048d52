//! Every page: at each size, in both themes, and behind a proxy.

use serde_json::json;

use super::{Dashboard, signed_in};
use crate::admin::{SQLITE, TOKEN, start};
use crate::support::nginx::Nginx;

/// Lists what reaches past the window's edge, or past the edge of its card.
const OVERFLOWING: &str = "return [...document.querySelectorAll('#app *:not(.plot *)')].filter((element) => {
        const holder = element.parentElement.closest('.card, dialog') ?? document.documentElement;
        return element.getBoundingClientRect().right > holder.getBoundingClientRect().right + 1;
    }).map((element) => element.outerHTML.slice(0, 120))";

async fn check(page: &Dashboard, what: &str) {
    for width in [1000, 390] {
        page.resize(width, 800).await;
        assert_eq!(page.eval(OVERFLOWING).await, json!([]), "{what} at {width}");
    }
    assert_eq!(page.accessibility_faults().await, [""; 0], "{what} in the light");
    page.prefer_color_scheme("dark").await;
    page.resize(1280, 800).await;
    assert_eq!(page.eval(OVERFLOWING).await, json!([]), "{what} at 1280");
    assert_eq!(page.accessibility_faults().await, [""; 0], "{what} in the dark");
    page.prefer_color_scheme("light").await;
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn nothing_overflows_and_everything_is_accessible() {
    let (_upstream, gateway, admin, page) = signed_in().await;
    let name = "W".repeat(200);
    let key = admin.sign_up(&name, "free").await;
    let settings = json!({ "overrides": { "monthly": "999999999/month" }, "attributes": { "tenant": name } });
    admin.call(&format!("PATCH /accounts/{name}")).body(settings).await;
    gateway.statuses(4, |gateway| gateway.call("GET /keyed").key(&key)).await;
    gateway.statuses(3, |gateway| gateway.call("POST /login").body(json!({ "name": name }))).await;

    let lists =
        ["accounts", "routes", "routes/GET%20%2Fkeyed", "refusals", "usage?range=custom", "suggestions", "audit", ""];
    for address in lists.map(String::from).into_iter().chain([format!("logins/{name}"), format!("accounts/{name}")]) {
        page.open(&address).await;
        check(&page, &address).await;
    }
    page.act("#keys", "Create a key", &[]).await;
    page.wait_until("document.activeElement.innerText === 'Copy'").await;
    page.wait_until("document.querySelector('.issued code').getBoundingClientRect().top >= 0").await;
    check(&page, "a new key").await;
    page.click("[data-action='Create a key']").await;
    check(&page, "a dialog").await;
    page.eval("document.querySelector('#sign-out').click()").await;
    page.wait_for("h1", "Sign in").await;
    check(&page, "signing in").await;
    assert_eq!(page.errors().await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs Chromium and nginx: run tests/run"]
async fn it_works_behind_a_tls_proxy_under_a_prefix() {
    let (_upstream, gateway, admin) = start(SQLITE).await;
    // The location is the manual's.
    let location =
        format!("location /ops/ {{ if ($request_uri ~ ^/ops(/.*)) {{ proxy_pass http://{}$1; }} }}", admin.address);
    let nginx = Nginx::start_with_tls(&location).await;

    let base = format!("https://127.0.0.1:{}/ops/", nginx.port);
    let page = Dashboard::at(&format!("{base}#token={TOKEN}")).await;
    page.open("accounts").await;
    page.act("main", "Create an account", &[("name", "a/b")]).await;
    page.act("#keys", "Create a key", &[]).await;
    assert_eq!(gateway.call("GET /a").key(&page.text(".issued code").await).await.status, 200);
    page.open("usage").await;
    page.wait_for("#busiest-accounts", "a/b").await;
    assert_eq!(page.errors().await, [""; 0]);
    let urls = page.requested_urls().await;
    assert!(urls.iter().all(|url| url.starts_with(&base)), "{urls:?}");
}
