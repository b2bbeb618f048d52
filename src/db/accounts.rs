//! Accounts in the database. Each change is written with its entry in the audit log.

use jiff::civil::Date;
use jiff::tz::Offset;

use super::Db;
use super::attributes::{self, Attributes, check_attributes};
use super::audit::Stamp;
use super::connection::Connection;
use super::error::{DbError, Result};
use super::page::{Page, rows_to_fetch};
use super::sql::{Columns, sql};
use crate::clock::{Micros, timestamp};

const MAX_NAME_BYTES: usize = 200;
/// A token's issuer chooses the name, and any that the gateway accepts must fit in a row.
const MAX_TOKEN_NAME_BYTES: usize = TOKEN_PREFIX.len() + 512;
/// Starts the name of a token's account, unless tokens are linked to ordinary accounts.
pub const TOKEN_PREFIX: &str = "jwt:";

#[derive(Clone, Debug, PartialEq)]
pub struct Account {
    pub name: String,
    pub plan: String,
    /// The text of a JSON object.
    pub overrides: String,
    pub suspended: bool,
    pub created_at: Micros,
    /// The day from which its billing months run.
    pub starts: Date,
    pub attributes: Attributes,
}

/// A field that is `None` stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccountChange {
    pub plan: Option<String>,
    pub overrides: Option<String>,
    pub suspended: Option<bool>,
    pub starts: Option<Date>,
    /// Sets these attributes and leaves the others. A null removes one.
    pub attributes: Attributes,
}

impl Account {
    pub(super) const COLUMNS: &str = "name, plan, overrides, suspended, accounts.created_at, starts, attributes";

    pub(super) fn read(row: &mut Columns) -> Result<Self> {
        let name = row.get()?;
        let plan = row.get()?;
        let overrides = row.get()?;
        let suspended = row.number()? != 0;
        let created_at = row.number()?;
        let starts = match row.get::<Option<String>>()? {
            Some(date) => date.parse().map_err(DbError::unavailable)?,
            None => day_of(created_at),
        };
        let attributes = serde_json::from_str(&row.get::<String>()?).map_err(DbError::unavailable)?;
        Ok(Self { name, plan, overrides, suspended, created_at, starts, attributes })
    }

    fn changed(mut self, change: AccountChange) -> Result<Self> {
        self.plan = change.plan.unwrap_or(self.plan);
        self.overrides = change.overrides.unwrap_or(self.overrides);
        self.suspended = change.suspended.unwrap_or(self.suspended);
        self.starts = change.starts.unwrap_or(self.starts);
        self.attributes.extend(change.attributes);
        self.attributes.retain(|_, value| !value.is_null());
        check_name("a plan's name", &self.plan)?;
        check_attributes(&self.attributes).map_err(|error| DbError::Invalid(error.to_string()))?;
        Ok(self)
    }

    /// Describes the account for the audit log. What still has its default is left out.
    fn settings(&self) -> String {
        let state = if self.suspended { "suspended" } else { "active" };
        let mut text = format!("plan {}, overrides {}, {state}", self.plan, self.overrides);
        if self.starts != day_of(self.created_at) {
            text += &format!(", starts {}", self.starts);
        }
        if !self.attributes.is_empty() {
            text += &format!(", attributes {}", attributes::to_json(&self.attributes));
        }
        text
    }
}

fn day_of(moment: Micros) -> Date {
    Offset::UTC.to_datetime(timestamp(moment)).date()
}

impl Db {
    pub async fn create_account(
        &self,
        name: &str,
        plan: &str,
        settings: AccountChange,
        stamp: Stamp<'_>,
    ) -> Result<Account> {
        check_name("an account's name", name)?;
        let defaults = Account {
            name: name.to_owned(),
            plan: plan.to_owned(),
            overrides: "{}".into(),
            suspended: false,
            created_at: stamp.at,
            starts: day_of(stamp.at),
            attributes: Attributes::new(),
        };
        let account = defaults.changed(settings)?;
        let starts = account.starts.to_string();
        let attributes = attributes::to_json(&account.attributes);
        let (mut transaction, revision) = self.begin_change().await?;
        let insert = sql(
            "INSERT INTO accounts (name, plan, overrides, suspended, created_at, starts, attributes, revision)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (name) DO NOTHING",
            &[&name, &account.plan, &account.overrides, &account.suspended, &stamp.at, &starts, &attributes, &revision],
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
        let (mut transaction, revision) = self.begin_change().await?;
        let old = transaction.account(name).await?;
        let before = old.settings();
        let new = old.changed(change)?;
        let starts = new.starts.to_string();
        let attributes = attributes::to_json(&new.attributes);
        let update = sql(
            "UPDATE accounts SET plan = $1, overrides = $2, suspended = $3, starts = $4, attributes = $5, revision = $6
             WHERE name = $7",
            &[&new.plan, &new.overrides, &new.suspended, &starts, &attributes, &revision, &name],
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
        let forget_uses = "DELETE FROM key_uses WHERE hash IN (SELECT hash FROM api_keys WHERE account = $1)";
        transaction.execute(sql(forget_uses, &[&name])).await?;
        transaction.execute(sql("DELETE FROM accounts WHERE name = $1", &[&name])).await?;
        let remember = sql(
            "INSERT INTO deleted_accounts (name, revision) VALUES ($1, $2)
             ON CONFLICT (name) DO UPDATE SET revision = excluded.revision",
            &[&name, &revision],
        );
        transaction.execute(remember).await?;
        transaction.commit_audited(revision, stamp, "account.delete", name, &account.settings()).await
    }

    /// Accounts whose names hold `search`, in either case, from the name `start` on in the database's order.
    pub async fn accounts(&self, search: &str, start: Option<&str>, size: usize) -> Result<Page<Account>> {
        if search.chars().count() > MAX_TOKEN_NAME_BYTES {
            return Ok(Page { items: Vec::new(), next: None });
        }
        let (operator, pattern) = self.engine.contains_ignoring_case(search);
        let select = sql(
            format!(
                "SELECT {} FROM accounts WHERE name >= $1 AND name {operator} $2 ORDER BY name LIMIT $3",
                Account::COLUMNS
            ),
            &[&start.unwrap_or(""), &pattern, &rows_to_fetch(size)],
        );
        let accounts = self.connect().await?.rows(select, Account::read).await?;
        Ok(Page::new(accounts, size, |account| account.name))
    }

    /// Each account's name and plan.
    pub async fn plans_by_account(&self) -> Result<Vec<(String, String)>> {
        let select = sql("SELECT name, plan FROM accounts", &[]);
        self.connect().await?.with_long_deadline().rows(select, |row| Ok((row.get()?, row.get()?))).await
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

pub(super) fn check_name(what: &str, name: &str) -> Result<()> {
    let max_bytes = if name.starts_with(TOKEN_PREFIX) { MAX_TOKEN_NAME_BYTES } else { MAX_NAME_BYTES };
    let problem = if name.is_empty() || name.len() > max_bytes {
        format!("must be 1 to {max_bytes} bytes long")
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
