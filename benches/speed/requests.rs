//! CPU time for each request, beside nginx's in alternating rounds.

use std::path::PathBuf;
use std::time::Duration;

use crate::cases::{Case, OPERATIONS, SCHEMA};
use crate::nginx;
use crate::rig::{Folder, Server, free_port, pinned};

/// What is measured has one core. wrk, the upstream and Redis share the other.
const MEASURED: &str = "0";
const OTHERS: &str = "1";

/// A round that long holds one fold of the journal.
const BETWEEN_FOLDS: u64 = 30;
const MOST_LONG_ROUNDS: usize = 5;

pub const HEADING: &str = "| Work | CPU µs | nginx µs | Ratio | Target | p99 ms | nginx p99 ms | Resident MB |\n|---|--:|--:|--:|--:|--:|--:|--:|";

pub struct Rounds {
    pub count: usize,
    pub seconds: u64,
}

struct Round {
    requests: u64,
    /// Microseconds a request, for the server and then for Redis.
    cpu: [f64; 2],
    p99: f64,
}

pub fn write_files(folder: &Folder, case: &Case, port: u16, upstream_port: u16, more: &str) -> PathBuf {
    folder.write("schema.sdl", SCHEMA);
    folder.write("all.graphql", OPERATIONS);
    let upstream = format!("{{ url: 'http://127.0.0.1:{upstream_port}/graphql', schema: schema.sdl }}");
    let places = format!("listen: 127.0.0.1:{port}\nqueries: all.graphql\nupstreams: {{ up: {upstream} }}\n");
    folder.write("querygate.yaml", places + &case.yaml() + more)
}

pub fn measure(case: &Case, rounds: &Rounds) -> String {
    let folder = Folder::new();
    let port = free_port();
    let upstream = nginx::upstream(OTHERS, &folder, &case.reply);
    let proxy = nginx::proxy(MEASURED, &folder, &upstream);
    let redis = case.uses_redis.then(|| Server::redis(OTHERS, free_port()));
    let mut more = redis
        .as_ref()
        .map(|redis| format!("counters: {{ redis: 'redis://127.0.0.1:{}', on_failure: deny }}\n", redis.port))
        .unwrap_or_default();
    more.extend(case.has_admin.then_some("admin: { listen: '127.0.0.1:0', token: only-for-this-benchmark }\n"));
    let config = write_files(&folder, case, port, upstream.port, &more);
    let gateway = Server::gateway(if case.workers == 1 { MEASURED } else { "0,1" }, &config, port, &folder);
    folder.write("load.lua", include_str!("load.lua"));
    folder.write("request.txt", &case.request);

    let first = case.request.replace("########", "00000000");
    let reply = [gateway.ask(&first), gateway.ask(&first)];
    assert!(reply[1].starts_with(&format!("HTTP/1.1 {}", case.status)), "{}: {:.500}", case.name, reply[1]);
    let (count, seconds) = if case.has_much_usage {
        (rounds.count.min(MOST_LONG_ROUNDS), BETWEEN_FOLDS)
    } else {
        (rounds.count, rounds.seconds)
    };
    let mut sent = 0;
    // Warm up until every account, route and counter has been used, unless the point is that none repeats.
    while sent == 0 || sent < case.numbers && case.numbers <= 1_000_000 {
        sent += round(&folder, case, (&gateway, None), case.status, seconds, sent).requests;
    }
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for _ in 0..count {
        theirs.push(round(&folder, case, (&proxy, None), 200, rounds.seconds, sent));
        ours.push(round(&folder, case, (&gateway, redis.as_ref()), case.status, seconds, sent));
        sent += ours[ours.len() - 1].requests + 1000;
    }

    let cpu = |rounds: &[Round], which: usize| median(rounds.iter().map(|round| round.cpu[which]));
    let p99 = |rounds: &[Round]| median(rounds.iter().map(|round| round.p99));
    let ratio = median(ours.iter().zip(&theirs).map(|(ours, theirs)| ours.cpu[0] / theirs.cpu[0]));
    let target = crate::target_cell(ratio, case.target);
    let name =
        if case.uses_redis { format!("{} (Redis: {:.1} µs)", case.name, cpu(&ours, 1)) } else { case.name.into() };
    let resident = gateway.resident_bytes() as f64 / 1e6;
    format!(
        "| {name} | {:.1} | {:.1} | {ratio:.2} | {target} | {:.1} | {:.1} | {resident:.0} |",
        cpu(&ours, 0),
        cpu(&theirs, 0),
        p99(&ours),
        p99(&theirs)
    )
}

fn round(
    folder: &Folder,
    case: &Case,
    (server, redis): (&Server, Option<&Server>),
    status: u16,
    seconds: u64,
    sent: u64,
) -> Round {
    let cpu = || [server.cpu(), redis.map_or(Duration::ZERO, Server::cpu)];
    let before = cpu();
    // With 64 connections, a round would end before the first 10 MB replies did.
    let connections = if case.reply.len() + case.request.len() > 500_000 { "-c4" } else { "-c64" };
    let mut wrk = pinned(OTHERS, "wrk");
    wrk.args(["-t1", connections, "--timeout", "10s", &format!("-d{seconds}s"), "-s"]).arg(folder.path("load.lua"));
    wrk.arg(format!("http://127.0.0.1:{}", server.port)).arg("--").arg(folder.path("request.txt"));
    let output = String::from_utf8(
        wrk.args([sent * 7919 % case.numbers, case.numbers].map(|number| number.to_string())).output().unwrap().stdout,
    )
    .unwrap();
    let after = cpu();
    let figures: Vec<u64> = output
        .split("result ")
        .nth(1)
        .expect(&output)
        .split_whitespace()
        .map(|figure| figure.parse().unwrap())
        .collect();
    let [requests, refused, broken, p99] = figures[..] else { panic!("{output}") };
    // Errors are fast, so one round with any would flatter the result.
    assert_eq!((refused, broken), (if status < 400 { 0 } else { requests }, 0), "{}: {output}", case.name);
    let each = |which: usize| (after[which] - before[which]).as_secs_f64() * 1e6 / requests as f64;
    Round { requests, cpu: [each(0), each(1)], p99: p99 as f64 / 1000.0 }
}

pub fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
