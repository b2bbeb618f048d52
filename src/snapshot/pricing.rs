//! Whether an endpoint can be priced, and whether anyone could afford it.

use super::{Build, Endpoint, Limit, LimitSet};
use crate::config::Unit;

impl Endpoint {
    /// Whether any caller's calls need a price, and so the upstream's schema.
    pub fn may_be_priced(&self, set: &LimitSet) -> bool {
        self.route().is_none_or(|route| route.max_cost.is_some()) || self.budgets(set).next().is_some()
    }

    /// The price of a stored route when the caller gives only the required parameters.
    pub fn default_cost(&self) -> Option<u64> {
        let route = self.route()?;
        let value = |name: &str| route.params.iter().find(|param| param.name == name)?.default_json();
        route.formula.as_ref()?.estimate(&value).ok()
    }

    /// Each cost limit that can apply, with the plan that it applies to.
    fn budgets<'a>(&'a self, set: &'a LimitSet) -> impl Iterator<Item = (&'a Limit, Option<&'a str>)> {
        self.plans(set).flat_map(|plan| {
            let name = plan.map(|plan| plan.name.as_str());
            self.limits(plan).filter(|limit| limit.unit == Unit::Cost).map(move |limit| (limit, name))
        })
    }
}

impl Build<'_> {
    pub(super) fn check_pricing(&mut self, endpoint: &Endpoint, set: &LimitSet) {
        let at = &endpoint.at;
        let name = &endpoint.backend.upstream.name;
        let upstream = &self.config.upstreams[name];
        if !upstream.introspects() && upstream.schema_file().is_none() && endpoint.may_be_priced(set) {
            self.errors.error(at, format!("pricing needs a schema, and upstream `{name}` has `schema: none`"));
        }
        let Some((route, cost)) = endpoint.route().zip(endpoint.default_cost()) else { return };
        // A size that the caller must give has no default to judge by.
        let is_size = |name| route.formula.as_ref().is_some_and(|formula| formula.is_sized_by(name));
        if route.params.iter().any(|param| param.is_required() && is_size(&param.name)) {
            return;
        }
        if let Some(max) = route.max_cost.filter(|max| cost > *max) {
            let message = format!("at its defaults the route costs {cost}, more than its `max_cost` of {max}");
            self.schema_problems(&endpoint.backend).error(at, message);
        }
        for (limit, plan) in endpoint.budgets(set).filter(|(limit, _)| !limit.shadow) {
            if let Some(quota) = limit.quota(plan, std::iter::empty()).filter(|quota| cost > quota.rule.capacity) {
                let budget = quota.rule.capacity;
                let whose = plan.map(|plan| format!(" on plan `{plan}`")).unwrap_or_default();
                let message = format!(
                    "at its defaults the route costs {cost}, more than all {budget} of `{}`{whose}",
                    limit.name
                );
                self.schema_problems(&endpoint.backend).error(at, message);
            }
        }
    }
}
