//! Accounts and keys.

use serde_json::json;

use super::{ENTER, ESCAPE, TAB, signed_in};
use crate::admin::{TOKEN, YAML};

const MARKUP: &str = "<img src=x onerror=alert(1)> a/b?c#d%";

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn an_operator_runs_an_account_from_its_creation_to_its_deletion() {
    let (_upstream, gateway, admin, page) = signed_in().await;
    admin.sign_up("customer-001", "free").await;
    page.open("accounts").await;
    page.act("main", "Create an account", &[("name", MARKUP)]).await;
    page.wait_for("h1", MARKUP).await;
    page.act("#keys", "Create a key", &[("name", "Reports"), ("scopes", "read")]).await;
    let key = page.text(".issued code").await;
    let call = async || gateway.call("GET /a").key(&key).await.status;
    assert_eq!([call().await, call().await, call().await, call().await], [200, 200, 200, 429]);

    page.act("#overrides", "Add an override", &[("limit", "requests"), ("rate", "9/min")]).await;
    assert_eq!(call().await, 200);
    page.act("#overrides", "Remove", &[]).await;
    assert_eq!(call().await, 429);
    page.act("main", "Change plan", &[("plan", "pro")]).await;
    assert_eq!(call().await, 200);
    page.act("main", "Suspend", &[]).await;
    assert_eq!(call().await, 403);
    page.act("main", "Resume", &[]).await;
    let large_id = [("name", "tenant"), ("value", "9007199254740993"), ("kind", "JSON")];
    page.act("#attributes", "Add an attribute", &large_id).await;
    page.wait_for("#attributes", "tenant\t9007199254740993").await;
    page.wait_for("#audit", "account.update").await;
    page.wait_for("#invoice-lines", "monthly").await;
    assert!(!page.has("main img").await);

    page.open("accounts").await;
    page.click("#find-key").await;
    page.type_into("dialog input", &format!("{key}\n")).await;
    page.wait_for("#keys", "The key that you looked for").await;
    assert_eq!(page.errors().await, [""; 0]);
    page.act("main", "Delete", &[]).await;
    page.wait_for("#accounts", "customer-001").await;
    assert_eq!(call().await, 401);
    let origin = format!("http://{}/", admin.address);
    let urls = page.requested_urls().await;
    assert!(urls.iter().all(|url| url.starts_with(&origin) && !url.contains(TOKEN) && !url.contains(&key)), "{urls:?}");
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn a_slip_of_the_hand_loses_no_key() {
    let (_upstream, gateway, admin, page) = signed_in().await;
    let old_key = admin.sign_up("acme", "pro").await;
    admin.sign_up("bolt", "pro").await;
    let count_keys = async || admin.column("GET /accounts/acme/keys", "id").await.as_array().unwrap().len();
    page.open("accounts/acme").await;

    page.double_click("[data-action=Revoke]").await;
    page.wait_for("dialog", "cannot be undone").await;
    page.press(ESCAPE).await;
    page.wait_for_none("dialog").await;
    assert_eq!(count_keys().await, 1);

    gateway.advance(querygate::clock::SECOND);
    page.double_click("[data-action='Create a key']").await;
    page.type_into("dialog [name=expiry]", "In 7").await;
    page.double_click("dialog [type=submit]").await;
    page.wait_for("#keys", "2030-01-22").await;
    assert_eq!(count_keys().await, 2);
    let new_key = page.text(".issued code").await;

    page.press(ESCAPE).await;
    page.act("#keys tbody tr:first-child", "Revoke", &[]).await;
    assert_eq!(gateway.call("GET /a").key(&old_key).await.status, 401);
    page.open("accounts/bolt").await;
    assert_eq!(page.text(".issued code").await, new_key);
    assert_eq!(gateway.call("GET /a").key(&new_key).await.status, 200);
    page.devtools("Browser.grantPermissions", json!({ "permissions": ["clipboardReadWrite"] })).await;
    page.click(".issued .copy").await;
    page.wait_for(".toast", "Copied").await;
    assert_eq!(page.eval("return navigator.clipboard.readText()").await, new_key);
    page.click(".issued .dismiss").await;
    page.wait_for_none(".issued").await;

    page.click("[data-action='Create a key']").await;
    page.wait_for("dialog", "for bolt").await;
    assert_eq!(page.eval("return document.querySelector('dialog [name=expiry]').value").await, "");
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn the_list_is_searched_with_one_request_and_paged_by_keyboard() {
    let (_upstream, _gateway, admin, page) = signed_in().await;
    let names = (10..40).map(|number| format!("customer{number}")).chain(["Москва Телеком".into()]);
    for name in names {
        admin.call("POST /accounts").body(json!({ "name": name, "plan": "free" })).await;
    }
    page.open("accounts").await;
    page.wait_for("#accounts", "0 of 3").await;
    // The focus starts at the content. It passes the search, two buttons, twenty accounts and Previous.
    page.press(&(TAB.repeat(25) + ENTER)).await;
    page.wait_for("#accounts", "customer39").await;
    assert_eq!(page.eval("return document.activeElement.innerText").await, "Next");

    page.requested_urls().await;
    // One script types it all, so that a busy machine cannot put a pause between two letters.
    let type_word = "document.querySelector('[type=search]').focus();
        for (const letter of 'москва') document.execCommand('insertText', false, letter)";
    page.eval(type_word).await;
    page.wait_until("document.querySelectorAll('#accounts tbody tr').length === 1").await;
    let mut requests = page.requested_urls().await;
    requests.retain(|url| url.contains("search=") || url.contains("/counters"));
    assert_eq!(requests.len(), 1, "{requests:?}");

    page.press(&(TAB.repeat(3) + ENTER)).await;
    page.wait_for("h1", "Москва Телеком").await;
    page.wait_for("#keys", "no keys").await;
    page.press(&(TAB.repeat(3) + ENTER)).await;
    page.wait_for("dialog", "Suspend Москва").await;
    page.press(&format!("{TAB}{ENTER}")).await;
    page.wait_for(".page-header", "Suspended").await;
    assert_eq!(page.eval("return document.activeElement.innerText").await, "Resume");
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn the_read_token_is_offered_no_change() {
    const READ_TOKEN: &str = "sample-reading-token";
    let (_upstream, gateway, admin, page) = signed_in().await;
    let key = admin.sign_up("acme", "free").await;
    let settings = json!({ "overrides": { "monthly": "9/month" }, "attributes": { "tenant": "a" } });
    admin.call("PATCH /accounts/acme").body(settings).await;
    gateway.statuses(4, |gateway| gateway.call("GET /a").key(&key)).await;
    gateway.reload(&YAML.replace("token:", &format!("read_token: {READ_TOKEN}, token:"))).await.unwrap();
    page.click("#sign-out").await;
    page.type_into("#token", &format!("{READ_TOKEN}\n")).await;
    page.wait_for(".session", "Read only").await;
    for address in ["accounts", "accounts/acme", "refusals", "addresses/127.0.0.1", "logins/ann", "suggestions"] {
        page.open(address).await;
        assert!(!page.has("[data-action]").await, "{address}");
    }
    assert_eq!(page.errors().await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn an_account_without_an_entry_has_a_page() {
    let (_upstream, gateway, admin, page) = signed_in().await;
    let key = admin.sign_up("gone", "free").await;
    gateway.call("GET /a").key(&key).await;
    admin.call("DELETE /accounts/gone").await;
    page.open("accounts/gone").await;
    page.wait_for("#usage", "Calls\n1\n").await;
    page.wait_for("#audit", "account.delete").await;
    page.open("accounts/nobody").await;
    assert!(!page.has("#usage, .error").await);

    page.open("accounts/jwt:ann").await;
    page.act("main", "Create an account", &[]).await;
    page.act("main", "Suspend", &[]).await;
    assert_eq!(admin.call("GET /accounts/jwt:ann").await.json()["suspended"], true);
}
