//! `/docs`, and turning it off.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::openapi::examples::start_demo;
use crate::support::browser::Browser;
use crate::support::process::Process;
use crate::support::tls::Certificates;
use crate::support::{Gateway, Setup, Upstream, eventually, free_port};

const OPERATIONS: &str = "
    query Item($id: ID!) { item(id: $id) { name } }
    query Items($first: Int, $tags: [String!], $where: Filter) { items(first: $first, tags: $tags, where: $where) { id } }
    mutation Remove($id: ID!) { remove(id: $id) }";

const YAML: &str = r#"
    self_service: {}
    plans:
      "a|<b>*c*": { limits: { requests: { rate: 100/min } } }
    accounts:
      ann: { plan: "a|<b>*c*", keys: [hashed(anns-key)] }
    routes:
      GET /docs/{id}:
        operation: Item
        select: item
        summary: <img src=x>LONG
        tags: ["<i>LONG"]
        description: "<script>alert(1)</script> **Bold** [a](javascript:alert(1)) ![b](https://example.com/b.png)"
      GET /items: { operation: Items, public: true, params: { first: { example: 3 } } }
      POST /items: { operation: Items, public: true }
      DELETE /items/{id}: { operation: Remove, public: true }
      GET /unlisted: { operation: Items, hidden: true }"#;

const REPLY: &str =
    r#"{"data":{"item":{"name":"<u>Found it</u>"},"items":[{"id":12345678901234567890}],"remove":true}}"#;

fn setup(upstream: &Upstream) -> Setup {
    let setup = Setup::with_upstream(&upstream.url(), "schema: shop.graphql").operations(OPERATIONS);
    setup.file("config/shop.graphql", include_str!("openapi/shop.graphql"))
}

async fn start(upstream: &Upstream) -> Gateway {
    setup(upstream).yaml(&YAML.replace("LONG", &"w".repeat(200))).start().await
}

async fn texts(browser: &Browser, css: &str) -> Value {
    browser.eval(&format!("return [...document.querySelectorAll({})].map(one => one.textContent)", json!(css))).await
}

async fn wait_for(browser: &Browser, css: &str, text: &str) {
    eventually(&format!("{css} has {text}"), async || texts(browser, css).await.to_string().contains(text)).await;
}

/// `route` is such as `GET/items`.
async fn open(browser: &Browser, route: &str) {
    browser
        .eval(&format!("document.querySelector('main').replaceChildren(); location.hash = encodeURI('{route}')"))
        .await;
    wait_for(browser, "main", "Try it").await;
}

#[tokio::test]
async fn the_page_and_its_parts_are_served_until_docs_are_turned_off() {
    let gateway = start(&Upstream::answering("{}").await).await;
    let page = gateway.call("GET /docs?from=mail").await;
    assert!(page.header("Content-Security-Policy").unwrap().starts_with("default-src 'none'"));
    let files: Vec<_> = page.text.split('"').filter(|part| part.starts_with("?file=")).collect();
    assert_eq!(files.len(), 3);
    for file in files {
        assert_eq!(gateway.call(&format!("GET /docs{file}")).await.status, 200, "{file}");
    }
    assert_eq!(gateway.call("GET /docs?file=index.html").await.status, 404);
    assert_eq!(gateway.call("POST /docs").await.status, 405);

    assert!(!gateway.call("GET /docs?outline").await.text.contains("unlisted"));
    assert_eq!(gateway.call("GET /docs?route=GET%20/unlisted").await.status, 404);
    let whole = gateway.call("GET /openapi.json").await.json();
    let part = gateway.call("GET /docs?route=GET%20/items").await.json();
    assert_eq!(part["paths"], json!({ "/items": { "get": whole["paths"]["/items"]["get"] } }));

    gateway.reload(&format!("{YAML}\n    docs: false")).await.unwrap();
    for path in ["/docs", "/docs?file=page.js", "/docs?outline", "/openapi.json"] {
        assert_eq!(gateway.call(&format!("GET {path}")).await.verdict(), "404 ROUTE_NOT_FOUND");
    }
    assert_eq!(gateway.call("GET /healthz").await.status, 200);
}

/// nginx, serving the gateway over TLS under a path prefix. Returns the gateway's URL there.
async fn behind_tls_proxy(gateway: SocketAddr, folder: &Path) -> (Process, String) {
    let certificates = Certificates::generate();
    std::fs::write(folder.join("tls.pem"), certificates.certificate + &certificates.key).unwrap();
    let port = free_port();
    let temporary_paths =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};")).concat();
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
          access_log off; proxy_buffering off; {temporary_paths}
          server {{
            listen 127.0.0.1:{port} ssl; ssl_certificate tls.pem; ssl_certificate_key tls.pem;
            location /prefix/ {{ proxy_pass http://{gateway}/; }}
          }}
        }}"
    );
    std::fs::write(folder.join("nginx.conf"), config).unwrap();
    let mut nginx = Command::new("nginx");
    nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder);
    let nginx = Process(nginx.spawn().expect("nginx, which tests/run installs"));
    eventually("nginx listens", async || TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
    (nginx, format!("https://127.0.0.1:{port}/prefix"))
}

#[tokio::test]
#[ignore = "needs Chromium and nginx: run tests/run"]
async fn a_reader_makes_a_call_text_stays_text_and_nothing_leaves_the_origin() {
    let upstream = Upstream::answering(REPLY).await;
    let gateway = start(&upstream).await;
    let browser = Browser::start().await;
    let folder = TempDir::new().unwrap();
    let (_nginx, proxied) = behind_tls_proxy(gateway.address, folder.path()).await;
    for (base, page) in [(format!("http://{}", gateway.address), "docs"), (proxied, "docs/")] {
        browser.goto(&format!("{base}/{page}")).await;
        browser.type_into("#key", "anns-key\u{e007}").await;
        wait_for(&browser, "#account", "You are ann, on the plan a|<b>*c*.").await;
        browser.click("#routes a").await;
        browser.type_into("[name=id]", "7").await;
        browser.click("#send").await;
        wait_for(&browser, "#result", "<u>Found it</u>").await;

        assert_eq!(
            texts(&browser, "td").await,
            json!(["a|<b>*c*", "requests", "100 calls in any minute, per account"])
        );
        assert_eq!(texts(&browser, "main strong").await, json!(["Bold"]));
        assert_eq!(texts(&browser, "body :is(img, script, i, u, a[href^=java])").await, json!([]));
        wait_for(&browser, "main", "<script>alert(1)</script>").await;
        assert!(!texts(&browser, "body").await.to_string().contains("anns-key"), "the key is not on the screen");

        let requested = browser.requested_urls().await;
        assert!(requested.contains(&format!("{base}/docs/17")), "{requested:?}");
        assert!(requested.iter().all(|url| url.starts_with(&format!("{base}/"))), "{requested:?}");
        assert_eq!(browser.errors().await, [""; 0]);
    }
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn only_what_the_reader_asks_for_is_sent() {
    let upstream = Upstream::answering(REPLY).await;
    let gateway = start(&upstream).await;
    let browser = Browser::start().await;
    browser.goto(&format!("http://{}/docs", gateway.address)).await;
    wait_for(&browser, "main", "Public routes need no key").await;
    for route in ["POST/items", "GET/items"] {
        open(&browser, route).await;
        assert_eq!(texts(&browser, "#access").await, json!(["Public: no key needed"]));
        browser.click("#send").await;
        wait_for(&browser, "#result", "12345678901234567890").await;
        assert_eq!(upstream.last().variables(), json!({}), "{route}");
    }

    browser.type_into("[name=tags]", "a,b\nc").await;
    browser.type_into("[name=where]", r#"{"name":"x"}"#).await;
    browser.click("#send").await;
    let expected = json!({ "tags": ["a,b", "c"], "where": { "name": "x" } });
    eventually("the filter arrives", async || upstream.last().variables() == expected).await;

    open(&browser, "DELETE/items/{id}").await;
    browser.requested_urls().await;
    browser.double_click("#send").await;
    wait_for(&browser, "#result", "200").await;
    assert_eq!(browser.requested_urls().await.len(), 1);
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn a_key_is_checked_only_where_it_can_be() {
    let upstream = Upstream::answering(REPLY).await;
    let gateway = start(&upstream).await;
    assert_eq!(gateway.call("GET /items").key("anns-key").await.status, 200);
    let browser = Browser::start().await;
    let page = format!("http://{}/docs", gateway.address);
    browser.goto(&page).await;
    browser.type_into("#key", "anns-\u{e007}").await;
    wait_for(&browser, "#account", "That is wrong: this API key is not known.").await;
    browser.type_into("#key", "key\u{e007}").await;
    wait_for(&browser, "#account", "requests 99 of 100 calls left").await;
    open(&browser, "GET/items").await;
    browser.click("#send").await;
    wait_for(&browser, "#account", "requests 98 of 100 calls left").await;

    gateway.reload(&YAML.replace("self_service: {}", "")).await.unwrap();
    browser.goto(&page).await;
    browser.type_into("#key", "wrong\u{e007}").await;
    wait_for(&browser, "#account", "The first call shows if it is right.").await;
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn the_keyboard_alone_finds_a_route_and_calls_it() {
    let upstream = Upstream::answering(REPLY).await;
    let gateway = start(&upstream).await;
    let browser = Browser::start().await;
    browser.goto(&format!("http://{}/docs", gateway.address)).await;
    wait_for(&browser, "h1", "REST API").await;
    let tab = "\u{e004}";
    let enter = "\u{e007}";
    // The search box comes after the skip button, the title, the key and its button.
    browser.press(&format!("{}get items{tab}{tab}{enter}", tab.repeat(5))).await;
    wait_for(&browser, "main:focus", "Try it").await;
    for _ in 0..10 {
        if browser.eval("return document.activeElement.name").await != "first" {
            browser.press(tab).await;
        }
    }
    browser.press(&format!("2{enter}")).await;
    wait_for(&browser, "#result", "200").await;
    assert_eq!(upstream.last().variables(), json!({ "first": 2 }));

    gateway.reload("routes:").await.unwrap();
    browser.goto(&format!("http://{}/docs?again#GET/items", gateway.address)).await;
    wait_for(&browser, "h1", "No such route").await;
    wait_for(&browser, "nav", "No routes were found.").await;
}

/// Checks the page as it is, on a phone in dark and on a laptop in light.
async fn assert_is_accessible_and_fits(browser: &Browser, name: &str) {
    for (width, scheme) in [(390, "dark"), (1280, "light")] {
        browser.resize(width, 900).await;
        browser.prefer_color_scheme(scheme).await;
        assert_eq!(browser.accessibility_faults().await, [""; 0], "{name} {width} {scheme}");
        let fits = "return document.documentElement.scrollWidth <= document.documentElement.clientWidth";
        assert_eq!(browser.eval(fits).await, true, "{name} {width}");
    }
}

#[tokio::test]
#[ignore = "needs Chromium and axe-core: run tests/run"]
async fn the_demos_pages_are_accessible_and_fit_a_phone() {
    let setup = Setup::bare();
    let (_demo, address) = start_demo(&setup).await;
    let browser = Browser::start().await;
    browser.goto(&format!("http://{address}/docs")).await;
    browser.type_into("#key", "demo-free-plan-key\u{e007}").await;
    wait_for(&browser, "#account", "on the plan free").await;
    assert_is_accessible_and_fits(&browser, "the introduction").await;
    for (route, status) in
        [("GET/photos", "200"), ("POST/users", "201"), ("GET/account", "200"), ("GET/graphql", "200")]
    {
        open(&browser, route).await;
        browser.click("#send").await;
        wait_for(&browser, "#result > p", status).await;
        if route == "POST/users" {
            browser.eval("document.querySelectorAll('details').forEach(one => one.open = true)").await;
            wait_for(&browser, ".errors pre", "IDEMPOTENCY_KEY_REUSED").await;
            assert_is_accessible_and_fits(&browser, route).await;
        }
    }
    assert_eq!(browser.errors().await, [""; 0]);

    let gateway = start(&Upstream::answering(REPLY).await).await;
    browser.goto(&format!("http://{}/docs#GET/docs/%7Bid%7D", gateway.address)).await;
    wait_for(&browser, "h1", "wwww").await;
    assert_is_accessible_and_fits(&browser, "long names").await;
    browser.resize(390, 900).await;
    browser.click("#menu").await;
    assert_is_accessible_and_fits(&browser, "the menu").await;
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn with_ten_thousand_routes_the_page_loads_only_what_it_shows() {
    let routes: String = (0..10_000).map(|number| format!("  GET /r{number}: {{ operation: Items }}\n")).collect();
    let upstream = Upstream::answering(REPLY).await;
    let gateway = setup(&upstream).yaml(&format!("routes:\n{routes}")).start().await;
    let browser = Browser::start().await;
    browser.goto(&format!("http://{}/docs", gateway.address)).await;
    browser.click("#more").await;
    assert_eq!(texts(&browser, "#routes a").await.as_array().unwrap().len(), 400);
    browser.type_into("#search", "r9999").await;
    browser.click("#routes a").await;
    wait_for(&browser, ".address", "/r9999").await;

    let snapshot = gateway.node.gateway.snapshot();
    assert!(snapshot.openapi.get().is_none());
    assert!(snapshot.openapi_outline.get().unwrap().len() < 10_000 * 150);
    assert_eq!(snapshot.endpoints.iter().filter(|endpoint| endpoint.openapi.initialized()).count(), 1);
}
