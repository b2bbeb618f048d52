//! Calls by account, route and hour.

mod export;
mod peaks;
mod periods;
mod totals;
mod write;

use std::ops::AddAssign;

pub use export::HourUsage;
pub use peaks::{Peaks, RoutePeak};
pub(super) use periods::sum_periods;
pub use periods::{PeriodKey, PeriodUsage};
use serde::{Deserialize, Serialize};
pub use totals::{SumFilter, Sums};
pub(super) use write::RowKey;
pub use write::{MergedUsage, MinuteUsage};

use super::sql::SUBSTITUTE;
use crate::clock::Micros;

/// An account and a route together must fit in an entry of a PostgreSQL index, which holds about 2,700 bytes.
const MAX_LABEL_BYTES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Counts {
    /// All calls, with those that were refused or failed.
    pub calls: u64,
    pub refusals: u64,
    pub errors: u64,
    pub cost: u64,
    /// The calls that a quota would count. `None` if any of the calls was recorded by a release that did not keep this.
    /// The journal has it at the end of each batch.
    #[serde(skip)]
    pub billed: Option<u64>,
}

impl Default for Counts {
    fn default() -> Self {
        Self { calls: 0, refusals: 0, errors: 0, cost: 0, billed: Some(0) }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.refusals = self.refusals.saturating_add(other.refusals);
        self.errors = self.errors.saturating_add(other.errors);
        self.cost = self.cost.saturating_add(other.cost);
        self.billed = self.billed.zip(other.billed).map(|(own, other)| own.saturating_add(other));
    }
}

/// Selects the hours that start in `from..to`. The default selects everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UsageFilter {
    pub account: Option<String>,
    pub from: Option<Micros>,
    pub to: Option<Micros>,
}

impl UsageFilter {
    fn start(&self) -> Micros {
        self.from.unwrap_or(0)
    }

    fn end(&self) -> Micros {
        self.to.unwrap_or(Micros::MAX)
    }
}

/// An account or route as it is stored. A token can name its account anything, and one name that the database
/// refused would hold up a node's usage for good.
fn label(text: impl Into<String>) -> String {
    let mut text = text.into();
    text.truncate(text.floor_char_boundary(MAX_LABEL_BYTES));
    if text.contains(char::is_control) { text.replace(char::is_control, SUBSTITUTE) } else { text }
}
