//! Finds the counters of an account, an address or a login name, to read or to reset them. A store holds only
//! hashed counter keys and cannot be searched, so the keys are worked out again from the limits.

use std::collections::{BTreeSet, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use serde::Serialize;

use super::error::{AccountError, Result};
use super::keys::yaml_keys;
use super::records::plan_named;
use crate::auth::{Account, Directory, KeyHash, address_subject, fold_login_name};
use crate::clock::SECOND;
use crate::config::{Per, Unit};
use crate::db::{DbError, TOKEN_PREFIX};
use crate::limit::{Algorithm, Charge, Limiter, Subject};
use crate::snapshot::{CounterOwner, Endpoint, Limit, Place, Plan, Snapshot};
use crate::spelling::hint;
use crate::telemetry::Refusals;

/// Whose counters are wanted.
pub struct CounterSelection<'a> {
    snapshot: &'a Snapshot,
    /// Names the owner in the audit log.
    label: String,
    /// The plans that their calls may have been on, the likeliest first.
    plans: Vec<Option<&'a Plan>>,
    address: Option<IpAddr>,
    /// The addresses that a login name was tried from. They stand in for an `address` that was not given.
    tried_from: Vec<IpAddr>,
    /// Whether the limits that belong to single routes are selected too.
    includes_routes: bool,
    /// If set, only limits of this name are selected.
    only: Option<&'a str>,
    kind: OwnerKind,
}

enum OwnerKind {
    /// An account, with the id and hash of each of its keys.
    Account(Arc<Account>, Vec<(String, KeyHash)>),
    Address,
    Login(Subject),
}

#[derive(Serialize)]
pub struct Counter {
    pub name: String,
    /// Set for a route's own limit.
    pub route: Option<String>,
    /// Set for a limit that counts each key.
    pub key: Option<String>,
    /// Set for a login's counter at an address that it was tried from.
    pub address: Option<IpAddr>,
    pub rule: String,
    pub unit: &'static str,
    pub shadow: bool,
    pub limit: u64,
    pub remaining: u64,
    /// Seconds until the full limit is available again.
    pub reset: u64,
}

/// Lists `likeliest` first, and then every plan.
fn every_plan<'a>(snapshot: &'a Snapshot, likeliest: Option<&str>) -> Vec<Option<&'a Plan>> {
    let plans = &snapshot.limits.plans;
    std::iter::once(likeliest.and_then(|name| plans.get(name))).chain(plans.values().map(Some)).collect()
}

impl<'a> CounterSelection<'a> {
    /// Only a token says which plan a `jwt:` account with no entry is on, so `plan` lets the operator name it.
    pub fn account(directory: &Directory, snapshot: &'a Snapshot, name: &str, plan: Option<&str>) -> Result<Self> {
        let no_account = || AccountError::NoAccount(name.to_owned());
        let in_yaml = snapshot.callers.accounts.get(name).map(|account| (account.clone(), yaml_keys(snapshot, name)));
        let (account, keys) = match in_yaml.or_else(|| directory.holder(name)) {
            Some(holder) => holder,
            None if name.starts_with(TOKEN_PREFIX) => {
                let account = Account::new(name.to_owned(), None, Default::default());
                (Arc::new(account.ok_or_else(no_account)?), Vec::new())
            }
            None if directory.is_loaded() => return Err(no_account()),
            None => return Err(DbError::Unavailable("its accounts have not been read yet".into()).into()),
        };
        let plans = match (plan, &snapshot.config().auth.jwt) {
            (Some(plan), _) => vec![Some(plan_named(snapshot, plan)?)],
            (None, Some(jwt)) if name.starts_with(TOKEN_PREFIX) && account.plan.is_none() => {
                every_plan(snapshot, jwt.default_plan.as_deref())
            }
            (None, _) => vec![account.plan.as_ref().and_then(|plan| snapshot.limits.plans.get(plan))],
        };
        Ok(Self {
            snapshot,
            label: name.to_owned(),
            plans,
            address: None,
            tried_from: Vec::new(),
            includes_routes: true,
            only: None,
            kind: OwnerKind::Account(account, keys),
        })
    }

    /// The counters that a caller's own calls use: those of its present plan, and of the key that it came with.
    pub fn caller(snapshot: &'a Snapshot, account: Arc<Account>, plan: Option<&'a Plan>, key: Option<KeyHash>) -> Self {
        let label = account.name.clone();
        let keys = Vec::from_iter(key.map(|hash| (String::new(), hash)));
        Self {
            snapshot,
            label,
            plans: vec![plan],
            address: None,
            tried_from: Vec::new(),
            includes_routes: true,
            only: None,
            kind: OwnerKind::Account(account, keys),
        }
    }

    pub fn address(snapshot: &'a Snapshot, address: IpAddr) -> Self {
        Self::anonymous(snapshot, "address".into(), OwnerKind::Address).at(Some(address))
    }

    pub fn login(snapshot: &'a Snapshot, refusals: &Refusals, name: &str) -> Self {
        let subject = Subject::of_login(&fold_login_name(name));
        let selection = Self::anonymous(snapshot, format!("login {name:?}"), OwnerKind::Login(subject));
        Self { tried_from: refusals.addresses_of_login(subject), ..selection }
    }

    fn anonymous(snapshot: &'a Snapshot, label: String, kind: OwnerKind) -> Self {
        let plans = every_plan(snapshot, Some("anonymous"));
        Self { snapshot, label, plans, address: None, tried_from: Vec::new(), includes_routes: true, only: None, kind }
    }

    /// Narrows the selection to the top-level limits and the plan's, which is quick however many routes there are.
    pub fn without_routes(self) -> Self {
        Self { includes_routes: false, ..self }
    }

    /// Adds the counters that count the owner and this address together.
    pub fn at(self, address: Option<IpAddr>) -> Self {
        let Some(address) = address.map(|address| address.to_canonical()) else { return self };
        let separator = if matches!(self.kind, OwnerKind::Address) { "" } else { " at" };
        Self {
            label: format!("{}{separator} {address}", self.label),
            address: Some(address),
            tried_from: Vec::new(),
            ..self
        }
    }

    /// Narrows the selection to the limits of one name.
    pub fn only(self, name: Option<&'a str>) -> Result<Self> {
        let Some(name) = name else { return Ok(self) };
        let names: BTreeSet<_> = self.counters().into_iter().map(|(counter, _)| counter.name).collect();
        if !names.contains(name) {
            let reason = format!("they have no counter {name:?}{}", hint(name, names));
            return Err(AccountError::invalid("name", reason));
        }
        Ok(Self { only: Some(name), ..self })
    }

    pub async fn read(&self, limiter: &Limiter) -> Result<Vec<Counter>> {
        let (mut counters, mut charges): (Vec<_>, Vec<_>) = self.counters().into_iter().unzip();
        limiter.peek(&mut charges).await;
        check_answered(&charges)?;
        for (counter, charge) in counters.iter_mut().zip(charges) {
            counter.remaining = charge.outcome.remaining;
            counter.reset = charge.outcome.reset.div_ceil(SECOND);
        }
        Ok(counters)
    }

    /// Resets the counters, except that calls in flight keep their slots. `publish` must clear the given keys in the
    /// database and in every node's memory; it also gets the subject and the detail for the audit log.
    pub async fn reset(
        &self,
        limiter: &Limiter,
        publish: impl AsyncFnOnce(&[u128], (&str, &str)) -> Result<(), DbError>,
    ) -> Result<()> {
        let mut charges: Vec<_> = self.counters().into_iter().map(|(_, charge)| charge).collect();
        charges.retain(|charge| charge.rule.algorithm != Algorithm::Concurrent);
        // With Redis out of reach, it is better to reset nothing than half.
        let mut probes = charges.clone();
        limiter.peek(&mut probes).await;
        check_answered(&probes)?;
        let keys: Vec<_> = charges.iter().flat_map(|charge| [charge.key.0, charge.saved_key().0]).collect();
        publish(&keys, (&self.label, self.only.unwrap_or("all limits"))).await?;
        if limiter.redis().is_some() {
            limiter.reset(&mut charges).await;
            check_answered(&charges)?;
        }
        Ok(())
    }

    /// Lists each counter once, with a charge that reaches it.
    fn counters(&self) -> Vec<(Counter, Charge)> {
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        for tried_from in std::iter::once(None).chain(self.tried_from.iter().copied().map(Some)) {
            for &plan in &self.plans {
                let plan_name = plan.map(|plan| plan.name.as_str());
                for (limit, endpoint) in self.limits(plan) {
                    let is_public = endpoint.is_some_and(|endpoint| endpoint.public);
                    let is_anonymous = is_public && plan_name.is_none_or(|plan| plan == "anonymous");
                    for (key_id, owner) in self.owners(limit, plan_name, tried_from.or(self.address), is_anonymous) {
                        let Some(quota) = self.snapshot.quota(limit, &owner) else { continue };
                        // A call without the header or parameter is counted by its address. Values cannot be listed.
                        let value = |_: &Per| owner.network.filter(|_| matches!(self.kind, OwnerKind::Address));
                        let Some(charge) = limit.charge(quota, &owner, value, 1) else { continue };
                        if seen.insert(charge.key) {
                            let rule = limit.describe(Some(quota)).to_string();
                            let counter = Counter::unread(limit, endpoint, key_id, rule, &charge);
                            found.push((Counter { address: tried_from, ..counter }, charge));
                        }
                    }
                }
            }
        }
        found
    }

    /// Lists the selected limits on a plan, each with an endpoint that it applies to.
    fn limits(&self, plan: Option<&'a Plan>) -> Vec<(&'a Limit, Option<&'a Endpoint>)> {
        let mut limits = Vec::new();
        if self.includes_routes {
            let plan_name = plan.map(|plan| plan.name.as_str());
            for endpoint in self.snapshot.endpoints.iter().filter(|endpoint| endpoint.allows(plan_name)) {
                let endpoint: &Endpoint = endpoint;
                limits.extend(endpoint.limits(plan).map(|limit| (limit, Some(endpoint))));
            }
        } else {
            let of_plan = plan.into_iter().flat_map(|plan| &plan.limits);
            limits.extend(self.snapshot.limits.top_level.iter().chain(of_plan).map(|limit| (&**limit, None)));
        }
        limits.retain(|(limit, _)| self.only.is_none_or(|only| only == limit.name));
        limits
    }

    /// Lists the owners that the limit may count these calls under. A limit `per: key` has one for each key, which
    /// comes with that key's id. A limit that counts all callers together has none.
    fn owners<'s>(
        &'s self,
        limit: &Limit,
        plan: Option<&'s str>,
        address: Option<IpAddr>,
        is_anonymous: bool,
    ) -> Vec<(Option<&'s str>, CounterOwner<'s>)> {
        if limit.counts_everyone_together() {
            return Vec::new();
        }
        let network = address.map(|address| address_subject(address, self.snapshot.config().ipv6_prefix));
        let owner = CounterOwner { plan, address, network, ..CounterOwner::default() };
        match (&self.kind, matches!(limit.place, Place::Login(_))) {
            (OwnerKind::Address, _) => vec![(None, CounterOwner { caller: network.filter(|_| is_anonymous), ..owner })],
            (OwnerKind::Login(name), true) => vec![(None, CounterOwner { login_name: Some(*name), ..owner })],
            (OwnerKind::Login(_), false) | (OwnerKind::Account(..), true) => Vec::new(),
            (OwnerKind::Account(account, keys), false) => {
                let owner = CounterOwner { account: Some(account), caller: Some(account.subject), ..owner };
                if !limit.per.contains(&Per::Key) || keys.is_empty() {
                    return vec![(None, owner)];
                }
                keys.iter().map(|(id, hash)| (Some(id.as_str()), CounterOwner { key: Some(hash), ..owner })).collect()
            }
        }
    }
}

impl Counter {
    fn unread(limit: &Limit, endpoint: Option<&Endpoint>, key: Option<&str>, rule: String, charge: &Charge) -> Self {
        let own_endpoint = endpoint.filter(|_| matches!(limit.place, Place::Endpoint | Place::Login(_)));
        Self {
            name: limit.name.clone(),
            route: own_endpoint.map(|endpoint| endpoint.stats.name.clone()),
            address: None,
            key: key.map(str::to_owned),
            rule,
            unit: if limit.unit == Unit::Cost { "cost" } else { "requests" },
            shadow: limit.shadow,
            limit: charge.rule.capacity,
            remaining: 0,
            reset: 0,
        }
    }
}

fn check_answered(charges: &[Charge]) -> Result<()> {
    if charges.iter().all(|charge| charge.outcome.is_seen()) { Ok(()) } else { Err(AccountError::RedisUnavailable) }
}
