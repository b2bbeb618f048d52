//! A throwaway PostgreSQL server on a free loopback port.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const PASSWORD: &str = "sample-password";

pub struct Postgres {
    home: TempDir,
    port: u16,
    /// The user and group to run as, when the tests run as root: PostgreSQL refuses to.
    owner: Option<(u32, u32)>,
}

impl Postgres {
    /// Creates a server and starts it.
    pub fn launch() -> Self {
        let home = TempDir::new().unwrap();
        let owner = (home.path().metadata().unwrap().uid() == 0).then(unprivileged_user);
        if let Some((user, group)) = owner {
            chown(home.path(), Some(user), Some(group)).unwrap();
        }
        fs::write(home.path().join("password"), PASSWORD).unwrap();
        let mut server = Self { home, port: 0, owner };
        let settings = "-D data -U querygate --pwfile password -A password -E UTF8 --no-locale --no-sync";
        server.expect(server.run("initdb", settings.split(' ')));
        // Chosen last, to leave other tests little time to take it.
        server.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        server.start();
        server
    }

    pub fn url(&self) -> String {
        format!("postgres://querygate:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// Returns once the server takes connections, on the same port and with the same data as before.
    pub fn start(&self) {
        let settings = format!("-h 127.0.0.1 -p {} -k '' -c fsync=off -c shared_buffers=16MB", self.port);
        self.expect(self.run("pg_ctl", ["start", "-D", "data", "--wait", "-o", &settings]));
    }

    /// Cuts off every client and returns once the server is gone.
    pub fn stop(&self) {
        self.expect(self.shut_down());
    }

    fn shut_down(&self) -> bool {
        self.run("pg_ctl", ["stop", "-D", "data", "--wait", "--mode", "fast"])
    }

    fn run<'a>(&self, program: &str, arguments: impl IntoIterator<Item = &'a str>) -> bool {
        let log = File::options().create(true).append(true).open(self.log()).unwrap();
        let mut command = Command::new(programs().join(program));
        command.args(arguments).current_dir(&self.home).stdout(log.try_clone().unwrap()).stderr(log);
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        command.status().is_ok_and(|status| status.success())
    }

    fn expect(&self, succeeded: bool) {
        assert!(succeeded, "PostgreSQL failed:\n{}", fs::read_to_string(self.log()).unwrap());
    }

    fn log(&self) -> PathBuf {
        self.home.path().join("log")
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // This fails, harmlessly, if the test has stopped the server.
        self.shut_down();
    }
}

/// Debian keeps the server's programs off the `PATH`.
fn programs() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let debian = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    let mut folders = std::env::split_paths(&path).chain(debian.map(|version| version.path().join("bin")));
    folders.find(|folder| folder.join("initdb").exists()).expect("PostgreSQL is not installed: run tests/run")
}

fn unprivileged_user() -> (u32, u32) {
    let id = |flag, user| {
        let output = Command::new("id").args([flag, user]).output().ok()?;
        String::from_utf8(output.stdout).ok()?.trim().parse().ok()
    };
    let mut users = ["postgres", "nobody"].into_iter();
    users.find_map(|user| id("-u", user).zip(id("-g", user))).expect("there is no user to run PostgreSQL as")
}

/// Each test is given the URL of an empty database.
macro_rules! on_both_engines {
    ($($file:ident::$test:ident,)*) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$file::$test(&format!("sqlite://{}/test #1.db", folder.path().display())).await;
            })*
        }

        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL: run tests/run"]
            async fn $test() {
                let server = $crate::support::postgres::Postgres::launch();
                super::$file::$test(&server.url()).await;
            })*
        }
    };
}

pub(crate) use on_both_engines;
