//! `querygate init`

use std::io::Write;
use std::path::{Path, PathBuf};

use super::call::parse_header;
use super::{Result, output};
use crate::scaffold::Project;
use crate::scaffold::init::{Options, Start, start};

/// Write a working config/ and queries/ from a GraphQL server's schema
///
/// It makes a route for each root query, a guarded route for a login, starter plans and one API key. It writes
/// nothing if a file is in the way.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  querygate init --upstream http://127.0.0.1:4000/graphql --mutations")]
pub struct Arguments {
    /// The URL of the GraphQL endpoint
    #[arg(long, value_name = "URL")]
    upstream: String,
    /// Read the schema from this file of SDL or introspection JSON, in place of asking the server
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// A header that the server needs; the files name an environment variable in place of its value
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// Make routes for mutations too
    #[arg(long)]
    mutations: bool,
    /// Where to write
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub async fn run(arguments: Arguments) -> Result {
    let headers = arguments.headers.iter().map(|text| parse_header(text)).collect::<Result<Vec<_>>>()?;
    let Arguments { upstream, schema, mutations, folder, .. } = &arguments;
    let options = Options { url: upstream, schema: schema.as_deref(), headers: &headers, mutations: *mutations };
    let Start { project, key, example } = start(&options).await?;
    let mut out = output();
    write_project(&project, folder, &mut out)?;
    if let Some(url) = example {
        writeln!(out, "  curl -H 'X-API-Key: {key}' '{url}'")?;
    }
    writeln!(out, "\nYour API key is shown only this once: {key}")?;
    Ok(out.flush()?)
}

/// Writes the files, and prints what was left out and what to do next.
pub fn write_project(project: &Project, folder: &Path, out: &mut impl Write) -> Result {
    let config = project.write(folder)?;
    let plural = if project.route_count == 1 { "" } else { "s" };
    writeln!(
        out,
        "Wrote {} with {} route{plural}, and the operations in queries/.",
        config.display(),
        project.route_count
    )?;
    if !project.notes.is_empty() {
        writeln!(out, "\nLeft out, or different (also listed at the top of that file):")?;
    }
    for note in &project.notes {
        writeln!(out, "  - {note}")?;
    }
    writeln!(out, "\nNext:")?;
    if folder != Path::new(".") {
        writeln!(out, "  cd '{}'", folder.display().to_string().replace('\'', r"'\''"))?;
    }
    for name in &project.variables {
        writeln!(out, "  export {name}=...")?;
    }
    Ok(writeln!(out, "  querygate check\n  querygate serve")?)
}
