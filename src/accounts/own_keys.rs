//! What the holder of a key may do to the keys of its own account.

use std::sync::Arc;

use super::AccountService;
use super::error::{AccountError, Result};
use super::keys::IssuedKey;
use crate::auth::KeyHash;
use crate::clock::{Micros, timestamp};
use crate::db::{Db, KeyMaker, KeySettings, StoredKey};
use crate::snapshot::Snapshot;

/// A key in the database, acting on its own account. The audit log names it as the actor.
pub struct KeyHolder {
    service: AccountService,
    account: String,
    key: StoredKey,
}

impl KeyHolder {
    /// Asks the database and not this node's memory, so a key that was revoked a moment ago can change nothing.
    pub async fn find(db: Db, snapshot: Arc<Snapshot>, hash: &KeyHash, now: Micros) -> Result<Self> {
        if snapshot.callers.by_key.contains_key(hash) {
            return Err(AccountError::KeysAreInYaml);
        }
        let (account, key) = db.find_key(hash).await?.ok_or(AccountError::KeyRevoked)?;
        let service = AccountService { db, snapshot, actor: format!("key {}", key.id), now };
        Ok(Self { service, account, key })
    }

    /// The new key expires no later than this one does.
    pub async fn create_key(&self, mut settings: KeySettings, max_keys: u32) -> Result<IssuedKey> {
        if let Some(own_expiry) = self.key.expires_at
            && *settings.expires_at.get_or_insert(own_expiry) > own_expiry
        {
            let reason = format!("cannot be after {}, when your own key expires", timestamp(own_expiry));
            return Err(AccountError::invalid("expires_at", reason));
        }
        let maker = KeyMaker { id: &self.key.id, max_keys };
        self.service.issue_key(&self.account, settings, Some(maker)).await
    }

    pub async fn revoke_key(&self, id: &str) -> Result<()> {
        self.service.revoke_key(&self.account, id).await
    }
}
