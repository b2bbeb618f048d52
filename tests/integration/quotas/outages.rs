//! Two nodes on one database, while Redis or the database fails.

use querygate::clock::{DAY, HOUR};
use querygate::db::{Db, Stamp};
use tokio::io::AsyncWriteExt;

use super::{admitted, exchange_usage, limited, setup};
use crate::admin::{Admin, TOKEN};
use crate::support::postgres::Postgres;
use crate::support::process::Served;
use crate::support::redis::{Redis, SlotMove};
use crate::support::{Gateway, START, Setup, Upstream, eventually, free_port};

const ALGORITHMS: [&str; 4] = ["fixed_window", "sliding_window", "sliding_log", "token_bucket"];

async fn pair(yaml: &str) -> (Upstream, [Gateway; 2]) {
    let (upstream, setup) = setup(yaml).await;
    (upstream, [setup.clone().start().await, setup.start().await])
}

async fn admitted_on_both(gateways: &[Gateway; 2], account: &str, count: usize) -> usize {
    admitted(&gateways[0], account, count).await + admitted(&gateways[1], account, count).await
}

fn with_admin(yaml: &str) -> (String, Admin) {
    let address = format!("127.0.0.1:{}", free_port());
    (format!("{yaml}\nadmin: {{ listen: '{address}', token: {TOKEN} }}"), Admin { address })
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn a_spent_quota_stays_spent_when_redis_is_flushed_full_paused_or_gone() {
    for algorithm in ALGORITHMS {
        let mut redis = Redis::start().await;
        let limits = format!("quota: {{ rate: 10/month, algorithm: {algorithm} }}");
        let yaml = limited(&limits) + &format!("counters: {{ redis: '{}', timeout: 1s }}", redis.url());
        let (_upstream, gateways) = pair(&yaml).await;
        // The second node hears of these calls only from the database.
        assert_eq!((admitted(&gateways[0], "ann", 10).await, admitted(&gateways[0], "bob", 4).await), (10, 4));
        exchange_usage(&gateways).await;

        for node in [1, 0] {
            redis.ask::<()>("FLUSHALL").await;
            assert_eq!(admitted(&gateways[node], "ann", 2).await, 0, "{algorithm}, flushed");
        }
        redis.ask::<()>("FLUSHALL").await;
        redis.ask::<()>("CONFIG SET maxmemory 1").await;
        assert_eq!(admitted_on_both(&gateways, "ann", 2).await, 0, "{algorithm}, full");
        assert_eq!(admitted(&gateways[1], "bob", 9).await, 6, "{algorithm}, full");
        exchange_usage(&gateways).await;
        assert_eq!(admitted(&gateways[0], "bob", 2).await, 0, "{algorithm}, full");

        redis.ask::<()>("CONFIG SET maxmemory 0").await;
        eventually("Redis has the count", async || {
            assert_eq!(admitted_on_both(&gateways, "bob", 1).await, 0, "{algorithm}, back");
            !redis.keys().await.is_empty()
        })
        .await;
        redis.signal("STOP");
        assert_eq!(admitted_on_both(&gateways, "ann", 2).await, 0, "{algorithm}, paused");
        redis.kill();
        assert_eq!(admitted_on_both(&gateways, "ann", 2).await, 0, "{algorithm}, gone");
    }
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn nodes_with_a_database_each_start_from_what_redis_last_said() {
    let mut redis = Redis::start().await;
    let yaml = limited("quota: 10/month") + &format!("counters: {{ redis: '{}', timeout: 30s }}", redis.url());
    let (_first_upstream, first) = setup(&yaml).await;
    let (_second_upstream, second) = setup(&yaml).await;
    let gateways = [first.start().await, second.start().await];
    assert_eq!((admitted(&gateways[0], "ann", 6).await, admitted(&gateways[1], "ann", 1).await), (6, 1));
    redis.ask::<()>("FLUSHALL").await;
    assert_eq!(admitted(&gateways[1], "ann", 1).await, 1);
    redis.kill();
    assert_eq!(admitted(&gateways[1], "ann", 9).await, 2);
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn the_acl_in_the_manual_is_enough() {
    let manual = include_str!("../../../docs/several-nodes.md");
    let redis = Redis::configured(manual.lines().find(|line| line.starts_with("user ")).unwrap()).await;
    let url = redis.url().replace("//", "//querygate:PASSWORD@");
    let limits = "quota: 3/month, pace: { rate: 9/s, burst: 9 }, slots: { concurrent: 1 }";
    let (_upstream, setup) =
        setup(&(limited(limits) + &format!("counters: {{ redis: '{url}', timeout: 30s, on_failure: deny }}"))).await;
    let gateway = setup.start().await;
    assert_eq!(admitted(&gateway, "ann", 2).await, 2);
    redis.ask::<()>("FLUSHALL").await;
    assert_eq!(admitted(&gateway, "ann", 2).await, 1);
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn a_dropped_connection_restores_nothing() {
    let redis = Redis::start().await;
    let (_upstream, gateways) =
        pair(&(limited("quota: 10/month") + &format!("counters: {{ redis: '{}', timeout: 30s }}", redis.url()))).await;
    assert_eq!(admitted_on_both(&gateways, "ann", 2).await, 4);
    exchange_usage(&gateways).await;
    redis.ask::<()>("CLIENT KILL TYPE normal").await;
    eventually("both have reconnected", async || {
        redis.ask::<String>("CLIENT LIST").await.matches("cmd=evalsha").count() == 2
    })
    .await;
    assert_eq!(admitted_on_both(&gateways, "ann", 9).await, 6);
    assert!(!redis.ask::<String>("INFO commandstats").await.contains("cmdstat_eval:"));
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn every_limit_holds_while_its_cluster_slot_is_moving() {
    let nodes = Redis::cluster().await;
    let limits = "quota: 10/month, pace: 4/min, slots: { concurrent: 1 }";
    let yaml =
        limited(limits) + &format!("counters: {{ cluster: ['{}'], timeout: 30s, on_failure: deny }}", nodes[0].url());
    let (_upstream, gateways) = pair(&yaml).await;
    assert_eq!(admitted(&gateways[0], "ann", 1).await, 1);

    let slot_move = SlotMove::begin(&nodes, 0).await.unwrap();
    assert_eq!(admitted(&gateways[1], "ann", 1).await, 1);
    slot_move.move_keys(1).await;
    assert_eq!(admitted(&gateways[0], "ann", 1).await, 1);
    slot_move.move_keys(9).await;
    assert_eq!(admitted_on_both(&gateways, "ann", 3).await, 1);
    gateways[0].advance(HOUR);
    assert_eq!(admitted_on_both(&gateways, "ann", 3).await, 4);
    slot_move.finish().await;
    gateways[0].advance(HOUR);
    assert_eq!(admitted_on_both(&gateways, "ann", 3).await, 2);
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn on_a_cluster_a_reset_during_admission_leaves_no_partial_charge() {
    let nodes = Redis::cluster().await;
    let (yaml, admin) = with_admin(&limited("quota: 10/month, shared: { rate: 1/hour, per: all }"));
    let (upstream, setup) =
        setup(&format!("{yaml}\ncounters: {{ cluster: ['{}'], timeout: 30s }}", nodes[0].url())).await;
    let gateway = setup.start().await;
    assert_eq!(admitted(&gateway, "bob", 1).await, 1);
    let mut servers = Vec::new();
    for node in &nodes {
        servers.push((node, node.keys().await));
    }
    let (refusing, _) = servers.iter().find(|(_, keys)| keys.iter().any(|key| key.contains("{0000}"))).unwrap();
    // Ann's counter is counted at once on one server, while the limit that will refuse her waits on another.
    refusing.signal("STOP");
    let mut caller = tokio::net::TcpStream::connect(gateway.address).await.unwrap();
    caller.write_all(b"GET /a HTTP/1.1\r\nHost: a\r\nX-API-Key: ann\r\n\r\n").await.unwrap();
    let remaining = async || admin.column("GET /accounts/ann/counters?name=quota", "remaining").await;
    eventually("one of the two charges is counted", async || remaining().await[0] == 9).await;
    socket2::SockRef::from(&caller).set_linger(Some(std::time::Duration::ZERO)).unwrap();
    drop(caller);
    assert_eq!(gateway.call("GET /healthz").await.status, 200);

    refusing.signal("CONT");
    eventually("it is refunded", async || remaining().await[0] == 10).await;
    assert_eq!(upstream.calls(), 1);
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn a_reload_that_moves_counters_into_redis_refills_nothing() {
    let redis = Redis::start().await;
    let yaml = limited("quota: 5/month");
    let (_upstream, setup) = setup(&yaml).await;
    let gateway = setup.start().await;
    assert_eq!(admitted(&gateway, "ann", 3).await, 3);
    gateway.reload(&format!("{yaml}counters: {{ redis: '{}', timeout: 30s }}", redis.url())).await.unwrap();
    assert_eq!(admitted(&gateway, "ann", 9).await, 2);
    gateway.reload(&yaml).await.unwrap();
    assert_eq!(admitted(&gateway, "ann", 9).await, 0);
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn a_node_that_has_not_heard_of_a_reset_does_not_undo_it() {
    let redis = Redis::start().await;
    let yaml = limited("quota: 10/month") + &format!("counters: {{ redis: '{}', timeout: 30s }}", redis.url());
    let (yaml_with_admin, admin) = with_admin(&yaml);
    // Each has its own database, so the second never hears.
    let (_first_upstream, first) = setup(&yaml_with_admin).await;
    let (_second_upstream, second) = setup(&yaml).await;
    let gateways = [first.start().await, second.start().await];
    assert_eq!(admitted(&gateways[1], "ann", 11).await, 10);
    exchange_usage(&gateways).await;
    admin.call("DELETE /accounts/ann/counters").await;
    assert_eq!(admitted(&gateways[1], "ann", 11).await, 10);
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn redis_up_says_whether_counting_works_and_the_cause_is_logged_once() {
    let redis = Redis::start().await;
    let (yaml, admin) =
        with_admin(&(limited("pace: 1000/s") + &format!("counters: {{ redis: '{}', timeout: 30s }}", redis.url())));
    let (_upstream, setup) = setup(&yaml).await;
    let served = Served::start(&setup.variable("WORKERS", 3)).await;
    let wait_for_gauge = async |value: u8| {
        eventually("the gauge changes", async || {
            assert_eq!(served.call("GET /a").header("Connection", "close").key("ann").await.status, 200);
            admin.call("GET /metrics").await.text.contains(&format!("querygate_redis_up {value}"))
        })
        .await;
    };
    let replica_of_nothing = format!("REPLICAOF 127.0.0.1 {}", free_port());
    let faults = [
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "maxmemory"),
        (&replica_of_nothing, "REPLICAOF NO ONE", "read only replica"),
        ("ACL SETUSER default -time", "ACL SETUSER default +time", "can't run this command"),
    ];
    for (outages, (fault, repair, cause)) in (1..).zip(faults) {
        wait_for_gauge(1).await;
        redis.ask::<()>(fault).await;
        wait_for_gauge(0).await;
        served.wait_for_log(cause).await;
        assert!(admin.call("GET /status").await.json()["redis_problem"].as_str().unwrap().contains(cause));
        // Every worker has tried again, several times.
        let connections = async || redis.info_number("stats", "total_connections_received").await;
        let before = connections().await;
        let mut own = 0;
        eventually("the workers retry", async || {
            own += 1;
            wait_for_gauge(0).await;
            connections().await > before + own + 12
        })
        .await;
        redis.ask::<()>(repair).await;
        eventually("it is back", async || served.log().matches("Redis is back").count() == outages).await;
        assert_eq!(served.log().matches("Redis is unavailable").count(), outages, "{}", served.log());
    }
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn an_outage_that_began_before_the_start_is_logged_once() {
    let mut redis = Redis::start().await;
    redis.kill();
    let (_upstream, setup) =
        setup(&(limited("pace: 9/s") + &format!("counters: {{ redis: '{}' }}", redis.url()))).await;
    let served = Served::start(&setup.variable("WORKERS", 3)).await;
    assert_eq!(served.call("GET /a").key("ann").await.status, 200);
    redis.restart().await;
    served.wait_for_log("Redis is back").await;
    assert_eq!(served.log().matches("Redis is unavailable").count(), 1, "{}", served.log());
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/run"]
async fn without_redis_nodes_learn_each_others_use_from_the_database() {
    let server = Postgres::launch();
    for algorithm in ALGORITHMS {
        let limits = format!("{algorithm}: {{ rate: 10/month, algorithm: {algorithm} }}");
        let (yaml, admin) = with_admin(&(limited(&limits) + &format!("database: '{}'", server.url())));
        let (_first_upstream, first) = setup(&yaml).await;
        let (_second_upstream, second) = setup(yaml.split("\nadmin").next().unwrap()).await;
        let gateways = [first.start().await, second.start().await];
        assert_eq!((admitted(&gateways[0], "ann", 3).await, admitted(&gateways[1], "ann", 4).await), (3, 4));
        let remaining = async || admin.column("GET /accounts/ann/counters", "remaining").await;
        eventually("the first node learns by itself", async || remaining().await[0] == 3).await;
        assert_eq!(admitted(&gateways[0], "ann", 9).await, 3, "{algorithm}");
        exchange_usage(&gateways).await;
        assert_eq!(admitted_on_both(&gateways, "ann", 2).await, 0, "{algorithm}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/run"]
async fn a_node_that_started_without_the_database_hears_of_a_reset() {
    let server = Postgres::launch();
    let yaml = limited("quota: 3/month");
    let (_upstream, setup) = setup(&format!("{yaml}database: '{}'", server.url())).await;
    let gateway = setup.clone().start().await;
    admitted(&gateway, "ann", 1).await;
    gateway.stop().await;
    let db = Db::open(&server.url()).await.unwrap();
    let saved = db.load_quotas(START).await.unwrap()[0].counter;

    // This node reaches the database through a port on which nothing listens yet.
    let port = free_port();
    let mut url: reqwest::Url = server.url().parse().unwrap();
    let server_port = url.port().unwrap();
    url.set_port(Some(port)).unwrap();
    let cut_off: Setup = setup.yaml(&format!("{yaml}database: '{url}'"));
    let cut_off = cut_off.start().await;
    admitted(&cut_off, "ann", 3).await;
    let counter = saved ^ querygate::limit::Algorithm::FixedWindow as u128;
    db.publish_reset(&[saved, counter], "ann", "quota", Stamp { actor: "admin", at: START }).await.unwrap();
    db.prune(START + DAY, 400 * DAY).await.unwrap();
    assert_eq!(admitted(&cut_off, "ann", 1).await, 0);

    let relay = tokio::net::TcpListener::bind(("127.0.0.1", port)).await.unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = relay.accept().await {
            let mut server = tokio::net::TcpStream::connect(("127.0.0.1", server_port)).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    });
    eventually("it reaches the database", async || cut_off.node.storage.is_up()).await;
    assert_eq!(admitted(&cut_off, "ann", 9).await, 3);
}
