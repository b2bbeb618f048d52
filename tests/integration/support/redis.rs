//! Redis servers of a test's own, so that it can kill and freeze them.

use std::collections::BTreeSet;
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

    pub async fn info_number(&self, section: &str, name: &str) -> u64 {
        self.ask::<redis::InfoDict>(&format!("INFO {section}")).await.get(name).unwrap()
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

/// A cluster slot on its way from one server to the next.
pub struct SlotMove<'a> {
    nodes: &'a [Redis; 3],
    slot: u16,
    source: usize,
}

impl<'a> SlotMove<'a> {
    /// Starts to move the slot of the key with this number, counting round. `None` if there are no keys.
    pub async fn begin(nodes: &'a [Redis; 3], number: usize) -> Option<Self> {
        let mut keys = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            keys.extend(node.keys().await.into_iter().map(|key| (key, index)));
        }
        keys.sort();
        let (key, source) = keys.get(number.checked_rem(keys.len())?)?;
        let slot = nodes[0].ask(&format!("CLUSTER KEYSLOT {key}")).await;
        let moving = Self { nodes, slot, source: *source };
        moving.set_slot(moving.target(), "IMPORTING", moving.source()).await;
        moving.set_slot(moving.source(), "MIGRATING", moving.target()).await;
        Some(moving)
    }

    pub async fn move_keys(&self, most: usize) {
        let keys: Vec<String> = self.source().ask(&format!("CLUSTER GETKEYSINSLOT {} {most}", self.slot)).await;
        for key in keys {
            let port = self.target().port;
            self.source().ask::<()>(&format!("MIGRATE 127.0.0.1 {port} {key} 0 30000 REPLACE AUTH swordfish")).await;
        }
    }

    pub async fn finish(self) {
        self.move_keys(1_000_000).await;
        for node in [self.target(), self.source(), &self.nodes[(self.source + 2) % 3]] {
            self.set_slot(node, "NODE", self.target()).await;
        }
        // The target has taken a new epoch. A move that began before all had heard of it could be undone by gossip.
        eventually("the servers agree on their epochs", async || {
            let mut views = Vec::new();
            for node in self.nodes {
                let list: String = node.ask("CLUSTER NODES").await;
                let id_and_epoch = |line: &str| line.split(' ').step_by(6).take(2).collect::<String>();
                views.push(list.lines().map(id_and_epoch).collect::<BTreeSet<_>>());
            }
            views.iter().all(|view| *view == views[0])
        })
        .await;
    }

    fn source(&self) -> &Redis {
        &self.nodes[self.source]
    }

    fn target(&self) -> &Redis {
        &self.nodes[(self.source + 1) % 3]
    }

    async fn set_slot(&self, node: &Redis, state: &str, other: &Redis) {
        let id: String = other.ask("CLUSTER MYID").await;
        node.ask::<()>(&format!("CLUSTER SETSLOT {} {state} {id}", self.slot)).await;
    }
}
