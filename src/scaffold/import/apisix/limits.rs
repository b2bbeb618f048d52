//! `limit-count`, `limit-req` and `limit-conn`.

use super::counters;
use super::obstacle::Obstacle;
use super::plugins::{Plugin, owner};
use super::variables::{has_variable, template};
use crate::config::Name;
use crate::limit::{MAX_COUNT, Period};
use crate::scaffold::import::Notes;
use crate::scaffold::import::setting::Setting;
use crate::scaffold::yaml::{Map, Template};

const LONGEST_WAIT_MS: f64 = 3_600_000.0;
const REJECTION_NOTE: &str =
    "A call over a limit gets 429 and problem+json, in place of `rejected_code` (503 by default) and `rejected_msg`.";

#[derive(Clone)]
pub struct Limit {
    /// Limits of one name share a counter.
    pub name: String,
    pub plugin: String,
    pub is_global: bool,
    pub settings: Map,
    /// The `counters` section, if it counts in Redis.
    pub counters: Option<Map>,
}

pub fn convert(plugin: &Plugin, key_header: &str, notes: &mut Notes) -> Result<Limit, Obstacle> {
    let settings = plugin.settings;
    let name = if settings["group"].is_null() {
        format!("{}-{}", plugin.owner, plugin.name.trim_start_matches("limit-"))
    } else {
        owner("shared", &settings["group"])
    };
    let rule = match plugin.name {
        "limit-count" => count(settings),
        "limit-req" => rate(settings),
        _ => concurrency(settings),
    };
    let rule = rule.ok_or_else(|| Obstacle::Limit { name: plugin.name.into(), owner: plugin.owner.clone() })?;
    let per = per(settings, key_header).unwrap_or_else(|| {
        let key = settings["key"].text().unwrap_or_default();
        notes.insert(format!("The limit `{name}` now counts all callers together: its key `{key}` has no equal."));
        vec!["all".into()]
    });
    if !settings["rejected_code"].is(429) || !settings["rejected_msg"].is_null() {
        notes.insert(REJECTION_NOTE.into());
        settings["rejected_code"].mark_read();
        settings["rejected_msg"].mark_read();
    }
    settings["show_limit_quota_header"].accept(true);
    Ok(Limit {
        name,
        plugin: plugin.name.into(),
        is_global: plugin.is_global,
        settings: rule.with("per", per),
        counters: counters::convert(settings)?,
    })
}

fn number(setting: &Setting) -> Option<f64> {
    setting.number().filter(|number| (0.0..MAX_COUNT as f64).contains(number))
}

fn whole_number(setting: &Setting) -> Option<u64> {
    let number = number(setting)?;
    (number.fract() == 0.0).then_some(number as u64)
}

fn positive_number(setting: &Setting) -> Option<u64> {
    whole_number(setting).filter(|number| *number > 0)
}

fn number_or_variable(setting: &Setting) -> Option<Template> {
    if has_variable(setting) {
        return template(&setting.text()?).ok();
    }
    Some(Template::default().text(&positive_number(setting)?.to_string()))
}

/// APISIX's window opens with the first call. A sliding log never lets more through than that does.
fn count(settings: &Setting) -> Option<Map> {
    let count = number_or_variable(&settings["count"])?;
    let window = &settings["time_window"];
    let period = positive_number(window).and_then(|seconds| format!("{seconds}s").parse::<Period>().ok());
    let period = match period {
        Some(period) => Template::default().text(&period.to_string()),
        None => number_or_variable(window)?.text("s"),
    };
    Some(Map::of("rate", count.text("/").then(period)))
}

/// `burst` is how many calls may be ahead of the rate: they queue, or with `nodelay` pass at once.
fn rate(settings: &Setting) -> Option<Map> {
    let per_second = number(&settings["rate"])?;
    let burst = number(&settings["burst"])?;
    // The gateway's counts are whole, so a fractional rate needs a longer unit.
    let units = [(1.0, "s"), (60.0, "min")];
    let exact_unit = units.into_iter().find(|(seconds, _)| (per_second * seconds).fract() == 0.0);
    let (seconds, unit) = exact_unit.unwrap_or((3600.0, "hour"));
    let count = (per_second * seconds).floor();
    if count < 1.0 {
        return None;
    }
    let rule = Map::of("rate", format!("{count}/{unit}"));
    if settings["nodelay"].is_on() {
        return Some(rule.with("burst", burst as u64 + 1));
    }
    let wait = (burst / per_second * 1000.0).ceil().min(LONGEST_WAIT_MS);
    Some(rule.with("algorithm", "leaky_bucket").with("wait", format!("{wait}ms")))
}

/// APISIX delays the calls in `burst`, but lets them in however many are still in flight.
fn concurrency(settings: &Setting) -> Option<Map> {
    let slots = positive_number(&settings["conn"])? + whole_number(&settings["burst"])?;
    Some(Map::of("concurrent", slots))
}

/// The gateway's `per` for the limit's key, or `None` if it has no equal.
fn per(settings: &Setting, key_header: &str) -> Option<Vec<String>> {
    let key = settings["key"].text().unwrap_or("remote_addr".into());
    let variables = match settings["key_type"].one_of(&["var", "var_combination", "constant"]) {
        Some("constant") => return Some(vec!["all".into()]),
        Some("var_combination") => nginx_variables(&key),
        _ => vec![key.as_str()],
    };
    if variables.is_empty() {
        return None;
    }
    variables.into_iter().map(|variable| subject(variable, key_header)).collect()
}

/// The names in a text such as `$remote_addr ${http_x_team}`.
fn nginx_variables(text: &str) -> Vec<&str> {
    let ends_name = |character: char| !character.is_ascii_alphanumeric() && character != '_';
    let after_each_dollar = text.split('$').skip(1);
    after_each_dollar.filter_map(|rest| rest.trim_start_matches('{').split(ends_name).next()).collect()
}

fn subject(nginx_variable: &str, key_header: &str) -> Option<String> {
    match nginx_variable {
        "remote_addr" | "binary_remote_addr" => Some("ip".into()),
        "consumer_name" => Some("account".into()),
        "server_addr" => Some("all".into()),
        _ => {
            let header: Name = nginx_variable.strip_prefix("http_")?.replace('_', "-").parse().ok()?;
            if header.written.eq_ignore_ascii_case(key_header) {
                Some("key".into())
            } else {
                Some(format!("header.{}", header.written))
            }
        }
    }
}
