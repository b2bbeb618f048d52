//! The URL that reqwest is given for a replica.
//!
//! For each request, reqwest prints and parses its URL again, and hashes the host three times, byte by byte. That is a
//! twentieth of the gateway's time, and most of it goes if the host is a short plain word. So a replica on plain HTTP
//! goes by a made-up name that our own resolver knows. TLS needs the real one.

use std::net::SocketAddr;

use reqwest::Url;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use reqwest::header::HeaderValue;

pub(super) struct Target {
    pub url: Url,
    pub host: HeaderValue,
}

/// What each made-up name stands for, as `host:port`.
pub(super) struct Aliases(Vec<(String, String)>);

pub(super) fn targets(replicas: &[Url]) -> (Vec<Target>, Aliases) {
    let mut aliases = Vec::new();
    let target = |(index, replica): (usize, &Url)| {
        let mut url = replica.clone();
        let alias = format!("r{index}");
        let is_free = replicas.iter().all(|other| other.host_str() != Some(&alias));
        if let (Some(host), "http", true) = (replica.host_str(), replica.scheme(), is_free)
            && url.set_host(Some(&alias)).is_ok()
            && url.set_port(None).is_ok()
        {
            aliases.push((alias, format!("{host}:{}", replica.port().unwrap_or(80))));
        }
        Target { url, host: HeaderValue::from_str(replica.authority()).expect("a URL's host is ASCII") }
    };
    (replicas.iter().enumerate().map(target).collect(), Aliases(aliases))
}

impl Resolve for Aliases {
    fn resolve(&self, name: Name) -> Resolving {
        let known = self.0.iter().find(|(alias, _)| alias == name.as_str());
        // Port zero tells reqwest to take the URL's.
        let address = known.map_or_else(|| format!("{}:0", name.as_str()), |(_, address)| address.clone());
        Box::pin(async move {
            let found: Vec<SocketAddr> = tokio::net::lookup_host(address).await?.collect();
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}
