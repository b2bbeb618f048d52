//! Where a limit counts: the `policy` of a limit plugin becomes the gateway's `counters` section.
//!
//! Passwords become environment variables, so that the written file can be committed.

use super::obstacle::Obstacle;
use super::variables::template;
use crate::scaffold::import::setting::Setting;
use crate::scaffold::yaml::{Map, Template};

/// `None` if the limit counts in memory.
pub fn convert(limit: &Setting) -> Result<Option<Map>, Obstacle> {
    let counters = match limit["policy"].one_of(&["local", "redis", "redis-cluster", "redis-sentinel"]) {
        Some("redis") => Map::of("redis", single_server(limit)?),
        Some("redis-cluster") => Map::of("cluster", cluster(limit)?),
        Some("redis-sentinel") => Map::of("sentinel", sentinel(limit)?),
        _ => {
            // Counters in memory cannot fail.
            limit["allow_degradation"].mark_read();
            return Ok(None);
        }
    };
    let on_failure = if limit["allow_degradation"].is_on() { "local" } else { "deny" };
    Ok(Some(counters.with("on_failure", on_failure)))
}

fn single_server(limit: &Setting) -> Result<Template, Obstacle> {
    let start = url_start(&limit["redis_ssl"], limit, "redis")?;
    let host = text_or(&limit["redis_host"], "127.0.0.1")?;
    let port = text_or(&limit["redis_port"], "6379")?;
    let database = text_or(&limit["redis_database"], "0")?;
    Ok(start.then(host).text(":").then(port).text("/").then(database))
}

fn cluster(limit: &Setting) -> Result<Vec<Template>, Obstacle> {
    // This name only tells clusters apart within APISIX.
    limit["redis_cluster_name"].mark_read();
    let start = url_start(&limit["redis_cluster_ssl"], limit, "redis")?;
    let mut urls = Vec::new();
    for address in limit["redis_cluster_nodes"].items().iter().filter_map(Setting::text) {
        urls.push(start.clone().then(template(&address)?));
    }
    Ok(urls)
}

fn sentinel(limit: &Setting) -> Result<Map, Obstacle> {
    limit["redis_role"].accept("master");
    limit["redis_database"].accept(0);
    let start = url_start(&limit["redis_ssl"], limit, "sentinel")?;
    let mut urls = Vec::new();
    for node in limit["redis_sentinels"].items() {
        let host = text_or(&node["host"], "127.0.0.1")?;
        let port = text_or(&node["port"], "26379")?;
        urls.push(start.clone().then(host).text(":").then(port));
    }
    let username = limit["redis_username"].text().as_deref().map(template).transpose()?;
    Ok(Map::of("urls", urls)
        .with("service", text_or(&limit["redis_master_name"], "mymaster")?)
        .with_some("username", username)
        .with_some("password", password(limit, "redis")))
}

/// A URL up to its host. The credentials are those of the keys that start with `server`.
fn url_start(uses_tls: &Setting, limit: &Setting, server: &str) -> Result<Template, Obstacle> {
    let scheme = Template::default().text(if uses_tls.is_on() { "rediss://" } else { "redis://" });
    let Some(password) = password(limit, server) else { return Ok(scheme) };
    let username = text_or(&limit[&format!("{server}_username")], "")?;
    Ok(scheme.then(username).text(":").then(password).text("@"))
}

/// The variable for `redis_password` or `sentinel_password`, if that is set.
fn password(limit: &Setting, server: &str) -> Option<Template> {
    let key = format!("{server}_password");
    limit[&key].text().filter(|password| !password.is_empty())?;
    Some(Template::default().variable(&key.to_uppercase(), None))
}

fn text_or(setting: &Setting, default: &str) -> Result<Template, Obstacle> {
    template(setting.text().as_deref().unwrap_or(default))
}
