//! Tells callers where they stand. `RateLimit` and `RateLimit-Policy` follow
//! <https://datatracker.ietf.org/doc/html/draft-ietf-httpapi-ratelimit-headers-10>, which may still change.

use std::cmp::Reverse;

use bytes::Bytes;
use smallvec::SmallVec;

use super::admit::Admission;
use super::call::Call;
use super::header_buffer::{HeaderBuffer, header_value};
use crate::clock::{Micros, SECOND};
use crate::config::{HeaderStyle, Unit};
use crate::limit::{Algorithm, Charge, Rule};
use crate::message::Headers;
use crate::snapshot::Limit;

const CLASSIC_NAMES: [&str; 3] = ["ratelimit-limit", "ratelimit-remaining", "ratelimit-reset"];
const X_NAMES: [&str; 3] = ["x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset"];

type LimitCharge<'a> = (&'a Limit, &'a Charge);

#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub estimate: Option<u64>,
    pub actual: Option<u64>,
}

pub(super) fn add(call: &Call, admission: Option<&Admission>, cost: Cost, headers: &mut Headers) {
    let charges = admission.into_iter().flat_map(Admission::charges);
    // An address that has used up its guesses must not learn from the headers that its key was right.
    let is_shut_out = charges.clone().any(|(limit, charge)| charge.refuses() && limit.counts_bad_calls());
    let is_shown =
        |(limit, charge): &LimitCharge| !limit.shadow && (!is_shut_out || limit.counts_bad_calls() || charge.refuses());
    if let Some(estimate) = cost.estimate.filter(|_| !is_shut_out) {
        headers.add("x-query-cost", number(estimate));
        if let Some(actual) = cost.actual {
            headers.add("x-query-cost-actual", number(actual));
        }
    }
    let shown: SmallVec<[LimitCharge; 6]> = charges.filter(is_shown).collect();
    let Some((_, charge)) = tightest(&shown) else { return };
    let reset = seconds_to_reset(charge);
    if charge.refuses() {
        headers.add("retry-after", number(reset));
    }
    let remaining = charge.outcome.remaining;
    for style in &call.snapshot.config().rate_limit_headers {
        if *style == HeaderStyle::Ietf {
            headers.add("ratelimit-policy", policies(&shown, call.started));
            headers.add("ratelimit", standings(&shown));
        } else {
            let names = if *style == HeaderStyle::X { X_NAMES } else { CLASSIC_NAMES };
            for (name, figure) in names.into_iter().zip([charge.rule.capacity, remaining, reset]) {
                headers.add(name, number(figure));
            }
        }
    }
}

/// The limit that refuses for longest. If none refuses, the one with room for the fewest more calls like this one.
fn tightest<'a>(shown: &[LimitCharge<'a>]) -> Option<LimitCharge<'a>> {
    let seen = shown.iter().copied().filter(|(_, charge)| charge.outcome.is_seen());
    let refusing = seen.clone().filter(|(_, charge)| charge.refuses());
    let room = |charge: &Charge| (charge.outcome.remaining / charge.amount.max(1), Reverse(charge.outcome.reset));
    refusing.max_by_key(|(_, charge)| charge.outcome.wait).or_else(|| seen.min_by_key(|(_, charge)| room(charge)))
}

/// For a limit that refuses, this is the wait until it has room. For any other, it is the wait until it is whole.
fn seconds_to_reset(charge: &Charge) -> u64 {
    if charge.refuses() { charge.outcome.wait } else { charge.outcome.reset }.div_ceil(SECOND)
}

/// For example `"burst";r=19;t=1, "monthly";r=9500;t=86400`.
fn standings(shown: &[LimitCharge]) -> Bytes {
    header_value(|value| {
        for (index, (limit, charge)) in shown.iter().filter(|(_, charge)| charge.outcome.is_seen()).enumerate() {
            write_item(value, index, limit);
            write_parameter(value, ";r=", charge.outcome.remaining);
            write_parameter(value, ";t=", seconds_to_reset(charge));
        }
    })
}

/// For example `"burst";q=20;w=1, "slots";q=2;qu="concurrent-requests"`.
fn policies(shown: &[LimitCharge], now: Micros) -> Bytes {
    header_value(|value| {
        for (index, (limit, Charge { rule, .. })) in shown.iter().enumerate() {
            write_item(value, index, limit);
            // A bucket's capacity is its burst. Any other's is its count, with the overage that it admits.
            write_parameter(value, ";q=", if rule.algorithm.is_bucket() { rule.rate.count } else { rule.capacity });
            if limit.unit == Unit::Cost {
                value.text(";qu=\"cost\"");
            }
            match window(rule, now) {
                Some(window) => write_parameter(value, ";w=", window.div_ceil(SECOND)),
                None => value.text(";qu=\"concurrent-requests\""),
            }
        }
    })
}

/// A `concurrent` limit has no window.
fn window(rule: &Rule, now: Micros) -> Option<Micros> {
    match rule.algorithm {
        Algorithm::Concurrent => None,
        Algorithm::FixedWindow | Algorithm::SlidingWindow => {
            let (start, end) = rule.window(now);
            Some(end - start)
        }
        _ => Some(rule.rate.period.length()),
    }
}

fn write_item(value: &mut HeaderBuffer, index: usize, limit: &Limit) {
    value.text(if index == 0 { "\"" } else { ", \"" });
    value.text(&limit.name);
    value.text("\"");
}

fn write_parameter(value: &mut HeaderBuffer, prefix: &str, number: u64) {
    value.text(prefix);
    value.number(number);
}

fn number(number: u64) -> Bytes {
    header_value(|value| value.number(number))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::{Fixture, Head};

    #[tokio::test]
    async fn headers_list_every_limit_but_those_in_shadow() {
        let limits = "{ wide: 50/min, narrow: 1/min, trial: { rate: 1/hour, shadow: true } }";
        let fixture =
            Fixture::new(&format!("routes: {{ GET /a: {{ operation: Q, public: true, limits: {limits} }} }}"));
        let head = Head::new("GET /a");
        let call = fixture.call(&head);
        for retry_after in [None, Some(&b"60"[..])] {
            let mut admission = fixture.admission(&call, None).await;
            assert_eq!(admission.count().await.is_err(), retry_after.is_some());
            let mut headers = Headers::default();
            add(&call, Some(&admission), Cost::default(), &mut headers);
            assert_eq!(headers.get("ratelimit").unwrap(), r#""wide";r=49;t=60, "narrow";r=0;t=60"#);
            assert_eq!(headers.get("ratelimit-policy").unwrap(), r#""wide";q=50;w=60, "narrow";q=1;w=60"#);
            assert_eq!(headers.get("retry-after").map(|value| &value[..]), retry_after);
        }
    }
}
