//! A route's `paginate`, `flatten` and `fields`, and the operation that it sends because of them.

use std::sync::Arc;

use http::{Method, Uri};

use super::{Backend, Build, Route, request_prefix};
use crate::config::{self, ConfigPath, RouteName};
use crate::graphql::{Formula, Kind, Pricing, Reshape, ReshapeError, ReshapeOptions, Rewrite, UnknownField};

/// The query parameter in which callers name the fields that they want.
pub const FIELDS_PARAMETER: &str = "fields";

/// How a route's good replies differ from what the upstream sends.
pub struct Reshaping {
    pub plan: Reshape,
    /// The parameter that takes a page's `next`. Present under `paginate: true`.
    page_parameter: Option<String>,
    /// A `Link` can only describe a GET.
    is_get: bool,
    flattens: bool,
    /// Present under `fields: true`.
    pub pruner: Option<Pruner>,
}

impl Reshaping {
    /// The query parameter that the `Link` to the next page sets. `None` if the route's replies have no such link.
    pub fn link_parameter(&self) -> Option<&str> {
        self.page_parameter.as_deref().filter(|_| self.is_get)
    }

    /// A line for each thing that it does, for `check`.
    pub fn in_words(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(parameter) = &self.page_parameter {
            lines.push(format!("replies in pages; callers send `next` as `{parameter}`"));
        }
        if self.flattens {
            lines.push("turns connections into arrays".to_owned());
        }
        if self.pruner.is_some() {
            lines.push(format!("takes `fields`, from {}", self.plan.field_names().collect::<Vec<_>>().join(", ")));
        }
        lines
    }
}

pub struct Pruner {
    /// Differs between routes, and between snapshots. Pruned operations are cached under it.
    pub id: u128,
    rewrite: Rewrite,
    /// Present if the route has a price.
    pricing: Option<Arc<Pricing>>,
}

/// A route's operation with only the fields that a caller asked for.
pub struct PrunedOperation {
    pub request_prefix: String,
    /// The variables that it still declares.
    pub variables: Vec<String>,
    pub formula: Option<Formula>,
}

impl PrunedOperation {
    /// Roughly the bytes that it holds.
    pub fn weight(&self) -> usize {
        let variables = self.variables.iter().map(|name| size_of::<String>() + name.len()).sum::<usize>();
        size_of::<Self>() + self.request_prefix.len() + variables + self.formula.as_ref().map_or(0, Formula::weight)
    }
}

impl Pruner {
    /// `names` are dotted, as callers write them. `plan` is that of `route`.
    pub fn prune(&self, route: &Route, plan: &Reshape, names: &[&str]) -> Result<PrunedOperation, UnknownField> {
        let wanted = names.iter().map(|name| plan.path_of_field(name)).collect::<Result<Vec<_>, _>>()?;
        let pruned = self.rewrite.pruned(&route.under_select(&[]), &wanted, &route.mutation_fields);
        let formula = self.pricing.as_ref().and_then(|pricing| Some(pricing.compile(&pruned.typed(pricing.schema())?)));
        Ok(PrunedOperation {
            request_prefix: request_prefix(&pruned.text(), route.operation.declared_name.as_deref()),
            variables: pruned.variables().map(str::to_owned).collect(),
            formula,
        })
    }
}

impl Route {
    pub fn pruner(&self) -> Option<&Pruner> {
        self.reshaping.as_ref()?.pruner.as_ref()
    }
}

impl Build<'_> {
    /// Sets the route's `reshaping` and `request_prefix`. `rewrite` has every other field that the route needs.
    pub(super) fn reshape(
        &mut self,
        at: &ConfigPath,
        (name, config): (&RouteName, &config::Route),
        route: &mut Route,
        rewrite: Rewrite,
        backend: &Backend,
    ) {
        let options = ReshapeOptions { paginate: config.paginate, flatten: config.flatten, fields: config.fields };
        let is_asked_for = options.paginate || options.flatten || options.fields;
        if !is_asked_for && !rewrite.is_changed() {
            return;
        }
        // A `select` that leads nowhere has an error of its own.
        if route.operation.check_path(&route.under_select(&[])).is_err() {
            return;
        }
        let Some((plan, rewrite)) = self.plan(at, options, route, rewrite, backend) else { return };
        if rewrite.is_changed() {
            route.request_prefix = request_prefix(&rewrite.text(), route.operation.declared_name.as_deref()).into();
        }
        if route.passes_through && (options.paginate || options.flatten) {
            let message = "`graphql` passes the reply through, so `paginate` and `flatten` would do nothing";
            self.errors.error(&at.key("response"), message);
        }
        let mut page_parameter = None;
        if let Reshape::Page(page) = &plan {
            self.check_added_fields(&at.key("paginate"), route, &rewrite, backend);
            page_parameter = self.paging_parameter(&at.key("paginate"), route, page.variable());
        }
        let pruner = options.fields.then(|| {
            self.check_prunable(&at.key("fields"), route, &plan);
            let pricing = backend.pricing.clone().filter(|_| route.formula.is_some());
            Pruner { id: fastrand::u128(..), rewrite, pricing }
        });
        let is_get = name.method == Method::GET;
        route.reshaping = Some(Box::new(Reshaping { plan, page_parameter, is_get, flattens: options.flatten, pruner }));
    }

    /// The plan, and the operation with the fields that the plan needs.
    fn plan(
        &mut self,
        at: &ConfigPath,
        options: ReshapeOptions,
        route: &Route,
        rewrite: Rewrite,
        backend: &Backend,
    ) -> Option<(Reshape, Rewrite)> {
        let select = route.under_select(&[]);
        let plan_with = |schema| -> Result<_, ReshapeError> {
            let mut rewrite = rewrite.clone();
            let plan = Reshape::new(&mut rewrite, &select, options, schema)?;
            Ok((plan, rewrite))
        };
        let error = match plan_with(backend.schema().filter(|_| route.typed.is_some())) {
            Ok(planned) => return Some(planned),
            Err(error) => error,
        };
        // If only the schema is to blame, the schema may have changed under a file that was right.
        let without_schema = plan_with(None).ok();
        let problems = if without_schema.is_some() { self.schema_problems(backend) } else { &mut self.errors };
        let at = if error == ReshapeError::TooManyFields { at.key("operation") } else { at.key("paginate") };
        problems.error(&at, error.to_string());
        without_schema
    }

    fn check_added_fields(&mut self, at: &ConfigPath, route: &Route, rewrite: &Rewrite, backend: &Backend) {
        let schema = backend.schema().filter(|_| route.typed.is_some() && rewrite.is_changed());
        if let Some(fault) = schema.and_then(|schema| schema.first_fault_in(rewrite)) {
            self.schema_problems(backend).error(at, format!("paging by cursor needs Relay's `pageInfo`: {fault}"));
        }
    }

    /// The name by which callers set the variable that selects a page.
    fn paging_parameter(&mut self, at: &ConfigPath, route: &Route, variable: &str) -> Option<String> {
        if route.operation.kind != Kind::Query {
            self.errors.error(at, "only a query has pages: asking for the next one would run a mutation again");
        }
        let param = route.params.iter().find(|param| param.name == variable)?;
        if !param.is_open() || param.is_whole_body() || param.path_position.is_some() {
            let message = format!("callers set `{variable}` to get the next page, so it must be an ordinary parameter");
            self.errors.error(at, message);
        }
        Some(param.caller_name().to_owned())
    }

    fn check_prunable(&mut self, at: &ConfigPath, route: &Route, plan: &Reshape) {
        if plan.field_names().next().is_none() {
            self.errors.error(at, "the reply is made of scalars, so it has no fields to choose from");
        }
        if let Some(param) = route.params.iter().find(|param| param.caller_name() == FIELDS_PARAMETER) {
            let message =
                format!("the route has a parameter `fields` too; give `params.{}` another `name`", param.name);
            self.errors.error(at, message);
        }
    }

    pub(super) fn check_public_url(&mut self) {
        let Some(url) = &self.config.public_url else { return };
        let uri = url.trim().parse::<Uri>().ok().filter(|uri| uri.host().is_some_and(|host| !host.is_empty()));
        let has_credentials = uri.as_ref().and_then(Uri::authority).is_some_and(|host| host.as_str().contains('@'));
        let is_http = uri.is_some_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        if !is_http || has_credentials || url.contains(['?', '#']) {
            let message = "expected a URL with no user, query or fragment, such as https://api.example.com/v1";
            self.errors.error(&ConfigPath::root().key("public_url"), message);
        }
    }
}
