//! Seeded runs of two nodes through random faults. Once the nodes have exchanged their use of a spent quota, which they
//! do within two seconds, its account is never admitted again. No usage is lost.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use querygate::clock::{Clock, DAY};
use querygate::db::UsageFilter;

use super::{admitted, exchange_usage, set_clock_error, setup};
use crate::support::redis::{Redis, SlotMove};
use crate::support::{Gateway, Setup};

const ACCOUNTS: usize = 8;
const STEPS: usize = 70;
/// Each plan and its quota. The periods are long, because the runs are on the system's clock.
const PLANS: [(&str, &str, usize); 2] = [("free", "5years", 6), ("pro", "10years", 9)];
const FAR: i64 = 12 * 365 * DAY as i64;

/// An account, and the index of a plan.
type Quota = (usize, usize);

struct Simulation<'a> {
    random: Rng,
    cluster: Option<&'a [Redis; 3]>,
    prefix: String,
    gateways: Vec<Gateway>,
    plan_of: [usize; ACCOUNTS],
    plans_are_swapped: bool,
    paused: Option<&'a Redis>,
    moving: Option<SlotMove<'a>>,
    /// Whether each node counts in the true period. One that has only a wrong clock to go by is in another.
    is_in_period: [bool; 2],
    admitted: HashMap<Quota, usize>,
    spent: HashSet<Quota>,
    calls: u64,
    refusals_checked: usize,
    story: Vec<String>,
}

impl<'a> Simulation<'a> {
    fn yaml(&self) -> String {
        let mut rates = PLANS.map(|(plan, period, count)| format!("{plan}: {count}/{period}"));
        if self.plans_are_swapped {
            rates.reverse();
        }
        let mut yaml = format!(
            "plans: {{ free: {{}}, pro: {{}} }}\nroutes: {{ GET /a: {{ operation: A }} }}\n\
             limits: {{ quota: {{ rate: unlimited, plans: {{ {} }} }}, pace: 1000/s }}\naccounts:\n",
            rates.join(", ")
        );
        for (account, plan) in self.plan_of.iter().enumerate() {
            yaml += &format!("  a{account}: {{ plan: {}, keys: [hashed(a{account})] }}\n", PLANS[*plan].0);
        }
        if let Some(cluster) = self.cluster {
            let urls = cluster.each_ref().map(|node| format!("'{}'", node.url())).join(", ");
            yaml += &format!("counters: {{ cluster: [{urls}], prefix: {} }}\n", self.prefix);
        }
        yaml
    }

    async fn reload(&self) {
        self.gateways[0].reload(&self.yaml()).await.unwrap();
        self.gateways[1].node.reload().await.unwrap();
    }

    async fn step(&mut self) {
        let node = self.random.usize(..2);
        let event = match self.random.u8(..if self.cluster.is_some() { 14 } else { 8 }) {
            0..=2 => {
                self.let_two_seconds_pass().await;
                "two seconds pass"
            }
            3 => {
                let setup = self.gateways.remove(node).stop().await;
                self.gateways.insert(node, setup.start().await);
                "restart"
            }
            4 => {
                self.plans_are_swapped = !self.plans_are_swapped;
                self.reload().await;
                "reload"
            }
            5 => {
                self.plan_of[self.random.usize(..ACCOUNTS)] ^= 1;
                self.reload().await;
                "plan move"
            }
            6 | 7 => {
                let Gateway { node: inner, .. } = &self.gateways[node];
                set_clock_error(&self.gateways[node], self.random.choice([0, 0, FAR, -FAR]).unwrap()).await;
                inner.gateway.memory.sweep();
                inner.storage.prune(&inner.gateway).await;
                "clock step"
            }
            fault => self.disturb_redis(fault).await,
        };
        self.story.push(format!("{event} ({node})"));
        for node in 0..2 {
            self.is_in_period[node] &= self.has_true_time(node);
        }
        for _ in 0..6 {
            self.call().await;
        }
    }

    async fn disturb_redis(&mut self, fault: u8) -> &'static str {
        let cluster = self.cluster.unwrap();
        if let Some(paused) = self.paused.take() {
            paused.signal("CONT");
            return "resume";
        }
        match (fault, self.moving.take()) {
            (8, moving) => {
                self.moving = moving;
                self.paused.insert(&cluster[self.random.usize(..3)]).signal("STOP");
                "pause"
            }
            (9 | 10, moving) => {
                self.moving = moving;
                for node in cluster {
                    node.ask::<()>("FLUSHALL").await;
                }
                "flush"
            }
            (_, Some(moving)) => {
                moving.finish().await;
                "end of a slot move"
            }
            (_, None) => {
                self.moving = SlotMove::begin(cluster, self.random.usize(..)).await;
                if let Some(moving) = &self.moving {
                    moving.move_keys(self.random.usize(..2)).await;
                }
                "start of a slot move"
            }
        }
    }

    fn has_true_time(&self, node: usize) -> bool {
        self.gateways[node].node.gateway.memory.now().abs_diff(Clock::system().now()) < DAY
    }

    async fn let_two_seconds_pass(&mut self) {
        let is_in_period = [0, 1].map(|node| self.has_true_time(node));
        exchange_usage(&self.gateways).await;
        self.is_in_period = is_in_period;
        let spent = self.admitted.iter().filter(|((_, plan), count)| **count >= PLANS[*plan].2);
        self.spent.extend(spent.map(|(quota, _)| *quota));
    }

    async fn call(&mut self) {
        let node = self.random.usize(..2);
        let account = self.random.usize(..ACCOUNTS);
        let quota = (account, self.plan_of[account]);
        let admitted = admitted(&self.gateways[node], &format!("a{account}"), 1).await;
        self.calls += 1;
        if !self.is_in_period[node] {
            return;
        }
        *self.admitted.entry(quota).or_default() += admitted;
        if self.spent.contains(&quota) {
            assert_eq!(admitted, 0, "{}: {quota:?} on node {node}, after {:?}", self.prefix, self.story);
            self.refusals_checked += 1;
        }
    }
}

/// Returns how many calls were made on a spent quota.
async fn simulate(seed: u64, cluster: Option<&[Redis; 3]>) -> usize {
    let mut simulation = Simulation {
        random: Rng::with_seed(seed),
        cluster,
        prefix: format!("seed{seed}"),
        gateways: Vec::new(),
        plan_of: [0; ACCOUNTS],
        plans_are_swapped: false,
        paused: None,
        moving: None,
        is_in_period: [true; 2],
        admitted: HashMap::new(),
        spent: HashSet::new(),
        calls: 0,
        refusals_checked: 0,
        story: Vec::new(),
    };
    let (_upstream, setup) = setup(&simulation.yaml()).await;
    for _ in 0..2 {
        simulation.gateways.push(Setup { clock: Clock::system(), ..setup.clone() }.start().await);
    }
    for _ in 0..STEPS {
        simulation.step().await;
    }
    if let Some(paused) = simulation.paused {
        paused.signal("CONT");
    }
    if let Some(moving) = simulation.moving.take() {
        moving.finish().await;
    }
    simulation.gateways.remove(1).stop().await;
    let last = simulation.gateways.remove(0).stop().await.start().await;
    let usage = last.node.storage.db().unwrap().usage(&UsageFilter::default(), None, 1000).await.unwrap();
    assert_eq!(usage.items.iter().map(|row| row.counts.calls).sum::<u64>(), simulation.calls, "seed {seed}");
    simulation.refusals_checked
}

/// `SEEDS=100` runs more of them.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(2, |count| count.parse().unwrap())
}

#[tokio::test]
async fn a_spent_quota_stays_spent_without_redis() {
    let mut refusals_checked = 0;
    for seed in seeds() {
        refusals_checked += simulate(seed, None).await;
    }
    assert!(refusals_checked > 100, "{refusals_checked}");
}

#[tokio::test]
#[ignore = "needs Redis: run tests/run"]
async fn a_spent_quota_stays_spent_on_a_cluster() {
    let cluster = Redis::cluster().await;
    let mut refusals_checked = 0;
    for seed in seeds() {
        refusals_checked += simulate(seed, Some(&cluster)).await;
    }
    assert!(refusals_checked > 100, "{refusals_checked}");
}
