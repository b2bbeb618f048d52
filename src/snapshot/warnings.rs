//! Settings that load, but are unsafe or probably not what was meant. No warning repeats a secret.

use super::Build;
use crate::config::ApiKey;

const MOST_NAMED: usize = 5;
const UNEXPANDED: &str = "is taken as written, with its `$`; a variable needs braces, as in `${NAME}`";

/// What follows `sha256:`, for a key that is given as its hash.
pub(super) fn hash_digits(key: &str) -> Option<&str> {
    let (kind, digits) = key.trim().split_once(':')?;
    kind.eq_ignore_ascii_case("sha256").then(|| digits.trim())
}

/// `$NAME` is how a shell names a variable, but here it is only text.
pub(super) fn is_unexpanded_variable(secret: &str) -> bool {
    let is_name = |name: &str| name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    secret.strip_prefix('$').is_some_and(is_name)
}

impl Build<'_> {
    pub(super) fn warn_of_doubtful_settings(&mut self) {
        if self.config.admin.as_ref().is_some_and(|admin| is_unexpanded_variable(admin.token.trim())) {
            self.warnings.push(format!("admin.token {UNEXPANDED}"));
        }
        self.warn_of_keys(is_unexpanded_variable, UNEXPANDED);
        self.warn_of_keys(|key| key.contains(char::is_whitespace), "holds a space; write several keys as [one, two]");

        self.warnings.extend(self.files.stray_characters().take(MOST_NAMED));

        let plans = &self.config.plans;
        let namesake = plans.keys().find(|plan| plan.trim().eq_ignore_ascii_case("anonymous"));
        if let Some(plan) = namesake.filter(|_| !plans.contains_key("anonymous")) {
            self.warnings
                .push(format!("the plan `{plan}` does not limit callers with no credential; `anonymous` would"));
        }
    }

    /// One warning for all accounts, as there may be thousands. A key that is given as a hash cannot be judged.
    fn warn_of_keys(&mut self, is_doubtful: fn(&str) -> bool, doubt: &str) {
        let is_doubtful = |ApiKey { key, .. }: &ApiKey| hash_digits(key).is_none() && is_doubtful(key.trim());
        let mut accounts = self.config.accounts.iter().filter(|(_, account)| account.keys.iter().any(is_doubtful));
        let named: Vec<_> = accounts.by_ref().take(MOST_NAMED).map(|(name, _)| format!("`{name}`")).collect();
        if !named.is_empty() {
            let more = match accounts.count() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            self.warnings.push(format!("an API key of {}{more} {doubt}", named.join(", ")));
        }
    }
}
