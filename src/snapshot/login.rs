//! Login routes: three limits on guessing.

use std::sync::Arc;

use super::limit::{Namesakes, rate_of};
use super::{Backend, Build, Limit, Place};
use crate::config::{self, Allowance, ConfigPath, DottedPath, Per};
use crate::graphql::Operation;
use crate::limit::{Algorithm, CounterId};
use crate::spelling::hint;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoginPart {
    Ip,
    Account,
    AccountAndIp,
}

impl LoginPart {
    pub(super) fn counts(self) -> &'static str {
        match self {
            Self::Ip => "ip (failed logins)",
            Self::Account => "login name (failed logins)",
            Self::AccountAndIp => "login name and ip (failed logins)",
        }
    }
}

pub struct Login {
    pub account: DottedPath,
    /// `None` where every attempt counts.
    pub success: Option<DottedPath>,
    /// Names the exemptions that addresses earn by logging in.
    pub exemptions: CounterId,
}

fn success(config: &config::Login) -> Option<DottedPath> {
    Some(config.success.clone()).filter(|path| !path.to_string().eq_ignore_ascii_case("none"))
}

fn rates(config: &config::Login) -> [(LoginPart, &'static str, Allowance); 3] {
    let rate =
        |given: Option<Allowance>, default: &str| given.unwrap_or_else(|| default.parse().expect("defaults are valid"));
    [
        (LoginPart::Ip, "per_ip", rate(config.per_ip, "30/15min")),
        (LoginPart::Account, "per_account", rate(config.per_account, "20/15min")),
        (LoginPart::AccountAndIp, "per_account_and_ip", rate(config.per_account_and_ip, "5/15min")),
    ]
}

impl Build<'_> {
    pub(super) fn login(
        &mut self,
        at: &ConfigPath,
        config: &config::Login,
        operation: &Operation,
        backend: &Backend,
    ) -> (Login, Vec<Arc<Limit>>) {
        let at = at.key("login");
        let path = &config.account.0;
        match (operation.variables.iter().find(|variable| variable.name == path[0]), backend.schema()) {
            (None, _) => {
                let hint = hint(&path[0], operation.variables.iter().map(|variable| &variable.name));
                self.errors
                    .error(&at.key("account"), format!("`{}` has no variable `{}`{hint}", operation.name, path[0]));
            }
            (Some(variable), Some(schema)) => {
                let found = schema
                    .check_input_path(&variable.ty, &path[1..])
                    .map_err(|error| error.to_string())
                    .and_then(|ty| {
                        let is_name = !ty.is_list() && schema.inner().get_input_object(ty.inner_named_type()).is_none();
                        if is_name { Ok(()) } else { Err(format!("this is `{ty}`; name a string or a number")) }
                    });
                self.schema_problems(backend).check(&at.key("account"), found);
            }
            (Some(_), None) => {}
        }
        let scope = self.login_scope(config, &backend.upstream.name);
        let limits = rates(config).map(|(part, key, rate)| {
            let limit = config::Limit {
                rate: Some(rate),
                algorithm: Some(Algorithm::SlidingLog),
                per: vec![Per::Ip],
                ..Default::default()
            };
            self.limit(
                &at.key(key),
                (&format!("login_{key}"), &limit),
                (Place::Login(part), &scope),
                Namesakes::default(),
            )
        });
        let exemptions = CounterId::new(&[&scope, "exemptions"]);
        (Login { account: config.account.clone(), success: success(config), exemptions }, limits.into())
    }

    /// Routes to one upstream with equal settings share counters. The usual rates are no part of the counters' names,
    /// so that changing them forgets no guess; only a route that differs from the others has its rates there.
    fn login_scope(&self, config: &config::Login, upstream: &str) -> String {
        let has_success = success(config).is_some();
        let routes = self.config.routes.values();
        let on_upstream = routes.filter(|route| route.upstream.as_deref().is_none_or(|name| name == upstream));
        let logins = on_upstream.filter_map(|route| route.login.as_ref());
        let alike = logins.filter(|login| success(login).is_some() == has_success);
        let rates_given = |login: &&config::Login| {
            [login.per_ip, login.per_account, login.per_account_and_ip].iter().flatten().count()
        };
        let usual = alike.min_by_key(rates_given);
        let variant = if usual.is_some_and(|usual| rates(usual) == rates(config)) {
            String::new()
        } else {
            rates(config).map(|(.., rate)| rate_of(rate).map(|rate| rate.to_string()).unwrap_or_default()).join(" ")
        };
        format!("login {has_success} {variant} {upstream}")
    }
}
