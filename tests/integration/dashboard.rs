//! The dashboard, in a real browser.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use querygate::clock::SECOND;
use serde_json::{Value, json};

use crate::admin::{SQLITE, TOKEN, start};
use crate::support::browser::Browser;
use crate::support::process::{Process, command};
use crate::support::{Call, Setup, eventually, free_port};

const MARKUP: &str = "<img src=x onerror=alert(1)> a/b";

async fn text(browser: &Browser, css: &str) -> String {
    let text = browser.eval(&format!("return document.querySelector({})?.innerText ?? ''", json!(css))).await;
    text.as_str().unwrap().to_owned()
}

async fn wait_for(browser: &Browser, css: &str, wanted: &str) {
    eventually(&format!("{css} shows {wanted}"), async || text(browser, css).await.contains(wanted)).await;
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn an_operator_signs_a_customer_up_and_watches_its_calls() {
    let ((_upstream, gateway, admin), browser) = tokio::join!(start(SQLITE), Browser::start());
    let origin = format!("http://{}/", admin.address);
    browser.goto(&origin).await;
    browser.type_into("#token", "wrong\n").await;
    wait_for(&browser, "#sign-in .error", "not this gateway's admin token").await;
    assert_eq!(browser.errors().await.len(), 1, "the 401");
    browser.type_into("#token", &format!("{TOKEN}\n")).await;
    wait_for(&browser, "#accounts", "50 of 50").await;
    wait_for(&browser, "#new-plan", "free").await;

    browser.type_into("#new-name", &format!("{MARKUP}\n")).await;
    wait_for(&browser, "#accounts tr", MARKUP).await;
    browser.click("#accounts button").await;
    browser.click("#new-key button").await;
    wait_for(&browser, "#key-list", "Revoke").await;
    let key = text(&browser, "#issued-key").await;
    assert!(text(&browser, "#key-list").await.starts_with(&format!("{}…", &key[..11])));
    assert_eq!(gateway.statuses(5, |gateway| gateway.call("GET /a").key(&key)).await, [200, 200, 200, 429, 429]);
    gateway.advance(SECOND);
    wait_for(&browser, "#accounts", "97 of 100").await;
    wait_for(&browser, "#refused", &format!("{MARKUP}\trequests\t2")).await;
    wait_for(&browser, "#routes", "GET /a\t").await;
    assert_eq!(browser.eval("return document.querySelectorAll('.plot polyline').length").await, 3);
    assert_eq!(browser.eval("return document.querySelector('main img, dialog img')").await, Value::Null);

    browser.click("#key-list button").await;
    browser.click("#key-list button").await;
    wait_for(&browser, "#key-list", "No keys").await;
    assert_eq!(gateway.call("GET /a").key(&key).await.status, 401);
    browser.click("#close-keys").await;

    for number in 10..20 {
        admin.sign_up(&format!("customer{number}"), "pro").await;
    }
    browser.goto(&origin).await;
    browser.click("#accounts tr:nth-child(10) td").await;
    // In one script, so that the key arrives when another account's keys are open.
    let clicks = json!(["#accounts tr:nth-child(3) button", "#new-key button", "#accounts tr:nth-child(4) button"]);
    browser.eval(&format!("for (const css of {clicks}) document.querySelector(css).click()")).await;
    wait_for(&browser, "#issued", "key of customer10").await;
    assert_eq!(text(&browser, "#keys-title").await, "Keys of customer11");
    browser.click("#close-keys").await;
    browser.click("#next").await;
    wait_for(&browser, "#accounts", "customer19").await;
    gateway.reload("routes: <b>").await.unwrap_err();
    wait_for(&browser, "#problems", "Not reloaded").await;

    assert_eq!(browser.errors().await, [""; 0]);
    let urls = browser.requested_urls().await;
    assert!(urls.iter().all(|url| url.starts_with(&origin) && !url.contains(TOKEN)), "{urls:?}");
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn the_demos_link_opens_it_on_sample_traffic() {
    let setup = Setup::bare();
    let port = free_port().to_string();
    let mut demo = Process(command(&setup, &["demo", "--port", &port]).stdout(Stdio::piped()).spawn().unwrap());
    let mut tour = BufReader::new(demo.0.stdout.take().unwrap()).lines();
    let link = tour.by_ref().map(Result::unwrap).find(|line| line.contains("#token=")).unwrap();
    let browser = Browser::start().await;
    browser.goto(link.trim()).await;
    wait_for(&browser, "#accounts", "sample-scraper").await;
    wait_for(&browser, "#refused", "sample-scraper").await;
    assert_eq!(browser.eval("return location.hash").await, "");
    browser.screenshot(concat!(env!("CARGO_TARGET_TMPDIR"), "/dashboard.png").as_ref()).await;

    let home = Call::new(&Call::client(), format!("127.0.0.1:{port}"), "GET /home").await;
    assert_eq!(home.header("ratelimit-remaining"), Some("2"), "the sample traffic uses none of its user's limits");
    demo.signal("INT");
    assert!(demo.exit().await.success());
}
