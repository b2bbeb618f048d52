//! `limit-count`, `limit-req` and `limit-conn`.

use serde_json::Value;

use super::plugins::{Plugin, owner};
use super::variables::{has_variable, template};
use crate::config::Name;
use crate::limit::{MAX_COUNT, Period};
use crate::scaffold::import::Notes;
use crate::scaffold::import::source::Loose;
use crate::scaffold::yaml::{Map, Template};

const LONGEST_WAIT_MS: f64 = 3_600_000.0;

#[derive(Clone)]
pub struct Limit {
    /// Limits of one name share a counter.
    pub name: String,
    pub plugin: String,
    pub is_global: bool,
    pub settings: Map,
    /// The `counters` section, if it counts in Redis.
    pub store: Option<Map>,
}

pub fn convert(plugin: &Plugin, key_header: &str, notes: &mut Notes) -> Result<Limit, String> {
    let Plugin { name: kind, settings, .. } = *plugin;
    let name = match &settings["group"] {
        Value::Null => format!("{}-{}", plugin.owner, kind.trim_start_matches("limit-")),
        group => owner("shared", group),
    };
    let rule = match kind {
        "limit-count" => count(settings),
        "limit-req" => rate(settings),
        _ => concurrency(settings),
    };
    let rule =
        rule.ok_or_else(|| format!("`{kind}` of {} has `rules`, or numbers that are not plain", plugin.owner))?;
    let per = per(settings, key_header).unwrap_or_else(|| {
        notes.insert(format!(
            "The limit `{name}` now counts all callers together: its key {} has no equal.",
            settings["key"]
        ));
        vec!["all".into()]
    });
    if settings["rejected_code"] != 429 || !settings["rejected_msg"].is_null() {
        notes.insert("A call over a limit gets 429 and problem+json, in place of `rejected_code` (503 by default) and `rejected_msg`.".into());
    }
    let (settings, store) = (rule.with("per", per), store(settings)?);
    Ok(Limit { name, plugin: kind.into(), is_global: plugin.is_global, settings, store })
}

fn number(value: &Value) -> Option<f64> {
    value.text()?.trim().parse().ok().filter(|number| (0.0..MAX_COUNT as f64).contains(number))
}

fn whole(value: &Value) -> Option<u64> {
    number(value).filter(|number| number.fract() == 0.0).map(|number| number as u64)
}

/// APISIX's window opens with the first call. A sliding log never lets more through than that does.
fn count(settings: &Value) -> Option<Map> {
    let plain = |key: &str| whole(&settings[key]).filter(|number| *number > 0);
    let figure = |key: &str| match plain(key) {
        Some(number) => Some(Template::default().text(&number.to_string())),
        None => template(settings[key].as_str().filter(|_| has_variable(&settings[key]))?).ok(),
    };
    let count = figure("count")?.text("/");
    let rate = match plain("time_window").and_then(|seconds| format!("{seconds}s").parse::<Period>().ok()) {
        Some(period) => count.text(&period.to_string()),
        None => count.then(figure("time_window")?).text("s"),
    };
    Some(Map::of("rate", rate))
}

/// `burst` is how many calls may be ahead of the rate: they queue, or with `nodelay` pass at once.
fn rate(settings: &Value) -> Option<Map> {
    let (per_second, burst) = (number(&settings["rate"])?, number(&settings["burst"])?);
    let counts = [(per_second, "s"), (per_second * 60.0, "min"), (per_second * 3600.0, "hour")];
    let (count, unit) = counts.into_iter().find(|(count, unit)| count.fract() == 0.0 || *unit == "hour")?;
    let rate = (count >= 1.0).then(|| Map::of("rate", format!("{}/{unit}", count.floor())))?;
    Some(if settings["nodelay"] == true {
        rate.with("burst", burst as u64 + 1)
    } else {
        let wait = (burst / per_second * 1000.0).ceil().min(LONGEST_WAIT_MS);
        rate.with("algorithm", "leaky_bucket").with("wait", format!("{wait}ms"))
    })
}

/// APISIX delays the calls in `burst`, but lets them in however many are still in flight.
fn concurrency(settings: &Value) -> Option<Map> {
    let slots = whole(&settings["conn"]).filter(|slots| *slots > 0)? + whole(&settings["burst"])?;
    Some(Map::of("concurrent", slots))
}

fn per(settings: &Value, key_header: &str) -> Option<Vec<String>> {
    let key = settings["key"].text().unwrap_or("remote_addr".into());
    let variables: Vec<_> = match settings["key_type"].as_str() {
        Some("constant") => return Some(vec!["all".into()]),
        Some("var_combination") => {
            let names = key.split('$').skip(1).map(|rest| rest.trim_start_matches('{'));
            names.filter_map(|rest| rest.split(|one: char| !one.is_ascii_alphanumeric() && one != '_').next()).collect()
        }
        _ => vec![&key],
    };
    let subject = |variable: &&str| match *variable {
        "remote_addr" | "binary_remote_addr" => Some("ip".into()),
        "consumer_name" => Some("account".into()),
        "server_addr" => Some("all".into()),
        _ => {
            let header: Name = variable.strip_prefix("http_")?.replace('_', "-").parse().ok()?;
            Some(if header.written.eq_ignore_ascii_case(key_header) {
                "key".into()
            } else {
                format!("header.{}", header.written)
            })
        }
    };
    variables.iter().map(subject).collect::<Option<Vec<_>>>().filter(|subjects| !subjects.is_empty())
}

/// The password becomes a variable, so that the file can be committed.
fn store(settings: &Value) -> Result<Option<Map>, String> {
    let part = |key: &str, default: &str| template(settings[key].text().as_deref().unwrap_or(default));
    let url = |tls: &str, address: Template| -> Result<_, String> {
        let mut url = Template::default().text(if settings[tls] == true { "rediss://" } else { "redis://" });
        if !settings["redis_password"].is_blank() {
            url = url.then(part("redis_username", "")?).text(":").variable("REDIS_PASSWORD", None).text("@");
        }
        Ok(url.then(address))
    };
    let store = match settings["policy"].as_str() {
        Some("redis") if !settings["redis_host"].is_blank() => {
            let server = part("redis_host", "")?.text(":").then(part("redis_port", "6379")?);
            Map::of("redis", url("redis_ssl", server.text("/").then(part("redis_database", "0")?))?)
        }
        Some("redis-cluster") => {
            let nodes = settings["redis_cluster_nodes"].items().iter().filter_map(Value::text);
            let urls = nodes.map(|node| url("redis_cluster_ssl", template(&node)?));
            Map::of("cluster", urls.collect::<Result<Vec<_>, _>>()?)
        }
        _ => return Ok(None),
    };
    Ok(Some(store.with("on_failure", if settings["allow_degradation"] == true { "local" } else { "deny" })))
}
