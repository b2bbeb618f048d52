//! Counters in this process, shared by all workers.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::algorithm::Counter;
use super::charge::{Action, EXEMPTION_LASTS};
use super::turnstile::Turnstiles;
use super::{Charge, CounterKey, History, Status};
use crate::clock::{Clock, Micros};

/// Enough that growing or sweeping one holds its lock for well under a millisecond at the default `max_keys`.
const SHARDS: usize = 256;

/// A key as bytes: a `u128` would be aligned to 16, and pad every entry.
type Id = [u8; 16];

#[derive(Default)]
struct Shard {
    /// Entries lie close together here, where a plain hash map would leave up to half of their room empty.
    counters: IndexMap<Id, Counter, RandomState>,
    /// Each mark's proof, and when it ends.
    exemptions: HashMap<Id, (u64, Micros)>,
    /// Saved quotas that no call has brought the rule for yet.
    histories: HashMap<Id, History>,
}

pub struct MemoryStore {
    shards: Box<[Mutex<Shard>]>,
    keys: AtomicUsize,
    max_keys: AtomicUsize,
    overflowed: AtomicU64,
    /// Set when a lasting quota is counted here in Redis's place.
    pub(super) used_local_fallback: AtomicBool,
    pub(super) turnstiles: Turnstiles<CounterKey>,
    pub(super) clock: Clock,
}

fn shard_of(key: CounterKey) -> usize {
    (key.0 >> 64) as usize % SHARDS
}

impl MemoryStore {
    pub fn new(clock: Clock, max_keys: usize) -> Self {
        Self {
            shards: (0..SHARDS).map(|_| Mutex::default()).collect(),
            keys: AtomicUsize::new(0),
            max_keys: AtomicUsize::new(max_keys),
            overflowed: AtomicU64::new(0),
            used_local_fallback: AtomicBool::new(false),
            turnstiles: Turnstiles::default(),
            clock,
        }
    }

    pub fn set_max_keys(&self, max_keys: usize) {
        self.max_keys.store(max_keys, Relaxed);
    }

    pub fn keys(&self) -> usize {
        self.keys.load(Relaxed)
    }

    /// How many charges have gone to an overflow counter since the last time that this was asked.
    pub fn take_overflowed(&self) -> u64 {
        self.overflowed.swap(0, Relaxed)
    }

    /// Whether Redis has missed a charge on a lasting quota since this was last asked.
    pub fn take_used_local_fallback(&self) -> bool {
        self.used_local_fallback.swap(false, Relaxed)
    }

    /// Raises each counter to its history. Doing so twice changes nothing.
    pub fn restore(&self, histories: Vec<History>) {
        for history in histories {
            self.shards[shard_of(history.key)].lock().histories.insert(history.key.0.to_le_bytes(), history);
        }
    }

    /// Forgets counters that were reset on another node.
    pub fn forget(&self, keys: impl Iterator<Item = CounterKey>) {
        for key in keys {
            let mut shard = self.shards[shard_of(key)].lock();
            shard.histories.remove(&key.0.to_le_bytes());
            if shard.counters.swap_remove(&key.0.to_le_bytes()).is_some() {
                self.keys.fetch_sub(1, Relaxed);
            }
        }
    }

    /// Forgets idle counters, and gives their memory back.
    pub fn sweep(&self) {
        for shard in &self.shards {
            let Shard { counters, exemptions, histories } = &mut *shard.lock();
            let (now, before) = (self.clock.now(), counters.len() + exemptions.len());
            counters.retain(|_, counter| !counter.is_idle(now));
            exemptions.retain(|_, (_, until)| *until > now);
            histories.retain(|_, history| history.expires > now);
            histories.shrink_to(histories.len() * 2);
            counters.shrink_to(counters.len() * 2);
            exemptions.shrink_to(exemptions.len() * 2);
            self.keys.fetch_sub(before - counters.len() - exemptions.len(), Relaxed);
        }
    }

    pub(super) fn apply(&self, action: Action, charges: &mut [Charge]) {
        let full = self.keys() >= self.max_keys.load(Relaxed);
        let mut table = Table { store: self, shards: Locked::new(), now: 0 };
        self.lock(charges, full, &mut table.shards);
        // The time is read under the locks, so that no counter sees it run backwards.
        table.now = self.clock.now();
        charges.iter().filter(|charge| charge.rule.is_lasting()).for_each(|charge| table.replay_history(charge));
        match action {
            Action::Admit { .. } => table.admit(charges, full),
            _ => charges.iter_mut().for_each(|charge| table.adjust(action, charge, full)),
        }
    }

    /// Takes the locks in order, so that two calls cannot hold each other up for good.
    fn lock<'a>(&'a self, charges: &[Charge], full: bool, shards: &mut Locked<'a>) {
        let mut wanted = [0_u64; SHARDS / 64];
        let mut want = |key| wanted[shard_of(key) / 64] |= 1 << (shard_of(key) % 64);
        for charge in charges {
            want(charge.key);
            charge.exemption.inspect(|mark| want(mark.key));
            if full {
                want(charge.overflow);
            }
        }
        for (word, mut bits) in wanted.into_iter().enumerate() {
            while bits != 0 {
                let index = word * 64 + bits.trailing_zeros() as usize;
                shards.push((index, self.shards[index].lock()));
                bits &= bits - 1;
            }
        }
    }
}

type Locked<'a> = SmallVec<[(usize, MutexGuard<'a, Shard>); 8]>;

/// The shards that one call needs, locked.
struct Table<'a> {
    store: &'a MemoryStore,
    shards: Locked<'a>,
    now: Micros,
}

impl Table<'_> {
    fn shard(&mut self, key: CounterKey) -> &mut Shard {
        let wanted = shard_of(key);
        &mut self.shards.iter_mut().find(|(index, _)| *index == wanted).expect("every key's shard is locked").1
    }

    fn live(&mut self, key: CounterKey) -> Option<&mut Counter> {
        let now = self.now;
        self.shard(key).counters.get_mut(&key.0.to_le_bytes()).filter(|counter| !counter.is_idle(now))
    }

    /// Runs `change` on the charge's counter, and measures it. A new counter is kept only if it was used.
    fn update(&mut self, charge: &mut Charge, change: impl FnOnce(&mut Counter, &mut Charge)) {
        let now = self.now;
        if let Some(counter) = self.live(charge.key) {
            change(counter, charge);
            return counter.measure(charge, now);
        }
        let mut counter = Counter::new(&charge.rule);
        change(&mut counter, charge);
        counter.measure(charge, now);
        if counter.is_idle(now) {
            return;
        }
        let counters = &mut self.shard(charge.key).counters;
        if counters.len() == counters.capacity() {
            counters.reserve_exact(counters.len() / 4 + 4);
        }
        if counters.insert(charge.key.0.to_le_bytes(), counter).is_none() {
            self.store.keys.fetch_add(1, Relaxed);
        }
    }

    fn replay_history(&mut self, charge: &Charge) {
        let now = self.now;
        let histories = &mut self.shard(charge.key).histories;
        if !histories.is_empty()
            && let Some(history) = histories.remove(&charge.key.0.to_le_bytes())
        {
            self.update(&mut { *charge }, |counter, charge| *counter = history.replay(charge, now, counter.clone()));
        }
    }

    fn is_exempt(&mut self, charge: &Charge) -> bool {
        let (Some(mark), now) = (charge.exemption, self.now) else { return false };
        let held = self.shard(mark.key).exemptions.get(&mark.key.0.to_le_bytes());
        held.is_some_and(|(proof, until)| *proof == mark.proof && *until > now)
    }

    fn admit(&mut self, charges: &mut [Charge], full: bool) {
        let now = self.now;
        for charge in charges.iter_mut() {
            if self.is_exempt(charge) {
                continue;
            }
            if full && charge.key != charge.overflow && self.live(charge.key).is_none() {
                charge.key = charge.overflow;
                self.store.overflowed.fetch_add(1, Relaxed);
            }
            match self.live(charge.key) {
                Some(counter) => counter.check(charge, now),
                None => Counter::new(&charge.rule).check(charge, now),
            }
        }
        let admitted = !charges.iter().any(Charge::refuses);
        let delay = super::limiter::delay(charges);
        for charge in charges.iter_mut().filter(|charge| charge.outcome.status != Status::Unseen) {
            self.update(charge, |counter, Charge { rule, amount, outcome, .. }| {
                if admitted && outcome.status == Status::Within {
                    let delay = if rule.wait > 0 { delay.max(outcome.wait) } else { 0 };
                    outcome.stamp = counter.take(rule, now, delay, *amount);
                    outcome.status = Status::Counted;
                }
            });
        }
    }

    fn adjust(&mut self, action: Action, charge: &mut Charge, full: bool) {
        let now = self.now;
        match action {
            Action::Refund | Action::Release { .. } => self.update(charge, |counter, charge| {
                counter.give_back(&charge.rule, now, charge.outcome.stamp, charge.amount);
            }),
            Action::Surcharge => self.update(charge, |counter, charge| {
                counter.take(&charge.rule, now, 0, charge.amount);
            }),
            Action::Renew { .. } => {}
            Action::Exempt => self.exempt(charge, full),
            Action::Reset => self.update(charge, |counter, charge| *counter = Counter::new(&charge.rule)),
            Action::Peek | Action::Admit { .. } => self.update(charge, |counter, charge| counter.check(charge, now)),
        }
    }

    fn exempt(&mut self, charge: &Charge, full: bool) {
        let Some(mark) = charge.exemption else { return };
        let (id, until) = (mark.key.0.to_le_bytes(), self.now + EXEMPTION_LASTS);
        let exemptions = &mut self.shard(mark.key).exemptions;
        if (!full || exemptions.contains_key(&id)) && exemptions.insert(id, (mark.proof, until)).is_none() {
            self.store.keys.fetch_add(1, Relaxed);
        }
    }
}
