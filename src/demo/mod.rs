//! A sample GraphQL server with the gateway in front of it, made from the project's own sample files.

pub mod album;
mod tour;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::{fs, io};

use tempfile::TempDir;

pub use self::tour::tour;
use crate::clock::Clock;
use crate::config::Environment;
use crate::node::Options;
use crate::server::Server;

const CONFIG: &str = include_str!("../../config/querygate.yaml");
const QUERIES: [&str; 4] = [
    include_str!("../../queries/fragments.graphql"),
    include_str!("../../queries/photos.graphql"),
    include_str!("../../queries/session.graphql"),
    include_str!("../../queries/users.graphql"),
];

pub struct Demo {
    pub server: Server,
    pub album: SocketAddr,
    /// The files and the database, removed when the demo ends.
    pub folder: TempDir,
}

fn bind_usual_or_free(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
}

impl Demo {
    /// Given a port for the gateway, the album takes any free one.
    pub async fn start(port: Option<u16>) -> Result<Self, Box<dyn std::error::Error>> {
        let listener = bind_usual_or_free(if port.is_some() { 0 } else { 4000 })?;
        let album = listener.local_addr()?;
        actix_web::rt::spawn(album::serve(listener)?);

        let port = port.map_or_else(|| bind_usual_or_free(8080)?.local_addr().map(|free| free.port()), Ok)?;
        let folder = tempfile::Builder::new().prefix("querygate-demo-").tempdir()?;
        let config = folder.path().join("config/querygate.yaml");
        ["config", "queries"].iter().try_for_each(|name| fs::create_dir(folder.path().join(name)))?;
        fs::write(folder.path().join("queries/album.graphql"), QUERIES.join("\n"))?;
        let settings = format!("\nlisten: 127.0.0.1:{port}\nlog: {{ access: false }}\n");
        fs::write(&config, CONFIG.replace("127.0.0.1:4000", &album.to_string()) + &settings)?;

        let options = Options {
            config,
            environment: Environment::default(),
            clock: Clock::system(),
            access_log: Box::new(io::stdout()),
        };
        Ok(Self { server: Server::start(options).await?, album, folder })
    }
}
