//! The servers and load that benchmarks share. Everything listens on loopback, and ends when it is dropped.

mod http;

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

pub use http::{ADMIN_TOKEN, Connection, Message, admin_request, ask, request, status_of};
use tempfile::TempDir;

pub const BOTH_CORES: &str = "0,1";
/// Longer than anything that works should take.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// QUERYGATE names another build to run.
fn binary() -> String {
    std::env::var("QUERYGATE").unwrap_or_else(|_| env!("CARGO_BIN_EXE_querygate").into())
}

pub fn require(programs: &[&str]) {
    for program in programs {
        let found = Command::new("sh").args(["-c", "command -v \"$0\"", program]).stdout(Stdio::null()).status();
        assert!(
            found.is_ok_and(|status| status.success()),
            "`{program}` is not on PATH; docs/speed.md lists what to install"
        );
    }
}

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

pub fn comes_true(within: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > within {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}

/// What a command of the binary prints. It must succeed.
pub fn querygate(arguments: &[&str], config: &Path) -> String {
    let output = Command::new(binary()).args(arguments).arg("-c").arg(config).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {:.2000}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The line of configuration that turns the admin listener on.
pub fn admin_yaml(port: u16) -> String {
    format!("admin: {{ listen: '127.0.0.1:{port}', token: {ADMIN_TOKEN} }}\n")
}

pub fn resident_bytes(process: u32) -> u64 {
    memory_figure(process, "VmRSS:").unwrap()
}

/// `None` for a process that has died.
fn memory_figure(process: u32, label: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes: u64 = status.split(label).nth(1)?.split_whitespace().next()?.parse().ok()?;
    Some(1024 * kibibytes)
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub struct Folder(TempDir);

impl Default for Folder {
    fn default() -> Self {
        Self::new()
    }
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// What the gateway that runs here has written to standard error.
    pub fn events(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("events.log")).unwrap()).into()
    }

    /// By renaming, so that a gateway never sees half of it.
    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(".draft"), text).unwrap();
        fs::rename(self.path(".draft"), self.path(name)).unwrap();
        self.path(name)
    }
}

/// A command on the given cores, as `taskset` takes them.
pub fn pinned(cores: &str, program: &str) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", cores, program]).stdin(Stdio::null());
    command
}

pub struct Server {
    child: Child,
    pub port: u16,
}

impl Server {
    pub fn start(command: &mut Command, port: u16) -> Self {
        let mut server = Self { child: command.spawn().unwrap(), port };
        let began = Instant::now();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(
                server.child.try_wait().unwrap().is_none() && began.elapsed() < PATIENCE,
                "{command:?} did not start"
            );
            std::thread::sleep(Duration::from_millis(2));
        }
        server
    }

    pub fn gateway(cores: &str, config: &Path, port: u16, folder: &Folder) -> Self {
        Self::serve(pinned(cores, &binary()), config, port, folder)
    }

    /// A gateway that starts after some shell commands, such as `ulimit -n 64`.
    pub fn gateway_within(limits: &str, config: &Path, port: u16, folder: &Folder) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{limits} && exec \"$0\" \"$@\""), &binary()]);
        Self::serve(shell, config, port, folder)
    }

    fn serve(mut command: Command, config: &Path, port: u16, folder: &Folder) -> Self {
        let log = |name| fs::File::create(folder.path(name)).unwrap();
        command.arg("serve").arg("-c").arg(config).stdout(log("access.log")).stderr(log("events.log"));
        Self::start(&mut command, port)
    }

    pub fn redis(cores: &str, port: u16) -> Self {
        let settings = ["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()];
        Self::start(pinned(cores, "redis-server").args(settings).stdout(Stdio::null()), port)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// User and system time of all its threads so far. Linux reports it in hundredths of a second.
    pub fn cpu(&self) -> Duration {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap();
        let ticks =
            stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2).map(|field| field.parse::<u64>().unwrap());
        Duration::from_millis(10 * ticks.sum::<u64>())
    }

    pub fn resident_bytes(&self) -> u64 {
        resident_bytes(self.id())
    }

    pub fn peak_resident_bytes(&self) -> u64 {
        memory_figure(self.id(), "VmHWM:").unwrap_or(0)
    }

    pub fn signal(&self, name: &str) {
        let mut kill = Command::new("sh");
        assert!(kill.args(["-c", "kill -s $0 $1", name, &self.id().to_string()]).status().unwrap().success());
    }

    /// `None` if it is still running.
    pub fn exit_status(mut self, within: Duration) -> Option<ExitStatus> {
        comes_true(within, || self.child.try_wait().unwrap().is_some()).then(|| self.child.wait().unwrap())
    }

    /// Sends a raw request on a connection of its own, and returns the raw reply.
    pub fn ask(&self, request: &str) -> String {
        ask(self.port, request)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
