//! Accounts, networks and tokens: whom the files know, and what is different for them.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashMap;
use ipnet::IpNet;

use super::{Build, Endpoint, Limit, LimitSet};
use crate::auth::jwt::Verifier;
use crate::auth::{Account, KeyHash, Tokens};
use crate::config::{ConfigPath, Jwt, Network, Overrides, Problems};
use crate::db::{TOKEN_PREFIX, hash_key};
use crate::spelling::hint;
use crate::upstream::{self, HeaderValue};

pub struct Plan {
    pub name: String,
    pub header: HeaderValue,
    pub limits: Vec<Arc<Limit>>,
}

#[derive(Default)]
pub struct Callers {
    pub accounts: BTreeMap<String, Arc<Account>>,
    pub by_key: HashMap<KeyHash, Arc<Account>>,
    pub tokens: Option<Tokens>,
    networks: HashMap<IpNet, Overrides>,
    /// Those that `networks` uses, longest first.
    prefix_lengths: Vec<u8>,
}

impl Callers {
    /// The overrides of each network that holds the address, narrowest first.
    pub fn network_overrides(&self, address: IpAddr) -> impl Iterator<Item = &Overrides> {
        self.prefix_lengths
            .iter()
            .filter_map(move |length| self.networks.get(&IpNet::new(address, *length).ok()?.trunc()))
    }
}

pub(super) fn check_overrides(
    overrides: &Overrides,
    limits: &BTreeMap<&str, Vec<&Limit>>,
    at: &ConfigPath,
    problems: &mut Problems,
) {
    for (name, value) in overrides {
        match limits.get(name.as_str()) {
            Some(namesakes) => {
                _ = problems
                    .check(&at.key(name), namesakes.iter().try_for_each(|limit| limit.quota_at(value).map(drop)))
            }
            None => problems.error(&at.key(name), format!("unknown limit `{name}`{}", hint(name, limits.keys()))),
        }
    }
}

/// What follows `sha256:`, for a key that is given as its hash.
pub(super) fn hash_digits(key: &str) -> Option<&str> {
    key.trim().split_once(':').filter(|(kind, _)| kind.eq_ignore_ascii_case("sha256")).map(|(_, digits)| digits.trim())
}

fn key_hash(key: &str) -> Result<KeyHash, &'static str> {
    let (key, mut hash) = (key.trim(), KeyHash::default());
    match hash_digits(key) {
        Some(digits) => {
            hex::decode_to_slice(digits, &mut hash).map(|()| hash).map_err(|_| "`sha256:` takes 64 hex digits")
        }
        None if key.is_empty() => Err("a key is empty"),
        None => Ok(hash_key(key.as_bytes())),
    }
}

impl Build<'_> {
    pub(super) fn callers(&mut self, limits: &LimitSet, endpoints: &[Endpoint]) -> Callers {
        let config = self.config;
        // A route that failed to build took its limits' names with it.
        let names_are_whole =
            endpoints.iter().filter(|endpoint| endpoint.route().is_some()).count() == config.routes.len();
        let limits = names_are_whole.then(|| limits.by_name(endpoints));
        let mut callers =
            Callers { tokens: config.auth.jwt.as_ref().and_then(|jwt| self.tokens(jwt)), ..Callers::default() };
        let networks = config.networks.iter().map(|(name, one)| ("networks", name, &one.overrides));
        let accounts = config.accounts.iter().map(|(name, one)| ("accounts", name, &one.overrides));
        if let Some(limits) = limits {
            for (section, name, overrides) in networks.chain(accounts).filter(|(.., overrides)| !overrides.is_empty()) {
                check_overrides(
                    overrides,
                    &limits,
                    &ConfigPath::root().key(section).key(name).key("overrides"),
                    &mut self.errors,
                );
            }
        }
        self.add_networks(&mut callers);
        for (name, account) in &config.accounts {
            self.add_account(name, account, &mut callers);
        }
        callers
    }

    fn add_networks(&mut self, callers: &mut Callers) {
        for (written, exceptions) in &self.config.networks {
            let at = ConfigPath::root().key("networks").key(written);
            let Some(Network(network)) = self.errors.check(&at, written.trim().parse::<Network>()) else { continue };
            if callers.networks.insert(network, exceptions.overrides.clone()).is_some() {
                self.warnings.push(format!("{at} replaces an earlier entry, which is also {network}"));
            }
            callers.prefix_lengths.push(network.prefix_len());
        }
        callers.prefix_lengths.sort_by_key(|length| std::cmp::Reverse(*length));
        callers.prefix_lengths.dedup();
    }

    fn add_account(&mut self, name: &str, config: &crate::config::Account, callers: &mut Callers) {
        let at = ConfigPath::root().key("accounts").key(name);
        match &config.plan {
            Some(plan) => self.check_plan(&at.key("plan"), plan),
            None if self.config.plans.keys().all(|plan| plan == "anonymous") => {}
            None => {
                self.errors.missing(&at.key("plan"), "give the account a plan, or it would escape every plan's limits")
            }
        }
        let account = Account::new(name.to_owned(), config.plan.clone(), config.overrides.clone());
        let Some(account) = account.filter(|_| !name.is_empty() && !name.starts_with(TOKEN_PREFIX)).map(Arc::new)
        else {
            return self.errors.error(
                &at,
                format!("a name cannot be empty, hold a control character or start with `{TOKEN_PREFIX}`"),
            );
        };
        for key in &config.keys {
            let Some(hash) = self.errors.check(&at.key("keys"), key_hash(key)) else { continue };
            if let Some(other) = callers.by_key.insert(hash, account.clone()).filter(|other| other.name != name) {
                self.errors.error(&at.key("keys"), format!("account `{}` has the same key", other.name));
            }
        }
        callers.accounts.insert(name.to_owned(), account);
    }

    fn tokens(&mut self, jwt: &Jwt) -> Option<Tokens> {
        let at = ConfigPath::root().key("auth").key("jwt");
        if let Some(plan) = &jwt.default_plan {
            self.check_plan(&at.key("default_plan"), plan);
        }
        // Keeping the verifier keeps its fetched keys, so a reload does not depend on the issuer being up.
        let previous =
            self.context.previous.as_ref().filter(|previous| previous.config().auth.jwt.as_ref() == Some(jwt));
        let kept = previous.and_then(|previous| previous.callers.tokens.as_ref()).filter(|_| jwt.jwks_url.is_some());
        let verifier = match (kept, jwt.public_key_file()) {
            (Some(tokens), _) => tokens.verifier.clone(),
            (None, file) => {
                let public_key = match file {
                    Some(file) => Some(self.files.named(file)?.to_owned()),
                    None => jwt.public_key.clone(),
                };
                let verifier =
                    Verifier::new(&Jwt { public_key, ..jwt.clone() }, Arc::new(|url| Box::pin(upstream::fetch(url))));
                Arc::new(verifier.map_err(|(key, problem)| self.errors.missing(&at.key(key), problem)).ok()?)
            }
        };
        let plans = self.config.plans.keys().filter(|plan| *plan != "anonymous").cloned().collect();
        Some(Tokens::new(verifier, plans, jwt.default_plan.clone()))
    }
}
