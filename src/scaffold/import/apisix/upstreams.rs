//! Where a route's calls go: its upstream, as `proxy-rewrite` changes it.

use serde_json::Value;

use super::resources::{Resources, template};
use crate::config::{self, Name};
use crate::scaffold::import::Notes;
use crate::scaffold::import::source::Loose;
use crate::scaffold::yaml::Map;

/// The settings of the upstream for calls to `uri`.
pub fn convert(
    resources: &Resources,
    [route, service]: [&Value; 2],
    rewrite: &Value,
    uri: &str,
    notes: &mut Notes,
) -> Result<Map, String> {
    let holder = if route["upstream_id"].is_null() && route["upstream"].is_null() { service } else { route };
    let upstream = match resources.named("upstreams", &holder["upstream_id"])? {
        Value::Null => &holder["upstream"],
        named => named,
    };
    let scheme = rewrite["scheme"].as_str().or(upstream["scheme"].as_str()).unwrap_or("http");
    if !["http", "https"].contains(&scheme) {
        return Err(format!("its upstream speaks {scheme}"));
    }
    let path = match rewrite["uri"].text() {
        Some(path) => constant(path)?,
        None if rewrite["regex_uri"].is_blank() => uri.to_owned(),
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
    let urls = nodes.iter().map(|node| template(&format!("{scheme}://{node}/{}", path.trim_start_matches('/'))));
    let seconds = [route, upstream].iter().find_map(|holder| holder["timeout"]["read"].as_f64()).unwrap_or(60.0);
    let host =
        rewrite["host"].text().or(upstream["upstream_host"].text().filter(|_| upstream["pass_host"] == "rewrite"));
    Ok(Map::of("url", urls.collect::<Vec<_>>())
        .with("timeout", format!("{seconds}s"))
        .with("headers", set_headers(&rewrite["headers"])?.with_some("Host", host.as_deref().map(template)))
        .with_some("forward_headers", forward_headers(&rewrite["headers"])))
}

/// Refuses nginx's `$variables`, whose values depend on the call.
fn constant(text: String) -> Result<String, String> {
    let has_variable = text.replace("${{", "").contains('$');
    if has_variable { Err("`proxy-rewrite` uses a `$variable`".into()) } else { Ok(text) }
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

/// `headers` has `set`, `add` and `remove`, or in its older form is what to set.
fn set_headers(headers: &Value) -> Result<Map, String> {
    let all = [headers, &headers["add"], &headers["set"]].into_iter().flat_map(Loose::entries);
    all.filter_map(|(name, value)| Some((name, value.text().filter(|text| !text.is_empty())?)))
        .map(|(name, value)| Ok((name.parse::<Name>()?.written, template(&constant(value)?))))
        .collect()
}

/// `None` if the usual ones all get through.
fn forward_headers(headers: &Value) -> Option<Vec<String>> {
    let emptied = [headers, &headers["set"]].into_iter().flat_map(Loose::entries).filter(|(_, value)| *value == "");
    let removed = headers["remove"].items().iter().filter_map(Value::text);
    let removed: Vec<_> = removed.chain(emptied.map(|(name, _)| name.clone())).collect();
    let (dropped, kept): (Vec<_>, _) =
        (config::Upstream::default().forward_headers.into_iter().map(|name| name.written))
            .partition(|name| removed.iter().any(|other| other.eq_ignore_ascii_case(name)));
    (!dropped.is_empty()).then_some(kept)
}
