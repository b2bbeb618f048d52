//! `querygate openapi`

use std::io::Write;

use super::{ConfigFile, Result, output, remark};
use crate::openapi;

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
    // It is read again only to be indented. sonic's tree is one arena, where serde_json's allocates for each value.
    let document: sonic_rs::Value = sonic_rs::from_slice(&openapi::document(&snapshot))?;
    let mut out = output();
    writeln!(out, "{}", sonic_rs::to_string_pretty(&document)?)?;
    Ok(out.flush()?)
}
