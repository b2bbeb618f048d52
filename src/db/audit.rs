//! The record of who changed what.

use super::Db;
use super::connection::Connection;
use super::error::Result;
use super::page::{Page, rows_to_fetch};
use super::sql::{Columns, sql};
use crate::clock::Micros;

/// Who makes a change, and when.
#[derive(Clone, Copy, Debug)]
pub struct Stamp<'a> {
    pub actor: &'a str,
    pub at: Micros,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AuditEntry {
    /// Rises with each entry, with gaps.
    pub id: u64,
    pub at: Micros,
    pub actor: String,
    pub action: String,
    pub subject: String,
    pub detail: String,
}

impl AuditEntry {
    const COLUMNS: &str = "revision, created_at, actor, action, subject, detail";

    fn read(row: &mut Columns) -> Result<Self> {
        Ok(Self {
            id: row.number()?,
            at: row.number()?,
            actor: row.get()?,
            action: row.get()?,
            subject: row.get()?,
            detail: row.get()?,
        })
    }
}

impl Db {
    /// Newest first, from the id `start` back.
    pub async fn audit_log(&self, start: Option<u64>, size: usize) -> Result<Page<AuditEntry, u64>> {
        self.audit_log_about("", start, size).await
    }

    /// The entries with this subject, or all entries if it is empty.
    pub async fn audit_log_about(
        &self,
        subject: &str,
        start: Option<u64>,
        size: usize,
    ) -> Result<Page<AuditEntry, u64>> {
        let select = sql(
            format!(
                "SELECT {} FROM audit_log WHERE revision <= $1 AND $2 IN ('', subject) ORDER BY revision DESC LIMIT $3",
                AuditEntry::COLUMNS
            ),
            &[&start.unwrap_or(u64::MAX), &subject, &rows_to_fetch(size)],
        );
        let entries = self.connect().await?.rows(select, AuditEntry::read).await?;
        Ok(Page::new(entries, size, |entry| entry.id))
    }
}

impl Connection {
    pub(super) async fn commit_audited(
        mut self,
        revision: u64,
        stamp: Stamp<'_>,
        action: &str,
        subject: &str,
        detail: &str,
    ) -> Result<()> {
        let insert = sql(
            format!("INSERT INTO audit_log ({}) VALUES ($1, $2, $3, $4, $5, $6)", AuditEntry::COLUMNS),
            &[&revision, &stamp.at, &stamp.actor, &action, &subject, &detail],
        );
        self.execute(insert).await?;
        self.commit().await
    }
}
