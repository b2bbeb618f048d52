//! What a route and its upstream say about errors: their statuses, and which messages callers may see.

use std::collections::HashSet;

use foldhash::HashMap;
use regex::Regex;

use super::Build;
use crate::config::{self, ConfigPath, DottedPath, ErrorStatuses};

pub struct ErrorPolicy {
    /// The route's rules, and then its upstream's.
    rules: Vec<ErrorRule>,
    /// The route's `errors` over its upstream's, by folded code.
    statuses: HashMap<String, u16>,
    code_at: Option<DottedPath>,
    pub exposes_errors: bool,
}

#[derive(Clone)]
pub struct ErrorRule {
    when_message: Option<Regex>,
    /// Folded.
    when_code: Option<String>,
    when_type: Option<String>,
    pub status: u16,
    pub code: Option<String>,
    pub detail: Option<String>,
}

/// Codes match in any letter case, and with or without `_`, `-` and spaces.
pub fn fold_code(code: &str) -> String {
    code.to_lowercase().replace(['_', '-', ' '], "")
}

impl ErrorPolicy {
    /// The first rule whose conditions an error meets.
    pub fn first_rule(
        &self,
        message: Option<&str>,
        codes: &[impl AsRef<str>],
        type_name: Option<&str>,
    ) -> Option<&ErrorRule> {
        let has_message = |pattern: &Regex| message.is_some_and(|message| pattern.is_match(message));
        let has_code = |wanted: &String| codes.iter().any(|code| fold_code(code.as_ref()) == *wanted);
        self.rules.iter().find(|rule| {
            rule.when_message.as_ref().is_none_or(has_message)
                && rule.when_code.as_ref().is_none_or(has_code)
                && rule.when_type.as_deref().is_none_or(|wanted| Some(wanted) == type_name)
        })
    }

    /// The status that `errors` gives a code.
    pub fn configured(&self, code: &str) -> Option<u16> {
        self.statuses.get(&fold_code(code)).copied()
    }

    /// The status of an error that nothing else gives one.
    pub fn fallback(&self) -> u16 {
        self.configured("default").unwrap_or(502)
    }

    pub fn code_at(&self) -> Option<&[String]> {
        self.code_at.as_ref().map(|path| &path.0[..])
    }

    /// The GraphQL types that rules name as errors.
    pub fn named_types(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().filter_map(|rule| rule.when_type.as_deref())
    }
}

impl Build<'_> {
    /// `inherited_rules` are the upstream's, which are compiled once for all of its routes.
    pub(super) fn error_policy(
        &mut self,
        at: &ConfigPath,
        route: &config::Route,
        upstream: &config::Upstream,
        inherited_rules: &[ErrorRule],
    ) -> ErrorPolicy {
        self.check_error_statuses(&at.key("errors"), &route.errors);
        let mut rules = self.error_rules(&at.key("error_rules"), &route.error_rules);
        rules.extend_from_slice(inherited_rules);
        ErrorPolicy {
            rules,
            statuses: upstream
                .errors
                .iter()
                .chain(&route.errors)
                .map(|(code, status)| (fold_code(code), status.0))
                .collect(),
            code_at: upstream.error_code_at.clone(),
            exposes_errors: route.expose_errors.unwrap_or(upstream.expose_errors),
        }
    }

    pub(super) fn check_error_statuses(&mut self, at: &ConfigPath, statuses: &ErrorStatuses) {
        let mut seen = HashSet::new();
        for (code, status) in statuses {
            if !seen.insert(fold_code(code)) {
                self.errors.error(&at.key(code), "this code is given twice, in another spelling");
            }
            self.check_error_status(&at.key(code), status.0);
        }
    }

    pub(super) fn error_rules(&mut self, at: &ConfigPath, rules: &[config::ErrorRule]) -> Vec<ErrorRule> {
        rules.iter().enumerate().filter_map(|(index, rule)| self.error_rule(&at.key(index), rule)).collect()
    }

    fn error_rule(&mut self, at: &ConfigPath, rule: &config::ErrorRule) -> Option<ErrorRule> {
        let when = &rule.when;
        if when.message.is_none() && when.code.is_none() && when.r#type.is_none() {
            self.errors.missing(&at.key("when"), "give a `message`, a `code` or a `type` to match");
        }
        self.check_error_status(&at.key("status"), rule.status.0);
        let when_message = when.message.as_deref().map(Regex::new).transpose();
        Some(ErrorRule {
            when_message: self.errors.check(&at.key("when").key("message"), when_message)?,
            when_code: when.code.as_deref().map(fold_code),
            when_type: when.r#type.clone(),
            status: rule.status.0,
            code: rule.code.clone(),
            detail: rule.detail.clone(),
        })
    }

    fn check_error_status(&mut self, at: &ConfigPath, status: u16) {
        if status < 400 {
            self.errors.error(at, "an error's status must be 4xx or 5xx");
        }
    }
}
