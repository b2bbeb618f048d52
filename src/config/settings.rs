//! The top level of the file. Comments on keys are what editors show for them.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Account, Address, Dynamic, Exceptions, Jwt, Limit, Name, Network, Plan, Route, Size, Span, Upstream};
use crate::graphql::{CostRule, Scalars};
use crate::limit::{OnFailure, Zone};

/// Parses a default that is written in the source.
pub(super) fn preset<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().expect("defaults are valid")
}

/// The configuration of querygate.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// Where to listen. Default: 127.0.0.1:8080.
    pub listen: Address,
    /// The URL at which callers reach the gateway, such as https://api.example.com/v1. Links then start with it.
    pub public_url: Option<String>,
    /// Worker threads. Default: one per core.
    pub workers: Option<usize>,
    /// The folder of .graphql and .gql files, relative to this file. Default: ../queries.
    pub queries: Option<PathBuf>,
    /// sqlite://FILE, relative to this file, or postgres://... Default: sqlite://querygate.db, if anything needs it.
    pub database: Option<String>,
    pub usage: Usage,
    /// Whose midnight starts the days, weeks and months of fixed windows. Default: UTC.
    pub time_zone: Option<Zone>,
    /// The listener for the admin API, the dashboard and metrics. Default: none.
    pub admin: Option<Admin>,
    /// The API reference at /docs and /openapi.json. `false` turns it off.
    pub docs: super::Docs,
    /// The most that cached replies may take up. Default: 64MiB.
    pub max_cache: Size,
    /// Proxies whose word is taken for the client's address.
    pub trusted_proxies: Vec<Network>,
    /// Where trusted proxies put the client's address. Default: X-Forwarded-For.
    pub client_ip_header: Name,
    /// IPv6 callers are counted by networks of this prefix length.
    pub ipv6_prefix: u8,
    /// The largest request body. Default: 1MiB.
    pub max_body: Size,
    /// The most that all request and reply bodies in memory may take up together. Default: 512MiB.
    pub max_buffered: Size,
    /// How long a caller has to send its headers, and again its body. Default: 10s.
    pub read_timeout: Span,
    /// How long an idle connection stays open. Keep it above your load balancer's. Default: 75s.
    pub keep_alive: Span,
    pub shutdown: Shutdown,
    /// Which rate-limit headers replies carry. Default: classic and ietf.
    pub rate_limit_headers: Vec<HeaderStyle>,
    pub cors: Option<Cors>,
    pub log: Log,
    /// GraphQL servers, by name.
    pub upstreams: IndexMap<String, Upstream>,
    pub auth: Auth,
    pub counters: Counters,
    /// Limits on every route, each with one counter across those routes.
    pub limits: IndexMap<String, Limit>,
    /// Plans, by name. `anonymous` is the plan of callers with no credential.
    pub plans: IndexMap<String, Plan>,
    pub accounts: IndexMap<String, Account>,
    /// Exceptions by address.
    pub networks: IndexMap<String, Exceptions>,
    /// Stored operations, by method and path: `GET /users/{id}`.
    pub routes: IndexMap<String, Route>,
    /// How URL text becomes each custom scalar. Default: as a string.
    pub scalars: Scalars,
    pub cost: CostRule,
    /// Takes raw GraphQL, and limits its cost.
    pub dynamic: Option<Dynamic>,
    /// Lets callers see their own plan, limits and usage. Write `{}` for the defaults.
    pub self_service: Option<super::SelfService>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: preset("127.0.0.1:8080"),
            public_url: None,
            workers: None,
            queries: None,
            database: None,
            usage: Usage::default(),
            time_zone: None,
            admin: None,
            docs: super::Docs::default(),
            max_cache: preset("64MiB"),
            trusted_proxies: Vec::new(),
            client_ip_header: preset("X-Forwarded-For"),
            ipv6_prefix: 56,
            max_body: preset("1MiB"),
            max_buffered: preset("512MiB"),
            read_timeout: Span::seconds(10),
            keep_alive: Span::seconds(75),
            shutdown: Shutdown::default(),
            rate_limit_headers: vec![HeaderStyle::Classic, HeaderStyle::Ietf],
            cors: None,
            log: Log::default(),
            upstreams: IndexMap::new(),
            auth: Auth::default(),
            counters: Counters::default(),
            limits: IndexMap::new(),
            plans: IndexMap::new(),
            accounts: IndexMap::new(),
            networks: IndexMap::new(),
            routes: IndexMap::new(),
            scalars: Scalars::new(),
            cost: CostRule::default(),
            dynamic: None,
            self_service: None,
        }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// How long usage is kept. Default: 400days.
    pub keep: Span,
}

impl Default for Usage {
    fn default() -> Self {
        Self { keep: preset("400days") }
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Admin {
    /// Default: 127.0.0.1:9090.
    pub listen: Address,
    /// Required. Callers send it as `Authorization: Bearer <token>`.
    pub token: String,
    /// A second token that can only read, as for Prometheus. Default: none.
    pub read_token: Option<String>,
}

impl Default for Admin {
    fn default() -> Self {
        Self { listen: preset("127.0.0.1:9090"), token: String::new(), read_token: None }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Shutdown {
    /// How long to keep serving while /readyz fails, so that a load balancer can turn away. Default: 0s.
    pub delay: Span,
    /// How long calls in flight then have to finish. Default: 30s.
    pub grace: Span,
}

impl Default for Shutdown {
    fn default() -> Self {
        Self { delay: Span::seconds(0), grace: Span::seconds(30) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HeaderStyle {
    /// RateLimit-Limit, RateLimit-Remaining and RateLimit-Reset.
    Classic,
    /// RateLimit-Policy and RateLimit.
    Ietf,
    /// X-RateLimit-Limit, X-RateLimit-Remaining and X-RateLimit-Reset.
    X,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Cors {
    /// Origins whose pages may call the gateway, such as https://app.example.com or https://*.example.com; or `*`.
    pub origins: Vec<String>,
    /// Whether those pages may send cookies.
    #[serde(default)]
    pub credentials: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Log {
    /// Whether to write a line for each call to standard output.
    pub access: bool,
    pub format: LogFormat,
    /// The least important events that go to standard error. A reload applies a change.
    pub level: LogLevel,
}

impl Default for Log {
    fn default() -> Self {
        Self { access: true, format: LogFormat::Text, level: LogLevel::Info }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Auth {
    /// The header that carries an API key. Default: X-API-Key.
    pub key_header: Name,
    pub jwt: Option<Jwt>,
}

impl Default for Auth {
    fn default() -> Self {
        Self { key_header: preset("X-API-Key"), jwt: None }
    }
}

/// Where counters are kept. Default: in memory.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Counters {
    /// One Redis or Valkey server: redis:// or rediss://.
    pub redis: Option<String>,
    /// Some nodes of a Redis Cluster.
    pub cluster: Option<Vec<String>>,
    pub sentinel: Option<Sentinel>,
    /// Starts every Redis key, so that separate fleets can share a server.
    pub prefix: String,
    /// PEM certificates to trust for rediss://, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The longest that a call waits for Redis. Default: 100ms.
    pub timeout: Span,
    pub on_failure: OnFailure,
    /// The most counters held in memory.
    pub max_keys: usize,
    /// The most calls that may queue under `wait` at once.
    pub max_queued: usize,
}

impl Default for Counters {
    fn default() -> Self {
        Self {
            redis: None,
            cluster: None,
            sentinel: None,
            prefix: "querygate".into(),
            ca_file: None,
            timeout: Span(Duration::from_millis(100)),
            on_failure: OnFailure::Local,
            max_keys: 5_000_000,
            max_queued: 10_000,
        }
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Sentinel {
    pub urls: Vec<String>,
    /// The master's name.
    pub service: String,
    /// For the master, if it differs from that in `urls`.
    pub username: Option<String>,
    /// For the master, if it differs from that in `urls`.
    pub password: Option<String>,
}
