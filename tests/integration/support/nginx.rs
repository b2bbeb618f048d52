//! nginx, as a proxy in front of the gateway.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;
use tokio::net::TcpStream;

use super::process::Process;
use super::tls::Certificates;
use super::{eventually, free_port};

/// Ends when dropped.
pub struct Nginx {
    pub port: u16,
    _process: Process,
    _folder: TempDir,
}

impl Nginx {
    /// `http` has directives for the `http` block, and `locations` has those for its one server.
    pub async fn start(http: &str, locations: &str) -> Self {
        Self::launch(TempDir::new().unwrap(), http, "", locations).await
    }

    /// Its certificate is for 127.0.0.1, from an authority that nobody trusts.
    pub async fn start_with_tls(locations: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let certificates = Certificates::generate();
        fs::write(folder.path().join("tls.pem"), certificates.certificate + &certificates.key).unwrap();
        Self::launch(folder, "ssl_certificate tls.pem; ssl_certificate_key tls.pem;", "ssl", locations).await
    }

    async fn launch(folder: TempDir, http: &str, listen_flags: &str, locations: &str) -> Self {
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        let port = free_port();
        let temporary_paths =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
            http {{ access_log off; {} {http} server {{ listen 127.0.0.1:{port} {listen_flags}; {locations} }} }}",
            temporary_paths.concat()
        );
        fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let mut command = Command::new("nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path());
        let process = Process(command.spawn().expect("nginx is not installed: run tests/run"));
        eventually("nginx listens", async || TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
        Self { port, _process: process, _folder: folder }
    }
}
