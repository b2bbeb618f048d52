//! Starts one of the servers. Each takes a free port and prints its URL.

use std::io::{BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::postgres::Postgres;
use crate::support::process::Process;

/// Stops when dropped.
pub struct Server {
    pub url: String,
    _process: Process,
}

/// A path under target/compat.
pub fn installed(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/compat").join(path);
    assert!(path.exists(), "{} is missing: run tests/compat/install", path.display());
    path
}

fn node(script: &str) -> Command {
    let mut command = Command::new("node");
    // With these, a server would take the developer's own mode or Apollo key.
    command.arg(installed(script)).env_remove("NODE_ENV").env_remove("APOLLO_KEY");
    command
}

impl Server {
    pub async fn node(script: &str) -> Self {
        Self::start(node(script)).await
    }

    /// `schema` names a file of SQL in tests/compat/postgraphile, and the schema that it creates.
    pub async fn postgraphile(database: &Postgres, schema: &str, options: Value) -> Self {
        let mut command = node("postgraphile/server.js");
        command.arg(schema).arg(options.to_string()).env("DATABASE_URL", database.url());
        Self::start(command).await
    }

    pub async fn python(folder: &str) -> Self {
        let mut command = Command::new(installed(folder).join("venv/bin/python"));
        command.arg(installed(folder).join("server.py"));
        Self::start(command).await
    }

    async fn start(mut command: Command) -> Self {
        // Servers log each error that the tests provoke, so the log is shown only if one fails to start.
        let mut log = tempfile::tempfile().unwrap();
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log.try_clone().unwrap());
        let mut process = Process(command.spawn().unwrap());
        let stdout = process.0.stdout.take().unwrap();
        let first_line = tokio::task::spawn_blocking(|| BufReader::new(stdout).lines().next()).await.unwrap();
        let Some(Ok(url)) = first_line else {
            let mut text = String::new();
            log.rewind().and_then(|()| log.read_to_string(&mut text)).unwrap();
            panic!("the server did not start:\n{text}");
        };
        Self { url, _process: process }
    }
}
