//! Whom a limit counts, and at what rate. Calls and the admin API both find counters this way.

use std::net::IpAddr;

use super::{Limit, LoginPart, Place, Quota, Snapshot};
use crate::auth::Account;
use crate::config::Per;
use crate::limit::{Algorithm, Subject};

impl Snapshot {
    /// An account's overrides come before its network's. `None` is unlimited.
    pub fn quota(
        &self,
        limit: &Limit,
        account: Option<&Account>,
        plan: Option<&str>,
        address: Option<IpAddr>,
    ) -> Option<Quota> {
        let of_account = account.and_then(|account| account.overrides.as_deref());
        let of_networks = address.into_iter().flat_map(|address| self.callers.network_overrides(address));
        limit.quota(plan, of_account.into_iter().chain(of_networks).filter_map(|overrides| overrides.get(&limit.name)))
    }
}

impl Limit {
    /// `None` if the limit needs a login name or a part of `per` that is not known.
    pub fn subject(&self, login_name: Option<Subject>, known: impl Fn(&Per) -> Option<Subject>) -> Option<Subject> {
        match self.place {
            Place::Login(LoginPart::Ip) => known(&Per::Ip),
            Place::Login(LoginPart::Account) => login_name,
            Place::Login(LoginPart::AccountAndIp) => Some(login_name?.and(known(&Per::Ip)?)),
            _ => self.per.iter().map(known).reduce(|one, other| Some(one?.and(other?)))?,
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
