//! `querygate check`

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use super::{ConfigFile, Result, output, print_json};
use crate::config::{ConfigPath, Problems, Report};
use crate::db::{Db, DbError};
use crate::node::Schemas;
use crate::snapshot::{Endpoint, EndpointKind, Idempotency, Limit, Plan, Snapshot, scopes_allowing};
use crate::upstream::NoSchema;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Summary {
    route: String,
    operation: Option<String>,
    summary: Option<String>,
    callers: String,
    /// At the route's defaults.
    cost: Option<u64>,
    limits: Vec<String>,
    idempotency: Option<String>,
    /// A key that has scopes needs one of these. Empty unless the route lists scopes.
    scopes: Vec<String>,
    /// What `paginate`, `flatten` and `fields` do to replies.
    replies: Vec<String>,
    /// The entries of dynamic mode's `expose`.
    exposed_fields: Vec<String>,
    /// The fields that dynamic mode refuses.
    refused_fields: Vec<String>,
}

pub async fn run(config: &ConfigFile, arguments: Arguments) -> Result {
    let checked = config.snapshot().await.and_then(|(snapshot, schemas)| Ok((notes(&snapshot, &schemas)?, snapshot)));
    if let (Err(problems), true) = (&checked, arguments.json) {
        print_json(&json!({ "ok": false, "problems": problems }))?;
    }
    let (mut notes, snapshot) = checked?;
    let mut warnings = snapshot.warnings.clone();
    match missing_plans(&snapshot).await {
        Ok(missing) => warnings.extend(missing),
        Err(error) => notes.push(format!("the plans of accounts in the database were not checked: {error}")),
    }
    let routes: Vec<_> = snapshot.endpoints.iter().map(|endpoint| summarise(&snapshot, endpoint)).collect();
    if arguments.json {
        return print_json(&json!({ "ok": true, "routes": routes, "notes": notes, "warnings": warnings }));
    }
    let mut out = output();
    for route in &routes {
        print(route, &mut out)?;
    }
    for note in &notes {
        writeln!(out, "Note: {note}")?;
    }
    for warning in &warnings {
        writeln!(out, "Warning: {warning}")?;
    }
    writeln!(out, "{} is valid.", config.path.display())?;
    Ok(out.flush()?)
}

/// Collects the notes to print. Schema problems that a running gateway tolerates are errors here.
fn notes(snapshot: &Snapshot, schemas: &Schemas) -> std::result::Result<Vec<String>, Report> {
    let mut notes = snapshot.notes.clone();
    let mut problems = Problems::default();
    for (index, backend) in snapshot.backends.iter().enumerate() {
        let Some(problem) = schemas.problem(backend) else { continue };
        let name = &backend.upstream.name;
        let mut endpoints = snapshot.endpoints.iter().filter(|endpoint| endpoint.backend_index == index);
        match (&problem, endpoints.find(|endpoint| endpoint.may_be_priced(&snapshot.limits))) {
            (NoSchema::Refused(_), Some(priced)) => problems.error(
                &ConfigPath::root().key("upstreams").key(name).key("schema"),
                format!(
                    "`{}` needs a price, and so a schema, but {problem}; give `schema` the path of a file",
                    priced.name
                ),
            ),
            _ => notes.push(format!("fields, types and costs were not checked against upstream `{name}`: {problem}")),
        }
    }
    if let Some(service) = &snapshot.self_service {
        let keys = service.max_keys.map(|max| format!(", and manage up to {max} keys")).unwrap_or_default();
        let limit = describe(&service.limit, &[]);
        notes.push(format!("at {}, callers see their own limits and usage{keys} ({limit})", service.path));
    }
    let formulas = snapshot.endpoints.iter().filter_map(|endpoint| endpoint.route()?.formula.as_ref());
    let unsized_lists: BTreeSet<_> =
        formulas.flat_map(|formula| formula.unsized_lists()).map(|field| field.to_string()).collect();
    if !unsized_lists.is_empty() {
        let size = snapshot.config().cost.default_list_size;
        let fields = Vec::from_iter(unsized_lists).join(", ");
        notes
            .push(format!("these lists have no size, so they are priced at {size} items; set `cost.fields`: {fields}"));
    }
    let problems = [snapshot.drift.0.clone(), snapshot.files.report(&problems).0].concat();
    if problems.is_empty() { Ok(notes) } else { Err(Report(problems)) }
}

/// These are warnings and not errors: the files are sound, and may be meant for another database than this one.
async fn missing_plans(snapshot: &Snapshot) -> std::result::Result<Vec<String>, DbError> {
    if snapshot.database.file.as_ref().is_some_and(|file| !file.exists()) {
        return Ok(Vec::new());
    }
    let in_use = Db::inspect_plans(&snapshot.database.url).await?;
    let missing = in_use.into_iter().filter(|(plan, _)| !snapshot.limits.plans.contains_key(plan));
    let warning = |(plan, count)| {
        format!(
            "the plan `{plan}` is missing, but accounts in the database are on it ({count}); \
             a running gateway refuses to drop it, and after a restart they get 503"
        )
    };
    Ok(missing.map(warning).collect())
}

fn summarise(snapshot: &Snapshot, endpoint: &Endpoint) -> Summary {
    let plans: Vec<_> = endpoint.plans(&snapshot.limits).flatten().collect();
    let mut limits: Vec<_> = endpoint.limits(None).map(|limit| describe(limit, &plans)).collect();
    for plan in &plans {
        let own = plan.limits.iter().filter(|limit| limit.applies_to(&endpoint.key));
        limits.extend(own.map(|limit| format!("plan {}, {}", plan.name, describe(limit, &[]))));
    }
    let guards = match &endpoint.kind {
        EndpointKind::Dynamic(dynamic) => dynamic.rules.as_ref().map_or(&[][..], |rules| &rules.guards),
        EndpointKind::Stored(_) => &[],
    };
    let dynamic = snapshot.config().dynamic.as_ref().filter(|_| endpoint.route().is_none());
    let exposed = dynamic.and_then(|dynamic| dynamic.expose.as_ref());
    Summary {
        route: endpoint.name.to_string(),
        operation: endpoint.route().map(|route| route.operation.name.clone()),
        summary: endpoint.route().and_then(|route| route.summary.clone()),
        callers: match &endpoint.allow_plans {
            Some(plans) => format!("for the plans {}", plans.join(", ")),
            None if endpoint.public => "public".into(),
            None => "needs a credential".into(),
        },
        cost: endpoint.default_cost(),
        limits,
        scopes: endpoint.route().filter(|route| !route.scopes.is_empty()).map_or(Vec::new(), |route| {
            scopes_allowing(route.operation.kind, &route.scopes).into_iter().map(str::to_owned).collect()
        }),
        idempotency: endpoint.route().and_then(|route| route.idempotency.as_ref()).map(describe_idempotency),
        replies: endpoint
            .route()
            .and_then(|route| route.reshaping.as_ref())
            .map_or_else(Vec::new, |one| one.in_words()),
        exposed_fields: exposed.cloned().unwrap_or_default(),
        refused_fields: guards.iter().map(|guard| format!("{}: {}", guard.field, guard.reason)).collect(),
    }
}

fn describe(limit: &Limit, plans: &[&Plan]) -> String {
    let by_plan = limit.plans().filter(|(name, _)| plans.iter().any(|plan| plan.name == *name));
    let by_plan: String = by_plan.map(|(plan, quota)| format!("; on plan {plan}, {}", limit.describe(quota))).collect();
    format!("{}: {}{by_plan}", limit.name, limit.describe(limit.quota(None, std::iter::empty())))
}

fn describe_idempotency(settings: &Idempotency) -> String {
    let verb = if settings.is_required { "needs" } else { "takes" };
    format!("{verb} an Idempotency-Key, and keeps it for {}", settings.keep_in_words())
}

fn print(route: &Summary, out: &mut impl Write) -> io::Result<()> {
    let cost = route.cost.map(|cost| format!(", costs {cost}")).unwrap_or_default();
    writeln!(
        out,
        "{}  ({}, {}{cost})",
        route.route,
        route.operation.as_deref().unwrap_or("dynamic mode"),
        route.callers
    )?;
    for line in route.summary.iter().chain(&route.replies).chain(&route.idempotency).chain(&route.limits) {
        writeln!(out, "  {line}")?;
    }
    if !route.scopes.is_empty() {
        writeln!(out, "  a key with scopes needs {}", route.scopes.join(" or "))?;
    }
    if route.limits.is_empty() {
        writeln!(out, "  no limits")?;
    }
    if !route.exposed_fields.is_empty() {
        writeln!(out, "  exposes {}", route.exposed_fields.join(", "))?;
    }
    for field in &route.refused_fields {
        writeln!(out, "  refuses {field}")?;
    }
    writeln!(out)
}
