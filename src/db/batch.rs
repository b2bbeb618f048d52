//! What a node has counted since it last wrote, and the sum of several of those.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::quotas::{QuotaRow, Resets};
use super::usage::{Counts, MinuteUsage, RowKey};
use crate::clock::Micros;

/// Rows may come in any order, and may repeat a key.
///
/// The journal holds batches by the order and types of their fields, so those must not change.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Batch {
    /// The quotas were counted after every reset up to this revision. A later reset of a counter voids its rows.
    pub revision: u64,
    pub usage: Vec<MinuteUsage>,
    pub quotas: Vec<QuotaRow>,
}

impl Batch {
    pub(super) fn rows(&self) -> usize {
        self.usage.len() + self.quotas.len()
    }

    /// The same rows in the same order, with at most `most_rows` of each kind in a batch. No batch is empty.
    pub fn split(self, most_rows: usize) -> impl Iterator<Item = Self> {
        let (revision, mut usage, mut quotas) = (self.revision, self.usage.into_iter(), self.quotas.into_iter());
        let part = move || Self {
            revision,
            usage: usage.by_ref().take(most_rows).collect(),
            quotas: quotas.by_ref().take(most_rows).collect(),
        };
        std::iter::repeat_with(part).take_while(|part| part.rows() > 0)
    }
}

#[derive(Default)]
pub(super) struct Sums {
    usage: HashMap<RowKey, Counts>,
    /// An amount and its expiry, by counter and slot.
    quotas: HashMap<(u128, Micros), (u64, Micros)>,
}

impl Sums {
    pub fn rows(&self) -> usize {
        self.usage.len() + self.quotas.len()
    }

    pub fn add(&mut self, mut batch: Batch, resets: &Resets) {
        resets.void(&mut batch);
        for MinuteUsage { account, route, minute, counts } in batch.usage {
            *self.usage.entry(RowKey::of_minute(minute, account, route)).or_default() += counts;
        }
        for QuotaRow { counter, at, amount, expires } in batch.quotas {
            let (sum, latest) = self.quotas.entry((counter, at)).or_default();
            (*sum, *latest) = (sum.saturating_add(amount), expires.max(*latest));
        }
    }

    /// No key repeats, and the rows are in the order of their tables, so a run of them touches few pages.
    pub fn into_batch(self, revision: u64) -> Batch {
        let (mut usage, mut quotas) = (Vec::from_iter(self.usage), Vec::from_iter(self.quotas));
        usage.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        quotas.sort_unstable();
        let minute = |(RowKey { start, account, route }, counts)| MinuteUsage { account, route, minute: start, counts };
        let quota = |((counter, at), (amount, expires))| QuotaRow { counter, at, amount, expires };
        Batch {
            revision,
            usage: usage.into_iter().map(minute).collect(),
            quotas: quotas.into_iter().map(quota).collect(),
        }
    }
}
