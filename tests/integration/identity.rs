//! One identity from the caller to the upstream: entries for tokens' accounts, attributes, and signed headers.

mod accounts;

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use querygate::clock::{HOUR, MINUTE, SECOND};
use serde_json::{Value, json};

use crate::admin::TOKEN;
use crate::support::postgres::on_both_engines;
use crate::support::process::run;
use crate::support::{Act, Call, Gateway, Received, START, Setup, Upstream, free_port};

const ISSUER_SECRET: &str = "a sample secret of thirty-two bytes or more";
const SHOP_SECRET: &str = "the shop's own";
const DATA: &str = r#"{"data":{"a":1}}"#;

fn with_token(gateway: &Gateway, path: &str, mut claims: Value) -> Call {
    claims["exp"] = ((START + HOUR) / SECOND).into();
    let key = EncodingKey::from_secret(ISSUER_SECRET.as_bytes()).unwrap();
    let token = jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap();
    gateway.call(&format!("GET {path}")).header("Authorization", format!("Bearer {token}"))
}

/// `settings` are more keys under `auth.jwt`.
fn managed(upstream: &Upstream, database: &str, settings: &str) -> Setup {
    let setup =
        Setup::new(upstream).variable("ADMIN_PORT", free_port()).operations("query A($org: ID) { a(org: $org) }");
    setup.yaml(&format!(
        r#"
        database: "{database}"
        admin: {{ listen: "127.0.0.1:${{ADMIN_PORT}}", token: {TOKEN} }}
        auth: {{ jwt: {{ secret: {ISSUER_SECRET}, {settings} }} }}
        plans: {{ free: {{ limits: {{ monthly: 3/month }} }}, pro: {{ limits: {{ monthly: 100/month }} }} }}
        accounts:
          filed: {{ plan: pro, keys: hashed(filed), attributes: {{ tenant: "7" }} }}
          "jwt:filed": {{ plan: pro, overrides: {{ monthly: 9/month }} }}
        routes:
          GET /a: {{ operation: A }}
          GET /open: {{ operation: A, public: true }}
          GET /mine: {{ operation: A, public: true, params: {{ org: {{ from: account.tenant }} }} }}"#
    ))
}

on_both_engines! {
    accounts::a_tokens_account_can_be_moved_and_suspended,
    accounts::a_linked_account_is_one_for_its_keys_and_its_tokens,
}

#[tokio::test]
async fn with_a_default_plan_a_linked_token_needs_no_account() {
    let upstream = Upstream::answering(DATA).await;
    let gateway = managed(&upstream, "sqlite://q.db", "accounts: linked, default_plan: free").start().await;
    assert_eq!(with_token(&gateway, "/a", json!({ "sub": "new" })).await.status, 200);
    let sent = upstream.last();
    assert_eq!((sent.header("x-querygate-account"), sent.header("x-querygate-plan")), (Some("new"), Some("free")));
}

#[tokio::test]
async fn a_token_waits_for_the_database_unless_its_account_is_in_the_file() {
    let upstream = Upstream::answering(DATA).await;
    let gateway = managed(&upstream, "postgres://127.0.0.1:1/none", "default_plan: free").start().await;
    assert_eq!(with_token(&gateway, "/a", json!({ "sub": "ann" })).await.verdict(), "503 AUTH_UNAVAILABLE");
    assert_eq!(with_token(&gateway, "/a", json!({ "sub": "filed" })).await.status, 200);
}

#[tokio::test]
async fn a_parameter_takes_an_attribute_of_the_account() {
    let upstream = Upstream::answering(DATA).await;
    let gateway = managed(&upstream, "sqlite://q.db", "default_plan: free").start().await;
    assert_eq!(gateway.call("GET /mine").key("filed").await.status, 200);
    assert_eq!(upstream.last().variables(), json!({ "org": "7" }));
    assert_eq!(gateway.call("GET /mine").await.status, 401);
    assert_eq!(with_token(&gateway, "/mine", json!({ "sub": "ann" })).await.verdict(), "403 FORBIDDEN");
    assert!(gateway.access_log().contains("the account has no attribute `tenant`"));
}

/// An upstream with these `headers`, which may name `${SHOP_SECRET}`.
fn signing(url: &str, schema: &str, headers: &str) -> Setup {
    let setup = Setup::with_upstream(url, &format!("schema: {schema}, headers: {{ {headers} }}"));
    setup.variable("SHOP_SECRET", SHOP_SECRET).operations("query A { a }").yaml(
        r#"
        accounts:
          acme: { keys: hashed(acme), attributes: { tenant: '4"2' } }
          bare: { keys: hashed(bare) }
        routes:
          GET /a: { operation: A, public: true }
          GET /cached: { operation: A, cache: { ttl: 1h } }"#,
    )
}

/// The header and the claims of a token, once its signature has been verified.
fn opened(token: &str, key: &DecodingKey, algorithm: Algorithm) -> (Header, Value) {
    let mut validation = Validation::new(algorithm);
    validation.validate_aud = false;
    // The gateway's clock is the test's, so the times are asserted apart.
    validation.validate_exp = false;
    let opened = jsonwebtoken::decode(token, key, &validation).unwrap();
    (opened.header, opened.claims)
}

fn shop_claims(received: &Received) -> Value {
    let token = received.header("authorization").unwrap().strip_prefix("Bearer ").unwrap();
    opened(token, &DecodingKey::from_secret(SHOP_SECRET.as_bytes()).unwrap(), Algorithm::HS256).1
}

const SHOP_HEADER: &str = r#"Authorization: { jwt: { secret: "${SHOP_SECRET}", claims: { role: partner,
    tenant: { from: account.tenant }, nested: { ids: [1, { from: account }], shop: { from: header.X-Shop, default: 0 } } } } }"#;

#[tokio::test]
async fn the_upstream_gets_a_token_that_says_who_is_calling() {
    let upstream = Upstream::answering(DATA).await;
    let gateway = signing(&upstream.url(), "none", &SHOP_HEADER.replace('\n', "")).start().await;
    let call = |path: &str| gateway.call(&format!("GET {path}")).key("acme").header("Authorization", "Bearer own");
    call("/a").await;
    let now = START / SECOND;
    let nested = json!({ "ids": [1, "acme"], "shop": 0 });
    assert_eq!(
        shop_claims(&upstream.last()),
        json!({ "iat": now - 30, "exp": now + 300, "role": "partner", "tenant": "4\"2", "nested": nested })
    );
    assert_eq!(upstream.last().headers.iter().filter(|(name, _)| name == "authorization").count(), 1);
    assert_eq!([gateway.call("GET /a").await.status, gateway.call("GET /a").key("bare").await.status], [401, 403]);

    assert_eq!(call("/cached").await.header("X-Cache"), Some("miss"));
    gateway.advance(2 * MINUTE);
    call("/a").await;
    assert_eq!(shop_claims(&upstream.last())["exp"], now + 300, "the token is not signed again for each call");
    gateway.advance(MINUTE);
    call("/a").await;
    assert_eq!(shop_claims(&upstream.last())["exp"], now + 480, "it is renewed while it still has time left");
    assert_eq!(call("/cached").await.header("X-Cache"), Some("hit"), "a new signature is the same caller");
    assert_eq!(call("/cached").header("X-Shop", "1").await.header("X-Cache"), Some("miss"), "other claims are not");

    let token = upstream.last().header("authorization").unwrap().to_owned();
    let error = json!({ "message": format!("bad {token}, sorry"), "extensions": { "code": "FORBIDDEN" } });
    upstream.will(Act::json(json!({ "errors": [error] })));
    assert_eq!(call("/a").await.json()["detail"], "bad Bearer [hidden], sorry");

    let document = gateway.call("GET /openapi.json").await.json();
    let operation = &document["paths"]["/a"]["get"];
    assert_eq!(
        (&operation["security"], &operation["parameters"][0]["name"]),
        (&json!([{ "apiKey": [] }]), &json!("X-Shop"))
    );
}

#[tokio::test]
async fn an_anonymous_caller_can_be_sent_with_no_token() {
    let upstream = Upstream::answering(DATA).await;
    let header = SHOP_HEADER.replace('\n', "").replace("claims:", "skip_anonymous: true, claims:");
    let gateway = signing(&upstream.url(), "none", &header).start().await;
    assert_eq!(gateway.call("GET /a").header("Authorization", "Bearer own").await.status, 200);
    assert_eq!(upstream.last().header("authorization"), None);
    assert_eq!(gateway.call("GET /a").key("bare").await.status, 403);
}

#[tokio::test]
async fn introspection_has_the_claims_that_need_no_caller() {
    let upstream = Upstream::answering(DATA).await;
    let _gateway = signing(&upstream.url(), "introspect", &SHOP_HEADER.replace('\n', "")).start().await;
    upstream.wait_for_calls(1).await;
    let claims = shop_claims(&upstream.received()[0]);
    assert_eq!(
        (&claims["role"], claims.get("tenant"), &claims["nested"]),
        (&json!("partner"), None, &json!({ "ids": [1], "shop": 0 }))
    );
}

#[tokio::test]
async fn each_kind_of_private_key_signs() {
    type Parse = fn(&[u8]) -> jsonwebtoken::errors::Result<DecodingKey>;
    let kinds: [(_, _, _, Parse); 5] = [
        (&rcgen::PKCS_RSA_SHA256, "", Algorithm::RS256, DecodingKey::from_rsa_pem),
        (&rcgen::PKCS_RSA_SHA256, "algorithm: ps384", Algorithm::PS384, DecodingKey::from_rsa_pem),
        (&rcgen::PKCS_ECDSA_P256_SHA256, "", Algorithm::ES256, DecodingKey::from_ec_pem),
        (&rcgen::PKCS_ECDSA_P384_SHA384, "", Algorithm::ES384, DecodingKey::from_ec_pem),
        (&rcgen::PKCS_ED25519, "", Algorithm::EdDSA, DecodingKey::from_ed_pem),
    ];
    let upstream = Upstream::answering(DATA).await;
    for (kind, settings, algorithm, parse) in kinds {
        let pair = rcgen::KeyPair::generate_for(kind).unwrap();
        let header = format!("X-Token: {{ jwt: {{ private_key: key.pem, key_id: one, lifetime: 1h, {settings} }} }}");
        let setup = signing(&upstream.url(), "none", &header).file("config/key.pem", pair.serialize_pem());
        assert_eq!(setup.start().await.call("GET /a").await.status, 200);
        let public_key = parse(pair.public_key_pem().as_bytes()).unwrap();
        let (header, claims) = opened(upstream.last().header("x-token").unwrap(), &public_key, algorithm);
        assert_eq!((header.kid.as_deref(), &claims["exp"]), (Some("one"), &json!((START + HOUR) / SECOND)));
    }
}

#[tokio::test]
async fn check_refuses_a_token_that_cannot_be_signed() {
    let public_key = rcgen::KeyPair::generate().unwrap().public_key_pem();
    for (settings, expected) in [
        ("jwt: { claims: { a: 1 } }", "give exactly one of `secret` and `private_key`"),
        ("jwt: { secret: '' }", "must be a secret that is not empty"),
        ("jwt: { private_key: public.pem }", "must be a private key"),
        ("jwt: { secret: hunter2, algorithm: RS256 }", "not an algorithm that this key can sign with"),
        ("jwt: { secret: hunter2, algorithm: none }", "not an algorithm that this key can sign with"),
        ("jwt: { secret: hunter2, lifetime: 1s }", "must be at least 30s"),
        ("jwt: { secret: hunter2, claims: { exp: 1 } }", "the gateway sets a token's times"),
        ("jwt: { secret: hunter2, claims: [a] }", "expected a map of claims"),
        ("jwt: { secret: hunter2, claims: { a: { from: acount } } }", "did you mean `account`?"),
        ("jwt: { secret: hunter2, claims: { a: { from: account, defualt: 1 } } }", "not with `defualt`"),
        ("jwt: { secret: hunter2, claims: { a: { from: } } }", "`from` takes a source"),
        ("jwt: { secret: hunter2, claims: { a: { from: claim.a } } }", "claims need `auth.jwt`"),
        ("jwt: { secret: hunter2 }, default: a", "`jwt` goes with no other key"),
    ] {
        let setup = signing("http://127.0.0.1:1/", "none", &format!("Authorization: {{ {settings} }}"));
        let output = run(&setup.file("config/public.pem", &public_key), &["check"]).await;
        assert!(!output.ok && output.stderr.contains(expected), "{settings}\n{}", output.stderr);
        assert_eq!((output.stderr.lines().count(), output.stderr.contains("hunter2")), (1, false), "{}", output.stderr);
    }
    let setup = signing("http://127.0.0.1:1/", "none", &SHOP_HEADER.replace('\n', ""));
    let shared = setup.yaml("routes: { GET /a: { operation: A, public: true, cache: { ttl: 1s, shared: true } } }");
    assert!(run(&shared, &["check"]).await.stderr.contains("the upstream cannot bind a header"));
}
