//! The promises, each judged with the figures behind it.

use std::collections::BTreeMap;
use std::process::ExitStatus;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::ledger::{Books, Usage};
use crate::limits::{BUDGET, LOGIN, Limit, ON_ROUTES, SLOTS};
use crate::rig::{comes_true, querygate};
use crate::site::Site;

/// Large replies come and go, so even a level mean wanders by a few percent.
const MOST_GROWTH: f64 = 1.1;

pub struct Finding {
    pub holds: bool,
    pub text: String,
}

pub fn memory_levels_off(resident: &[u64]) -> Finding {
    let third = resident.len() / 3;
    let [first, middle, last] =
        [0, 1, 2].map(|part| resident[part * third..][..third].iter().sum::<u64>() as f64 / third as f64 / 1e6);
    let text = format!("memory levels off: {first:.1}, {middle:.1} and {last:.1} MB resident in each third");
    Finding { holds: last <= middle * MOST_GROWTH, text }
}

pub fn log_is_clean(events: &str) -> Finding {
    let [reloads, refused, panics] =
        ["reloaded: ", "not reloaded", "panicked"].map(|text| events.matches(text).count());
    let first: String = events.lines().skip_while(|line| !line.contains("panicked")).take(2).collect();
    let text = format!("nothing panics: {panics} panics, {reloads} reloads, {refused} refused {first}");
    Finding { holds: panics == 0 && refused == 0 && reloads > 0, text }
}

pub fn statuses_are_right(books: &Books) -> Finding {
    let text = format!("every status is right: {} calls, wrong: {:?}", books.opened, books.wrongs);
    Finding { holds: books.wrongs.is_empty(), text }
}

pub fn limits_hold(books: &Books) -> Vec<Finding> {
    let judge = |limit: Limit| {
        let by_account = books.passages.iter().filter(|((name, _), _)| *name == limit.name).map(|(_, calls)| calls);
        let passed: usize = by_account.clone().map(Vec::len).sum();
        let holds = passed > 0 && { by_account }.all(|passages| limit.held_for(passages));
        Finding { holds, text: format!("the limit holds: {} ({}), {passed} passed", limit.name, limit.settings) }
    };
    let text = format!("the limit holds: concurrent ({SLOTS}), at most {} seen at once", books.most_at_once);
    let concurrent = Finding { holds: (1..=SLOTS).contains(&books.most_at_once), text };
    ON_ROUTES.into_iter().chain([BUDGET, LOGIN]).map(judge).chain([concurrent]).collect()
}

pub fn slots_are_whole(site: &Site) -> Finding {
    let free_of = |name| {
        site.admin(&format!("GET /accounts/{name}/counters?name=slots"), "")["items"][0]["remaining"].as_u64().unwrap()
    };
    let mut free = Vec::new();
    // A call whose caller has left may keep its slot until the upstream's timeout.
    let holds = comes_true(Duration::from_secs(5), || {
        free = site.accounts.iter().map(|account| free_of(account.name)).collect();
        free.iter().all(|free| *free == SLOTS)
    });
    Finding { holds, text: format!("no slot leaks: {free:?} of {SLOTS} free at rest") }
}

pub fn stop_loses_nothing(books: &Books, exit: Option<ExitStatus>) -> Finding {
    let Books { finished_in_stop: finished, lost_in_stop: lost, .. } = *books;
    let end = exit.map_or("no exit".into(), |exit| exit.to_string());
    let text = format!("SIGTERM loses no call: {finished} finished after it, {lost} lost, {end}");
    Finding { holds: lost == 0 && finished > 0 && exit.is_some_and(|exit| exit.success()), text }
}

pub fn usage_is_exact(books: &Books, site: &Site) -> Finding {
    let export: Value = serde_json::from_str(&querygate(&["usage", "--json"], &site.config())).unwrap();
    let mut recorded = BTreeMap::<String, Usage>::new();
    for row in export["items"].as_array().unwrap() {
        recorded.entry(row["account"].as_str().unwrap().into()).or_default().add(&Usage::deserialize(row).unwrap());
    }
    let holds = recorded == books.usage;
    let mut text = String::from("usage equals what was sent:");
    for (source, usage) in [("sent", &books.usage), ("recorded", &recorded)].iter().take(if holds { 1 } else { 2 }) {
        text.extend(usage.iter().map(|(account, usage)| format!("\n           {source} {account:?}: {usage:?}")));
    }
    Finding { holds, text }
}
