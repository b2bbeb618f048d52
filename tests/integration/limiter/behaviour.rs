use futures_util::future::join_all;
use querygate::clock::{DAY, HOUR, MINUTE, SECOND};
use querygate::limit::Algorithm::*;
use querygate::limit::*;

use super::{Store, charge, rule};
use crate::support::START;
use crate::support::redis::Redis;

const ALGORITHMS: [Algorithm; 4] = [TokenBucket, FixedWindow, SlidingWindow, SlidingLog];
const MILLISECOND: u64 = 1000;

macro_rules! suite {
    ($($name:ident)*) => {
        mod in_memory {$(
            #[tokio::test]
            async fn $name() {
                super::$name(super::Store::memory(usize::MAX)).await;
            }
        )*}

        mod on_redis {$(
            #[tokio::test]
            #[ignore = "needs Redis: run tests/run"]
            async fn $name() {
                let redis = super::Redis::start().await;
                tokio::task::LocalSet::new().run_until(async { super::$name(super::Store::on(&redis).await).await }).await;
            }
        )*}

        #[tokio::test]
        #[ignore = "needs Redis: run tests/run"]
        async fn on_a_cluster() {
            let nodes = Redis::cluster().await;
            tokio::task::LocalSet::new().run_until(async {
                $($name(Store::shared(Topology::Cluster(vec![nodes[0].url()])).await).await;)*
            }).await;
        }
    };
}

suite! {
    a_bucket_bursts_and_refills
    algorithms_differ_at_the_end_of_a_window
    a_sliding_window_weighs_the_one_before
    a_leaky_bucket_spaces_calls_evenly
    a_log_holds_in_any_minute
    a_month_is_a_calendar_month
    a_refused_call_uses_up_no_other_limit
    a_changed_rate_applies_at_once
    waiting_calls_queue_in_order
    a_shadow_limit_counts_but_never_refuses
    settling_refunds_or_charges_the_difference
    a_late_refund_gives_back_only_what_is_still_held
    slots_are_held_until_released
    a_settled_call_keeps_its_slots_for_as_long_as_it_renews_them
    a_caller_who_goes_leaves_the_queue_with_nothing_charged
    an_exemption_waives_one_charge_for_thirty_days
    a_history_restores_a_quota_once
    a_restored_bucket_is_at_worst_empty
    a_clock_that_is_corrected_locks_nobody_out
    concurrent_calls_never_pass_the_limit
}

async fn a_bucket_bursts_and_refills(store: Store) {
    let bucket = [charge(Rule::token_bucket("1/s".parse().unwrap(), 5), "a", 1)];
    for (at, calls, passed) in [(0, 7, 5), (2, 3, 2), (10, 10, 5)] {
        store.go_to(at * SECOND);
        assert_eq!(store.passes(calls, &bucket).await, passed, "at {at}");
    }
    let thirds = [charge(rule(TokenBucket, "3/s"), "b", 1)];
    assert_eq!((store.passes(4, &thirds).await, store.peek(thirds[0]).await.reset), (3, SECOND));
}

async fn algorithms_differ_at_the_end_of_a_window(store: Store) {
    let mut passed = [0; 3];
    for at in [59_900, 60_000] {
        store.go_to(at * MILLISECOND);
        for (passed, algorithm) in passed.iter_mut().zip([FixedWindow, SlidingLog, SlidingWindow]) {
            *passed += store.passes(10, &[charge(rule(algorithm, "10/60s"), "a", 1)]).await;
        }
    }
    assert_eq!(passed, [20, 10, 10]);
}

async fn a_sliding_window_weighs_the_one_before(store: Store) {
    let window = |rate, amount| charge(rule(SlidingWindow, rate), "a", amount);
    store.passes(1, &[window("100/min", 42)]).await;
    store.go_to(75 * SECOND);
    store.passes(1, &[window("100/min", 18)]).await;
    // 42 × 45/60 + 18 is 49.5, so one more fits under 51 but not under 50, until another half call has faded.
    assert_eq!(store.peek(window("51/min", 1)).await.status, Status::Within);
    let outcome = store.peek(window("50/min", 1)).await;
    assert_eq!((outcome.status, outcome.wait), (Status::Over, MINUTE.div_ceil(84)));
}

async fn a_leaky_bucket_spaces_calls_evenly(store: Store) {
    let delays = store.delays(15, &[charge(rule(LeakyBucket, "10/s").waiting(SECOND), "a", 1)]).await;
    assert_eq!(delays, Vec::from_iter((0..11).map(|turn| turn * 100 * MILLISECOND)));
}

async fn a_log_holds_in_any_minute(store: Store) {
    let log = [charge(rule(SlidingLog, "60/min"), "a", 1)];
    assert_eq!(store.passes(61, &log).await, 60);
    for second in 1..=61 {
        store.go_to(second * SECOND);
        assert_eq!(store.passes(1, &log).await, usize::from(second >= 60), "at {second}");
    }
}

async fn a_month_is_a_calendar_month(store: Store) {
    let quota = [charge(rule(FixedWindow, "2/month"), "a", 1)];
    // From 15 January 2030 to the end of each month, through a leap year.
    let mut end = 0;
    for days in
        [17, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31, 29, 31]
    {
        assert_eq!((store.passes(3, &quota).await, store.peek(quota[0]).await.wait), (2, days * DAY));
        end += days * DAY;
        store.go_to(end - 1);
        assert_eq!(store.passes(1, &quota).await, 0);
        store.go_to(end);
    }
}

async fn a_refused_call_uses_up_no_other_limit(store: Store) {
    for algorithm in ALGORITHMS {
        let (own, shared) = (charge(rule(algorithm, "5/min"), "a", 1), charge(rule(algorithm, "100/min"), "all", 1));
        assert_eq!(store.passes(100, &[shared, own]).await, 5);
        assert_eq!(store.peek(shared).await.remaining, 95, "{algorithm:?}");
    }
}

async fn a_changed_rate_applies_at_once(store: Store) {
    for algorithm in ALGORITHMS {
        let at = |rate| [charge(rule(algorithm, rate), "a", 1)];
        assert_eq!(store.passes(9, &at("5/hour")).await, 5);
        assert_eq!(store.passes(9, &at("8/hour")).await, 3, "{algorithm:?}");
        assert_eq!(store.passes(9, &at("6/hour")).await, 0, "{algorithm:?}");
        assert_eq!(store.passes(9, &at("10/min")).await, 2, "{algorithm:?}");
    }
}

async fn waiting_calls_queue_in_order(store: Store) {
    for (algorithm, expected) in [
        (TokenBucket, &[0, 0, 500, 1000, 1500, 2000][..]),
        (FixedWindow, &[0, 0, 1000, 1000, 2000, 2000]),
        (SlidingLog, &[0, 0, 1000, 1000, 2000, 2000]),
        (SlidingWindow, &[0, 0, 1500, 2000]),
    ] {
        let delays = store.delays(20, &[charge(rule(algorithm, "2/s").waiting(2 * SECOND), "a", 1)]).await;
        assert_eq!(Vec::from_iter(delays.iter().map(|delay| delay / MILLISECOND)), expected, "{algorithm:?}");
    }
}

async fn a_shadow_limit_counts_but_never_refuses(store: Store) {
    let shadow = [charge(rule(SlidingLog, "2/s").waiting(SECOND).shadowed(true), "a", 1)];
    assert_eq!(store.delays(6, &shadow).await, [0; 6]);
    assert_eq!(store.admit(&shadow).await.1.charges()[0].outcome.status, Status::Over);
}

async fn settling_refunds_or_charges_the_difference(store: Store) {
    for algorithm in ALGORITHMS {
        let budget = charge(rule(algorithm, "2000/min"), "a", 340);
        for (actual, remaining) in [(40, 1960), (500, 1460), (0, 1460), (3000, 0)] {
            let (_, mut ticket) = store.admit(&[budget]).await;
            ticket.settle(|_| Some(actual)).await;
            assert_eq!(ticket.charges()[0].outcome.remaining, remaining, "{algorithm:?}");
            assert_eq!(store.peek(budget).await.remaining, remaining, "{algorithm:?}");
        }
    }
}

async fn a_late_refund_gives_back_only_what_is_still_held(store: Store) {
    for (round, algorithm) in (1..).zip(ALGORITHMS) {
        let one = [charge(rule(algorithm, "5/min"), "a", 1)];
        let (_, mut old) = store.admit(&one).await;
        store.go_to(round * HOUR);
        assert_eq!(store.passes(9, &one).await, 5);
        old.refund().await;
        assert_eq!(store.passes(9, &one).await, 0, "{algorithm:?}");
    }
}

async fn slots_are_held_until_released(store: Store) {
    let (slot, rate) = (charge(Rule::concurrent(2), "a", 1), charge(rule(SlidingLog, "100/min"), "b", 1));
    let ((_, mut first), (_, second)) = (store.admit(&[slot, rate]).await, store.admit(&[slot, rate]).await);
    assert_eq!(store.passes(3, &[slot, rate]).await, 0);
    first.release().await;
    first.release().await;
    assert_eq!((store.peek(slot).await.remaining, store.peek(rate).await.remaining), (1, 98));
    drop(second);
    crate::support::eventually("a dropped ticket frees its slot", async || store.peek(slot).await.remaining == 2).await;
}

async fn a_settled_call_keeps_its_slots_for_as_long_as_it_renews_them(store: Store) {
    let slot = charge(Rule::concurrent(1), "a", 1);
    let budget = charge(rule(FixedWindow, "100/day"), "a", 30);
    assert!(!store.admit(&[budget]).await.1.holds_slots());
    let (_, mut ticket) = store.admit(&[slot, budget]).await;
    ticket.settle(|_| Some(5)).await;
    for minute in 1..4 {
        ticket.renew(2 * MINUTE).await;
        ticket.renew(SECOND).await;
        store.go_to(minute * MINUTE);
        let (verdict, refused) = store.admit(&[slot]).await;
        assert_eq!((verdict, refused.holds_slots(), ticket.holds_slots()), (Verdict::Refused, false, true));
    }
    ticket.release().await;
    ticket.renew(MINUTE).await;
    assert!(!ticket.holds_slots());
    assert_eq!((store.peek(slot).await.remaining, store.peek(budget).await.remaining), (1, 65));
}

async fn a_caller_who_goes_leaves_the_queue_with_nothing_charged(store: Store) {
    let call = [charge(Rule::concurrent(1).waiting(HOUR), "a", 1), charge(rule(SlidingLog, "100/min"), "b", 1)];
    let ticket = || Ticket::new(store.limiter.clone(), call.to_vec());
    // A call that need not wait is admitted, whether or not its caller has gone.
    let mut holder = ticket();
    assert_eq!(holder.admit_until(MINUTE, true, async {}).await, Some(Verdict::Admitted { delay: 0 }));

    let (mut leaver, mut stayer) = (ticket(), ticket());
    let leave_and_release = async {
        assert_eq!(leaver.admit_until(MINUTE, true, tokio::task::yield_now()).await, None);
        holder.release().await;
    };
    let ((), verdict) = tokio::join!(leave_and_release, stayer.admit(MINUTE, true));
    assert_eq!(verdict, Verdict::Admitted { delay: 0 });
    assert!(!leaver.holds_slots() && leaver.charges().iter().all(|charge| !charge.outcome.is_seen()));
    assert_eq!(store.peek(call[1]).await.remaining, 98);
}

async fn an_exemption_waives_one_charge_for_thirty_days(store: Store) {
    let (name, counter) = (Subject::new("test", b"ann"), CounterId::new(&["logins"]));
    let from = |address: &str| Charge {
        exemption: Some(LoginExemption::new(
            CounterId::new(&["marks"]),
            name.and(Subject::new("test", address.as_bytes())),
            name,
        )),
        ..Charge::new(rule(SlidingLog, "1/year"), counter.key(name), 1)
    };
    store.admit(&[from("home")]).await.1.exempt().await;
    store.go_to(30 * DAY - 1);
    assert_eq!((store.passes(3, &[from("home")]).await, store.passes(3, &[from("away")]).await), (3, 0));
    store.go_to(30 * DAY);
    assert_eq!(store.passes(3, &[from("home")]).await, 0);
}

async fn a_history_restores_a_quota_once(store: Store) {
    for algorithm in ALGORITHMS {
        let quota = charge(rule(algorithm, "10/day"), "a", 1);
        store.passes(2, &[quota]).await;
        for (amount, remaining) in [(5, 4), (5, 4), (1, 4), (8, 1)] {
            store.restore(quota, &[(START, amount), (START + MINUTE, 1)]);
            store.restore(quota, &[(START, amount), (START + MINUTE, 1)]);
            assert_eq!(store.peek(quota).await.remaining, remaining, "{algorithm:?}");
        }
        store.limiter.reset(&mut [quota]).await;
        assert_eq!(store.passes(20, &[quota]).await, 10, "{algorithm:?}");
    }
}

async fn a_restored_bucket_is_at_worst_empty(store: Store) {
    let bucket = charge(Rule::token_bucket("24/day".parse().unwrap(), 3), "a", 1);
    store.restore(bucket, &[(START, 900)]);
    assert_eq!(store.peek(bucket).await.wait, HOUR);
}

async fn a_clock_that_is_corrected_locks_nobody_out(store: Store) {
    let step_to = |error: u64| {
        store.clock.set_system_error(error as i64);
        store.clock.catch_up();
        store.memory.follow_clock();
    };
    for error in [10 * MINUTE, 700 * DAY] {
        for algorithm in ALGORITHMS {
            let one = [charge(rule(algorithm, "3/min"), &error.to_string(), 1)];
            step_to(error);
            assert_eq!(store.passes(5, &one).await, 3);
            step_to(0);
            store.clock.advance(2 * MINUTE);
            assert_eq!(store.passes(5, &one).await, 3, "{algorithm:?}");
        }
    }
}

async fn concurrent_calls_never_pass_the_limit(store: Store) {
    for algorithm in ALGORITHMS {
        let one = [charge(rule(algorithm, "700/day"), "a", 1)];
        assert_eq!(
            join_all((0..1500).map(|_| store.passes(1, &one))).await.iter().sum::<usize>(),
            700,
            "{algorithm:?}"
        );
    }
}
