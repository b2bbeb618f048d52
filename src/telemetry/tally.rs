//! Usage and lasting quotas, summed by each worker until they are written.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};
use parking_lot::Mutex;

use super::RouteStats;
use crate::auth::Account;
use crate::clock::{MINUTE, Micros};
use crate::db::{Batch, Counts, MinuteUsage, QuotaRow};
use crate::limit::{Charge, CounterKey, Subject};

#[derive(Default)]
pub struct Tallies(Mutex<Vec<Arc<Mutex<Tally>>>>);

#[derive(Default)]
pub struct Tally {
    /// By account, route and minute. A route is known by the address of its stats, which the row keeps alive.
    usage: HashMap<(Subject, usize, Micros), Row>,
    /// An amount and its expiry, by counter and slice.
    quotas: HashMap<(CounterKey, Micros), (u64, Micros)>,
}

struct Row {
    account: Option<Arc<Account>>,
    route: Arc<RouteStats>,
    counts: Counts,
}

impl Tally {
    /// Leaves as much room as was used, so that a busy worker does not grow its maps anew each time.
    fn take(&mut self) -> Self {
        let usage = HashMap::with_capacity(self.usage.len());
        let quotas = HashMap::with_capacity(self.quotas.len());
        std::mem::replace(self, Self { usage, quotas })
    }

    pub fn counts(&mut self, account: Option<&Arc<Account>>, route: &Arc<RouteStats>, at: Micros) -> &mut Counts {
        let subject = account.map_or(Subject::EVERYONE, |account| account.subject);
        let key = (subject, Arc::as_ptr(route).addr(), at - at % MINUTE);
        let new = || Row { account: account.cloned(), route: route.clone(), counts: Counts::default() };
        &mut self.usage.entry(key).or_insert_with(new).counts
    }

    /// Notes what a finished call used of lasting quotas.
    pub fn add_charges(&mut self, charges: &[Charge]) {
        for charge in charges {
            let Some(slice) = charge.slice() else { continue };
            let (sum, _) = self.quotas.entry((charge.saved_key(), slice.at)).or_insert((0, slice.expires));
            *sum = sum.saturating_add(slice.amount);
        }
    }
}

impl Tallies {
    /// Whether any worker, and so any call, can still add to them.
    pub fn are_in_use(&self) -> bool {
        self.0.lock().iter().any(|tally| Arc::strong_count(tally) > 1)
    }

    pub fn for_worker(&self) -> Arc<Mutex<Tally>> {
        let tally = Arc::<Mutex<Tally>>::default();
        self.0.lock().push(tally.clone());
        tally
    }

    /// Drops what has not yet been written of counters that were reset.
    pub fn forget_quotas(&self, keys: &HashSet<u128>) {
        if keys.is_empty() {
            return;
        }
        for tally in self.0.lock().iter() {
            tally.lock().quotas.retain(|(key, _), _| !keys.contains(&key.0));
        }
    }

    /// Empties every worker's tally. Callers with no account have the empty name.
    pub fn take(&self) -> Batch {
        let mut batch = Batch::default();
        for tally in self.0.lock().iter() {
            let Tally { usage, quotas } = tally.lock().take();
            batch.usage.extend(usage.into_iter().map(|((.., minute), row)| MinuteUsage {
                account: row.account.map(|account| account.name.clone()).unwrap_or_default(),
                route: row.route.name.clone(),
                minute,
                counts: row.counts,
            }));
            batch.quotas.extend(quotas.into_iter().map(|((key, at), (amount, expires))| QuotaRow {
                counter: key.0,
                at,
                amount,
                expires,
            }));
        }
        batch
    }
}
