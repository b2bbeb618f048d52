//! Billing periods, overage, and the usage by period.

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::Timestamp;
use querygate::clock::{DAY, HOUR, Micros, timestamp};
use serde_json::{Value, json};

use super::billing::{call_that_ends_in, scripted_setup};
use super::{admitted, exchange_usage, limited, setup};
use crate::admin::{Admin, TOKEN, another_node};
use crate::support::Gateway;
use crate::support::process::run;
use crate::support::redis::Redis;

fn moment(text: &str) -> Micros {
    format!("{text}:00Z").parse::<Timestamp>().unwrap().as_microsecond() as Micros
}

fn go_to(gateway: &Gateway, time: &str) {
    gateway.advance(moment(time) - gateway.setup.clock.now());
}

pub async fn an_invoice_has_a_line_for_each_account_period_and_quota(database: &str) {
    let (_upstream, setup) = setup(&format!(
        "database: '{database}'\nadmin: {{ listen: '127.0.0.1:${{ADMIN_PORT}}', token: {TOKEN} }}\ntime_zone: Europe/Paris
plans:
  free: {{ limits: {{ monthly: 2/month, pace: 99/hour }} }}
  pro: {{ limits: {{ monthly: {{ rate: 4/month, starts: account, overage: 50% }} }} }}
accounts: {{ ann: {{ plan: free, keys: [hashed(ann)] }} }}
routes: {{ GET /a: {{ operation: A, limits: {{ own: {{ rate: 1/year, overage: unlimited }} }} }} }}"
    ))
    .await;
    let setup = another_node(&setup);
    let admin = Admin::of(&setup);
    let gateway = setup.start().await;
    let key = admin.sign_up("=acme", "pro").await;
    assert_eq!((admitted(&gateway, "ann", 3).await, admitted(&gateway, &key, 9).await), (2, 6));
    let refused = gateway.call("GET /a").key(&key).await;
    assert_eq!(refused.header("ratelimit-limit"), Some("6"));
    // The account was created on 15 January, and its month ends at midnight in Paris.
    assert_eq!(refused.header("retry-after").unwrap(), (31 * 24 * 3600 - 3600).to_string());
    go_to(&gateway, "2030-01-31T23:00");
    assert_eq!((admitted(&gateway, "ann", 1).await, admitted(&gateway, &key, 1).await), (1, 0));
    admin.call("DELETE /accounts/ann/counters").await;

    let csv = admin.call("GET /usage?by=period&format=csv").await.text;
    let lines = [
        "account,quota,route,start,end,plan,included,used,overage",
        "'=acme,own,GET /a,2029-12-31T23:00:00Z,2030-12-31T23:00:00Z,pro,1,6,5",
        "ann,monthly,,2029-12-31T23:00:00Z,2030-01-31T23:00:00Z,free,2,2,0",
        "ann,own,GET /a,2029-12-31T23:00:00Z,2030-12-31T23:00:00Z,free,1,3,2",
        "'=acme,monthly,,2030-01-14T23:00:00Z,2030-02-14T23:00:00Z,pro,4,6,2",
        "ann,monthly,,2030-01-31T23:00:00Z,2030-02-28T23:00:00Z,free,2,1,0",
    ];
    assert_eq!(csv, lines.join("\r\n") + "\r\n");
    assert_eq!(run(&gateway.setup, &["usage", "--by", "period", "--csv"]).await.stdout, csv);
    let table = run(&gateway.setup, &["usage", "ann", "--by", "period", "--from", "2030-02"]).await.stdout;
    assert!(table.lines().count() == 2 && table.contains("INCLUDED"), "{table}");
    assert_eq!(admin.column("GET /usage?by=period&from=2030-01&to=2030-02", "used").await, json!([6, 2, 3, 6]));
    assert_eq!(admin.column("GET /accounts/ann/usage?by=period", "used").await, json!([2, 3, 1]));
    let first_page = admin.call("GET /usage?by=period&limit=3").await.json();
    let next_page = format!("GET /usage?by=period&cursor={}", first_page["next"].as_str().unwrap());
    assert_eq!(admin.column(&next_page, "used").await, json!([6, 1]));
    assert_eq!(admin.call("GET /usage?by=week").await.status, 400);

    let document = gateway.call("GET /openapi.json").await.text;
    let words =
        "4 calls each month from the day that the account starts, in Europe/Paris time, and up to 2 more as overage";
    assert!(
        document.contains(words) && document.contains(r#""timeZone":"Europe/Paris","starts":"account","overage":2"#)
    );
    assert!(run(&gateway.setup, &["check"]).await.stdout.contains(words));
}

#[tokio::test]
async fn check_refuses_billing_settings_that_can_do_nothing() {
    for (top, limit, cause) in [
        ("time_zone: Europe/Pariss", "rate: 9/month", "did you mean `Europe/Paris`"),
        ("", "rate: 9/hour, starts: account", "needs a `fixed_window` of whole days"),
        ("", "rate: 9/month, per: ip, starts: account", "needs `per: account`"),
        ("", "rate: 9/month, algorithm: sliding_log, overage: 5%", "only a quota has overage"),
        ("", "rate: 9/month, overage: half", "such as 50%"),
    ] {
        let (_upstream, setup) = setup(&(limited(&format!("quota: {{ {limit} }}")) + top)).await;
        let checked = run(&setup, &["check"]).await;
        assert!(!checked.ok && checked.stderr.contains(cause), "{}", checked.stderr);
    }
}

/// On 15 January ann has spent her month. Each case is the calendar before and after a change, and when she gets more.
async fn a_new_calendar_gives_no_fresh_quota(counters: impl Fn(usize) -> String) {
    let cases = [
        // From 1 to 15 February is less than half a period, so the period in progress takes it in.
        (("UTC", 1), ("UTC", 15), "2030-02-15T00:00", "2030-03-15T00:00"),
        (("UTC", 1), ("UTC", 20), "2030-02-01T00:00", "2030-02-20T00:00"),
        (("UTC", 1), ("Europe/Paris", 1), "2030-02-01T00:00", "2030-02-28T23:00"),
        (("UTC", 1), ("America/New_York", 1), "2030-02-01T05:00", "2030-03-01T05:00"),
        (("Europe/Paris", 10), ("UTC", 1), "2030-02-09T23:00", "2030-03-01T00:00"),
    ];
    for (number, (before, after, first_refill, second_refill)) in cases.into_iter().enumerate() {
        let yaml = |(zone, day): (&str, u8)| {
            let starts = if day == 1 { "calendar" } else { "account" };
            let yaml = limited(&format!("quota: {{ rate: 3/month, starts: {starts} }}"));
            let yaml = yaml.replace("plan: free,", &format!("plan: free, starts: 2029-12-{day:02},"));
            format!("{yaml}time_zone: {zone}\n{}", counters(number))
        };
        let (_upstream, setup) = setup(&yaml(before)).await;
        let mut gateway = setup.start().await;
        assert_eq!(admitted(&gateway, "ann", 2).await, 2);
        gateway.advance(DAY + HOUR);
        gateway.reload(&yaml(after)).await.unwrap();
        assert_eq!(admitted(&gateway, "ann", 3).await, 1, "{after:?}");
        for refill in [first_refill, second_refill] {
            while gateway.setup.clock.now() + 5 * DAY < moment(refill) {
                gateway.advance(5 * DAY);
                assert_eq!(admitted(&gateway, "ann", 1).await, 0, "{after:?}");
            }
            gateway = gateway.stop().await.start().await;
            gateway.advance(moment(refill) - 1 - gateway.setup.clock.now());
            assert_eq!(admitted(&gateway, "ann", 1).await, 0, "{after:?} before {refill}");
            gateway.advance(1);
            assert_eq!(admitted(&gateway, "ann", 4).await, 3, "{after:?} at {refill}");
        }
    }
}

#[tokio::test]
async fn a_new_calendar_gives_no_fresh_quota_in_memory() {
    a_new_calendar_gives_no_fresh_quota(|_| String::new()).await;
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn a_new_calendar_gives_no_fresh_quota_on_redis() {
    let redis = Redis::start().await;
    let counters = |case| format!("counters: {{ redis: '{}', timeout: 30s, prefix: case{case} }}", redis.url());
    a_new_calendar_gives_no_fresh_quota(counters).await;
}

/// The months of an account that starts on 31 December in Paris. They cross a leap day and both changes of the clocks.
const PERIOD_STARTS: [&str; 13] = [
    "2031-12-30T23:00",
    "2032-01-30T23:00",
    "2032-02-28T23:00",
    "2032-03-30T22:00",
    "2032-04-29T22:00",
    "2032-05-30T22:00",
    "2032-06-29T22:00",
    "2032-07-30T22:00",
    "2032-08-30T22:00",
    "2032-09-29T22:00",
    "2032-10-30T22:00",
    "2032-11-29T23:00",
    "2032-12-30T23:00",
];

/// Seeded calls on two nodes, with random statuses, replays, plan changes and restarts.
async fn billed_the_quota_and_the_invoice_agree_with_a_ledger(counters: &str) {
    let random = &mut Rng::with_seed(1);
    let yaml = |plan: &str| {
        format!(
            "{counters}\nadmin: {{ listen: '127.0.0.1:${{ADMIN_PORT}}', token: {TOKEN} }}\ntime_zone: Europe/Paris
plans:
  free: {{ limits: {{ monthly: {{ rate: 10/month, starts: account, overage: 990 }} }} }}
  pro: {{ limits: {{ monthly: {{ rate: 20/month, starts: account, overage: 980 }} }} }}
accounts: {{ ann: {{ plan: {plan}, starts: 2031-12-31, keys: [hashed(ann)] }} }}
routes: {{ GET /a: {{ operation: A, select: a }}, POST /b: {{ operation: B, select: b, idempotency: true }} }}"
        )
    };
    let (_upstream, setup) = scripted_setup(&yaml("free")).await;
    let clock = setup.clock.clone();
    let mut gateways = Vec::new();
    for _ in 0..2 {
        gateways.push(another_node(&setup).start().await);
    }
    let starts = PERIOD_STARTS.map(moment);
    let mut included = 10;
    // The calls billed in each period, and what was included at the last of them.
    let mut ledger = BTreeMap::<Micros, (u64, u64)>::new();
    for period in starts.windows(2) {
        for now in [period[0], period[0] + random.u64(1..27 * DAY), period[1] - 1] {
            clock.advance(now - clock.now());
            if random.u8(..4) == 0 {
                included = 30 - included;
                gateways[0].reload(&yaml(if included == 10 { "free" } else { "pro" })).await.unwrap();
                gateways[1].node.reload().await.unwrap();
            }
            for _ in 0..8 {
                let gateway = &gateways[random.usize(..2)];
                let is_billed = match random.choice([200, 200, 304, 400, 404, 502, 0, 0]).unwrap() {
                    0 => {
                        let key = format!("key-{now}-{}", random.u8(..2));
                        let reply = gateway.call("POST /b").key("ann").header("Idempotency-Key", key).await;
                        reply.header("idempotent-replayed").is_none()
                    }
                    status => matches!(call_that_ends_in(gateway, status).await.status, 200 | 404),
                };
                if is_billed {
                    let line = ledger.entry(period[0]).or_default();
                    *line = (line.0 + 1, included);
                }
            }
            if random.u8(..6) == 0 {
                let setup = gateways.remove(0).stop().await;
                gateways.push(setup.start().await);
            }
            exchange_usage(&gateways).await;
            let used = ledger.get(&period[0]).map_or(0, |line| line.0);
            for gateway in &gateways {
                let reply = call_that_ends_in(gateway, 304).await;
                assert_eq!(
                    reply.header("ratelimit-remaining").unwrap(),
                    (1000 - used).to_string(),
                    "{}",
                    timestamp(now)
                );
            }
            let hours = format!("GET /usage?from={}", timestamp(period[0]));
            let billed = Admin::of(&gateways[0].setup).column(&hours, "billed").await;
            assert_eq!(billed.as_array().unwrap().iter().filter_map(Value::as_u64).sum::<u64>(), used);
        }
    }
    let lines = Admin::of(&gateways[1].setup).call("GET /usage?by=period").await.json();
    let figures = |line: &Value| json!([line["start"], line["used"], line["included"], line["overage"]]);
    let expected = ledger
        .iter()
        .map(|(start, &(used, included))| json!([timestamp(*start), used, included, used.saturating_sub(included)]));
    assert_eq!(Vec::from_iter(lines["items"].as_array().unwrap().iter().map(figures)), Vec::from_iter(expected));
}

#[tokio::test]
async fn billed_the_quota_and_the_invoice_agree_in_memory() {
    billed_the_quota_and_the_invoice_agree_with_a_ledger("").await;
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn billed_the_quota_and_the_invoice_agree_on_redis() {
    let redis = Redis::start().await;
    let counters = format!("counters: {{ redis: '{}', timeout: 30s }}", redis.url());
    billed_the_quota_and_the_invoice_agree_with_a_ledger(&counters).await;
}
