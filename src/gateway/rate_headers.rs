//! Tells callers where they stand. `RateLimit` and `RateLimit-Policy` follow
//! <https://datatracker.ietf.org/doc/html/draft-ietf-httpapi-ratelimit-headers-10>, which may still change.

use actix_web::http::header::{HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};

use super::call::Call;
use super::scratch::Pen;
use crate::clock::SECOND;
use crate::config::HeaderStyle;
use crate::limit::{Algorithm, Charge};

const fn name(text: &'static str) -> HeaderName {
    HeaderName::from_static(text)
}

static CLASSIC: [HeaderName; 3] = [name("ratelimit-limit"), name("ratelimit-remaining"), name("ratelimit-reset")];
static X: [HeaderName; 3] = [name("x-ratelimit-limit"), name("x-ratelimit-remaining"), name("x-ratelimit-reset")];
static POLICY: HeaderName = name("ratelimit-policy");
static STANDING: HeaderName = name("ratelimit");
static COST: HeaderName = name("x-query-cost");
static ACTUAL_COST: HeaderName = name("x-query-cost-actual");

fn send(headers: &mut HeaderMap, name: &HeaderName, pen: &mut Pen) {
    headers.insert(name.clone(), HeaderValue::from_maybe_shared(pen.cut()).expect("limits' names are checked at load"));
}

pub(super) fn add(call: &Call, headers: &mut HeaderMap) {
    if call.limits.is_empty() && call.cost.estimate.is_none() {
        return;
    }
    let pen = &mut call.worker.scratch.pen();
    for (name, cost) in [(&COST, call.cost.estimate), (&ACTUAL_COST, call.cost.estimate.and(call.cost.actual))] {
        if let Some(cost) = cost {
            send(headers, name, pen.number(cost));
        }
    }
    let seen = call.charges().filter(|(limit, charge)| !limit.shadow && charge.outcome.is_seen());
    let longest_refusal =
        seen.clone().filter(|(_, charge)| charge.refuses()).max_by_key(|(_, charge)| charge.outcome.wait);
    let Some((limit, charge)) = longest_refusal.or_else(|| seen.min_by_key(|(_, charge)| nearness(charge))) else {
        return;
    };
    let reset = if charge.refuses() { charge.outcome.wait } else { charge.outcome.reset }.div_ceil(SECOND);
    if charge.refuses() {
        send(headers, &RETRY_AFTER, pen.number(reset));
    }
    let figures = [charge.rule.capacity, charge.outcome.remaining, reset];
    for style in &call.snapshot.config().rate_limit_headers {
        if *style == HeaderStyle::Ietf {
            send(headers, &POLICY, policies(call, pen));
            pen.text("\"").text(&limit.name).text("\";r=").number(figures[1]).text(";t=").number(reset);
            send(headers, &STANDING, pen);
        } else {
            let names = if *style == HeaderStyle::X { &X } else { &CLASSIC };
            names.iter().zip(figures).for_each(|(name, figure)| send(headers, name, pen.number(figure)));
        }
    }
}

/// Lowest for the limit that has room for the fewest more calls like this one, and then takes longest to recover.
fn nearness(charge: &Charge) -> (u64, std::cmp::Reverse<u64>) {
    (charge.outcome.remaining / charge.amount.max(1), std::cmp::Reverse(charge.outcome.reset))
}

fn policies<'p, 'b>(call: &Call, pen: &'p mut Pen<'b>) -> &'p mut Pen<'b> {
    for (index, (limit, Charge { rule, .. })) in call.charges().filter(|(limit, _)| !limit.shadow).enumerate() {
        pen.text(if index == 0 { "\"" } else { ", \"" }).text(&limit.name).text("\";q=").number(rule.rate.count);
        match rule.algorithm {
            Algorithm::Concurrent => pen.text(";qu=\"concurrent-requests\""),
            Algorithm::FixedWindow | Algorithm::SlidingWindow => {
                let (start, end) = rule.rate.period.window(call.started);
                pen.text(";w=").number((end - start).div_ceil(SECOND))
            }
            _ => pen.text(";w=").number(rule.rate.period.length().div_ceil(SECOND)),
        };
    }
    pen
}
