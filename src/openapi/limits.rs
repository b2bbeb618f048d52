//! An endpoint's limits for each plan, for people and for programs. Overrides and shadow limits are not shown.

use serde_json::{Value, json};

use super::access;
use super::markdown::table;
use crate::clock::{Micros, SECOND};
use crate::config::{Per, Unit};
use crate::limit::Algorithm;
use crate::snapshot::{Endpoint, Limit, LoginPart, Place, Quota, Snapshot, Supply};

/// Stands for a variable that callers are not told of.
const HIDDEN: &str = "caller";

/// A plan, or `None` for callers who have none, and its limits.
type OfPlan<'a> = (Option<&'a str>, Vec<(&'a Limit, Quota)>);

pub(super) struct Limits<'a> {
    endpoint: &'a Endpoint,
    by_plan: Vec<OfPlan<'a>>,
}

impl<'a> Limits<'a> {
    pub fn of(snapshot: &'a Snapshot, endpoint: &'a Endpoint) -> Self {
        let by_plan = access::plans(snapshot, endpoint).into_iter().map(|plan| {
            let (name, enforced) = (plan.map(|plan| &*plan.name), endpoint.limits(plan).filter(|limit| !limit.shadow));
            (name, enforced.filter_map(|limit| Some((limit, limit.quota(name, std::iter::empty())?))).collect())
        });
        Self { endpoint, by_plan: by_plan.collect() }
    }

    pub fn plans(&self) -> impl Iterator<Item = Option<&'a str>> {
        self.by_plan.iter().map(|(plan, _)| *plan)
    }

    pub fn all(&self) -> impl Iterator<Item = &Limit> {
        self.by_plan.iter().flat_map(|(_, limits)| limits).map(|(limit, _)| *limit)
    }

    pub fn plan_in_words(&self, plan: Option<&str>) -> String {
        plan.unwrap_or(if self.by_plan.len() == 1 { "all callers" } else { "no plan" }).to_owned()
    }

    pub fn to_markdown(&self) -> String {
        let mut rows = Vec::new();
        for (plan, limits) in &self.by_plan {
            let row = |name: &str, words| [self.plan_in_words(*plan), name.to_owned(), words];
            rows.extend(limits.iter().map(|(limit, quota)| row(&limit.name, self.in_words(*plan, limit, *quota))));
            rows.extend(limits.is_empty().then(|| row("none", "unlimited".into())));
        }
        let others = if self.endpoint.allow_plans.is_some() { "\n\nOther plans get 403." } else { "" };
        table(["Plan", "Limit", "Allows"], rows) + others
    }

    pub fn to_json(&self) -> Value {
        let plan = |(plan, limits): &OfPlan| {
            let limits: Value = limits.iter().map(|(limit, quota)| self.one_to_json(*plan, limit, *quota)).collect();
            json!({ "plan": plan, "limits": limits })
        };
        self.by_plan.iter().map(plan).collect()
    }

    fn in_words(&self, plan: Option<&str>, limit: &Limit, quota: Quota) -> String {
        let (words, written) = (limit.describe(Some(quota)).to_string(), limit.per.iter().map(Per::to_string));
        words.replace(&written.collect::<Vec<_>>().join(" and "), &self.per(plan, limit).join(" and "))
    }

    fn per(&self, plan: Option<&str>, limit: &Limit) -> Vec<String> {
        let params = self.endpoint.route().map_or(&[][..], |route| &route.params);
        let is_open =
            |name: &str| params.iter().any(|param| param.name == name && matches!(param.supply, Supply::Caller { .. }));
        let shown = |per: &Per| match per {
            Per::Account | Per::Key if plan == Some("anonymous") => Per::Ip.to_string(),
            Per::Param(path) if !is_open(&path.0[0]) => HIDDEN.to_owned(),
            _ => per.to_string(),
        };
        limit.per.iter().map(shown).collect()
    }

    fn one_to_json(&self, plan: Option<&str>, limit: &Limit, Quota { rule, .. }: Quota) -> Value {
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
        if rule.wait > 0 {
            json["waitSeconds"] = seconds(rule.wait).into();
        }
        json
    }
}
