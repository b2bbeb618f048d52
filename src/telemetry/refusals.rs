//! Who was refused lately, and where logins were tried from, so that an operator can find a block and lift it.

use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::fast::RandomState;
use parking_lot::Mutex;

use super::recent::Recent;
use crate::clock::Micros;
use crate::limit::Subject;

const ADDRESSES_PER_LOGIN: usize = 32;

/// One call that one limit refused.
pub struct RefusedCall<'a> {
    /// The account's subject, or else the address's.
    pub caller: Subject,
    pub account: Option<&'a str>,
    pub login: Option<&'a str>,
    pub address: IpAddr,
    pub route: Option<&'a str>,
    pub limit: &'a str,
    pub counts_by: CountsBy,
}

/// Which of the admin API's paths has the counter that refused a call.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CountsBy {
    Account,
    Address,
    Login,
    /// The counter cannot be reset: it counts all callers together, a value in the call, or calls in flight.
    Other,
}

/// The recent refusals of one caller, on one route, by one limit.
#[derive(Clone)]
pub struct Refusal {
    pub names: Arc<RefusalNames>,
    /// The address of the last refused call.
    pub address: IpAddr,
    pub count: u64,
    pub first_at: Micros,
    pub last_at: Micros,
}

pub struct RefusalNames {
    pub account: Option<String>,
    pub login: Option<String>,
    pub route: Option<String>,
    pub limit: String,
    pub counts_by: CountsBy,
}

/// Each kind of caller has its own table, so that a flood from many addresses cannot push a customer out.
#[derive(Default)]
pub struct Refusals {
    of_accounts: Mutex<Recent<u64, Refusal>>,
    of_logins: Mutex<Recent<u64, Refusal>>,
    of_addresses: Mutex<Recent<u64, Refusal>>,
    hasher: RandomState,
    /// The addresses that each login name was tried from, with the latest last.
    login_addresses: Mutex<Recent<Subject, Vec<IpAddr>>>,
}

impl Refusals {
    pub fn note(&self, call: RefusedCall, now: Micros) {
        let table = match (call.login, call.account) {
            (Some(_), _) => &self.of_logins,
            (None, Some(_)) => &self.of_accounts,
            (None, None) => &self.of_addresses,
        };
        let first = || {
            let names = RefusalNames {
                account: call.account.map(str::to_owned),
                login: call.login.map(str::to_owned),
                route: call.route.map(str::to_owned),
                limit: call.limit.to_owned(),
                counts_by: call.counts_by,
            };
            Refusal { names: Arc::new(names), address: call.address, count: 0, first_at: now, last_at: now }
        };
        let key = self.hasher.hash_one((call.caller, call.login, call.route, call.limit));
        let mut table = table.lock();
        let refusal = table.entry(key, first);
        refusal.address = call.address;
        refusal.count += 1;
        refusal.last_at = now;
    }

    /// The latest come first.
    pub fn recent(&self) -> Vec<Refusal> {
        let mut all = Vec::new();
        for table in [&self.of_accounts, &self.of_logins, &self.of_addresses] {
            all.extend(table.lock().values().cloned());
        }
        all.sort_by_key(|refusal| std::cmp::Reverse((refusal.last_at, refusal.first_at)));
        all
    }

    pub fn note_login_attempt(&self, name: Subject, address: IpAddr) {
        let mut table = self.login_addresses.lock();
        let addresses = table.entry(name, Vec::new);
        addresses.retain(|known| *known != address);
        if addresses.len() == ADDRESSES_PER_LOGIN {
            addresses.remove(0);
        }
        addresses.push(address);
    }

    pub fn addresses_of_login(&self, name: Subject) -> Vec<IpAddr> {
        self.login_addresses.lock().get(name).cloned().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(account: Option<&str>, address: IpAddr) -> RefusedCall<'_> {
        let caller = Subject::new("caller", format!("{account:?} {address}").as_bytes());
        RefusedCall { caller, account, login: None, address, route: None, limit: "a", counts_by: CountsBy::Other }
    }

    #[test]
    fn a_flood_of_addresses_does_not_push_a_customer_out() {
        let refusals = Refusals::default();
        refusals.note(refused(Some("acme"), [192, 0, 2, 1].into()), 0);
        for number in 0..20_000_u32 {
            refusals.note(refused(None, number.to_be_bytes().into()), 1);
        }
        let recent = refusals.recent();
        assert!(recent.len() < 10_000);
        assert_eq!(recent.last().unwrap().names.account.as_deref(), Some("acme"));
    }
}
