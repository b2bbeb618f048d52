//! Proposes limits that the busiest real callers would not have met.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::Serialize;
use serde_json::json;

use super::Desk;
use super::error::Result;
use crate::db::{Peaks, UsageFilter};

/// Peaks are counted by the clock, and a sliding minute can hold the calls of two such minutes.
const HEADROOM: u64 = 2;

/// Shown, it is YAML.
#[derive(Default, Serialize)]
pub struct Suggestions {
    limits: Vec<Suggestion>,
    plans: BTreeMap<String, Vec<Suggestion>>,
    routes: BTreeMap<String, Vec<Suggestion>>,
}

#[derive(Serialize)]
struct Suggestion {
    name: String,
    rate: String,
    busiest_account: String,
    peak: u64,
}

type Period = (&'static str, fn(&Peaks) -> u64);

const MINUTE: Period = ("minute", |peaks| peaks.minute);
const PLAN_PERIODS: [Period; 4] =
    [MINUTE, ("hour", |peaks| peaks.hour), ("day", |peaks| peaks.day), ("month", |peaks| peaks.month)];

impl Desk {
    pub async fn suggest(&self, filter: &UsageFilter) -> Result<Suggestions> {
        self.check_filter(filter).await?;
        let stored = self.db.changes_since(0).await?.accounts;
        let in_yaml = self.snapshot.callers.accounts.values().filter_map(|one| Some((&one.name, one.plan.as_ref()?)));
        let plans: HashMap<_, _> =
            stored.iter().map(|one| (&one.account.name, &one.account.plan)).chain(in_yaml).collect();

        // Callers with no account are recorded as one, so their peak is nobody's.
        let is_named = |peaks: &&Peaks| !peaks.account.is_empty();
        let (overall, by_route) = (self.db.peaks_by_account(filter).await?, self.db.peaks_by_route(filter).await?);
        let (overall, by_route) = (overall.iter().filter(is_named), by_route.iter().filter(is_named));
        let mut suggestions = Suggestions {
            limits: propose("any", &[MINUTE], overall.clone()),
            plans: propose_each(
                "plan",
                &PLAN_PERIODS,
                overall.filter_map(|one| Some((*plans.get(&one.account)?, one))),
            ),
            routes: propose_each("route", &[MINUTE], by_route.filter_map(|one| Some((one.route.as_ref()?, one)))),
        };
        let stored_routes = self.snapshot.endpoints.iter().filter(|endpoint| endpoint.route().is_some());
        suggestions.routes =
            stored_routes.filter_map(|endpoint| suggestions.routes.remove_entry(&endpoint.stats.name)).collect();
        suggestions.plans.retain(|plan, _| self.snapshot.limits.plans.contains_key(plan));
        Ok(suggestions)
    }
}

fn propose_each<'a>(
    scope: &str,
    periods: &[Period],
    callers: impl Iterator<Item = (&'a String, &'a Peaks)>,
) -> BTreeMap<String, Vec<Suggestion>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    callers.for_each(|(group, peaks)| groups.entry(group).or_default().push(peaks));
    groups.into_iter().map(|(group, peaks)| (group.clone(), propose(scope, periods, peaks.into_iter()))).collect()
}

fn propose<'a>(scope: &str, periods: &[Period], callers: impl Iterator<Item = &'a Peaks> + Clone) -> Vec<Suggestion> {
    // A longer period that would allow no more than a shorter one has hardly been seen, so it is left out.
    let mut shorter = 0;
    let for_period = |&(period, peak_of): &Period| {
        let busiest = callers.clone().max_by_key(|peaks| peak_of(peaks))?;
        let (peak, busiest_account) = (peak_of(busiest), busiest.account.clone());
        let count = round_up(peak.saturating_mul(HEADROOM));
        let (name, rate) = (format!("{scope}_per_{period}"), format!("{count}/{period}"));
        (count > std::mem::replace(&mut shorter, count)).then_some(Suggestion { name, rate, busiest_account, peak })
    };
    periods.iter().filter_map(for_period).collect()
}

/// To one significant digit, and at least 10.
fn round_up(count: u64) -> u64 {
    let count = count.clamp(10, 4_000_000_000);
    count.next_multiple_of(10u64.pow(count.ilog10()))
}

impl fmt::Display for Suggestions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.limits.is_empty() {
            return writeln!(f, "# No account has made a call in this time, so there is nothing to go by.");
        }
        writeln!(
            f,
            "# Each rate is twice the busiest account's peak, rounded up. Merge those you want into your file,"
        )?;
        writeln!(f, "# watch what they would refuse, and then remove `shadow`.")?;
        write_limits(f, "", &self.limits)?;
        for (section, groups) in [("plans", &self.plans), ("routes", &self.routes)] {
            if !groups.is_empty() {
                writeln!(f, "{section}:")?;
            }
            for (name, limits) in groups {
                writeln!(f, "  {}:", json!(name))?;
                write_limits(f, "    ", limits)?;
            }
        }
        Ok(())
    }
}

fn write_limits(f: &mut fmt::Formatter<'_>, indent: &str, limits: &[Suggestion]) -> fmt::Result {
    writeln!(f, "{indent}limits:")?;
    // `Debug` escapes whatever in a name could end the comment.
    limits.iter().try_for_each(|Suggestion { name, rate, busiest_account, peak }| {
        writeln!(f, "{indent}  {name}: {{ rate: {rate}, shadow: true }} # {busiest_account:?} made {peak}")
    })
}
