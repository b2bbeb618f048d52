use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use parking_lot::Mutex;

use super::*;
use crate::auth::jwt::Fetch;
use crate::auth::jwt::jwks::{MAX_AGE, MIN_INTERVAL};

/// Until it publishes, it never answers.
#[derive(Default)]
struct Issuer {
    reply: Mutex<Option<Result<String, String>>>,
    fetches: AtomicUsize,
}

impl Issuer {
    fn publish(&self, keys: &[Value]) {
        *self.reply.lock() = Some(Ok(json!({ "keys": keys }).to_string()));
    }
}

fn issuer_and_verifier() -> (Arc<Issuer>, Verifier) {
    let issuer = Arc::new(Issuer::default());
    let server = issuer.clone();
    let fetch: Fetch = Arc::new(move |_| {
        server.fetches.fetch_add(1, Relaxed);
        let Some(reply) = server.reply.lock().clone() else { return std::future::pending().boxed() };
        tokio::time::sleep(Duration::from_millis(100)).map(|()| reply.map(Into::into).map_err(Into::into)).boxed()
    });
    let jwks_url = Some("https://id.example.com/jwks.json".into());
    let settings = Jwt { jwks_url, audience: vec!["none".into()], ..Jwt::default() };
    (issuer, Verifier::new(&settings, fetch).unwrap())
}

fn signer(id: &str) -> Signer {
    Signer::generate(Algorithm::ES256, id)
}

#[tokio::test(start_paused = true)]
async fn a_new_key_is_fetched_and_a_withdrawn_one_dropped() {
    let ((issuer, verifier), old, new) = (issuer_and_verifier(), signer("old"), signer("new"));
    issuer.publish(&[old.jwk()]);
    assert!(verifier.verify(&old.token(), NOW).await.is_ok());

    issuer.publish(&[old.jwk(), new.jwk()]);
    let mut now = NOW + MIN_INTERVAL;
    assert!(verifier.verify(&new.token(), now).await.is_ok());
    let generation = verifier.generation();

    issuer.publish(&[new.jwk(), old.jwk()]);
    now += MAX_AGE;
    verifier.refresh_if_stale(now).await;
    issuer.publish(&[new.jwk()]);
    verifier.refresh_if_stale(now + MAX_AGE - 1).await;
    assert_eq!((verifier.generation(), issuer.fetches.load(Relaxed)), (generation, 3));

    verifier.refresh_if_stale(now + MAX_AGE).await;
    assert_ne!(verifier.generation(), generation);
    assert!(is_invalid(&verifier, &old.token(), now + MAX_AGE).await);
}

#[tokio::test(start_paused = true)]
async fn keys_are_still_fetched_after_the_clock_steps_back() {
    let (issuer, verifier) = issuer_and_verifier();
    let old = signer("old");
    issuer.publish(&[old.jwk()]);
    verifier.refresh_if_stale(NOW + 700 * crate::clock::DAY).await;

    issuer.publish(&[signer("new").jwk()]);
    verifier.refresh_if_stale(NOW).await;
    assert!(is_invalid(&verifier, &old.token(), NOW).await);
}

#[tokio::test(start_paused = true)]
async fn callers_share_one_fetch_even_if_the_first_hangs_up() {
    let ((issuer, verifier), signer) = (issuer_and_verifier(), signer("a"));
    issuer.publish(&[signer.jwk()]);
    let token = signer.token();
    assert!(verifier.verify(&token, NOW).now_or_never().is_none());
    assert!(join_all((0..20).map(|_| verifier.verify(&token, NOW))).await.iter().all(Result::is_ok));
    assert_eq!(issuer.fetches.load(Relaxed), 1);
}

#[tokio::test(start_paused = true)]
async fn unknown_key_ids_do_not_flood_the_issuer() {
    for reply in [Ok(r#"{"keys":[]}"#.to_owned()), Err("refused".to_owned())] {
        let (issuer, verifier) = issuer_and_verifier();
        *issuer.reply.lock() = Some(reply);
        for call in 0..200 {
            let now = NOW + call * MIN_INTERVAL / 100;
            assert!(verifier.verify(&signer(&call.to_string()).token(), now).await.is_err());
        }
        assert_eq!(issuer.fetches.load(Relaxed), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_good_keys_outlast_an_outage() {
    let ((issuer, verifier), known, new) = (issuer_and_verifier(), signer("known"), signer("new"));
    assert_eq!(verifier.verify(&known.token(), NOW).await, Err(TokenError::KeysUnavailable));
    issuer.publish(&[known.jwk()]);
    let mut now = NOW + MIN_INTERVAL;
    verifier.refresh_if_stale(now).await;

    for reply in [None, Some(Err("refused".into())), Some(Ok("<html>".into())), Some(Ok("{}".into()))] {
        *issuer.reply.lock() = reply;
        now += MAX_AGE;
        verifier.refresh_if_stale(now).await;
        assert!(verifier.verify(&known.token(), now).await.is_ok());
        assert_eq!(verifier.verify(&new.token(), now).await, Err(TokenError::KeysUnavailable));
        assert!(is_invalid(&verifier, &signer("known").token(), now).await);
    }
}

#[tokio::test(start_paused = true)]
async fn keys_that_are_not_for_signatures_are_skipped() {
    let (issuer, verifier) = issuer_and_verifier();
    let restrictions = [json!({ "use": "enc" }), json!({ "key_ops": ["encrypt"] }), json!({ "alg": "ECDH-ES" })];
    let (good, restricted) = (signer("good"), signer("restricted"));
    let shared = Jwk::from_encoding_key(&EncodingKey::from_secret(SECRET.as_bytes()).unwrap(), Algorithm::HS256);
    let mut keys = vec![json!({ "kty": "future" }), json!(7), json!(shared.unwrap()), good.jwk()];
    keys.extend(restrictions.map(|restriction| merged(restricted.jwk(), restriction)));
    issuer.publish(&keys);

    assert!(verifier.verify(&good.token(), NOW).await.is_ok());
    assert!(is_invalid(&verifier, &restricted.token(), NOW).await);
    assert!(is_invalid(&verifier, &hmac_token(SECRET, json!({})), NOW).await);
}

#[tokio::test(start_paused = true)]
async fn a_key_keeps_to_its_algorithm_and_needs_no_id() {
    let ((issuer, verifier), mut rsa) = (issuer_and_verifier(), Signer::generate(Algorithm::RS256, "rsa"));
    issuer.publish(&[signer("other").jwk(), rsa.jwk()]);
    rsa.header.kid = None;
    assert!(verifier.verify(&rsa.token(), NOW).await.is_ok());
    rsa.header.alg = Algorithm::PS256;
    assert!(is_invalid(&verifier, &rsa.token(), NOW).await);
}

#[test]
fn verifying_can_move_between_threads() {
    fn assert_send(_: impl Send) {}
    let (_, verifier) = issuer_and_verifier();
    assert_send(verifier.verify("", NOW));
    assert_send(verifier.refresh_if_stale(NOW));
}
