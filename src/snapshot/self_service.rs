//! The paths at which callers see and manage their own account.

use std::sync::Arc;

use super::Build;
use super::endpoint::Endpoint;
use super::limit::{Limit, Namesakes, Place};
use crate::config::{self, Allowance, ConfigPath};

const LIMIT_NAME: &str = "self_service";
const RESERVED_PATHS: [&str; 4] = ["/healthz", "/readyz", "/docs", "/openapi.json"];

pub struct SelfService {
    /// It has no slash at its end.
    pub path: String,
    /// `None` if callers may not manage keys.
    pub max_keys: Option<u32>,
    pub limit: Arc<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnResource<'p> {
    Account,
    Usage,
    Keys,
    Key { id: &'p str },
}

impl OwnResource<'_> {
    pub fn methods(self) -> &'static [&'static str] {
        match self {
            Self::Account | Self::Usage => &["GET", "HEAD"],
            Self::Keys => &["GET", "HEAD", "POST"],
            Self::Key { .. } => &["DELETE"],
        }
    }
}

impl SelfService {
    /// Other paths under `path` are left to the routes.
    pub fn resource_at<'p>(&self, path: &'p str) -> Option<OwnResource<'p>> {
        let rest = path.strip_prefix(&self.path)?;
        match rest.strip_suffix('/').unwrap_or(rest) {
            "" => Some(OwnResource::Account),
            "/usage" => Some(OwnResource::Usage),
            _ if self.max_keys.is_none() => None,
            "/keys" => Some(OwnResource::Keys),
            rest => rest.strip_prefix("/keys/").filter(|id| !id.contains('/')).map(|id| OwnResource::Key { id }),
        }
    }
}

impl Build<'_> {
    pub(super) fn self_service(&mut self, endpoints: &[Endpoint]) -> Option<SelfService> {
        let config = self.config.self_service.as_ref()?;
        let at = ConfigPath::root().key("self_service");
        let path = config.path.trim().trim_end_matches('/').to_owned();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte);
        if !path.starts_with('/') || !path.bytes().all(is_plain) {
            self.errors.error(&at.key("path"), "expected a path such as /account, of ASCII letters, digits and `-_./`");
        } else if RESERVED_PATHS.contains(&path.as_str()) {
            self.errors.error(&at.key("path"), "the gateway has a page of its own at this path");
        }
        if config.max_keys == 0 {
            self.errors.error(&at.key("max_keys"), "must be at least 1; to turn keys off, write `keys: false`");
        }
        if matches!(config.rate, Allowance::Slots(_)) || config.rate.is_lasting() {
            self.errors.error(&at.key("rate"), "expected a rate for less than a day, such as 60/min");
            return None;
        }
        let settings = config::Limit { rate: Some(config.rate), ..config::Limit::default() };
        let limit = self.limit(&at, (LIMIT_NAME, &settings), (Place::Endpoint, LIMIT_NAME), Namesakes::default());
        let service = SelfService { path, max_keys: config.keys.then_some(config.max_keys), limit };
        for endpoint in endpoints.iter().filter(|endpoint| service.resource_at(&endpoint.name.path()).is_some()) {
            let message = "`self_service` answers at this path; move the route, or set `self_service.path`";
            self.errors.error(&endpoint.at, message);
        }
        Some(service)
    }
}
