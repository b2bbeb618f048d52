//! A clock that is wrong for a while.

use querygate::clock::{Clock, DAY, HOUR, MINUTE, SECOND};
use querygate::db::UsageFilter;

use super::{admitted, limited, set_clock_error, setup};
use crate::support::redis::Redis;
use crate::support::{Gateway, START, Setup, eventually};

const TWO_YEARS: u64 = 730 * DAY;

async fn calls_by_hour(Gateway { node, .. }: &Gateway) -> Vec<(u64, u64)> {
    node.storage.flush(&node.gateway).await;
    let usage = node.storage.db().unwrap().usage(&UsageFilter::default(), None, 100).await.unwrap();
    usage.items.iter().map(|row| (row.hour, row.counts.calls)).collect()
}

#[tokio::test]
async fn a_start_with_the_clock_two_years_ahead_deletes_nothing() {
    let (_upstream, setup) = setup(&limited("quota: 5/month")).await;
    let gateway = setup.start().await;
    assert_eq!((admitted(&gateway, "ann", 6).await, admitted(&gateway, "bob", 1).await), (5, 1));

    let wrong = Setup { clock: Clock::manual(START + TWO_YEARS), ..gateway.stop().await }.start().await;
    admitted(&wrong, "bob", 2).await;
    wrong.node.storage.prune(&wrong.node.gateway).await;

    let right = Setup { clock: Clock::manual(START + HOUR), ..wrong.stop().await }.start().await;
    assert_eq!(calls_by_hour(&right).await, [(START, 6), (START, 1), (START + TWO_YEARS, 2)]);
    assert_eq!((admitted(&right, "ann", 1).await, admitted(&right, "bob", 6).await), (0, 4));
}

#[tokio::test]
async fn after_a_step_forward_and_back_quotas_hold_and_nobody_is_locked_out() {
    for algorithm in ["sliding_log", "token_bucket", "fixed_window", "sliding_window"] {
        let limits = format!(
            "quota: {{ rate: 5/month, plans: {{ pro: 99/month }} }}, pace: {{ rate: 6/min, algorithm: {algorithm} }}"
        );
        let (_upstream, setup) = setup(&limited(&limits)).await;
        let gateway = setup.start().await;
        assert_eq!(admitted(&gateway, "ann", 5).await, 5);

        set_clock_error(&gateway, TWO_YEARS as i64).await;
        gateway.node.gateway.memory.sweep();
        assert_eq!(admitted(&gateway, "bob", 9).await, 6);

        set_clock_error(&gateway, 0).await;
        assert_eq!(admitted(&gateway, "bob", 1).await, 0, "{algorithm}");
        gateway.advance(2 * MINUTE + SECOND);
        assert_eq!((admitted(&gateway, "ann", 1).await, admitted(&gateway, "bob", 9).await), (0, 6), "{algorithm}");
        assert_eq!(calls_by_hour(&gateway).await, [(START, 6), (START, 10), (START + TWO_YEARS, 9)]);
    }
}

#[tokio::test]
async fn after_a_step_back_and_forward_quotas_hold_and_no_usage_is_pruned() {
    let (_upstream, setup) = setup(&limited("quota: 5/month")).await;
    let gateway = setup.start().await;
    assert_eq!(admitted(&gateway, "ann", 5).await, 5);
    gateway.node.storage.prune(&gateway.node.gateway).await;
    set_clock_error(&gateway, -(TWO_YEARS as i64)).await;
    admitted(&gateway, "ann", 2).await;

    set_clock_error(&gateway, 0).await;
    assert_eq!(admitted(&gateway, "ann", 1).await, 0);
    calls_by_hour(&gateway).await;
    gateway.node.storage.prune(&gateway.node.gateway).await;
    assert_eq!(calls_by_hour(&gateway).await, [(START - TWO_YEARS, 2), (START, 6)]);
}

#[tokio::test]
async fn a_node_follows_steps_by_itself() {
    let (_upstream, setup) = setup(&limited("")).await;
    let gateway = setup.start().await;
    for error in [TWO_YEARS, 0] {
        gateway.setup.clock.set_system_error(error as i64);
        eventually("the node follows", async || gateway.setup.clock.now() == START + error).await;
    }
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn in_an_outage_a_node_goes_on_by_the_time_of_redis() {
    let mut redis = Redis::start().await;
    let yaml = limited("quota: 5/10years") + &format!("counters: {{ redis: '{}', timeout: 30s }}", redis.url());
    let (_upstream, setup) = setup(&yaml).await;
    let gateway = Setup { clock: Clock::system(), ..setup }.start().await;
    assert_eq!(admitted(&gateway, "ann", 5).await, 5);

    set_clock_error(&gateway, 10 * TWO_YEARS as i64).await;
    let gateway = gateway.stop().await.start().await;
    redis.kill();
    assert_eq!(admitted(&gateway, "ann", 3).await, 0);
}
