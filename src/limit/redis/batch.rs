//! The input and output of `counters.lua`. Concurrent calls share one run of it, which is most of what Redis costs.

use std::sync::LazyLock;

use bytes::{Buf, BufMut, Bytes};
use foldhash::HashMap;
use tokio::sync::oneshot;

use super::link::Failure;
use super::topology::SLOTS;
use crate::clock::Micros;
use crate::limit::charge::{Action, EXEMPTION_LASTS};
use crate::limit::{Charge, CounterKey, Outcome, Period, Rule, Status};

pub(super) const SCRIPT: &str = include_str!("counters.lua");
static SCRIPT_HASH: LazyLock<String> = LazyLock::new(|| redis::Script::new(SCRIPT).get_hash().to_owned());

/// Part of every key. Change it when the layout of a key or of a value changes.
const KEY_FORMAT: &str = "1";
/// Redis serves nobody else while a script runs; this many charges take about a millisecond.
const MOST_CHARGES: usize = 400;
const OUTCOME_BYTES: usize = 1 + 4 * 8;

pub(super) type Answer = oneshot::Receiver<Result<Bytes, Failure>>;

#[derive(Default)]
pub(super) struct Batch {
    keys: Vec<CounterKey>,
    key_numbers: HashMap<CounterKey, u16>,
    rules: Vec<Rule>,
    actions: Vec<u8>,
    charges: usize,
    callers: Vec<(oneshot::Sender<Result<Bytes, Failure>>, usize)>,
}

fn tag(key: CounterKey) -> [u8; 4] {
    let mut tag = [0; 4];
    hex::encode_to_slice(key.group().to_be_bytes(), &mut tag).expect("two digits a byte");
    tag
}

/// <https://redis.io/docs/latest/operate/oss_and_stack/reference/cluster-spec/#hash-tags>
pub(super) fn slot(key: CounterKey) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(&tag(key)) % SLOTS
}

/// Writes keys as `prefix:format:{group}rest`, in hex.
pub(super) struct KeyNames(Vec<u8>);

impl KeyNames {
    pub fn new(prefix: &str) -> Self {
        Self([prefix, ":", KEY_FORMAT, ":{0000}", &"0".repeat(28)].concat().into_bytes())
    }

    pub fn of(&mut self, key: CounterKey) -> &[u8] {
        let rest = self.0.len() - 28;
        self.0[rest - 5..rest - 1].copy_from_slice(&tag(key));
        hex::encode_to_slice(&key.0.to_be_bytes()[2..], &mut self.0[rest..]).expect("two digits a byte");
        &self.0
    }
}

impl Batch {
    pub fn is_full(&self) -> bool {
        self.charges >= MOST_CHARGES
    }

    pub fn add(&mut self, action: Action, charges: &[Charge]) -> Answer {
        let (code, lease, span) = match action {
            Action::Admit { lease, hold } => (1, lease, hold),
            Action::Refund => (2, 0, 0),
            Action::Surcharge => (3, 0, 0),
            Action::Release { lease } => (4, lease, 0),
            Action::Exempt => (5, 0, EXEMPTION_LASTS),
            Action::Peek => (6, 0, 0),
            Action::Reset => (7, 0, 0),
            Action::Renew { lease, hold } => (8, lease, hold),
        };
        self.actions.put_u8(code);
        self.actions.put_u16_le(charges.len() as u16);
        self.actions.put_f64_le(span as f64);
        self.actions.put_u64_le(lease);
        for charge in charges {
            let (rule, key) = (self.rule_number(&charge.rule), self.key_number(charge.key));
            let exemption = charge.exemption.map_or(0, |mark| self.key_number(mark.key));
            [rule, key, exemption].into_iter().for_each(|number| self.actions.put_u16_le(number));
            self.actions.put_f64_le(charge.amount as f64);
            // Only a refund needs the stamp, and it has no use for the mark's proof.
            let proof = charge.exemption.filter(|_| action != Action::Refund).map(|mark| mark.proof);
            self.actions.put_f64_le(proof.unwrap_or(charge.outcome.stamp) as f64);
        }
        let (sender, answer) = oneshot::channel();
        self.callers.push((sender, charges.len()));
        self.charges += charges.len();
        answer
    }

    /// Lua counts from one.
    fn key_number(&mut self, key: CounterKey) -> u16 {
        *self.key_numbers.entry(key).or_insert_with(|| {
            self.keys.push(key);
            self.keys.len() as u16
        })
    }

    fn rule_number(&mut self, rule: &Rule) -> u16 {
        let index = self.rules.iter().position(|known| known == rule).unwrap_or_else(|| {
            self.rules.push(*rule);
            self.rules.len() - 1
        });
        index as u16 + 1
    }

    /// With no `now`, the script reads Redis's clock, which all nodes share.
    pub fn command(&self, prefix: &str, now: Option<Micros>) -> redis::Cmd {
        let mut command =
            redis::Cmd::with_capacity(self.keys.len() + 5, 256 + self.keys.len() * 64 + self.actions.len());
        command.arg("EVALSHA").arg(&*SCRIPT_HASH).arg(self.keys.len());
        let mut names = KeyNames::new(prefix);
        for key in &self.keys {
            command.arg(names.of(*key));
        }
        let mut rules = Vec::with_capacity(8 + self.rules.len() * 48);
        rules.put_f64_le(now.unwrap_or(0) as f64);
        for rule in &self.rules {
            let months = if let Period::Months(months) = rule.rate.period { months as u8 } else { 0 };
            rules.put_slice(&[rule.algorithm as u8, rule.shadow.into(), months]);
            for number in
                [rule.capacity, rule.rate.period.length(), rule.wait, rule.ticks_per_micro, rule.ticks_per_token]
            {
                rules.put_f64_le(number as f64);
            }
        }
        command.arg(&rules[..]).arg(&self.actions[..]);
        command
    }

    pub fn answer(self, reply: Result<Vec<u8>, Failure>) {
        let whole = |reply: Vec<u8>| (reply.len() == self.charges * OUTCOME_BYTES).then(|| Bytes::from(reply));
        let mut reply = reply.and_then(|reply| whole(reply).ok_or(Failure::Unanswered));
        for (caller, charges) in self.callers {
            let part = reply.as_mut().map(|reply| reply.split_to(charges * OUTCOME_BYTES));
            let _ = caller.send(part.map_err(|failure| *failure));
        }
    }
}

pub(super) fn read_outcomes(mut reply: Bytes, charges: &mut [Charge]) {
    for charge in charges {
        let statuses = [Status::Unseen, Status::Within, Status::Counted, Status::Over];
        let status = statuses.get(usize::from(reply.get_u8())).copied().unwrap_or_default();
        let [wait, remaining, reset, stamp] = std::array::from_fn(|_| reply.get_f64_le() as u64);
        charge.outcome = Outcome { status, wait, remaining, reset, stamp, sent: true, in_redis: true };
    }
}
