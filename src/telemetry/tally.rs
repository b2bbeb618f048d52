//! Usage and lasting quotas, summed by each worker until they are written.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};
use jiff::civil::date;
use parking_lot::Mutex;

use super::{LimitStats, RouteStats};
use crate::auth::Account;
use crate::clock::{MINUTE, Micros};
use crate::db::{Batch, Counts, MinuteUsage, PeriodKey, PeriodUsage, QuotaRow};
use crate::limit::{Calendar, Charge, CounterKey, Rate, Subject};

#[derive(Default)]
pub struct Tallies(Mutex<Vec<Arc<Mutex<Tally>>>>);

#[derive(Default)]
pub struct Tally {
    /// By account, route and minute. A route is known by the address of its stats, which the row keeps alive.
    usage: HashMap<(Subject, usize, Micros), Row>,
    /// By counter and slice.
    quotas: HashMap<(CounterKey, Micros), QuotaSum>,
}

struct QuotaSum {
    amount: u64,
    expires: Micros,
    line: Option<InvoiceLine>,
}

/// What a row of the usage by period needs, besides the slice.
struct InvoiceLine {
    account: Arc<Account>,
    quota: Arc<LimitStats>,
    route: Option<Arc<RouteStats>>,
    rate: Rate,
    calendar: Calendar,
    /// Unlike the counter's amount, this outlasts a reset.
    used: u64,
    called_at: Micros,
}

/// Names the line of the usage by period that a charge belongs on.
pub struct Invoiced<'a> {
    pub account: &'a Arc<Account>,
    pub quota: &'a Arc<LimitStats>,
    /// Set for a route's own quota.
    pub route: Option<&'a Arc<RouteStats>>,
    pub called_at: Micros,
}

impl InvoiceLine {
    fn into_row(self, starts: Micros, ends: Micros) -> PeriodUsage {
        let first_day = self.calendar.day_of(starts).duration_since(date(1970, 1, 1));
        let first_day = first_day.as_micros().max(0) as Micros;
        let key = PeriodKey {
            starts,
            account: self.account.name.clone(),
            quota: self.quota.name.clone(),
            route: self.route.map(|route| route.name.clone()).unwrap_or_default(),
            period: self.rate.period.to_string(),
        };
        let plan = self.account.plan.clone().unwrap_or_default();
        PeriodUsage {
            key,
            first_day,
            ends,
            used: self.used,
            plan,
            included: self.rate.count,
            called_at: self.called_at,
        }
    }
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

    /// Notes what a finished call used of a lasting quota.
    pub fn add_charge(&mut self, charge: &Charge, invoiced: Option<Invoiced>) {
        let Some(slice) = charge.slice() else { return };
        let empty = QuotaSum { amount: 0, expires: 0, line: None };
        let sum = self.quotas.entry((charge.saved_key(), slice.at)).or_insert(empty);
        sum.amount = sum.amount.saturating_add(slice.amount);
        sum.expires = sum.expires.max(slice.expires);
        let Some(invoiced) = invoiced else { return };
        let line = sum.line.get_or_insert_with(|| InvoiceLine {
            account: invoiced.account.clone(),
            quota: invoiced.quota.clone(),
            route: invoiced.route.cloned(),
            rate: charge.rule.rate,
            calendar: charge.rule.calendar,
            used: 0,
            called_at: 0,
        });
        line.used += slice.amount;
        line.rate = charge.rule.rate;
        line.called_at = invoiced.called_at;
        // The account may have moved to another plan.
        if !Arc::ptr_eq(&line.account, invoiced.account) {
            line.account = invoiced.account.clone();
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
            for ((key, _), sum) in &mut tally.lock().quotas {
                if keys.contains(&key.0) {
                    sum.amount = 0;
                }
            }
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
            for ((key, at), QuotaSum { amount, expires, line }) in quotas {
                batch.quotas.push(QuotaRow { counter: key.0, at, amount, expires });
                batch.periods.extend(line.map(|line| line.into_row(at, expires)));
            }
        }
        batch
    }
}
