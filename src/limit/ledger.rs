//! What this node knows of lasting quotas, apart from its counters: the totals that the database has saved, and the
//! counts that Redis last gave.
//!
//! Without Redis, the counters in memory are the truth. The ledger only holds what they have yet to take in: the totals
//! from before a restart, and other nodes' calls. An entry is removed when a call brings the rule to apply it with.
//!
//! With Redis, the ledger keeps the totals of all nodes up to date. Each call tells Redis the least that it should have
//! counted, so a loss is found and repaired before the call is decided. In an outage, the counters in memory start from
//! the ledger.
//!
//! The totals are also kept once any limit has a calendar other than UTC. They show which window is in progress when a
//! calendar changes.
//!
//! Every key here is a [`Charge::saved_key`].

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

use super::algorithm::Counter;
use super::charge::Check;
use super::history::History;
use super::share::Room;
use super::{Algorithm, Charge, CounterKey, Rule, Slice};
use crate::clock::Micros;

const SHARDS: usize = 256;

pub struct Ledger {
    /// All keys of one subject are in one shard, so a counter and its former names are under one lock.
    shards: Box<[Mutex<Shard>]>,
    entries: AtomicUsize,
    max_entries: AtomicUsize,
    keeps_totals: AtomicBool,
}

#[derive(Default)]
struct Shard {
    entries: HashMap<CounterKey, Entry>,
    /// The database's revision at the last reset of each counter that has had one.
    resets: HashMap<CounterKey, u64>,
}

#[derive(Default)]
struct Entry {
    /// The charges of all nodes together.
    totals: History,
    /// Other nodes' charges that came after `totals`. It is used only while totals are not kept up to date.
    arrivals: History,
    /// How much was in use when Redis last answered this node.
    last_seen: Option<Slice>,
    /// Whether the counter in memory has taken in all of this.
    is_applied: bool,
}

/// What a counter in memory has yet to take in.
pub(super) struct News {
    totals: History,
    arrivals: History,
    last_seen: History,
}

impl News {
    pub fn apply_to(&self, counter: &mut Counter, rule: &Rule, now: Micros) {
        for known in [&self.totals, &self.last_seen] {
            let replayed = known.replay(rule, now);
            if replayed.remaining(rule, now) < counter.remaining(rule, now) {
                *counter = replayed;
            }
        }
        for slice in self.arrivals.slices() {
            if rule.algorithm.is_bucket() {
                // Other nodes admitted these in turn, so together they can only have emptied the bucket.
                counter.take(rule, now, 0, slice.amount.min(counter.remaining(rule, now)));
            } else {
                counter.take(rule, slice.at.min(now), 0, slice.amount);
            }
        }
    }
}

impl Ledger {
    pub(super) fn new(max_entries: usize) -> Self {
        Self {
            shards: (0..SHARDS).map(|_| Mutex::default()).collect(),
            entries: AtomicUsize::new(0),
            max_entries: AtomicUsize::new(max_entries),
            keeps_totals: AtomicBool::new(false),
        }
    }

    pub(super) fn set_max_entries(&self, max_entries: usize) {
        self.max_entries.store(max_entries, Relaxed);
    }

    /// From now on, the totals are kept up to date, as Redis and changes of calendar need. Those that were removed must be loaded again.
    pub fn keep_totals(&self) {
        self.keeps_totals.store(true, Relaxed);
    }

    pub fn keeps_totals(&self) -> bool {
        self.keeps_totals.load(Relaxed)
    }

    /// Raises the totals to the sums of these charges. Doing so twice changes nothing.
    pub fn load(&self, charges: impl Iterator<Item = (CounterKey, Slice)>) {
        let mut sums = HashMap::<CounterKey, History>::default();
        for (key, slice) in charges {
            sums.entry(key).or_default().add(slice);
        }
        for (key, history) in sums {
            let mut shard = self.shard(key);
            let entry = self.entry(&mut shard, key);
            history.slices().iter().for_each(|slice| entry.totals.raise(*slice));
            entry.arrivals = History::default();
            entry.is_applied = false;
        }
    }

    /// Adds charges that calls on this node have settled.
    pub fn add_own(&self, charges: impl Iterator<Item = (CounterKey, Slice)>) {
        if self.keeps_totals() {
            for (key, slice) in charges {
                self.change_if_room(key, |entry| entry.totals.add(slice));
            }
        }
    }

    /// Adds charges that other nodes have saved.
    pub fn add_foreign(&self, charges: impl Iterator<Item = (CounterKey, Slice)>) {
        for (key, slice) in charges {
            self.change_if_room(key, |entry| {
                let history = if self.keeps_totals() { &mut entry.totals } else { &mut entry.arrivals };
                history.add(slice);
                entry.is_applied = false;
            });
        }
    }

    /// Notes that the counter was reset at this revision of the database.
    pub fn note_reset(&self, key: CounterKey, revision: u64) {
        self.shard(key).resets.insert(key, revision);
    }

    /// Forgets the counter's totals, under its former names too. Returns the revision of its last known reset.
    pub(super) fn forget(&self, key: CounterKey) -> u64 {
        let mut shard = self.shard(key);
        self.remove(&mut shard, key);
        *shard.resets.entry(key).or_default()
    }

    /// Keeps the charge in the window that is in progress, if its calendar has changed since that window began.
    pub(super) fn carry_window(&self, charge: &mut Charge, now: Micros) {
        if !charge.rule.follows_calendar() || self.entries.load(Relaxed) == 0 {
            return;
        }
        charge.rule.carried_window = None;
        let mut shard = self.shard(charge.key);
        charge.rule.carried_window = shard.all_totals(charge).carried_window(&charge.rule, now);
        if charge.rule.carried_window.is_some() {
            // Later calls must find the window too, and the counter in memory may be about to expire at its old end.
            self.keep_totals();
            self.entry(&mut shard, charge.saved_key()).is_applied = false;
        }
    }

    /// What the charge's counter in memory has yet to take in.
    pub(super) fn take_news(&self, charge: &Charge, now: Micros) -> Option<News> {
        if self.entries.load(Relaxed) == 0 {
            return None;
        }
        let mut shard = self.shard(charge.key);
        let entry = shard.entries.get(&charge.saved_key());
        if entry.is_some_and(|entry| entry.is_applied) {
            return None;
        }
        let totals = shard.totals(charge, now);
        if entry.is_none() && totals.is_empty() {
            return None;
        }
        let entry = self.entry(&mut shard, charge.saved_key());
        entry.is_applied = true;
        let arrivals = std::mem::take(&mut entry.arrivals).into_current(&charge.rule, now);
        let mut last_seen = History::default();
        if let Some(seen) = entry.last_seen.filter(|seen| seen.expires > now) {
            last_seen.add(seen);
        }
        if !self.keeps_totals() {
            self.remove(&mut shard, charge.saved_key());
            for former in charge.former_names.of(charge.key) {
                // What was saved there under another period belongs to another counter.
                if let Some(entry) = shard.entries.get_mut(&former) {
                    entry.totals.retain(|slice| !charge.rule.saved(slice));
                }
            }
        }
        Some(News { totals, arrivals, last_seen })
    }

    /// What Redis should find in the charge's counter.
    pub(super) fn expectation(&self, charge: &Charge, now: Micros) -> Check {
        let shard = self.shard(charge.key);
        let used = shard.totals(charge, now).least_used(&charge.rule, now);
        let exists = shard.seen_in_window(charge, now).is_some();
        Check::Expects { used: used.try_into().unwrap_or(u32::MAX), exists }
    }

    /// What to give back to a Redis that has lost the charge's count, and the revision of the counter's last reset.
    pub(super) fn lost_history(&self, charge: &Charge, now: Micros) -> (History, u64) {
        let shard = self.shard(charge.key);
        let mut history = shard.totals(charge, now);
        // What was last seen may include an estimate that has since been refunded, so it is used only after a sure loss.
        if charge.outcome.check == Check::FoundMissing
            && let Some(seen) = shard.seen_in_window(charge, now)
        {
            history.raise(seen);
        }
        (history, shard.resets.get(&charge.saved_key()).copied().unwrap_or(0))
    }

    /// Remembers how much of a lasting quota Redis has said is in use.
    pub(super) fn note_answer(&self, charge: &Charge) {
        let Charge { rule, outcome, .. } = charge;
        if !rule.is_lasting() || !outcome.in_redis || !outcome.is_seen() {
            return;
        }
        let mut shard = self.shard(charge.key);
        // An account's own counter always gets an entry, so no flood of addresses or values can crowd it out.
        let has_room = charge.key == charge.overflow || self.room() == Room::Plenty;
        if has_room || shard.entries.contains_key(&charge.saved_key()) {
            let amount = rule.capacity.saturating_sub(outcome.remaining);
            let entry = self.entry(&mut shard, charge.saved_key());
            entry.last_seen = Some(Slice { at: outcome.at, amount, expires: outcome.at + outcome.reset });
            entry.is_applied = false;
        }
    }

    /// Forgets what has expired, and gives its memory back.
    pub(super) fn sweep(&self, now: Micros) {
        for shard in &self.shards {
            let entries = &mut shard.lock().entries;
            let before = entries.len();
            entries.retain(|_, entry| {
                entry.totals.retain(|slice| slice.expires > now);
                entry.arrivals.retain(|slice| slice.expires > now);
                entry.last_seen.take_if(|seen| seen.expires <= now);
                !entry.totals.is_empty() || !entry.arrivals.is_empty() || entry.last_seen.is_some()
            });
            entries.shrink_to(entries.len() * 2);
            self.entries.fetch_sub(before - entries.len(), Relaxed);
        }
    }

    fn shard(&self, key: CounterKey) -> MutexGuard<'_, Shard> {
        self.shards[usize::from(key.group()) % SHARDS].lock()
    }

    fn room(&self) -> Room {
        Room::new(self.entries.load(Relaxed), self.max_entries.load(Relaxed))
    }

    fn entry<'a>(&self, shard: &'a mut Shard, key: CounterKey) -> &'a mut Entry {
        shard.entries.entry(key).or_insert_with(|| {
            self.entries.fetch_add(1, Relaxed);
            Entry::default()
        })
    }

    fn change_if_room(&self, key: CounterKey, change: impl FnOnce(&mut Entry)) {
        let mut shard = self.shard(key);
        if self.room() != Room::Full || shard.entries.contains_key(&key) {
            change(self.entry(&mut shard, key));
        }
    }

    fn remove(&self, shard: &mut Shard, key: CounterKey) {
        if shard.entries.remove(&key).is_some() {
            self.entries.fetch_sub(1, Relaxed);
        }
    }
}

impl Shard {
    fn totals(&self, charge: &Charge, now: Micros) -> History {
        self.all_totals(charge).into_current(&charge.rule, now)
    }

    /// The totals of the charge's counter, with what was saved for its period under its former names.
    fn all_totals(&self, charge: &Charge) -> History {
        let mut totals = self.entries.get(&charge.saved_key()).map(|entry| entry.totals.clone()).unwrap_or_default();
        for former in charge.former_names.of(charge.key) {
            // A reset also ends what was counted under the former names.
            let Some(entry) = self.entries.get(&former).filter(|_| !self.resets.contains_key(&charge.saved_key()))
            else {
                continue;
            };
            for slice in entry.totals.slices().iter().filter(|slice| charge.rule.saved(slice)) {
                totals.add(*slice);
            }
        }
        totals
    }

    /// What Redis last said of a fixed window that has not ended. For other algorithms, one figure does not tell when
    /// the calls were made, and an empty counter is rightly deleted.
    fn seen_in_window(&self, charge: &Charge, now: Micros) -> Option<Slice> {
        let seen = self.entries.get(&charge.saved_key())?.last_seen?;
        let is_current = charge.rule.algorithm == Algorithm::FixedWindow && seen.amount > 0 && seen.expires > now;
        is_current.then(|| charge.rule.slice(seen.at, seen.amount)).filter(|slice| slice.at <= now)
    }
}
