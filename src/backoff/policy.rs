//! The client's decisions, as pure functions.

use std::time::{Duration, SystemTime};

use httpdate::HttpDate;
use serde_json::Value;

use super::{Outcome, Stop};
use crate::clock::Micros;
use crate::problem::Code;
use crate::upstream::{Failure, HeaderMap, Reply};

const FIRST_CEILING: Duration = Duration::from_millis(500);
const LAST_CEILING: Duration = Duration::from_secs(30);
/// Pacing starts when no more than this part of a limit is left: a fifth.
const RESERVE_DIVISOR: u32 = 5;
/// The gateway gives these only before it sends anything upstream.
const NOTHING_SENT: [Code; 9] = [
    Code::RequestTimeout,
    Code::UpstreamUnreachable,
    Code::Overloaded,
    Code::ShuttingDown,
    Code::LimiterUnavailable,
    Code::DatabaseUnavailable,
    Code::IdempotencyKeyInUse,
    Code::SchemaUnavailable,
    Code::AuthUnavailable,
];

/// What a failed attempt says about whether the operation ran.
enum Verdict {
    /// The attempt succeeded, or another one would end the same way.
    Final,
    NothingRan,
    MayHaveRun,
}

pub fn may_repeat(outcome: &Outcome, is_idempotent: bool) -> Result<(), Stop> {
    let verdict = match outcome {
        Ok(reply) => judge_reply(reply),
        Err(Failure::Unreachable(_) | Failure::AtCapacity) => Verdict::NothingRan,
        Err(Failure::Broken(_) | Failure::TimedOut) => Verdict::MayHaveRun,
        Err(Failure::TooLarge | Failure::NoMemory) => Verdict::Final,
    };
    match verdict {
        Verdict::Final => Err(Stop::Answered),
        Verdict::MayHaveRun if !is_idempotent => Err(Stop::MayHaveRun),
        Verdict::MayHaveRun | Verdict::NothingRan => Ok(()),
    }
}

fn judge_reply(reply: &Reply) -> Verdict {
    if !matches!(reply.status, 408 | 409 | 429 | 502..=504) || reply.headers.contains_key("idempotent-replayed") {
        return Verdict::Final;
    }
    let problem: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    // An upstream's error comes with an `errors` list and keeps its own code, which may look like one of ours.
    let is_from_upstream = problem["errors"].is_array();
    let has_code = |code: Code| !is_from_upstream && problem["code"] == code.text();
    if reply.status == 502 && (is_from_upstream || has_code(Code::UpstreamError) || has_code(Code::UpstreamTooLarge)) {
        return Verdict::Final;
    }
    // A 429 that names no limit is the upstream's, which may have done part of the work.
    let names_limits = |part: &Value| part["violated-policies"].is_array();
    let is_our_refusal = names_limits(&problem) || names_limits(&problem["errors"][0]["extensions"]);
    if is_our_refusal || NOTHING_SENT.into_iter().any(has_code) {
        return Verdict::NothingRan;
    }
    if reply.status == 409 { Verdict::Final } else { Verdict::MayHaveRun }
}

/// A wait from zero up to a ceiling that doubles with each failed attempt. `random` is from 0 to 1.
pub fn full_jitter(attempt: u32, random: f64) -> Duration {
    FIRST_CEILING.saturating_mul(2_u32.saturating_pow(attempt - 1)).min(LAST_CEILING).mul_f64(random)
}

/// Reads seconds or a date. A date counts from the reply's own `Date` if there is one, as the two clocks may differ.
pub fn retry_after(headers: &HeaderMap, now: Micros) -> Option<Duration> {
    let date = |name| parsed::<HttpDate>(headers, name).map(SystemTime::from);
    if let Some(seconds) = parsed(headers, "retry-after") {
        return Some(Duration::from_secs(seconds));
    }
    let now = date("date").unwrap_or(SystemTime::UNIX_EPOCH + Duration::from_micros(now));
    Some(date("retry-after")?.duration_since(now).unwrap_or_default())
}

/// How long to wait before the next call, so that what is left of a limit lasts until it resets.
pub fn pace(headers: &HeaderMap) -> Duration {
    let figures = ["ratelimit", "x-ratelimit"].iter().find_map(|prefix| {
        let figure = |name| parsed::<u32>(headers, &format!("{prefix}-{name}"));
        Some((figure("limit")?, figure("remaining")?, figure("reset")?))
    });
    match figures {
        Some((limit, remaining, reset)) if remaining <= limit / RESERVE_DIVISOR => {
            Duration::from_secs(reset.into()) / (remaining + 1)
        }
        _ => Duration::ZERO,
    }
}

fn parsed<T: std::str::FromStr>(headers: &HeaderMap, name: &str) -> Option<T> {
    headers.get(name)?.to_str().ok()?.trim().parse().ok()
}
