//! Reads the audit log, which says who changed what.

use jiff::Timestamp;
use serde::Serialize;

use super::AccountService;
use super::error::{AccountError, Result};
use crate::clock::timestamp;
use crate::db::{AuditEntry, Page};

#[derive(Serialize)]
pub struct AuditView {
    pub id: u64,
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    pub subject: String,
    pub detail: String,
}

impl From<AuditEntry> for AuditView {
    fn from(AuditEntry { id, at, actor, action, subject, detail }: AuditEntry) -> Self {
        Self { id, at: timestamp(at), actor, action, subject, detail }
    }
}

impl AccountService {
    /// Lists the newest entries first. An empty `subject` stands for any.
    pub async fn audit_log(&self, subject: &str, cursor: Option<&str>, size: usize) -> Result<Page<AuditView>> {
        let start = cursor.map(str::parse).transpose().map_err(|_| AccountError::bad_cursor())?;
        let page = self.db.audit_log_about(subject, start, size).await?.map(AuditView::from);
        Ok(Page { items: page.items, next: page.next.map(|id| id.to_string()) })
    }
}
