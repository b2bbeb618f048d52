//! `querygate openapi`

use std::io::{self, Write};

use super::{ConfigFile, Result, print_json};
use crate::openapi;

pub async fn run(config: &ConfigFile) -> Result {
    let (snapshot, schemas) = config.snapshot().await?;
    for backend in &snapshot.backends {
        if let Some(problem) = schemas.problem(backend) {
            writeln!(
                io::stderr(),
                "Note: the routes of upstream `{}` are less typed: {problem}",
                backend.upstream.name
            )?;
        }
    }
    if !snapshot.drift.0.is_empty() {
        writeln!(io::stderr(), "Note: routes that the schema does not accept are less typed:\n{}", snapshot.drift)?;
    }
    print_json(&serde_json::from_slice::<serde_json::Value>(&openapi::document(&snapshot))?)
}
