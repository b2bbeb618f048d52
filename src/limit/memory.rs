//! Counters in this process, shared by all workers.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::algorithm::Counter;
use super::charge::{Action, EXEMPTION_LASTS};
use super::counter_clock::CounterClock;
use super::redis::Outages;
use super::share::{Room, Shares};
use super::turnstile::Turnstiles;
use super::{Charge, CounterKey, Holder, Ledger, Status};
use crate::clock::{Clock, Micros, Step};

/// Enough that growing or sweeping one holds its lock for well under a millisecond at the default `max_keys`.
const SHARDS: usize = 256;

/// A key as bytes: a `u128` would be aligned to 16, and pad every entry.
type KeyBytes = [u8; 16];

#[derive(Default)]
struct Shard {
    /// Entries lie close together here, where a plain hash map would leave up to half of their room empty.
    counters: IndexMap<KeyBytes, Counter, RandomState>,
    /// Whose share a counter came out of, for those that came out of one.
    holders: HashMap<KeyBytes, Holder>,
    exemptions: HashMap<KeyBytes, Exemption>,
}

struct Exemption {
    fingerprint: u64,
    expires: Micros,
}

pub struct MemoryStore {
    shards: Box<[Mutex<Shard>]>,
    keys: AtomicUsize,
    max_keys: AtomicUsize,
    shares: Shares,
    overflowed: AtomicU64,
    time_stepped: AtomicBool,
    pub ledger: Ledger,
    pub(super) turnstiles: Turnstiles<CounterKey>,
    pub(super) clock: CounterClock,
    pub(super) redis_outages: Outages,
}

fn shard_of(key: CounterKey) -> usize {
    (key.0 >> 64) as usize % SHARDS
}

fn bytes_of(key: CounterKey) -> KeyBytes {
    key.0.to_le_bytes()
}

impl MemoryStore {
    pub fn new(clock: Clock, max_keys: usize) -> Self {
        Self {
            shards: (0..SHARDS).map(|_| Mutex::default()).collect(),
            keys: AtomicUsize::new(0),
            max_keys: AtomicUsize::new(max_keys),
            shares: Shares::default(),
            overflowed: AtomicU64::new(0),
            time_stepped: AtomicBool::new(false),
            ledger: Ledger::new(max_keys),
            turnstiles: Turnstiles::default(),
            clock: CounterClock::new(clock),
            redis_outages: Outages::default(),
        }
    }

    pub fn set_max_keys(&self, max_keys: usize) {
        self.max_keys.store(max_keys, Relaxed);
        self.ledger.set_max_entries(max_keys);
    }

    pub fn keys(&self) -> usize {
        self.keys.load(Relaxed)
    }

    /// The time by which counters are kept: Redis's where Redis is in use, and otherwise the node's.
    pub fn now(&self) -> Micros {
        self.clock.now()
    }

    /// How many charges have gone to an overflow counter since the last time that this was asked.
    pub fn take_overflowed(&self) -> u64 {
        self.overflowed.swap(0, Relaxed)
    }

    /// If time has stepped back, brings the counters back from the future, where they would lock callers out.
    pub fn follow_clock(&self) {
        let Some(step) = self.clock.take_step() else { return };
        if let Step::Back(size) = step {
            for shard in &self.shards {
                let counters = &mut shard.lock().counters;
                let now = self.now();
                counters.values_mut().for_each(|counter| counter.rewind(now, size));
            }
        }
        self.time_stepped.store(true, Relaxed);
    }

    /// Whether time has stepped since this was last asked. It may have returned to a period whose counts were dropped
    /// while it was wrong, so the quotas must then be loaded again.
    pub fn take_time_stepped(&self) -> bool {
        self.time_stepped.swap(false, Relaxed)
    }

    /// Forgets a counter that was reset. Returns the database's revision at its last known reset, or zero.
    pub fn forget(&self, key: CounterKey) -> u64 {
        let mut shard = self.shards[shard_of(key)].lock();
        if shard.counters.swap_remove(&bytes_of(key)).is_some() {
            self.keys.fetch_sub(1, Relaxed);
        }
        if let Some(holder) = shard.holders.remove(&bytes_of(key)) {
            self.shares.remove(holder);
        }
        self.ledger.forget(key)
    }

    /// Forgets idle counters, and gives their memory back.
    pub fn sweep(&self) {
        for shard in &self.shards {
            let Shard { counters, holders, exemptions } = &mut *shard.lock();
            let now = self.now();
            let before = counters.len() + exemptions.len();
            counters.retain(|_, counter| !counter.is_idle(now));
            exemptions.retain(|_, exemption| exemption.expires > now);
            for (_, holder) in holders.extract_if(|key, _| !counters.contains_key(key)) {
                self.shares.remove(holder);
            }
            counters.shrink_to(counters.len() * 2);
            holders.shrink_to(holders.len() * 2);
            exemptions.shrink_to(exemptions.len() * 2);
            self.keys.fetch_sub(before - counters.len() - exemptions.len(), Relaxed);
        }
        self.ledger.sweep(self.now());
    }

    pub(super) fn apply(&self, action: Action, charges: &mut [Charge]) {
        let room = Room::new(self.keys(), self.max_keys.load(Relaxed));
        let mut table = Table { store: self, shards: Locked::new(), now: 0, room };
        self.lock(charges, room, &mut table.shards);
        // The time is read under the locks, so that the calls on one counter read it in order.
        table.now = self.now();
        for charge in charges.iter_mut().filter(|charge| charge.rule.is_lasting()) {
            if matches!(action, Action::Admit { .. } | Action::Peek) {
                self.ledger.carry_window(charge, table.now);
            }
            table.take_in_news(charge);
        }
        match action {
            Action::Admit { .. } => table.admit(charges),
            _ => charges.iter_mut().for_each(|charge| table.adjust(action, charge)),
        }
    }

    /// Takes the locks in the order of their shards, so that two calls cannot deadlock.
    fn lock<'a>(&'a self, charges: &[Charge], room: Room, shards: &mut Locked<'a>) {
        let mut wanted = [0_u64; SHARDS / 64];
        let mut want = |key| wanted[shard_of(key) / 64] |= 1 << (shard_of(key) % 64);
        for charge in charges {
            want(charge.key);
            if let Some(exemption) = charge.exemption {
                want(exemption.key);
            }
            if room != Room::Plenty {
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
    room: Room,
}

impl Table<'_> {
    fn shard(&mut self, key: CounterKey) -> &mut Shard {
        let wanted = shard_of(key);
        &mut self.shards.iter_mut().find(|(index, _)| *index == wanted).expect("every key's shard is locked").1
    }

    fn live(&mut self, key: CounterKey) -> Option<&mut Counter> {
        let now = self.now;
        self.shard(key).counters.get_mut(&bytes_of(key)).filter(|counter| !counter.is_idle(now))
    }

    /// Runs `change` on the charge's counter, and measures it. A new counter is kept only if it was used.
    fn update(&mut self, charge: &mut Charge, change: impl FnOnce(&mut Counter, &mut Charge)) {
        let now = self.now;
        if let Some(counter) = self.live(charge.key) {
            change(counter, charge);
            counter.measure(charge, now);
            return;
        }
        let mut counter = Counter::new(&charge.rule);
        change(&mut counter, charge);
        counter.measure(charge, now);
        if !counter.is_idle(now) {
            self.insert(charge, counter);
        }
    }

    fn insert(&mut self, charge: &Charge, counter: Counter) {
        let store = self.store;
        let Shard { counters, holders, .. } = self.shard(charge.key);
        if counters.len() == counters.capacity() {
            // Doubling would leave up to half of the memory unused.
            counters.reserve_exact(counters.len() / 4 + 4);
        }
        if counters.insert(bytes_of(charge.key), counter).is_some() {
            return;
        }
        store.keys.fetch_add(1, Relaxed);
        if let Some(holder) = charge.holder {
            holders.insert(bytes_of(charge.key), holder);
            store.shares.add(holder);
        }
    }

    fn take_in_news(&mut self, charge: &Charge) {
        let now = self.now;
        if let Some(news) = self.store.ledger.take_news(charge, now) {
            let mut scratch = *charge;
            self.update(&mut scratch, |counter, charge| news.apply_to(counter, &charge.rule, now));
        }
    }

    fn is_exempt(&mut self, charge: &Charge) -> bool {
        let Some(wanted) = charge.exemption else { return false };
        let now = self.now;
        let stored = self.shard(wanted.key).exemptions.get(&bytes_of(wanted.key));
        stored.is_some_and(|stored| stored.fingerprint == wanted.fingerprint && stored.expires > now)
    }

    /// Moves a charge that needs a new counter, and has no room for one, to its overflow counter.
    fn overflow_if_no_room(&mut self, charge: &mut Charge) {
        let has_room = self.store.shares.has_room_for(charge.holder, self.room);
        if has_room || charge.key == charge.overflow || self.live(charge.key).is_some() {
            return;
        }
        charge.key = charge.overflow;
        self.store.overflowed.fetch_add(1, Relaxed);
        if charge.rule.is_lasting() {
            self.take_in_news(charge);
        }
    }

    fn admit(&mut self, charges: &mut [Charge]) {
        let now = self.now;
        for charge in charges.iter_mut() {
            if self.is_exempt(charge) {
                continue;
            }
            self.overflow_if_no_room(charge);
            charge.outcome.at = now;
            match self.live(charge.key) {
                Some(counter) => counter.check(charge, now),
                None => Counter::new(&charge.rule).check(charge, now),
            }
        }
        let is_admitted = !charges.iter().any(Charge::refuses);
        let delay = super::limiter::delay(charges);
        for charge in charges.iter_mut().filter(|charge| charge.outcome.is_seen()) {
            self.update(charge, |counter, Charge { rule, amount, outcome, .. }| {
                if is_admitted && outcome.status == Status::Within {
                    let delay = if rule.wait > 0 { delay.max(outcome.wait) } else { 0 };
                    outcome.stamp = counter.take(rule, now, delay, *amount);
                    outcome.status = Status::Counted;
                }
            });
        }
    }

    fn adjust(&mut self, action: Action, charge: &mut Charge) {
        let now = self.now;
        match action {
            Action::Refund | Action::Release { .. } => self.update(charge, |counter, charge| {
                counter.give_back(&charge.rule, now, charge.outcome.stamp, charge.amount);
            }),
            Action::Surcharge => self.update(charge, |counter, charge| {
                counter.take(&charge.rule, now, 0, charge.amount);
            }),
            Action::Exempt => self.exempt(charge),
            Action::Peek => self.update(charge, |counter, charge| counter.check(charge, now)),
            Action::Admit { .. } | Action::Renew { .. } | Action::FindExemption | Action::Reset | Action::Probe => {
                unreachable!("{action:?} is not an adjustment in memory")
            }
        }
    }

    fn exempt(&mut self, charge: &Charge) {
        let Some(earned) = charge.exemption else { return };
        let exemption = Exemption { fingerprint: earned.fingerprint, expires: self.now + EXEMPTION_LASTS };
        let is_full = self.room == Room::Full;
        let exemptions = &mut self.shard(earned.key).exemptions;
        if is_full && !exemptions.contains_key(&bytes_of(earned.key)) {
            return;
        }
        if exemptions.insert(bytes_of(earned.key), exemption).is_none() {
            self.store.keys.fetch_add(1, Relaxed);
        }
    }
}
