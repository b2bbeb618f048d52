//! The database's accounts and keys, held in memory so that no call waits for the database.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;

use super::{Account, Credential, KeyHash, KeyUses, KnownKey};
use crate::clock::Micros;
use crate::config::overrides_from_json;
use crate::db::{AccountWithKeys, Changes};

#[derive(Default)]
pub struct Directory(RwLock<Entries>);

#[derive(Default)]
struct Entries {
    by_key: HashMap<KeyHash, KnownKey>,
    by_name: HashMap<String, Holder>,
    by_plan: BTreeMap<String, usize>,
    is_loaded: bool,
}

/// An account, and the id and hash of each of its keys.
type Holder = (Arc<Account>, Vec<(String, KeyHash)>);

impl Directory {
    pub fn holder(&self, name: &str) -> Option<Holder> {
        self.0.read().by_name.get(name).cloned()
    }

    pub fn account(&self, name: &str) -> Option<Arc<Account>> {
        self.0.read().by_name.get(name).map(|(account, _)| account.clone())
    }

    /// Looks a key up for a call, and notes that use.
    pub fn use_key(&self, hash: &KeyHash, now: Micros, uses: &KeyUses) -> Option<Credential> {
        let entries = self.0.read();
        let key = entries.by_key.get(hash)?;
        uses.note(hash, key, now);
        Some(key.credential.clone())
    }

    /// Until then, a key that is not known may still be good.
    pub fn is_loaded(&self) -> bool {
        self.0.read().is_loaded
    }

    pub fn accounts_by_plan(&self) -> BTreeMap<String, usize> {
        self.0.read().by_plan.clone()
    }

    pub fn apply(&self, changes: Changes) {
        if changes.complete {
            let mut entries = Entries { is_loaded: true, ..Entries::default() };
            for account in changes.accounts {
                entries.insert(account);
            }
            // A swap lets the old entries be freed after the lock is released.
            std::mem::swap(&mut *self.0.write(), &mut entries);
            return;
        }
        // The lock is taken for one account at a time, so that calls never wait long for it.
        for name in &changes.deleted {
            self.0.write().remove(name);
        }
        for account in changes.accounts {
            self.0.write().insert(account);
        }
    }
}

impl Entries {
    fn remove(&mut self, name: &str) {
        let Some((account, keys)) = self.by_name.remove(name) else { return };
        for (_, hash) in &keys {
            self.by_key.remove(hash);
        }
        if let Some(plan) = &account.plan
            && let Some(count) = self.by_plan.get_mut(plan)
        {
            *count -= 1;
            if *count == 0 {
                self.by_plan.remove(plan);
            }
        }
    }

    fn insert(&mut self, AccountWithKeys { account: stored, keys }: AccountWithKeys) {
        self.remove(&stored.name);
        let overrides = overrides_from_json(&stored.overrides).unwrap_or_else(|problem| {
            tracing::warn!("the overrides of account {:?} are not used: {problem}", stored.name);
            Default::default()
        });
        let Some(account) = Account::new(stored.name.clone(), Some(stored.plan.clone()), overrides) else { return };
        *self.by_plan.entry(stored.plan).or_default() += 1;
        let account = account.with_details(Some(stored.starts), stored.attributes);
        let account = Arc::new(Account { suspended: stored.suspended, ..account });
        for key in &keys {
            let expires = key.expires_at.unwrap_or(Micros::MAX);
            let scopes = key.scopes.as_deref().map(Arc::from);
            self.by_key.insert(key.hash, Credential { account: account.clone(), expires, scopes }.into());
        }
        self.by_name.insert(stored.name, (account, keys.into_iter().map(|key| (key.id, key.hash)).collect()));
    }
}
