//! What can be done to accounts, their keys, their counters and their usage. The admin API, the commands and
//! self-service all go through [`AccountService`]. Nothing here needs a running gateway.

mod audit;
mod counters;
mod error;
mod export;
mod input;
mod keys;
mod own_keys;
mod periods;
mod records;
mod suggest;
mod time;
mod totals;
mod usage;
mod usage_query;

use std::sync::Arc;

pub use self::counters::CounterSelection;
pub use self::error::AccountError;
pub use self::export::ExportFormat;
pub use self::input::{Fields, invalid, parse_address};
pub use self::keys::{FoundKey, KeyView};
pub use self::own_keys::KeyHolder;
pub use self::periods::PeriodRow;
pub use self::records::{AccountUpdate, AccountView, Source};
pub use self::time::{parse_expiry, parse_time};
pub use self::totals::Grouping;
pub use self::usage::UsageRow;
pub use self::usage_query::{Rows, UsageQuery};
use crate::clock::Micros;
use crate::db::{Db, Stamp};
use crate::snapshot::Snapshot;

/// Made for one request or one command.
pub struct AccountService {
    pub db: Db,
    pub snapshot: Arc<Snapshot>,
    /// Who is making changes, as the audit log will name them.
    pub actor: String,
    pub now: Micros,
}

impl AccountService {
    pub fn stamp(&self) -> Stamp<'_> {
        Stamp { actor: &self.actor, at: self.now }
    }

    fn is_in_yaml(&self, account: &str) -> bool {
        self.snapshot.callers.accounts.contains_key(account)
    }
}
