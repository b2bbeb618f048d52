//! The client's decisions, as pure functions.

use std::time::{Duration, SystemTime};

use actix_web::http::header::HttpDate;
use serde_json::Value;

use super::{Outcome, Stop};
use crate::clock::Micros;
use crate::problem::Code;
use crate::upstream::{Failure, HeaderMap};

const FIRST_CEILING: Duration = Duration::from_millis(500);
const LAST_CEILING: Duration = Duration::from_secs(30);
/// Pacing starts when no more than this part of a limit is left: a fifth.
const RESERVE_DIVISOR: u32 = 5;
/// The gateway gives these only before it sends anything upstream.
const NOTHING_SENT: [Code; 7] = [
    Code::RequestTimeout,
    Code::UpstreamUnreachable,
    Code::Overloaded,
    Code::ShuttingDown,
    Code::LimiterUnavailable,
    Code::SchemaUnavailable,
    Code::AuthUnavailable,
];

pub fn may_repeat(outcome: &Outcome, is_idempotent: bool) -> Result<(), Stop> {
    let nothing_ran = match outcome {
        Err(Failure::Unreachable(_)) => true,
        Err(Failure::Broken(_) | Failure::TimedOut) => false,
        Ok(reply) if matches!(reply.status, 408 | 429 | 502..=504) => {
            let problem: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
            // The upstream's errors keep their own codes, which prove nothing, and come with a list.
            let is_own = |code: Code| problem["errors"].is_null() && problem["code"] == code.text();
            if reply.status == 502 && (problem["errors"].is_array() || is_own(Code::UpstreamTooLarge)) {
                return Err(Stop::Answered);
            }
            // A 429 that names no limit is the upstream's, which may have done part of the work.
            [&problem, &problem["errors"][0]["extensions"]].iter().any(|part| part["violated-policies"].is_array())
                || NOTHING_SENT.into_iter().any(is_own)
        }
        Ok(_) | Err(Failure::TooLarge) => return Err(Stop::Answered),
    };
    if nothing_ran || is_idempotent { Ok(()) } else { Err(Stop::MayHaveRun) }
}

/// A wait from zero up to a ceiling that doubles with each failed attempt. `random` is from 0 to 1.
pub fn full_jitter(attempt: u32, random: f64) -> Duration {
    FIRST_CEILING.saturating_mul(2_u32.saturating_pow(attempt - 1)).min(LAST_CEILING).mul_f64(random)
}

/// Seconds, or a date. A date counts from the reply's own `Date` if there is one, as the two clocks may differ.
pub fn retry_after(headers: &HeaderMap, now: Micros) -> Option<Duration> {
    let date = |name| parsed::<HttpDate>(headers, name).map(SystemTime::from);
    parsed(headers, "retry-after").map(Duration::from_secs).or_else(|| {
        let now = date("date").unwrap_or(SystemTime::UNIX_EPOCH + Duration::from_micros(now));
        Some(date("retry-after")?.duration_since(now).unwrap_or_default())
    })
}

/// How long to wait before the next call, so that what is left of a limit lasts until it is whole again.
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
