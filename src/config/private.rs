//! Keeps values that are written with `${NAME}` from callers.

use std::collections::BTreeSet;

use super::path::PathSet;
use super::{ClaimValue, Config, ConfigPath, Source};

/// A shorter value, such as `10` or `user`, would be found by chance in messages and error codes.
const SHORTEST_REDACTED: usize = 8;

/// Refusals and the API reference name the headers and claims that a call needs. They must not show a private name.
pub(super) fn conceal_private_names(config: &mut Config, private: &PathSet) {
    let root = ConfigPath::root();
    if private.overlaps(&root.key("auth").key("key_header")) {
        config.auth.key_header.conceal();
    }
    for (upstream_name, upstream) in &mut config.upstreams {
        for (header_name, header) in &mut upstream.headers {
            let at = root.key("upstreams").key(upstream_name).key("headers").key(&header_name.written);
            conceal_private_source(header.from.as_mut(), &at, private);
            if let Some(token) = &mut header.jwt {
                conceal_private_claim_sources(&mut token.claims, &at.key("jwt").key("claims"), private);
            }
        }
    }
    for (route_name, route) in &mut config.routes {
        for (param_name, param) in &mut route.params {
            let at = root.key("routes").key(route_name).key("params").key(param_name);
            conceal_private_source(param.from.as_mut(), &at, private);
        }
    }
}

fn conceal_private_source(source: Option<&mut Source>, at: &ConfigPath, private: &PathSet) {
    if let Some(source) = source.filter(|_| private.overlaps(&at.key("from"))) {
        source.conceal();
    }
}

fn conceal_private_claim_sources(claim: &mut ClaimValue, at: &ConfigPath, private: &PathSet) {
    match claim {
        ClaimValue::Constant(_) => {}
        ClaimValue::Bound { source, .. } => conceal_private_source(Some(source), at, private),
        ClaimValue::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                conceal_private_claim_sources(item, &at.key(index), private);
            }
        }
        ClaimValue::Object(members) => {
            for (name, value) in members {
                conceal_private_claim_sources(value, &at.key(name), private);
            }
        }
    }
}

/// What the environment put into values that are sent to upstreams.
pub(super) fn sent_secrets(substitutions: Vec<(ConfigPath, String)>) -> Vec<String> {
    let is_sent = |at: &ConfigPath| match at.keys() {
        [section, _, key, _, rule, ..] if section == "routes" && key == "params" => {
            matches!(rule.as_str(), "value" | "default" | "map")
        }
        [section, _, key, ..] => section == "upstreams" && key == "headers",
        _ => false,
    };
    let sent = substitutions.into_iter().filter(|(at, text)| text.len() >= SHORTEST_REDACTED && is_sent(at));
    let distinct: BTreeSet<String> = sent.map(|(_, text)| text).collect();
    distinct.into_iter().collect()
}
