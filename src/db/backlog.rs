//! What a node has counted and not yet written. While the database is down, its rows are merged to bound its memory.
//!
//! Merging never changes a total. It loses detail only as far as it must: first minutes become hours, which is all that
//! the tables keep anyway, then hours become days, and then days become months.

use foldhash::{HashMap, HashSet};

use super::batch::{Batch, Sums};
use super::quotas::QuotaRow;
use super::usage::{MergedUsage, MinuteUsage};
use crate::clock::{DAY, HOUR, Micros};
use crate::limit::Period;

const MOST_ROWS: usize = 400_000;

pub struct Backlog {
    batch: Batch,
    most_rows: usize,
    /// The rows that were left by the last merge.
    rows_after_merge: usize,
}

impl Default for Backlog {
    fn default() -> Self {
        Self::with_most_rows(MOST_ROWS)
    }
}

impl Backlog {
    pub fn with_most_rows(most_rows: usize) -> Self {
        Self { batch: Batch::default(), most_rows, rows_after_merge: 0 }
    }

    pub fn rows(&self) -> usize {
        self.batch.rows()
    }

    pub fn quotas(&self) -> &[QuotaRow] {
        &self.batch.quotas
    }

    pub fn add(&mut self, mut batch: Batch, now: Micros) {
        self.batch.usage.append(&mut batch.usage);
        self.batch.quotas.append(&mut batch.quotas);
        self.batch.periods.append(&mut batch.periods);
        // One row for each account, route and month cannot be merged further. Merging waits until there are twice that.
        if self.rows() > self.most_rows.max(2 * self.rows_after_merge) {
            self.merge(now);
        }
    }

    /// Drops the charges on counters that were reset. The rest were counted after every reset up to `revision`.
    pub fn note_resets(&mut self, counters: &HashSet<u128>, revision: u64) {
        if !counters.is_empty() {
            self.batch.quotas.retain(|quota| !counters.contains(&quota.counter));
        }
        self.batch.revision = revision;
    }

    pub fn take(&mut self) -> Batch {
        self.rows_after_merge = 0;
        let empty = Batch { revision: self.batch.revision, ..Batch::default() };
        std::mem::replace(&mut self.batch, empty)
    }

    fn merge(&mut self, now: Micros) {
        let mut sums = Sums::default();
        let revision = self.batch.revision;
        sums.add(self.take());
        self.batch = sums.into_batch(revision);
        for period in [Period::Span(HOUR), Period::Span(DAY), Period::Months(1)] {
            if self.rows() <= self.most_rows / 2 {
                break;
            }
            self.batch.quotas.retain(|quota| quota.expires > now);
            let mut merged = std::mem::take(&mut self.batch.merged);
            merged.extend(with_peaks(std::mem::take(&mut self.batch.usage)));
            self.batch.merged = merge_by(period, merged);
        }
        self.rows_after_merge = self.rows();
    }
}

/// No minute of an account and route may come twice.
fn with_peaks(minutes: Vec<MinuteUsage>) -> impl Iterator<Item = MergedUsage> {
    let mut on_all_routes = HashMap::<(&str, Micros), u64>::default();
    for row in &minutes {
        *on_all_routes.entry((&row.account, row.minute)).or_default() += row.counts.calls;
    }
    let peaks: Vec<u64> = minutes.iter().map(|row| on_all_routes[&(row.account.as_str(), row.minute)]).collect();
    minutes.into_iter().zip(peaks).map(|(row, account_busiest_minute)| MergedUsage {
        account: row.account,
        route: row.route,
        hour: row.minute - row.minute % HOUR,
        counts: row.counts,
        busiest_minute: row.counts.calls,
        account_busiest_minute,
    })
}

/// Leaves one row for each account, route and period, under the first hour in which it had calls.
fn merge_by(period: Period, mut rows: Vec<MergedUsage>) -> Vec<MergedUsage> {
    rows.sort_unstable_by(|one, other| {
        (&one.account, &one.route, one.hour).cmp(&(&other.account, &other.route, other.hour))
    });
    rows.dedup_by(|later, first| {
        let is_same =
            later.account == first.account && later.route == first.route && later.hour < period.window(first.hour).1;
        if is_same {
            first.counts += later.counts;
            first.busiest_minute = first.busiest_minute.max(later.busiest_minute);
            first.account_busiest_minute = first.account_busiest_minute.max(later.account_busiest_minute);
        }
        is_same
    });
    rows.shrink_to_fit();
    rows
}
