//! Accounts, networks and tokens: whom the files know, and what is different for them.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashMap;
use ipnet::IpNet;

use super::scopes::check_key_scopes;
use super::warnings::{hash_digits, is_unexpanded_variable};
use super::{Build, Endpoint, Limit, LimitSet};
use crate::auth::jwt::{Fetch, Verifier};
use crate::auth::{Account, Credential, KeyHash, KnownKey, Tokens};
use crate::clock::{Micros, parse_day};
use crate::config::{ApiKey, ConfigPath, Jwt, Literal, Network, Overrides, Problems};
use crate::db::{Attributes, check_attributes, hash_key};
use crate::spelling::hint;
use crate::upstream::{self, HeaderValue};

/// Sixteen random hex digits are 64 bits, which cannot be guessed over a network.
const SHORTEST_SECRET: usize = 16;

pub struct Plan {
    pub name: String,
    pub header: HeaderValue,
    pub limits: Vec<Arc<Limit>>,
}

#[derive(Default)]
pub struct Callers {
    pub accounts: BTreeMap<String, Arc<Account>>,
    pub by_key: HashMap<KeyHash, KnownKey>,
    pub key_names: HashMap<KeyHash, String>,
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
        let Some(namesakes) = limits.get(name.as_str()) else {
            problems.error(&at.key(name), format!("unknown limit `{name}`{}", hint(name, limits.keys())));
            continue;
        };
        if let Some(error) = namesakes.iter().find_map(|limit| limit.quota_at(value).err()) {
            problems.error(&at.key(name), error.to_string());
        }
    }
}

/// What is wrong with an API key or the admin token. The messages never repeat it.
#[derive(Debug, thiserror::Error)]
enum SecretError {
    #[error("a key is empty")]
    EmptyKey,
    #[error("`sha256:` takes 64 hex digits")]
    BadHash,
    #[error(
        "a key of fewer than {SHORTEST_SECRET} characters can be guessed; replace it with one from `openssl rand -hex \
         32`, or, if it cannot be changed, write it as `sha256:` and the digits from `printf %s KEY | sha256sum`"
    )]
    ShortKey,
    #[error(
        "a token of fewer than {SHORTEST_SECRET} characters can be guessed; replace it with one from `openssl rand \
         -hex 32`"
    )]
    ShortToken,
    #[error("this is taken as written, and so is too short; a variable needs braces, as in `${{NAME}}`")]
    Unexpanded,
}

fn check_length(secret: &str, if_short: SecretError) -> Result<(), SecretError> {
    if secret.chars().count() >= SHORTEST_SECRET {
        Ok(())
    } else if is_unexpanded_variable(secret) {
        Err(SecretError::Unexpanded)
    } else {
        Err(if_short)
    }
}

fn key_hash(key: &str) -> Result<KeyHash, SecretError> {
    if let Some(digits) = hash_digits(key) {
        let mut hash = KeyHash::default();
        hex::decode_to_slice(digits, &mut hash).map_err(|_| SecretError::BadHash)?;
        return Ok(hash);
    }
    let key = key.trim();
    if key.is_empty() {
        return Err(SecretError::EmptyKey);
    }
    check_length(key, SecretError::ShortKey)?;
    Ok(hash_key(key.as_bytes()))
}

impl Build<'_> {
    pub(super) fn callers(&mut self, limits: &LimitSet, endpoints: &[Endpoint]) -> Callers {
        let config = self.config;
        let tokens = config.auth.jwt.as_ref().and_then(|jwt| self.tokens(jwt));
        let mut callers = Callers { tokens, ..Callers::default() };
        self.check_admin_token();
        self.check_all_overrides(limits, endpoints);
        self.add_networks(&mut callers);
        for (name, account) in &config.accounts {
            self.add_account(name, account, &mut callers);
        }
        callers
    }

    /// A token that is missing altogether is reported with the other settings.
    fn check_admin_token(&mut self) {
        let Some(admin) = &self.config.admin else { return };
        let at = ConfigPath::root().key("admin");
        let token = admin.token.trim();
        if !token.is_empty() {
            self.errors.check(&at.key("token"), check_length(token, SecretError::ShortToken));
        }
        if let Some(read_token) = admin.read_token.as_deref().map(str::trim) {
            self.errors.check(&at.key("read_token"), check_length(read_token, SecretError::ShortToken));
            if read_token == token {
                self.errors.error(&at.key("read_token"), "this is the same as `token`, so it could change everything");
            }
        }
    }

    fn check_all_overrides(&mut self, limits: &LimitSet, endpoints: &[Endpoint]) {
        // The limits of a route that failed to build are missing, so overrides of them would seem to be misspelt.
        let built_routes = endpoints.iter().filter(|endpoint| endpoint.route().is_some()).count();
        if built_routes != self.config.routes.len() {
            return;
        }
        let limits = limits.by_name(endpoints);
        let networks = self.config.networks.iter().map(|(name, network)| ("networks", name, &network.overrides));
        let accounts = self.config.accounts.iter().map(|(name, account)| ("accounts", name, &account.overrides));
        for (section, name, overrides) in networks.chain(accounts) {
            if !overrides.is_empty() {
                let at = ConfigPath::root().key(section).key(name).key("overrides");
                check_overrides(overrides, &limits, &at, &mut self.errors);
            }
        }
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
        let starts = config.starts.as_deref().and_then(|text| self.errors.check(&at.key("starts"), parse_day(text)));
        let attributes = self.attributes(&at.key("attributes"), config);
        let account = Account::new(name.to_owned(), config.plan.clone(), config.overrides.clone());
        let account = account.map(|account| account.with_details(starts, attributes));
        let Some(account) = account.filter(|_| !name.is_empty()).map(Arc::new) else {
            return self.errors.error(&at, "a name cannot be empty or hold a control character");
        };
        for key in &config.keys {
            self.add_key(&at.key("keys"), key, &account, callers);
        }
        callers.accounts.insert(name.to_owned(), account);
    }

    fn add_key(&mut self, at: &ConfigPath, config: &ApiKey, account: &Arc<Account>, callers: &mut Callers) {
        let Some(hash) = self.errors.check(at, key_hash(&config.key)) else { return };
        // A route that could not be read is left out, so its scopes would seem to be misspelt.
        if let Some(scopes) = &config.scopes
            && !self.errors.has_left_out_within(&ConfigPath::root().key("routes"))
        {
            self.errors.check(at, check_key_scopes(self.config, scopes));
        }
        let scopes = config.scopes.as_deref().map(Arc::from);
        let credential = Credential { account: account.clone(), expires: Micros::MAX, scopes: scopes.clone() };
        if let Some(KnownKey { credential: other, .. }) = callers.by_key.insert(hash, credential.into()) {
            if other.account.name != account.name {
                self.errors.error(at, format!("account `{}` has the same key", other.account.name));
            } else if other.scopes != scopes {
                self.errors.error(at, "one key is listed twice, with different scopes");
            }
        }
        callers.key_names.extend(config.name.clone().map(|name| (hash, name)));
    }

    fn attributes(&mut self, at: &ConfigPath, config: &crate::config::Account) -> Attributes {
        let mut attributes = Attributes::new();
        for (name, Literal(json)) in &config.attributes {
            // A number that is out of range becomes a null, which the check refuses.
            attributes.insert(name.clone(), serde_json::from_str(json).unwrap_or_default());
        }
        self.errors.check(at, check_attributes(&attributes));
        attributes
    }

    fn tokens(&mut self, jwt: &Jwt) -> Option<Tokens> {
        let at = ConfigPath::root().key("auth").key("jwt");
        if let Some(plan) = &jwt.default_plan {
            self.check_plan(&at.key("default_plan"), plan);
        }
        let verifier = match self.previous_verifier(jwt) {
            Some(verifier) => verifier,
            None => Arc::new(self.new_verifier(&at, jwt)?),
        };
        let plans = self.config.plans.keys().filter(|plan| *plan != "anonymous").cloned().collect();
        Some(Tokens::new(verifier, plans))
    }

    /// Keeping the verifier keeps its fetched keys, so a reload does not depend on the issuer being up.
    fn previous_verifier(&self, jwt: &Jwt) -> Option<Arc<Verifier>> {
        let verifier = &self.context.previous.as_ref()?.callers.tokens.as_ref()?.verifier;
        (jwt.jwks_url.is_some() && verifier.settings() == jwt).then(|| verifier.clone())
    }

    fn new_verifier(&mut self, at: &ConfigPath, jwt: &Jwt) -> Option<Verifier> {
        let mut settings = jwt.clone();
        if let Some(file) = jwt.public_key_file() {
            settings.public_key = Some(self.files.named(file)?.to_owned());
        }
        let fetch: Fetch = Arc::new(|url| Box::pin(async { Ok(upstream::fetch(url).await?) }));
        match Verifier::new(&settings, fetch) {
            Ok(verifier) => Some(verifier),
            Err(error) => {
                self.errors.missing(&at.key(error.key()), error.to_string());
                None
            }
        }
    }
}
