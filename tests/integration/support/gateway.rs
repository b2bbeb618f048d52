//! A gateway on real sockets and files, in this process, with a clock that moves only when told to.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, thread};

use querygate::clock::{Clock, Micros, SECOND};
use querygate::config::{Environment, Report};
use querygate::db::hash_key;
use querygate::node::{Node, Options};
use querygate::server::Server;
use tempfile::TempDir;
use tokio::sync::oneshot;

use super::{Call, Upstream};

/// 2030-01-15T00:00:00Z
pub const START: Micros = 1_894_665_600 * SECOND;

/// The files of a gateway: `config/querygate.yaml` and `queries/`, in a folder of their own.
#[derive(Clone)]
pub struct Setup {
    pub folder: Arc<TempDir>,
    pub clock: Clock,
    pub environment: Environment,
    /// Goes before the YAML that the test gives.
    pub preamble: String,
}

impl Setup {
    /// With a free port, one worker, and nothing else.
    pub fn bare() -> Self {
        let folder = Arc::new(TempDir::new().unwrap());
        let preamble = "listen: 127.0.0.1:0\nworkers: ${WORKERS:-1}\n".into();
        Self { folder, clock: Clock::manual(START), environment: Environment::default(), preamble }
            .file("queries/all.graphql", "")
    }

    /// With one upstream, `up`, which has no schema. `${UPSTREAM}` is its URL.
    pub fn new(upstream: &Upstream) -> Self {
        Self::with_upstream(&upstream.url(), "schema: none")
    }

    /// `settings` are more keys of the upstream, on one line.
    pub fn with_upstream(url: &str, settings: &str) -> Self {
        let mut setup = Self::bare().variable("UPSTREAM", url);
        setup.preamble += &format!("upstreams: {{ up: {{ url: \"${{UPSTREAM}}\", {settings} }} }}\n");
        setup
    }

    pub fn variable(mut self, name: &str, value: impl ToString) -> Self {
        self.environment.0.insert(name.into(), value.to_string());
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn config(&self) -> PathBuf {
        self.path("config/querygate.yaml")
    }

    /// Replaces the file by renaming, as editors do.
    pub fn file(self, name: &str, text: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path("draft"), text).unwrap();
        fs::rename(self.path("draft"), self.path(name)).unwrap();
        self
    }

    pub fn operations(self, text: &str) -> Self {
        self.file("queries/all.graphql", text)
    }

    /// The text may be indented as a whole. `hashed(ann)` stands for the `sha256:` form of the short API key `ann`.
    pub fn yaml(self, text: &str) -> Self {
        let indent =
            text.lines().filter(|line| !line.trim().is_empty()).map(|line| line.len() - line.trim_start().len()).min();
        let lines: String =
            text.lines().map(|line| line.get(indent.unwrap_or(0)..).unwrap_or("").to_owned() + "\n").collect();
        let hashed = |key: &regex::Captures| format!("'sha256:{}'", hex::encode(hash_key(key[1].as_bytes())));
        let lines = regex::Regex::new(r"hashed\(([\w-]+)\)").unwrap().replace_all(&lines, hashed);
        let whole = self.preamble.clone() + &lines;
        self.file("config/querygate.yaml", whole)
    }

    pub async fn start(self) -> Gateway {
        self.try_start().await.unwrap_or_else(|problem| panic!("{problem}"))
    }

    pub async fn try_start(self) -> Result<Gateway, String> {
        let access_log = Box::new(fs::File::options().create(true).append(true).open(self.path("access.log")).unwrap());
        let options = Options {
            config: self.config(),
            environment: self.environment.clone(),
            clock: self.clock.clone(),
            access_log,
        };
        let ((started, start), (stop, stopping), (stopped, end)) =
            (oneshot::channel(), oneshot::channel::<()>(), oneshot::channel());
        let folder = self.folder.clone();
        thread::spawn(move || {
            actix_web::rt::System::new().block_on(async {
                match Server::start(options).await {
                    Ok(server) => {
                        let _ = started.send(Ok((server.node.clone(), server.address)));
                        let _ = stopping.await;
                        server.stop().await;
                    }
                    Err(error) => drop(started.send(Err(error.to_string()))),
                }
            });
            drop(folder);
            stopped.send(())
        });
        let (node, address) = start.await.unwrap()?;
        Ok(Gateway { node, address, setup: self, client: Call::client(), stop, end })
    }
}

/// Stops when dropped.
pub struct Gateway {
    pub node: Arc<Node>,
    pub address: SocketAddr,
    pub setup: Setup,
    client: reqwest::Client,
    stop: oneshot::Sender<()>,
    end: oneshot::Receiver<()>,
}

impl Gateway {
    /// `request` is a method and a target, such as `GET /users?first=2`.
    pub fn call(&self, request: &str) -> Call {
        Call::new(&self.client, self.address, request)
    }

    /// The statuses of `count` calls, one after another.
    pub async fn statuses(&self, count: usize, call: impl Fn(&Self) -> Call) -> Vec<u16> {
        let mut statuses = Vec::new();
        for _ in 0..count {
            statuses.push(call(self).await.status);
        }
        statuses
    }

    pub fn advance(&self, by: Micros) {
        self.setup.clock.advance(by);
    }

    pub async fn reload(&self, yaml: &str) -> Result<(), Report> {
        self.setup.clone().yaml(yaml);
        self.node.reload().await
    }

    pub fn access_log(&self) -> String {
        self.node.gateway.access_log.flush();
        fs::read_to_string(self.setup.path("access.log")).unwrap()
    }

    /// A clean stop. The same files can then be started again.
    pub async fn stop(self) -> Setup {
        drop((self.client, self.stop));
        self.end.await.unwrap();
        self.setup
    }
}
