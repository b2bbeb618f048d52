//! Lists, issues, finds and revokes API keys.

use jiff::Timestamp;
use serde::Serialize;

use super::AccountService;
use super::error::{AccountError, Result};
use crate::auth::{KeyHash, KnownKey};
use crate::clock::timestamp;
use crate::db::{DbError, KeyMaker, KeySettings, NewKey, StoredKey, hash_key};
use crate::snapshot::{Snapshot, check_key_scopes};

#[derive(Serialize)]
pub struct KeyView {
    pub id: String,
    pub name: Option<String>,
    /// The start of the key. `None` for a key in the YAML, and for one that was made before this was stored.
    pub prefix: Option<String>,
    pub scopes: Option<Vec<String>>,
    pub created_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    pub expired: bool,
    pub last_used_at: Option<Timestamp>,
}

/// A key that was just created. Its text is never available again.
#[derive(Serialize)]
pub struct IssuedKey {
    pub key: String,
    #[serde(flatten)]
    pub about: KeyView,
}

#[derive(Serialize)]
pub struct FoundKey {
    pub account: String,
    #[serde(flatten)]
    pub about: KeyView,
}

/// The id of a key in the YAML is the start of its hash.
fn yaml_id(hash: &KeyHash) -> String {
    format!("sha256:{}", hex::encode(&hash[..4]))
}

/// The id and hash of each key that the YAML gives an account.
pub(super) fn yaml_keys(snapshot: &Snapshot, account: &str) -> Vec<(String, KeyHash)> {
    let mut keys = Vec::new();
    for (hash, key) in &snapshot.callers.by_key {
        if key.credential.account.name == account {
            keys.push((yaml_id(hash), *hash));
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
        for (_, hash) in yaml_keys(&self.snapshot, account) {
            keys.push(self.view_of_yaml_key(&hash, &self.snapshot.callers.by_key[&hash]).await?);
        }
        for key in stored {
            keys.push(self.view_of_stored_key(key).await?);
        }
        Ok(keys)
    }

    /// Finds whose key this is, as after a leak. A key that has been revoked is no longer known.
    pub async fn find_key(&self, key: &str) -> Result<FoundKey> {
        let hash = hash_key(key.trim().as_bytes());
        if let Some(known) = self.snapshot.callers.by_key.get(&hash) {
            let about = self.view_of_yaml_key(&hash, known).await?;
            return Ok(FoundKey { account: known.credential.account.name.clone(), about });
        }
        let (account, stored) = self.db.find_key(&hash).await?.ok_or(AccountError::UnknownKey)?;
        Ok(FoundKey { account, about: self.view_of_stored_key(stored).await? })
    }

    pub async fn create_key(&self, account: &str, settings: KeySettings) -> Result<IssuedKey> {
        self.issue_key(account, settings, None).await
    }

    pub(super) async fn issue_key(
        &self,
        account: &str,
        mut settings: KeySettings,
        maker: Option<KeyMaker<'_>>,
    ) -> Result<IssuedKey> {
        if let Some(scopes) = &mut settings.scopes {
            scopes.sort_unstable();
            scopes.dedup();
            check_key_scopes(self.snapshot.config(), scopes)
                .map_err(|reason| AccountError::invalid("scopes", reason))?;
        }
        let created = self.db.create_key(account, settings, maker, self.stamp()).await;
        let NewKey { key, stored } = self.explain_missing(account, created)?;
        Ok(IssuedKey { key, about: self.view(stored, None) })
    }

    pub async fn revoke_key(&self, account: &str, id: &str) -> Result<()> {
        self.explain_missing(account, self.db.account(account).await)?;
        match self.db.revoke_key(account, id, self.stamp()).await {
            Err(DbError::NotFound) => Err(AccountError::NoKey { account: account.to_owned() }),
            outcome => Ok(outcome?),
        }
    }

    async fn view_of_stored_key(&self, key: StoredKey) -> Result<KeyView> {
        let last_used_at = self.db.last_use(&key.hash).await?.map(timestamp);
        Ok(self.view(key, last_used_at))
    }

    fn view(&self, key: StoredKey, last_used_at: Option<Timestamp>) -> KeyView {
        KeyView {
            id: key.id,
            name: key.name,
            prefix: key.prefix,
            scopes: key.scopes,
            created_at: Some(timestamp(key.created_at)),
            expires_at: key.expires_at.map(timestamp),
            expired: key.expires_at.is_some_and(|expiry| expiry <= self.now),
            last_used_at,
        }
    }

    async fn view_of_yaml_key(&self, hash: &KeyHash, key: &KnownKey) -> Result<KeyView> {
        Ok(KeyView {
            id: yaml_id(hash),
            name: self.snapshot.callers.key_names.get(hash).cloned(),
            prefix: None,
            scopes: key.credential.scopes.as_deref().map(<[String]>::to_vec),
            created_at: None,
            expires_at: None,
            expired: false,
            last_used_at: self.db.last_use(hash).await?.map(timestamp),
        })
    }
}
