//! The limits under test, and what each promises. Every account has its own counters.

use querygate::clock::{Micros, SECOND};
use querygate::limit::Rate;

pub const SLOTS: u64 = 4;
/// What the upstream's reply to a dynamic query costs, which is less than the estimate.
pub const ACTUAL_COST: u64 = 2;

/// The gateway's clock and this one are each set from the system's, and may differ by this much.
const SKEW: Micros = 2000;
/// How many calls in a row are judged together, beside the run as a whole. It is several windows of each limit.
const LONGEST_STRETCH: usize = 200;

#[derive(Clone, Copy)]
pub struct Limit {
    pub name: &'static str,
    pub settings: &'static str,
    /// The most calls that may pass between two moments.
    most: fn(Micros, Micros) -> u64,
}

pub const ON_ROUTES: [Limit; 6] = [
    Limit { name: "sliding_log", settings: "rate: 10/s", most: |from, to| in_any_second(10, to - from) },
    Limit { name: "token_bucket", settings: "rate: 10/s, burst: 5", most: |from, to| 5 + 10 * (to - from) / SECOND },
    Limit {
        name: "leaky_bucket",
        settings: "rate: 10/s, algorithm: leaky_bucket, wait: 100ms",
        most: |from, to| 1 + 10 * (to - from) / SECOND,
    },
    Limit {
        name: "fixed_window",
        settings: "rate: 10/s, algorithm: fixed_window",
        most: |from, to| in_each_window("10/s", from, to),
    },
    // It only estimates the last second, but never passes more than a fixed window does.
    Limit {
        name: "sliding_window",
        settings: "rate: 10/s, algorithm: sliding_window",
        most: |from, to| in_each_window("10/s", from, to),
    },
    Limit { name: "quota", settings: "rate: 100/month", most: |from, to| in_each_window("100/month", from, to) },
];

pub const BUDGET: Limit = Limit {
    name: "budget",
    settings: "rate: 30/s, unit: cost",
    most: |from, to| in_any_second(30 / ACTUAL_COST, to - from),
};

pub const LOGIN: Limit = Limit {
    name: "failed logins",
    settings: "per_account_and_ip: 10/s",
    most: |from, to| in_any_second(10, to - from),
};

fn in_any_second(count: u64, span: Micros) -> u64 {
    count * (span / SECOND + 1)
}

fn in_each_window(rate: &str, from: Micros, to: Micros) -> u64 {
    let Rate { count, period } = rate.parse().unwrap();
    let windows = std::iter::successors(Some(from), |moment| Some(period.window(*moment).1));
    count * windows.take_while(|start| *start <= to).count() as u64
}

/// The gateway let a call pass at some moment between these two, however slow the machine was.
#[derive(Clone, Copy)]
pub struct Passage {
    pub sent: Micros,
    pub arrived: Micros,
}

impl Limit {
    pub fn held_for(&self, passages: &[Passage]) -> bool {
        let mut passages = passages.to_vec();
        passages.sort_by_key(|passage| passage.sent);
        let holds_from = |first: usize| {
            let length = if first == 0 { passages.len() } else { LONGEST_STRETCH };
            let mut latest = 0;
            passages[first..].iter().take(length).zip(1..).all(|(passage, count)| {
                latest = passage.arrived.max(latest);
                count <= (self.most)(passages[first].sent - SKEW, latest + SKEW)
            })
        };
        (0..passages.len()).all(holds_from)
    }
}
