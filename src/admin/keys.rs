//! An account's API keys.

use jiff::Timestamp;
use serde::Serialize;

use super::Desk;
use super::error::{Code, Result};
use crate::auth::KeyHash;
use crate::clock::{Micros, timestamp};
use crate::db::{DbError, NewKey};
use crate::snapshot::Snapshot;

#[derive(Serialize)]
pub struct KeyView {
    pub id: String,
    pub created_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    pub expired: bool,
}

/// The only sight of a key's text.
#[derive(Serialize)]
pub struct IssuedKey {
    pub id: String,
    pub key: String,
    pub expires_at: Option<Timestamp>,
}

/// The id and hash of each key that the YAML gives an account. The start of the hash stands in for an id.
pub(super) fn yaml_keys(snapshot: &Snapshot, account: &str) -> Vec<(String, KeyHash)> {
    let own = snapshot.callers.by_key.iter().filter(|(_, owner)| owner.name == account);
    let mut keys: Vec<_> = own.map(|(hash, _)| (format!("sha256:{}", hex::encode(&hash[..4])), *hash)).collect();
    keys.sort_unstable();
    keys
}

impl Desk {
    pub async fn keys(&self, account: &str) -> Result<Vec<KeyView>> {
        let stored = match self.db.keys(account).await {
            Err(DbError::NotFound) if self.snapshot.callers.accounts.contains_key(account) => Vec::new(),
            stored => self.of_account(account, stored)?,
        };
        let stored = stored.into_iter().map(|key| KeyView {
            id: key.id,
            created_at: Some(timestamp(key.created_at)),
            expires_at: key.expires_at.map(timestamp),
            expired: key.expires_at.is_some_and(|expiry| expiry <= self.now),
        });
        let in_yaml = yaml_keys(&self.snapshot, account).into_iter();
        Ok(in_yaml
            .map(|(id, _)| KeyView { id, created_at: None, expires_at: None, expired: false })
            .chain(stored)
            .collect())
    }

    pub async fn create_key(&self, account: &str, expires_at: Option<Micros>) -> Result<IssuedKey> {
        let NewKey { id, key } =
            self.of_account(account, self.db.create_key(account, expires_at, self.stamp()).await)?;
        Ok(IssuedKey { id, key, expires_at: expires_at.map(timestamp) })
    }

    pub async fn revoke_key(&self, account: &str, id: &str) -> Result<()> {
        self.of_account(account, self.db.account(account).await)?;
        // The id is not repeated: it may be the key itself, given by mistake.
        self.db.revoke_key(account, id, self.stamp()).await.map_err(|error| match error {
            DbError::NotFound => Code::NotFound.because(format!("account {account:?} has no key with this id")),
            other => other.into(),
        })
    }
}
