//! Finds the servers that hold counters, and connects to them.
//!
//! The redis crate's cluster client has one setting for all retries. With `retries(0)` it follows no `ASK` or `MOVED`.
//! With more, it also resends a command whose connection was lost, which could charge a call twice. We need the first
//! kind of retry without the second, and one way to reconnect in the background for all three topologies.

use std::ops::RangeInclusive;
use std::time::Duration;

use futures_util::future::select_ok;
use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, ErrorKind, RedisResult, TlsCertificates, Value,
};

pub(super) const SLOTS: u16 = 16384;

#[derive(Clone, PartialEq, Eq)]
pub struct RedisSettings {
    pub topology: Topology,
    pub prefix: String,
    pub timeout: Duration,
    /// PEM certificates to trust in place of the system's.
    pub ca: Option<Vec<u8>>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Topology {
    Single(String),
    Cluster(Vec<String>),
    /// The master takes the sentinels' credentials, unless it has its own.
    Sentinel {
        urls: Vec<String>,
        service: String,
        username: Option<String>,
        password: Option<String>,
    },
}

pub(super) type Layout = Vec<(RangeInclusive<u16>, ConnectionInfo)>;

/// The message never repeats the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum UrlError {
    #[error("give at least one URL")]
    Missing,
    #[error("is not a URL such as redis://:password@host:6379/0")]
    Malformed,
}

impl Topology {
    pub fn check_urls(&self) -> Result<(), UrlError> {
        let urls = match self {
            Self::Single(url) => std::slice::from_ref(url),
            Self::Cluster(urls) | Self::Sentinel { urls, .. } => urls,
        };
        if urls.is_empty() {
            Err(UrlError::Missing)
        } else if urls.iter().any(|url| url.parse::<ConnectionInfo>().is_err()) {
            Err(UrlError::Malformed)
        } else {
            Ok(())
        }
    }
}

impl RedisSettings {
    /// Connecting takes several round trips, and happens in the background, so it gets longer than a call does.
    pub(super) fn connect_timeout(&self) -> Duration {
        self.timeout.max(Duration::from_secs(1))
    }

    pub(super) async fn connect(&self, server: &ConnectionInfo) -> RedisResult<MultiplexedConnection> {
        let server = server.clone().set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let client = match (&self.ca, server.addr()) {
            (Some(ca), ConnectionAddr::TcpTls { .. }) => {
                Client::build_with_tls(server, TlsCertificates { client_tls: None, root_cert: Some(ca.clone()) })?
            }
            _ => Client::open(server)?,
        };
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        client.get_multiplexed_async_connection_with_config(&config).await
    }

    /// Asks all servers that might know at once, so that a frozen one delays nothing.
    pub(super) async fn discover(&self, known: &Layout) -> RedisResult<Layout> {
        let parse = |urls: &[String]| urls.iter().map(|url| url.parse()).collect::<RedisResult<Vec<ConnectionInfo>>>();
        let whole = |server| vec![(0..=SLOTS - 1, server)];
        match &self.topology {
            Topology::Single(url) => Ok(whole(url.parse()?)),
            Topology::Cluster(urls) => {
                let mut seeds = parse(urls)?;
                for (_, server) in known {
                    if seeds.iter().all(|seed| seed.addr() != server.addr()) {
                        seeds.push(server.clone());
                    }
                }
                Ok(select_ok(seeds.iter().map(|seed| Box::pin(self.ask_cluster(seed)))).await?.0)
            }
            Topology::Sentinel { urls, service, username, password } => {
                let sentinels = parse(urls)?;
                let (master, _) =
                    select_ok(sentinels.iter().map(|one| Box::pin(self.ask_sentinel(one, service)))).await?;
                let mut login = master.redis_settings().clone();
                if let Some(username) = username {
                    login = login.set_username(username);
                }
                if let Some(password) = password {
                    login = login.set_password(password);
                }
                Ok(whole(master.set_redis_settings(login)))
            }
        }
    }

    async fn ask_sentinel(&self, sentinel: &ConnectionInfo, service: &str) -> RedisResult<ConnectionInfo> {
        // A database number in the URL is meant for the master; a sentinel refuses SELECT.
        let without_database = sentinel.clone().set_redis_settings(sentinel.redis_settings().clone().set_db(0));
        let mut connection = self.connect(&without_database).await?;
        let master: Option<(String, u16)> =
            redis::cmd("SENTINEL").arg("get-master-addr-by-name").arg(service).query_async(&mut connection).await?;
        let (host, port) = master.ok_or((ErrorKind::InvalidClientConfig, "the sentinels do not know this service"))?;
        Ok(neighbour(sentinel, host, port))
    }

    async fn ask_cluster(&self, seed: &ConnectionInfo) -> RedisResult<Layout> {
        let mut connection = self.connect(seed).await?;
        let ranges: Vec<Vec<Value>> = redis::cmd("CLUSTER").arg("SLOTS").query_async(&mut connection).await?;
        let read = |range: &Vec<Value>| {
            let [Value::Int(first), Value::Int(last), Value::Array(master), ..] = &range[..] else { return None };
            let [host, Value::Int(port), ..] = &master[..] else { return None };
            let host = redis::from_redis_value_ref(host).unwrap_or_default();
            Some((*first as u16..=*last as u16, neighbour(seed, host, *port as u16)))
        };
        let layout: Layout = ranges.iter().filter_map(read).collect();
        if layout.is_empty() {
            Err((ErrorKind::InvalidClientConfig, "the cluster has no slots").into())
        } else {
            Ok(layout)
        }
    }
}

/// The server that a redirection names as `host:port`.
pub(super) fn redirected(from: &ConnectionInfo, address: &str) -> Option<ConnectionInfo> {
    let (host, port) = address.rsplit_once(':')?;
    Some(neighbour(from, host.to_owned(), port.parse().ok()?))
}

/// Another server, reached with the same credentials and TLS. An empty host means the same host.
fn neighbour(known: &ConnectionInfo, new_host: String, new_port: u16) -> ConnectionInfo {
    let mut address = known.addr().clone();
    match &mut address {
        ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
            *port = new_port;
            if !new_host.is_empty() {
                *host = new_host;
            }
        }
        other => *other = ConnectionAddr::Tcp(new_host, new_port),
    }
    known.clone().set_addr(address)
}
