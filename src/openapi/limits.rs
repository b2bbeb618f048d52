//! An endpoint's limits for each plan, for people and for programs. Overrides and shadow limits are not shown.

use serde_json::{Value, json};

use super::markdown::table;
use super::{access, listing};
use crate::clock::{Micros, SECOND};
use crate::config::{ConfigPath, Files, Overage, Per, Starts, Unit};
use crate::limit::Algorithm;
use crate::snapshot::{Endpoint, Limit, LoginPart, Place, Quota, Snapshot};

/// Stands for a variable that callers are not told of.
const HIDDEN_PARAMETER: &str = "caller";
/// Stands for a figure that is private.
pub(super) const UNDISCLOSED: &str = "set by the operator";
/// The keys of a limit whose values the document shows.
const SHOWN_KEYS: [&str; 9] = ["rate", "concurrent", "algorithm", "burst", "per", "unit", "wait", "starts", "overage"];

pub(super) struct Limits<'a> {
    endpoint: &'a Endpoint,
    by_plan: Vec<PlanLimits<'a>>,
}

struct PlanLimits<'a> {
    /// `None` stands for callers who have no plan.
    plan: Option<&'a str>,
    limits: Vec<ShownLimit<'a>>,
}

struct ShownLimit<'a> {
    limit: &'a Limit,
    /// `None` if any of its settings is private.
    quota: Option<Quota>,
}

/// Whether a setting that the document would show for this plan is written with `${NAME}`.
fn is_private(limit: &Limit, plan: Option<&str>, endpoint: &Endpoint, files: &Files) -> bool {
    let owner = match limit.place {
        Place::TopLevel => ConfigPath::root(),
        Place::Plan => ConfigPath::root().key("plans").key(plan.unwrap_or_default()),
        Place::Endpoint => endpoint.at.clone(),
        Place::Login(_) => {
            return files.is_private(&endpoint.at.key("login").key(limit.name.trim_start_matches("login_")));
        }
    };
    let at = owner.key("limits").key(&limit.name);
    SHOWN_KEYS.iter().any(|key| files.is_private(&at.key(key)))
        || limit.zone.is_some() && limit.is_lasting() && files.is_private(&ConfigPath::root().key("time_zone"))
        || plan.is_some_and(|plan| files.is_private(&at.key("plans").key(plan)))
}

/// The limits that belong to plans, and not to single routes. `None` if there are none to show.
pub(super) fn table_of_plans(snapshot: &Snapshot) -> Option<String> {
    let endpoints: Vec<_> = listing::endpoints(snapshot).collect();
    let mut rows = Vec::new();
    for plan in snapshot.limits.plans.values().filter(|plan| !access::is_hidden(snapshot, plan)) {
        let name = Some(plan.name.as_str());
        for limit in plan.limits.iter().filter(|limit| !limit.shadow) {
            let Some(&endpoint) = endpoints.iter().find(|endpoint| limit.applies_to(&endpoint.key)) else { continue };
            let Some(quota) = limit.quota(name, std::iter::empty()) else { continue };
            let is_public = !is_private(limit, name, endpoint, &snapshot.files);
            let shown = ShownLimit { limit, quota: is_public.then_some(quota) };
            let mut words = Limits { endpoint, by_plan: Vec::new() }.in_words(name, &shown);
            if !endpoints.iter().all(|endpoint| limit.applies_to(&endpoint.key)) {
                words += ", on some routes";
            }
            rows.push([plan.name.clone(), limit.name.clone(), words]);
        }
    }
    (!rows.is_empty()).then(|| table(["Plan", "Limit", "Allows"], rows))
}

impl<'a> Limits<'a> {
    pub fn of(snapshot: &'a Snapshot, endpoint: &'a Endpoint) -> Self {
        let mut by_plan = Vec::new();
        for plan in access::plans(snapshot, endpoint) {
            let name = plan.map(|plan| plan.name.as_str());
            let mut limits = Vec::new();
            for limit in endpoint.limits(plan).filter(|limit| !limit.shadow) {
                let Some(quota) = limit.quota(name, std::iter::empty()) else { continue };
                let is_public = !is_private(limit, name, endpoint, &snapshot.files);
                limits.push(ShownLimit { limit, quota: is_public.then_some(quota) });
            }
            by_plan.push(PlanLimits { plan: name, limits });
        }
        Self { endpoint, by_plan }
    }

    pub fn plans(&self) -> impl Iterator<Item = Option<&'a str>> {
        self.by_plan.iter().map(|of_plan| of_plan.plan)
    }

    pub fn all(&self) -> impl Iterator<Item = &Limit> {
        self.by_plan.iter().flat_map(|of_plan| &of_plan.limits).map(|shown| shown.limit)
    }

    /// The size of each plan's smallest budget, which no single call can exceed. A plan with a private budget is left out.
    pub fn smallest_budgets(&self) -> impl Iterator<Item = (Option<&'a str>, Option<u64>)> {
        self.by_plan.iter().filter_map(|PlanLimits { plan, limits }| {
            let budgets = limits.iter().filter(|shown| shown.limit.unit == Unit::Cost);
            let sizes: Option<Vec<u64>> = budgets.map(|shown| Some(shown.quota?.rule.capacity)).collect();
            Some((*plan, sizes?.into_iter().min()))
        })
    }

    pub fn plan_in_words(&self, plan: Option<&str>) -> String {
        plan.unwrap_or(if self.by_plan.len() == 1 { "all callers" } else { "no plan" }).to_owned()
    }

    pub fn to_markdown(&self) -> String {
        if self.by_plan.is_empty() {
            return "## Limits\n\nNone of the listed plans includes this route.".to_owned();
        }
        let mut rows = Vec::new();
        for PlanLimits { plan, limits } in &self.by_plan {
            for shown in limits {
                rows.push([self.plan_in_words(*plan), shown.limit.name.clone(), self.in_words(*plan, shown)]);
            }
            if limits.is_empty() {
                rows.push([self.plan_in_words(*plan), "none".into(), "unlimited".into()]);
            }
        }
        let others = if self.endpoint.allow_plans.is_some() { "\n\nOther plans get 403." } else { "" };
        format!("## Limits\n\n{}{others}", table(["Plan", "Limit", "Allows"], rows))
    }

    pub fn to_json(&self) -> Value {
        let plan_to_json = |PlanLimits { plan, limits }: &PlanLimits| {
            let limits: Value = limits.iter().map(|shown| self.limit_to_json(*plan, shown)).collect();
            json!({ "plan": plan, "limits": limits })
        };
        self.by_plan.iter().map(plan_to_json).collect()
    }

    /// The words that `check` prints, but for whom the limit counts.
    fn in_words(&self, plan: Option<&str>, ShownLimit { limit, quota }: &ShownLimit) -> String {
        if quota.is_none() {
            return UNDISCLOSED.to_owned();
        }
        let configured: Vec<_> = limit.per.iter().map(Per::to_string).collect();
        let words = limit.describe(*quota).to_string();
        words.replace(&configured.join(" and "), &self.per(plan, limit).join(" and "))
    }

    /// Whom the limit counts, in the names that callers know.
    fn per(&self, plan: Option<&str>, limit: &Limit) -> Vec<String> {
        let shown = |per: &Per| match (per, self.endpoint.route()) {
            (Per::Account | Per::Key, _) if plan == Some("anonymous") => Per::Ip.to_string(),
            (Per::Param(path), route) => match route.and_then(|route| route.caller_name(&path.to_string())) {
                Some(name) => format!("param.{name}"),
                None => HIDDEN_PARAMETER.to_owned(),
            },
            _ => per.to_string(),
        };
        limit.per.iter().map(shown).collect()
    }

    fn limit_to_json(&self, plan: Option<&str>, ShownLimit { limit, quota }: &ShownLimit) -> Value {
        let Some(Quota { rule, .. }) = quota else { return json!({ "name": limit.name }) };
        let per = match limit.place {
            Place::Login(LoginPart::Ip) => json!(["ip"]),
            Place::Login(LoginPart::Account) => json!(["login"]),
            Place::Login(LoginPart::AccountAndIp) => json!(["login", "ip"]),
            _ => self.per(plan, limit).into(),
        };
        let mut json = json!({
            "name": limit.name,
            "count": rule.rate.count,
            "unit": if limit.unit == Unit::Cost { "cost" } else { "requests" },
            "algorithm": rule.algorithm.name().replace(' ', "_"),
            "per": per,
        });
        let seconds = |span: Micros| span as f64 / SECOND as f64;
        if rule.algorithm != Algorithm::Concurrent {
            json["period"] = rule.rate.period.to_string().into();
            json["periodSeconds"] = seconds(rule.rate.period.length()).into();
        }
        if rule.algorithm == Algorithm::TokenBucket {
            json["burst"] = rule.capacity.into();
        }
        if limit.is_quota(rule) {
            json["quota"] = true.into();
        }
        if let Some(zone) = rule.calendar.zone {
            json["timeZone"] = zone.name().into();
        }
        if limit.starts == Starts::Account && rule.follows_calendar() {
            json["starts"] = "account".into();
        }
        match limit.overage.filter(|_| limit.has_periods(rule)) {
            Some(Overage::Unlimited) => json["overage"] = "unlimited".into(),
            Some(_) => json["overage"] = (rule.capacity - rule.rate.count).into(),
            None => {}
        }
        if rule.wait > 0 {
            json["waitSeconds"] = seconds(rule.wait).into();
        }
        json
    }
}
