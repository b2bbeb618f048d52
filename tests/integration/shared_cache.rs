//! A caching proxy in front of the gateway never gives one caller's reply to another.

use crate::support::nginx::Nginx;
use crate::support::{Act, Call, Setup, Upstream};

const YAML: &str = "
accounts: { ann: { keys: hashed(ann) }, bob: { keys: hashed(bob) } }
dynamic: {}
routes:
  GET /me: { operation: Me }
  GET /cached: { operation: Me, cache: { ttl: 1hour } }
  GET /envelope: { operation: Me, response: graphql }
  GET /news: { operation: Me, public: true, cache: { ttl: 1hour, shared: true }, reply_headers: { Cache-Control: 'public, max-age=60' } }
";

#[tokio::test]
#[ignore = "needs nginx"]
async fn nginx_stores_only_what_a_route_says_is_public() {
    let upstream = Upstream::start(|seen| {
        Act::json(format!(r#"{{"data":{{"me":"{}"}}}}"#, seen.header("x-querygate-account").unwrap_or("nobody")))
    })
    .await;
    let setup = Setup::with_upstream(&upstream.url(), "schema: schema.graphql").operations("query Me { me }");
    let gateway = setup.file("config/schema.graphql", "type Query { me: String }").yaml(YAML).start().await;

    let location = format!(
        "location / {{
           proxy_pass http://{}; proxy_cache all; proxy_cache_valid any 1h;
           add_header X-Proxy-Cache $upstream_cache_status always;
         }}",
        gateway.address
    );
    let nginx = Nginx::start("proxy_cache_path cache keys_zone=all:1m;", &location).await;
    let port = nginx.port;

    let client = Call::client();
    let get = |path: &str, key: &str| Call::new(&client, format!("127.0.0.1:{port}"), &format!("GET {path}")).key(key);
    for path in ["/me", "/cached", "/envelope", "/graphql?query=%7Bme%7D"] {
        for key in ["", "ann", "bob", ""] {
            let reply = get(path, key).await;
            assert_eq!(reply.header("x-proxy-cache"), Some("MISS"), "{path}");
            assert!(if key.is_empty() { reply.status == 401 } else { reply.text.contains(key) }, "{path}: {reply:?}");
        }
    }
    // This also proves that the proxy does cache.
    get("/news", "ann").await;
    let news = get("/news", "bob").await;
    assert_eq!((news.header("x-proxy-cache"), news.text.as_str()), (Some("HIT"), r#"{"me":"nobody"}"#));
}
