//! Where a route's calls go: its upstream, as `proxy-rewrite` changes it.

use std::net::Ipv6Addr;

use super::headers::{HeaderChanges, SecretHeaders, constant};
use super::obstacle::Obstacle;
use super::resources::Resources;
use super::routes::Route;
use super::variables::{is_reference, template};
use crate::scaffold::import::Notes;
use crate::scaffold::import::setting::{ABSENT, Setting};
use crate::scaffold::yaml::{Map, Template};

const DEFAULT_TIMEOUT_SECONDS: f64 = 60.0;

/// The settings of the upstream for calls to `uri`.
pub fn convert(
    resources: &Resources,
    route: &Route,
    uri: &str,
    secrets: &mut SecretHeaders,
    notes: &mut Notes,
) -> Result<Map, Obstacle> {
    let upstream = find(resources, route)?;
    let rewrite = route.plugin("proxy-rewrite");
    upstream["type"].accept("roundrobin");
    // The Admin API fills these in where they were not given.
    upstream["hash_on"].accept("vars");
    rewrite["use_real_request_uri_unsafe"].accept(false);

    let scheme = rewrite["scheme"].text().or_else(|| upstream["scheme"].text()).unwrap_or("http".into());
    if scheme != "http" && scheme != "https" {
        return Err(Obstacle::Scheme(scheme));
    }
    let path = path(rewrite, uri)?;
    let mut urls = Vec::new();
    for address in addresses(&upstream["nodes"], notes) {
        urls.push(template(&format!("{scheme}://{address}"))?.then(path.clone()));
    }
    if urls.is_empty() {
        return Err(Obstacle::NoNodes);
    }
    let seconds = [route.own, upstream].iter().find_map(|holder| holder["timeout"]["read"].number());
    // APISIX applies `pass_host` after every plugin.
    let host = match upstream["pass_host"].one_of(&["pass", "rewrite", "node"]) {
        Some("rewrite") => &upstream["upstream_host"],
        Some("node") => &ABSENT,
        _ => &rewrite["host"],
    };
    let changes = HeaderChanges::read(&rewrite["headers"], host, secrets)?;
    Ok(Map::of("url", urls)
        .with("timeout", format!("{}s", seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS)))
        .with("headers", changes.headers())
        .with_some("forward_headers", changes.forward_headers()))
}

/// A route's own upstream comes before its service's, and one that is named by id before one written in place.
fn find<'a>(resources: &'a Resources, route: &Route<'a>) -> Result<&'a Setting, Obstacle> {
    let has_own = !route.own["upstream_id"].is_null() || !route.own["upstream"].is_null();
    let holder = if has_own { route.own } else { route.service };
    let named = resources.named("upstreams", &holder["upstream_id"])?;
    Ok(if named.is_null() { &holder["upstream"] } else { named })
}

fn path(rewrite: &Setting, uri: &str) -> Result<Template, Obstacle> {
    let absolute = |path: &str| format!("/{}", path.trim_start_matches('/'));
    match rewrite["uri"].text() {
        // A reference holds the whole path, with its slash.
        Some(path) if is_reference(&path) => template(&path),
        Some(path) => constant(&absolute(&path)),
        None if rewrite["regex_uri"].is_blank() => template(&absolute(uri)),
        None => Err(Obstacle::RegexUri),
    }
}

struct Node {
    address: String,
    weight: Option<f64>,
    priority: i64,
}

impl Node {
    fn from_list_item(node: &Setting) -> Option<Self> {
        let host = node["host"].text()?;
        let mut address = if host.parse::<Ipv6Addr>().is_ok() { format!("[{host}]") } else { host };
        if let Some(port) = node["port"].text() {
            address += &format!(":{port}");
        }
        let priority = node["priority"].number().unwrap_or(0.0) as i64;
        Some(Self { address, weight: node["weight"].number(), priority })
    }
}

/// The addresses that take calls while all is well. `nodes` is a map from address to weight, or a list.
fn addresses(nodes: &Setting, notes: &mut Notes) -> Vec<String> {
    let mut all: Vec<Node> = if nodes.is_map() {
        let node = |(address, weight): (&str, &Setting)| Node {
            address: address.into(),
            weight: weight.number(),
            priority: 0,
        };
        nodes.entries().map(node).collect()
    } else {
        nodes.items().iter().filter_map(Node::from_list_item).collect()
    };
    if all.iter().any(|node| node.weight != all[0].weight || node.priority != all[0].priority) {
        notes.insert("Nodes now take equal shares of the calls. Backups and those of weight 0 are left out.".into());
    }
    all.retain(|node| node.weight != Some(0.0));
    let highest_priority = all.iter().map(|node| node.priority).max();
    all.retain(|node| Some(node.priority) == highest_priority);
    all.into_iter().map(|node| node.address).collect()
}
