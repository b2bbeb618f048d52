//! Checks the scopes that routes list and that keys are given.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::Build;
use crate::auth::{READ_SCOPE, WRITE_SCOPE};
use crate::config::{self, Config, ConfigPath};
use crate::graphql::Kind;
use crate::spelling::hint;

#[derive(Debug, thiserror::Error)]
pub enum InvalidScopes {
    #[error("give at least one scope, or leave `scopes` out for a key that may do all that its plan may")]
    Empty,
    #[error("there is no scope {scope:?}{hint}")]
    Unknown { scope: String, hint: String },
}

/// A key's scopes must be built in, or listed by a route. A misspelt one would make a key that can call nothing.
pub fn check_key_scopes(config: &Config, scopes: &[String]) -> Result<(), InvalidScopes> {
    if scopes.is_empty() {
        return Err(InvalidScopes::Empty);
    }
    let of_routes = config.routes.values().flat_map(|route| &route.scopes).map(String::as_str);
    let known: BTreeSet<_> = of_routes.chain([READ_SCOPE, WRITE_SCOPE]).collect();
    match scopes.iter().find(|scope| !known.contains(scope.as_str())) {
        Some(scope) => Err(InvalidScopes::Unknown { scope: scope.clone(), hint: hint(scope, known) }),
        None => Ok(()),
    }
}

/// The scopes of which a key needs one, for an operation of this kind on a route that lists `of_route`.
pub fn scopes_allowing(kind: Kind, of_route: &[String]) -> SmallVec<[&str; 4]> {
    let built_in = if kind == Kind::Query { READ_SCOPE } else { WRITE_SCOPE };
    of_route.iter().map(String::as_str).filter(|scope| *scope != built_in).chain([built_in]).collect()
}

impl Build<'_> {
    pub(super) fn route_scopes(&mut self, route_at: &ConfigPath, route: &config::Route) -> Vec<String> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:/".contains(&byte);
        if route.scopes.iter().any(|scope| scope.is_empty() || !scope.bytes().all(is_allowed)) {
            let message = "a scope's name has only ASCII letters, digits and `-_.:/`; write several as a list";
            self.errors.error(&route_at.key("scopes"), message);
        }
        route.scopes.clone()
    }
}
