//! The servers and load that benchmarks share. Everything listens on loopback, and ends when it is dropped.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_querygate");

pub fn require(programs: &[&str]) {
    for program in programs {
        let found = Command::new("sh").args(["-c", "command -v \"$0\"", program]).stdout(Stdio::null()).status();
        assert!(
            found.is_ok_and(|status| status.success()),
            "`{program}` is not on PATH; docs/speed.md lists what to install"
        );
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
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
                server.child.try_wait().unwrap().is_none() && began.elapsed().as_secs() < 120,
                "{command:?} did not start"
            );
            std::thread::sleep(Duration::from_millis(2));
        }
        server
    }

    pub fn gateway(cores: &str, config: &Path, port: u16, folder: &Folder) -> Self {
        let log = |name| fs::File::create(folder.path(name)).unwrap();
        Self::start(
            pinned(cores, BINARY)
                .arg("serve")
                .arg("-c")
                .arg(config)
                .stdout(log("access.log"))
                .stderr(log("events.log")),
            port,
        )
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
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        1024 * status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<u64>().unwrap()
    }

    /// Sends a raw request on a connection of its own, and returns the raw reply.
    pub fn ask(&self, request: &str) -> String {
        ask(self.port, request)
    }
}

pub fn ask(port: u16, request: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    stream.write_all(request.replacen("\r\n", "\r\nConnection: close\r\n", 1).as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// `line` is a method and a target. Each of `headers` ends in CRLF.
pub fn request(line: &str, headers: &str, body: &str) -> String {
    let length = if body.is_empty() {
        String::new()
    } else {
        format!("Content-Type: application/json\r\nContent-Length: {}\r\n", body.len())
    };
    format!("{line} HTTP/1.1\r\nHost: localhost\r\n{headers}{length}\r\n{body}")
}
