//! An operator's jobs. [`Desk`] does those that need only the database, for the admin API and the commands alike.

mod accounts;
mod api;
mod counters;
mod dashboard;
mod error;
mod keys;
mod metrics;
mod status;
mod suggest;
mod time;
mod usage;

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

pub use self::accounts::{AccountView, Change, Source};
pub use self::api::{Api, handle};
pub use self::error::Error;
use self::error::Result;
pub use self::keys::KeyView;
pub use self::time::{parse_expiry, parse_moment};
pub use self::usage::{Format, UsageRow};
use crate::clock::{Micros, timestamp};
use crate::db::{Db, Page, Stamp};
use crate::node::Node;
use crate::snapshot::Snapshot;

/// What one request or command works with.
pub struct Desk {
    pub db: Db,
    pub snapshot: Arc<Snapshot>,
    /// Who is at work, for the audit log.
    pub actor: String,
    pub now: Micros,
}

#[derive(Serialize)]
pub struct AuditView {
    pub id: u64,
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    pub subject: String,
    pub detail: String,
}

impl Desk {
    pub fn of_node(node: &Node, actor: String) -> Result<Self> {
        let gateway = &node.gateway;
        Ok(Self { db: node.storage.reached()?.clone(), snapshot: gateway.snapshot(), actor, now: gateway.clock.now() })
    }

    /// Newest first.
    pub async fn audit_log(&self, cursor: Option<&str>, size: usize) -> Result<Page<AuditView>> {
        let start = cursor.map(str::parse).transpose().map_err(|_| Error::bad_cursor())?;
        let Page { items, next } = self.db.audit_log(start, size).await?.map(|entry| AuditView {
            id: entry.id,
            at: timestamp(entry.at),
            actor: entry.actor,
            action: entry.action,
            subject: entry.subject,
            detail: entry.detail,
        });
        Ok(Page { items, next: next.map(|id| id.to_string()) })
    }

    fn stamp(&self) -> Stamp<'_> {
        Stamp { actor: &self.actor, at: self.now }
    }
}
