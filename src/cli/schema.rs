//! `querygate schema` and `querygate completions`: what editors and shells complete from.

use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Result, output, print_json};
use crate::config::json_schema;

pub fn run() -> Result {
    print_json(&json_schema())
}

pub fn completions(shell: Shell) -> Result {
    // The generator panics if it cannot write, as when its reader has gone.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "querygate", &mut script);
    let mut out = output();
    out.write_all(&script)?;
    Ok(out.flush()?)
}
