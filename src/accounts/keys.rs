//! Lists, issues and revokes an account's API keys.

use jiff::Timestamp;
use serde::Serialize;

use super::AccountService;
use super::error::{AccountError, Result};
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

/// A key that was just created. Its text is never available again.
#[derive(Serialize)]
pub struct IssuedKey {
    pub id: String,
    pub key: String,
    pub expires_at: Option<Timestamp>,
}

/// The id and hash of each key that the YAML gives an account. Such a key's id is the start of its hash.
pub(super) fn yaml_keys(snapshot: &Snapshot, account: &str) -> Vec<(String, KeyHash)> {
    let mut keys = Vec::new();
    for (hash, owner) in &snapshot.callers.by_key {
        if owner.name == account {
            keys.push((format!("sha256:{}", hex::encode(&hash[..4])), *hash));
        }
    }
    keys.sort_unstable();
    keys
}

impl AccountService {
    pub async fn keys(&self, account: &str) -> Result<Vec<KeyView>> {
        let stored = match self.db.keys(account).await {
            Err(DbError::NotFound) if self.is_in_yaml(account) => Vec::new(),
            stored => self.explain_missing(account, stored)?,
        };
        let mut keys = Vec::new();
        for (id, _) in yaml_keys(&self.snapshot, account) {
            keys.push(KeyView { id, created_at: None, expires_at: None, expired: false });
        }
        for key in stored {
            keys.push(KeyView {
                id: key.id,
                created_at: Some(timestamp(key.created_at)),
                expires_at: key.expires_at.map(timestamp),
                expired: key.expires_at.is_some_and(|expiry| expiry <= self.now),
            });
        }
        Ok(keys)
    }

    pub async fn create_key(&self, account: &str, expires_at: Option<Micros>) -> Result<IssuedKey> {
        let created = self.db.create_key(account, expires_at, self.stamp()).await;
        let NewKey { id, key } = self.explain_missing(account, created)?;
        Ok(IssuedKey { id, key, expires_at: expires_at.map(timestamp) })
    }

    pub async fn revoke_key(&self, account: &str, id: &str) -> Result<()> {
        self.explain_missing(account, self.db.account(account).await)?;
        match self.db.revoke_key(account, id, self.stamp()).await {
            Err(DbError::NotFound) => Err(AccountError::NoKey { account: account.to_owned() }),
            outcome => Ok(outcome?),
        }
    }
}
