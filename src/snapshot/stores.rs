//! Where counters and the database are.

use std::path::PathBuf;

use super::Build;
use crate::config::{ConfigPath, Files};
use crate::limit::{RedisSettings, Topology};

const DEFAULT_FILE: &str = "querygate.db";

#[derive(Clone, PartialEq, Eq)]
pub struct Database {
    pub url: String,
    /// Set for SQLite.
    pub file: Option<PathBuf>,
    is_required: bool,
}

impl Database {
    /// A gateway that needs no database opens none, so that it can run on a read-only disk.
    pub fn is_needed(&self) -> bool {
        self.is_required || self.file.as_ref().is_some_and(|file| file.exists())
    }
}

/// The database that the files name, or the default one. A relative path starts at the configuration file.
fn database(files: &Files) -> Database {
    let config = &files.config;
    let is_required = config.database.is_some() || config.admin.is_some() || config.self_service.is_some();
    let url = config.database.as_deref().map_or(DEFAULT_FILE, str::trim);
    // A bare name is a file, unless it is PostgreSQL's `host=... password=...`, which must not end up as a file's name.
    let is_bare = !url.contains("://") && !url.split('?').next().is_some_and(|name| name.contains('='));
    let location = url.strip_prefix("sqlite://").or(url.strip_prefix("sqlite:")).or(is_bare.then_some(url));
    let location = location.map(|location| location.split_once('?').unwrap_or((location, "")));
    match location.filter(|(name, _)| !name.is_empty() && !name.starts_with(":memory:")) {
        Some((name, parameters)) => {
            let file = files.folder().join(name);
            let escaped = file.to_string_lossy().replace('%', "%25").replace('?', "%3F");
            Database { url: format!("sqlite://{escaped}?{parameters}"), file: Some(file), is_required }
        }
        None => Database { url: url.to_owned(), file: None, is_required },
    }
}

impl Build<'_> {
    pub(super) fn database(&mut self, has_lasting_limit: bool) -> Database {
        let mut database = database(self.files);
        let overrides = self.config.accounts.values().map(|account| &account.overrides);
        let mut overrides = overrides.chain(self.config.networks.values().map(|network| &network.overrides)).flatten();
        database.is_required |= self.needs_idempotency_records(database.file.is_some());
        database.is_required |= has_lasting_limit || overrides.any(|(_, value)| value.rate.is_lasting());
        if database.file.is_none()
            && !["postgres://", "postgresql://"].iter().any(|scheme| database.url.starts_with(scheme))
        {
            self.errors.error(&ConfigPath::root().key("database"), "expected sqlite://FILE or postgres://...");
        }
        database
    }

    pub(super) fn redis(&mut self) -> Option<RedisSettings> {
        let config = &self.config.counters;
        let at = ConfigPath::root().key("counters");
        self.check_positive(&at.key("timeout"), Some(config.timeout));
        if config.prefix.contains(['{', '}']) {
            self.errors.error(&at.key("prefix"), "braces would put every key on one cluster slot");
        }
        let (key, topology) = match (config.redis.clone(), config.cluster.clone(), config.sentinel.clone()) {
            (None, None, None) => return None,
            (Some(url), None, None) => ("redis", Topology::Single(url)),
            (None, Some(urls), None) => ("cluster", Topology::Cluster(urls)),
            (None, None, Some(crate::config::Sentinel { urls, service, username, password })) => {
                ("sentinel", Topology::Sentinel { urls, service, username, password })
            }
            _ => {
                self.errors.error(&at, "give only one of `redis`, `cluster` and `sentinel`");
                return None;
            }
        };
        self.errors.check(&at.key(key), topology.check_urls());
        let ca = config.ca_file.as_ref().and_then(|file| self.files.named(file)).map(|pem| pem.as_bytes().to_vec());
        Some(RedisSettings { topology, prefix: config.prefix.clone(), timeout: config.timeout.0, ca })
    }
}
