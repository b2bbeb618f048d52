use super::*;
use crate::auth::Tokens;
use crate::auth::jwt::Claims;
use crate::auth::jwt::claims::LEEWAY;
use crate::clock::DAY;

async fn verify(settings: Value, claims: Value, now: Micros) -> Result<Claims, TokenError> {
    verifier(merged(json!({ "secret": SECRET }), settings)).verify(&hmac_token(SECRET, claims), now).await
}

#[tokio::test]
async fn a_token_works_between_its_times() {
    let at = |now| verify(json!({}), json!({ "nbf": NOW_SECONDS, "exp": NOW_SECONDS as f64 + 60.5 }), now);
    let end = NOW + 60_500_000 + LEEWAY;
    assert!(matches!(at(NOW - LEEWAY - 1).await, Err(TokenError::Invalid(_))));
    assert_eq!(at(NOW - LEEWAY).await.unwrap().expires, end);
    assert!(at(end - 1).await.is_ok());
    assert_eq!(at(end).await, Err(TokenError::Expired));
    assert_eq!(verify(json!({}), json!({ "exp": -1 }), NOW).await, Err(TokenError::Expired));
}

#[tokio::test]
async fn a_missing_or_wrong_claim_is_refused() {
    let settings = json!({ "issuer": ["https://id.example.com/", "second"], "audience": ["album", "mobile"] });
    let check = |changes| {
        verify(settings.clone(), merged(json!({ "iss": "https://id.example.com/", "aud": "album" }), changes), NOW)
    };
    assert!(check(json!({})).await.is_ok());
    assert!(check(json!({ "aud": ["other", "album"] })).await.is_ok());
    assert!(check(json!({ "iss": "second", "aud": "mobile" })).await.is_ok());
    for changes in [
        json!({ "iss": null }),
        json!({ "iss": "https://id.example.org/" }),
        json!({ "aud": null }),
        json!({ "aud": ["albums"] }),
        json!({ "exp": "never" }),
        json!({ "nbf": "now" }),
        json!({ "sub": "" }),
        json!({ "sub": "a\r\nb" }),
        json!({ "sub": "a".repeat(513) }),
        json!({ "sub": 1e30 }),
    ] {
        assert!(matches!(check(changes.clone()).await, Err(TokenError::Invalid(_))), "{changes}");
    }
    for required in ["exp", "sub"] {
        assert!(matches!(verify(json!({}), json!({ required: null }), NOW).await, Err(TokenError::Invalid(_))));
    }
}

#[tokio::test]
async fn an_audience_of_none_accepts_any() {
    assert!(verify(json!({ "audience": ["none"] }), json!({ "aud": "other" }), NOW).await.is_ok());
}

#[tokio::test]
async fn the_account_and_plan_come_from_claims() {
    let plain = verify(json!({ "default_plan": "free" }), json!({ "sub": 42 }), NOW).await.unwrap();
    assert_eq!((plain.account.as_str(), plain.plans.len()), ("42", 0));

    let settings = json!({ "account_claim": "org.id", "plan_claim": "https://example.com/claims.plan" });
    let claims = json!({ "org": { "id": "acme", "a.b": 1 }, "https://example.com/claims": { "plan": "pro" } });
    let nested = verify(settings, claims, NOW).await.unwrap();
    assert_eq!((nested.account.as_str(), nested.plans.concat().as_str()), ("acme", "pro"));
    assert_eq!(nested.claim("org.a.b"), Some(&json!(1)));
    assert_eq!(nested.claim("https://example.com/claims"), Some(&json!({ "plan": "pro" })));
    assert_eq!(nested.claim("org.id.more"), None);
}

#[tokio::test]
async fn a_remembered_token_is_judged_by_the_current_clock() {
    let tokens = Tokens::new(Arc::new(verifier(json!({ "secret": SECRET }))), Vec::new());
    let token = hmac_token(SECRET, json!({ "nbf": NOW_SECONDS }));
    assert_eq!(tokens.verify(&token, NOW + 700 * DAY).await.err(), Some(TokenError::Expired));
    assert!(tokens.verify(&token, NOW).await.is_ok(), "a refusal under a wrong clock is not remembered");
    assert_eq!([NOW - DAY, NOW + DAY, NOW].map(|now| tokens.known(&token, now).is_some()), [false, false, true]);
}
