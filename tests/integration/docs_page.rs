//! `/docs`, and turning it off.

use std::net::SocketAddr;

use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};

use crate::support::browser::Browser;
use crate::support::{Call, Gateway, Setup, Upstream, eventually};

const YAML: &str = r#"
    plans:
      "a|<b>*c*": { limits: { requests: { rate: 100/min } } }
    accounts:
      ann: { plan: "a|<b>*c*", keys: [hashed(anns-key)] }
    routes:
      GET /docs/{id}: { operation: Doc, select: doc }"#;

async fn start(upstream: &Upstream) -> Gateway {
    Setup::new(upstream).operations("query Doc($id: ID!) { doc(id: $id) { title } }").yaml(YAML).start().await
}

#[tokio::test]
async fn the_page_and_its_files_are_served_until_docs_are_turned_off() {
    let gateway = start(&Upstream::answering("{}").await).await;
    let page = gateway.call("GET /docs").await;
    assert!(page.header("Content-Security-Policy").unwrap().starts_with("default-src 'none'"));
    let files: Vec<_> = page.text.split('"').filter(|part| part.starts_with("?file=")).collect();
    assert_eq!(files.len(), 4);
    for file in files {
        assert_eq!(gateway.call(&format!("GET /docs{file}")).await.status, 200, "{file}");
    }
    assert_eq!(gateway.call("GET /docs?file=index.html").await.status, 404);
    assert_eq!(gateway.call("POST /docs").await.status, 405);

    gateway.reload(&format!("{YAML}\n    docs: false")).await.unwrap();
    for path in ["/docs", "/docs?file=page.js", "/openapi.json"] {
        assert_eq!(gateway.call(&format!("GET {path}")).await.verdict(), "404 ROUTE_NOT_FOUND");
    }
    assert_eq!(gateway.call("GET /healthz").await.status, 200);
}

/// A reverse proxy that serves the gateway under `/prefix`.
fn behind_prefix(gateway: SocketAddr) -> SocketAddr {
    let forward = move |request: HttpRequest| async move {
        let target = request.uri().to_string().replacen("/prefix", "GET ", 1);
        let mut call = Call::new(&Call::client(), gateway, &target);
        if let Some(key) = request.headers().get("X-API-Key") {
            call = call.key(key.to_str().unwrap());
        }
        let reply = call.await;
        let mut response = HttpResponse::build(reply.status.try_into().unwrap());
        reply.headers.iter().for_each(|(name, value)| _ = response.append_header((name.as_str(), value.as_bytes())));
        response.body(reply.text)
    };
    let server = HttpServer::new(move || App::new().route("/prefix/{rest:.*}", web::get().to(forward)));
    let server = server.workers(1).disable_signals().bind("127.0.0.1:0").unwrap();
    let address = server.addrs()[0];
    tokio::spawn(server.run());
    address
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/run"]
async fn a_reader_makes_a_call_and_nothing_leaves_the_origin() {
    let upstream = Upstream::answering(r#"{"data":{"doc":{"title":"Found it"}}}"#).await;
    let (gateway, browser) = (start(&upstream).await, Browser::start().await);
    let (direct, proxied) =
        (format!("http://{}", gateway.address), format!("http://{}/prefix", behind_prefix(gateway.address)));
    for (base, page) in [(direct, "docs"), (proxied, "docs/")] {
        browser.goto(&format!("{base}/{page}")).await;
        browser.click(".auth-wrapper .authorize").await;
        browser.type_into(".auth-container input", "anns-key").await;
        browser.click(".auth-container .authorize").await;
        browser.click(".auth-container .btn-done").await;
        browser.click(".opblock-summary-control").await;
        browser.type_into("[data-param-name=id] input", "7").await;
        browser.click(".execute").await;
        let texts = async |css: &str| {
            browser.eval(&format!("return [...document.querySelectorAll('{css}')].map(one => one.innerText)")).await
        };
        eventually("the reply is shown", async || {
            texts(".live-responses-table").await.to_string().contains("Found it")
        })
        .await;
        assert_eq!(
            texts(".opblock-description td").await,
            serde_json::json!(["a|<b>*c*", "requests", "100 calls in any minute, per account"])
        );

        let requested = browser.requested_urls().await;
        assert!(requested.contains(&format!("{base}/docs/7")), "{requested:?}");
        assert!(requested.iter().all(|url| url.starts_with(&format!("{base}/"))), "{requested:?}");
        assert_eq!(browser.errors().await, [""; 0]);
    }
}
