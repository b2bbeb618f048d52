//! The dashboard, in a real browser.

mod accounts;
mod display;
mod health;
mod limits;

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::Stdio;

use serde_json::json;

use crate::admin::{Admin, SQLITE, TOKEN, start};
use crate::support::browser::Browser;
use crate::support::process::{Process, command};
use crate::support::{Call, Gateway, PATIENCE, Setup, Upstream, free_port};

const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";

/// A browser that has the dashboard open.
struct Dashboard(Browser);

impl Deref for Dashboard {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.0
    }
}

/// The gateway of the admin API's tests, with the dashboard signed in to it.
async fn signed_in() -> (Upstream, Gateway, Admin, Dashboard) {
    let (upstream, gateway, admin) = start(SQLITE).await;
    let page = Dashboard::at(&format!("http://{}/#token={TOKEN}", admin.address)).await;
    (upstream, gateway, admin, page)
}

impl Dashboard {
    async fn at(url: &str) -> Self {
        let page = Self(Browser::start().await);
        page.goto(url).await;
        page.wait_for("h1", "Overview").await;
        page
    }

    /// Goes to an address such as `accounts/acme`, and waits for its data.
    async fn open(&self, address: &str) {
        let script = format!(
            "location.hash = {}; return new Promise((done) => requestAnimationFrame(() => setTimeout(done)))",
            json!(format!("#/{address}"))
        );
        self.eval(&script).await;
        self.wait_until("!document.body.innerText.includes('Loading…') && !document.querySelector('[aria-busy=true]')")
            .await;
    }

    async fn text(&self, css: &str) -> String {
        self.eval(&format!("return {}", text_of(css))).await.as_str().unwrap().to_owned()
    }

    async fn has(&self, css: &str) -> bool {
        self.eval(&format!("return document.querySelector({}) !== null", json!(css))).await == true
    }

    async fn wait_until(&self, condition: &str) {
        let script = format!(
            "const deadline = Date.now() + {};
             return new Promise(function look(done) {{
                 if ({condition}) done(null);
                 else if (Date.now() > deadline) done(document.body.innerText);
                 else setTimeout(look, 25, done);
             }})",
            PATIENCE.as_millis() * 5 / 6
        );
        if let Some(page) = self.eval(&script).await.as_str() {
            panic!("this never held: {condition}\n{page}");
        }
    }

    async fn wait_for(&self, css: &str, wanted: &str) {
        self.wait_until(&format!("{}.includes({})", text_of(css), json!(wanted))).await;
    }

    async fn wait_for_none(&self, css: &str) {
        self.wait_until(&format!("!document.querySelector({})", json!(css))).await;
    }

    /// Presses the button with this label inside `css`, fills in its dialog, and submits it.
    async fn act(&self, css: &str, label: &str, fields: &[(&str, &str)]) {
        self.click(&format!("{css} [data-action='{label}']")).await;
        for (name, value) in fields {
            self.type_into(&format!("dialog [name={name}]"), value).await;
        }
        self.click("dialog [type=submit]").await;
        self.wait_for_none("dialog").await;
    }
}

fn text_of(css: &str) -> String {
    format!("(document.querySelector({})?.innerText ?? '')", json!(css))
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn the_demos_link_opens_it_on_sample_traffic() {
    let setup = Setup::bare();
    let port = free_port().to_string();
    let mut demo = Process(command(&setup, &["demo", "--port", &port]).stdout(Stdio::piped()).spawn().unwrap());
    let mut tour = BufReader::new(demo.0.stdout.take().unwrap()).lines();
    let link = tour.by_ref().map(Result::unwrap).find(|line| line.contains("#token=")).unwrap();
    let page = Dashboard::at(link.trim()).await;
    assert_eq!(page.eval("return location.hash").await, "");
    page.wait_until(&format!("parseFloat({}) > 0", text_of("#live dd"))).await;
    page.screenshot(concat!(env!("CARGO_TARGET_TMPDIR"), "/dashboard.png").as_ref()).await;
    page.open("refusals").await;
    page.wait_for("#refusals", "sample-scraper").await;
    assert_eq!(page.errors().await, [""; 0]);

    let home = Call::new(&Call::client(), format!("127.0.0.1:{port}"), "GET /home").await;
    assert_eq!(home.header("ratelimit-remaining"), Some("2"), "the sample traffic uses none of its user's limits");
    demo.signal("INT");
    assert!(demo.exit().await.success());
}
