//! Works out which limits a call is charged to, on which counters, and how much.

use std::time::Duration;

use smallvec::SmallVec;

use super::login::{LoginAttempt, LoginName};
use crate::config::{Per, Unit};
use crate::gateway::bind::BoundRequest;
use crate::gateway::call::Call;
use crate::gateway::canonical::canonical;
use crate::gateway::identify::Caller;
use crate::gateway::price;
use crate::limit::{Algorithm, Charge, Subject};
use crate::problem::Problem;
use crate::snapshot::{Endpoint, Limit};

#[derive(Default)]
pub(in crate::gateway) struct Charges<'a> {
    pub(super) charges: Vec<Charge>,
    /// The limit of each charge.
    pub(super) limits: SmallVec<[&'a Limit; 6]>,
    /// The longest that the call can take once it has its turn. A `concurrent` slot is leased for this long.
    pub(super) duration: Duration,
    pub(super) login_name: Option<Box<LoginName>>,
}

impl<'a> Charges<'a> {
    /// Copies the charges for which `is_wanted` holds.
    pub fn only(&self, is_wanted: impl Fn(&Limit, &Charge) -> bool) -> Self {
        let mut wanted = Self { duration: self.duration, ..Self::default() };
        for (limit, charge) in self.limits.iter().zip(&self.charges) {
            if is_wanted(limit, charge) {
                wanted.add(limit, *charge);
            }
        }
        wanted
    }

    fn add(&mut self, limit: &'a Limit, charge: Charge) {
        self.charges.push(charge);
        self.limits.push(limit);
    }
}

/// The charges of a call that is ready to be sent.
pub(in crate::gateway) fn for_call<'a>(
    call: &Call,
    caller: &Caller<'a>,
    endpoint: &'a Endpoint,
    request: &BoundRequest,
    estimate: Option<u64>,
) -> Result<Charges<'a>, Problem> {
    let login = endpoint.route().and_then(|route| route.login.as_ref());
    let attempt = login.map(|login| LoginAttempt::new(login, request)).transpose()?;

    let mut charges = Charges { duration: longest_duration(endpoint), ..Charges::default() };
    for limit in endpoint.limits(caller.plan) {
        let mut owner = caller.counter_owner(call, limit);
        owner.login_name = attempt.as_ref().map(|attempt| attempt.name.folded);
        let Some(quota) = call.snapshot.quota(limit, &owner) else { continue };
        let amount = match (limit.unit, estimate) {
            (Unit::Requests, _) => 1,
            (Unit::Cost, Some(estimate)) => estimate,
            // Only a shadow budget lets a call through without a price.
            (Unit::Cost, None) => continue,
        };
        if amount > quota.rule.capacity && !limit.shadow {
            let ceiling = format!("the whole of your limit `{}`", limit.name);
            return Err(price::cost_too_high(request, amount, quota.rule.capacity, &ceiling));
        }
        let charge = limit.charge(quota, &owner, |per| Some(counted_value(call, caller, per, request)), amount);
        let mut charge = charge.expect("only a login route has login limits");
        if let Some(attempt) = &attempt {
            charge.essential = true;
            charge.exemption = attempt.exemption(call, limit);
        }
        charges.add(limit, charge);
    }
    charges.login_name = attempt.map(|attempt| Box::new(attempt.name));
    Ok(charges)
}

/// The charges of a call that reaches no upstream: a refused call, or one for a built-in page. It counts against the
/// top-level limits by address, so that guessing keys or paths is not free.
pub(in crate::gateway) fn for_unserved_call<'a>(
    call: &Call<'a>,
    caller: &Caller,
    endpoint: Option<&Endpoint>,
) -> Charges<'a> {
    let endpoint_key = endpoint.map_or("", |endpoint| &endpoint.key);
    let top_level = call.snapshot.limits.top_level.iter().map(|limit| &**limit);
    once_each(call, caller, top_level.filter(|limit| limit.counts_bad_calls() && limit.applies_to(endpoint_key)))
}

/// The charges of a self-service call: its own limit, and the top-level rates by address. It uses no quota.
pub(in crate::gateway) fn for_self_service<'a>(call: &Call<'a>, caller: &Caller) -> Charges<'a> {
    let top_level =
        call.snapshot.limits.top_level.iter().filter(|limit| limit.counts_bad_calls() && limit.applies_to(""));
    let own = call.snapshot.self_service.iter().map(|service| &service.limit);
    let charges = once_each(call, caller, top_level.chain(own).map(|limit| &**limit));
    charges.only(|_, charge| !charge.rule.is_lasting())
}

/// The charges that a call must pass before a large body is read: the endpoint's rates by address.
pub(in crate::gateway) fn before_large_body<'a>(
    call: &Call,
    caller: &Caller<'a>,
    endpoint: &'a Endpoint,
) -> Charges<'a> {
    let by_address =
        |limit: &&Limit| matches!(limit.per[..], [Per::Ip]) && limit.unit == Unit::Requests && !limit.shadow;
    once_each(call, caller, endpoint.limits(caller.plan).filter(by_address))
}

/// Charges one request to each rate whose counter can be found without the call's parameters.
fn once_each<'a>(call: &Call, caller: &Caller, limits: impl Iterator<Item = &'a Limit>) -> Charges<'a> {
    let mut charges = Charges::default();
    for limit in limits {
        let owner = caller.counter_owner(call, limit);
        let rate = call.snapshot.quota(limit, &owner).filter(|quota| quota.rule.algorithm != Algorithm::Concurrent);
        if let Some(charge) = rate.and_then(|rate| limit.charge(rate, &owner, |_| None, 1)) {
            charges.add(limit, charge);
        }
    }
    charges
}

/// A call to a cached route may wait one timeout for an identical call, and then be sent itself.
fn longest_duration(endpoint: &Endpoint) -> Duration {
    let is_cached = endpoint.route().is_some_and(|route| route.cache.is_some());
    let timeouts = if is_cached { 2 } else { 1 };
    endpoint.timeout * timeouts + Duration::from_secs(1)
}

/// The subject for a header, a parameter or a claim. Without a value the address is counted instead, or for a claim
/// the account, so that callers never share a counter for the empty value.
fn counted_value(call: &Call, caller: &Caller, per: &Per, request: &BoundRequest) -> Subject {
    let subject_of = |value: &[u8]| (!value.is_empty()).then(|| Subject::new("value", value));
    let subject = match per {
        Per::Header(name) => call.request.header(name.parsed.as_str()).and_then(subject_of),
        Per::Param(path) => request.value_at(&path.0).and_then(|json| subject_of(canonical(&json).as_bytes())),
        Per::Claim(path) => {
            let claim = caller.token.as_ref().and_then(|token| token.claims.claim(path));
            let subject = claim.and_then(|claim| subject_of(canonical(&claim.to_string()).as_bytes()));
            return subject.unwrap_or_else(|| caller.subject(call));
        }
        _ => None,
    };
    subject.unwrap_or_else(|| call.network())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::{Fixture, Head};

    #[tokio::test]
    async fn each_kind_of_call_is_charged_to_its_own_limits() {
        let fixture = Fixture::new(
            "limits: { flood: { rate: 9/s, per: ip }, all: 9/s, slots: { concurrent: 2, per: ip } }
routes:
  GET /a: { operation: Q, public: true, limits: { near: { rate: 5/s, per: ip }, by_id: { rate: 5/s, per: param.id } } }",
        );
        let head = Head::new("GET /a?id=1");
        let call = fixture.call(&head);
        let (caller, endpoint, request) = fixture.bound(&call).await;
        let names = |charges: Charges| charges.limits.iter().map(|limit| limit.name.clone()).collect::<Vec<_>>();
        let whole = for_call(&call, &caller, endpoint, &request, None).unwrap();
        assert_eq!(names(whole), ["flood", "all", "slots", "near", "by_id"]);
        assert_eq!(names(before_large_body(&call, &caller, endpoint)), ["flood", "near"]);
        assert_eq!(names(for_unserved_call(&call, &caller, Some(endpoint))), ["flood"]);
    }
}
