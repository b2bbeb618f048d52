//! Proposes limits that the busiest real callers would not have met.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use futures_util::future::try_join3;
use serde::Serialize;
use serde_json::json;

use super::AccountService;
use super::error::Result;
use crate::db::{Peaks, UsageFilter};

/// Peaks are counted by the clock, and a sliding minute can hold the calls of two such minutes.
const HEADROOM: u64 = 2;

/// Its `Display` form is YAML that can be merged into the configuration.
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

struct Period {
    name: &'static str,
    peak: fn(&Peaks) -> u64,
}

const MINUTE: Period = Period { name: "minute", peak: |peaks| peaks.minute };
const PLAN_PERIODS: [Period; 4] = [
    MINUTE,
    Period { name: "hour", peak: |peaks| peaks.hour },
    Period { name: "day", peak: |peaks| peaks.day },
    Period { name: "month", peak: |peaks| peaks.month },
];

impl AccountService {
    pub async fn suggest(&self, filter: &UsageFilter) -> Result<Suggestions> {
        self.check_filter(filter).await?;
        let (overall, by_route, stored_plans) =
            try_join3(self.db.peaks_by_account(filter), self.db.peaks_by_route(filter), self.db.plans_by_account())
                .await?;
        let mut suggestions = Suggestions { limits: propose("any", &[MINUTE], &overall), ..Suggestions::default() };

        let by_plan = self.group_by_plan(overall, stored_plans);
        for plan in self.snapshot.limits.plans.keys() {
            if let Some(peaks) = by_plan.get(plan) {
                suggestions.plans.insert(plan.clone(), propose("plan", &PLAN_PERIODS, peaks));
            }
        }

        let stored_routes = self.snapshot.endpoints.iter().filter(|endpoint| endpoint.route().is_some());
        let published: HashSet<_> = stored_routes.map(|endpoint| &endpoint.stats.name).collect();
        for peak in by_route.into_iter().filter(|peak| published.contains(&peak.route)) {
            suggestions.routes.insert(peak.route, vec![Suggestion::new("route", &MINUTE, peak.account, peak.minute)]);
        }
        Ok(suggestions)
    }

    fn group_by_plan(&self, all: Vec<Peaks>, stored_plans: Vec<(String, String)>) -> HashMap<String, Vec<Peaks>> {
        let mut plan_of = HashMap::<_, _>::from_iter(stored_plans);
        for account in self.snapshot.callers.accounts.values() {
            if let Some(plan) = &account.plan {
                plan_of.insert(account.name.clone(), plan.clone());
            }
        }
        let mut groups = HashMap::<_, Vec<_>>::new();
        for peaks in all {
            if let Some(plan) = plan_of.remove(&peaks.account) {
                groups.entry(plan).or_default().push(peaks);
            }
        }
        groups
    }
}

impl Suggestion {
    fn new(scope: &str, period: &Period, busiest_account: String, peak: u64) -> Self {
        let name = format!("{scope}_per_{}", period.name);
        Self { name, rate: format!("{}/{}", count_for(peak), period.name), busiest_account, peak }
    }
}

fn count_for(peak: u64) -> u64 {
    round_up(peak.saturating_mul(HEADROOM))
}

fn propose(scope: &str, periods: &[Period], callers: &[Peaks]) -> Vec<Suggestion> {
    let mut suggestions = Vec::new();
    let mut count_of_shorter_period = 0;
    for period in periods {
        let Some(busiest) = callers.iter().max_by_key(|peaks| (period.peak)(peaks)) else { break };
        let peak = (period.peak)(busiest);
        let count = count_for(peak);
        // If a longer period would allow no more than a shorter one, too little of it has been recorded.
        if count > count_of_shorter_period {
            suggestions.push(Suggestion::new(scope, period, busiest.account.clone(), peak));
        }
        count_of_shorter_period = count;
    }
    suggestions
}

/// Rounds up to one significant digit, and to at least 10.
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
    for Suggestion { name, rate, busiest_account, peak } in limits {
        // `Debug` escapes whatever in an account's name could end the comment.
        writeln!(f, "{indent}  {name}: {{ rate: {rate}, shadow: true }} # {busiest_account:?} made {peak}")?;
    }
    Ok(())
}
