//! Counts that earlier releases stored, under names that have since changed.

use querygate::clock::{Clock, Micros, SECOND};
use querygate::db::{Db, UsageFilter};
use sqlx::{AssertSqlSafe, Connection, Executor};

use super::setup;
use crate::admin::{Admin, TOKEN};
use crate::support::redis::Redis;
use crate::support::{Gateway, Setup, free_port};

const YAML: &str = include_str!("released/querygate.yaml");
const LASTING: [&str; 5] = ["namesake", "fixed", "log", "sliding", "bucket"];
/// Each account, and the calls that it made on each route.
const USED: [(&str, u64); 3] = [("ann", 3), ("bob", 5), ("cy", 7)];

/// A clock that stands just after the time in a file's first line.
fn clock_of(stored: &str) -> Clock {
    let words: Vec<&str> = stored.lines().next().unwrap().split(' ').collect();
    Clock::manual(words[words.len() - 2].parse::<Micros>().unwrap() + SECOND)
}

async fn assert_counts(gateway: &Gateway, routes: &[&str], calls_since: u64) {
    for route in routes {
        for (account, used) in USED {
            let reply = gateway.call(&format!("GET /{route}")).key(account).await;
            let figure = |name| reply.header(name).unwrap().parse::<u64>().unwrap();
            let counted = figure("ratelimit-limit") - figure("ratelimit-remaining");
            assert_eq!(counted, used + calls_since + 1, "{account} on {route}");
        }
    }
}

async fn with_database(format: i64, rows: &str, yaml: &str) -> (crate::support::Upstream, Setup) {
    let (upstream, setup) = setup(yaml).await;
    sqlx::any::install_default_drivers();
    let url = format!("sqlite:{}?mode=rwc", setup.path("config/querygate.db").display());
    let mut connection = sqlx::AnyConnection::connect(&url).await.unwrap();
    sqlx::migrate!().run_to(format, &mut connection).await.unwrap();
    connection.execute(AssertSqlSafe(rows.to_owned())).await.unwrap();
    connection.close().await.unwrap();
    (upstream, Setup { clock: clock_of(rows), ..setup })
}

async fn load_redis(redis: &Redis, stored: &str) {
    let mut connection = redis::Client::open(redis.url()).unwrap().get_multiplexed_async_connection().await.unwrap();
    for line in stored.lines().skip(1) {
        let (key, value) = line.split_once(' ').unwrap();
        redis::cmd("SET").arg(key).arg(hex::decode(value).unwrap()).exec_async(&mut connection).await.unwrap();
    }
}

#[tokio::test]
async fn released_databases_open_with_every_count() {
    let swapped = YAML.replace("free: 100/month, pro: 200/day", "pro: 200/day, free: 100/month");
    for (format, rows, yaml) in [
        (2, include_str!("released/database-2.sql"), YAML),
        (3, include_str!("released/database-3.sql"), YAML),
        (3, include_str!("released/database-3.sql"), &swapped),
    ] {
        let (_upstream, mut setup) = with_database(format, rows, yaml).await;
        for calls_since in 0..2 {
            let gateway = setup.start().await;
            assert_counts(&gateway, &LASTING, calls_since).await;
            setup = gateway.stop().await;
        }
        let db = Db::open(&format!("sqlite://{}", setup.path("config/querygate.db").display())).await.unwrap();
        let usage = db.usage(&UsageFilter::default(), None, 100).await.unwrap().items;
        assert_eq!(usage.iter().map(|row| row.counts.calls).sum::<u64>(), 6 * (3 + 5 + 7) + 2 * 5 * 3);
    }
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn released_redis_counters_open_with_every_count_and_can_be_reset() {
    let stored = include_str!("released/redis-1.txt");
    let rows = include_str!("released/database-3.sql");
    for has_saved_quotas in [false, true] {
        let redis = Redis::start().await;
        load_redis(&redis, stored).await;
        let port = free_port();
        let yaml = format!(
            "{YAML}counters: {{ redis: '{}', timeout: 30s }}\nadmin: {{ listen: '127.0.0.1:{port}', token: {TOKEN} }}",
            redis.url()
        );
        let rows = if has_saved_quotas { rows } else { rows.lines().next().unwrap() };
        let (_upstream, setup) = with_database(3, rows, &yaml).await;
        let gateway = setup.start().await;
        assert_counts(&gateway, &LASTING, 0).await;
        assert_counts(&gateway, &["short"], 0).await;

        Admin { address: format!("127.0.0.1:{port}") }.call("DELETE /accounts/ann/counters").await;
        let gateway = gateway.stop().await.start().await;
        for route in LASTING.iter().chain(&["short"]) {
            let reply = gateway.call(&format!("GET /{route}")).key("ann").await;
            assert_eq!(reply.header("ratelimit-remaining"), Some("99"), "{route}");
        }
    }
}
