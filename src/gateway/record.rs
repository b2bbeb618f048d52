//! Leaves a call's traces: counts, usage and a line in the log.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::call::{Call, HUNG_UP};
use crate::clock::Micros;
use crate::limit::{Charge, Status};
use crate::snapshot::Limit;
use crate::telemetry::Line;

impl<'a> Call<'a> {
    pub fn charges(&self) -> impl Iterator<Item = (&'a Limit, &Charge)> + Clone {
        self.limits.iter().copied().zip(self.ticket.iter().flat_map(|ticket| ticket.charges()))
    }

    /// The names of the limits that the call was over: those that refused it, or those in shadow.
    pub fn limits_over(&self, in_shadow: bool) -> SmallVec<[&'a str; 2]> {
        let over =
            self.charges().filter(|(limit, charge)| charge.outcome.status == Status::Over && limit.shadow == in_shadow);
        over.map(|(limit, _)| limit.name.as_str()).collect()
    }
}

pub(super) fn record(call: &Call) {
    if call.fate.is_unrecorded {
        return;
    }
    let (now, status) = (call.gateway.clock.now(), call.fate.status.unwrap_or(HUNG_UP));
    if call.snapshot.config().admin.is_some() {
        count(call, status, now - call.started);
    }
    if call.gateway.has_database.load(Relaxed) {
        tally(call, status, now);
    }
    if call.snapshot.config().log.access {
        log(call, status, now);
    }
}

fn count(call: &Call, status: u16, latency: Micros) {
    let (stats, plan) = (&call.gateway.stats, call.caller.plan_name().unwrap_or(""));
    let route = call.endpoint.map_or(&call.snapshot.unrouted, |endpoint| &endpoint.stats);
    route.note_call(status, latency, call.cost.charged, call.fate.from_cache);
    let over = call.charges().filter(|(_, charge)| charge.outcome.status == Status::Over).map(|(limit, _)| limit);
    over.clone().for_each(|limit| limit.stats.note_refusal(plan, limit.shadow));
    if let Some(limit) = { over }.find(|limit| !limit.shadow) {
        let name = || {
            call.caller.account.as_ref().map_or_else(|| call.peer.address.to_string(), |account| account.name.clone())
        };
        stats.note_refused_caller(call.subject(), name, &limit.stats);
    }
    call.fate.shadow_codes.iter().for_each(|code| stats.limit(code).note_refusal(plan, true));
}

fn tally(call: &Call, status: u16, now: Micros) {
    let mut tally = call.worker.tally.lock();
    if let Some(endpoint) = call.endpoint {
        let counts = tally.counts(call.caller.account.as_ref(), &endpoint.stats, call.started);
        counts.calls += 1;
        counts.cost = counts.cost.saturating_add(call.cost.charged);
        if call.charges().any(|(_, charge)| charge.refuses()) {
            counts.refusals += 1;
        } else if status >= 400 {
            counts.errors += 1;
        }
    }
    tally.add_charges(call.ticket.as_ref().map_or(&[], |ticket| ticket.charges()), now);
}

fn log(call: &Call, status: u16, now: Micros) {
    let (route, mut shadow) = (call.endpoint.map(|endpoint| endpoint.stats.name.as_str()), call.limits_over(true));
    shadow.extend(call.fate.shadow_codes.iter().copied());
    let line = Line {
        request_id: str::from_utf8(&call.id).unwrap_or_default(),
        client: call.peer.address,
        method: call.head.method.as_str(),
        path: call.head.uri.path(),
        status,
        micros: now - call.started,
        route,
        account: call.caller.account.as_ref().map(|account| account.name.as_str()),
        code: call.fate.code.as_deref(),
        cause: call.fate.cause.as_deref(),
        cost: call.cost.estimate,
        refused_by: &call.limits_over(false),
        shadow: &shadow,
    };
    call.gateway.access_log.add(now, &line, call.snapshot.config().log.format);
}
