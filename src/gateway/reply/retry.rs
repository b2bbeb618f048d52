//! Finds an upstream's advice on when to try again, wherever it gives it.

use bytes::Bytes;

use super::decode::Envelope;
use crate::clock::{Micros, SECOND};
use crate::json::{self, at};
use crate::upstream::Reply;

/// Returns a value for `Retry-After`.
pub(super) fn advice(reply: &Reply, envelope: Option<&Envelope>, now: Micros) -> Option<Bytes> {
    if let Some(value) = reply.headers.get("retry-after") {
        return Some(Bytes::copy_from_slice(value.as_bytes()));
    }
    let now = now as f64 / SECOND as f64;
    let error = envelope.and_then(|envelope| envelope.errors.as_ref()).map(|errors| errors.first().0);
    let seconds = (error.and_then(|error| in_error(error, now)))
        .or_else(|| in_throttle_status(envelope?.extensions()?))
        .or_else(|| in_reset_header(reply, now))?;
    seconds.is_finite().then(|| (seconds.ceil().max(1.0) as u64).to_string().into())
}

/// A number of seconds by convention, or Directus's time of reset.
fn in_error(error: &str, now: f64) -> Option<f64> {
    let extension = |name: &str| at(error, &["extensions", name]);
    if let Some(seconds) = extension("retryAfter").or_else(|| extension("retry_after")) {
        return seconds.trim_matches('"').parse().ok();
    }
    let reset: jiff::Timestamp = json::string(extension("reset")?)?.parse().ok()?;
    Some(reset.as_duration().as_secs_f64() - now)
}

/// Shopify says what the query costs, how much is left in its bucket, and how fast that refills.
fn in_throttle_status(extensions: &str) -> Option<f64> {
    let number = |path: &[&str]| at(extensions, path)?.parse::<f64>().ok();
    let requested = number(&["cost", "requestedQueryCost"])?;
    let available = number(&["cost", "throttleStatus", "currentlyAvailable"])?;
    let restore_rate = number(&["cost", "throttleStatus", "restoreRate"])?;
    (requested > available).then(|| (requested - available) / restore_rate)
}

/// GitHub gives the Unix time at which a spent limit resets.
fn in_reset_header(reply: &Reply, now: f64) -> Option<f64> {
    let number = |name: &str| reply.headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
    number("x-ratelimit-remaining").filter(|remaining| *remaining == 0.0)?;
    Some(number("x-ratelimit-reset")? - now).filter(|seconds| *seconds > 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::upstream_reply;

    #[test]
    fn advice_is_found_in_headers_errors_and_extensions() {
        let in_error = |extensions: &str| format!(r#"{{"errors":[{{"message":"no","extensions":{extensions}}}]}}"#);
        let throttled = r#"{"errors":[{"message":"Throttled"}],"extensions":{"cost":{"requestedQueryCost":200,
            "throttleStatus":{"currentlyAvailable":75,"restoreRate":50}}}}"#;
        for (headers, body, expected) in [
            (&[("retry-after", "7")][..], in_error(r#"{"retryAfter":9}"#), Some("7")),
            (&[], in_error(r#"{"retry_after":1.5}"#), Some("2")),
            (&[], in_error(r#"{"reset":"1970-01-01T00:02:00Z"}"#), Some("20")),
            (&[], throttled.into(), Some("3")),
            (&[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "160")], in_error("{}"), Some("60")),
            (&[("x-ratelimit-remaining", "5"), ("x-ratelimit-reset", "160")], in_error("{}"), None),
        ] {
            let reply = upstream_reply(200, headers, &body);
            let envelope = Envelope::read(&reply.body, None, &[]);
            assert_eq!(
                advice(&reply, envelope.as_ref(), 100 * SECOND).as_deref(),
                expected.map(str::as_bytes),
                "{body}"
            );
        }
    }
}
