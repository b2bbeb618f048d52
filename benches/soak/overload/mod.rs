//! Greedy callers go for every shared resource, one kind at a time and then all at once, while a paying caller's calls
//! must all succeed. The gateway has 2 GiB of address space and 8,192 open files.

mod greedy;
mod paying;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use self::greedy::{Conduct, FREE_ACCOUNTS, free_key};
use self::upstream::Observed;
use crate::checks::Finding;
use crate::rig::{Folder, Server, free_port, setting};

const PROCESS_LIMITS: &str = "ulimit -v 2097152 && ulimit -n 8192";
const OPERATIONS: &str = "
    query Small($x: String) { small(x: $x) }
    query Medium { medium }
    query Huge { huge }
    query Slow { slow }
    query Watched { watched }
    mutation Abandoned { abandoned }
    mutation Save($note: String) { small(note: $note) }";

pub fn run() -> Vec<Finding> {
    assert!(rlimit::increase_nofile_limit(20_000).unwrap() >= 20_000, "the soak needs `ulimit -Hn` of 20,000");
    let length = Duration::from_secs(setting("OVERLOAD_SECONDS", 10));
    let alone = Conduct::ALL.map(|conduct| (format!("{conduct}"), vec![conduct]));
    let rounds = alone.into_iter().chain([("all of these at once".into(), Conduct::ALL.into())]);
    // Each round has a runtime of its own, so that its tasks and sockets end with it.
    let run_round = |(name, conducts): (String, Vec<Conduct>)| {
        tokio::runtime::Runtime::new().unwrap().block_on(round(&name, &conducts, length))
    };
    rounds.map(run_round).collect()
}

async fn round(name: &str, conducts: &[Conduct], length: Duration) -> Finding {
    let observed = Arc::new(Observed::default());
    let folder = Folder::new();
    let port = free_port();
    folder.write("all.graphql", OPERATIONS);
    let config = folder.write("querygate.yaml", yaml(port, upstream::start(observed.clone()).await));
    let gateway = Server::gateway_within(PROCESS_LIMITS, &config, port, &folder);

    let mut callers = JoinSet::new();
    for conduct in conducts {
        conduct.start(port, &observed, &mut callers);
    }
    let paid = paying::keep_calling(port, length).await;
    let peak_bytes = gateway.peak_resident_bytes();
    let is_alive = gateway.exit_status(Duration::ZERO).is_none();

    let broken = observed.broken_promises();
    let text = format!(
        "{name}: {} paying calls succeeded, failed: {:?}; at most {} MB resident{}{}",
        paid.succeeded,
        paid.failures,
        peak_bytes / 1_000_000,
        if is_alive { "" } else { "; the gateway died" },
        broken.iter().map(|promise| format!("; {promise}")).collect::<String>(),
    );
    Finding { holds: is_alive && paid.succeeded > 0 && paid.failures.is_empty() && broken.is_empty(), text }
}

/// Only the queue and the counters are smaller than their defaults, so that one caller can fill them in a round.
fn yaml(port: u16, upstream_port: u16) -> String {
    let free_accounts: String =
        (0..FREE_ACCOUNTS).map(|number| format!("  f{number}: {{ keys: {} }}\n", free_key(number))).collect();
    format!(
        "listen: 127.0.0.1:{port}
workers: 2
queries: all.graphql
log: {{ access: false }}
counters: {{ max_queued: 1000, max_keys: 20000 }}
upstreams: {{ up: {{ url: 'http://127.0.0.1:{upstream_port}/graphql', schema: none }} }}
accounts:
  payer: {{ keys: {} }}
{free_accounts}routes:
  GET /small: {{ operation: Small, public: true, limits: {{ each: {{ rate: 1/hour, per: param.x }} }} }}
  GET /medium: {{ operation: Medium }}
  GET /huge: {{ operation: Huge }}
  GET /huge-in-slots: {{ operation: Huge, limits: {{ slots: {{ concurrent: 2 }} }} }}
  GET /watched: {{ operation: Watched, limits: {{ slots: {{ concurrent: 2 }} }} }}
  GET /slow: {{ operation: Slow, public: true }}
  GET /paced: {{ operation: Small, limits: {{ pace: {{ rate: 20/s, algorithm: leaky_bucket, wait: 1s }} }} }}
  GET /queue: {{ operation: Small, public: true, limits: {{ pace: {{ rate: 1/s, algorithm: leaky_bucket, wait: 1hour }} }} }}
  POST /abandoned: {{ operation: Abandoned, limits: {{ pace: {{ concurrent: 1, wait: 1hour }} }} }}
  POST /save: {{ operation: Save, public: true }}
",
        paying::KEY
    )
}
