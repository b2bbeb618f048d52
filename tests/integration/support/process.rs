//! The real binary, for commands and signals.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use super::{Call, Setup, eventually};

pub struct Output {
    pub ok: bool,
    pub stdout: String,
    pub stderr: String,
}

/// `querygate`, in the setup's folder and with its variables.
pub fn command(setup: &Setup, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_querygate"));
    command.args(arguments).current_dir(setup.folder.path()).envs(&setup.environment.0).stdin(Stdio::null());
    command
}

pub async fn run(setup: &Setup, arguments: &[&str]) -> Output {
    let mut command = command(setup, arguments);
    let output = tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { ok: output.status.success(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// A child that is killed when dropped.
pub struct Process(pub Child);

impl Process {
    /// `name` is as `kill` takes it, such as `TERM`.
    pub fn signal(&self, name: &str) {
        assert!(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.0.id())).status().unwrap().success());
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually("the process ends", async || self.0.try_wait().unwrap().is_some()).await;
        self.0.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `querygate serve`, on the system's clock.
pub struct Served {
    pub process: Process,
    pub address: String,
    log: Arc<Mutex<String>>,
    client: reqwest::Client,
}

impl Served {
    pub async fn start(setup: &Setup) -> Self {
        Self::spawn(command(setup, &["serve"]).stdout(Stdio::null())).await
    }

    pub async fn spawn(command: &mut Command) -> Self {
        let mut process = Process(command.stderr(Stdio::piped()).spawn().unwrap());
        let (lines, log) = (BufReader::new(process.0.stderr.take().unwrap()).lines(), Arc::<Mutex<String>>::default());
        let shared = log.clone();
        let reader = std::thread::spawn(move || {
            lines.map_while(Result::ok).for_each(|line| *shared.lock().unwrap() += &(line + "\n"))
        });
        let mut served = Self { process, address: String::new(), log, client: Call::client() };
        const READY: &str = "listening on http://";
        eventually("it listens", async || served.log().contains(READY) || reader.is_finished()).await;
        let log = served.log();
        let (_, rest) = log.split_once(READY).unwrap_or_else(|| panic!("{log}"));
        served.address = rest.split(['\n', '"']).next().unwrap().to_owned();
        served
    }

    pub fn call(&self, request: &str) -> Call {
        Call::new(&self.client, &self.address, request)
    }

    /// All that it has written to standard error.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub async fn wait_for_log(&self, text: &str) {
        eventually(text, async || self.log().contains(text)).await;
    }
}
