//! Charges every limit on a call, or none.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::bind::Request;
use super::call::Call;
use super::json::canonical;
use super::price;
use super::problem::{Code, Problem};
use crate::auth::fold_login_name;
use crate::clock::{Micros, SECOND, micros};
use crate::config::{Per, Unit};
use crate::limit::{Charge, LoginExemption, Subject, Ticket, Verdict};
use crate::snapshot::{CounterOwner, Endpoint, Limit, Login, LoginPart, Place, Quota};

const LONGEST_LOGIN_NAME: usize = 1024;

pub(super) async fn admit<'a>(
    call: &mut Call<'a>,
    endpoint: &'a Endpoint,
    request: &Request<'_>,
) -> Result<(), Problem> {
    let login = endpoint.route().and_then(|route| route.login.as_ref());
    let attempt = login.map(|login| Attempt::new(login, request)).transpose()?;
    let mut charges = Vec::with_capacity(4);
    call.limits.clear();
    for limit in endpoint.limits(call.caller.plan) {
        let Some(quota) = quota(call, limit) else { continue };
        let amount = match (limit.unit == Unit::Cost).then(|| price::estimate(call, request)) {
            None => 1,
            Some(Ok((_, estimate))) => estimate,
            Some(Err(_)) if limit.shadow => continue,
            Some(Err(problem)) => return Err(problem),
        };
        if amount > quota.rule.capacity && !limit.shadow {
            return Err(price::cost_too_high(
                request,
                amount,
                quota.rule.capacity,
                &format!("the whole of your limit `{}`", limit.name),
            ));
        }
        let owner = CounterOwner { login_name: attempt.as_ref().map(|attempt| attempt.folded), ..owner(call) };
        let charge = limit.charge(quota, &owner, |per| Some(subject(call, per, request)), amount);
        let mut charge = charge.expect("only a login route has login limits");
        if let Some(attempt) = &attempt {
            (charge.essential, charge.exemption) = (true, attempt.exemption(call, limit));
        }
        charges.push(charge);
        call.limits.push(limit);
    }
    take_turn(call, charges, micros(endpoint.timeout) + SECOND).await?;
    call.cost.charged = call.cost.estimate.unwrap_or(0);
    Ok(())
}

/// Counts a call that the gateway refused itself.
pub(super) async fn bad_call(call: &mut Call<'_>) -> Result<(), Problem> {
    let mut charges = Vec::new();
    if call.caller.account.is_none() {
        call.caller.plan = call.snapshot.limits.plans.get("anonymous");
    }
    call.limits.clear();
    let endpoint = call.endpoint.map_or("", |endpoint| &endpoint.key);
    for limit in call.snapshot.limits.top_level.iter().filter(|one| one.counts_bad_calls() && one.applies_to(endpoint))
    {
        if let Some(quota) = quota(call, limit) {
            charges.extend(limit.charge(quota, &owner(call), |_| None, 1));
            call.limits.push(limit);
        }
    }
    take_turn(call, charges, 0).await
}

fn quota(call: &Call, limit: &Limit) -> Option<Quota> {
    call.snapshot.quota(limit, &owner(call))
}

fn owner<'a>(call: &'a Call) -> CounterOwner<'a> {
    CounterOwner {
        account: call.caller.account.as_deref(),
        plan: call.caller.plan_name(),
        address: Some(call.peer.address),
        caller: Some(call.subject()),
        network: Some(call.address_subject()),
        key: call.caller.key.as_ref(),
        login_name: None,
    }
}

/// Where a value is absent, the address stands in: callers never share an empty key.
fn subject(call: &Call, per: &Per, request: &Request) -> Subject {
    let named = match per {
        Per::Account | Per::Key | Per::All | Per::Ip => None,
        Per::Header(name) => call.header(name.parsed.as_str()).map(|value| Subject::new("value", value)),
        Per::Param(path) => request.value_at(&path.0).and_then(|json| {
            Some(canonical(&json)).filter(|text| !text.is_empty()).map(|text| Subject::new("value", text.as_bytes()))
        }),
    };
    named.unwrap_or_else(|| call.address_subject())
}

/// Whom a login is for.
struct Attempt<'a> {
    login: &'a Login,
    folded: Subject,
    /// Unfolded, or a look-alike account could earn its victim's exemption.
    exact: Subject,
}

impl<'a> Attempt<'a> {
    fn new(login: &'a Login, request: &Request) -> Result<Self, Problem> {
        let refuse = |code, message| Problem::parameter(code, &login.account.to_string(), message);
        let json = request.value_at(&login.account.0).ok_or_else(|| refuse(Code::MissingParameter, "is required"))?;
        if !json.starts_with(|first: char| first == '"' || first == '-' || first.is_ascii_digit())
            || json.len() > LONGEST_LOGIN_NAME
        {
            return Err(refuse(Code::InvalidParameter, "must be a string or a number, of at most 1024 bytes"));
        }
        let name = canonical(&json);
        if name.trim().is_empty() {
            return Err(refuse(Code::MissingParameter, "is required"));
        }
        let exact = Subject::new("exact login", name.as_bytes());
        Ok(Self { login, folded: Subject::of_login(&fold_login_name(&name)), exact })
    }

    /// The mark that a login from this address earns, and that waives the limit on the name alone.
    fn exemption(&self, call: &Call, limit: &Limit) -> Option<LoginExemption> {
        (limit.place == Place::Login(LoginPart::Account) && self.login.success.is_some() && !call.peer.is_doubtful)
            .then(|| LoginExemption::new(self.login.exemptions, self.folded.and(call.address_subject()), self.exact))
    }
}

async fn take_turn(call: &mut Call<'_>, charges: Vec<Charge>, duration: Micros) -> Result<(), Problem> {
    let (queued, most) = (&call.gateway.queued, call.snapshot.config().counters.max_queued);
    let ticket = call.ticket.insert(Ticket::new(call.view.limiter.clone(), charges));
    let place = ticket.may_queue().then(|| QueuePlace::take(queued, most));
    match ticket.admit(duration, matches!(place, Some(Some(_)))).await {
        Verdict::Admitted { delay: 0 } => Ok(()),
        Verdict::Admitted { delay } => {
            let Some(_place) = place.flatten().or_else(|| QueuePlace::take(queued, most)) else {
                call.fate.unserved = true;
                return Err(Problem::new(Code::Overloaded, "too many calls are queueing"));
            };
            Box::pin(tokio::time::sleep(Duration::from_micros(delay))).await;
            Ok(())
        }
        Verdict::Refused => Err(Problem::new(Code::RateLimited, "over a rate limit")),
        Verdict::Unavailable => Err(Problem::new(Code::LimiterUnavailable, "limits cannot be checked at the moment")),
    }
}

struct QueuePlace<'a>(&'a AtomicUsize);

impl<'a> QueuePlace<'a> {
    fn take(queued: &'a AtomicUsize, most: usize) -> Option<Self> {
        queued.fetch_update(Relaxed, Relaxed, |now| (now < most).then_some(now + 1)).ok().map(|_| Self(queued))
    }
}

impl Drop for QueuePlace<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
