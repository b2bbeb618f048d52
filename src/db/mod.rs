//! What changes at run time, in SQLite or PostgreSQL: accounts, keys, usage and lasting quotas.
//!
//! Only `idempotency` is on the request path. Nodes follow [`Db::changes_since`] and [`Db::quotas_since`], and report
//! with [`Db::write_batch`].

mod accounts;
mod attributes;
mod audit;
mod backlog;
mod batch;
mod connection;
mod engine;
mod error;
mod feed;
mod idempotency;
mod journal;
mod key_uses;
mod keys;
mod open;
mod page;
mod prune;
mod quotas;
mod sql;
mod usage;

pub use accounts::{Account, AccountChange, TOKEN_PREFIX, is_control};
pub use attributes::{Attributes, check_attributes};
pub use audit::{AuditEntry, Stamp};
pub use backlog::Backlog;
pub use batch::Batch;
pub use error::DbError;
pub use feed::{AccountWithKeys, Changes};
pub use idempotency::{AttemptEnd, KeyAttempt, KeyRecord, RECORD_CLOCK_STEP, StoredReply};
pub use keys::{KeyMaker, KeySettings, NewKey, StoredKey, hash_key, random_hex};
pub use page::{MAX_PAGE_SIZE, Page};
pub use quotas::{QuotaChanges, QuotaCursor, QuotaRow, Reset};
pub use usage::{
    Counts, HourUsage, MergedUsage, MinuteUsage, Peaks, PeriodKey, PeriodUsage, RoutePeak, SumFilter, Sums, UsageFilter,
};

/// A pool of connections, shared by its clones. Every call has a deadline, and can be cancelled safely.
#[derive(Clone)]
pub struct Db {
    pool: sqlx::AnyPool,
    /// For statements that calls wait for, so that a flood of calls cannot hold up accounts and usage.
    call_pool: sqlx::AnyPool,
    engine: engine::Engine,
    /// Readers wait their turn here, and not each on a connection of the pool.
    folding: std::sync::Arc<tokio::sync::Mutex<()>>,
}
