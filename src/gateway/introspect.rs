//! Answers introspection in dynamic mode, where the upstream's own answer would show fields that are not open.

use std::sync::Arc;

use super::bind::{BoundRequest, Operation, QueryCompiler};
use super::call::Call;
use super::identify::Caller;
use super::outcome::CallOutcome;
use crate::message::Response;
use crate::problem::Problem;
use crate::snapshot::{Compiled, Endpoint, EndpointKind, Rules};

pub(super) struct Introspection {
    rules: Arc<Rules>,
    compiled: Arc<Compiled>,
    plan: Option<String>,
    /// A JSON object.
    variables: String,
}

impl Introspection {
    /// `None` for a call that is the upstream's to answer.
    pub fn of(caller: &Caller, endpoint: &Endpoint, request: &BoundRequest) -> Option<Box<Self>> {
        let (EndpointKind::Dynamic(dynamic), Operation::Dynamic(compiled)) = (&endpoint.kind, &request.operation)
        else {
            return None;
        };
        let plan = caller.plan_name();
        let rules = dynamic.rules.as_ref().filter(|rules| rules.answers_locally(&compiled.query, plan))?;
        let names = compiled.query.variables.iter().map(|variable| &variable.name);
        let members: Vec<_> =
            names.filter_map(|name| Some(format!("\"{name}\":{}", request.variable(name)?))).collect();
        Some(Box::new(Self {
            rules: rules.clone(),
            compiled: compiled.clone(),
            plan: plan.map(str::to_owned),
            variables: format!("{{{}}}", members.join(",")),
        }))
    }

    pub async fn answer(
        self: Box<Self>,
        call: &Call<'_>,
        caller: &Caller<'_>,
        compiler: &QueryCompiler,
    ) -> Result<CallOutcome, Problem> {
        let introspect = move || self.rules.introspect(&self.compiled.query, self.plan.as_deref(), &self.variables);
        let reply = compiler.run_off_thread(caller.subject(call), introspect).await?;
        Ok(CallOutcome::new(Ok(Response::json(200, reply))))
    }
}
