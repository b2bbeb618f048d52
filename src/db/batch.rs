//! What a node has counted since it last wrote, and the sum of several of those.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::quotas::QuotaRow;
use super::usage::{Counts, MinuteUsage, RowKey};
use crate::clock::Micros;

/// Rows may come in any order, and may repeat a key.
///
/// The journal holds batches by the order and types of their fields, so those must not change.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Batch {
    pub usage: Vec<MinuteUsage>,
    pub quotas: Vec<QuotaRow>,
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

    pub fn add(&mut self, batch: Batch) {
        for MinuteUsage { account, route, minute, counts } in batch.usage {
            *self.usage.entry(RowKey::of_minute(minute, account, route)).or_default() += counts;
        }
        for QuotaRow { counter, at, amount, expires } in batch.quotas {
            let (sum, latest) = self.quotas.entry((counter, at)).or_default();
            (*sum, *latest) = (sum.saturating_add(amount), expires.max(*latest));
        }
    }

    /// Batches that repeat no key. Each is a run of neighbours in its table, so it touches few pages.
    pub fn into_parts(self, most_rows: usize) -> Vec<Batch> {
        let (mut usage, mut quotas) = (Vec::from_iter(self.usage), Vec::from_iter(self.quotas));
        usage.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        quotas.sort_unstable();
        let mut usage = usage.into_iter().map(|(RowKey { start, account, route }, counts)| MinuteUsage {
            account,
            route,
            minute: start,
            counts,
        });
        let mut quotas =
            quotas.into_iter().map(|((counter, at), (amount, expires))| QuotaRow { counter, at, amount, expires });
        let part = || Batch {
            usage: usage.by_ref().take(most_rows).collect(),
            quotas: quotas.by_ref().take(most_rows).collect(),
        };
        std::iter::repeat_with(part).take_while(|part| *part != Batch::default()).collect()
    }
}
