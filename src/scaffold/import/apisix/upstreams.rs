//! Where a route's calls go: its upstream, as `proxy-rewrite` changes it.

use indexmap::IndexMap;
use serde_json::Value;

use super::resources::Resources;
use super::routes::Route;
use super::variables::{is_reference, template};
use crate::config::{self, Name};
use crate::scaffold::import::Notes;
use crate::scaffold::import::source::Loose;
use crate::scaffold::yaml::{Map, Template};

/// The settings of the upstream for calls to `uri`.
pub fn convert(resources: &Resources, route: &Route, uri: &str, notes: &mut Notes) -> Result<Map, String> {
    let (own, rewrite) = (route.own, route.rewrite());
    let holder = if own["upstream_id"].is_null() && own["upstream"].is_null() { route.service } else { own };
    let upstream = match resources.named("upstreams", &holder["upstream_id"])? {
        Value::Null => &holder["upstream"],
        named => named,
    };
    let scheme = rewrite["scheme"].as_str().or(upstream["scheme"].as_str()).unwrap_or("http");
    if !["http", "https"].contains(&scheme) {
        return Err(format!("its upstream speaks {scheme}"));
    }
    let path = match rewrite["uri"].text() {
        // A reference holds the whole path, with its slash.
        Some(path) if is_reference(&path) => template(&path)?,
        Some(path) => constant(&format!("/{}", path.trim_start_matches('/')))?,
        None if rewrite["regex_uri"].is_blank() => template(&format!("/{}", uri.trim_start_matches('/')))?,
        None => return Err("`regex_uri` of `proxy-rewrite` cannot be carried over".into()),
    };
    let nodes = nodes(&upstream["nodes"], notes);
    if nodes.is_empty() {
        return Err("its upstream lists no `nodes`".into());
    }
    for key in ["tls", "checks", "hash_on", "retries"] {
        if !upstream[key].is_blank() && upstream[key] != "vars" {
            notes.insert(format!("An upstream's `{key}` is not carried over."));
        }
    }
    let urls = nodes.iter().map(|node| Ok(template(&format!("{scheme}://{node}"))?.then(path.clone())));
    let seconds = [own, upstream].iter().find_map(|holder| holder["timeout"]["read"].as_f64()).unwrap_or(60.0);
    // `pass_host` is applied after every plugin.
    let host = match upstream["pass_host"].as_str() {
        Some("rewrite") => &upstream["upstream_host"],
        Some("node") => &Value::Null,
        _ => &rewrite["host"],
    };
    let changes = header_changes(&rewrite["headers"], host)?;
    Ok(Map::of("url", urls.collect::<Result<Vec<_>, String>>()?)
        .with("timeout", format!("{seconds}s"))
        .with("headers", changes.values().flatten().cloned().collect::<Map>())
        .with_some("forward_headers", forward_headers(&changes)))
}

/// Refuses nginx's `$variables`, whose values depend on the call.
fn constant(text: &str) -> Result<Template, String> {
    let depends_on_call = !is_reference(text) && text.replace("${{", "").contains('$');
    if depends_on_call { Err("`proxy-rewrite` uses a `$variable`".into()) } else { template(text) }
}

/// The addresses that take calls while all is well. Nodes are a map from address to weight, or a list.
fn nodes(nodes: &Value, notes: &mut Notes) -> Vec<String> {
    let listed = nodes.as_array().into_iter().flatten().filter_map(|node| {
        let host = node["host"].text()?;
        let host = if host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{host}]") } else { host };
        let port = node["port"].text().map(|port| format!(":{port}")).unwrap_or_default();
        Some((host + &port, &node["weight"], node["priority"].as_i64().unwrap_or(0)))
    });
    let all: Vec<_> = nodes.entries().map(|(address, weight)| (address.clone(), weight, 0)).chain(listed).collect();
    if all.iter().any(|(_, weight, priority)| (weight, priority) != (&all[0].1, &all[0].2)) {
        notes.insert("Nodes now take equal shares of the calls. Backups and those of weight 0 are left out.".into());
    }
    let in_use = all.iter().filter(|(_, weight, _)| **weight != 0);
    let first = in_use.clone().map(|(.., priority)| *priority).max();
    in_use.filter(|(.., priority)| Some(*priority) == first).map(|(address, ..)| address.clone()).collect()
}

/// By the header's name in lower case: its name as written and its value, or `None` if it is removed.
type HeaderChanges = IndexMap<String, Option<(String, Template)>>;

/// `headers` has `add`, `set` and `remove`, which apply in that order. In its older form it is what to set.
fn header_changes(headers: &Value, host: &Value) -> Result<HeaderChanges, String> {
    let is_older_form =
        ["add", "set", "remove"].iter().all(|key| headers[key].is_null() || headers[key].text().is_some());
    let (given, removed) = match is_older_form {
        true => (vec![headers], &[][..]),
        false => (vec![&headers["add"], &headers["set"]], headers["remove"].items()),
    };
    let given = given.into_iter().flat_map(Loose::entries).map(|(name, value)| (name.as_str(), value));
    let mut changes = HeaderChanges::new();
    for (name, value) in given.chain((!host.is_null()).then_some(("Host", host))) {
        let text = value.text().ok_or_else(|| format!("`proxy-rewrite` does not give `{name}` one value"))?;
        let header = (name.parse::<Name>()?.written, constant(&text)?);
        changes.insert(name.to_ascii_lowercase(), (!text.is_empty()).then_some(header));
    }
    changes.extend(removed.iter().filter_map(Value::text).map(|name| (name.to_ascii_lowercase(), None)));
    Ok(changes)
}

/// `None` if the usual ones all get through.
fn forward_headers(changes: &HeaderChanges) -> Option<Vec<String>> {
    let usual = config::Upstream::default().forward_headers.into_iter();
    let (dropped, kept): (Vec<_>, _) = usual.partition(|name| changes.get(name.parsed.as_str()) == Some(&None));
    (!dropped.is_empty()).then(|| kept.into_iter().map(|name| name.written).collect())
}
