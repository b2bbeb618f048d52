//! Upstreams and callers that misbehave. Each call gets the right status, and leaks no slot.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::net::TcpStream;

use crate::support::process::{self, Served};
use crate::support::raw::{open, rest};
use crate::support::tls::Certificates;
use crate::support::{Act, Gate, Gateway, Setup, Upstream, eventually, free_port};

const DATA: &str = r#"{"data":{"a":1}}"#;
const OPERATIONS: &str = "query Q { a } mutation M($text: String) { a }";
const ROUTES: &str = "
limits: { slot: { concurrent: 1 } }
routes:
  GET /q: { operation: Q, public: true }
  GET /hasty: { operation: Q, public: true, timeout: 500ms }
  GET /counted: { operation: Q, public: true, limits: { own: 1/hour } }
  POST /m: { operation: M, public: true }
";

async fn start(settings: &str) -> (Upstream, Gateway) {
    let upstream = Upstream::answering(DATA).await;
    let setup =
        Setup::with_upstream(&upstream.url(), "schema: none, max_in_flight: 1, max_reply: 20MB").operations(OPERATIONS);
    let gateway = setup.yaml(&format!("{settings}{ROUTES}")).start().await;
    (upstream, gateway)
}

#[tokio::test]
async fn an_upstream_that_misbehaves() {
    let (upstream, gateway) = start("").await;
    let head = |framing: &str| format!("HTTP/1.1 200 OK\r\n{framing}\r\n\r\n");
    let elsewhere = Upstream::answering(DATA).await;
    for (request, act, verdict) in [
        ("GET /hasty", Act::HangAfter(String::new()), "504 UPSTREAM_TIMEOUT"),
        ("GET /hasty", Act::HangAfter(head("Content-Length: 99") + "{"), "504 UPSTREAM_TIMEOUT"),
        ("GET /q", Act::CloseAfter(String::new()), "502 UPSTREAM_INVALID_REPLY"),
        ("GET /q", Act::CloseAfter("not HTTP\r\n\r\n".into()), "502 UPSTREAM_INVALID_REPLY"),
        ("GET /q", Act::CloseAfter(head("Content-Length: 99") + DATA), "502 UPSTREAM_INVALID_REPLY"),
        ("GET /q", Act::json(&DATA[..DATA.len() - 1]), "502 UPSTREAM_INVALID_REPLY"),
        ("GET /q", Act::json("<html>Bad gateway</html>"), "502 UPSTREAM_INVALID_REPLY"),
        ("GET /q", Act::json("[".repeat(1_000_000)), "502 UPSTREAM_INVALID_REPLY"),
        (
            "GET /q",
            Act::Reply(307, format!("Location: {}\r\n", elsewhere.url()), DATA.into()),
            "502 UPSTREAM_INVALID_REPLY",
        ),
        ("GET /q", Act::HangAfter(head("Content-Length: 99999999999")), "502 UPSTREAM_REPLY_TOO_LARGE"),
        (
            "GET /q",
            Act::Endless(head("Transfer-Encoding: chunked"), format!("10000\r\n{}\r\n", " ".repeat(0x10000))),
            "502 UPSTREAM_REPLY_TOO_LARGE",
        ),
    ] {
        upstream.will(act);
        assert_eq!(gateway.call(request).await.verdict(), verdict);
        upstream.will(Act::json(DATA));
        assert_eq!(gateway.call("GET /q").await.status, 200, "after {verdict}");
    }
    assert_eq!(elsewhere.calls(), 0);
}

#[tokio::test]
async fn on_a_dead_pooled_connection_a_query_is_retried_and_a_mutation_never_runs_twice() {
    let upstream =
        Upstream::start(|seen| if seen.reuse > 0 { Act::CloseAfter(String::new()) } else { Act::json(DATA) }).await;
    let gateway = Setup::new(&upstream).operations(OPERATIONS).yaml(ROUTES).start().await;
    assert_eq!(gateway.statuses(20, |gateway| gateway.call("GET /q")).await, [200; 20]);
    let before = upstream.calls();
    assert!(before > 20);
    assert!(gateway.statuses(20, |gateway| gateway.call("POST /m")).await.contains(&502));
    assert_eq!(upstream.calls() - before, 20);
}

#[tokio::test]
async fn replicas_share_calls_evenly_and_one_that_is_down_is_stepped_round() {
    let (up, also_up, port) = (Upstream::answering(DATA).await, Upstream::answering(DATA).await, free_port());
    let yaml = format!(
        "upstreams: {{ up: {{ schema: none, url: ['{}', 'http://localhost:{port}', '{}'] }} }}{ROUTES}",
        up.url(),
        also_up.url()
    );
    let gateway = Setup::bare().operations(OPERATIONS).yaml(&yaml).start().await;
    assert_eq!(gateway.statuses(40, |gateway| gateway.call("POST /m")).await, [200; 40]);
    assert!(up.calls().abs_diff(also_up.calls()) <= 2);
    let back = Upstream::start_on(port, None, |_| Act::json(DATA)).await;
    gateway.advance(2 * querygate::clock::SECOND);
    gateway.statuses(30, |gateway| gateway.call("POST /m")).await;
    assert_eq!(back.calls(), 10);
}

/// Linux drops the packets of new connections to a listener whose queue is full.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_replica_that_drops_packets_costs_no_charge_and_is_stepped_round() {
    let silent = tokio::net::TcpSocket::new_v4().unwrap();
    silent.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (address, _silent) = (silent.local_addr().unwrap(), silent.listen(0).unwrap());
    let _queued = TcpStream::connect(address).await.unwrap();
    let up = Upstream::answering(DATA).await;
    let yaml = format!(
        "upstreams: {{ up: {{ schema: none, url: ['http://{address}', '{}'] }} }}
routes: {{ POST /m: {{ operation: M, public: true, timeout: 1s, limits: {{ own: 10/hour }} }} }}",
        up.url()
    );
    let gateway = Setup::bare().operations(OPERATIONS).yaml(&yaml).start().await;
    assert_eq!(gateway.call("POST /m").await.verdict(), "502 UPSTREAM_UNREACHABLE");
    // The time that the call took does not count as rest.
    gateway.advance(querygate::clock::SECOND);
    assert_eq!(gateway.statuses(6, |gateway| gateway.call("POST /m")).await, [200; 6]);
    gateway.advance(querygate::clock::MINUTE);
    assert_eq!(gateway.statuses(6, |gateway| gateway.call("POST /m")).await, [200, 502, 200, 200, 200, 429]);
}

#[tokio::test]
async fn an_https_upstream_must_have_a_trusted_certificate() {
    let certificates = Certificates::generate();
    let upstream = Upstream::start_on(0, Some(certificates.acceptor), |_| Act::json(DATA)).await;
    for (authority, verdict) in
        [(certificates.authority, "200"), (Certificates::generate().authority, "502 UPSTREAM_UNREACHABLE")]
    {
        let setup = Setup::with_upstream(&format!("https://{}/", upstream.address), "schema: none, ca_file: ca.pem");
        let gateway = setup.file("config/ca.pem", authority).operations(OPERATIONS).yaml(ROUTES).start().await;
        assert_eq!(gateway.call("GET /q").await.verdict(), verdict);
    }
}

#[tokio::test]
async fn slow_and_oversized_senders_are_cut_off() {
    let (upstream, gateway) = start("read_timeout: 100ms\nmax_body: 1KB").await;
    let post = "POST /m HTTP/1.1\r\nHost: x\r\n";
    for (bytes, status) in [
        (post.to_owned(), "408"),
        (format!("GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n{post}"), "408"),
        (format!("{post}Content-Length: 20\r\n\r\n{{"), "408"),
        (format!("{post}Content-Length: 1001\r\n\r\n"), "413"),
        (
            format!(
                "{post}Connection: close\r\nTransfer-Encoding: chunked\r\n\r\n3e9\r\n{}\r\n0\r\n\r\n",
                " ".repeat(1001)
            ),
            "413",
        ),
        (format!("{post}Connection: close\r\nContent-Encoding: gzip\r\nContent-Length: 2\r\n\r\n{{}}"), "415"),
    ] {
        let reply = rest(open(gateway.address, &bytes).await).await;
        assert!(reply.contains(&format!("HTTP/1.1 {status}")), "{bytes:.80}: {reply}");
    }
    assert_eq!(upstream.calls(), 0);
}

#[tokio::test]
async fn ten_thousand_idle_connections_keep_nobody_out() {
    let upstream = Upstream::answering(DATA).await;
    let served = Served::start(&Setup::new(&upstream).operations(OPERATIONS).yaml(ROUTES)).await;
    assert!(rlimit::increase_nofile_limit(20_000).unwrap() >= 12_000, "this test needs `ulimit -Hn` of 12,000");
    let mut idle = Vec::new();
    for _ in 0..10_000 {
        idle.push(open(&served.address, "").await);
    }
    assert_eq!(served.call("GET /q").await.status, 200);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_log_on_a_full_disk_fails_no_call() {
    let upstream = Upstream::answering(DATA).await;
    let setup = Setup::new(&upstream).operations(OPERATIONS).yaml(ROUTES);
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let served = Served::spawn(process::command(&setup, &["serve"]).stdout(full)).await;
    eventually("the loss is reported", async || {
        assert_eq!(served.call("GET /q").await.status, 200);
        served.log().contains("access log could not be written")
    })
    .await;
}

/// A limit on the size of files stands in for the disk, as it needs no privilege: every write fails, and reads work.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_database_on_a_full_disk_fails_no_call_and_loses_no_usage() {
    let upstream = Upstream::answering(DATA).await;
    let yaml = "routes: { GET /q: { operation: Q, public: true, limits: { own: 3/month } } }";
    let setup = Setup::new(&upstream).operations(OPERATIONS).yaml(yaml);
    let mut command = std::process::Command::new("sh");
    command.args(["-c", "trap '' XFSZ && exec \"$0\" serve >/dev/null", env!("CARGO_BIN_EXE_querygate")]);
    let mut served = Served::spawn(command.current_dir(setup.folder.path()).envs(&setup.environment.0)).await;
    let (id, (_, most)) = (served.process.0.id() as i32, rlimit::Resource::FSIZE.get().unwrap());
    let set_room = |bytes| rlimit::prlimit(id, rlimit::Resource::FSIZE, Some((bytes, most)), None).unwrap();

    set_room(0);
    assert_eq!(served.call("GET /q").await.status, 200);
    served.wait_for_log("usage is held").await;
    for status in [200, 200, 429] {
        assert_eq!(served.call("GET /q").await.status, status);
    }
    set_room(most);
    served.wait_for_log("the database is back").await;
    served.process.signal("TERM");
    assert!(served.process.exit().await.success());

    assert_eq!(served.log().matches("usage is held").count(), 1, "{}", served.log());
    let usage = process::run(&setup, &["usage", "--csv"]).await.stdout;
    let calls = usage.lines().skip(1).map(|row| row.split(',').nth(3).unwrap().parse::<u64>().unwrap());
    assert_eq!(calls.sum::<u64>(), 4, "{usage}");
    assert_eq!(Served::start(&setup).await.call("GET /q").await.status, 429);
}

#[tokio::test]
async fn a_signal_loses_no_call_in_flight() {
    for signal in ["TERM", "INT"] {
        let (gate, answered) = (Gate::default(), &AtomicUsize::new(0));
        let (held, upstream) = (Act::json(DATA).after(&gate), Upstream::answering("").await);
        upstream.will(held);
        let setup =
            Setup::new(&upstream).operations(OPERATIONS).yaml("routes: { POST /m: { operation: M, public: true } }");
        let mut served = Served::start(&setup).await;
        let _idle = open(&served.address, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n").await;
        let calls = futures_util::future::join_all((0..50).map(async |_| {
            assert_eq!(served.call("POST /m").await.status, 200);
            answered.fetch_add(1, Relaxed);
        }));
        let stop = async {
            upstream.wait_for_calls(50).await;
            served.process.signal(signal);
            eventually("it stops listening", async || TcpStream::connect(&served.address).await.is_err()).await;
            gate.open();
        };
        tokio::join!(calls, stop);
        assert!(served.process.exit().await.success() && answered.load(Relaxed) == 50);
    }
}

#[tokio::test]
async fn a_signal_stops_the_gateway_in_the_middle_of_a_reload() {
    let upstream = Upstream::answering(DATA).await;
    let setup = Setup::new(&upstream).operations(OPERATIONS).yaml(ROUTES);
    let mut served = Served::start(&setup).await;
    let keep_changing = async {
        let mut edits = tokio::time::interval(std::time::Duration::from_millis(2));
        for edition in 0.. {
            edits.tick().await;
            setup.clone().yaml(&format!("# {edition}{ROUTES}"));
            if edition == 50 {
                served.process.signal("HUP");
            } else if edition == 100 {
                served.process.signal("TERM");
            } else if let Some(exit) = served.process.0.try_wait().unwrap() {
                return exit;
            }
        }
        unreachable!()
    };
    assert!(tokio::time::timeout(crate::support::PATIENCE, keep_changing).await.expect("it stops").success());
}

#[tokio::test]
async fn a_reload_turns_debug_logging_on() {
    let upstream = Upstream::answering(DATA).await;
    let setup = Setup::new(&upstream).operations(OPERATIONS).yaml(ROUTES);
    let served = Served::start(&setup).await;
    served.call("GET /q").await;
    assert!(!served.log().contains("DEBUG"));
    setup.clone().yaml(&format!("log: {{ level: debug }}{ROUTES}"));
    served.wait_for_log("reloaded").await;
    served.call("GET /q").header("X-Request-Id", "traced-1").await;
    served.wait_for_log("the upstream answered request_id=\"traced-1\" status=200").await;
}

#[tokio::test]
async fn readiness_fails_while_calls_are_still_served() {
    let upstream = Upstream::answering(DATA).await;
    let served = Served::start(
        &Setup::new(&upstream).operations(OPERATIONS).yaml(&format!("shutdown: {{ delay: 1hour }}{ROUTES}")),
    )
    .await;
    assert_eq!(served.call("GET /readyz").await.status, 200);
    served.process.signal("TERM");
    eventually("it is not ready", async || served.call("GET /readyz").await.status == 503).await;
    assert_eq!((served.call("GET /healthz").await.status, served.call("GET /q").await.status), (200, 200));
}

#[tokio::test]
async fn calls_that_outlast_the_grace_still_count_against_their_quota() {
    let upstream = Upstream::start(|_| Act::HangAfter(String::new())).await;
    let yaml = "shutdown: { grace: 0s }\nroutes: { GET /q: { operation: Q, public: true, limits: { own: 4/day } } }";
    let gateway = Setup::new(&upstream).operations(OPERATIONS).yaml(yaml).start().await;
    (0..4).for_each(|_| drop(tokio::spawn(gateway.call("GET /q").try_send())));
    upstream.wait_for_calls(4).await;
    assert_eq!(gateway.stop().await.start().await.call("GET /q").await.status, 429);
}
