//! Refusals, counters, routes and usage.

use std::fs;

use querygate::clock::{DAY, HOUR, SECOND};
use serde_json::json;

use super::signed_in;
use crate::support::eventually;

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn any_refusal_can_be_found_and_lifted() {
    let (_upstream, gateway, admin, page) = signed_in().await;
    let key = admin.sign_up("acme", "free").await;
    gateway.statuses(4, |gateway| gateway.call("GET /a").key(&key)).await;
    gateway.advance(SECOND);
    for number in 1..=25 {
        gateway.statuses(4, |gateway| gateway.call("GET /open").address(format!("192.0.2.{number}"))).await;
    }
    page.open("refusals").await;
    assert!(!page.text("#refusals").await.contains("acme"));
    page.type_into("[type=search]", "ACME").await;
    page.wait_for("#refusals", "acme").await;
    page.act("#refusals", "Reset", &[]).await;
    assert_eq!(gateway.call("GET /a").key(&key).await.status, 200);

    page.open("addresses/192.0.2.25").await;
    page.wait_for("#limits", "Spent").await;
    page.act("#limits", "Reset all", &[]).await;
    assert_eq!(gateway.call("GET /open").address("192.0.2.25").await.status, 200);

    let guess = || gateway.call("POST /login").address("192.0.2.99").body(json!({ "name": "Ann" }));
    assert_eq!(gateway.statuses(3, |_| guess()).await, [401, 401, 429]);
    page.open("refusals?search=ann").await;
    page.act("#refusals", "Unlock", &[]).await;
    assert_eq!(gateway.statuses(3, |_| guess()).await, [401, 401, 429]);
    page.type_into("#look-up input", "ann\n").await;
    page.wait_for("#limits", "from 192.0.2.99").await;
    page.act("#limits", "Reset all", &[]).await;
    assert_eq!(guess().await.status, 401);
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn a_passed_shadow_limit_refuses_nothing_and_a_route_shows_its_limits() {
    let (_upstream, gateway, admin, page) = signed_in().await;
    let key = admin.sign_up("acme", "pro").await;
    gateway.call("GET /keyed").key(&key).await;
    page.open("accounts/acme").await;
    let shadow = page.text(".meter.shadow").await;
    assert!(shadow.contains("1 of 1") && shadow.contains("refuses nothing") && !shadow.contains("Spent"), "{shadow}");

    page.open("routes?search=keyed").await;
    page.click("#routes a").await;
    page.wait_for("#plans", "each_key: 1 call in any minute, per key").await;
    page.wait_for("#operation", "query A").await;
    page.wait_for("#busiest-accounts", "acme\t1").await;
    page.open("suggestions").await;
    page.wait_for("#suggestions", "Every call\tacme\t1\t10/minute").await;
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn usage_follows_the_gateways_clock_over_the_end_of_a_month() {
    let (_upstream, gateway, admin, page) = signed_in().await;
    let key = admin.sign_up("acme", "pro").await;
    gateway.advance(17 * DAY - SECOND - gateway.setup.clock.now() % DAY);
    gateway.statuses(3, |gateway| gateway.call("GET /a").key(&key)).await;
    gateway.advance(HOUR);
    gateway.statuses(2, |gateway| gateway.call("GET /a").key(&key)).await;
    page.open("accounts/acme").await;
    page.wait_for("#invoice-lines", "2030-02-01 to 2030-03-01").await;
    for (range, calls) in [("24h", 5), ("month", 2), ("custom&from=2030-01-31&to=2030-02-01", 5), ("last-month", 3)] {
        page.open(&format!("accounts/acme?range={range}")).await;
        page.wait_for("#usage", &format!("Calls\n{calls}\n")).await;
    }

    let folder = tempfile::tempdir().unwrap();
    page.devtools("Browser.setDownloadBehavior", json!({ "behavior": "allow", "downloadPath": folder.path() })).await;
    page.click("#usage .csv").await;
    let file = folder.path().join("usage-acme-2030-01-01.csv");
    let has_row = async || fs::read_to_string(&file).is_ok_and(|text| text.contains("T23:00:00Z,acme,GET /a,3,"));
    eventually("the file is saved", has_row).await;
    assert_eq!(fs::read_to_string(&file).unwrap().lines().count(), 2);
}
