//! Callers with bearer tokens, from the socket to the upstream.

use futures_util::future::join_all;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use querygate::clock::{HOUR, MINUTE, SECOND};
use serde_json::{Value, json};

use crate::support::{Act, Gateway, START, Setup, Upstream, eventually};

const SECRET: &str = "a sample secret of thirty-two bytes or more";

struct Issuer {
    header: Header,
    key: EncodingKey,
}

impl Issuer {
    fn with_secret(secret: &str) -> Self {
        Self { header: Header::default(), key: EncodingKey::from_secret(secret.as_bytes()).unwrap() }
    }

    /// With its public key as PEM.
    fn with_key_pair(id: &str) -> (Self, String) {
        let (pair, header) =
            (rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(), Header::new(Algorithm::ES256));
        let key = EncodingKey::from_ec_pem(pair.serialize_pem().as_bytes()).unwrap();
        (Self { header: Header { kid: Some(id.into()), ..header }, key }, pair.public_key_pem())
    }

    /// A null in `changes` removes the claim.
    fn token(&self, changes: Value) -> String {
        let mut claims = json!({ "sub": "ann", "iss": "id", "aud": "album", "exp": (START + HOUR) / SECOND });
        let fields = claims.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        jsonwebtoken::encode(&self.header, &claims, &self.key).unwrap()
    }

    fn key_set(&self) -> Value {
        let mut jwk = Jwk::from_encoding_key(&self.key, self.header.alg).unwrap();
        jwk.common.key_id = self.header.kid.clone();
        json!({ "keys": [jwk] })
    }
}

/// `key` says how tokens are verified.
async fn setup(key: &str) -> (Upstream, Setup) {
    let upstream = Upstream::answering(json!({ "data": { "a": 1 } })).await;
    let headers = "{ X-Who: { from: account, default: nobody }, X-Org: { from: claim.org.id, default: unknown } }";
    let setup = Setup::with_upstream(&upstream.url(), &format!("schema: none, headers: {headers}"));
    let setup = setup.operations("query A($org: ID) { a(org: $org) }").yaml(&format!(
        "
        auth: {{ jwt: {{ {key}, issuer: [id, second], audience: [album, mobile], default_plan: free }} }}
        plans: {{ free: {{}}, pro: {{}} }}
        accounts: {{ ann: {{ plan: free, keys: [hashed(ann-key)] }} }}
        routes:
          GET /a: {{ operation: A }}
          GET /open: {{ operation: A, public: true }}
          GET /pro: {{ operation: A, allow_plans: [pro] }}
          GET /org: {{ operation: A, params: {{ org: {{ from: claim.org.id }} }} }}
          GET /once: {{ operation: A, limits: {{ once: {{ rate: 1/min }} }} }}"
    ));
    (upstream, setup)
}

async fn status(gateway: &Gateway, path: &str, token: &str) -> u16 {
    gateway.call(&format!("GET {path}")).header("Authorization", format!("Bearer {token}")).await.status
}

#[tokio::test]
async fn a_token_gives_the_account_the_plan_and_claims() {
    let ((upstream, setup), issuer) = (setup(&format!("secret: {SECRET}")).await, Issuer::with_secret(SECRET));
    let (gateway, token) = (setup.start().await, issuer.token(json!({ "plan": "pro", "org": { "id": "o7" } })));
    assert_eq!([status(&gateway, "/pro", &token).await, status(&gateway, "/org", &token).await], [200, 200]);
    let sent = upstream.last();
    assert_eq!((sent.header("x-who"), sent.header("x-org")), (Some("jwt:ann"), Some("o7")));
    assert_eq!(sent.variables(), json!({ "org": "o7" }));
    assert_eq!(status(&gateway, "/org?org=o8", &token).await, 400);
    let plain = issuer.token(json!({ "plan": "unheard of" }));
    assert_eq!([status(&gateway, "/pro", &plain).await, status(&gateway, "/org", &plain).await], [403, 401]);

    for token in [&plain, &issuer.token(json!({}))] {
        assert_eq!(status(&gateway, "/a", token).await, 200);
        assert_eq!(upstream.last().header("x-querygate-plan"), Some("free"));
    }

    // Two tokens for one subject share a count, and the account that has the same name does not.
    assert_eq!([status(&gateway, "/once", &token).await, status(&gateway, "/once", &plain).await], [200, 429]);
    let both = |key| gateway.call("GET /once").header("Authorization", format!("Bearer {token}")).key(key);
    assert_eq!([both("wrong").await.status, both("ann-key").await.status], [401, 200]);
    assert_eq!(upstream.last().header("x-who"), Some("ann"));

    gateway.advance(2 * HOUR);
    assert_eq!(status(&gateway, "/a", &token).await, 401, "a token that was remembered still expires");
}

#[tokio::test]
async fn lists_of_plans_issuers_and_audiences_match_on_any_entry() {
    let (upstream, setup) = setup(&format!("secret: {SECRET}")).await;
    let gateway = setup.start().await;
    for (claims, plan) in [
        (json!({ "plan": ["pro"] }), "pro"),
        (json!({ "plan": ["admins", null, "anonymous", "pro", "free"] }), "pro"),
        (json!({ "plan": ["admins"] }), "free"),
        (json!({ "plan": [], "iss": "second", "aud": ["other", "mobile"] }), "free"),
    ] {
        let token = Issuer::with_secret(SECRET).token(claims);
        assert_eq!(status(&gateway, "/a", &token).await, 200);
        assert_eq!(upstream.last().header("x-querygate-plan"), Some(plan));
    }
}

#[tokio::test]
async fn bad_tokens_are_refused_or_on_a_public_route_anonymous() {
    let ((upstream, setup), (issuer, public_key)) = (setup("public_key: id.pem").await, Issuer::with_key_pair("one"));
    let (gateway, good) = (setup.file("config/id.pem", &public_key).start().await, issuer.token(json!({})));
    assert_eq!(status(&gateway, "/a", &good).await, 200);
    const ALGORITHM_NONE: &str = "eyJhbGciOiJub25lIn0";
    for (what, token) in [
        ("expired", issuer.token(json!({ "exp": (START - HOUR) / SECOND }))),
        ("unsigned", format!("{ALGORITHM_NONE}.{}.", good.split('.').nth(1).unwrap())),
        ("the public key as a secret", Issuer::with_secret(&public_key).token(json!({}))),
        ("another key", Issuer::with_key_pair("one").0.token(json!({}))),
        ("no issuer", issuer.token(json!({ "iss": null }))),
        ("another issuer", issuer.token(json!({ "iss": "other" }))),
        ("no audience", issuer.token(json!({ "aud": null }))),
        ("another audience", issuer.token(json!({ "aud": ["other"] }))),
    ] {
        assert_eq!(
            [status(&gateway, "/a", &token).await, status(&gateway, "/open", &token).await],
            [401, 200],
            "{what}"
        );
        let sent = upstream.last();
        assert_eq!(
            (sent.header("x-who"), sent.header("authorization")),
            (Some("nobody"), Some(&*format!("Bearer {token}")))
        );
    }
}

#[tokio::test]
async fn published_keys_rotate_and_unknown_ids_cause_no_flood() {
    let ((old, _), (mut new, _)) = (Issuer::with_key_pair("old"), Issuer::with_key_pair("new"));
    let publisher = Upstream::answering(old.key_set()).await;
    let (_upstream, setup) = setup(&format!("jwks_url: '{}'", publisher.url())).await;
    let (gateway, old_token, new_token) = (setup.start().await, old.token(json!({})), new.token(json!({})));
    assert_eq!(status(&gateway, "/a", &old_token).await, 200);

    let rotated = Act::json(new.key_set());
    let unknown = (0..100).map(|id| {
        new.header.kid = Some(id.to_string());
        new.token(json!({}))
    });
    gateway.advance(MINUTE / 2);
    let statuses = join_all(Vec::from_iter(unknown).iter().map(|token| status(&gateway, "/a", token))).await;
    assert_eq!((statuses, publisher.calls()), (vec![401; 100], 2));

    publisher.will(rotated);
    gateway.advance(2 * MINUTE);
    eventually("the withdrawn key stops working", async || status(&gateway, "/a", &old_token).await == 401).await;
    assert_eq!(status(&gateway, "/a", &new_token).await, 200);
}

#[tokio::test]
async fn a_token_is_good_again_once_a_clock_that_ran_ahead_is_corrected() {
    let (_upstream, setup) = setup(&format!("secret: {SECRET}")).await;
    let gateway = setup.start().await;
    let token = Issuer::with_secret(SECRET).token(json!({}));
    for (error, expected) in [(0, 200), (1000 * HOUR as i64, 401), (0, 200)] {
        gateway.setup.clock.set_system_error(error);
        gateway.node.storage.follow_clock(&gateway.node.gateway).await;
        assert_eq!(status(&gateway, "/a", &token).await, expected);
    }
}
