//! `querygate openapi`

use std::io::Write;

use super::{ConfigFile, Result, output, remark};
use crate::{json, openapi};

pub async fn run(config: &ConfigFile) -> Result {
    let (snapshot, schemas) = config.snapshot().await?;
    for backend in &snapshot.backends {
        if let Some(problem) = schemas.problem(backend) {
            remark(format_args!("Note: the routes of upstream `{}` are less typed: {problem}", backend.upstream.name));
        }
    }
    if !snapshot.drift.0.is_empty() {
        remark(format_args!("Note: routes that the schema does not accept are less typed:\n{}", snapshot.drift));
    }
    let document = openapi::document(&snapshot);
    let mut out = output();
    writeln!(out, "{}", json::indented(str::from_utf8(&document)?))?;
    Ok(out.flush()?)
}
