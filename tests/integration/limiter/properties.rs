//! Seeded runs of random calls, costs, refunds and times.

use fastrand::Rng;
use querygate::clock::{Micros, SECOND};
use querygate::limit::Algorithm::*;
use querygate::limit::*;

use super::{Store, charge, rule};
use crate::support::redis::Redis;

fn random_rule(random: &mut Rng, algorithm: Algorithm) -> Rule {
    let rates = ["3/s", "7/min", "150/min", "1000/7s", "90/500ms", "11/day", "200/week", "997/month", "50/3months"];
    let rate: Rate = random.choice(rates).unwrap().parse().unwrap();
    let rule = if algorithm == TokenBucket {
        Rule::token_bucket(rate, random.u64(1..2 * rate.count))
    } else {
        Rule::new(algorithm, rate)
    };
    let wait =
        if algorithm == LeakyBucket || random.u8(..4) == 0 { rate.period.length().min(60 * SECOND) / 2 } else { 0 };
    rule.waiting(wait).shadowed(random.u8(..8) == 0)
}

fn random_rules(random: &mut Rng) -> Vec<Rule> {
    let mut algorithms = [TokenBucket, LeakyBucket, FixedWindow, SlidingWindow, SlidingLog];
    random.shuffle(&mut algorithms);
    algorithms[..random.usize(1..=3)].iter().map(|algorithm| random_rule(random, *algorithm)).collect()
}

fn random_call(random: &mut Rng, rules: &[Rule]) -> Vec<Charge> {
    let who = if random.u8(..5) == 0 { "other" } else { "main" };
    let mut amount = |rule: &Rule| if random.u8(..10) == 0 { random.u64(1..=rule.capacity.div_ceil(8)) } else { 1 };
    // As in the gateway, each period has a counter of its own.
    rules.iter().map(|rule| charge(*rule, &format!("{who} {}", rule.rate.period), amount(rule))).collect()
}

fn random_pause(random: &mut Rng, rules: &[Rule]) -> Micros {
    let rate = random.choice(rules).unwrap().rate;
    match random.u8(..100) {
        0 => rate.period.length(),
        1..40 => 0,
        _ => random.u64(..=2 * rate.period.length() / rate.count),
    }
}

fn figures(ticket: &Ticket) -> Vec<(Status, Micros, u64, Micros)> {
    ticket
        .charges()
        .iter()
        .map(|one| (one.outcome.status, one.outcome.wait, one.outcome.remaining, one.outcome.reset))
        .collect()
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn memory_and_redis_decide_alike() {
    let redis = Redis::start().await;
    let compare = async |seed| {
        let (random, stores) = (&mut Rng::with_seed(seed), [Store::memory(usize::MAX), Store::on(&redis).await]);
        let (mut rules, mut open) = (random_rules(random), Vec::new());
        for step in 0..400 {
            let pause = random_pause(random, &rules);
            stores.iter().for_each(|store| store.clock.advance(pause));
            if random.u8(..150) == 0 {
                rules[0] = random_rule(random, rules[0].algorithm);
            }
            let call = random_call(random, &rules);
            let ((verdict, ours), (shared_verdict, shared)) =
                (stores[0].admit(&call).await, stores[1].admit(&call).await);
            assert_eq!(
                (verdict, figures(&ours)),
                (shared_verdict, figures(&shared)),
                "seed {seed}, step {step}: {call:?}"
            );
            open.push([ours, shared]);
            if random.u8(..4) == 0 {
                let (mut tickets, actual) =
                    (open.remove(open.len() - 1 - random.usize(..open.len().min(80))), random.u64(..4));
                for ticket in &mut tickets {
                    ticket.settle(|_| Some(actual)).await;
                }
                assert_eq!(figures(&tickets[0]), figures(&tickets[1]), "seed {seed}, step {step}, settled: {rules:?}");
            }
        }
    };
    tokio::task::LocalSet::new().run_until(futures_util::future::join_all((0..120).map(&compare))).await;
}

async fn waiting_is_enough(store: Store, seed: u64) -> usize {
    let random = &mut Rng::with_seed(seed);
    let (rules, mut refusals) = (random_rules(random), 0);
    for step in 0..150 {
        store.clock.advance(random_pause(random, &rules) / 8);
        let call = random_call(random, &rules);
        let (_, ticket) = store.admit(&call).await;
        let Some(wait) = ticket.charges().iter().filter(|one| one.refuses()).map(|one| one.outcome.wait).max() else {
            continue;
        };
        // `Retry-After` is this, rounded up; any longer wait must do as well.
        store.clock.advance(if random.bool() { wait } else { wait.next_multiple_of(SECOND) });
        assert_eq!(store.passes(1, &call).await, 1, "seed {seed}, step {step}: {call:?}");
        refusals += 1;
    }
    refusals
}

#[tokio::test]
async fn retry_after_is_enough_in_memory() {
    let refusals =
        futures_util::future::join_all((0..200).map(|seed| waiting_is_enough(Store::memory(usize::MAX), seed))).await;
    assert!(refusals.iter().sum::<usize>() > 5000);
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn retry_after_is_enough_on_redis() {
    let redis = Redis::start().await;
    let runs = futures_util::future::join_all(
        (0..40).map(async |seed| waiting_is_enough(Store::on(&redis).await, seed).await),
    );
    assert!(tokio::task::LocalSet::new().run_until(runs).await.iter().sum::<usize>() > 1000);
}

/// Against the plain definition: a list of every call that passed.
#[tokio::test]
async fn a_merged_log_never_admits_more_and_holds_at_most_a_64th_longer() {
    const WINDOW: Micros = 64 * SECOND;
    for seed in 0..10 {
        let (random, store) = (&mut Rng::with_seed(seed), Store::memory(usize::MAX));
        let (log, mut passed) = ([charge(rule(SlidingLog, "300/64s"), "a", 1)], Vec::new());
        for _ in 0..3000 {
            store.clock.advance(random.u64(..300_000));
            let now = store.clock.now();
            let within = |span: Micros| passed.iter().rev().take_while(|at| **at + span > now).count();
            if store.passes(1, &log).await == 1 {
                assert!(within(WINDOW) < 300, "seed {seed}");
                passed.push(now);
            } else {
                assert!(within(WINDOW + WINDOW / 64) >= 300, "seed {seed}");
            }
        }
        assert!(passed.len() < 2900);
    }
}
