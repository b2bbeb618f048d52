//! Redis servers of a test's own, so that it can kill and freeze them.

use std::process::{Command, Stdio};

use redis::FromRedisValue;
use tempfile::TempDir;

use super::process::Process;
use super::{eventually, free_port};

pub struct Redis {
    pub port: u16,
    pub process: Option<Process>,
    folder: TempDir,
    is_sentinel: bool,
    password: Option<String>,
}

impl Redis {
    pub async fn start() -> Self {
        Self::configured("").await
    }

    /// `settings` are lines of redis.conf.
    pub async fn configured(settings: &str) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let config = format!("port {port}\nbind 127.0.0.1\ndir {}\n{settings}\n", folder.path().display());
        std::fs::write(folder.path().join("redis.conf"), config).unwrap();
        let password = settings.lines().find_map(|line| line.strip_prefix("requirepass ")).map(str::to_owned);
        let mut redis = Self { port, process: None, folder, is_sentinel: settings.contains("sentinel "), password };
        redis.restart().await;
        redis
    }

    /// Comes back empty.
    pub async fn restart(&mut self) {
        self.process = None;
        let mut command = Command::new("redis-server");
        command.arg(self.folder.path().join("redis.conf")).args(if self.is_sentinel {
            &["--sentinel"][..]
        } else {
            &["--save", ""]
        });
        self.process =
            Some(Process(command.stdout(Stdio::null()).spawn().expect("redis-server, which tests/run installs")));
        eventually("Redis answers", async || self.try_ask::<String>("PING").await.is_ok()).await;
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn signal(&self, name: &str) {
        self.process.as_ref().unwrap().signal(name);
    }

    pub fn url(&self) -> String {
        format!(
            "redis://{}127.0.0.1:{}",
            self.password.as_ref().map(|password| format!(":{password}@")).unwrap_or_default(),
            self.port
        )
    }

    pub async fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        self.try_ask(command).await.unwrap()
    }

    async fn try_ask<T: FromRedisValue>(&self, command: &str) -> redis::RedisResult<T> {
        let config = redis::AsyncConnectionConfig::new().set_response_timeout(Some(super::PATIENCE));
        let mut connection =
            redis::Client::open(self.url())?.get_multiplexed_async_connection_with_config(&config).await?;
        redis::Cmd::new().arg(Vec::from_iter(command.split(' '))).query_async(&mut connection).await
    }

    pub async fn keys(&self) -> Vec<String> {
        self.ask("KEYS *").await
    }

    pub async fn cluster() -> [Self; 3] {
        let mut nodes = Vec::new();
        for slots in ["0 5460", "5461 10922", "10923 16383"] {
            let bus = free_port();
            let node =
                Self::configured(&format!("cluster-enabled yes\ncluster-port {bus}\nrequirepass swordfish")).await;
            node.ask::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}")).await;
            node.ask::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", nodes.len() + 1)).await;
            for earlier in &nodes {
                Self::ask::<()>(earlier, &format!("CLUSTER MEET 127.0.0.1 {} {bus}", node.port)).await;
            }
            nodes.push(node);
        }
        for node in &nodes {
            let is_whole = async || {
                node.ask::<String>("CLUSTER INFO").await.contains("cluster_state:ok\r\ncluster_slots_assigned:16384")
            };
            eventually("the cluster forms", is_whole).await;
        }
        nodes.try_into().ok().unwrap()
    }
}
