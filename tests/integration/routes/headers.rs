use super::one_route;
use crate::support::{Act, Setup, Upstream};

const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

#[tokio::test]
async fn the_upstream_gets_what_it_should_and_nothing_that_a_caller_forged() {
    let upstream = Upstream::answering(r#"{"data":{"a":1}}"#).await;
    let settings = "schema: none, forward_headers: [Authorization, Cookie, X-API-Key, X-Role], \
                    headers: { Cookie: ours, X-Role: { from: plan, default: guest } }";
    let yaml = "plans: { pro: }\naccounts: { Øst: { plan: pro, keys: hashed(k) } }\nroutes: { GET /a: { operation: O, public: true } }";
    let gateway = Setup::with_upstream(&upstream.url(), settings).operations("query O { a }").yaml(yaml).start().await;
    let forged =
        ["X-Forwarded-For", "X-Querygate-Account", "X-Querygate-Plan", "X-Role", "Cookie", "X-Other", "traceparent"];
    let forging = || forged.iter().fold(gateway.call("GET /a"), |call, name| call.header(name, "forged"));

    let reply = forging().key("k").header("Authorization", "Bearer theirs").header("X-Request-Id", "abc-1").await;
    let seen = upstream.last();
    assert!(seen.headers.iter().all(|(name, value)| value != "forged" && name != "x-api-key"), "{seen:?}");
    let names = [
        "authorization",
        "cookie",
        "x-role",
        "x-forwarded-for",
        "x-querygate-account",
        "x-querygate-plan",
        "x-request-id",
    ];
    assert_eq!(
        names.map(|name| seen.header(name).unwrap()),
        ["Bearer theirs", "ours", "pro", "127.0.0.1", "Øst", "pro", "abc-1"]
    );
    assert_eq!(
        (reply.header("x-request-id"), seen.header("host")),
        (Some("abc-1"), Some(&*upstream.address.to_string()))
    );

    let reply = forging().header("X-Request-Id", "a \"b\"").await;
    let (seen, id) = (upstream.last(), reply.header("x-request-id").unwrap());
    assert_eq!((seen.header("x-role"), seen.header("x-querygate-account"), id.len()), (Some("guest"), None, 32));
    assert_eq!(seen.header("traceparent"), None);
    gateway.call("GET /a").header("traceparent", TRACE).header("tracestate", "a=1").await;
    let seen = upstream.last();
    assert_eq!((seen.header("traceparent"), seen.header("tracestate")), (Some(TRACE), Some("a=1")));
}

#[tokio::test]
async fn routes_need_a_credential_unless_they_are_public() {
    let upstream = Upstream::answering(r#"{"data":{"a":1}}"#).await;
    let yaml = "
        plans: { free: {}, pro: {} }
        accounts:
          small: { plan: free, keys: [hashed(one)] }
          large: { plan: pro, keys: ['sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08'] }
        routes:
          GET /closed: { operation: O }
          GET /open: { operation: O, public: true }
          GET /pro: { operation: O, allow_plans: pro }";
    let gateway = Setup::new(&upstream).operations("query O { a }").yaml(yaml).start().await;
    for (key, statuses) in [("", [401, 200, 401]), ("wrong", [401; 3]), ("one", [200, 200, 403]), ("test", [200; 3])] {
        for (path, status) in ["closed", "open", "pro"].into_iter().zip(statuses) {
            assert_eq!(gateway.call(&format!("GET /{path}")).key(key).await.status, status, "{key} at {path}");
        }
    }
}

#[tokio::test]
async fn every_cookie_comes_back_on_errors_too() {
    let (upstream, gateway) = one_route("query O { a }", "GET /a", "").await;
    for (status, body) in [(200, r#"{"data":{"a":1}}"#), (200, r#"{"errors":[{"message":"x"}]}"#), (500, "<html>")] {
        upstream.will(Act::Reply(
            status,
            "Set-Cookie: a=1; Path=/\r\nSet-Cookie: b=2\r\nX-Powered-By: x\r\n".into(),
            body.into(),
        ));
        let reply = gateway.call("GET /a").await;
        assert_eq!(Vec::from_iter(reply.headers.get_all("set-cookie")), ["a=1; Path=/", "b=2"]);
        assert_eq!(reply.header("x-powered-by"), None);
    }
}

const APP: &str = "https://app.example.com";

#[tokio::test]
async fn a_page_can_read_its_429_and_preflights_are_free() {
    let upstream = Upstream::answering(r#"{"data":{"a":1}}"#).await;
    let yaml = "cors: { origins: ['https://App.example.com:443/'], credentials: true }\nlimits: { all: { rate: 1/min, per: ip } }\n\
                routes: { PUT /a: { operation: O, public: true } }";
    let gateway = Setup::new(&upstream).operations("query O { a }").yaml(yaml).start().await;
    for _ in 0..3 {
        let preflight = gateway
            .call("OPTIONS /a")
            .header("Origin", APP)
            .header("Access-Control-Request-Headers", "x-api-key")
            .await;
        let allowed = ["origin", "methods", "headers", "credentials"]
            .map(|what| preflight.header(&format!("access-control-allow-{what}")));
        assert_eq!((preflight.status, allowed), (204, [APP, "PUT", "x-api-key", "true"].map(Some)));
    }
    let elsewhere = gateway.call("PUT /a").header("Origin", "https://app.example.com.evil.example").await;
    assert_eq!(
        (elsewhere.status, elsewhere.header("access-control-allow-origin"), elsewhere.header("vary")),
        (200, None, Some("Origin"))
    );
    let refused = gateway.call("PUT /a").header("Origin", APP).await;
    assert_eq!((refused.status, refused.header("access-control-allow-origin")), (429, Some(APP)));
    assert!(refused.header("access-control-expose-headers").unwrap().contains("Retry-After"));
}

#[tokio::test]
async fn a_mutation_with_cookies_from_another_site_is_refused() {
    let upstream = Upstream::answering(r#"{"data":{"a":1}}"#).await;
    let yaml = format!(
        "cors: {{ origins: ['*', '{APP}'] }}\nroutes: {{ POST /m: {{ operation: M, public: true }}, POST /q: {{ operation: Q, public: true }} }}"
    );
    let gateway = Setup::new(&upstream).operations("mutation M { a } query Q { a }").yaml(&yaml).start().await;
    let (evil, own) = ("https://evil.example", format!("http://{}", gateway.address));
    for (path, cookie, site, origin, status) in [
        ("m", "s=1", "cross-site", evil, 403),
        ("m", "s=1", "same-site", evil, 403),
        ("m", "s=1", "", evil, 403),
        ("m", "s=1", "", "null", 403),
        ("m", "s=1", "cross-site", APP, 200),
        ("m", "s=1", "same-origin", "https://public.example", 200),
        ("m", "s=1", "", &own, 200),
        ("m", "s=1", "", "", 200),
        ("m", "", "cross-site", evil, 200),
        ("q", "s=1", "cross-site", evil, 200),
    ] {
        let call = gateway
            .call(&format!("POST /{path}"))
            .header("Cookie", cookie)
            .header("Sec-Fetch-Site", site)
            .header("Origin", origin);
        assert_eq!(call.await.status, status, "{path} {cookie} {site} {origin}");
    }
}

#[tokio::test]
async fn reply_headers_are_filled_from_good_replies_and_escaped() {
    let settings = "select: order, status: 201, reply_headers: { Location: '/orders/{id}', X-Tag: '{tags.0}' }";
    let (upstream, gateway) = one_route("mutation O { order { id tags } }", "POST /a", settings).await;
    for (reply, location, tag) in [
        (
            r#"{"data":{"order":{"id":12345678901234567890,"tags":[true]}}}"#,
            Some("/orders/12345678901234567890"),
            Some("true"),
        ),
        (r#"{"data":{"order":{"id":"a/b?\r\nX: é","tags":[]}}}"#, Some("/orders/a%2Fb%3F%0D%0AX%3A%20%C3%A9"), None),
        (r#"{"data":{"order":{"id":"..","tags":null}}}"#, None, None),
        (r#"{"data":{"order":{"id":1}},"errors":[{"message":"x"}]}"#, None, None),
    ] {
        upstream.will(Act::json(reply));
        let reply = gateway.call("POST /a").await;
        assert_eq!((reply.header("location"), reply.header("x-tag")), (location, tag));
    }
}

#[tokio::test]
async fn a_reply_header_that_could_not_work_or_would_leak_does_not_load() {
    let upstream = Upstream::answering("").await;
    for (settings, message) in [
        ("reply_headers: { Cache-Control: 'max-age=60' }", "shared cache"),
        ("public: true, cache: { ttl: 1s }, reply_headers: { Surrogate-Control: 'max-age=60' }", "shared cache"),
        (
            "cache: { ttl: 1s, shared: true }, reply_headers: { Expires: 'Tue, 01 Jan 2030 00:00:00 GMT' }",
            "shared cache",
        ),
        ("reply_headers: { Surrogate-Control: private }", "shared cache"),
        ("reply_headers: { Cloudflare-CDN-Cache-Control: max-age=60 }", "shared cache"),
        ("reply_headers: { Content-Length: '1' }", "set by the gateway"),
        ("reply_headers: { Location: '/{order.di}' }", "`di`"),
        ("reply_headers: { Location: '/{order}' }", "is an object"),
        ("reply_headers: { Location: '/{order' }", "no partner"),
    ] {
        let setup = Setup::new(&upstream).operations("query O { order { id } }");
        let problem =
            setup.yaml(&format!("routes: {{ GET /a: {{ operation: O, {settings} }} }}")).try_start().await.err();
        assert!(problem.as_ref().is_some_and(|problem| problem.contains(message)), "{settings}: {problem:?}");
    }
}

#[tokio::test]
async fn returned_headers_come_back_and_keep_a_reply_out_of_shared_caches() {
    let upstream = Upstream::answering("").await;
    upstream.will(Act::Reply(200, "Shop-Session: s1\r\nOther: x\r\n".into(), r#"{"data":{"a":1}}"#.into()));
    let setup = Setup::with_upstream(&upstream.url(), "schema: none, return_headers: [Shop-Session]");
    let route =
        "operation: O, public: true, cache: { ttl: 1hour, shared: true }, reply_headers: { Cache-Control: max-age=9 }";
    let gateway = setup.operations("query O { a }").yaml(&format!("routes: {{ GET /a: {{ {route} }} }}")).start().await;
    for _ in 0..2 {
        let reply = gateway.call("GET /a").await;
        let headers = ["shop-session", "other", "cache-control"].map(|name| reply.header(name));
        assert_eq!(headers, [Some("s1"), None, Some("private, no-cache")]);
    }
    assert_eq!(upstream.calls(), 2);
}

#[tokio::test]
async fn every_good_get_has_an_etag_that_follows_its_body() {
    let (upstream, gateway) = one_route("query O { a }", "GET /a", "").await;
    let tag = gateway.call("GET /a").await.header("etag").unwrap().to_owned();
    let same = gateway.call("GET /a").header("If-None-Match", &tag).await;
    assert_eq!(
        (same.status, same.header("etag"), same.header("cache-control")),
        (304, Some(&*tag), Some("private, no-cache"))
    );
    upstream.will(Act::json(r#"{"data":{"a":2}}"#));
    assert_eq!(gateway.call("GET /a").header("If-None-Match", &tag).await.text, r#"{"a":2}"#);
}

#[tokio::test]
async fn a_mutation_with_an_if_match_that_nobody_checks_is_refused() {
    for (settings, tag, status) in
        [("", "\"v1\"", 412), ("", "*", 200), ("params: { version: { from: header.If-Match } }", "\"v1\"", 200)]
    {
        let (upstream, gateway) = one_route("mutation O($version: String) { a }", "PUT /a", settings).await;
        let reply = gateway.call("PUT /a").header("If-Match", tag).await;
        assert_eq!((reply.status, upstream.calls()), (status, usize::from(status == 200)), "{settings} {tag}");
    }
}
