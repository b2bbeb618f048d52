//! `querygate cost`

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::value::RawValue;

use super::{ConfigFile, Result, output, print_json};
use crate::graphql::{Diagnostic, Library, Operation, Pricing, Schema, input};
use crate::node::Schemas;
use crate::snapshot::Snapshot;
use crate::spelling::hint;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file of GraphQL, `-` for standard input, or the name of a stored operation
    file: PathBuf,
    /// The variables, as a JSON object
    #[arg(long, value_name = "JSON", default_value = "{}")]
    variables: String,
    /// Which operation, if the file has several
    #[arg(long, value_name = "NAME")]
    operation: Option<String>,
    /// Which upstream's schema, if there are several
    #[arg(long, value_name = "NAME")]
    upstream: Option<String>,
    /// Also give the actual cost of the GraphQL reply in this file
    #[arg(long, value_name = "FILE")]
    reply: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(config: &ConfigFile, arguments: Arguments) -> Result {
    let (snapshot, schemas) = config.snapshot().await?;
    let pricing = pricing(&snapshot, &schemas, arguments.upstream.as_deref())?;
    let operation = operation(&snapshot.files.library, &arguments)?;
    let formula = pricing.compile(&pricing.schema().validate(&operation).map_err(lines)?);
    let variables = variables(&arguments.variables, &operation, pricing.schema())?;
    let tree = formula.explain(&|name| variables.get(name).map(|json| json.get()))?;
    let mut actual = None;
    if let Some(file) = &arguments.reply {
        let measured = formula.actual(read(file)?.as_bytes(), &|name| variables.get(name).map(|json| json.get()));
        actual = Some(measured.ok_or_else(|| format!("{} is not a GraphQL reply with data", file.display()))?.cost);
    }
    if arguments.json {
        let mut json = serde_json::to_value(&tree)?;
        if let Some(actual) = actual {
            json["actual"] = actual.into();
        }
        return print_json(&json);
    }
    let mut out = output();
    writeln!(out, "{}", tree.to_string().trim_end())?;
    if let Some(actual) = actual {
        writeln!(out, "The reply costs {actual}.")?;
    }
    Ok(out.flush()?)
}

fn pricing<'a>(snapshot: &'a Snapshot, schemas: &Schemas, name: Option<&str>) -> Result<&'a Pricing> {
    let names = || snapshot.config().upstreams.keys();
    let backend = match (name, &snapshot.backends[..]) {
        (None, [only]) => only,
        (None, _) => return Err("say which upstream with --upstream".into()),
        (Some(name), all) => all
            .iter()
            .find(|backend| backend.upstream.name == name)
            .ok_or(format!("unknown upstream `{name}`{}", hint(name, names())))?,
    };
    backend.pricing.as_deref().ok_or_else(|| {
        let why = schemas.problem(backend).map_or("it has `schema: none`".into(), |problem| problem.to_string());
        format!("pricing needs the schema of upstream `{}`, but {why}", backend.upstream.name).into()
    })
}

fn variables<'a>(json: &'a str, operation: &Operation, schema: &Schema) -> Result<HashMap<String, &'a RawValue>> {
    let given: HashMap<String, &RawValue> =
        serde_json::from_str(json).map_err(|error| format!("--variables must be a JSON object: {error}"))?;
    for variable in &operation.variables {
        let Some(json) = given.get(&variable.name) else { continue };
        input::check(json.get(), &variable.ty, Some(schema))
            .map_err(|error| format!("--variables: `{}{}` {}", variable.name, error.path, error.message))?;
    }
    let names = || operation.variables.iter().map(|variable| &variable.name);
    match given.keys().find(|given| !names().any(|name| name == *given)) {
        Some(unknown) => Err(format!("--variables: the operation has no `{unknown}`{}", hint(unknown, names())).into()),
        None => Ok(given),
    }
}

fn operation(stored: &Library, arguments: &Arguments) -> Result<Arc<Operation>> {
    let file = &arguments.file;
    if let Some(operation) = stored.get(&file.to_string_lossy()).filter(|_| !file.is_file()) {
        return Ok(operation.clone());
    }
    let (library, diagnostics) = stored.load_beside(&[(file.clone(), read(file)?)]);
    if !diagnostics.is_empty() {
        return Err(lines(diagnostics).into());
    }
    let names: Vec<_> = library.names().collect();
    let name = match (arguments.operation.as_deref(), &names[..]) {
        (_, []) => return Err(format!("{} holds no operation", file.display()).into()),
        (Some(name), _) | (None, &[name]) => name,
        (None, _) => return Err(format!("choose one of {} with --operation", names.join(", ")).into()),
    };
    Ok(library.get(name).ok_or_else(|| format!("unknown operation `{name}`{}", hint(name, &names)))?.clone())
}

fn read(file: &Path) -> Result<String> {
    let text = if file == "-" { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(file) };
    Ok(text.map_err(|error| format!("{}: {error}", file.display()))?.trim_start_matches('\u{feff}').to_owned())
}

fn lines(diagnostics: Vec<Diagnostic>) -> String {
    diagnostics.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}
