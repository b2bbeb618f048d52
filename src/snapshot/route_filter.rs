//! The routes that a top-level or plan limit applies to.

use foldhash::HashSet;

use super::Build;
use super::limit::route_key;
use crate::config::{self, ConfigPath, RouteName, RoutePattern};
use crate::spelling::hint;

/// Patterns are matched when the snapshot is built, so this holds the keys of endpoints.
#[derive(Default)]
pub(super) struct RouteFilter {
    /// `None` for all.
    only: Option<HashSet<String>>,
    except: HashSet<String>,
}

impl RouteFilter {
    pub fn admits(&self, endpoint_key: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(endpoint_key)) && !self.except.contains(endpoint_key)
    }
}

impl Build<'_> {
    pub(super) fn route_filter(&mut self, at: &ConfigPath, limit: &config::Limit) -> RouteFilter {
        if limit.routes.is_none() && limit.except.is_empty() {
            return RouteFilter::default();
        }
        let dynamic = self.config.dynamic.iter().map(|dynamic| format!("POST {}", dynamic.path));
        let names = self.config.routes.keys().cloned().chain(dynamic);
        let all: Vec<RouteName> = names.filter_map(|name| name.parse().ok()).collect();
        let only = limit.routes.as_ref().map(|patterns| self.keys_matching(&at.key("routes"), patterns, &all));
        let except = self.keys_matching(&at.key("except"), &limit.except, &all);
        if only.as_ref().is_some_and(|only| !only.is_empty() && only.is_subset(&except)) {
            self.errors.error(&at.key("except"), "this leaves out every route in `routes`");
        }
        RouteFilter { only, except }
    }

    fn keys_matching(&mut self, at: &ConfigPath, patterns: &[RoutePattern], all: &[RouteName]) -> HashSet<String> {
        let mut keys = HashSet::default();
        for pattern in patterns {
            let mut matching = all.iter().filter(|route| pattern.matches(route)).peekable();
            if matching.peek().is_none() {
                let message = match pattern.exact().map(|name| name.to_string()) {
                    Some(name) => format!("unknown route `{name}`{}", hint(&name, self.config.routes.keys())),
                    None => format!("no route matches `{pattern}`"),
                };
                self.errors.missing(at, message);
            }
            keys.extend(matching.map(route_key));
        }
        keys
    }
}
