//! A sample GraphQL server with the gateway in front of it, made from the project's own sample files.

pub mod album;
mod tour;
mod traffic;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::{fs, io};

use tempfile::TempDir;

pub use self::tour::tour;
use crate::clock::Clock;
use crate::config::Environment;
use crate::db::random_hex;
use crate::node::Options;
use crate::server::Server;

const CONFIG_PATH: &str = "config/querygate.yaml";
const CONFIG: &str = include_str!("../../config/querygate.yaml");
const QUERIES: [&str; 4] = [
    include_str!("../../queries/fragments.graphql"),
    include_str!("../../queries/photos.graphql"),
    include_str!("../../queries/session.graphql"),
    include_str!("../../queries/users.graphql"),
];

/// These keys are no secret, which is safe because the demo listens on loopback only.
const FREE_KEY: &str = "demo-free-plan-key";
const READ_KEY: &str = "demo-read-only-key";
const PRO_KEY: &str = "demo-pro-plan-key";

pub struct Demo {
    pub server: Server,
    pub album: SocketAddr,
    pub admin_token: String,
    /// The files and the database, removed when the demo ends.
    pub folder: TempDir,
}

fn bind_usual_or_free(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
}

/// The usual port if it is free, or else one that is.
fn usual_or_free_port(port: u16) -> io::Result<u16> {
    Ok(bind_usual_or_free(port)?.local_addr()?.port())
}

impl Demo {
    /// If the gateway's port is given, the album and the dashboard take any free ports.
    pub async fn start(port: Option<u16>) -> Result<Self, Box<dyn std::error::Error>> {
        let listener = bind_usual_or_free(if port.is_some() { 0 } else { 4000 })?;
        let album = listener.local_addr()?;
        tokio::task::spawn_local(album::serve(listener)?);

        let (port, admin_port) = match port {
            Some(port) => (port, 0),
            None => (usual_or_free_port(8080)?, usual_or_free_port(9090)?),
        };
        let admin_token = random_hex::<16>()?;
        let settings = format!(
            r#"
listen: 127.0.0.1:{port}
log: {{ access: false }}
admin: {{ listen: "127.0.0.1:{admin_port}", token: "{admin_token}" }}
trusted_proxies: [127.0.0.1] # lets the sample traffic come from other addresses than yours

# Anyone can know these keys. Remove them before you listen on another address.
accounts:
  sample-free: {{ plan: free, keys: [{FREE_KEY}, {{ key: {READ_KEY}, name: Reports, scopes: [read] }}] }}
  sample-pro: {{ plan: pro, starts: 2024-01-15, keys: [{PRO_KEY}] }}
"#
        );
        let folder = write_files(&(CONFIG.replace("127.0.0.1:4000", &album.to_string()) + &settings))?;

        let options = Options {
            config: folder.path().join(CONFIG_PATH),
            environment: Environment::default(),
            clock: Clock::system(),
            access_log: Box::new(io::stdout()),
        };
        let server = Server::start(options).await?;
        traffic::start(&server).await?;
        Ok(Self { server, album, admin_token, folder })
    }
}

fn write_files(config: &str) -> io::Result<TempDir> {
    // The folder holds the admin token, so it is closed to other users.
    let private = fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("querygate-demo-").permissions(private).tempdir()?;
    fs::create_dir(folder.path().join("config"))?;
    fs::create_dir(folder.path().join("queries"))?;
    fs::write(folder.path().join(CONFIG_PATH), config)?;
    fs::write(folder.path().join("queries/album.graphql"), QUERIES.join("\n"))?;
    Ok(folder)
}
