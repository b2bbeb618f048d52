//! Finds the counters of an account, an address or a login name, to read or to reset them. Stores hold only hashes,
//! so the keys are worked out again from the limits.

use std::collections::{BTreeSet, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use serde::Serialize;

use super::accounts::plan_named;
use super::error::{Code, Error, Result};
use super::keys::yaml_keys;
use crate::auth::{Account, KeyHash, address_subject, fold_login_name};
use crate::clock::SECOND;
use crate::config::{Per, Unit};
use crate::db::{DbError, Stamp, TOKEN_PREFIX};
use crate::limit::{Algorithm, Charge, Limiter, Subject};
use crate::node::Node;
use crate::snapshot::{CounterOwner, Endpoint, Limit, Place, Plan, Snapshot};
use crate::spelling::hint;

/// Whose counters are wanted.
pub(super) struct CounterSelection<'a> {
    snapshot: &'a Snapshot,
    /// For the audit log.
    label: String,
    /// The plans that their calls may have been on, the likeliest first.
    plans: Vec<Option<&'a Plan>>,
    address: Option<IpAddr>,
    only: Option<&'a str>,
    kind: Kind,
}

enum Kind {
    Account(Arc<Account>, Vec<(String, KeyHash)>),
    Address,
    Login(Subject),
}

#[derive(Serialize)]
pub(super) struct Counter {
    name: String,
    /// Set for a route's own limit.
    route: Option<String>,
    /// Set for a limit that counts each key.
    key: Option<String>,
    rule: String,
    unit: &'static str,
    shadow: bool,
    limit: u64,
    remaining: u64,
    /// Seconds until it is whole again.
    reset: u64,
}

/// `likeliest`, and then every other.
fn every_plan<'a>(snapshot: &'a Snapshot, likeliest: Option<&str>) -> Vec<Option<&'a Plan>> {
    let plans = &snapshot.limits.plans;
    std::iter::once(likeliest.and_then(|name| plans.get(name))).chain(plans.values().map(Some)).collect()
}

impl<'a> CounterSelection<'a> {
    /// Only a token says which plan its account is on, so for such an account `plan` may.
    pub fn account(node: &Node, snapshot: &'a Snapshot, name: &str, plan: Option<&str>) -> Result<Self> {
        let directory = &node.gateway.directory;
        let in_yaml = snapshot.callers.accounts.get(name).map(|account| (account.clone(), yaml_keys(snapshot, name)));
        let (account, keys) = match in_yaml.or_else(|| directory.holder(name)) {
            Some(holder) => holder,
            None if name.starts_with(TOKEN_PREFIX) => {
                let account = Account::new(name.to_owned(), None, Default::default());
                (Arc::new(account.ok_or_else(|| Error::no_account(name))?), Vec::new())
            }
            None if directory.is_loaded() => return Err(Error::no_account(name)),
            None => return Err(DbError::Unavailable("its accounts have not been read yet".into()).into()),
        };
        let plans = match (plan, &snapshot.config().auth.jwt) {
            (Some(plan), _) => vec![Some(plan_named(snapshot, plan)?)],
            (None, Some(jwt)) if name.starts_with(TOKEN_PREFIX) => every_plan(snapshot, jwt.default_plan.as_deref()),
            (None, _) => vec![account.plan.as_ref().and_then(|plan| snapshot.limits.plans.get(plan))],
        };
        Ok(Self {
            snapshot,
            label: name.to_owned(),
            plans,
            address: None,
            only: None,
            kind: Kind::Account(account, keys),
        })
    }

    pub fn address(snapshot: &'a Snapshot, address: IpAddr) -> Self {
        Self::anonymous(snapshot, "address".into(), Kind::Address).at(Some(address))
    }

    pub fn login(snapshot: &'a Snapshot, name: &str) -> Self {
        Self::anonymous(snapshot, format!("login {name:?}"), Kind::Login(Subject::of_login(&fold_login_name(name))))
    }

    fn anonymous(snapshot: &'a Snapshot, label: String, kind: Kind) -> Self {
        Self { snapshot, label, plans: every_plan(snapshot, Some("anonymous")), address: None, only: None, kind }
    }

    /// Adds the counters that they have together with this address.
    pub fn at(self, address: Option<IpAddr>) -> Self {
        let Some(address) = address.map(|address| address.to_canonical()) else { return self };
        let joint = if matches!(self.kind, Kind::Address) { "" } else { " at" };
        Self { label: format!("{}{joint} {address}", self.label), address: Some(address), ..self }
    }

    /// Narrows it to the limits of one name.
    pub fn only(self, name: Option<&'a str>) -> Result<Self> {
        let Some(name) = name else { return Ok(self) };
        let names: BTreeSet<_> = self.counters().0.into_iter().map(|counter| counter.name).collect();
        if !names.contains(name) {
            return Err(Error::invalid("name", format_args!("they have no counter {name:?}{}", hint(name, names))));
        }
        Ok(Self { only: Some(name), ..self })
    }

    pub async fn read(&self, limiter: &Limiter) -> Result<Vec<Counter>> {
        let (counters, mut charges) = self.counters();
        limiter.peek(&mut charges).await;
        check_answered(&charges)?;
        let measured = |(counter, Charge { outcome, .. })| Counter {
            remaining: outcome.remaining,
            reset: outcome.reset.div_ceil(SECOND),
            ..counter
        };
        Ok(counters.into_iter().zip(charges).map(measured).collect())
    }

    /// Calls in flight keep their places.
    pub async fn reset(&self, node: &Node, limiter: &Limiter, stamp: Stamp<'_>) -> Result<()> {
        let (_, mut charges) = self.counters();
        charges.retain(|charge| charge.rule.algorithm != Algorithm::Concurrent);
        // With Redis out of reach, it is better to reset nothing than half.
        let mut probes = charges.clone();
        limiter.peek(&mut probes).await;
        check_answered(&probes)?;
        let keys: Vec<_> = charges.iter().map(|charge| charge.key.0).collect();
        node.storage.reset(&node.gateway, &keys, (&self.label, self.only.unwrap_or("all limits")), stamp).await?;
        if limiter.redis().is_some() {
            limiter.reset(&mut charges).await;
            check_answered(&charges)?;
        }
        Ok(())
    }

    /// Each counter once, with a charge that reaches it.
    fn counters(&self) -> (Vec<Counter>, Vec<Charge>) {
        let (mut seen, mut found) = (HashSet::new(), (Vec::new(), Vec::new()));
        for &plan in &self.plans {
            let plan_name = plan.map(|plan| plan.name.as_str());
            for endpoint in self.snapshot.endpoints.iter().filter(|endpoint| endpoint.allows(plan_name)) {
                let is_anonymous = endpoint.public && plan_name.is_none_or(|plan| plan == "anonymous");
                for limit in endpoint.limits(plan).filter(|limit| self.only.is_none_or(|only| only == limit.name)) {
                    for (key_id, owner) in self.owners(limit, plan_name, is_anonymous) {
                        let Some(quota) = self.snapshot.quota(limit, &owner) else { continue };
                        // An address stands in for an absent header or parameter. Other values cannot be listed.
                        let value = |_: &Per| owner.network.filter(|_| matches!(self.kind, Kind::Address));
                        let Some(charge) = limit.charge(quota, &owner, value, 1) else { continue };
                        if seen.insert(charge.key) {
                            let rule = limit.describe(Some(quota)).to_string();
                            found.extend([(Counter::unread(limit, endpoint, key_id, rule, &charge), charge)]);
                        }
                    }
                }
            }
        }
        found
    }

    /// The owners that the limit may count them as, with the id of the key where it counts each key.
    /// A counter for all callers together has no owner.
    fn owners<'s>(
        &'s self,
        limit: &Limit,
        plan: Option<&'s str>,
        is_anonymous: bool,
    ) -> Vec<(Option<&'s str>, CounterOwner<'s>)> {
        if limit.counts_everyone_together() {
            return Vec::new();
        }
        let network = self.address.map(|address| address_subject(address, self.snapshot.config().ipv6_prefix));
        let owner = CounterOwner { plan, address: self.address, network, ..CounterOwner::default() };
        match (&self.kind, matches!(limit.place, Place::Login(_))) {
            (Kind::Address, _) => vec![(None, CounterOwner { caller: network.filter(|_| is_anonymous), ..owner })],
            (Kind::Login(name), true) => vec![(None, CounterOwner { login_name: Some(*name), ..owner })],
            (Kind::Login(_), false) | (Kind::Account(..), true) => Vec::new(),
            (Kind::Account(account, keys), false) => {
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
    fn unread(limit: &Limit, endpoint: &Endpoint, key: Option<&str>, rule: String, charge: &Charge) -> Self {
        Self {
            name: limit.name.clone(),
            route: matches!(limit.place, Place::Endpoint | Place::Login(_)).then(|| endpoint.stats.name.clone()),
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
    let is_answered = charges.iter().all(|charge| charge.outcome.is_seen());
    is_answered.then_some(()).ok_or_else(|| Code::LimiterUnavailable.because("Redis did not answer"))
}
