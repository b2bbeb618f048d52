//! Accounts in the database. Each change is written with its entry in the audit log.

use super::Db;
use super::audit::Stamp;
use super::connection::Connection;
use super::error::{DbError, Result};
use super::page::{Page, rows_to_fetch};
use super::sql::{Columns, sql};
use crate::clock::Micros;

const MAX_NAME_BYTES: usize = 200;
/// Accounts that come from tokens are named with this, and must never share a name with a stored one.
pub const TOKEN_PREFIX: &str = "jwt:";

#[derive(Clone, Debug, PartialEq)]
pub struct Account {
    pub name: String,
    pub plan: String,
    /// The text of a JSON object.
    pub overrides: String,
    pub suspended: bool,
    pub created_at: Micros,
}

/// A field that is `None` stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccountChange {
    pub plan: Option<String>,
    pub overrides: Option<String>,
    pub suspended: Option<bool>,
}

impl Account {
    pub(super) const COLUMNS: &str = "name, plan, overrides, suspended, accounts.created_at";

    pub(super) fn read(row: &mut Columns) -> Result<Self> {
        Ok(Self {
            name: row.get()?,
            plan: row.get()?,
            overrides: row.get()?,
            suspended: row.number()? != 0,
            created_at: row.number()?,
        })
    }

    fn settings(&self) -> String {
        format!(
            "plan {}, overrides {}, {}",
            self.plan,
            self.overrides,
            if self.suspended { "suspended" } else { "active" }
        )
    }
}

impl Db {
    pub async fn create_account(&self, name: &str, plan: &str, overrides: &str, stamp: Stamp<'_>) -> Result<Account> {
        check_name("an account's name", name)?;
        check_name("a plan's name", plan)?;
        if name.starts_with(TOKEN_PREFIX) {
            return Err(DbError::Invalid(format!("names that start with `{TOKEN_PREFIX}` are kept for tokens")));
        }
        let account = Account {
            name: name.to_owned(),
            plan: plan.to_owned(),
            overrides: overrides.to_owned(),
            suspended: false,
            created_at: stamp.at,
        };
        let (mut transaction, revision) = self.begin_change().await?;
        let insert = sql(
            "INSERT INTO accounts (name, plan, overrides, suspended, created_at, revision)
             VALUES ($1, $2, $3, 0, $4, $5) ON CONFLICT (name) DO NOTHING",
            &[&name, &plan, &overrides, &stamp.at, &revision],
        );
        if transaction.execute(insert).await? == 0 {
            return Err(DbError::Exists);
        }
        transaction.execute(sql("DELETE FROM deleted_accounts WHERE name = $1", &[&name])).await?;
        transaction.commit_audited(revision, stamp, "account.create", name, &account.settings()).await?;
        Ok(account)
    }

    pub async fn account(&self, name: &str) -> Result<Account> {
        self.connect().await?.account(name).await
    }

    pub async fn update_account(&self, name: &str, change: AccountChange, stamp: Stamp<'_>) -> Result<Account> {
        if let Some(plan) = &change.plan {
            check_name("a plan's name", plan)?;
        }
        let (mut transaction, revision) = self.begin_change().await?;
        let old = transaction.account(name).await?;
        let before = old.settings();
        let new = Account {
            plan: change.plan.unwrap_or(old.plan),
            overrides: change.overrides.unwrap_or(old.overrides),
            suspended: change.suspended.unwrap_or(old.suspended),
            ..old
        };
        let update = sql(
            "UPDATE accounts SET plan = $1, overrides = $2, suspended = $3, revision = $4 WHERE name = $5",
            &[&new.plan, &new.overrides, &new.suspended, &revision, &name],
        );
        transaction.execute(update).await?;
        let detail = format!("{} (was {before})", new.settings());
        transaction.commit_audited(revision, stamp, "account.update", name, &detail).await?;
        Ok(new)
    }

    /// Deletes the account and its keys. Its usage stays.
    pub async fn delete_account(&self, name: &str, stamp: Stamp<'_>) -> Result<()> {
        let (mut transaction, revision) = self.begin_change().await?;
        let account = transaction.account(name).await?;
        transaction.execute(sql("DELETE FROM accounts WHERE name = $1", &[&name])).await?;
        let remember = sql(
            "INSERT INTO deleted_accounts (name, revision) VALUES ($1, $2)
             ON CONFLICT (name) DO UPDATE SET revision = excluded.revision",
            &[&name, &revision],
        );
        transaction.execute(remember).await?;
        transaction.commit_audited(revision, stamp, "account.delete", name, &account.settings()).await
    }

    /// Accounts whose names hold `search`, in either ASCII case, from the name `start` on in the database's order.
    pub async fn accounts(&self, search: &str, start: Option<&str>, size: usize) -> Result<Page<Account>> {
        let pattern = format!("%{}%", search.replace('!', "!!").replace('%', "!%").replace('_', "!_"));
        let select = sql(
            format!(
                "SELECT {} FROM accounts WHERE name >= $1 AND LOWER(name) LIKE LOWER($2) ESCAPE '!'
                 ORDER BY name LIMIT $3",
                Account::COLUMNS
            ),
            &[&start.unwrap_or(""), &pattern, &rows_to_fetch(size)],
        );
        let accounts = self.connect().await?.rows(select, Account::read).await?;
        Ok(Page::new(accounts, size, |account| account.name))
    }

    /// Each plan that is in use, with its number of accounts.
    pub async fn count_by_plan(&self) -> Result<Vec<(String, u64)>> {
        let select = sql("SELECT plan, COUNT(*) FROM accounts GROUP BY plan ORDER BY plan", &[]);
        self.connect().await?.rows(select, |row| Ok((row.get()?, row.number()?))).await
    }
}

impl Connection {
    pub(super) async fn account(&mut self, name: &str) -> Result<Account> {
        let select = sql(format!("SELECT {} FROM accounts WHERE name = $1", Account::COLUMNS), &[&name]);
        self.row(select, Account::read).await
    }
}

fn check_name(what: &str, name: &str) -> Result<()> {
    let problem = if name.is_empty() || name.len() > MAX_NAME_BYTES {
        format!("must be 1 to {MAX_NAME_BYTES} bytes long")
    } else if name.contains(is_control) {
        "cannot hold control characters".to_owned()
    } else if name.trim() != name {
        "cannot start or end with a space".to_owned()
    } else if matches!(name, "." | "..") {
        "cannot be `.` or `..`, which no URL can carry".to_owned()
    } else {
        return Ok(());
    };
    Err(DbError::Invalid(format!("{what} {problem}")))
}

/// Includes Unicode's line separators and changes of direction, which would garble the text around a name.
pub fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
