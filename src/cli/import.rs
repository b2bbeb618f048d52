//! `querygate import`

use std::io::Write;
use std::path::PathBuf;

use super::init::write_project;
use super::{Result, output};
use crate::scaffold::import::{apisix, hasura};

/// Convert another gateway's configuration, so that its clients keep working
///
/// It lists whatever it cannot carry over, and closes a route whose protection it cannot carry. It calls no server,
/// and writes nothing if a file is in the way.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    gateway: OtherGateway,
    /// Where to write config/ and queries/
    #[arg(long, value_name = "DIR", default_value = ".", global = true)]
    out: PathBuf,
}

#[derive(clap::Subcommand)]
enum OtherGateway {
    /// Apache APISIX: degraphql routes, with their limits, keys, consumers and groups
    Apisix {
        /// A standalone apisix.yaml, a route's JSON body, or a file or folder of replies from the Admin API
        path: PathBuf,
    },
    /// Hasura: REST endpoints, under /api/rest/
    Hasura {
        /// The metadata folder, or the metadata exported as one file
        path: PathBuf,
        /// Hasura's GraphQL endpoint, which the gateway will call
        #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:8080/v1/graphql")]
        upstream: String,
    },
}

pub fn run(arguments: Arguments) -> Result {
    let project = match &arguments.gateway {
        OtherGateway::Apisix { path } => apisix::convert(path)?,
        OtherGateway::Hasura { path, upstream } => hasura::convert(path, upstream)?,
    };
    let mut out = output();
    write_project(&project, &arguments.out, &mut out)?;
    Ok(out.flush()?)
}
