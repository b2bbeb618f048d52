//! Chooses the counter that a limit uses for a caller. Calls and the admin API both find counters this way.

use std::net::IpAddr;

use super::{Limit, LoginPart, Place, Quota, Snapshot};
use crate::auth::Account;
use crate::config::{Per, Starts};
use crate::limit::{Algorithm, Charge, Holder, Subject};
use crate::telemetry::CountsBy;

/// Whose counters are wanted. A call knows its address; the admin API may know only an account or a login name.
#[derive(Clone, Copy, Default)]
pub struct CounterOwner<'a> {
    pub account: Option<&'a Account>,
    pub plan: Option<&'a str>,
    pub address: Option<IpAddr>,
    /// The account's subject, or else the address's.
    pub caller: Option<Subject>,
    /// The subject of the address, or of its network for IPv6.
    pub network: Option<Subject>,
    /// The SHA-256 of the API key.
    pub key: Option<&'a [u8; 32]>,
    /// The folded name that a login is for.
    pub login_name: Option<Subject>,
}

impl Snapshot {
    /// The rate that applies to the owner. An account's overrides come before its network's. `None` is unlimited.
    pub fn quota(&self, limit: &Limit, owner: &CounterOwner) -> Option<Quota> {
        let of_account = owner.account.and_then(|account| account.overrides.as_deref());
        let of_networks = owner.address.into_iter().flat_map(|address| self.callers.network_overrides(address));
        let overrides = of_account.into_iter().chain(of_networks);
        let mut quota = limit.quota(owner.plan, overrides.filter_map(|overrides| overrides.get(&limit.name)))?;
        if limit.starts == Starts::Account && quota.rule.follows_calendar() {
            quota.rule.calendar.first_day = owner.account.and_then(|account| account.starts);
        }
        Some(quota)
    }
}

impl Limit {
    /// A charge of `amount` on the owner's counter, or `None` if the limit counts by something that is not known.
    /// `value` gives the subject for a header, a parameter or a claim.
    pub fn charge(
        &self,
        quota: Quota,
        owner: &CounterOwner,
        value: impl Fn(&Per) -> Option<Subject>,
        amount: u64,
    ) -> Option<Charge> {
        let subject = self.subject(owner, value)?;
        let mut charge = Charge::new(quota.rule, quota.counter.key(subject), amount);
        charge.former_names = quota.former_names;
        let chooser = owner.caller.filter(|_| self.counts_chosen_values());
        charge.holder = chooser.map(Holder::from);
        if !self.counts_everyone_together() {
            let overflow = match owner.account {
                // When memory is full, an account still gets a counter to itself, so no flood can lock it out.
                Some(account) => account.subject,
                // An address that sends ever new values fills one overflow bucket, and not all of them.
                None => chooser.unwrap_or(subject).overflow_bucket(),
            };
            charge.overflow = quota.counter.key(overflow);
        }
        Some(charge)
    }

    fn subject(&self, owner: &CounterOwner, value: impl Fn(&Per) -> Option<Subject>) -> Option<Subject> {
        let part = |per: &Per| match per {
            Per::Account => owner.caller,
            Per::Key => owner.key.map(Subject::of_key).or(owner.caller),
            Per::Ip => owner.network,
            Per::All => Some(Subject::EVERYONE),
            Per::Header(_) | Per::Param(_) | Per::Claim(_) => value(per),
        };
        match self.place {
            Place::Login(LoginPart::Ip) => owner.network,
            Place::Login(LoginPart::Account) => owner.login_name,
            Place::Login(LoginPart::AccountAndIp) => Some(owner.login_name?.and(owner.network?)),
            _ => self.per.iter().map(part).reduce(|one, other| Some(one?.and(other?)))?,
        }
    }

    /// Whether a caller can make any number of counters, by sending new values.
    fn counts_chosen_values(&self) -> bool {
        self.per.iter().any(|per| matches!(per, Per::Header(_) | Per::Param(_)))
    }

    /// Whose counter it charges, for a caller with or without an account.
    pub fn counts_by(&self, has_account: bool) -> CountsBy {
        let counts_a_value = self.counts_chosen_values() || self.per.iter().any(|per| matches!(per, Per::Claim(_)));
        match self.place {
            Place::Login(_) => CountsBy::Login,
            _ if counts_a_value || self.counts_everyone_together() => CountsBy::Other,
            _ if self.algorithm == Some(Algorithm::Concurrent) => CountsBy::Other,
            _ if has_account => CountsBy::Account,
            _ => CountsBy::Address,
        }
    }

    pub fn counts_everyone_together(&self) -> bool {
        matches!(self.per[..], [Per::All])
    }

    /// Whether it also counts calls that the gateway refuses itself, so that guessing keys or paths is not free.
    pub fn counts_bad_calls(&self) -> bool {
        self.place == Place::TopLevel
            && matches!(self.per[..], [Per::Ip])
            && self.algorithm != Some(Algorithm::Concurrent)
    }
}
