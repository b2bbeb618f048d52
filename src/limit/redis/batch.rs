//! The input and output of `counters.lua`, which describes them. Concurrent calls share one run of the script, because
//! starting it is most of what Redis spends.

use std::sync::LazyLock;

use bytes::{Buf, BufMut, Bytes};
use foldhash::HashMap;
use redis::Value;

use super::failure::Failure;
use super::names::{KeyNames, TAIL_DIGITS, write_tail};
use crate::clock::Micros;
use crate::limit::charge::{Action, Check, EXEMPTION_LASTS};
use crate::limit::{Charge, CounterKey, Outcome, Period, Rule, Status};

pub(super) const SCRIPT: &str = include_str!("counters.lua");
static SCRIPT_HASH: LazyLock<String> = LazyLock::new(|| redis::Script::new(SCRIPT).get_hash().to_owned());

/// Redis serves nobody else while a script runs; this many charges take about a millisecond.
const MOST_CHARGES: usize = 400;
const TIME_BYTES: usize = 8;
const OUTCOME_BYTES: usize = 1 + 4 * 8;

/// The starts of four windows in a row, of which the second is the current one. The script knows only the UTC calendar, so
/// it is given these for any other. They are zeros for UTC.
type WindowStarts = [Micros; 4];

fn window_starts(rule: &Rule, now: Micros) -> WindowStarts {
    if rule.is_in_utc() {
        return WindowStarts::default();
    }
    let (start, end) = rule.window(now);
    [rule.window(start.saturating_sub(1)).0, start, end, rule.window(end).1]
}

#[derive(Default)]
pub(super) struct Batch {
    keys: Vec<CounterKey>,
    key_numbers: HashMap<CounterKey, u16>,
    /// For each key, the tails of its two former keys, or spaces. Keys past the end have none.
    former_tails: Vec<u8>,
    rules: Vec<(Rule, WindowStarts)>,
    actions: Vec<u8>,
    charges: usize,
}

/// What the script returned, or the part of it that is for one call.
pub(super) struct Reply {
    /// The time by which the script decided.
    pub now: Micros,
    outcomes: Bytes,
}

impl Batch {
    pub fn is_full(&self) -> bool {
        self.charges >= MOST_CHARGES
    }

    /// `uptime` is how long this node has been using Redis.
    pub fn add(&mut self, action: Action, charges: &[Charge], uptime: Micros) {
        let (code, lease, span) = match action {
            Action::Admit { lease, hold } => (1, lease, hold),
            Action::Refund => (2, 0, 0),
            Action::Surcharge => (3, 0, 0),
            Action::Release { lease } => (4, lease, 0),
            Action::Exempt => (5, 0, EXEMPTION_LASTS),
            Action::Peek => (6, 0, 0),
            Action::Reset => (7, 0, 0),
            Action::Renew { lease, hold } => (8, lease, hold),
            Action::FindExemption => (9, 0, 0),
            Action::Probe => (10, 0, 0),
        };
        self.actions.put_u8(code);
        self.actions.put_u16_le(charges.len() as u16);
        self.actions.put_f64_le(span as f64);
        self.actions.put_u64_le(lease);
        for charge in charges {
            self.add_charge(action, charge, uptime);
        }
        self.charges += charges.len();
    }

    /// Names only the keys that the action needs: while a cluster slot moves, only a command with one key can run.
    fn add_charge(&mut self, action: Action, charge: &Charge, uptime: Micros) {
        let needs_counter = !matches!(action, Action::Exempt | Action::FindExemption);
        let needs_exemption = !needs_counter || matches!(action, Action::Admit { .. });
        let exemption = charge.exemption.filter(|_| needs_exemption);

        let rule_number = self.rule_number((charge.rule, window_starts(&charge.rule, charge.outcome.at)));
        let counter_number = if needs_counter { self.counter_number(charge, uptime) } else { 0 };
        let exemption_number = exemption.map_or(0, |exemption| self.key_number(exemption.key));
        let stamp = exemption.map_or(charge.outcome.stamp, |exemption| exemption.fingerprint);
        let (least_used, must_exist) = match charge.outcome.check {
            Check::Expects { used, exists } => (used, exists),
            _ => (0, false),
        };
        self.actions.put_u16_le(rule_number);
        self.actions.put_u16_le(counter_number);
        self.actions.put_u16_le(exemption_number);
        self.actions.put_f64_le(charge.amount as f64);
        self.actions.put_f64_le(stamp as f64);
        self.actions.put_u32_le(least_used);
        self.actions.put_u8(must_exist.into());
    }

    fn counter_number(&mut self, charge: &Charge, uptime: Micros) -> u16 {
        let known_keys = self.keys.len();
        let number = self.key_number(charge.key);
        // What an earlier release stored has expired by the time that this node has run for that long.
        if self.keys.len() > known_keys && uptime < charge.rule.longest_memory() {
            self.former_tails.resize(self.keys.len() * 2 * TAIL_DIGITS, b' ');
            let tails = self.former_tails[known_keys * 2 * TAIL_DIGITS..].chunks_mut(TAIL_DIGITS);
            for (former, tail) in charge.former_names.of(charge.key).zip(tails) {
                write_tail(former, tail);
            }
        }
        number
    }

    /// Lua counts from one.
    fn key_number(&mut self, key: CounterKey) -> u16 {
        *self.key_numbers.entry(key).or_insert_with(|| {
            self.keys.push(key);
            self.keys.len() as u16
        })
    }

    fn rule_number(&mut self, rule: (Rule, WindowStarts)) -> u16 {
        let index = self.rules.iter().position(|known| *known == rule).unwrap_or_else(|| {
            self.rules.push(rule);
            self.rules.len() - 1
        });
        index as u16 + 1
    }

    /// With no `now`, the script reads Redis's clock, which all nodes share.
    pub fn command(&self, prefix: &str, now: Option<Micros>) -> redis::Cmd {
        let size = 256 + self.keys.len() * 64 + self.actions.len() + self.former_tails.len();
        let mut command = redis::Cmd::with_capacity(self.keys.len() + 6, size);
        command.arg("EVALSHA").arg(&*SCRIPT_HASH).arg(self.keys.len());
        let mut names = KeyNames::new(prefix);
        for key in &self.keys {
            command.arg(names.of(*key));
        }
        let mut rules = Vec::with_capacity(TIME_BYTES + self.rules.len() * 48);
        rules.put_f64_le(now.unwrap_or(0) as f64);
        for (rule, window_starts) in &self.rules {
            let months = if let Period::Months(months) = rule.rate.period { months as u8 } else { 0 };
            rules.put_slice(&[rule.algorithm as u8, rule.shadow.into(), months, (!rule.is_in_utc()).into()]);
            let length = rule.rate.period.length();
            for number in [rule.capacity, length, rule.wait, rule.ticks_per_micro, rule.ticks_per_token] {
                rules.put_f64_le(number as f64);
            }
            if !rule.is_in_utc() {
                window_starts.iter().for_each(|start| rules.put_f64_le(*start as f64));
            }
        }
        command.arg(&rules[..]).arg(&self.actions[..]).arg(&self.former_tails[..]);
        command
    }

    pub fn read_reply(&self, value: Value) -> Result<Reply, Failure> {
        match value {
            Value::BulkString(bytes) if bytes.len() == TIME_BYTES + self.charges * OUTCOME_BYTES => {
                let mut outcomes = Bytes::from(bytes);
                Ok(Reply { now: outcomes.get_f64_le() as Micros, outcomes })
            }
            _ => Err(Failure::UnexpectedReply),
        }
    }
}

impl Reply {
    /// Takes the outcomes of the next call, which has this many charges.
    pub fn split_off_call(&mut self, charges: usize) -> Self {
        Self { now: self.now, outcomes: self.outcomes.split_to(charges * OUTCOME_BYTES) }
    }

    pub fn write_outcomes(mut self, charges: &mut [Charge]) {
        for charge in charges {
            let (status, check) = match self.outcomes.get_u8() {
                1 => (Status::Within, Check::None),
                2 => (Status::Counted, Check::None),
                3 => (Status::Over, Check::None),
                4 => (Status::Unseen, Check::FoundBehind),
                5 => (Status::Unseen, Check::FoundMissing),
                _ => (Status::Unseen, Check::None),
            };
            let [wait, remaining, reset, stamp] = std::array::from_fn(|_| self.outcomes.get_f64_le() as u64);
            let at = self.now;
            charge.outcome = Outcome { status, wait, remaining, reset, at, stamp, sent: true, in_redis: true, check };
        }
    }
}
