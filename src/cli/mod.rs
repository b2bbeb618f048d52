//! Argument parsing and printing.

mod accounts;
mod call;
mod check;
mod cost;
mod database;
mod demo;
mod import;
mod init;
mod keys;
mod openapi;
mod schema;
mod serve;
mod table;
mod usage;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, Parser, Subcommand};

use crate::config::{Environment, Files, Fingerprint, Report};
use crate::node::Schemas;
use crate::server::simple::block_on;
use crate::snapshot::{BuildContext, Snapshot};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Serves stored GraphQL operations as rate-limited REST routes.
#[derive(Parser)]
#[command(name = "querygate", version, after_help = "New here? Run `querygate demo`.")]
struct Cli {
    #[command(flatten)]
    config: ConfigFile,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
struct ConfigFile {
    /// The configuration file
    #[arg(
        short = 'c',
        long = "config",
        value_name = "FILE",
        global = true,
        env = "QUERYGATE_CONFIG",
        default_value = "config/querygate.yaml"
    )]
    path: PathBuf,
}

#[derive(Subcommand)]
enum Command {
    /// Start a sample GraphQL server with the gateway in front, and print calls to try
    Demo(demo::Arguments),
    Init(init::Arguments),
    /// Run the gateway
    ///
    /// It reloads its files when they change and on SIGHUP, and finishes calls in flight on SIGTERM and SIGINT.
    Serve,
    /// Validate the files, and print each route with its limits
    Check(check::Arguments),
    /// Price a query, field by field
    Cost(cost::Arguments),
    /// Print the OpenAPI document of the routes
    Openapi,
    /// Print the JSON Schema of the configuration file, for editors
    Schema,
    /// Print a script that completes these commands in a shell
    Completions {
        shell: clap_complete::Shell,
    },
    /// List, create, change and delete the accounts in the database
    Accounts(accounts::Arguments),
    /// Create, list, find and revoke API keys
    Keys(keys::Arguments),
    /// Print usage by hour, account and route, or propose limits from it
    Usage(usage::Arguments),
    Import(import::Arguments),
    Call(call::Arguments),
}

pub fn main() -> ExitCode {
    let Cli { config, command } = Cli::parse();
    let result = block_on(async {
        match command {
            Command::Demo(arguments) => demo::run(arguments).await,
            Command::Serve => serve::run(&config).await,
            Command::Check(arguments) => check::run(&config, arguments).await,
            Command::Cost(arguments) => cost::run(&config, arguments).await,
            Command::Openapi => openapi::run(&config).await,
            Command::Schema => schema::run(),
            Command::Completions { shell } => schema::completions(shell),
            Command::Accounts(arguments) => accounts::run(&config, arguments).await,
            Command::Keys(arguments) => keys::run(&config, arguments).await,
            Command::Usage(arguments) => usage::run(&config, arguments).await,
            Command::Init(arguments) => init::run(arguments).await,
            Command::Import(arguments) => import::run(arguments),
            Command::Call(arguments) => call::run(arguments).await,
        }
    });
    let Err(error) = result else { return ExitCode::SUCCESS };
    // Whoever reads our output, such as `head`, has all that it wants.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    remark(error);
    ExitCode::FAILURE
}

impl ConfigFile {
    /// Values that could not be read are left out, and listed in the result's `problems`.
    fn files(&self) -> std::result::Result<Files, Report> {
        Files::load(&self.path, &Environment::of_process(), &mut Fingerprint::default())
    }

    /// The files as `serve` would take them now, with whatever schemas the upstreams give.
    async fn snapshot(&self) -> std::result::Result<(Snapshot, Schemas), Report> {
        let files = self.files()?;
        let schemas = Schemas::default();
        schemas.fetch_all(&files).await;
        let context = BuildContext { schemas: schemas.known(), ..BuildContext::default() };
        Ok((Snapshot::build(Arc::new(files), &context)?, schemas))
    }
}

fn output() -> impl Write {
    io::BufWriter::new(io::stdout().lock())
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that has been closed.
fn remark(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

fn print_json(value: &impl serde::Serialize) -> Result {
    let mut out = output();
    writeln!(out, "{}", serde_json::to_string_pretty(value)?)?;
    Ok(out.flush()?)
}
