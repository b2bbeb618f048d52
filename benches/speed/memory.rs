//! Memory of an idle gateway, of one counter, and after counters have expired.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use futures_util::future::join_all;
use querygate::clock::{Clock, HOUR, Micros};
use querygate::limit::Algorithm::{self, FixedWindow, LeakyBucket, SlidingLog, SlidingWindow, TokenBucket};
use querygate::limit::{
    Charge, CounterId, Limiter, MemoryStore, OnFailure, Period, Rate, RedisSettings, RedisStore, Rule, Subject, Ticket,
    Topology, Verdict,
};

use crate::cases::Case;
use crate::commands::Site;
use crate::rig::{BOTH_CORES, Connection, Folder, PATIENCE, Server, free_port, request, resident_bytes, status_of};
use crate::{Row, large, nginx, target_cell};

/// The binary's allocator, so that counters take here what they take there.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub const HEADING: &str = "| Memory | In the gateway | Target | In Redis |\n|---|--:|--:|--:|";

/// Set for a child process, to the index of the one shape that it measures.
const PROBE: &str = "COUNTER_PROBE";
/// Long enough that Redis expires nothing while it is being filled.
const WINDOW: Micros = 20 * HOUR;
const FULL: u64 = 100;
/// An algorithm, and how often each of its counters is used.
type Shape = (Algorithm, u64);
const SHAPES: [Shape; 6] =
    [(TokenBucket, 1), (LeakyBucket, 1), (FixedWindow, 1), (SlidingWindow, 1), (SlidingLog, 1), (SlidingLog, FULL)];

pub fn rows() -> Vec<Row> {
    let row = |name: String, cells: Box<dyn Fn() -> String>| -> Row {
        (name.clone(), Box::new(move || format!("| {name} | {} |", cells())))
    };
    let counters = SHAPES.into_iter().enumerate().map(|(index, shape @ (algorithm, uses))| {
        let (state, target) = if uses == FULL { ("full", 1000.0) } else { ("used once", 100.0) };
        let cells = move || {
            let bytes = probe(index);
            format!("{bytes:.0} | {} | {:.0}", target_cell(bytes, Some(target)), bytes_in_redis(shape))
        };
        row(format!("Bytes for a counter: {}, {state}", algorithm.name()), Box::new(cells))
    });
    let mut rows = vec![row("Resident MB when idle".into(), Box::new(idle))];
    rows.extend(counters);
    let expiry = format!("Resident MB before, with and after {} counters that expire", large(1_000_000));
    rows.push(row(expiry, Box::new(expired)));
    rows
}

fn megabytes(gateway: &Server) -> f64 {
    gateway.resident_bytes() as f64 / 1e6
}

fn idle() -> String {
    let folder = Folder::new();
    let port = free_port();
    let root = env!("CARGO_MANIFEST_DIR");
    let upstream = nginx::upstream(BOTH_CORES, &folder, &Case::plain().reply);
    // This upstream cannot be introspected, and a gateway with no schema would be smaller.
    let place = format!("http://127.0.0.1:{}/graphql\n    schema: {root}/src/demo/album/schema.graphql", upstream.port);
    let sample = include_str!("../../config/querygate.yaml");
    let moved = sample.replace("http://127.0.0.1:4000/graphql", &place);
    assert_ne!(moved, sample, "the sample's upstream has changed");
    let config = moved.replace("../queries", &format!("{root}/queries")) + &format!("listen: 127.0.0.1:{port}\n");
    let gateway = Server::gateway(BOTH_CORES, &folder.write("querygate.yaml", config), port, &folder);
    assert_eq!(status_of(&gateway.ask(&request("GET /users/7", "", ""))), Some(200));
    // Time for the call's usage to reach the database.
    sleep(Duration::from_secs(1));
    let resident = megabytes(&gateway);
    format!("{resident:.1} | {} |", target_cell(resident, Some(30.0)))
}

fn expired() -> String {
    // Many counters for each call, so that the last is made before the first expires.
    const LIMITS: u64 = 20;
    let limits: String = (0..LIMITS).map(|number| format!("l{number}: {{ rate: 9/20s, per: param.id }}, ")).collect();
    let route = format!("  GET /brief/{{id}}: {{ operation: GetUser, public: true, limits: {{ {limits} }} }}");
    let site = Site::new(String::new(), &Case::plain(), &route);
    let live = || -> u64 {
        let metrics = site.admin("GET /metrics", "", 200);
        metrics.lines().find_map(|line| line.strip_prefix("querygate_live_counters ")?.parse().ok()).unwrap()
    };
    let gateway = site.serve();
    let before = megabytes(&gateway);
    let mut connection = Connection::open(gateway.port).unwrap();
    for id in 0..large(1_000_000) / LIMITS {
        connection.send(&request(&format!("GET /brief/{id}"), "", "")).unwrap();
        assert_eq!(status_of(&connection.receive().unwrap().head), Some(200));
    }
    let with = megabytes(&gateway);
    assert!(live() >= large(1_000_000), "counters expired before all were made");
    // Their life, a sweep, and ten seconds for the allocator to hand pages back.
    sleep(Duration::from_secs(35));
    assert!(live() < LIMITS, "the counters did not expire");
    format!("{before:.0}, {with:.0}, {:.0} | |", megabytes(&gateway))
}

/// A fresh process has no freed memory to use again, which would hide growth.
fn probe(index: usize) -> f64 {
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.env(PROBE, index.to_string()).stderr(Stdio::inherit()).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().parse().unwrap()
}

/// Whether this process was started by `probe`, and has now answered it.
pub fn serve_as_probe() -> bool {
    let Ok(index) = std::env::var(PROBE) else { return false };
    let shape = SHAPES[index.parse::<usize>().unwrap()];
    println!("{}", growth_per_counter(shape, large(1_000_000), None, || resident_bytes(std::process::id())));
    true
}

fn bytes_in_redis(shape: Shape) -> f64 {
    let server = Server::redis(BOTH_CORES, free_port());
    let url = format!("redis://127.0.0.1:{}", server.port);
    let mut connection = redis::Client::open(url.as_str()).unwrap().get_connection().unwrap();
    growth_per_counter(shape, large(100_000), Some(url), || {
        let info: redis::InfoDict = redis::cmd("INFO").arg("memory").query(&mut connection).unwrap();
        info.get("used_memory").unwrap()
    })
}

fn growth_per_counter((algorithm, uses): Shape, keys: u64, url: Option<String>, mut used: impl FnMut() -> u64) -> f64 {
    const AT_ONCE: u64 = 50;
    // A full log takes a hundred calls, and is large enough to measure on fewer.
    let keys = if uses == FULL { keys / 10 } else { keys };
    let rule = Rule::new(algorithm, Rate { count: FULL, period: Period::Span(WINDOW) });
    let counter = CounterId::new(&["measured"]);
    let clock = Clock::manual(Clock::system().now() / WINDOW * WINDOW);
    actix_web::rt::System::new().block_on(async {
        let redis = url.map(|url| {
            let prefix = querygate::config::Counters::default().prefix;
            let settings = RedisSettings { topology: Topology::Single(url), prefix, timeout: PATIENCE, ca: None };
            (RedisStore::start(settings, clock.clone()), OnFailure::Deny)
        });
        if let Some((redis, _)) = &redis {
            redis.first_attempt().await;
        }
        let limiter = Limiter::new(Arc::new(MemoryStore::new(clock.clone(), usize::MAX)), redis);
        let admit = async |number: u64| {
            let charge = Charge::new(rule, counter.key(Subject::new("ip", &number.to_le_bytes())), 1);
            let verdict = Ticket::new(limiter.clone(), vec![charge]).admit(0, true).await;
            assert_eq!(verdict, Verdict::Admitted { delay: 0 });
        };
        // What the first call sets up, such as the script, is no part of a counter.
        admit(u64::MAX).await;
        let before = used();
        for first in (0..keys).step_by(AT_ONCE as usize) {
            for _ in 0..uses {
                join_all((first..first + AT_ONCE).map(&admit)).await;
                // Spread over the window, a log's entries merge least.
                clock.advance(if uses == FULL { WINDOW / FULL } else { 0 });
            }
        }
        (used() - before) as f64 / keys as f64
    })
}
