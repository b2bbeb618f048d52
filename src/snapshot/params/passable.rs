//! Refuses an endpoint that no call could pass.

use std::collections::HashMap;

use super::{Binding, Param};
use crate::config::Source;
use crate::graphql::input::{Named, Place};
use crate::snapshot::{Build, Endpoint, LimitSet, Route};

impl Build<'_> {
    pub(in crate::snapshot) fn check_passable(&mut self, endpoint: &Endpoint, set: &LimitSet) {
        let plans: Vec<_> = endpoint.plans(set).map(|plan| plan.map(|plan| plan.name.as_str())).collect();
        let allowed = endpoint.allow_plans.as_deref().unwrap_or_default();
        if plans.is_empty() {
            // An empty list closes a route on purpose, and a plan that is unknown has been reported already.
            if !allowed.is_empty() && allowed.iter().all(|plan| set.plans.contains_key(plan)) {
                let message = "no caller could pass this; to serve `anonymous`, add `public: true`";
                self.errors.missing(&endpoint.at.key("allow_plans"), message);
            }
            return;
        }
        let Some(route) = endpoint.route() else { return };
        for param in &route.params {
            self.check_upload(endpoint, param);
            for binding in &param.bindings {
                self.check_binding(endpoint, param, binding, &plans);
            }
        }
        self.check_cheapest_call(endpoint, route, set);
    }

    fn check_upload(&mut self, endpoint: &Endpoint, param: &Param) {
        if param.is_required() && param.ty.inner_named_type() == "Upload" && !self.config.scalars.contains_key("Upload")
        {
            let message = format!(
                "`{}` is a file upload, which no call could give, since the gateway takes no multipart body; if the \
                 upstream takes it as text, say so with `scalars: {{ Upload: string }}`",
                param.name
            );
            self.errors.error(&endpoint.at.key("operation"), message);
        }
    }

    /// `plans` are those of the callers that the endpoint serves.
    fn check_binding(&mut self, endpoint: &Endpoint, param: &Param, binding: &Binding, plans: &[Option<&str>]) {
        let schema = endpoint.backend.schema();
        let fits = |text: &str| {
            let json = serde_json::to_string(text).expect("text is JSON");
            binding.convert(&json, schema, &self.config.scalars).is_ok()
        };
        let has_default = binding.default.is_some();
        let is_for_anonymous_only = plans == [Some("anonymous")];
        let named = Place::new(binding.ty.as_ref(), schema).named;
        let takes_no_address =
            matches!(named, Named::Int | Named::Float | Named::Boolean | Named::Enum(_) | Named::Object(_));
        let fault = match &binding.source {
            Source::Account | Source::Attribute(_) | Source::Claim(_) if is_for_anonymous_only && !has_default => {
                "needs a credential, but the route is only for callers who have none"
            }
            Source::Plan if !plans.iter().any(|plan| plan.map_or(has_default, fits)) => {
                "is bound to the caller's plan, but no plan that may call has a name that fits it"
            }
            Source::Ip if takes_no_address && binding.rules.map.is_none() => {
                "is bound to the caller's address, which is not of its type"
            }
            _ => return,
        };
        let message = format!("no call could pass: `{}` {fault}", binding.rules.name);
        let at = endpoint.at.key("params").key(&param.name);
        let needs_schema = matches!(named, Named::Enum(_) | Named::Object(_)) || !param.rules.is_set_by_route;
        let problems = if needs_schema { self.schema_problems(&endpoint.backend) } else { &mut self.errors };
        problems.missing(&at, message);
    }

    /// Prices the call that gives nothing but the `min` of each required size.
    fn check_cheapest_call(&mut self, endpoint: &Endpoint, route: &Route, set: &LimitSet) {
        let Some(formula) = route.formula.as_ref().filter(|_| endpoint.may_be_priced(set)) else { return };
        let mut smallest = HashMap::new();
        let mut is_estimate_least = true;
        for param in route.params.iter().filter(|param| param.is_required() && formula.is_sized_by(&param.name)) {
            match param.rules.bounds.min {
                Some(min) if !param.ty.is_list() => {
                    _ = smallest.insert(param.name.as_str(), min.value.max(0.0).to_string())
                }
                _ => is_estimate_least = false,
            }
        }
        let value = |name: &str| {
            let param = route.params.iter().find(|param| param.name == name)?;
            smallest.get(name).map(String::as_str).or(param.default_json())
        };
        // With no required size, this is the cost at the defaults, which is judged with the rest of the pricing.
        let is_judged = is_estimate_least && !smallest.is_empty();
        let message = match (formula.estimate(&value), route.max_cost) {
            (Err(error), _) => format!("the route's own values cannot be priced: {error}"),
            (Ok(cost), Some(max)) if cost > max && is_judged => {
                format!("at its smallest sizes the route costs {cost}, more than its `max_cost` of {max}")
            }
            _ => return,
        };
        self.schema_problems(&endpoint.backend).error(&endpoint.at, message);
    }
}
