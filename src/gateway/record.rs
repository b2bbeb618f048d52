//! The record stage: hands one record of a call to the metrics, the usage and the access log.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::admit::{Admission, LoginName};
use super::call::Call;
use super::identify::Caller;
use super::shared::Gateway;
use super::worker::Worker;
use crate::clock::Micros;
use crate::limit::Charge;
use crate::problem::Code;
use crate::snapshot::{Endpoint, Limit, Place};
use crate::telemetry::{Invoiced, Line, RefusedCall, Tally};

/// What is known of a call so far. The pipeline fills it in, one stage at a time.
pub(super) struct CallRecord<'a> {
    pub endpoint: Option<&'a Endpoint>,
    pub caller: Caller<'a>,
    pub estimate: Option<u64>,
    /// The codes that would have refused the call, if dynamic mode were not in shadow mode.
    pub shadow_codes: Vec<Cow<'static, str>>,
    pub billed_cost: u64,
    /// Whether a quota counts the call, or would if the caller had one.
    pub is_billed: bool,
    pub status: u16,
    pub code: Option<Cow<'static, str>>,
    /// Why the call failed, in words for the log only.
    pub cause: Option<String>,
    pub from_cache: bool,
}

impl<'a> CallRecord<'a> {
    pub fn new(call: &Call<'a>) -> Self {
        Self {
            endpoint: None,
            caller: Caller::anonymous(call),
            estimate: None,
            shadow_codes: Vec::new(),
            billed_cost: 0,
            is_billed: false,
            // Only a shutdown ends a call before it has a status of its own.
            status: Code::CallerGone.status(),
            code: None,
            cause: None,
            from_cache: false,
        }
    }

    pub fn write(&self, call: &Call, admission: Option<&Admission>, worker: &Worker) {
        let gateway = &worker.gateway;
        let config = call.snapshot.config();
        let now = gateway.clock.now();
        let exceeded: SmallVec<[&Limit; 2]> = admission.into_iter().flat_map(Admission::limits_exceeded).collect();
        if config.admin.is_some() {
            self.add_to_metrics(call, &exceeded, gateway, now);
            let login = admission.and_then(|admission| admission.login_name.as_deref());
            self.add_to_refusals(call, &exceeded, login, gateway, now);
        }
        if gateway.has_database.load(Relaxed) {
            let mut tally = worker.tally.lock();
            self.add_to_usage(call, &exceeded, &mut tally);
            for (limit, charge) in admission.into_iter().flat_map(Admission::charges) {
                if charge.rule.is_lasting() {
                    tally.add_charge(charge, self.invoiced(call, limit, charge));
                }
            }
        }
        if config.log.access {
            self.add_to_log(call, &exceeded, gateway, now);
        }
    }

    fn invoiced<'s>(&'s self, call: &Call, limit: &'s Limit, charge: &Charge) -> Option<Invoiced<'s>> {
        if limit.shadow || !limit.has_periods(&charge.rule) {
            return None;
        }
        let route = self.endpoint.filter(|_| limit.place == Place::Endpoint).map(|endpoint| &endpoint.stats);
        Some(Invoiced { account: self.caller.account.as_ref()?, quota: &limit.stats, route, called_at: call.started })
    }

    fn add_to_metrics(&self, call: &Call, exceeded: &[&Limit], gateway: &Gateway, now: Micros) {
        let route = self.endpoint.map_or(&call.snapshot.unrouted, |endpoint| &endpoint.stats);
        route.note_call(self.status, now.saturating_sub(call.started), self.billed_cost, self.from_cache);
        let plan = self.caller.plan_name().unwrap_or("");
        for limit in exceeded {
            limit.stats.note_refusal(plan, limit.shadow);
        }
        for code in &self.shadow_codes {
            gateway.stats.limit(code).note_refusal(plan, true);
        }
    }

    fn add_to_refusals(
        &self,
        call: &Call,
        exceeded: &[&Limit],
        login: Option<&LoginName>,
        gateway: &Gateway,
        now: Micros,
    ) {
        let refusals = &gateway.stats.refusals;
        if let Some(login) = login {
            refusals.note_login_attempt(login.folded, call.peer.address);
        }
        for limit in exceeded.iter().filter(|limit| !limit.shadow) {
            let is_login_limit = matches!(limit.place, Place::Login(_));
            let refused = RefusedCall {
                caller: self.caller.subject(call),
                account: self.caller.account.as_ref().map(|account| account.name.as_str()),
                login: login.filter(|_| is_login_limit).map(|login| login.text.as_str()),
                address: call.peer.address,
                route: self.endpoint.map(|endpoint| endpoint.stats.name.as_str()),
                limit: &limit.name,
                counts_by: limit.counts_by(self.caller.account.is_some()),
            };
            refusals.note(refused, now);
        }
    }

    fn add_to_usage(&self, call: &Call, exceeded: &[&Limit], tally: &mut Tally) {
        let Some(endpoint) = self.endpoint else { return };
        let counts = tally.counts(self.caller.account.as_ref(), &endpoint.stats, call.started);
        counts.calls += 1;
        counts.billed = counts.billed.map(|billed| billed + u64::from(self.is_billed));
        counts.cost = counts.cost.saturating_add(self.billed_cost);
        if exceeded.iter().any(|limit| !limit.shadow) {
            counts.refusals += 1;
        } else if self.status >= 400 {
            counts.errors += 1;
        }
    }

    fn add_to_log(&self, call: &Call, exceeded: &[&Limit], gateway: &Gateway, now: Micros) {
        let names = |in_shadow: bool| {
            exceeded.iter().filter(move |limit| limit.shadow == in_shadow).map(|limit| limit.name.as_str())
        };
        let refused_by: SmallVec<[&str; 2]> = names(false).collect();
        let shadow: SmallVec<[&str; 2]> = names(true).chain(self.shadow_codes.iter().map(|code| &**code)).collect();
        let line = Line {
            request_id: call.id_text(),
            client: call.peer.address,
            method: call.request.method.as_str(),
            path: call.request.path,
            status: self.status,
            micros: now.saturating_sub(call.started),
            route: self.endpoint.map(|endpoint| endpoint.stats.name.as_str()),
            account: self.caller.account.as_ref().map(|account| account.name.as_str()),
            code: self.code.as_deref(),
            cause: self.cause.as_deref(),
            cost: self.estimate,
            refused_by: &refused_by,
            shadow: &shadow,
        };
        gateway.access_log.add(now, &line, call.snapshot.config().log.format);
    }
}
