//! `querygate openapi`

use super::{ConfigFile, Result, print_json, remark};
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
    // The document is parsed again only to be indented.
    let document: serde_json::Value = serde_json::from_slice(&openapi::document(&snapshot))?;
    print_json(&document)
}
