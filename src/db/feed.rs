//! How a change reaches every node: each change has a revision, and nodes ask for those after the last they saw.

use super::Db;
use super::accounts::Account;
use super::connection::Connection;
use super::error::Result;
use super::keys::StoredKey;
use super::sql::{Columns, sql};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    /// What to ask with next time. Never 0.
    pub revision: u64,
    /// `accounts` is all that there are, and replaces whatever the node holds.
    pub complete: bool,
    pub accounts: Vec<AccountWithKeys>,
    /// No name is both here and in `accounts`.
    pub deleted: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AccountWithKeys {
    pub account: Account,
    /// All that are not revoked. Expiry makes no change in the feed, so the node must check it.
    pub keys: Vec<StoredKey>,
}

impl Db {
    /// Revision 0 loads every account. When nothing has changed, this reads one row.
    pub async fn changes_since(&self, seen: u64) -> Result<Changes> {
        let mut connection = self.connect().await?;
        if connection.revision().await? == seen {
            return Ok(Changes { revision: seen, ..Changes::default() });
        }
        let mut snapshot = connection.begin(self.engine.begin_snapshot()).await?;
        let revision = snapshot.revision().await?;
        // A database that is behind the node has been restored from a backup.
        let mut changes = Changes { revision, complete: seen == 0 || seen > revision, ..Changes::default() };
        if changes.complete {
            snapshot = snapshot.with_long_deadline();
            changes.accounts = snapshot.accounts_since(0).await?;
        } else {
            changes.accounts = snapshot.accounts_since(seen).await?;
            let deleted = sql("SELECT name FROM deleted_accounts WHERE revision > $1", &[&seen]);
            changes.deleted = snapshot.rows(deleted, |row| row.get()).await?;
        }
        snapshot.commit().await?;
        Ok(changes)
    }

    /// Starts a transaction and takes the next revision. Other changes wait until it ends, so they commit in the
    /// order of their revisions: a node that has seen one has missed none before it.
    pub(super) async fn begin_change(&self) -> Result<(Connection, u64)> {
        let mut transaction = self.begin_write().await?;
        let next = sql("UPDATE feed SET revision = revision + 1 RETURNING revision", &[]);
        let revision = transaction.row(next, Columns::number).await?;
        Ok((transaction, revision))
    }
}

impl Connection {
    pub(super) async fn revision(&mut self) -> Result<u64> {
        self.row(sql("SELECT revision FROM feed", &[]), Columns::number).await
    }

    async fn accounts_since(&mut self, seen: u64) -> Result<Vec<AccountWithKeys>> {
        let account = Account::COLUMNS;
        let key = StoredKey::COLUMNS;
        let select = sql(
            format!(
                "SELECT {account}, {key} FROM accounts LEFT JOIN api_keys ON account = name
                 WHERE revision > $1 ORDER BY revision, name"
            ),
            &[&seen],
        );
        let mut accounts: Vec<AccountWithKeys> = Vec::new();
        for (account, key) in self.rows(select, |row| Ok((Account::read(row)?, StoredKey::read(row)?))).await? {
            match accounts.last_mut() {
                Some(last) if last.account.name == account.name => last.keys.extend(key),
                _ => accounts.push(AccountWithKeys { account, keys: Vec::from_iter(key) }),
            }
        }
        Ok(accounts)
    }
}
