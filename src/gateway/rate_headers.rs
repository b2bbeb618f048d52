//! Tells callers where they stand. `RateLimit` and `RateLimit-Policy` follow
//! <https://datatracker.ietf.org/doc/html/draft-ietf-httpapi-ratelimit-headers-10>, which may still change.

use std::cell::RefCell;
use std::sync::LazyLock;

use actix_web::http::header::{HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::call::Call;
use super::scratch::Pen;
use crate::clock::{Micros, SECOND};
use crate::config::HeaderStyle;
use crate::limit::{Algorithm, Charge, Rule};
use crate::snapshot::Limit;

const fn name(text: &'static str) -> HeaderName {
    HeaderName::from_static(text)
}

static CLASSIC: [HeaderName; 3] = [name("ratelimit-limit"), name("ratelimit-remaining"), name("ratelimit-reset")];
static X: [HeaderName; 3] = [name("x-ratelimit-limit"), name("x-ratelimit-remaining"), name("x-ratelimit-reset")];
static POLICY: HeaderName = name("ratelimit-policy");
static STANDING: HeaderName = name("ratelimit");
static COST: HeaderName = name("x-query-cost");
static ACTUAL_COST: HeaderName = name("x-query-cost-actual");

/// Most figures are small, and a value that is never freed is the cheapest to hand out.
static SMALL_NUMBERS: LazyLock<Vec<HeaderValue>> =
    LazyLock::new(|| (0..=3600).map(|number: u16| HeaderValue::from_static(number.to_string().leak())).collect());
const MOST_POLICIES: usize = 1024;

/// Values of `RateLimit-Policy`, by the address, count and window of each limit. They last as long as their snapshot.
#[derive(Default)]
pub(super) struct Policies(RefCell<HashMap<Vec<Term>, HeaderValue>>);

type Term = [u64; 3];

fn value(pen: &mut Pen) -> HeaderValue {
    HeaderValue::from_maybe_shared(pen.cut()).expect("limits' names are checked at load")
}

fn number(pen: &mut Pen, number: u64) -> HeaderValue {
    SMALL_NUMBERS.get(number as usize).cloned().unwrap_or_else(|| value(pen.number(number)))
}

pub(super) fn add(call: &Call, headers: &mut HeaderMap) {
    if call.limits.is_empty() && call.cost.estimate.is_none() {
        return;
    }
    let pen = &mut call.worker.scratch.pen();
    // An address that has used up its guesses must not learn from the reply that its key was right.
    let is_shut_out = call.charges().any(|(limit, charge)| charge.refuses() && limit.counts_bad_calls());
    let shown: SmallVec<[_; 6]> = call
        .charges()
        .filter(|(limit, charge)| !limit.shadow && (!is_shut_out || limit.counts_bad_calls() || charge.refuses()))
        .collect();
    let estimate = call.cost.estimate.filter(|_| !is_shut_out);
    for (name, cost) in [(&COST, estimate), (&ACTUAL_COST, estimate.and(call.cost.actual))] {
        if let Some(cost) = cost {
            headers.insert(name.clone(), number(pen, cost));
        }
    }
    let seen = shown.iter().filter(|(_, charge)| charge.outcome.is_seen());
    let longest_refusal =
        seen.clone().filter(|(_, charge)| charge.refuses()).max_by_key(|(_, charge)| charge.outcome.wait);
    let Some((limit, charge)) = longest_refusal.or_else(|| seen.min_by_key(|(_, charge)| nearness(charge))) else {
        return;
    };
    let reset = if charge.refuses() { charge.outcome.wait } else { charge.outcome.reset }.div_ceil(SECOND);
    if charge.refuses() {
        headers.insert(RETRY_AFTER, number(pen, reset));
    }
    let figures = [charge.rule.capacity, charge.outcome.remaining, reset];
    for style in &call.snapshot.config().rate_limit_headers {
        if *style == HeaderStyle::Ietf {
            headers.insert(POLICY.clone(), policy(call, &shown));
            pen.text("\"").text(&limit.name).text("\";r=").number(figures[1]).text(";t=").number(reset);
            headers.insert(STANDING.clone(), value(pen));
        } else {
            let names = if *style == HeaderStyle::X { &X } else { &CLASSIC };
            names.iter().zip(figures).for_each(|(name, figure)| _ = headers.insert(name.clone(), number(pen, figure)));
        }
    }
}

/// Lowest for the limit that has room for the fewest more calls like this one, and then takes longest to recover.
fn nearness(charge: &Charge) -> (u64, std::cmp::Reverse<u64>) {
    (charge.outcome.remaining / charge.amount.max(1), std::cmp::Reverse(charge.outcome.reset))
}

fn policy(call: &Call, shown: &[(&Limit, &Charge)]) -> HeaderValue {
    let term = |&(limit, charge): &(&Limit, &Charge)| {
        [std::ptr::from_ref(limit).addr() as u64, charge.rule.rate.count, window(&charge.rule, call.started)]
    };
    let (terms, mut known) =
        (shown.iter().map(term).collect::<SmallVec<[Term; 6]>>(), call.view.policies.0.borrow_mut());
    if let Some(value) = known.get(&terms[..]) {
        return value.clone();
    }
    let items = shown.iter().zip(&terms).map(|((limit, _), [_, count, window])| match window {
        0 => format!("\"{}\";q={count};qu=\"concurrent-requests\"", limit.name),
        _ => format!("\"{}\";q={count};w={}", limit.name, window.div_ceil(SECOND)),
    });
    let value = HeaderValue::try_from(items.collect::<Vec<_>>().join(", ")).expect("limits' names are checked at load");
    if known.len() < MOST_POLICIES + call.snapshot.endpoints.len() {
        known.insert(terms.to_vec(), value.clone());
    }
    value
}

/// Zero for a `concurrent` limit, which has none.
fn window(rule: &Rule, now: Micros) -> Micros {
    match rule.algorithm {
        Algorithm::Concurrent => 0,
        Algorithm::FixedWindow | Algorithm::SlidingWindow => {
            let (start, end) = rule.rate.period.window(now);
            end - start
        }
        _ => rule.rate.period.length(),
    }
}
