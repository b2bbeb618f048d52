use serde_json::{Value, json};

use super::*;
use crate::clock::SECOND;
use crate::upstream::HeaderMap;

fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
    pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

fn reply(status: u16, pairs: &[(&str, &str)], body: Value) -> Outcome {
    Ok(Reply { status, headers: headers(pairs), body: body.to_string().into() })
}

/// The waits of a call that always has this outcome.
async fn waits(attempts: u32, max_wait: u64, outcome: impl Fn() -> Outcome) -> (Vec<Duration>, Stop) {
    let max_wait = Duration::from_secs(max_wait);
    let random = fastrand::Rng::with_seed(1);
    let mut backoff = Backoff { attempts, max_wait, is_idempotent: true, random, clock: Clock::manual(0) };
    let mut waits = Vec::new();
    let (_, stop) = backoff.call(async || outcome(), async |_, wait| waits.push(wait)).await;
    (waits, stop)
}

#[test]
fn a_mutation_is_repeated_only_if_nothing_ran() {
    let safe = Ok(());
    let risky = Err(Stop::MayHaveRun);
    let answered = Err(Stop::Answered);
    let cases = [
        (Err(Failure::Unreachable("refused".into())), safe),
        (Err(Failure::Broken("reset".into())), risky),
        (Err(Failure::TimedOut), risky),
        (reply(429, &[], json!({ "code": "RATE_LIMITED", "violated-policies": ["a"] })), safe),
        (reply(429, &[], json!({ "errors": [{ "extensions": { "violated-policies": ["a"] } }] })), safe),
        (reply(429, &[], json!({ "code": "RATE_LIMITED" })), risky),
        (reply(503, &[], json!({ "code": "OVERLOADED" })), safe),
        (reply(503, &[], json!({ "code": "OVERLOADED", "errors": [{}] })), risky),
        (reply(503, &[], json!("from a proxy")), risky),
        (reply(504, &[], json!({ "code": "UPSTREAM_TIMEOUT" })), risky),
        (reply(502, &[], json!({ "code": "UPSTREAM_ERROR", "errors": [{}] })), answered),
        (reply(502, &[], json!({ "code": "UPSTREAM_ERROR" })), answered),
        (reply(502, &[], json!({ "code": "UPSTREAM_REPLY_TOO_LARGE" })), answered),
        (reply(502, &[], json!({ "code": "UPSTREAM_UNREACHABLE" })), safe),
        (reply(408, &[], json!({ "code": "REQUEST_TIMEOUT" })), safe),
        (reply(409, &[], json!({ "code": "IDEMPOTENCY_KEY_IN_USE" })), safe),
        (reply(409, &[], json!({ "code": "CONFLICT", "errors": [{}] })), answered),
        (reply(503, &[("idempotent-replayed", "true")], json!({})), answered),
        (reply(400, &[], json!({})), answered),
        (reply(200, &[], json!({})), answered),
    ];
    for (index, (outcome, expected)) in cases.into_iter().enumerate() {
        assert_eq!(may_repeat(&outcome, false), expected, "case {index}");
        assert_eq!(may_repeat(&outcome, true), if expected == risky { safe } else { expected }, "case {index}");
    }
}

#[test]
fn the_ceiling_doubles_up_to_a_cap() {
    let ceilings = [1, 2, 3, 7, u32::MAX].map(|attempt| full_jitter(attempt, 1.0).as_millis());
    assert_eq!(ceilings, [500, 1000, 2000, 30_000, 30_000]);
    assert_eq!(full_jitter(5, 0.0), Duration::ZERO);
}

#[test]
fn retry_after_is_seconds_or_a_date() {
    let seconds = |pairs: &[_]| retry_after(&headers(pairs), 10 * SECOND).map(|wait| wait.as_secs());
    let date = ("retry-after", "Thu, 01 Jan 1970 00:01:00 GMT");
    assert_eq!(seconds(&[("retry-after", "7")]), Some(7));
    assert_eq!(seconds(&[date]), Some(50));
    assert_eq!(seconds(&[date, ("date", "Thu, 01 Jan 1970 00:00:45 GMT")]), Some(15));
    assert_eq!(seconds(&[date, ("date", "Thu, 01 Jan 1970 00:05:00 GMT")]), Some(0));
    assert_eq!(seconds(&[("retry-after", "-1")]), None);
}

#[test]
fn the_pace_slows_as_the_limit_runs_out() {
    let pace =
        |left| pace(&headers(&[("ratelimit-limit", "100"), ("ratelimit-remaining", left), ("ratelimit-reset", "42")]));
    assert_eq!(["21", "20", "5", "0"].map(|left| pace(left).as_secs()), [0, 2, 7, 42]);
}

#[tokio::test]
async fn attempts_and_the_total_wait_are_capped() {
    let (waited, stop) = waits(4, 60, || Err(Failure::TimedOut)).await;
    assert_eq!((waited.len(), stop), (3, Stop::OutOfAttempts));

    let (waited, stop) = waits(9, 50, || reply(429, &[("retry-after", "20")], json!({}))).await;
    assert_eq!((waited.len(), stop), (2, Stop::TooLong(Duration::from_secs(20))));
    assert!(waited.iter().all(|wait| *wait > Duration::from_secs(20)), "{waited:?}");

    let (waited, _) = waits(9, 50, || reply(429, &[("retry-after", "18446744073709551615")], json!({}))).await;
    assert!(waited.is_empty());
}
