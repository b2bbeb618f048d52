//! What a node has counted since it last wrote, and the sum of several of those.

use foldhash::HashMap;

use super::error::{DbError, Result};
use super::quotas::QuotaRow;
use super::sql::Columns;
use super::usage::{Counts, MergedUsage, MinuteUsage, PeriodUsage, RowKey, sum_periods};
use crate::clock::Micros;

/// Rows may come in any order, and may repeat a key.
///
/// The journal holds batches in postcard's format, which goes by the order and types of fields. The row types must
/// therefore not change, and a new field of the batch goes at the end.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    /// The quotas were counted after every reset up to this revision. A later reset of a counter voids its rows.
    pub revision: u64,
    pub usage: Vec<MinuteUsage>,
    pub quotas: Vec<QuotaRow>,
    /// Usage that was held for too long to be kept by the minute.
    pub merged: Vec<MergedUsage>,
    pub periods: Vec<PeriodUsage>,
}

impl Batch {
    pub fn rows(&self) -> usize {
        self.usage.len() + self.quotas.len() + self.merged.len() + self.periods.len()
    }

    /// The same rows in the same order, with at most `most_rows` of each kind in a batch. No batch is empty.
    pub fn split(self, most_rows: usize) -> impl Iterator<Item = Self> {
        let mut usage = self.usage.into_iter();
        let mut quotas = self.quotas.into_iter();
        let mut merged = self.merged.into_iter();
        let mut periods = self.periods.into_iter();
        let next_part = move || Self {
            revision: self.revision,
            usage: usage.by_ref().take(most_rows).collect(),
            quotas: quotas.by_ref().take(most_rows).collect(),
            merged: merged.by_ref().take(most_rows).collect(),
            periods: periods.by_ref().take(most_rows).collect(),
        };
        std::iter::repeat_with(next_part).take_while(|part| part.rows() > 0)
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let counts = self.usage.iter().map(|row| row.counts).chain(self.merged.iter().map(|row| row.counts));
        let billed: Vec<Option<u64>> = counts.map(|counts| counts.billed).collect();
        postcard::to_allocvec(&(self.revision, &self.usage, &self.quotas, &self.merged, billed, &self.periods))
            .expect("a batch holds only numbers, text and lists")
    }

    pub(super) fn read(row: &mut Columns) -> Result<Self> {
        Self::from_bytes(row.get()?).map_err(DbError::unavailable)
    }

    fn from_bytes(bytes: &[u8]) -> postcard::Result<Self> {
        let ((revision, usage, quotas), rest) = postcard::take_from_bytes(bytes)?;
        let mut batch = Self { revision, usage, quotas, ..Self::default() };
        // A batch of database format 3 ends here.
        if !rest.is_empty() {
            let billed: Vec<Option<u64>>;
            (batch.merged, billed, batch.periods) = postcard::from_bytes(rest)?;
            let of_minutes = batch.usage.iter_mut().map(|row| &mut row.counts);
            let of_merged = batch.merged.iter_mut().map(|row| &mut row.counts);
            for (counts, billed) in of_minutes.chain(of_merged).zip(billed) {
                counts.billed = billed;
            }
        }
        Ok(batch)
    }
}

#[derive(Default)]
pub(super) struct Sums {
    usage: HashMap<RowKey, Counts>,
    /// An amount and its expiry, by counter and slice.
    quotas: HashMap<(u128, Micros), (u64, Micros)>,
    /// These have been summed already, by the node that held them.
    merged: Vec<MergedUsage>,
    periods: Vec<PeriodUsage>,
    /// How many rows `periods` had when it was last summed.
    summed_periods: usize,
}

impl Sums {
    pub fn rows(&self) -> usize {
        self.usage.len() + self.quotas.len() + self.merged.len() + self.periods.len()
    }

    pub fn add(&mut self, batch: Batch) {
        for MinuteUsage { account, route, minute, counts } in batch.usage {
            *self.usage.entry(RowKey::of_minute(minute, account, route)).or_default() += counts;
        }
        self.add_quotas(batch.quotas);
        self.merged.extend(batch.merged);
        self.periods.extend(batch.periods);
        if self.periods.len() > 2 * self.summed_periods {
            self.periods = sum_periods(std::mem::take(&mut self.periods));
            self.summed_periods = self.periods.len();
        }
    }

    pub fn add_quotas(&mut self, quotas: Vec<QuotaRow>) {
        for QuotaRow { counter, at, amount, expires } in quotas {
            let (sum, latest) = self.quotas.entry((counter, at)).or_default();
            *sum = sum.saturating_add(amount);
            *latest = expires.max(*latest);
        }
    }

    /// No minute or slice repeats, and the rows are in the order of their tables, so a run of them touches few pages.
    pub fn into_batch(self, revision: u64) -> Batch {
        let mut usage = Vec::from_iter(self.usage);
        usage.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        let mut quotas = Vec::from_iter(self.quotas);
        quotas.sort_unstable();
        let minute = |(RowKey { start, account, route }, counts)| MinuteUsage { account, route, minute: start, counts };
        let quota = |((counter, at), (amount, expires))| QuotaRow { counter, at, amount, expires };
        Batch {
            revision,
            usage: usage.into_iter().map(minute).collect(),
            quotas: quotas.into_iter().map(quota).collect(),
            merged: self.merged,
            periods: sum_periods(self.periods),
        }
    }
}
