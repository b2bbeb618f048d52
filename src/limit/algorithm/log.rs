//! The sliding log: at most the rate's count in any window, wherever it starts.

use super::{Expiry, narrow, wait_for};
use crate::clock::Micros;
use crate::limit::Rule;

/// Past this many entries, neighbours within the same 64th of a window merge into the later one.
const SLICES: usize = 64;

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed)]
pub(in crate::limit) struct Entry {
    /// Seven bytes reach past the year 4000, and keep a full log within 768.
    at: [u8; 7],
    amount: u32,
}

impl Entry {
    fn new(at: Micros, amount: u64) -> Self {
        let [at @ .., _] = at.to_le_bytes();
        Self { at, amount: narrow(amount) }
    }

    fn at(self) -> Micros {
        let mut bytes = [0; 8];
        bytes[..7].copy_from_slice(&self.at);
        Micros::from_le_bytes(bytes)
    }
}

#[derive(Clone, Debug, Default)]
pub(in crate::limit) struct Entries {
    /// Oldest first.
    list: Vec<Entry>,
    total: u64,
    expires: Expiry,
}

/// Most counters are used once, and those need no allocation.
#[derive(Clone, Debug)]
#[expect(private_interfaces)]
pub(in crate::limit) enum Log {
    One(Entry, Expiry),
    Many(Box<Entries>),
}

impl Default for Log {
    fn default() -> Self {
        Self::One(Entry::default(), Expiry::default())
    }
}

impl Log {
    pub fn expires(&self) -> Micros {
        match self {
            Self::One(_, expires) => expires.moment(),
            Self::Many(entries) => entries.expires.moment(),
        }
    }

    /// The entries that are still in the window, and their sum.
    fn live(&self, rule: &Rule, now: Micros) -> (&[Entry], u64) {
        let (mut list, mut total) = match self {
            Self::One(entry, _) => (std::slice::from_ref(entry), entry.amount.into()),
            Self::Many(entries) => (entries.list.as_slice(), entries.total),
        };
        while let [first, rest @ ..] = list
            && first.at() + rule.rate.period.length() <= now
        {
            list = rest;
            total -= u64::from(first.amount);
        }
        (list, total)
    }

    fn prune(&mut self, rule: &Rule, now: Micros) {
        let (live, total) = self.live(rule, now);
        match (live.len(), self) {
            (0, log) => *log = Self::default(),
            (kept, Self::Many(entries)) => {
                entries.list.drain(..entries.list.len() - kept);
                entries.total = total;
            }
            (_, Self::One(..)) => {}
        }
    }

    pub fn wait(&self, rule: &Rule, now: Micros, amount: u64) -> Micros {
        let (list, mut total) = self.live(rule, now);
        let last = list.last().map_or(0, |entry| entry.at());
        let mut turn = now.max(last);
        for entry in list {
            if total + amount <= rule.capacity {
                break;
            }
            total -= u64::from(entry.amount);
            turn = turn.max(entry.at() + rule.rate.period.length());
        }
        wait_for(rule, turn, last, now)
    }

    pub fn take(&mut self, rule: &Rule, now: Micros, delay: Micros, amount: u64) -> Micros {
        self.prune(rule, now);
        let (live, total) = self.live(rule, now);
        let at = (now + delay).max(live.last().map_or(0, |entry| entry.at()));
        let entry = Entry::new(at, amount);
        let expires = Expiry::at(at + rule.rate.period.length());
        match self {
            _ if total == 0 => *self = Self::One(entry, expires),
            Self::One(first, _) => {
                let mut entries = Entries { list: vec![*first], total, expires };
                entries.push(rule, entry);
                *self = Self::Many(Box::new(entries));
            }
            Self::Many(entries) => {
                entries.expires = expires;
                entries.push(rule, entry);
            }
        }
        at
    }

    pub fn give_back(&mut self, rule: &Rule, now: Micros, stamp: Micros, amount: u64) {
        self.prune(rule, now);
        if stamp + rule.rate.period.length() <= now {
            return;
        }
        match self {
            Self::One(entry, _) if entry.at() >= stamp && u64::from(entry.amount) > amount => {
                entry.amount -= narrow(amount)
            }
            Self::One(entry, _) if entry.at() >= stamp => *self = Self::default(),
            Self::One(..) => {}
            Self::Many(entries) => entries.remove(stamp, narrow(amount)),
        }
    }

    pub fn rewind(&mut self, now: Micros) {
        let (list, expires) = match self {
            Self::One(entry, expires) => (std::slice::from_mut(entry), expires),
            Self::Many(entries) => (entries.list.as_mut_slice(), &mut entries.expires),
        };
        let ahead = list.last().map_or(0, |last| last.at().saturating_sub(now));
        *expires = Expiry::at(expires.moment().saturating_sub(ahead));
        for entry in list {
            *entry = Entry::new(entry.at().min(now), entry.amount.into());
        }
    }

    pub fn standing(&self, rule: &Rule, now: Micros) -> (u64, Micros) {
        let (list, total) = self.live(rule, now);
        (rule.capacity.saturating_sub(total), list.last().map_or(0, |last| last.at() + rule.rate.period.length() - now))
    }
}

impl Entries {
    fn push(&mut self, rule: &Rule, entry: Entry) {
        if self.list.len() == SLICES {
            // Doubling would leave half of a full log's memory unused.
            self.list.reserve_exact(2);
        }
        self.list.push(entry);
        self.total += u64::from(entry.amount);
        if self.list.len() <= SLICES {
            return;
        }
        let slice = rule.rate.period.length().div_ceil(SLICES as u64);
        let mergeable = |pair: &[Entry]| {
            pair[0].at() / slice == pair[1].at() / slice && pair[0].amount.checked_add(pair[1].amount).is_some()
        };
        if let Some(index) = self.list.windows(2).rposition(mergeable) {
            let earlier = self.list.remove(index);
            self.list[index].amount += earlier.amount;
        }
    }

    /// Merging moves an amount later, so it lies in the first entries at or after its stamp.
    fn remove(&mut self, stamp: Micros, mut amount: u32) {
        let index = self.list.partition_point(|entry| entry.at() < stamp);
        while let Some(entry) = self.list.get_mut(index)
            && amount > 0
        {
            let part = amount.min(entry.amount);
            entry.amount -= part;
            amount -= part;
            self.total -= u64::from(part);
            if entry.amount == 0 {
                self.list.remove(index);
            }
        }
    }
}
